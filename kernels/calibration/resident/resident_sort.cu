/* A stable radix sort of Morton keys. The thread that writes a key also counts its next digit in
 * the destination tile, so each digit takes one launch. */
#include "kernels/calibration/resident/jobs.h"
#include "kernels/scan.h"

enum { WARP_COUNT = CAL_RADIX / PB_WARP_SIZE };

PB_FN unsigned get_digit(uint64_t key, int digit) {
    return (unsigned)(key >> (CAL_ROW_BITS + digit * CAL_RADIX_BITS)) % CAL_RADIX;
}

/* Stores `key` at `position` and counts its `digit`. All lanes in `active` must call it. Adjacent
 * keys usually share a counter, so one lane adds for all of them. */
PB_FN void store_key(const cal_sort_state *cloud, int digit, int32_t position, uint64_t key,
                     unsigned active) {
    cloud->keys[digit % 2][position] = key;
    if (digit == CAL_DIGIT_COUNT)
        return;
    unsigned counter =
        (digit * cloud->tiles + position / cloud->tile_size) * CAL_RADIX + get_digit(key, digit);
    unsigned peers = __match_any_sync(active, counter);
    if (peers >> threadIdx.x % PB_WARP_SIZE == 1)
        atomicAdd(&cloud->counts[counter], __popc(peers));
}

/* Computes the Morton key of each point, and counts the first digit. */
PB_KERNEL resident_keys(const __grid_constant__ cal_build_job job) {
    const cal_sort_state *cloud = &job.clouds[blockIdx.y];
    int32_t row = pb_get_thread_index();
    unsigned active = __ballot_sync(PB_FULL_WARP_MASK, row < cloud->count);
    if (row >= cloud->count)
        return;
    cal_vec point = cloud->raw[row];
    /* The host rejects the cloud later. Until then the other kernels need a valid point. */
    if (!cal_is_in_range(point)) {
        *job.has_invalid_point = 1;
        cloud->raw[row] = point = cloud->grid.origin;
    }
    store_key(cloud, 0, row, cal_compute_morton_key(&cloud->grid, point, row), active);
}

/* Returns the first output position of this tile's keys whose digit has the value threadIdx.x. */
PB_FN int32_t find_tile_start(const cal_sort_state *cloud, int digit) {
    const int32_t *counts = cloud->counts + digit * cloud->tiles * CAL_RADIX + threadIdx.x;
    int32_t total = 0;
    int32_t earlier_tile_sum = 0;
#pragma unroll 8
    for (int32_t tile = 0; tile < cloud->tiles; tile++) {
        int32_t count = counts[(size_t)tile * CAL_RADIX];
        total += count;
        earlier_tile_sum += tile < (int32_t)blockIdx.x ? count : 0;
    }
    return pb_scan_block(total).prefix + earlier_tile_sum;
}

/* Sorts by job.digit. Each warp scatters a contiguous part of the block's tile. */
PB_KERNEL resident_sort(const __grid_constant__ cal_build_job job) {
    __shared__ int32_t next[WARP_COUNT][CAL_RADIX];
    const cal_sort_state *cloud = &job.clouds[blockIdx.y];
    if ((int32_t)blockIdx.x >= cloud->tiles)
        return;
    const uint64_t *keys = cloud->keys[job.digit % 2];
    int32_t lane = (int32_t)threadIdx.x % PB_WARP_SIZE;
    int32_t warp = (int32_t)threadIdx.x / PB_WARP_SIZE;
    int32_t first = ((int32_t)blockIdx.x * WARP_COUNT + warp) * (cloud->tile_size / WARP_COUNT);
    int32_t end = min(first + cloud->tile_size / WARP_COUNT, cloud->count);

    for (int other = 0; other < WARP_COUNT; other++)
        next[other][threadIdx.x] = 0;
    int32_t start = find_tile_start(cloud, job.digit);
    for (int32_t i = first + lane; i < end; i += PB_WARP_SIZE)
        atomicAdd(&next[warp][get_digit(keys[i], job.digit)], 1);
    __syncthreads();
    for (int other = 0; other < WARP_COUNT; other++) {
        start += next[other][threadIdx.x];
        next[other][threadIdx.x] = start - next[other][threadIdx.x];
    }
    __syncthreads();

    PB_ROLLED
    for (int32_t i = first + lane; i - lane < end; i += PB_WARP_SIZE) {
        unsigned active = __ballot_sync(PB_FULL_WARP_MASK, i < end);
        if (i >= end)
            return;
        uint64_t key = keys[i];
        unsigned value = get_digit(key, job.digit);
        unsigned peers = __match_any_sync(active, value);
        int32_t position = next[warp][value] + __popc(peers & ((1U << lane) - 1));
        __syncwarp(active);
        if (peers >> lane == 1)
            next[warp][value] = position + 1;
        __syncwarp(active);
        store_key(cloud, job.digit + 1, position, key, active);
    }
}
