#include "harness/runtime/step/checksum.h"

/* Adds the checksum of the `size` bytes at `bytes` to `*total`, which the caller has zeroed. */
extern "C" __global__ void pairbench_checksum(const unsigned char *bytes, size_t size,
                                              unsigned long long *total) {
    size_t aligned_word_count = (size_t)bytes % PB_WORD_BYTES == 0 ? size / PB_WORD_BYTES : 0;
    unsigned long long sum = 0;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i * PB_WORD_BYTES < size;
         i += (size_t)gridDim.x * blockDim.x)
        sum += pb_mix_word(i < aligned_word_count ? ((const uint64_t *)bytes)[i]
                                                  : pb_load_word(bytes, size, i),
                           i);
    for (int offset = warpSize / 2; offset; offset /= 2)
        sum += __shfl_down_sync(~0U, sum, offset);
    if (threadIdx.x % warpSize == 0)
        atomicAdd(total, sum);
}
