#include "workloads/calibration/input/pcd.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    PB_AUTO_BYTES file = copy_input_bytes(data, size);
    PB_AUTO_BYTES points = {0};
    cal_pcd_decode(&file, &points, &error);
    return 0;
}
