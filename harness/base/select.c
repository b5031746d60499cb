#include "harness/base/select.h"

#include <math.h>
#include <stdint.h>

/* Moves the values below `pivot` (or equal to it, if `is_inclusive`) to the front, and returns
 * their count. The loop is branchless, because a branch on the data would be unpredictable. */
static size_t partition_values(double *values, size_t count, double pivot, bool is_inclusive) {
    size_t front_count = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        values[i] = values[front_count];
        values[front_count] = value;
        front_count += is_inclusive ? value <= pivot : value < pivot;
    }
    return front_count;
}

double pb_select_rank(double *values, size_t count, size_t rank) {
    /* Pseudorandom pivots keep the time linear on sorted and patterned input. */
    for (uint64_t state = count;;) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        double pivot = values[(state >> 24) % count];
        size_t below_count = partition_values(values, count, pivot, false);
        if (rank < below_count) {
            count = below_count;
            continue;
        }
        size_t not_above_count =
            below_count + partition_values(values + below_count, count - below_count, pivot, true);
        if (rank < not_above_count)
            return pivot;
        values += not_above_count;
        count -= not_above_count;
        rank -= not_above_count;
    }
}

double pb_select_mean_of_ranks(double *values, size_t count, size_t low, size_t high) {
    double first = pb_select_rank(values, count, low);
    /* After the selection, no value to the right of `low` is smaller than `first`. */
    return low == high ? first : (first + pb_select_rank(values + high, count - high, 0)) / 2;
}

double pb_compute_median(double *values, size_t count) {
    return count ? pb_select_mean_of_ranks(values, count, (count - 1) / 2, count / 2) : NAN;
}

int pb_compare_int64(const void *a, const void *b) {
    int64_t first = *(const int64_t *)a;
    int64_t second = *(const int64_t *)b;
    return (first > second) - (first < second);
}
