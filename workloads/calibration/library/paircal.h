/* LiDAR-to-LiDAR calibration: estimates the rigid transform from a target LiDAR's frame to a
 * reference LiDAR's, and says whether the data support it. docs/library.md has an example.
 *
 * Call order: open, calibrate any number of times, close. One thread uses a calibrator at a time;
 * different calibrators share nothing. Lengths are in metres. */
#ifndef PAIRCAL_H
#define PAIRCAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CAL_API __attribute__((visibility("default")))

typedef enum { CAL_FLOAT64, CAL_FLOAT32 } cal_type;

/* A strided array: either points, one in each row with x, y and z in the first three columns, or a
 * 4x4 matrix. The library never writes to it, and keeps no pointer to it after a call. */
typedef struct {
    const void *data;
    cal_type type;
    size_t rows;
    ptrdiff_t row_stride, column_stride; /* bytes; they may be negative or unaligned */
} cal_view;

/* Returns a view of a packed row-major array. A matrix has 4 rows and 4 columns, and a KITTI scan
 * has 4 columns. */
static inline cal_view cal_packed(const void *data, cal_type type, size_t rows, int columns) {
    ptrdiff_t size = type == CAL_FLOAT32 ? sizeof(float) : sizeof(double);
    cal_view view = {data, type, rows, columns * size, size};
    return view;
}

typedef struct {
    int64_t block;   /* samples with correlated errors share a block, and count as one */
    cal_view pose;   /* 4x4: reference LiDAR to map frame, when the target was scanned */
    cal_view target; /* finite points in the target LiDAR's frame; may be empty */
    cal_view map;    /* at least ten finite points of the reference LiDAR, in the map frame */
} cal_sample;

/* Zero-initialize it, so that the optional fields have their defaults. */
typedef struct {
    const cal_sample *samples;
    size_t sample_count;
    cal_view initial; /* optional 4x4: a guess, from target LiDAR to reference LiDAR */
    int groups;       /* the maximum number of jackknife groups; 0 means 8 */
    cal_view check;   /* optional 4x4: a transform to compare with the estimate */
    /* Optional: the reference LiDAR's poses in float64 rows of time, x, y, z, qx, qy, qz, qw. With
     * a trajectory, each sample's pose is interpolated at its time; cal_sample.pose is ignored. */
    cal_view trajectory;
    const double *times; /* [sample_count]: seconds, by the target LiDAR's clock */
    /* Optional, without a trajectory: for each sample, a pose shortly before or after its own, from
     * which its motion is estimated. */
    const cal_view *other_poses;
    /* True asserts that the offset between the LiDARs' clocks is zero. A moving rig needs either
     * this or a trajectory. */
    bool clocks_agree;
    /* s: unless clocks_agree, how large the offset of the target's clock may be; 0 means 0.1. */
    double clock_uncertainty;
} cal_problem;

typedef enum { CAL_PASS, CAL_WARN, CAL_INCONCLUSIVE, CAL_FAIL } cal_verdict;

/* In degrees or metres. docs/rig-method.md explains each deviation. */
typedef struct {
    double value;
    double std_analytic, std_jackknife /* NaN if there was no refit */, std_drift;
    double std_reported;       /* the largest of the three deviations */
    double control_delta_chi2; /* the increase in chi-squared from a known error in this axis */
    bool estimated; /* std_reported is within the tolerance; otherwise the axis is unobservable */
    bool control_detected; /* the data reject that known error */
} cal_axis;

typedef enum { CAL_UNCHECKED, CAL_AGREES, CAL_DIFFERS, CAL_UNDECIDED } cal_agreement;

/* How cal_problem.check compares with the estimate. */
typedef struct {
    cal_agreement agreement;
    double difference[6]; /* check minus estimate: degrees about, then metres along, x, y and z */
    double delta_chi2;    /* the chi-squared of the check minus that of the estimate */
} cal_check;

typedef struct {
    bool fitted;              /* false if no offset was estimated */
    double offset, deviation; /* s: how far the target's clock is ahead of the trajectory's */
} cal_clock;

enum { CAL_MOST_REASONS = 8, CAL_REASON_SIZE = 200 };

/* Use the transform only if the verdict is CAL_PASS. If `has_transform` is false, `places` is the
 * only valid field after it. */
typedef struct {
    cal_verdict verdict;
    char reasons[CAL_MOST_REASONS][CAL_REASON_SIZE];
    int reason_count;
    bool has_transform;
    double transform[4][4]; /* p_reference = transform p_target */
    double quaternion_xyzw[4];
    cal_axis axes[6];        /* roll, pitch, yaw, x, y, z; R = Rz(yaw) Ry(pitch) Rx(roll) */
    double covariance[6][6]; /* analytic: of a small rotation (rad), then shift, on the left */
    double sigma;            /* the standard deviation of the residuals */
    cal_check check;
    cal_clock clock;
    int places; /* the number of independent locations among the samples */
} cal_report;

typedef enum { CAL_CPU, CAL_GPU } cal_device;

/* Called on the caller's thread before each round of work. `stage` is "index", "fit" or
 * "evidence". Returning false cancels. */
typedef bool cal_progress(void *context, const char *stage, int round);

/* Zero in a field selects its default. */
typedef struct {
    cal_device device;      /* CAL_GPU is CUDA's device 0, and never falls back to the CPU */
    int threads;            /* 0: OpenMP's default, usually every core */
    cal_progress *progress; /* optional */
    void *context;          /* passed to `progress` */
} cal_options;

typedef enum {
    CAL_FAILED = 1, /* for example, out of memory */
    CAL_BAD_INPUT,
    CAL_CANCELLED
} cal_cause;

typedef struct {
    cal_cause cause;
    char message[512];
} cal_error;

typedef struct cal_calibrator cal_calibrator;

/* Returns a calibrator, which cal_close frees, or NULL on failure. `options` is copied, and may be
 * NULL for the defaults. `error` may be NULL in any call. */
CAL_API cal_calibrator *cal_open(const cal_options *options, cal_error *error);
/* Calibrates `problem` and fills `report`. Data that support no transform give a report, not an
 * error. On an error it returns false, the verdict is CAL_FAIL, and the calibrator is still usable.
 * The calibrator keeps its memory for the next call. */
CAL_API bool cal_calibrate(cal_calibrator *calibrator, const cal_problem *problem,
                           cal_report *report, cal_error *error);
/* Frees `calibrator`, which may be NULL. */
CAL_API void cal_close(cal_calibrator *calibrator);

#ifdef __cplusplus
}
#endif
#endif
