#include "workloads/calibration/split.h"

#include "harness/base/select.h"
#include "harness/base/text.h"

#include <stdlib.h>

enum { MIN_GROUPS = 3 };

/* Fills `blocks` with the distinct block numbers in increasing order, and returns their count. */
static size_t sort_distinct_blocks(const cal_problem *problem, int64_t *blocks) {
    for (size_t i = 0; i < problem->sample_count; i++)
        blocks[i] = problem->samples[i].block;
    qsort(blocks, problem->sample_count, sizeof *blocks, pb_compare_int64);
    size_t count = 0;
    for (size_t i = 0; i < problem->sample_count; i++)
        if (count == 0 || blocks[count - 1] != blocks[i])
            blocks[count++] = blocks[i];
    return count;
}

/* Returns how many of the first `count` blocks remain without indices 1, 4, 7, ... */
static size_t count_training_blocks(size_t count) {
    return count - (count + 1) / 3;
}

/* Returns the group of `block_index` when `count` blocks are divided into `group_count` consecutive
 * groups whose sizes differ by at most 1, larger groups first. */
static size_t find_group(size_t block_index, size_t count, size_t group_count) {
    size_t group_size = count / group_count;
    size_t larger_count = count % group_count;
    return block_index < larger_count * (group_size + 1)
               ? block_index / (group_size + 1)
               : (block_index - larger_count) / group_size;
}

static void append_sample(cal_sample_list *list, size_t sample, size_t capacity) {
    if (!list->indices)
        list->indices = pb_allocate_zeroed(capacity, sizeof *list->indices);
    list->indices[list->count++] = (int32_t)sample;
}

cal_split cal_split_blocks(const cal_problem *problem) {
    size_t count = problem->sample_count;
    PB_AUTO int64_t *blocks = pb_allocate_zeroed(count, sizeof *blocks);
    size_t distinct_count = sort_distinct_blocks(problem, blocks);
    size_t training_count = count_training_blocks(distinct_count);
    size_t max_groups = problem->groups ? (size_t)problem->groups : CAL_DEFAULT_GROUPS;
    size_t group_count = training_count < max_groups ? training_count : max_groups;
    if (group_count < MIN_GROUPS)
        group_count = 0;
    cal_split split = {.refit_count = (int)group_count};
    for (size_t i = 0; i < count; i++) {
        const int64_t *block = bsearch(&problem->samples[i].block, blocks, distinct_count,
                                       sizeof *blocks, pb_compare_int64);
        size_t block_index = (size_t)(block - blocks);
        bool held_out = block_index % 3 == 1;
        append_sample(held_out ? &split.holdout : &split.train, i, count);
        for (size_t group = 0; !held_out && group < group_count; group++)
            if (group !=
                find_group(count_training_blocks(block_index), training_count, group_count))
                append_sample(&split.refits[group], i, count);
    }
    return split;
}

void cal_split_free(cal_split *split) {
    free(split->train.indices);
    free(split->holdout.indices);
    for (int i = 0; i < split->refit_count; i++)
        free(split->refits[i].indices);
}
