/* Finds the seeds of one middle point on the CPU. The loops run over structures of arrays, so that
 * they vectorise. */
#ifndef SEED_MIDDLE_H
#define SEED_MIDDLE_H

#include "kernels/seed-finding/window.h"

enum { SEED_LANES = 16 }; /* bottoms in a group, one per vector lane */

/* The floating-point fields of seed_doublet, one array each. */
typedef struct {
    float *slope, *variance, *inverse_length, *spread, *u, *v;
} seed_columns;

/* The scratch memory of one thread. Every array except `radii` and `z_values` holds
 * max_neighbour_count + SEED_LANES values. */
typedef struct {
    const float *radii, *z_values;           /* [event.count], shared by all threads */
    seed_doublet *doublets;                  /* sorted; filled only for seed_score_in_batches */
    seed_point *gathered;                    /* copies of the points at `unsorted_indices` */
    int32_t *unsorted_indices, *slots;       /* point index and slot of each partner */
    int32_t *sorted_indices;                 /* point indices in slot order */
    int32_t *window_tops;                    /* sorted positions of the tops in a group's windows */
    uint32_t (*prefilter_masks)[SEED_LANES]; /* bit i % 32 of [i / 32][lane]: window_tops[i] */
    seed_columns unsorted, sorted;
} seed_scratch;

/* Returns the result for event->points[middle_index]. It overwrites `scratch`, and cannot fail. */
seed_result seed_process_middle(const seed_event *event, int32_t middle_index,
                                seed_scratch scratch);

#endif
