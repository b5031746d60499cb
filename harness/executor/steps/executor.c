/* The executor for steps. It measures all blocks of a worker group in one call, and fills in their
 * runs as the schedule asks for them. */
#include "harness/archive/audit/checks.h"
#include "harness/archive/audit/control.h"
#include "harness/base/paths.h"
#include "harness/executor/outputs.h"
#include "harness/executor/steps/worker_group.h"
#include "harness/workspace/compiler_caches.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    pb_execution *execution;
    uint64_t secret; /* random for each invocation, and never archived */
    pb_step_cell cell;
    pb_worker_group group; /* the latest */
} step_executor;

/* Runs the group that starts with the block of `run`, and retries with fewer workers while it fails
 * for lack of memory. */
static bool run_group_with_retries(step_executor *executor, const pb_run *run, pb_error *error) {
    pb_worker_group *group = &executor->group;
    while (!pb_run_worker_group(group, &executor->cell, (size_t)run->block,
                                run->is_first_in_invocation, error)) {
        if (!group->is_out_of_memory || !pb_check_not_interrupted(error))
            return false;
        pb_log_info(&executor->execution->system->log,
                    "%zu workers do not fit in memory together; retrying with fewer",
                    group->workers.count);
        executor->cell.out_of_memory_count++;
    }
    return true;
}

static bool measure_next_group(step_executor *executor, const pb_run *run, pb_error *error) {
    pb_worker_group *group = &executor->group;
    bool succeeded = run_group_with_retries(executor, run, error);
    if (!succeeded && run->is_first_in_invocation && group->poll_state.failed_worker)
        pb_diagnose_step_failure(group, error);
    for (size_t arm = 0; arm < group->protocol->arms.count; arm++)
        succeeded = pb_check_files_unchanged(group->execution->workspaces, group->cell->index, arm,
                                             succeeded, error);
    if (!succeeded)
        return false;
    if (run->is_first_in_invocation && !pb_inspect_worker_group(group, error))
        return false;
    return pb_list_final_caches(group, error);
}

/* Each line of the file is a checksum, a space and the name of an input. */
static bool read_unchanged_inputs(pb_pool *pool, const pb_step_worker *worker, pb_error *error) {
    PB_AUTO_BYTES text = {0};
    PB_AUTO char *path = pb_heap_join_path(worker->run_context.directory, PB_UNCHANGED_FILE);
    if (!pb_read_file(path, PB_MAX_JSON_BYTES, &text, error))
        return false;
    pb_sanitize_in_place(text.data, text.size, "\n");
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        const char *checksum = strsep(&line, " ");
        if (line)
            pb_push(pool, worker->steps->unchanged_inputs,
                    {pb_pool_strdup(pool, line), pb_pool_strdup(pool, checksum)});
    }
    pb_sort_unique(worker->steps->unchanged_inputs);
    return true;
}

/* An arm's workers share a retained cache, so all of its growth is attributed to the group's first
 * block. */
static bool record_caches(const pb_worker_group *group, const pb_step_worker *worker, pb_run *run,
                          pb_error *error) {
    if (group->protocol->cache == PB_CACHE_COLD)
        return pb_list_caches(group->pool, worker->cache_directory, &run->cache_after, error);
    const pb_retained_cache *cache = &group->caches[worker->arm];
    run->cache_before = (size_t)run->block == group->first_block ? cache->before : cache->after;
    run->cache_after = cache->after;
    return true;
}

static bool record_control(pb_step_cell *cell, const pb_step_worker *worker, pb_run *run,
                           pb_error *error) {
    pb_experiment *experiment = cell->execution->experiment;
    if (!worker->has_control || cell->is_control_detected)
        return true;
    pb_negative_control *control = pb_pool_allocate(experiment->pool, 1, sizeof *control);
    control->inputs_differ = worker->control_inputs_differ;
    if (!pb_compare_control(cell->execution, run, control, error))
        return pb_add_error_context(error, "its negative control");
    run->control = control;
    cell->is_control_detected =
        pb_get_control_outcome(experiment, cell->index) == PB_CONTROL_DETECTED;
    return true;
}

/* Fills in `run` from its worker in `group`, and from the files that the worker saved. */
static bool fill_run(const pb_worker_group *group, pb_run *run, pb_error *error) {
    pb_execution *execution = group->execution;
    size_t arm = pb_get_arm_index(execution->experiment, run->arm);
    size_t block_offset = (size_t)run->block - group->first_block;
    assert(block_offset < group->block_count);
    const pb_step_worker *worker =
        &group->workers.items[block_offset * group->protocol->arms.count + arm];
    run->steps = worker->steps;
    worker->steps->group_continues = block_offset + 1 < group->block_count;
    pb_record_usage(execution, worker->usage, run);
    /* The conditions cover the whole group, so each run gets an equal part of their durations. */
    run->conditions = group->conditions;
    run->conditions.seconds /= (double)group->workers.count;
    run->conditions.other_cpu_seconds /= (double)group->workers.count;
    execution->run_contexts[arm] = worker->run_context;

    const char *outputs_path =
        pb_join_path(group->pool, worker->run_context.directory, PB_NEW_OUTPUTS);
    return read_unchanged_inputs(group->pool, worker, error) &&
           record_caches(group, worker, run, error) &&
           pb_collect_outputs(execution, run, (pb_file_stamp[PB_KEPT_CALL_COUNT]){0}, error) &&
           pb_read_output_properties(execution, outputs_path, &worker->steps->properties, error) &&
           record_control(group->cell, worker, run, error);
}

static void *open_executor(pb_execution *execution, pb_error *error) {
    step_executor *executor = pb_pool_allocate(execution->experiment->pool, 1, sizeof *executor);
    executor->execution = execution;
    arc4random_buf(&executor->secret, sizeof executor->secret);
    return pb_install_step_library(execution, error) ? executor : nullptr;
}

static bool open_cell(void *state, size_t cell, [[maybe_unused]] pb_error *error) {
    step_executor *executor = state;
    executor->cell = (pb_step_cell){
        .execution = executor->execution, .index = cell, .secret = executor->secret + cell};
    return true;
}

static bool execute_run(void *state, size_t position, pb_error *error) {
    step_executor *executor = state;
    const pb_worker_group *group = &executor->group;
    const pb_experiment *experiment = executor->execution->experiment;
    pb_run *run = experiment->runs.items[position];
    bool starts_block = position % experiment->protocol.arms.count == 0;
    bool is_measured = !run->is_first_in_invocation &&
                       (size_t)run->block < group->first_block + group->block_count;
    if (starts_block && !is_measured && !measure_next_group(executor, run, error))
        return false;
    return fill_run(group, run, error) || pb_add_run_to_error(experiment, position, error);
}

const pb_executor pb_step_executor = {
    .name = "step", .open = open_executor, .open_cell = open_cell, .run = execute_run};
