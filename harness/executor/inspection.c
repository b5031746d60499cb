#include "harness/executor/inspection.h"

#include "harness/base/paths.h"
#include "harness/executor/attempt.h"
#include "harness/executor/gpu_profile.h"

#include <stdio.h>
#include <unistd.h>

enum { CLOCK_POLL_INTERVAL_US = 500 };

void pb_start_inspection(pb_execution *execution) {
    int64_t previous_tick_ns = pb_get_file_clock_ns();
    while ((execution->inspection_start_ns = pb_get_file_clock_ns()) == previous_tick_ns)
        usleep(CLOCK_POLL_INTERVAL_US);
}

static bool arms_have_same_command(const pb_specification *spec) {
    const pb_arm *arms = spec->protocol.arms.items;
    pb_strings baseline_command = pb_get_specified_variant(spec, PB_BASELINE)->command.argv;
    for (size_t arm = PB_CURRENT; arm < spec->protocol.arms.count; arm++)
        if (!pb_entries_equal(arms[arm].variables, arms[PB_BASELINE].variables) ||
            !pb_string_lists_equal(pb_get_specified_variant(spec, arm)->command.argv,
                                   baseline_command))
            return false;
    return true;
}

pb_traced_command pb_describe_trace(pb_execution *execution, size_t cell, size_t arm,
                                    pb_traced_files uses) {
    pb_workspace_set *workspaces = execution->workspaces;
    const pb_workspace *workspace = pb_get_prepared_arm(workspaces, cell, arm)->workspace;
    return (pb_traced_command){.isolation = &workspaces->isolation,
                               .build = workspace->build,
                               .location = &workspace->location,
                               .arm = workspaces->spec->protocol.arms.items[arm].name,
                               .files = uses,
                               .is_same_command = arms_have_same_command(workspaces->spec),
                               .start_ns = execution->inspection_start_ns};
}

bool pb_add_inspection(pb_execution *execution, size_t cell, size_t arm, pb_inspection inspection,
                       pb_error *error) {
    pb_experiment *experiment = execution->experiment;
    bool is_resumption = experiment->invocations.count > 1;
    if (is_resumption && !pb_check_recorded_files(&execution->workspaces->isolation,
                                                  execution->recorded_files, error))
        return false;
    if (arm == experiment->cells[cell].inspections.count)
        pb_push(experiment->pool, experiment->cells[cell].inspections, inspection);
    return true;
}

/* Compiler caches contain their own paths, so the attempt uses the arm's cache directory, which is
 * restored afterwards. */
static bool run_untimed(pb_execution *execution, pb_attempt *attempt, pb_error *error) {
    pb_pool *pool = execution->experiment->pool;
    const char *cache =
        pb_join_path(pool, execution->run_contexts[attempt->arm].directory, "cache");
    const char *backup = pb_pool_sprintf(pool, "%s.saved", cache);
    attempt->cache_directory = cache;
    attempt->has_exact_interval = true;
    pb_start_inspection(execution);
    if (!pb_copy_tree(cache, backup, false, error))
        return false;
    bool succeeded = pb_run_attempt(execution, attempt, error);
    pb_remove_tree(cache);
    if (rename(backup, cache) != 0)
        return pb_fail(error, "cannot rename %s: %m", backup);
    return succeeded;
}

static bool run_inspection(pb_execution *execution, pb_attempt *attempt, pb_inspection *inspection,
                           pb_error *error) {
    bool succeeded = run_untimed(execution, attempt, error);
    inspection->gpu_profile = attempt->gpu_profile;
    /* CUPTI accepts one subscriber, so a program that profiles itself may fail under the collector.
     */
    if (!succeeded && attempt->is_profiled && !execution->workspaces->manifest->is_self_verifying) {
        inspection->gpu_profile = pb_create_unknown_gpu_profile(
            execution->experiment->pool, "the command failed under the CUPTI collector");
        attempt->is_profiled = false;
        succeeded = !attempt->is_traced || run_untimed(execution, attempt, error);
    }
    pb_traced_command traced =
        pb_describe_trace(execution, attempt->cell, attempt->arm, attempt->traced_files);
    if (!pb_check_not_interrupted(error) || !pb_check_blocked_writes(traced, error))
        return false;
    if (!attempt->is_traced)
        return succeeded;
    if (succeeded)
        return pb_check_run(traced, inspection, error);
    pb_error_add_private(error, "\nIf it only fails under ptrace, as sudo, debuggers and programs "
                                "that require io_uring do, give --no-trace.");
    return false;
}

bool pb_inspect_process(pb_execution *execution, size_t cell, size_t arm, pb_error *error) {
    const pb_experiment *experiment = execution->experiment;
    const char *untraced_reason = execution->workspaces->untraced_reason;
    pb_attempt attempt = {.cell = cell,
                          .arm = arm,
                          .is_profiled = pb_may_use_gpu(experiment, arm),
                          .is_traced = !untraced_reason};
    pb_inspection inspection = {.untraced_reason = untraced_reason, .first_call_seconds = NAN};
    if ((attempt.is_profiled || attempt.is_traced) &&
        !run_inspection(execution, &attempt, &inspection, error))
        return pb_add_error_context(error, "%s", experiment->protocol.arms.items[arm].name);
    return pb_add_inspection(execution, cell, arm, inspection, error);
}

void pb_diagnose_process_failure(pb_execution *execution, size_t cell, size_t arm,
                                 pb_error *error) {
    const pb_workspace_set *workspaces = execution->workspaces;
    if (!workspaces->view.has_snapshots || workspaces->untraced_reason ||
        pb_get_exit_status(execution->system) <= 0)
        return;
    pb_attempt attempt = {.cell = cell, .arm = arm, .is_traced = true};
    pb_error repeated_error;
    if (!run_untimed(execution, &attempt, &repeated_error))
        pb_add_missing_file_hint(pb_describe_trace(execution, cell, arm, attempt.traced_files),
                                 error);
}
