/* Runs jobs on this machine: one for each GPU, on its own cores. They end with the submitter. */
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/runner/distributed/scheduler.h"
#include "harness/system/nvml.h"

#include <poll.h>
#include <stdlib.h>

#define VISIBLE_DEVICES "CUDA_VISIBLE_DEVICES"

/* Returns a value of CUDA_VISIBLE_DEVICES for each item of --gpus. If that variable is set, a
 * number is an index into it, and gives "" if it is out of range. Otherwise numbers are
 * nvidia-smi's, and CUDA is told to use the same order. */
static pb_strings resolve_gpu_names(pb_pool *pool, const char *option_value) {
    pb_strings names = pb_split_string(pool, option_value, ", ");
    if (!getenv(VISIBLE_DEVICES)) {
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
        return names;
    }
    pb_strings visible = pb_split_string(pool, getenv(VISIBLE_DEVICES), ",");
    long index;
    PB_EACH (name, names)
        if (pb_parse_integer(*name, 0, PB_MAX_GPUS, &index))
            *name = (size_t)index < visible.count ? visible.items[index] : "";
    return names;
}

static bool check_options(pb_system *system, pb_pool *pool, pb_distribution_options options,
                          pb_error *error) {
    pb_strings names = resolve_gpu_names(pool, options.gpus);
    pb_strings given_names = pb_split_string(pool, options.gpus, ", ");
    if (!pb_check_gpu_visible(system, pb_list_gpus(system, pool), error))
        return pb_add_error_context(error, "--gpus");
    pb_strings identities = {0};
    for (size_t i = 0; i < names.count; i++) {
        pb_gpus gpus = pb_list_gpus_with_visibility(system, pool, names.items[i]);
        pb_strings uuids = {0};
        PB_EACH (gpu, gpus)
            if (gpu->is_visible)
                pb_push(pool, uuids, gpu->uuid);
        if (!uuids.count)
            return pb_fail_invalid_input(error,
                                         "--gpus names '%s', which is not a GPU of this machine",
                                         given_names.items[i]);
        /* MIG instances share the UUID of their GPU, so their names identify them. */
        const char *identity = names.items[i];
        if (uuids.count == 1 && *uuids.items && !pb_starts_with(identity, "MIG-"))
            identity = *uuids.items;
        if (pb_lookup(identities, identity))
            return pb_fail_invalid_input(error, "--gpus names the GPU %s twice",
                                         given_names.items[i]);
        pb_push(pool, identities, identity);
    }
    if ((size_t)pb_count_cores() < names.count)
        pb_log_info(&system->log, "there are only %d cores for %zu GPUs, so some must share one",
                    pb_count_cores(), names.count);
    return true;
}

/* A job's scratch directory is inside ours, so that it is removed even if the job is killed. */
static bool start_jobs(pb_job_set *jobs, size_t round, size_t cell_count, pb_error *error) {
    pb_pool *pool = jobs->directory->pool;
    pb_strings gpu_names = resolve_gpu_names(pool, jobs->directory->settings.distribution.gpus);
    pb_strings core_lists = pb_partition_cores(pool, gpu_names.count);
    const char *scratch_directory = pb_get_scratch_directory(jobs->system, error);
    if (!scratch_directory)
        return false;
    jobs->children.count = 0;
    for (size_t i = 0; i < core_lists.count && i < cell_count; i++) {
        pb_command command = {.arguments = pb_build_job_argv(jobs->directory, round),
                              .directory = "."};
        command.program = *command.arguments.items;
        pb_extend(pool, command.arguments, PB_STRINGS("--cores", core_lists.items[i]));
        pb_push(pool, command.environment, {VISIBLE_DEVICES, gpu_names.items[i]});
        pb_push(pool, command.environment, {"TMPDIR", scratch_directory});
        if (!pb_spawn_child(jobs->system, pb_push(pool, jobs->children, {}), command, error))
            return false;
    }
    return true;
}

static bool poll_jobs(pb_job_set *jobs, bool *is_running, pb_error *) {
    *is_running = false;
    PB_EACH (child, jobs->children) {
        if (child->launcher &&
            poll(&(struct pollfd){.fd = child->socket, .events = POLLIN}, 1, 0) > 0)
            (void)pb_reap_child(jobs->system, child, &(pb_usage){0}, &jobs->last_error);
        *is_running |= child->launcher != 0;
    }
    return true;
}

static const char *get_loss_reason(const pb_job_set *, const char *) {
    return "its process was interrupted or killed";
}

static void cancel_jobs(pb_job_set *jobs) {
    pb_error ignored;
    PB_EACH (child, jobs->children)
        pb_stop_child(child);
    PB_EACH (child, jobs->children)
        if (child->launcher)
            (void)pb_reap_child(jobs->system, child, &(pb_usage){0}, &ignored);
}

const pb_scheduler pb_local_scheduler = {.check_options = check_options,
                                         .start_jobs = start_jobs,
                                         .poll_jobs = poll_jobs,
                                         .get_loss_reason = get_loss_reason,
                                         .cancel_jobs = cancel_jobs};
