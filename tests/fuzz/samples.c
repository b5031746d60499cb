/* The input is a samples file. The scans that it names are not opened. */
#include "tests/fuzz/fuzz.h"
#include "workloads/calibration/input/samples_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    cal_samples_file listing;
    cal_scans scans = {0};
    cal_samples_file_open(&listing, &scans, write_input_file(data, size), &error);
    cal_samples_file_close(&listing);
    cal_scans_free(&scans);
    return 0;
}
