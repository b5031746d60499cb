/* Parameters of the `resident` kernels. blockIdx.y selects the cloud, pass or sample. */
#ifndef CAL_RESIDENT_JOBS_H
#define CAL_RESIDENT_JOBS_H

#include "kernels/calibration/bins.h"
#include "kernels/calibration/confirm.h"

enum {
    CAL_RADIX_BITS = 8,
    CAL_RADIX = 1 << CAL_RADIX_BITS, /* also the block size of resident_sort */
    CAL_DIGIT_COUNT = (64 - CAL_ROW_BITS + CAL_RADIX_BITS - 1) / CAL_RADIX_BITS,
    CAL_MAX_TILES = 128,
    CAL_ROW_THREADS = 128,    /* block size of the kernels with one thread per row */
    CAL_TOTAL_THREADS = 1024, /* block size of resident_totals */
    CAL_MAX_BATCH_SIZE = 24   /* passes or samples per launch */
};

/* The state of the radix sort of one cloud. Each block owns a *tile* of consecutive keys. */
typedef struct {
    cal_grid grid;
    cal_vec *raw;      /* [count], in the caller's order */
    uint64_t *keys[2]; /* [count] each; digit d sorts keys[d % 2] into the other */
    int32_t *counts;   /* [CAL_DIGIT_COUNT][tiles][CAL_RADIX]; initially 0 */
    cal_point *points; /* [count]: the sorted output */
    int32_t count, tiles, tile_size;
} cal_sort_state;

/* A sample in device memory. */
typedef struct {
    cal_index map;
    cal_normal *normals;           /* [map.count] */
    cal_point *targets;            /* [target_count], in Morton order */
    cal_match_cache *match_caches; /* [target_count] */
    double *abs_residuals;         /* [target_count]: m, or CAL_NO_RESIDUAL */
    int32_t target_count;
} cal_resident_sample;

/* Indices in cal_build_job.clouds. */
enum { CAL_MAP, CAL_TARGET };

/* The parameter of the kernels that build a sample: resident_keys, resident_sort, resident_gather,
 * resident_tree, resident_neighbours, resident_confirm and resident_normals. */
typedef struct {
    cal_sort_state clouds[2];
    cal_resident_sample sample;
    int32_t *sibling_bounds;    /* [sample.map.count]: see resident_tree.cu */
    cal_shortlist *shortlists;  /* [sample.map.count] */
    int32_t *has_invalid_point; /* set to 1 if any point fails cal_is_in_range */
    int32_t digit;              /* the digit that resident_sort sorts by */
} cal_build_job;

/* The parameter of resident_pass. */
typedef struct {
    cal_sums *partial_sums; /* [passes][gridDim.x] */
    struct {
        cal_pass pass;
        cal_resident_sample sample;
    } entries[CAL_MAX_BATCH_SIZE];
} cal_pass_job;

/* The parameter of resident_totals. */
typedef struct {
    const cal_sums *partial_sums;               /* [passes][stride] */
    cal_sums *totals;                           /* [passes] */
    int32_t stride, blocks[CAL_MAX_BATCH_SIZE]; /* pass i has blocks[i] partial sums */
} cal_totals_job;

typedef struct {
    uint32_t counts[CAL_BIN_COUNT];
    uint32_t collected_count; /* values that resident_collect has written */
} cal_histogram;

/* The parameter of resident_histogram and resident_collect. */
typedef struct {
    const double *abs_residuals[CAL_MAX_BATCH_SIZE]; /* array i has counts[i] values */
    int32_t counts[CAL_MAX_BATCH_SIZE];
    cal_histogram *histogram; /* initially zero */
    int32_t low_bin, high_bin;
    double *collected; /* the values in bins [low_bin, high_bin], in any order */
} cal_median_job;

#endif
