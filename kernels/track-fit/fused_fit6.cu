#include "kernels/track-fit/fit.h"

PB_KERNEL fused_fit6(const __grid_constant__ track_batch batch) {
    track_fit(&batch, pb_thread(), 6);
}
