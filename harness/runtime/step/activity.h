/* Measures how long the devices were busy, from CUPTI's records of kernels, copies and memsets. */
#ifndef PB_RUNTIME_STEP_ACTIVITY_H
#define PB_RUNTIME_STEP_ACTIVITY_H

#include "harness/base/error.h"

#include <stdint.h>

/* The path of the CUPTI library, if the Python binding found one among the installed packages. */
#define PB_ENV_CUPTI "PAIRBENCH_CUPTI"

typedef struct {
    double seconds;       /* during which any work ran, so overlapping work counts once */
    int64_t launch_count; /* of kernels */
} pb_device_activity;

/* Sets `activity` to the work since the previous call, all of which must have finished. The first
 * call starts recording. Fails if CUPTI is unavailable or lost records, or if the program can
 * launch work that CUPTI does not record. */
bool pb_collect_activity(pb_device_activity *activity, pb_error *error);

#endif
