/* The life cycle of a group's workers, from their start to their exit. */
#include "harness/executor/steps/worker_group.h"

#include "harness/archive/audit/checks.h"
#include "harness/base/paths.h"
#include "harness/executor/inspection.h"
#include "harness/system/nvml.h"
#include "harness/workspace/compiler_caches.h"

#include <unistd.h>

/* A group fails if less than this fraction of the initially free host memory is left. */
constexpr double MIN_FREE_MEMORY_FRACTION = 0.1;
/* NVML may still list a CUDA process just after its exit. */
enum { MAX_NVML_RETRIES = 15, NVML_RETRY_INTERVAL_US = 20000 };

static pb_step_worker create_worker(const pb_worker_group *group, size_t slot, size_t arm,
                                    int64_t block) {
    pb_steps *steps = pb_pool_allocate(group->pool, 1, sizeof *steps);
    steps->joules = steps->launch_count = NAN;
    return (pb_step_worker){.execution = group->execution,
                            .cell = group->cell->index,
                            .arm = arm,
                            .block = block,
                            .slot = slot,
                            .steps = steps,
                            .cache_directory = group->caches[arm].directory};
}

/* The inspectors follow the timed workers in one array, so that all can be awaited together. */
static void create_workers(pb_worker_group *group, bool has_inspectors) {
    size_t arm_count = group->protocol->arms.count;
    size_t timed_count = group->block_count * arm_count;
    pb_step_worker *workers =
        pb_pool_allocate(group->pool, timed_count + arm_count, sizeof *workers);
    group->workers = (pb_step_workers){.items = workers, .count = timed_count};
    group->inspectors =
        (pb_step_workers){.items = workers + timed_count, .count = has_inspectors ? arm_count : 0};
    for (size_t slot = 0; slot < timed_count; slot++)
        workers[slot] = create_worker(group, slot, slot % arm_count,
                                      (int64_t)(group->first_block + slot / arm_count));
    for (size_t arm = 0; arm < group->inspectors.count; arm++) {
        pb_step_worker *inspector = &group->inspectors.items[arm];
        *inspector = create_worker(group, timed_count + arm, arm, -1);
        inspector->is_traced = true;
        inspector->cache_directory = nullptr; /* it must not fill a retained cache */
    }
}

/* Returns when every worker has made its first call. */
static bool start_workers(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    for (size_t position = 0; position < workers.count; position++) {
        pb_step_worker *worker = pb_get_worker_at_position(group, workers, position);
        if (!pb_start_worker(worker, workers.count > 1, error))
            return pb_add_error_context(error, "%s", group->protocol->arms.items[worker->arm].name);
    }
    return pb_make_first_calls(group, workers, error);
}

static void read_gpu_clocks(pb_worker_group *group) {
    pb_gpus devices = group->protocol->machine.devices;
    group->conditions.gpus.count = 0;
    for (size_t i = 0; i < devices.count; i++)
        if (devices.items[i].is_visible)
            pb_read_clocks(group->execution->system,
                           pb_push(group->pool, group->conditions.gpus,
                                   {.device = (int64_t)i, .joules = NAN}));
}

/* Takes started workers through their batches to their exit. `needs_trial` must be the same for all
 * workers of a block, so that they make the same number of calls. */
static bool measure_workers(pb_worker_group *group, pb_step_workers workers, bool needs_trial,
                            pb_error *error) {
    pb_step_cell *cell = group->cell;
    if (!pb_warm_up_workers(group, workers, error) || !pb_check_footprint(group, workers, error))
        return false;
    pb_step_workers trial_workers = {
        .items = workers.items, .count = group->is_sequential ? 1 : group->protocol->arms.count};
    if (needs_trial && !pb_run_trial_batches(group, trial_workers, error))
        return false;
    if (!cell->has_plan)
        cell->plan = pb_create_batch_plan(group->execution->experiment, group->trial);
    cell->has_plan = true;

    if (!pb_run_batch_plan(group, workers, error))
        return false;
    read_gpu_clocks(group);
    if (group->is_sequential && !pb_check_footprint(group, workers, error))
        return false;
    if (!pb_save_controls(group, workers, error) || !pb_save_outputs(group, workers, error))
        return false;
    /* The driver tears down processes one by one, which leaves the cores idle for a second. */
    pb_hash_libraries(group);
    return pb_await_workers(&group->poll_state, workers, error);
}

static bool finish_inspectors(pb_worker_group *group, pb_step_workers inspectors, pb_error *error) {
    return pb_save_outputs(group, inspectors, error) &&
           pb_await_workers(&group->poll_state, inspectors, error);
}

static bool run_with_concurrent_starts(pb_worker_group *group, pb_error *error) {
    pb_step_workers all = {.items = group->workers.items,
                           .count = group->workers.count + group->inspectors.count};
    return start_workers(group, all, error) && finish_inspectors(group, group->inspectors, error) &&
           measure_workers(group, group->workers, !group->cell->has_plan, error);
}

/* For a group of one block. Each first call is made while no other worker is running, so that it
 * can be compared. */
static bool run_with_serial_starts(pb_worker_group *group, pb_error *error) {
    bool needs_trial = !group->cell->has_plan;
    PB_EACH (inspector, group->inspectors)
        if (!start_workers(group, pb_make_worker_list(inspector), error) ||
            !finish_inspectors(group, pb_make_worker_list(inspector), error))
            return false;
    for (size_t position = 0; position < group->protocol->arms.count; position++) {
        pb_step_worker *worker = pb_get_worker_at_position(group, group->workers, position);
        if (!start_workers(group, pb_make_worker_list(worker), error))
            return false;
        if (group->is_sequential &&
            !measure_workers(group, pb_make_worker_list(worker), needs_trial, error))
            return false;
        pb_pause_worker(worker);
    }
    return group->is_sequential || measure_workers(group, group->workers, needs_trial, error);
}

/* Kills all workers before it waits for any. */
static void stop_workers(pb_step_workers workers) {
    PB_EACH (worker, workers)
        pb_stop_child(&worker->child);
    PB_EACH (worker, workers)
        pb_stop_worker(worker);
}

/* Completes group->conditions, which has the GPUs' clocks already. */
static void read_conditions(pb_worker_group *group) {
    pb_system *system = group->execution->system;
    auto gpus = group->conditions.gpus;
    PB_EACH (gpu, gpus) {
        pb_read_gpu_usage(system, gpu);
        for (int retry = 0; gpu->other_process_count > 0 && retry < MAX_NVML_RETRIES; retry++) {
            usleep(NVML_RETRY_INTERVAL_US);
            pb_read_gpu_usage(system, gpu);
        }
    }
    group->conditions = pb_read_conditions(system, &group->execution->cpu_load);
    group->conditions.gpus = gpus;
}

static bool open_retained_caches(pb_worker_group *group, bool is_first, pb_error *error) {
    if (group->protocol->cache != PB_CACHE_RETAINED)
        return true;
    for (size_t arm = 0; arm < group->protocol->arms.count; arm++) {
        pb_retained_cache *cache = &group->caches[arm];
        cache->directory = pb_pool_sprintf(group->pool, "%s/arms/retained-%02zu",
                                           group->execution->workspaces->view.scratch, arm);
        if (is_first && !pb_empty_caches(cache->directory, error))
            return false;
        if (!pb_list_caches(group->pool, cache->directory, &cache->before, error))
            return false;
    }
    return true;
}

/* Prefixes `error` with the arm and the cell of the failed worker, if any. Returns false. */
static bool add_worker_to_error(const pb_worker_group *group, pb_error *error) {
    const pb_step_worker *worker = group->poll_state.failed_worker;
    if (!worker)
        return false;
    PB_AUTO char *name =
        pb_append_parameters(group->execution->experiment, worker->cell,
                             pb_heap_sprintf("%s", group->protocol->arms.items[worker->arm].name));
    if (worker->is_traced)
        pb_error_add_private(error, "\nIf it only fails under ptrace, give --no-trace.");
    return pb_add_error_context(error, "%s", name);
}

bool pb_run_worker_group(pb_worker_group *group, pb_step_cell *cell, size_t first_block,
                         bool is_first, pb_error *error) {
    pb_execution *execution = cell->execution;
    size_t fitting_blocks = pb_count_fitting_blocks(cell);
    *group = (pb_worker_group){.cell = cell,
                               .execution = execution,
                               .pool = execution->experiment->pool,
                               .protocol = &execution->experiment->protocol,
                               .first_block = first_block,
                               .block_count = fitting_blocks ? fitting_blocks : 1,
                               .is_sequential = !fitting_blocks,
                               .initial_resources = pb_read_resources(execution)};
    if (!group->is_sequential)
        group->poll_state.min_free_bytes =
            MIN_FREE_MEMORY_FRACTION * group->initial_resources.free_host_bytes;
    if (!open_retained_caches(group, is_first, error))
        return false;
    create_workers(group, is_first && !execution->workspaces->untraced_reason);
    if (group->inspectors.count)
        pb_start_inspection(execution);

    pb_begin_activity(&execution->workspaces->isolation, nullptr, "another worker", is_first);
    bool starts_serially =
        group->is_sequential || pb_compares_metric(group->protocol, "first-step");
    bool succeeded = starts_serially ? run_with_serial_starts(group, error)
                                     : run_with_concurrent_starts(group, error);
    if (!succeeded && !group->is_sequential && pb_is_memory_failure(group))
        group->is_out_of_memory = true;
    stop_workers(group->workers);
    stop_workers(group->inspectors);
    pb_end_activity(&execution->workspaces->isolation);
    read_conditions(group);
    return succeeded || add_worker_to_error(group, error);
}

/* The slots of extra workers follow those of the inspectors. */
pb_step_worker pb_create_extra_worker(const pb_worker_group *group, size_t arm) {
    return create_worker(group, group->workers.count + group->protocol->arms.count + arm, arm, -1);
}

bool pb_run_extra_worker(pb_worker_group *group, pb_step_worker *worker, pb_error *error) {
    group->poll_state.failed_worker = nullptr;
    bool succeeded = start_workers(group, pb_make_worker_list(worker), error) ||
                     add_worker_to_error(group, error);
    group->poll_state.failed_worker = nullptr; /* the group may outlive `worker` */
    pb_stop_worker(worker);
    return succeeded;
}

bool pb_list_final_caches(pb_worker_group *group, pb_error *error) {
    for (size_t arm = 0; arm < group->protocol->arms.count; arm++) {
        pb_retained_cache *cache = &group->caches[arm];
        if (cache->directory &&
            !pb_list_caches(group->pool, cache->directory, &cache->after, error))
            return false;
    }
    return true;
}
