/* The `sorted` variant: one launch processes the whole event. */
#include "harness/base/text.h"
#include "kernels/seed-finding/window.h"
#include "workloads/seed-finding/problem.h"

enum { BLOCK_COUNT = 1536 }; /* enough to fill a large device */

static const pb_kernel kernels[] = {{"seed-finding/sorted_seeds", "sorted_seeds"}, {0}};
const pb_kernel *const seed_kernels = kernels;

static const seed_position *upload_positions(seed_problem *problem, pb_gpu *gpu) {
    size_t count = (size_t)problem->event.count;
    PB_AUTO seed_position *positions = pb_allocate_zeroed(count, sizeof *positions);
    for (size_t i = 0; i < count; i++)
        positions[i] = (seed_position){problem->event.points[i].r, problem->event.points[i].z};
    return pb_gpu_reserve_and_upload(gpu, &problem->device.positions, positions,
                                     count * sizeof *positions);
}

bool seed_find_all(seed_problem *problem, pb_gpu *gpu, pb_error *error) {
    seed_sorted_job job = {.event = seed_upload_event(problem, gpu),
                           .positions = upload_positions(problem, gpu),
                           .capacity = problem->max_neighbour_count};
    size_t capacity = (size_t)job.capacity * BLOCK_COUNT;
    job.doublets = pb_gpu_reserve(gpu, &problem->device.doublet_scratch,
                                  capacity * sizeof *job.doublets, PB_MEMORY_SCRATCH);
    job.next_middle = pb_gpu_reserve(gpu, &problem->device.list_scratch,
                                     (1 + capacity * SEED_LIST_COUNT) * sizeof *job.next_middle,
                                     PB_MEMORY_SCRATCH);
    job.lists = job.next_middle ? job.next_middle + 1 : nullptr;
    pb_gpu_clear(gpu, job.next_middle, sizeof *job.next_middle);
    pb_gpu_launch(
        gpu, "sorted_seeds",
        (pb_launch_config){.rows = job.event.count, .blocks = BLOCK_COUNT, .threads = SEED_THREADS},
        &job);
    return seed_download_results(problem, gpu, &job.event, error);
}
