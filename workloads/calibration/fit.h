/* Iteratively reweighted point-to-plane fits. The fits of a batch iterate together, one iteration
 * in each round. */
#ifndef CAL_FIT_H
#define CAL_FIT_H

#include "workloads/calibration/rounds.h"

/* The caller owns both arrays. */
typedef struct {
    const cal_sample_list *samples; /* [count]: the samples of each fit */
    cal_fit *fits;                  /* [count] */
    int count;
    int extra_output_flags; /* flags that every pass gets in addition to CAL_OUTPUT_SYSTEM */
} cal_fit_batch;

/* Initializes every fit of `batch` at the transform `start`. */
void cal_start_fits(cal_fit_batch batch, const cal_rigid *start);
/* Advances each running fit by one iteration. The round includes the requests that are already
 * pending in `rounds`, and runs even if no fit is running. Fails if cal_rounds_run does. */
bool cal_iterate_fits(cal_fit_batch batch, cal_rounds *rounds, pb_error *error);
/* Calls cal_iterate_fits at least once, and until no fit is running. */
bool cal_finish_fits(cal_fit_batch batch, cal_rounds *rounds, pb_error *error);

#endif
