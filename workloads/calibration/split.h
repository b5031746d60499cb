/* Partitions the samples into a training set and a held-out set, and chooses the samples of each
 * jackknife refit. */
#ifndef CAL_SPLIT_H
#define CAL_SPLIT_H

#include "workloads/calibration/rounds.h"

/* Each list is in increasing order of sample index. */
typedef struct {
    cal_sample_list train, holdout;
    cal_sample_list refits[CAL_MAX_GROUPS];
    int refit_count; /* 0 if there are too few groups for a jackknife */
} cal_split;

/* Holds out the 2nd, 5th, 8th and so on of the sorted blocks of `problem`. The other blocks form
 * groups of consecutive blocks, and each refit omits one group. Free the result with
 * cal_split_free. */
cal_split cal_split_blocks(const cal_problem *problem);
void cal_split_free(cal_split *split);

#endif
