/* A coarse-to-fine multi-start search for the starting point of the final fit, on a few downsampled
 * scenes. */
#ifndef CAL_RIG_SEARCH_H
#define CAL_RIG_SEARCH_H

#include "workloads/calibration/rig/trial.h"
#include "workloads/calibration/rigid.h"

/* A solution is consistent with the guess if it is within both of these limits. */
constexpr double CAL_MAX_GUESS_ANGLE = 60 * CAL_DEGREE;
constexpr double CAL_MAX_GUESS_DISTANCE = 3.0; /* m */

enum { CAL_MAX_SOLUTIONS = 6 };

typedef struct {
    cal_rigid best;
    double offset;                           /* s: the clock offset fitted with `best` */
    cal_rigid candidates[CAL_MAX_SOLUTIONS]; /* other solutions that fit about as well */
    int candidate_count;
} cal_rig_solutions;

/* Fills `solutions`, and replaces the parts that `level` has loaded. Fails on a back end error or
 * cancellation, or if memory runs out. */
bool cal_search_solutions(cal_level *level, cal_rig_solutions *solutions, pb_error *error);

#endif
