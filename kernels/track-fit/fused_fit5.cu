#include "kernels/track-fit/warp.h"

TRACK_FUSED_KERNEL(fused_fit5, 5)
