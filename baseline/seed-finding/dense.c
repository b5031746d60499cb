/* The `dense` baseline. For each group it builds doublet matrices, then tests every bottom against
 * every top. */
#include "baseline/seed-finding/jobs.h"
#include "workloads/seed-finding/problem.h"

enum { MAX_MIDDLES = 1024, INITIAL_CAPACITY = 1 << 16, ALIGNMENT = 256 };

static const pb_kernel kernels[] = {{"seed-finding/dense_doublets", "dense_doublets"},
                                    {"seed-finding/dense_triplets", "dense_triplets"},
                                    {"seed-finding/dense_filter", "dense_filter"},
                                    {0}};
const pb_kernel *const seed_kernels = kernels;

static void *allocate_from_arena(char **arena, size_t size) {
    void *part = *arena;
    *arena += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return part;
}

static bool allocate_scratch(seed_problem *problem, pb_gpu *gpu, seed_group_job *job) {
    size_t entry_count = (size_t)MAX_MIDDLES * (size_t)problem->max_neighbour_count;
    const size_t sizes[] = {entry_count * sizeof(seed_doublet), entry_count * sizeof(seed_range),
                            sizeof(int32_t[MAX_MIDDLES][2])};
    char *arena = pb_gpu_reserve(gpu, &problem->device.doublet_scratch,
                                 2 * sizes[0] + sizes[1] + sizes[2] + (size_t)5 * ALIGNMENT,
                                 PB_MEMORY_SCRATCH);
    if (!arena)
        return false;
    job->doublets[SEED_BOTTOM] = allocate_from_arena(&arena, sizes[0]);
    job->doublets[SEED_TOP] = allocate_from_arena(&arena, sizes[0]);
    job->ranges = allocate_from_arena(&arena, sizes[1]);
    job->counts = allocate_from_arena(&arena, sizes[2]);
    job->required_count = allocate_from_arena(&arena, sizeof *job->required_count);
    return true;
}

/* Returns a grid with `column_count` threads for each middle point. */
static pb_launch_config make_launch(int32_t column_count, int32_t middle_count) {
    return (pb_launch_config){(int64_t)column_count * middle_count,
                              (unsigned)column_count / SEED_THREADS + 1, (unsigned)middle_count,
                              .threads = SEED_THREADS};
}

static void run_group(seed_problem *problem, pb_gpu *gpu, seed_group_job *job) {
    int32_t counts[MAX_MIDDLES][2];
    pb_gpu_clear(gpu, job->counts, sizeof counts);
    pb_gpu_launch(gpu, "dense_doublets", make_launch(job->neighbours.total, job->middle_count),
                  job);
    pb_gpu_download(gpu, counts, job->counts, sizeof counts);
    int32_t max_bottoms = 0;
    for (int32_t i = 0; i < job->middle_count; i++)
        max_bottoms = counts[i][SEED_BOTTOM] > max_bottoms ? counts[i][SEED_BOTTOM] : max_bottoms;
    /* Repeat with a larger buffer if the candidates overflow it. */
    for (bool fits = false; !fits;) {
        job->candidates = pb_gpu_reserve(gpu, &problem->device.list_scratch,
                                         job->capacity * sizeof(seed_candidate), PB_MEMORY_SCRATCH);
        pb_gpu_clear(gpu, job->required_count, sizeof *job->required_count);
        pb_gpu_launch(gpu, "dense_triplets", make_launch(max_bottoms, job->middle_count), job);
        unsigned long long required_count;
        pb_gpu_download(gpu, &required_count, job->required_count, sizeof required_count);
        fits = required_count <= job->capacity;
        job->capacity = fits ? job->capacity : 2 * required_count;
    }
    pb_gpu_launch(
        gpu, "dense_filter",
        (pb_launch_config){job->middle_count, (unsigned)job->middle_count, .threads = SEED_THREADS},
        job);
}

bool seed_find_all(seed_problem *problem, pb_gpu *gpu, pb_error *error) {
    const seed_event *host = &problem->event;
    seed_group_job job = {.event = seed_upload_event(problem, gpu), .capacity = INITIAL_CAPACITY};
    for (bool ready = allocate_scratch(problem, gpu, &job); ready && job.first < host->count;
         job.first += job.middle_count) {
        const int32_t *bins = host->bins + job.first;
        for (job.middle_count = 1; job.middle_count < MAX_MIDDLES &&
                                   job.first + job.middle_count < host->count &&
                                   bins[job.middle_count] == *bins;)
            job.middle_count++;
        job.neighbours = host->neighbours[*bins];
        run_group(problem, gpu, &job);
    }
    return seed_download_results(problem, gpu, &job.event, error);
}
