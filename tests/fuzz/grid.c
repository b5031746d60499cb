/* The input is an NTv2 file. A lookup in any accepted grid must stay in bounds. */
#include "kernels/geodetic/stages.h"
#include "tests/fuzz/fuzz.h"
#include "workloads/geodetic/problem.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    PB_AUTO_BYTES file = copy_input_bytes(data, size);
    geo_problem problem = {0};
    if (geo_read_grid(&problem, &file, &error))
        geo_apply_grid_shift(&problem.job.system, &(geo_point){0.16, 0.87, 0});
    free(problem.subgrids.data);
    free(problem.shifts.data);
    return 0;
}
