/* The SplitMix64 pseudorandom generator. One seed gives a separate stream for each item, so
 * items can be generated in parallel and reproducibly. */
#ifndef PB_BASE_RANDOM_H
#define PB_BASE_RANDOM_H

#include <math.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} pb_random;

/* Returns the next 64 bits. */
static inline uint64_t pb_draw_bits(pb_random *random) {
    uint64_t z = random->state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

/* Returns the generator for the item at index `item`. */
static inline pb_random pb_create_random_stream(long seed, uint64_t item) {
    pb_random mixer = {(uint64_t)seed << 32 ^ item};
    return (pb_random){pb_draw_bits(&mixer)};
}

/* Returns a uniform value between `low` and `high`. */
static inline double pb_draw_uniform(pb_random *random, double low, double high) {
    return low + (high - low) * (double)(pb_draw_bits(random) >> 11) * 0x1p-53;
}

/* Returns a value with mean 0 and standard deviation 1. It is the scaled sum of four uniform
 * values, a fast approximation of a normal distribution. */
static inline double pb_draw_standard_noise(pb_random *random) {
    uint64_t bits = pb_draw_bits(random);
    double sum =
        (double)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return (sum / 0xffff - 2) * sqrt(3);
}

#endif
