/* What is observed once for each cell: the files that each arm uses, and the time of a first call
 * that no other worker disturbs. */
#include "harness/executor/inspection.h"
#include "harness/executor/steps/worker_group.h"

/* A first call is timed again, alone, if it exceeded the baseline's by both of these. */
constexpr double SLOW_FIRST_CALL_FACTOR = 1.25;
constexpr double SLOW_FIRST_CALL_EXCESS_SECONDS = 0.1;

static pb_traced_command load_trace(pb_step_worker *worker) {
    if (!worker->used_files.count)
        pb_consume_trace(worker->execution->experiment->pool, worker->trace_path,
                         &worker->used_files);
    return pb_describe_trace(worker->execution, worker->cell, worker->arm, worker->used_files);
}

void pb_hash_libraries(pb_worker_group *group) {
    PB_EACH (inspector, group->inspectors)
        pb_list_loaded_files(load_trace(inspector));
}

/* Does nothing if `inspection` has that time already. */
static bool time_first_call(pb_worker_group *group, size_t arm, pb_inspection *inspection,
                            pb_error *error) {
    if (!isnan(inspection->first_call_seconds))
        return true;
    pb_step_worker worker = pb_create_extra_worker(group, arm);
    bool succeeded = pb_run_extra_worker(group, &worker, error);
    inspection->first_call_seconds = worker.steps->first_call_seconds;
    return succeeded;
}

static bool check_traces(pb_worker_group *group, pb_inspection *inspections, pb_error *error) {
    /* An empty activity, so that all files that the group wrote belong to an earlier one. */
    pb_isolation *isolation = &group->execution->workspaces->isolation;
    pb_begin_activity(isolation, nullptr, "the inspection", true);
    pb_end_activity(isolation);
    PB_EACH (inspector, group->inspectors)
        if (!pb_check_run(load_trace(inspector), &inspections[inspector->arm], error))
            return pb_add_error_context(error, "%s",
                                        group->protocol->arms.items[inspector->arm].name);
    return true;
}

/* Returns true if `arm` has a faster step than the baseline but a slower first call, and the first
 * calls were made concurrently. The report's break-even count then needs undisturbed ones. */
static bool needs_isolated_first_call(const pb_worker_group *group, size_t arm) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_reals first_calls[PB_ARMS_PER_PAIR] = {0}, calls[PB_ARMS_PER_PAIR] = {0};
    PB_EACH (worker, group->workers) {
        const pb_steps *steps = worker->steps;
        if (worker->arm != PB_BASELINE && worker->arm != arm)
            continue;
        if (steps->has_started_alone)
            return false;
        size_t index = worker->arm == arm ? PB_CURRENT : PB_BASELINE;
        pb_push(pool, first_calls[index], steps->first_call_seconds);
        pb_push(pool, calls[index],
                pb_get_call_seconds(pb_get_current_method(), &steps->batches[PB_SHORT_BATCHES]));
    }
    double baseline_seconds = pb_get_median(first_calls[PB_BASELINE]);
    double arm_seconds = pb_get_median(first_calls[PB_CURRENT]);
    return arm_seconds > SLOW_FIRST_CALL_FACTOR * baseline_seconds &&
           arm_seconds > baseline_seconds + SLOW_FIRST_CALL_EXCESS_SECONDS &&
           pb_get_median(calls[PB_CURRENT]) < pb_get_median(calls[PB_BASELINE]);
}

bool pb_inspect_worker_group(pb_worker_group *group, pb_error *error) {
    size_t arm_count = group->protocol->arms.count;
    pb_inspection inspections[PB_MAX_ARMS];
    for (size_t arm = 0; arm < PB_MAX_ARMS; arm++)
        inspections[arm] =
            (pb_inspection){.untraced_reason = group->execution->workspaces->untraced_reason,
                            .first_call_seconds = NAN};
    if (!check_traces(group, inspections, error))
        return false;
    for (size_t arm = PB_CURRENT; arm < arm_count; arm++) {
        /* A resumed cell keeps the inspections of its first invocation. */
        if (group->first_block > 0 || !needs_isolated_first_call(group, arm))
            continue;
        if (!time_first_call(group, PB_BASELINE, &inspections[PB_BASELINE], error) ||
            !time_first_call(group, arm, &inspections[arm], error))
            return false;
    }
    for (size_t arm = 0; arm < arm_count; arm++)
        if (!pb_add_inspection(group->execution, group->cell->index, arm, inspections[arm], error))
            return false;
    return true;
}

void pb_diagnose_step_failure(pb_worker_group *group, pb_error *error) {
    const pb_workspace_set *workspaces = group->execution->workspaces;
    const pb_step_worker *failed_worker = group->poll_state.failed_worker;
    if (!workspaces->view.has_snapshots || workspaces->untraced_reason ||
        !failed_worker->has_exit_status)
        return;
    pb_step_worker worker = pb_create_extra_worker(group, failed_worker->arm);
    worker.is_traced = true;
    pb_error ignored;
    if (!pb_run_extra_worker(group, &worker, &ignored) && worker.trace_path)
        pb_add_missing_file_hint(load_trace(&worker), error);
}
