/* LiDAR-to-LiDAR calibration: the two entry points and their result. docs/calibration.md describes
 * the method and defines its terms. Units are metres and radians, except in cal_axis. */
#ifndef CAL_CALIBRATION_H
#define CAL_CALIBRATION_H

#include "harness/base/error.h"
#include "kernels/calibration/row.h"
#include "workloads/calibration/view.h"

enum {
    CAL_DEFAULT_GROUPS = 8, /* jackknife groups */
    CAL_MAX_GROUPS = 64,
    CAL_MAX_SAMPLES = 10000,
    CAL_MIN_SAMPLES = 3, /* a fit with fewer samples is CAL_INSUFFICIENT */
    CAL_MIN_ROWS = 30    /* so is a fit with fewer residuals */
};

typedef enum { CAL_RUNNING, CAL_CONVERGED, CAL_MAX_ITERATIONS, CAL_INSUFFICIENT } cal_fit_status;

typedef struct {
    cal_fit_status status;
    /* The last step was negligible. Matches that alternate can still prevent CAL_CONVERGED. */
    bool is_stationary;
    int iterations;
    int64_t sample_count;
    int64_t row_count; /* rows with a residual in the last iteration */
    cal_rigid estimate;
    cal_sums sums; /* of the last iteration */
} cal_fit;

/* The logical work on one sample, which does not depend on how a back end batches or skips it. */
typedef struct {
    bool held_out;
    int64_t passes;
    int64_t query_rows;                     /* target rows, summed over the passes */
    int64_t normal_rows;                    /* distinct map points that were matched */
    int64_t residual_rows;                  /* rows with a residual, summed over the passes */
    int64_t jacobian_passes, jacobian_rows; /* the part that also computed [H g] */
    /* Probes count only here, and in none of the fields above. */
    int64_t probe_passes, probe_rows, probe_normal_rows;
} cal_work_counters;

/* If report.has_transform is false, only `report`, `fit` and `work` are valid. */
typedef struct {
    cal_report report;
    cal_fit fit;
    cal_fit refits[CAL_MAX_GROUPS]; /* of the jackknife */
    int refit_count;
    double train_median, holdout_median; /* median residual magnitudes */
    double holdout_chi2;
    int64_t holdout_rows; /* held-out rows with a residual */
    int loose_direction_count;
    bool misfit;            /* the residuals are too large for clouds that are aligned */
    int64_t matched_points; /* distinct map points that the fit matched, planar or not */
    int64_t indexed_map_rows, indexed_target_rows; /* rows that the back end loaded */
    cal_work_counters *work;                       /* [sample_count]; cal_result_free frees it */
} cal_result;

extern const char *const cal_axis_names[CAL_AXIS_COUNT];

/* A back end and its state; see backend.h. */
typedef struct cal_engine cal_engine;

/* Each of these calibrates `problem`. Neither writes to its arrays or keeps a pointer to them. They
 * fail on invalid input, on a back end's failure and on cancellation; a fit that finds no transform
 * is a result, not an error. Call cal_result_free after success and after failure. */

/* The benchmark's method, which uses every point. It needs problem->initial, and estimates no clock
 * offset. */
bool cal_evaluate(cal_engine *engine, const cal_problem *problem, cal_result *result,
                  pb_error *error);
/* The method for real rigs; see docs/rig-method.md. */
bool cal_calibrate_rig(cal_engine *engine, const cal_problem *problem, cal_result *result,
                       pb_error *error);

/* Adds the sizes of the clouds of `sample` to indexed_map_rows and indexed_target_rows. */
void cal_count_indexed_rows(cal_result *result, const cal_sample *sample);
/* Copies `fit` into `result`, and sets the report's transform unless `fit` is CAL_INSUFFICIENT. */
void cal_set_fit(cal_result *result, const cal_fit *fit);
/* Sets the report's sigma and covariance. `median` is the fit's median residual magnitude. */
void cal_set_noise(cal_result *result, double median);
/* Frees result->work. The other fields stay valid, and a second call does nothing. */
void cal_result_free(cal_result *result);

#endif
