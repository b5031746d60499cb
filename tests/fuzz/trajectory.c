#include "tests/fuzz/fuzz.h"
#include "workloads/calibration/input/tum.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    PB_AUTO_BYTES file = copy_input_bytes(data, size);
    cal_view trajectory;
    cal_rigid pose;
    if (cal_tum_decode(&file, &trajectory, &error))
        cal_find_trajectory_pose(&trajectory, 1.5, &pose, &error);
    free((void *)trajectory.data);
    return 0;
}
