/* The executor that starts a fresh process for each run. Its state is the pb_execution. */
#include "harness/base/clock.h"
#include "harness/base/paths.h"
#include "harness/executor/attempt.h"
#include "harness/executor/inspection.h"
#include "harness/executor/outputs.h"
#include "harness/model/metrics.h"
#include "harness/system/nvml.h"
#include "harness/workspace/compiler_caches.h"

/* The driver can still be tearing down a CUDA process after its exit, and the next one would wait
 * for that. A process that is shorter than MIN_GPU_PROCESS_NS cannot have started CUDA. */
enum { SETTLE_NS = 300000000, MIN_GPU_PROCESS_NS = 50000000 };

static void wait_for_teardown(void) {
    nanosleep(&(struct timespec){.tv_nsec = SETTLE_NS}, nullptr);
}

/* Clocks are read at once, and the other processes on a GPU only after the teardown. */
static void read_gpus(const pb_execution *execution, const pb_attempt *attempt, pb_run *run) {
    if (attempt->usage.end_ns - attempt->usage.start_ns <= MIN_GPU_PROCESS_NS)
        return;
    pb_gpus devices = execution->experiment->protocol.machine.devices;
    for (size_t i = 0; i < devices.count; i++) {
        if (!devices.items[i].is_visible)
            continue;
        pb_gpu_reading reading = {.device = (int64_t)i,
                                  .joules = attempt->joules ? attempt->joules[i] : NAN};
        pb_read_clocks(execution->system, &reading);
        pb_push(execution->experiment->pool, run->conditions.gpus, reading);
    }
    if (!run->conditions.gpus.count)
        return;
    wait_for_teardown();
    run->settle_seconds = pb_convert_to_seconds(SETTLE_NS);
    PB_EACH (reading, run->conditions.gpus)
        pb_read_gpu_usage(execution->system, reading);
}

static bool profile_separately(pb_execution *execution, size_t arm, pb_run *run, pb_error *error) {
    PB_AUTO char *cache = pb_heap_join_path(execution->run_contexts[arm].directory, "probed-cache");
    bool needs_empty_cache =
        run->is_first_in_invocation || execution->experiment->protocol.cache == PB_CACHE_COLD;
    if (needs_empty_cache && !pb_empty_caches(cache, error))
        return false;
    pb_attempt attempt = {.cell = (size_t)run->cell,
                          .arm = arm,
                          .cache_directory = cache,
                          .is_profiled = true,
                          .has_exact_interval = run->is_first_in_invocation};
    if (!pb_run_attempt(execution, &attempt, error))
        return false;
    run->gpu_profile = attempt.gpu_profile;
    read_gpus(execution, &attempt, &(pb_run){0});
    return true;
}

static void record_attempt(pb_execution *execution, const pb_attempt *attempt, pb_run *run) {
    pb_record_usage(execution, attempt->usage, run);
    /* Any other status that got this far, such as that of a pipeline whose reader left early, is 0.
     */
    PB_EACH (status, execution->workspaces->manifest->accept_status)
        if (*status == pb_get_exit_status(execution->system))
            run->exit_status = *status;
    if (attempt->is_profiled)
        run->gpu_profile = attempt->gpu_profile;
    run->conditions = pb_read_conditions(execution->system, &execution->cpu_load);
    read_gpus(execution, attempt, run);
}

static bool measure_process(pb_execution *execution, size_t arm, pb_run *run, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_experiment *experiment = execution->experiment;
    const pb_run_context *context = &execution->run_contexts[arm];

    /* The collector slows a process down, so it gets one of its own if other metrics count too. */
    bool needs_profile = pb_compares_metric_source(experiment, PB_FROM_COLLECTOR);
    bool needs_energy = pb_compares_metric_source(experiment, PB_FROM_NVML);
    run->is_profiled =
        needs_profile && !needs_energy && !pb_compares_metric_source(experiment, PB_FROM_PROCESS);
    if (needs_profile && !run->is_profiled && !profile_separately(execution, arm, run, error))
        return false;

    pb_attempt attempt = {
        .cell = (size_t)run->cell,
        .arm = arm,
        .cache_directory = pb_join_path(pool, context->directory, "cache"),
        .is_profiled = run->is_profiled,
        .has_exact_interval = run->is_first_in_invocation,
        .output_stamps = pb_pool_allocate(pool, context->outputs.count, sizeof(pb_file_stamp))};
    if (needs_energy)
        attempt.joules = pb_pool_allocate(pool, experiment->protocol.machine.devices.count,
                                          sizeof *attempt.joules);
    if (!pb_list_caches(experiment->pool, attempt.cache_directory, &run->cache_before, error))
        return false;
    if (!pb_run_attempt(execution, &attempt, error)) {
        if (run->is_first_in_invocation)
            pb_diagnose_process_failure(execution, attempt.cell, arm, error);
        return false;
    }
    record_attempt(execution, &attempt, run);
    if (!pb_collect_outputs(execution, run, attempt.output_stamps, error))
        return false;
    if (!pb_list_caches(experiment->pool, attempt.cache_directory, &run->cache_after, error))
        return false;
    return experiment->protocol.cache != PB_CACHE_COLD ||
           pb_empty_caches(attempt.cache_directory, error);
}

static void *open_executor(pb_execution *execution, [[maybe_unused]] pb_error *error) {
    return execution;
}

static bool open_cell(void *state, size_t cell, pb_error *error) {
    pb_execution *execution = state;
    for (size_t arm = 0; arm < execution->experiment->protocol.arms.count; arm++)
        if (!pb_open_run_context(execution->workspaces, cell, arm, arm,
                                 &execution->run_contexts[arm], error))
            return false;
    return true;
}

static bool execute_run(void *state, size_t position, pb_error *error) {
    pb_execution *execution = state;
    pb_run *run = execution->experiment->runs.items[position];
    size_t arm = pb_get_arm_index(execution->experiment, run->arm);
    if (measure_process(execution, arm, run, error))
        return true;
    if (error->code == PB_TIMEOUT)
        error->code = pb_get_timeout_code(arm);
    return pb_add_run_to_error(execution->experiment, position, error);
}

/* This follows the first block, so it finds a retained cache warm, and any state that the other
 * arms have left. */
static bool inspect_cell(void *state, size_t cell, pb_error *error) {
    pb_execution *execution = state;
    bool may_have_used_gpu = false;
    for (size_t arm = 0; arm < execution->experiment->protocol.arms.count; arm++) {
        if (!pb_inspect_process(execution, cell, arm, error))
            return false;
        may_have_used_gpu |= pb_get_run(execution->experiment, cell, 0, arm)->settle_seconds > 0;
    }
    if (may_have_used_gpu)
        wait_for_teardown();
    return true;
}

const pb_executor pb_process_executor = {.name = "process",
                                         .open = open_executor,
                                         .open_cell = open_cell,
                                         .run = execute_run,
                                         .inspect_cell = inspect_cell,
                                         .has_uniform_blocks = true};
