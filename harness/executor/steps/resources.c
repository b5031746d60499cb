/* Decides how many workers fit on the machine together. */
#include "harness/base/cores.h"
#include "harness/executor/steps/worker_group.h"
#include "harness/stats/comparisons.h"
#include "harness/system/launcher.h"
#include "harness/system/memory.h"
#include "harness/system/nvml.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

/* A footprint is a fraction of a resource that was free when the group began. Above MAX_FOOTPRINT,
 * a framework may silently choose slower algorithms that need less memory. */
constexpr double MAX_FOOTPRINT = 0.85;
constexpr double TARGET_FOOTPRINT = 0.7;
/* A worker's death is attributed to lack of memory only if the others have this footprint. */
constexpr double MIN_CONTENDED_FOOTPRINT = 0.25;
enum { MAX_WORKERS = 64 };

pb_resource_reading pb_read_resources(const pb_execution *execution) {
    pb_resource_reading reading = {.free_host_bytes = pb_get_free_memory(),
                                   .free_disk_bytes = INFINITY};
    struct statvfs disk;
    if (statvfs(execution->workspaces->view.scratch, &disk) == 0)
        reading.free_disk_bytes = (double)disk.f_bavail * (double)disk.f_frsize;
    pb_gpus devices = execution->experiment->protocol.machine.devices;
    for (size_t i = 0; i < devices.count; i++)
        if (devices.items[i].is_visible)
            reading.used_device_fraction = fmax(reading.used_device_fraction,
                                                pb_read_used_memory_fraction(execution->system, i));
    return reading;
}

/* Returns the largest of the footprints in host memory, in device memory and on the disk. The last
 * is predicted from the outputs that `workers` will save. */
static double measure_footprint(const pb_worker_group *group, pb_step_workers workers) {
    pb_resource_reading initial = group->initial_resources,
                        current = pb_read_resources(group->execution);
    double output_bytes = 0;
    PB_EACH (worker, workers)
        output_bytes += PB_KEPT_CALL_COUNT * (double)worker->output_bytes;
    double host = 1 - current.free_host_bytes / initial.free_host_bytes;
    double device = (current.used_device_fraction - initial.used_device_fraction) /
                    fmax(1 - initial.used_device_fraction, 0.01);
    return fmax(host, fmax(device, output_bytes / initial.free_disk_bytes));
}

bool pb_check_footprint(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    double footprint = measure_footprint(group, workers);
    if (group->is_sequential)
        group->cell->max_worker_footprint = fmax(group->cell->max_worker_footprint, footprint);
    group->is_out_of_memory = !group->is_sequential && footprint > MAX_FOOTPRINT;
    if (group->is_out_of_memory)
        return pb_fail(
            error, "%zu workers use %.0f%% of the free memory or disk space; the limit is %.0f%%",
            workers.count, 100 * footprint, 100 * MAX_FOOTPRINT);
    return true;
}

static bool mentions_allocation_failure(const char *text) {
    static const char *const phrases[] = {"out of memory",          "out_of_memory",
                                          "ALLOC_FAILED",           "bad_alloc",
                                          "cannot allocate memory", "MemoryAllocation"};
    for (size_t i = 0; i < PB_COUNT(phrases); i++)
        if (strcasestr(text, phrases[i]))
            return true;
    return false;
}

/* Returns true if the last command died of SIGKILL, which the kernel's OOM killer sends, or if it
 * exited or aborted just after it had logged a failed allocation. */
static bool died_of_allocation_failure(const pb_system *system) {
    const pb_launch_result *outcome = pb_get_last_launch_result(system);
    if (outcome->termination != PB_ENDED)
        return false;
    if (WIFSIGNALED(outcome->status) && WTERMSIG(outcome->status) != SIGABRT)
        return WTERMSIG(outcome->status) == SIGKILL;
    PB_AUTO char *log = pb_get_log_tail(system);
    const char *last_line = strrchr(log, '\n');
    return mentions_allocation_failure(last_line ? last_line : log);
}

/* No other failure may be retried, since that would hide an intermittent one. A retry also uses the
 * same seeds, so a failure that depends on the inputs recurs. */
bool pb_is_memory_failure(const pb_worker_group *group) {
    const pb_step_worker *worker = group->poll_state.failed_worker;
    if (group->poll_state.is_memory_low)
        return true;
    if (!worker)
        return false;
    if (*worker->reply.failure)
        return mentions_allocation_failure(worker->reply.failure);
    return died_of_allocation_failure(group->execution->system) &&
           measure_footprint(group, (pb_step_workers){0}) >= MIN_CONTENDED_FOOTPRINT;
}

/* Returns the number of blocks that are worth starting together. A start occupies a core, so there
 * are more workers than cores only while the cell is certain to need them all. */
static size_t count_useful_blocks(const pb_step_cell *cell) {
    const pb_experiment *experiment = cell->execution->experiment;
    const pb_protocol *protocol = &experiment->protocol;
    if (pb_compares_metric(protocol, "first-step"))
        return 1;
    /* The schedule has already added the group's first block. */
    size_t done_count = pb_count_blocks(experiment, cell->index) - 1;
    size_t parallel_count =
        ((size_t)pb_count_cores() + protocol->arms.count - 1) / protocol->arms.count;
    size_t min_count = protocol->pair_count ? (size_t)protocol->pair_count
                                            : pb_get_min_pairs(pb_get_confidence(protocol));
    if (done_count < min_count)
        return MIN(min_count - done_count, 2 * parallel_count);
    /* Round up, so that the cell's total is even. */
    return MIN(parallel_count + (done_count + parallel_count) % 2, PB_MAX_BLOCKS - done_count);
}

static bool has_exclusive_gpu(const pb_execution *execution) {
    pb_gpus devices = execution->experiment->protocol.machine.devices;
    for (size_t i = 0; i < devices.count; i++)
        if (devices.items[i].is_visible && pb_is_exclusive_process(execution->system, i))
            return true;
    return false;
}

size_t pb_count_fitting_blocks(const pb_step_cell *cell) {
    if (has_exclusive_gpu(cell->execution))
        return 0;
    double arm_count = (double)cell->execution->experiment->protocol.arms.count;
    double block_count =
        fmin((double)count_useful_blocks(cell), fmax(floor(MAX_WORKERS / arm_count), 1));
    if (!cell->out_of_memory_count)
        return (size_t)block_count;
    /* After one memory failure, a sequential group measures a worker's footprint, which sizes the
     * later groups. A second failure shows that estimate to be too low, so all further groups are
     * sequential. */
    if (cell->out_of_memory_count == 1 && cell->max_worker_footprint > 0)
        return (size_t)fmin(block_count,
                            floor(TARGET_FOOTPRINT / cell->max_worker_footprint / arm_count));
    return 0;
}
