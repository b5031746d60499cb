/* The `fused` variant: one launch for each multiplicity, with every intermediate in registers. */
#include "workloads/track-fit/problem.h"

static const pb_kernel kernels[] = {{"track-fit/fused_fit3", "fused_fit3"},
                                    {"track-fit/fused_fit4", "fused_fit4"},
                                    {"track-fit/fused_fit5", "fused_fit5"},
                                    {"track-fit/fused_fit6", "fused_fit6"},
                                    {0}};
const pb_kernel *const track_kernels = kernels;

static void launch_batch([[maybe_unused]] track_problem *problem, pb_gpu *gpu,
                         const track_batch *batch, int multiplicity) {
    pb_gpu_launch(gpu, kernels[multiplicity - TRACK_MIN_FITTED].name,
                  (pb_launch_config){.rows = batch->count, .threads = TRACK_THREADS}, batch);
}

bool track_fit_all(track_problem *problem, pb_gpu *gpu, pb_error *error) {
    return track_run_on_device(problem, gpu, launch_batch, error);
}
