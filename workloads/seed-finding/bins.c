/* Sorts the points into bins: sectors in azimuth, each divided into slices in z. */
#include "workloads/seed-finding/problem.h"

#define SLICE_LENGTH (SEED_MAX_SLOPE * SEED_MAX_GAP)

/* The region holds four whole slices, and the last also takes the remainder. */
enum { SLICE_COUNT = 4, OUTSIDE = -1 };

/* A sector is as wide as the largest azimuth difference between a point and its partner, which a
 * track of the minimum momentum has. */
static int32_t count_sectors(double radius) {
    double width = asin(radius / SEED_MIN_DIAMETER);
    double inner = radius - SEED_MAX_GAP;
    if (inner > 0)
        width += fabs(asin(fmin(SEED_MAX_IMPACT / inner, 1)) - asin(SEED_MAX_IMPACT / radius)) -
                 asin(inner / SEED_MIN_DIAMETER);
    return (int32_t)ceil(2 * M_PI / width);
}

static seed_point make_point(const seed_record *records, size_t row) {
    seed_record p = records[row];
    float x = p.x - SEED_BEAM, y = p.y - SEED_BEAM;
    return (seed_point){.r = sqrtf(x * x + y * y),
                        .z = p.z,
                        .x = x,
                        .y = y,
                        .var_r = p.var_r,
                        .var_z = p.var_z,
                        .tie_breaker = p.y * p.y + p.z * p.z,
                        .index = (int32_t)row};
}

static int32_t find_bin(seed_point p, double radius, int32_t sector_count) {
    if (!(p.r < radius && fabsf(p.z) <= SEED_HALF_LENGTH))
        return OUTSIDE;
    int32_t sector =
        (int32_t)(sector_count * (atan2((double)p.y, (double)p.x) + M_PI) / (2 * M_PI)) %
        sector_count;
    int32_t slice = (int32_t)((p.z + SEED_HALF_LENGTH) / SLICE_LENGTH);
    return sector * SLICE_COUNT + (slice < SLICE_COUNT ? slice : SLICE_COUNT - 1);
}

static void list_neighbours(seed_problem *problem, const int32_t *starts, int32_t sector_count) {
    seed_neighbours *bin_neighbours = problem->neighbours.data;
    problem->max_neighbour_count = 0;
    for (int32_t bin = 0; bin < problem->bin_count; bin++) {
        int32_t slice = bin % SLICE_COUNT;
        seed_neighbours *neighbours = &bin_neighbours[bin];
        neighbours->total = 0;
        for (int32_t k = 0; k < 3; k++) {
            int32_t centre =
                (bin / SLICE_COUNT + sector_count + k - 1) % sector_count * SLICE_COUNT + slice;
            neighbours->first[k] = starts[centre - (slice > 0)];
            neighbours->count[k] =
                starts[centre + 1 + (slice < SLICE_COUNT - 1)] - neighbours->first[k];
            neighbours->total += neighbours->count[k];
        }
        if (neighbours->total > problem->max_neighbour_count)
            problem->max_neighbour_count = neighbours->total;
    }
}

bool seed_bin_points(seed_problem *problem, pb_error *error) {
    size_t count = problem->record_count;
    const seed_record *records = problem->records.data;
    int32_t sector_count = count_sectors(problem->radius);
    problem->bin_count = sector_count * SLICE_COUNT;
    seed_point *points = pb_reserve_buffer(&problem->points, count, sizeof *points);
    int32_t *bins = pb_reserve_buffer(&problem->bins, 2 * count, sizeof *bins);
    if (!points || !bins || !pb_reserve_buffer(&problem->results, count, sizeof(seed_result)) ||
        !pb_reserve_buffer(&problem->neighbours, (size_t)problem->bin_count,
                           sizeof(seed_neighbours)))
        return pb_fail_out_of_memory(error);
    int32_t *row_bins = bins + count;
    /* Counting sort. Counts are stored at starts[bin + 2], so that after the scatter starts[bin] is
     * the first index of the bin. */
    PB_AUTO int32_t *starts = pb_allocate_zeroed((size_t)problem->bin_count + 2, sizeof *starts);
    for (size_t row = 0; row < count; row++)
        if ((row_bins[row] = find_bin(make_point(records, row), problem->radius, sector_count)) !=
            OUTSIDE)
            starts[row_bins[row] + 2]++;
    for (int32_t bin = 0; bin < problem->bin_count; bin++)
        starts[bin + 2] += starts[bin + 1];
    for (size_t row = 0; row < count; row++)
        if (row_bins[row] != OUTSIDE) {
            int32_t index = starts[row_bins[row] + 1]++;
            points[index] = make_point(records, row);
            bins[index] = row_bins[row];
        }
    list_neighbours(problem, starts, sector_count);
    problem->event = (seed_event){.points = points,
                                  .bins = bins,
                                  .neighbours = problem->neighbours.data,
                                  .results = problem->results.data,
                                  .count = starts[problem->bin_count]};
    return true;
}
