/* Parameters of the `unfused` kernels. Each kernel is one array operation over `count` rows. */
#ifndef CAL_UNFUSED_JOBS_H
#define CAL_UNFUSED_JOBS_H

#include "kernels/calibration/staged/jobs.h"

enum { CAL_COMPACT_THREADS = 256 };

/* For unfused_transform and unfused_rotate_back. Both arrays are [count], and may be the same. */
typedef struct {
    cal_rigid transform;
    const cal_vec *input;
    cal_vec *output;
    int32_t count;
} cal_transform_job;

/* For unfused_query, unfused_ambiguity, unfused_gate, unfused_uncached and unfused_planar. All
 * arrays are [count]. */
typedef struct {
    cal_staged_sample sample;
    double margin;    /* m: see cal_query_is_ambiguous */
    cal_vec *queries; /* the target points in the map frame */
    cal_two_nearest *nearest;
    int32_t *point_indices; /* the match of each query, or CAL_NO_POINT */
    uint8_t *flags;
    int32_t count;
} cal_match_job;

/* For unfused_count, unfused_scan and unfused_compact, which list the flagged rows in order. */
typedef struct {
    const uint8_t *flags; /* [count] */
    int32_t *starts; /* [blocks + 1]: each block's count, then its start; the total comes last */
    int32_t *rows;   /* the output, at most [count] */
    int32_t count, blocks;
} cal_compact_job;

/* For unfused_take, output[i] = input[indices[i]], and unfused_put, output[indices[i]] = input[i].
 */
typedef struct {
    const int32_t *input, *indices;
    int32_t *output;
    int32_t count;
} cal_index_job;

/* For unfused_gather: output[i] is the cal_vec at the start of element indices[i] of `input`. */
typedef struct {
    const void *input;
    size_t element_size; /* bytes */
    const int32_t *indices;
    cal_vec *output;
    int32_t count;
} cal_gather_job;

/* For unfused_residual, unfused_cross, unfused_weight and unfused_weigh. All arrays are [count]. */
typedef struct {
    cal_vec *points, *matches, *normals;
    double *residuals, *weights;
    cal_equation *equations;
    cal_weighted_row *weighted;
    int32_t count;
} cal_rows_job;

#endif
