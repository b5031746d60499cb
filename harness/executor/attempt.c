#include "harness/executor/attempt.h"

#include "harness/base/array.h"
#include "harness/base/paths.h"
#include "harness/executor/gpu_profile.h"
#include "harness/system/nvml.h"

#include <unistd.h>

static void remove_previous_results(pb_pool *pool, const pb_manifest *manifest,
                                    const char *directory) {
    const char *result = pb_join_path(pool, directory, PB_RESULT_NAME);
    unlink(result);
    unlink(pb_join_path(pool, directory, PB_MEASUREMENT_NAME));
    PB_EACH (array, manifest->parity.arrays)
        unlink(pb_pool_sprintf(pool, PB_ARRAY_PATH_FORMAT, result, array->name));
}

/* Adds `sign` times each visible device's energy counter to attempt->joules. */
static void add_energy_counters(const pb_execution *execution, const pb_attempt *attempt,
                                double sign) {
    pb_gpus devices = execution->experiment->protocol.machine.devices;
    for (size_t i = 0; attempt->joules && i < devices.count; i++)
        if (devices.items[i].is_visible)
            attempt->joules[i] += sign * pb_read_joules(execution->system, i);
}

static bool time_command(pb_execution *execution, pb_attempt *attempt, pb_command command,
                         pb_error *error) {
    pb_workspace_set *workspaces = execution->workspaces;
    /* An output may be one of the user's own files, so it is stamped and never removed. */
    pb_entries outputs = execution->run_contexts[attempt->arm].outputs;
    for (size_t i = 0; attempt->output_stamps && i < outputs.count; i++)
        attempt->output_stamps[i] = pb_read_file_stamp(outputs.items[i].text);

    pb_begin_activity(&workspaces->isolation, nullptr,
                      workspaces->spec->protocol.arms.items[attempt->arm].name,
                      attempt->has_exact_interval);
    add_energy_counters(execution, attempt, -1);
    bool succeeded =
        pb_time_command(execution->system, command, workspaces->manifest->parity.stdout_format,
                        &attempt->usage, error);
    add_energy_counters(execution, attempt, 1);
    pb_end_activity(&workspaces->isolation);
    if (command.trace)
        pb_consume_trace(workspaces->pool, command.trace, &attempt->traced_files);
    return succeeded;
}

bool pb_run_attempt(pb_execution *execution, pb_attempt *attempt, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_workspace_set *workspaces = execution->workspaces;
    const pb_run_context *context = &execution->run_contexts[attempt->arm];
    pb_command command = pb_add_cache_variables(pool, context->command, attempt->cache_directory);
    const char *profile_directory = pb_join_path(pool, context->directory, "gpu-profile");
    bool has_collector =
        attempt->is_profiled && pb_inject_collector(pool, workspaces->view.scratch,
                                                    profile_directory, &command.environment);
    if (attempt->is_traced) {
        command.trace = pb_join_path(pool, context->directory, "trace");
        command.timeout_seconds *= PB_TRACED_TIMEOUT_FACTOR;
        pb_allow_tracing(pool, &command.environment);
    }
    remove_previous_results(pool, workspaces->manifest, context->directory);

    bool succeeded =
        pb_run_before_command(execution->system, context, attempt->cache_directory, error) &&
        time_command(execution, attempt, command, error);

    if (has_collector)
        attempt->gpu_profile = pb_read_gpu_profile(workspaces->pool, profile_directory);
    else if (attempt->is_profiled)
        attempt->gpu_profile =
            pb_create_unknown_gpu_profile(workspaces->pool, "the CUPTI collector is not built");
    if (pb_check_files_unchanged(workspaces, attempt->cell, attempt->arm, succeeded, error))
        return true;
    error->status = PB_FAILED;
    return false;
}
