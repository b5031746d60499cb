/* The submitter starts rounds of jobs until every cell is done, and then merges the cells. */
#include "harness/archive/origin.h"
#include "harness/archive/secrets.h"
#include "harness/base/clock.h"
#include "harness/base/paths.h"
#include "harness/model/sweep.h"
#include "harness/runner/distributed/scheduler.h"
#include "harness/workspace/workspace_set.h"

#include <string.h>
#include <unistd.h>

/* Of consecutive rounds that complete no cell. */
enum { MAX_STALLED_ROUNDS = 3 };
/* The job directory is polled at intervals of 1% of the round's age, within these limits. */
enum { MIN_POLL_INTERVAL_US = 20000, MAX_POLL_INTERVAL_US = 900000 };

static const pb_scheduler *select_scheduler(pb_distribution_options options) {
    return options.slurm ? &pb_slurm_scheduler : &pb_local_scheduler;
}

pb_strings pb_build_job_argv(const pb_job_directory *directory, size_t round) {
    pb_pool *pool = directory->pool;
    pb_strings argv = {0};
    pb_extend(pool, argv,
              PB_STRINGS(pb_pool_adopt(pool, pb_read_link("/proc/self/exe")), "work",
                         pb_resolve_path(pool, directory->path, ".."), "--round",
                         pb_pool_sprintf(pool, "%zu", round)));
    return argv;
}

/* Waits until every cell is done or no job is left, and logs the progress at most once a second. */
static bool await_round(const pb_scheduler *scheduler, pb_job_set *jobs, pb_error *error) {
    const pb_job_directory *directory = jobs->directory;
    int64_t start_ns = pb_get_monotonic_ns(), logged_ns = 0;
    size_t logged_count = pb_count_done_cells(directory);
    for (;;) {
        bool is_running;
        if (!pb_check_not_interrupted(error) || !scheduler->poll_jobs(jobs, &is_running, error) ||
            !pb_check_no_failure(directory, error))
            return false;
        size_t done_count = pb_count_done_cells(directory);
        bool has_ended = !is_running || done_count >= directory->cell_count;
        int64_t now_ns = pb_get_monotonic_ns();
        if (done_count > logged_count &&
            (has_ended || pb_convert_to_seconds(now_ns - logged_ns) >= 1)) {
            pb_log_info(&jobs->system->log, "%zu of %zu cells are done", done_count,
                        directory->cell_count);
            logged_count = done_count;
            logged_ns = now_ns;
        }
        if (has_ended)
            return true;
        double age_us = (double)(now_ns - start_ns) / 1e3;
        usleep((useconds_t)fmin(fmax(age_us / 100, MIN_POLL_INTERVAL_US), MAX_POLL_INTERVAL_US));
    }
}

/* Once no job is left, a cell that was claimed in `round` and is not done has been lost. */
static bool record_lost_cells(const pb_scheduler *scheduler, const pb_job_set *jobs, size_t round,
                              pb_error *error) {
    const pb_job_directory *directory = jobs->directory;
    for (size_t cell = 0; cell < directory->cell_count; cell++) {
        if (pb_is_cell_done(directory, cell))
            continue;
        const char *job_id = pb_read_job_file(directory, "claims/%zu/%zu", round, cell);
        PB_AUTO char *path = pb_format_job_path(directory, "lost/%zu/%zu", round, cell);
        if (!job_id || pb_path_exists(path))
            continue;
        const char *reason = scheduler->get_loss_reason(jobs, job_id);
        pb_log_info(&jobs->system->log, "cell %zu is to be run again: %s", cell + 1, reason);
        if (!pb_write_file_atomically(path, reason, strlen(reason), error))
            return false;
    }
    return true;
}

static bool report_stall(const pb_job_set *jobs, pb_error *error) {
    *error =
        jobs->last_error.status ? jobs->last_error : (pb_error){.text = "no job claimed a cell"};
    error->status = PB_FAILED;
    return pb_add_error_context(
        error, "%d rounds of jobs finished no cell, as when their time limit is too short",
        MAX_STALLED_ROUNDS);
}

/* A resumption begins by waiting for the last round of the earlier submitter. That round does not
 * count as stalled. */
static bool run_rounds(const pb_scheduler *scheduler, pb_job_set *jobs, pb_error *error) {
    const pb_job_directory *directory = jobs->directory;
    size_t first_round = pb_count_rounds(directory), done_count = 0;
    int stalled_count = 0;
    for (size_t round = first_round;; round++) {
        if (round > 0 && (!await_round(scheduler, jobs, error) ||
                          !record_lost_cells(scheduler, jobs, round - 1, error)))
            return false;
        size_t previous_count = done_count;
        done_count = pb_count_done_cells(directory);
        if (done_count == directory->cell_count)
            return true;
        stalled_count = round == first_round || done_count > previous_count ? 0 : stalled_count + 1;
        if (stalled_count == MAX_STALLED_ROUNDS)
            return report_stall(jobs, error);
        PB_AUTO char *claims_path = pb_format_job_path(directory, "claims/%zu", round);
        if (!pb_make_directory(claims_path, error) ||
            !scheduler->start_jobs(jobs, round, directory->cell_count - done_count, error))
            return false;
    }
}

/* The settings of another user's archive could name any directory, so log_directory is removed only
 * if it is the one that pairbench would choose for this user. */
static void remove_logs(const pb_job_directory *directory) {
    const pb_job_settings *settings = &directory->settings;
    if (!pb_starts_with(settings->job_name, "pairbench-") || strchr(settings->job_name, '/'))
        return;
    pb_error ignored;
    if (pb_strings_equal(settings->log_directory,
                         pb_get_state_path(directory->pool, settings->job_name, &ignored)))
        pb_remove_tree(settings->log_directory);
}

typedef struct {
    const pb_plan *plan;
    pb_distribution_options options; /* unused in a resumption, which reads the job settings */
    const char *staging_directory;
    pb_job_directory directory;
    bool is_open; /* `directory` has been read */
} job_submitter;

/* The jobs' files stay in the staging directory until the merged archive is published. */
static bool produce_merged_archive(void *context, const pb_staging_archive *staging,
                                   const char **finished_path, pb_error *error) {
    job_submitter *submitter = context;
    const pb_plan *plan = submitter->plan;
    pb_job_directory *directory = &submitter->directory;
    submitter->staging_directory = staging->directory;
    if (!plan->staging_directory &&
        !pb_create_job_directory(plan, submitter->options, staging, error))
        return false;
    submitter->is_open = pb_open_job_directory(directory, staging->directory, error);
    if (!submitter->is_open)
        return false;

    const pb_scheduler *scheduler = select_scheduler(directory->settings.distribution);
    pb_job_set jobs = {.system = plan->system, .directory = directory};
    bool succeeded = run_rounds(scheduler, &jobs, error);
    scheduler->cancel_jobs(&jobs);
    if (!succeeded)
        return false;

    *finished_path = pb_join_path(directory->pool, directory->path, "merged");
    pb_remove_tree(*finished_path);
    PB_AUTO char *packed_root = pb_staging_archive_get_tar_prefix(staging);
    return pb_merge_cells(directory, *finished_path, packed_root, error);
}

/* Lost jobs can be resumed, but a failure of the program itself is final. */
static pb_partial_work describe_partial_jobs(void *context, bool was_interrupted,
                                             [[maybe_unused]] const pb_error *error) {
    const job_submitter *submitter = context;
    const pb_job_directory *directory = &submitter->directory;
    if (!directory->path)
        return (pb_partial_work){0};
    bool has_failed = pb_path_exists(pb_join_path(directory->pool, directory->path, "failed"));
    bool has_runs = pb_count_done_cells(directory) ||
                    pb_path_exists(pb_join_path(directory->pool, directory->path, "failed/cell"));
    bool is_resumable = pb_has_jobs(submitter->staging_directory) && !has_failed;
    return (pb_partial_work){.has_observations = has_runs || (was_interrupted && is_resumable),
                             .is_resumable = is_resumable};
}

static bool submit_and_merge(const pb_plan *plan, pb_distribution_options options,
                             pb_plan_result *result, pb_error *error) {
    job_submitter submitter = {.plan = plan, .options = options};
    pb_archive_producer producer = {.context = &submitter,
                                    .produce = produce_merged_archive,
                                    .describe_partial_work = describe_partial_jobs};
    bool succeeded = pb_produce_archive(plan, producer, result, error);
    if (submitter.is_open)
        remove_logs(&submitter.directory);
    pb_close_job_directory(&submitter.directory);
    return succeeded;
}

/* Cells run at the same time, so two that wrote one file would read each other's results. */
static bool check_distinct_outputs(const pb_specification *spec, pb_error *error) {
    pb_pool *pool = spec->workload->pool;
    const pb_manifest *manifest = &spec->workload->manifest;
    const char *root = spec->workload->root;
    if (pb_has_private_outputs(manifest))
        return true;
    PB_EACH (file, manifest->parity.files) {
        /* Each job has its own copy of a project that has sources. */
        const char *path = pb_get_real_path(pool, pb_resolve_path(pool, root, file->name));
        if (manifest->sources.count && pb_get_relative_path(path, root))
            continue;
        pb_strings names = {0};
        PB_EACH (cell, spec->protocol.cells)
            pb_push(pool, names, pb_substitute_parameters(pool, file->name, cell->parameters));
        pb_sort_unique(names); /* which removes duplicates */
        if (names.count < spec->protocol.cells.count)
            return pb_fail_invalid_input(
                error,
                "several cells would write %s at once; put each swept {NAME} in its "
                "name, or have it in the project and give --source .",
                file->name);
    }
    return true;
}

bool pb_run_distributed(const pb_plan *plan, pb_distribution_options options,
                        pb_plan_result *result, pb_error *error) {
    const pb_specification *spec = &plan->spec;
    *result = (pb_plan_result){0};
    if (options.gpus && options.slurm)
        return pb_fail_invalid_input(
            error,
            "give --gpus or --slurm, not both; a job asks for its GPU with --slurm --gpus=1");
    for (size_t arm = 0; arm < spec->protocol.arms.count; arm++)
        pb_export_secrets(arm, spec->protocol.arms.items[arm].variables);
    return select_scheduler(options)->check_options(plan->system, spec->workload->pool, options,
                                                    error) &&
           check_distinct_outputs(spec, error) &&
           pb_check_outputs_outside_inputs(spec, plan->target, error) &&
           submit_and_merge(plan, options, result, error);
}

bool pb_resume_distributed(const pb_plan *plan, pb_plan_result *result, pb_error *error) {
    return submit_and_merge(plan, (pb_distribution_options){0}, result, error);
}
