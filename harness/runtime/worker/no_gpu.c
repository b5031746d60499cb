/* Replaces gpu.c in programs that link no CUDA, so that CPU and GPU variants share one main. */
#include "harness/runtime/worker/gpu.h"

#define NO_CUDA "this program was built without CUDA"

pb_gpu *pb_gpu_start(pb_worker *, const pb_kernel *, pb_error *error) {
    pb_error_set(error, PB_INVALID_INPUT, NO_CUDA);
    return nullptr;
}

bool pb_gpu_wait_for_context(pb_gpu *, pb_error *error) {
    return pb_fail_invalid_input(error, NO_CUDA);
}

void pb_gpu_record_counters(const pb_gpu *, pb_worker *) {
}

void pb_gpu_close(pb_gpu *) {
}
