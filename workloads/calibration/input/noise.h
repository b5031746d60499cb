/* A random number generator that reproduces NumPy's default: PCG64, with a 256-layer ziggurat for
 * normal variates. */
#ifndef CAL_NOISE_H
#define CAL_NOISE_H

#include <stdint.h>

__extension__ typedef unsigned __int128 cal_uint128;

typedef struct {
    cal_uint128 state, increment;
} cal_random;

/* Returns the generator of default_rng(20261012), which the published results used. */
cal_random cal_create_published_generator(void);
/* Returns a generator for `seed`. Its stream differs from NumPy's for the same seed. */
cal_random cal_create_generator(uint64_t seed);

/* Returns 64 uniformly distributed bits. */
uint64_t cal_draw_bits(cal_random *random);
/* Returns a uniform variate in [low, high). */
double cal_draw_uniform(cal_random *random, double low, double high);
/* Returns a normal variate with mean 0 and standard deviation 1. */
double cal_draw_normal(cal_random *random);

#endif
