/* The parameter of the three kernels of a `fused` pass. */
#ifndef CAL_FUSED_JOBS_H
#define CAL_FUSED_JOBS_H

#include "kernels/calibration/staged/jobs.h"

/* The bits of a row's flags. A PENDING row has a match whose normal is not cached yet, and an
 * UNCERTAIN row has an ambiguous match. */
enum { CAL_ROW_VALID = 1, CAL_ROW_UNCERTAIN = 2, CAL_ROW_PENDING = 4 };

typedef struct {
    int32_t row, point_index;
} cal_row_match;

/* `flags`, `point_indices` and `rows` are pinned memory, which the host modifies between launches.
 */
typedef struct {
    cal_staged_sample sample;
    cal_pass pass;
    double margin;              /* m: see cal_query_is_ambiguous */
    uint8_t *flags;             /* [sample.target_count] */
    int32_t *point_indices;     /* [sample.target_count]: the match of each row */
    int32_t *rows;              /* [count]: the valid rows, in source order */
    cal_row_match *matches;     /* [count]: device copy of the valid rows and their matches */
    double *residuals;          /* [count], m */
    cal_equation *equations;    /* [count] */
    cal_weighted_row *weighted; /* [count] */
    int32_t count;
} cal_fused_job;

#endif
