/* The library's GPU back end: device.c, or no_device.c in a build without CUDA. */
#ifndef CAL_DEVICE_H
#define CAL_DEVICE_H

#include "workloads/calibration/backend.h"

/* Opens the GPU into `*gpu`, and returns the back end for it, or NULL on failure. The caller calls
 * pb_gpu_close on `*gpu` in both cases. */
const cal_backend *cal_start_device(pb_gpu **gpu, pb_error *error);

#endif
