/* The parameter of the `dense` kernels. They process a *group*: consecutive middle points of one
 * bin, which have the same neighbours. */
#ifndef SEED_DENSE_JOBS_H
#define SEED_DENSE_JOBS_H

#include "kernels/seed-finding/ranking.h"

/* A range of seed_group_job.candidates. */
typedef struct {
    int64_t first;
    int32_t count;
} seed_range;

typedef struct {
    seed_event event;
    seed_neighbours neighbours;
    int32_t first, middle_count;        /* the group's range of event.points */
    seed_doublet *doublets[2];          /* [middle_count][neighbours.total], by role */
    int32_t *counts;                    /* [middle_count][2]: doublets by role; initially 0 */
    seed_range *ranges;                 /* [middle_count][neighbours.total]: one per bottom */
    unsigned long long *required_count; /* total number of candidates; initially 0 */
    seed_candidate *candidates;         /* [capacity] */
    unsigned long long capacity;        /* candidates beyond it are counted, not stored */
} seed_group_job;

#endif
