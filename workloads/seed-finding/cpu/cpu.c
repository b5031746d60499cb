/* The `cpu` variant: each thread processes one middle point at a time. */
#include "workloads/seed-finding/cpu/middle.h"
#include "workloads/seed-finding/problem.h"

#include <stdlib.h>
#include <string.h>

const pb_kernel *const seed_kernels = nullptr;

/* The arrays of seed_scratch that have 4-byte values. */
enum { COLUMN_COUNT = 5 + 2 * sizeof(seed_columns) / sizeof(float *) };

static void *allocate_column(char **next, size_t capacity) {
    char *column = *next;
    *next += capacity * sizeof(float);
    return column;
}

/* All arrays share one allocation, which the caller frees through `doublets`. That field is null if
 * memory runs out. */
static seed_scratch allocate_scratch(const float *radii, const float *z_values, size_t capacity) {
    pb_buffer memory = {0};
    size_t row_size = sizeof(seed_doublet) + sizeof(seed_point) + COLUMN_COUNT * sizeof(float);
    seed_scratch scratch = {.radii = radii,
                            .z_values = z_values,
                            .doublets = pb_reserve_buffer(&memory, capacity, row_size)};
    if (!scratch.doublets)
        return scratch;
    scratch.gathered = (seed_point *)(scratch.doublets + capacity);
    /* Zeroed because lanes beyond the last bottom are read, though their results are ignored. */
    char *next = memset(scratch.gathered + capacity, 0, capacity * COLUMN_COUNT * sizeof(float));
    scratch.unsorted_indices = allocate_column(&next, capacity);
    scratch.sorted_indices = allocate_column(&next, capacity);
    scratch.slots = allocate_column(&next, capacity);
    scratch.window_tops = allocate_column(&next, capacity);
    scratch.prefilter_masks = allocate_column(&next, capacity);
    seed_columns *const column_sets[] = {&scratch.unsorted, &scratch.sorted};
    for (int i = 0; i < 2; i++)
        *column_sets[i] =
            (seed_columns){allocate_column(&next, capacity), allocate_column(&next, capacity),
                           allocate_column(&next, capacity), allocate_column(&next, capacity),
                           allocate_column(&next, capacity), allocate_column(&next, capacity)};
    return scratch;
}

bool seed_find_all(seed_problem *problem, [[maybe_unused]] pb_gpu *gpu, pb_error *error) {
    const seed_event *event = &problem->event;
    size_t capacity = (size_t)problem->max_neighbour_count + SEED_LANES;
    pb_buffer packed = {0};
    float *radii = pb_reserve_buffer(&packed, 2 * (size_t)event->count, sizeof *radii);
    if (!radii)
        return pb_fail_out_of_memory(error);
    float *z_values = radii + event->count;
    for (int32_t i = 0; i < event->count; i++) {
        radii[i] = event->points[i].r;
        z_values[i] = event->points[i].z;
    }
    bool ok = true;
#pragma omp parallel reduction(&& : ok)
    {
        seed_scratch scratch = allocate_scratch(radii, z_values, capacity);
        ok = scratch.doublets != nullptr;
#pragma omp for schedule(dynamic, 64)
        for (int32_t middle = 0; middle < event->count; middle++)
            if (scratch.doublets)
                event->results[middle] = seed_process_middle(event, middle, scratch);
        free(scratch.doublets);
    }
    free(radii);
    return ok ? true : pb_fail_out_of_memory(error);
}
