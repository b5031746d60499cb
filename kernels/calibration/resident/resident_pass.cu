/* Runs complete passes. Each block matches its rows and sums them in a fixed order. */
#include "kernels/calibration/resident/jobs.h"

enum {
    WARP_COUNT = CAL_ROW_THREADS / PB_WARP_SIZE,
    BLOCKS_PER_MULTIPROCESSOR = 10 /* leaves 48 registers per thread */
};

/* Returns the match of `query`, or CAL_NO_POINT. Every lane of the warp must call it, including
 * those for which `is_active` is false. */
PB_FN int32_t find_match(const cal_resident_sample *sample, int32_t row, cal_vec query,
                         bool is_active, bool update_cache) {
    __shared__ cal_traversal traversals[WARP_COUNT];
    cal_traversal *traversal = &traversals[threadIdx.x / PB_WARP_SIZE];
    const cal_index *map = &sample->map;
    cal_match_cache cache = sample->match_caches[row];
    cal_coarse_point coarse = cal_make_coarse_point(map->origin, query);
    cal_candidate best = cal_find_best_candidate(map, query, &cache);
    bool searching = is_active && !cal_is_cached_match_valid(&cache, coarse, best);
    if (__any_sync(PB_FULL_WARP_MASK, searching)) {
        cal_packet packet = {coarse.x, coarse.y, coarse.z};
        float tags[CAL_CANDIDATE_COUNT + 1];
        float bound = cal_propose_candidates(map, packet,
                                             searching ? cal_compute_match_reach(coarse, best) : 0,
                                             traversal, tags, CAL_CANDIDATE_COUNT + 1);
        if (searching) {
            for (int k = 0; k < CAL_CANDIDATE_COUNT; k++)
                cache.candidates[k] = cal_get_tagged_point(cal_to_bits(tags[k]), traversal);
            best.point_index = cal_confirm_match(map, query, bound, &cache);
            if (update_cache)
                sample->match_caches[row] = cache;
        }
    }
    return is_active ? best.point_index : CAL_NO_POINT;
}

/* Sums [H g] over the warp, and returns entry k in lane k. Each equation is scaled by
 * `root_weight`, the square root of its weight. */
PB_FN double sum_system(cal_equation equation, double root_weight) {
    __shared__ double tables[WARP_COUNT][CAL_AXIS_COUNT + 1][PB_WARP_SIZE + 1];
    double (*table)[PB_WARP_SIZE + 1] = tables[threadIdx.x / PB_WARP_SIZE];
    int lane = (int)threadIdx.x % PB_WARP_SIZE;
    for (int i = 0; i <= CAL_AXIS_COUNT; i++)
        table[i][lane] = equation.at[i] * root_weight;
    __syncwarp();
    int row = 0;
    for (int i = 1; i < CAL_AXIS_COUNT; i++)
        row += lane >= cal_get_system_sum_index(i, i);
    int column = min(lane - cal_get_system_sum_index(row, 0), (int)CAL_AXIS_COUNT);
    double sum = 0;
#pragma unroll 8
    for (int k = 0; k < PB_WARP_SIZE; k++)
        sum += table[row][k] * table[column][k];
    return sum;
}

PB_FN double sum_lanes(double value) {
    for (int step = 1; step < PB_WARP_SIZE; step *= 2)
        value += __shfl_xor_sync(PB_FULL_WARP_MASK, value, step);
    return value;
}

/* Lane k of each warp passes its entry k as `sum`. Stores the block's totals in `part`. */
PB_FN void store_block_sums(double sum, cal_sums *part) {
    __shared__ double sums[WARP_COUNT][PB_WARP_SIZE];
    sums[threadIdx.x / PB_WARP_SIZE][threadIdx.x % PB_WARP_SIZE] = sum;
    __syncthreads();
    if (threadIdx.x >= CAL_SUM_COUNT)
        return;
    for (int warp = 1; warp < WARP_COUNT; warp++)
        sum += sums[warp][threadIdx.x];
    part->at[threadIdx.x] = sum;
}

PB_KERNEL __launch_bounds__(CAL_ROW_THREADS, BLOCKS_PER_MULTIPROCESSOR)
    resident_pass(const __grid_constant__ cal_pass_job job) {
    const cal_pass *pass = &job.entries[blockIdx.y].pass;
    const cal_resident_sample *sample = &job.entries[blockIdx.y].sample;
    if ((int32_t)blockIdx.x * CAL_ROW_THREADS >= sample->target_count)
        return;
    bool is_active = pb_get_thread_index() < sample->target_count;
    int32_t row = min(pb_get_thread_index(), sample->target_count - 1);
    cal_vec query = cal_transform(&pass->to_map, sample->targets[row].position);
    int32_t point_index = find_match(sample, row, query, is_active, pass->has_exclusive_sample);

    cal_normal normal = {{0, 0, 0}, false, true};
    if (point_index != CAL_NO_POINT)
        normal = sample->normals[point_index];
    bool is_new = !normal.matched && !atomicExch(&sample->normals[point_index].matched, true);
    double residual = 0;
    if (normal.planar)
        residual =
            cal_compute_residual(normal.direction, query, sample->map.points[point_index].position);
    else
        normal.direction = cal_vector(0, 0, 0);
    if (is_active && pass->output_flags & CAL_OUTPUT_RESIDUALS)
        sample->abs_residuals[row] = normal.planar ? fabs(residual) : CAL_NO_RESIDUAL;

    double sum = 0;
    double score = 0;
    if (pass->output_flags & CAL_OUTPUT_SYSTEM)
        sum = sum_system(
            cal_linearise(pass, sample->targets[row].position, normal.direction, residual),
            pb_fast_sqrt(cal_compute_huber_weight(residual)).root);
    if (pass->output_flags & CAL_OUTPUT_SCORE)
        score = sum_lanes(cal_compute_score(residual, pass->sigma));
    int rows = __popc(__ballot_sync(PB_FULL_WARP_MASK, normal.planar));
    int new_normals = __popc(__ballot_sync(PB_FULL_WARP_MASK, is_new));
    unsigned lane = threadIdx.x % PB_WARP_SIZE;
    sum = lane == CAL_SUM_SCORE ? score : sum;
    sum = lane == CAL_SUM_ROWS ? rows : sum;
    sum = lane == CAL_SUM_NEW_NORMALS ? new_normals : sum;
    store_block_sums(sum, &job.partial_sums[(size_t)blockIdx.y * gridDim.x + blockIdx.x]);
}
