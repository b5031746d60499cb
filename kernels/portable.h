/* Macros that let one definition of a function compile as C for the host and as CUDA C++ for the
 * device.
 *
 *   PB_FN        declares a function that is always inlined
 *   PB_KERNEL    declares a kernel with an unmangled name
 *   PB_UNROLLED  unrolls the next loop
 *   PB_ROLLED    prevents unrolling of the next loop on the device */
#ifndef PB_PORTABLE_H
#define PB_PORTABLE_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PB_FN static __device__ __forceinline__
#define PB_KERNEL extern "C" __global__ void
#define PB_UNROLLED _Pragma("unroll")
/* The driver compiles the PTX in every cold process, and that time grows with code size. */
#define PB_ROLLED _Pragma("unroll 1")

/* Returns the index of the calling thread in the x dimension of the grid. */
PB_FN int32_t pb_get_thread_index(void) {
    return (int32_t)(blockIdx.x * blockDim.x + threadIdx.x);
}
#else
#define PB_FN static inline __attribute__((always_inline))
#define PB_UNROLLED _Pragma("GCC unroll 32")
#define PB_ROLLED
#endif

enum { PB_WARP_SIZE = 32 };
#define PB_FULL_WARP_MASK 0xffffffffU

/* Lets the device move a struct in 16-byte accesses. */
#define PB_ALIGNED __attribute__((aligned(16)))

#endif
