/* A checksum that detects whether memory has changed. It is a sum over 64-bit words, so the host
 * and a device compute the same value in any order. It is not cryptographic. */
#ifndef PB_RUNTIME_STEP_CHECKSUM_H
#define PB_RUNTIME_STEP_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PB_HOST_DEVICE __host__ __device__ static inline
#else
#define PB_HOST_DEVICE static inline
#endif

enum { PB_WORD_BYTES = sizeof(uint64_t) };

/* Returns the term that `word` contributes to the sum if it is at `index`. */
PB_HOST_DEVICE uint64_t pb_mix_word(uint64_t word, uint64_t index) {
    uint64_t mixed = word + (index + 1) * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9U;
    return mixed ^ mixed >> 29;
}

/* Returns word `index` of the `size` bytes at `bytes`, which need no alignment. The last word is
 * padded with zeros. */
PB_HOST_DEVICE uint64_t pb_load_word(const unsigned char *bytes, size_t size, size_t index) {
    uint64_t word = 0;
    if (size - index * PB_WORD_BYTES >= PB_WORD_BYTES)
        memcpy(&word, bytes + index * PB_WORD_BYTES, PB_WORD_BYTES);
    else
        memcpy(&word, bytes + index * PB_WORD_BYTES, size - index * PB_WORD_BYTES);
    return word;
}

#endif
