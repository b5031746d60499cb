/* Detector-specific weights and cuts. To replace them in every variant, define SEED_HOOKS as the
 * path of a header with the same definitions. */
#ifndef SEED_HOOKS_H
#define SEED_HOOKS_H

#include "kernels/seed-finding/point.h"

/* The number of best seeds of a middle point that are passed to seed_stays. */
enum { SEED_RANKS = 5 };

/* Returns the amount to add to the weight of a candidate. */
PB_FN float seed_bonus(const seed_point *bottom, [[maybe_unused]] const seed_point *middle,
                       const seed_point *top) {
    return top->r < 150 ? 200.0F : bottom->r > 150 ? 400.0F : 0.0F;
}

/* Returns whether a candidate takes part in the ranking. `weight` includes the bonus. */
PB_FN bool seed_is_accepted(const seed_point *bottom, [[maybe_unused]] const seed_point *middle,
                            [[maybe_unused]] const seed_point *top, float weight) {
    return !(bottom->r > 150 && weight < 380);
}

/* Returns whether a ranked seed is written to the output. The best seed has `rank` 0. */
PB_FN bool seed_stays(const seed_point *bottom, int rank, float weight) {
    return rank == 0 || weight > 200 || bottom->r > 43;
}

#endif
