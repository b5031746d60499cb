/* The `sorted` kernel. Each block claims one middle point at a time, sorts its partners by slot,
 * and distributes the bottoms over its threads. */
#include "kernels/scan.h"
#include "kernels/seed-finding/merging.h"
#include "kernels/seed-finding/window.h"

enum {
    SLOTS_PER_THREAD = SEED_SLOT_COUNT / SEED_THREADS,
    FILTER_BATCH_SIZE = 32, /* neighbours that a thread tests before it stores any */
    LOAD_BATCH_SIZE = 4,    /* neighbours that a thread loads at a time */
    BLOCKS_PER_MULTIPROCESSOR = 8
};

/* Eight of these in shared memory leave a multiprocessor 90 KB of L1 cache, all of which the
 * doublets need. */
typedef struct {
    int32_t middle, partner_count, top_count, claimed_bottom_count;
    float max_spreads[SEED_TIER_COUNT + 1];
    union {
        int32_t starts[SEED_SLOT_COUNT + 1];
        seed_handle handles[SEED_THREADS * SEED_RANKS];
    };
    seed_result results[SEED_THREADS];
} block_state;

/* Appends the partners among this thread's next FILTER_BATCH_SIZE neighbours to `unsorted`, and
 * returns how many of them are tops. */
PB_FN int32_t filter_neighbours(const seed_position *positions, const seed_point *middle,
                                int32_t first, int32_t end, block_state *state, int32_t *unsorted) {
    int32_t top_count = 0, last = first;
    uint32_t partner_mask = 0;
    PB_ROLLED
    for (end = min(end, first + FILTER_BATCH_SIZE * SEED_THREADS); last < end;
         last += LOAD_BATCH_SIZE * SEED_THREADS) {
        seed_position loaded[LOAD_BATCH_SIZE];
        for (int k = 0; k < LOAD_BATCH_SIZE; k++)
            loaded[k] = last + k * SEED_THREADS < end ? (positions + last)[k * SEED_THREADS]
                                                      : seed_position{-2 * SEED_MAX_GAP, 1};
        for (int k = 0; k < LOAD_BATCH_SIZE; k++) {
            int role = seed_classify_neighbour(middle->r, middle->z, loaded[k].r, loaded[k].z);
            top_count += role == SEED_TOP;
            partner_mask = partner_mask << 1 | (role != SEED_NEITHER);
        }
    }
    PB_ROLLED
    for (unsorted += atomicAdd(&state->partner_count, __popc(partner_mask)); partner_mask;
         partner_mask &= partner_mask - 1)
        *unsorted++ = last - __ffs((int)partner_mask) * SEED_THREADS;
    return top_count;
}

/* Only a quarter of the neighbours are partners, so they are compacted into `unsorted` before any
 * expensive step. */
PB_FN void find_partners(const seed_sorted_job *job, const seed_point *middle, block_state *state,
                         int32_t *unsorted) {
    const seed_neighbours *neighbours = &job->event.neighbours[job->event.bins[state->middle]];
    int32_t top_count = 0;
    PB_ROLLED
    for (int sector = 0; sector < 3; sector++) {
        int32_t end = neighbours->first[sector] + neighbours->count[sector];
        PB_ROLLED
        for (int32_t first = neighbours->first[sector] + (int32_t)threadIdx.x; first < end;
             first += FILTER_BATCH_SIZE * SEED_THREADS)
            top_count += filter_neighbours(job->positions, middle, first, end, state, unsorted);
    }
    atomicAdd(&state->top_count, top_count);
    __syncthreads();
}

/* Fills `slots` and state->max_spreads, and counts each slot's partners in state->starts[slot + 1].
 */
PB_FN void count_slots(const seed_partners *partners, block_state *state, const int32_t *unsorted,
                       int32_t *slots) {
    PB_ROLLED
    for (int32_t i = (int32_t)threadIdx.x; i < state->partner_count; i += SEED_THREADS) {
        seed_doublet doublet =
            seed_make_doublet(partners->middle, partners->points, unsorted[i], false);
        int32_t slot = slots[i] = seed_get_slot(&doublet, doublet.r > partners->middle->r);
        atomicAdd(&state->starts[slot + 1], 1);
        /* Positive floats have the same order as their bit patterns. */
        if (doublet.r > partners->middle->r)
            atomicMax((int *)&state->max_spreads[slot / SEED_BUCKET_COUNT],
                      __float_as_int(doublet.spread));
    }
    __syncthreads();
}

PB_FN void scan_slot_counts(block_state *state) {
    int32_t *thread_starts = state->starts + 1 + threadIdx.x * SLOTS_PER_THREAD;
    int32_t counts[SLOTS_PER_THREAD];
    int32_t sum = 0;
    for (int k = 0; k < SLOTS_PER_THREAD; k++)
        sum += counts[k] = thread_starts[k];
    int32_t start = pb_scan_block(sum).prefix;
    for (int k = 0; k < SLOTS_PER_THREAD; k++) {
        thread_starts[k] = start;
        start += counts[k];
    }
    __syncthreads();
}

/* Counting sort. Returns the partners' point indices in slot order. */
PB_FN const int32_t *sort_partners(const seed_partners *partners, block_state *state,
                                   int32_t *lists, size_t capacity) {
    const int32_t *unsorted = lists + SEED_LIST_UNSORTED * capacity;
    int32_t *slots = lists + SEED_LIST_SLOTS * capacity;
    int32_t *sorted = lists + SEED_LIST_SORTED * capacity;
    count_slots(partners, state, unsorted, slots);
    scan_slot_counts(state);
    PB_ROLLED
    for (int32_t i = (int32_t)threadIdx.x; i < state->partner_count; i += SEED_THREADS)
        sorted[atomicAdd(&state->starts[slots[i] + 1], 1)] = unsorted[i];
    __syncthreads();
    return sorted;
}

/* Returns the sorted index of the warp's next 32 bottoms. They are claimed dynamically, because
 * their costs vary widely. */
PB_FN int32_t claim_bottoms(block_state *state) {
    int32_t first = threadIdx.x % PB_WARP_SIZE
                        ? 0
                        : atomicAdd(&state->claimed_bottom_count, (int32_t)PB_WARP_SIZE);
    return state->top_count + __shfl_sync(PB_FULL_WARP_MASK, first, 0);
}

PB_FN void find_seeds(const seed_sorted_job *job, const seed_point *middle, block_state *state,
                      int32_t *lists) {
    seed_doublet *doublets = job->doublets + (size_t)blockIdx.x * job->capacity;
    const seed_partners partners = {job->event.points, middle, doublets, state->starts,
                                    state->max_spreads};
    const int32_t *sorted = sort_partners(&partners, state, lists, job->capacity);
    PB_ROLLED
    for (int32_t i = (int32_t)threadIdx.x; i <= state->top_count; i += SEED_THREADS)
        doublets[i] = seed_make_exact_doublet(middle, partners.points, sorted[i]);
    __syncthreads();
    PB_ROLLED
    for (int32_t first; (first = claim_bottoms(state)) < state->partner_count;) {
        int32_t i = first + (int32_t)threadIdx.x % PB_WARP_SIZE;
        if (i < state->partner_count)
            seed_process_bottom(&partners,
                                seed_make_exact_doublet(middle, partners.points, sorted[i]),
                                &state->results[threadIdx.x]);
    }
}

/* Claims the next middle point and resets `state`. Returns false if none remains. Before the
 * barrier, other warps may still be reading state->handles, which overlaps state->starts. */
PB_FN bool claim_middle(const seed_sorted_job *job, block_state *state) {
    if (threadIdx.x == 0) {
        state->partner_count = state->top_count = state->claimed_bottom_count = 0;
        state->middle = atomicAdd(job->next_middle, 1);
    }
    __syncthreads();
    for (int k = 0; k < SLOTS_PER_THREAD; k++)
        state->starts[1 + k * SEED_THREADS + threadIdx.x] = 0;
    if (threadIdx.x == 0)
        state->starts[0] = 0;
    if (threadIdx.x <= SEED_TIER_COUNT)
        state->max_spreads[threadIdx.x] = 0;
    return state->middle < job->event.count;
}

PB_KERNEL __launch_bounds__(SEED_THREADS, BLOCKS_PER_MULTIPROCESSOR)
    sorted_seeds(const __grid_constant__ seed_sorted_job job) {
    __shared__ block_state state;
    int32_t *lists = job.lists + (size_t)blockIdx.x * SEED_LIST_COUNT * job.capacity;
    while (claim_middle(&job, &state)) {
        const seed_point middle = job.event.points[state.middle];
        seed_result *merged = &job.event.results[state.middle];
        find_partners(&job, &middle, &state, lists + SEED_LIST_UNSORTED * job.capacity);
        seed_init_result(&state.results[threadIdx.x], state.partner_count - state.top_count,
                         state.top_count);
        if (state.top_count && state.top_count < state.partner_count)
            find_seeds(&job, &middle, &state, lists);
        seed_merge_block(job.event.points, state.results, state.handles, merged);
    }
}
