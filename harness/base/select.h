/* Exact order statistics in expected linear time. The functions reorder `values`, which must not
 * contain NaN. */
#ifndef PB_BASE_SELECT_H
#define PB_BASE_SELECT_H

#include <stddef.h>

/* Returns the value at index `rank` in sorted order. `rank` must be less than `count`. */
double pb_select_rank(double *values, size_t count, size_t rank);
/* Returns the mean of the values at ranks `low` and `high`, which must be equal or adjacent. */
double pb_select_mean_of_ranks(double *values, size_t count, size_t low, size_t high);
/* Returns the median: the mean of the middle two values if `count` is even, and NaN if it is 0. */
double pb_compute_median(double *values, size_t count);

/* A qsort and bsearch comparator for int64_t, or for structs whose first member is one. */
int pb_compare_int64(const void *a, const void *b);

#endif
