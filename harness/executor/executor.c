#include "harness/executor/executor.h"

#include "harness/archive/audit/checks.h"
#include "harness/base/clock.h"

const pb_executor *pb_select_executor(const pb_protocol *protocol) {
    if (protocol->steps)
        return &pb_step_executor;
    return protocol->is_simulated ? &pb_mock_executor : &pb_process_executor;
}

pb_execution pb_start_execution(pb_workspace_set *workspaces, pb_experiment *experiment) {
    pb_execution execution = {
        .system = workspaces->view.system, .workspaces = workspaces, .experiment = experiment};
    for (size_t cell = 0; cell < experiment->protocol.cells.count; cell++)
        PB_EACH (inspection, experiment->cells[cell].inspections)
            pb_extend(experiment->pool, execution.recorded_files, inspection->used_files);
    pb_sort_unique(execution.recorded_files);
    execution.cpu_load = pb_sample_cpu_load(execution.system);
    execution.origin_ns = execution.cpu_load.time_ns;
    return execution;
}

void pb_record_usage(const pb_execution *execution, pb_usage usage, pb_run *run) {
    run->start_ns = usage.start_ns - execution->origin_ns;
    run->end_ns = usage.end_ns - execution->origin_ns;
    run->whole_seconds = pb_convert_to_seconds(usage.end_ns - usage.start_ns);
    run->cpu_seconds = usage.cpu_seconds;
    run->peak_memory_bytes = usage.peak_memory_bytes;
}

bool pb_add_run_to_error(const pb_experiment *experiment, size_t position, pb_error *error) {
    PB_AUTO char *name = pb_format_run_name(experiment, position);
    return pb_add_error_context(error, "%s", name);
}
