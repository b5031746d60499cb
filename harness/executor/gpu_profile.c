#include "harness/executor/gpu_profile.h"

#include "harness/base/files.h"
#include "harness/base/json.h"
#include "harness/base/paths.h"
#include "harness/base/variables.h"

#define COLLECTOR_NAME "pairbench-cupti.so"

const char *pb_get_collector_path(pb_pool *pool) {
    return pb_resolve_path(pool, pb_pool_adopt(pool, pb_get_executable_directory()),
                           "../lib/" COLLECTOR_NAME);
}

bool pb_inject_collector(pb_pool *pool, const char *scratch, const char *profile_directory,
                         pb_entries *environment) {
    /* The original may be inside the project, which an arm's mount hides. */
    const char *copy = pb_join_path(pool, scratch, "arms/" COLLECTOR_NAME);
    pb_error ignored;
    if (!pb_path_exists(copy) &&
        !pb_copy_file(pb_get_collector_path(pool), copy, SIZE_MAX, &ignored))
        return false;
    pb_remove_tree(profile_directory);
    if (!pb_make_directory(profile_directory, &ignored))
        return false;
    pb_push(pool, *environment, {"CUDA_INJECTION64_PATH", copy});
    pb_push(pool, *environment, {"NVTX_INJECTION64_PATH", copy});
    pb_push(pool, *environment, {PB_ENV_GPU_PROFILE, profile_directory});
    return true;
}

const pb_gpu_profile *pb_create_unknown_gpu_profile(pb_pool *pool, const char *reason) {
    pb_gpu_profile *profile = pb_pool_allocate(pool, 1, sizeof *profile);
    pb_decode(&pb_gpu_profile_descriptor, nullptr, profile, pool, &(pb_diagnostics){0});
    profile->unknown_reason = reason;
    return profile;
}

static void add_device_work(pb_pool *pool, pb_kernel_totals *total, pb_kernel_totals part) {
    pb_kernel_totals added = {0};
    PB_EACH (work, part) {
        pb_kernel_total *sum = pb_binary_search(*total, work->name);
        if (!sum)
            sum = pb_push(pool, added, {.name = work->name});
        sum->launch_count += work->launch_count;
        sum->device_ns += work->device_ns;
    }
    pb_extend(pool, *total, added);
    pb_sort_unique(*total);
}

typedef struct {
    pb_pool *pool;
    pb_gpu_profile *total; /* nullptr until the first process */
} profile_sum;

static bool add_process_profile(void *context, const char *path, [[maybe_unused]] const char *name,
                                [[maybe_unused]] const struct stat *status, pb_error *error) {
    profile_sum *sum = context;
    pb_gpu_profile *part = pb_pool_allocate(sum->pool, 1, sizeof *part);
    json_auto_t *document = pb_json_load(path, error);
    if (!document ||
        !pb_decode_or_fail(&pb_gpu_profile_descriptor, document, part, sum->pool, "", error))
        return false;
    pb_gpu_profile *total = sum->total;
    if (!total || part->unknown_reason) {
        sum->total = part;
        return !part->unknown_reason;
    }
    add_device_work(sum->pool, &total->kernels, part->kernels);
    add_device_work(sum->pool, &total->ranges, part->ranges);
    total->copied_bytes.to_device += part->copied_bytes.to_device;
    total->copied_bytes.to_host += part->copied_bytes.to_host;
    total->copied_bytes.other += part->copied_bytes.other;
    total->copied_bytes.peer += part->copied_bytes.peer;
    total->copied_bytes.migrated += part->copied_bytes.migrated;
    total->memsets.count += part->memsets.count;
    total->memsets.bytes += part->memsets.bytes;
    total->peak_device_bytes += part->peak_device_bytes;
    pb_extend(sum->pool, total->gpu_uuids, part->gpu_uuids);
    pb_sort_unique(total->gpu_uuids);
    return true;
}

const pb_gpu_profile *pb_read_gpu_profile(pb_pool *pool, const char *directory) {
    profile_sum sum = {.pool = pool};
    pb_error ignored;
    bool is_complete = pb_walk_directory(directory, add_process_profile, &sum, &ignored);
    if (sum.total && sum.total->unknown_reason)
        return pb_create_unknown_gpu_profile(pool, sum.total->unknown_reason);
    if (!is_complete)
        return pb_create_unknown_gpu_profile(pool, "a process left counts that cannot be read");
    if (!sum.total)
        return pb_create_unknown_gpu_profile(
            pool, "no process of it started CUDA, or loaded the CUPTI collector");
    return sum.total;
}
