/* Fits the transform and the clock offset to a level's parts. Any number of trials run in lockstep,
 * so that the back end can batch their passes. */
#ifndef CAL_TRIAL_H
#define CAL_TRIAL_H

#include "workloads/calibration/rig/level.h"

/* The clock offset's terms in the normal equations. */
typedef struct {
    double coupling[CAL_AXIS_COUNT]; /* the off-diagonal entry for each axis */
    double diagonal, gradient;
} cal_clock_terms;

typedef struct {
    /* The caller sets `fit.estimate`. The other inputs are optional, and default to zero. */
    cal_fit fit;                /* its sums are weighted by location, and include the score */
    double offset;              /* s: how far the target's clock is ahead */
    const bool *excluded_parts; /* [part_count], or NULL */
    bool models_clock; /* accumulates `clock`, and fits `offset` if there is a trajectory */

    /* For the caller's use. The functions below neither read nor write them. */
    int tag;
    double merit;

    /* Outputs of the last round. */
    cal_clock_terms clock;
    double chi2;        /* the score, plus CAL_SCORE_CAP for each row that has no residual */
    double target_rows; /* weighted by location */
} cal_trial;

/* Computes the sums of each trial at its estimate, in one round. `output_flags` are extra outputs
 * for the first trial only. Fails on a back end error or cancellation. */
bool cal_evaluate_trials(cal_level *level, cal_trial *trials, size_t count, int output_flags,
                         pb_error *error);
/* Iterates each trial from its estimate, at most `max_iterations` times, and sets its `fit.status`.
 * Fails on a back end error or cancellation. */
bool cal_fit_trials(cal_level *level, cal_trial *trials, size_t count, int max_iterations,
                    pb_error *error);

#endif
