/* Compiles a function for several x86-64 vector widths. The loader selects one for the host CPU. */
#ifndef PB_BASE_TARGET_CLONES_H
#define PB_BASE_TARGET_CLONES_H

/* The clones give bit-identical results, except for sums that `simd reduction` reorders. */
#ifdef __x86_64__
#define PB_TARGET_CLONES __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define PB_TARGET_CLONES
#endif

#endif
