/* Rejects invalid or implausible input, such as millimetres, before any work is done on it. Every
 * failure is PB_INVALID_INPUT. */
#ifndef CAL_VALIDATE_H
#define CAL_VALIDATE_H

#include "workloads/calibration/view.h"

/* The transforms of a problem, with each rotation orthonormalized. */
typedef struct {
    cal_rigid initial, check; /* the identity if the problem has none */
    cal_rigid poses[];        /* [sample_count] */
} cal_transforms;

/* Checks `problem`, except for the range of each coordinate, which back ends check as they copy.
 * Returns its transforms, which the caller frees with free, or NULL on failure. */
cal_transforms *cal_validate_problem(const cal_problem *problem, pb_error *error);
/* Fails if a map has so many points in one cell of the index that searching would take quadratic
 * time. Only maps that are indexed without downsampling need this check. */
bool cal_check_point_density(const cal_problem *problem, pb_error *error);

#endif
