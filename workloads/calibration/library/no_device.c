#include "workloads/calibration/library/device.h"

const cal_backend *cal_start_device(pb_gpu **gpu, pb_error *error) {
    *gpu = nullptr;
    pb_error_set(error, PB_INVALID_INPUT,
                 "this library was built without CUDA, so it can use no NVIDIA GPU");
    return nullptr;
}
