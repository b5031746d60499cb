#include "harness/runner/orchestrator.h"

#include "harness/archive/format/layout.h"
#include "harness/base/interrupt.h"
#include "harness/base/paths.h"

#include <unistd.h>

static bool audit_and_publish(const pb_plan *plan, pb_staging_archive *staging,
                              const char *finished_path, pb_audit *audit, pb_error *error) {
    if (!finished_path && !pb_staging_archive_finalize(staging, error))
        return false;
    const char *path = finished_path ? finished_path : staging->directory;
    pb_log_debug(&plan->system->log, "auditing %s", path);
    if (!pb_audit_archive(path, audit, error) || !pb_check_not_interrupted(error))
        return false;
    pb_log_debug(&plan->system->log, "publishing %s, with the root digest %s", staging->target,
                 audit->root_digest.hex);
    if (!finished_path)
        return pb_staging_archive_publish(staging, error);
    if (!pb_staging_archive_publish_finished(staging, finished_path, error))
        return false;
    pb_remove_tree(staging->directory);
    return true;
}

/* Returns the directory that records the failure, or nullptr if nothing is kept. */
static const char *record_failure(const pb_plan *plan, pb_archive_producer producer,
                                  const pb_staging_archive *staging, pb_error *error) {
    bool was_interrupted = !pb_check_not_interrupted(error);
    pb_partial_work work = producer.describe_partial_work(producer.context, was_interrupted, error);
    /* Invalid input leaves nothing behind, unless an earlier verdict could be taken for this one.
     */
    bool is_plain_mistake = error->status == PB_INVALID_INPUT && !work.has_observations &&
                            !*staging->previous_root_digest.hex;
    if (work.is_disposable || is_plain_mistake) {
        pb_remove_tree(staging->directory);
        return nullptr;
    }
    pb_pool *pool = plan->spec.workload->pool;
    unlink(pb_join_path(pool, staging->directory, PB_SUMMARY_FILE));
    pb_staging_archive_abandon(
        staging, (pb_failure){.cause = error->text, .is_interrupted = work.is_resumable});
    if (!plan->is_nested)
        pb_error_add_private(
            error, "\n%s in %s%s",
            work.has_observations ? "Its observations are kept" : "This is recorded",
            staging->directory,
            work.is_resumable && work.has_observations ? ", which pairbench resume continues" : "");
    return pb_pool_strdup(pool, staging->directory);
}

bool pb_produce_archive(const pb_plan *plan, pb_archive_producer producer, pb_plan_result *result,
                        pb_error *error) {
    *result = (pb_plan_result){0};
    pb_stop_commands_on_interrupt(plan->system);
    pb_staging_archive staging;
    bool succeeded =
        plan->staging_directory
            ? pb_staging_archive_reopen(&staging, plan->staging_directory, plan->target, error)
            : pb_staging_archive_open(&staging, plan->target, error);
    if (succeeded) {
        pb_log_debug(&plan->system->log, "staging the archive in %s", staging.directory);
        const char *finished_path = nullptr;
        succeeded = producer.produce(producer.context, &staging, &finished_path, error) &&
                    audit_and_publish(plan, &staging, finished_path, &result->audit, error);
        if (!succeeded)
            result->incomplete = record_failure(plan, producer, &staging, error);
    }
    if (staging.replaced_path)
        pb_log_info(&plan->system->log, "the earlier archive is now %s", staging.replaced_path);
    pb_staging_archive_close(&staging);
    return succeeded;
}
