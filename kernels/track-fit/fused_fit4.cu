#include "kernels/track-fit/warp.h"

TRACK_FUSED_KERNEL(fused_fit4, 4)
