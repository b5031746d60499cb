/* A cal_problem together with the arrays that its views point to. */
#ifndef CAL_PREPARED_H
#define CAL_PREPARED_H

#include "harness/base/buffer.h"
#include "harness/base/sha256.h"
#include "workloads/calibration/calibration.h"

/* The storage of one sample. */
typedef struct {
    double pose[4][4], other_pose[4][4];
    pb_buffer target, map;               /* cal_vec rows */
    pb_digest target_digest, map_digest; /* of the packed float64 rows */
} cal_sample_arrays;

/* `problem` points into this struct, so it must not be moved after cal_prepared_init. */
typedef struct {
    cal_problem problem;
    cal_sample *samples;       /* [problem.sample_count] */
    cal_sample_arrays *arrays; /* [problem.sample_count] */
    double *times;             /* [problem.sample_count], or NULL */
    cal_view *other_poses;     /* [problem.sample_count], or NULL */
    double initial[4][4], check[4][4];
} cal_prepared;

/* Gives the zeroed `prepared` `sample_count` empty samples, and the guess `initial`. */
void cal_prepared_init(cal_prepared *prepared, size_t sample_count, const cal_rigid *initial);
/* Sets a sample's pose, sets its block to `sample_index`, and allocates its points, which the
 * caller then fills in. Fails if `map_rows` is out of range, or if memory runs out. */
bool cal_prepared_allocate_sample(cal_prepared *prepared, size_t sample_index,
                                  const cal_rigid *pose, size_t target_rows, size_t map_rows,
                                  pb_error *error);
/* Frees all arrays, including `times` and `other_poses`. Accepts a zeroed struct. */
void cal_prepared_free(cal_prepared *prepared);

/* Writes `scan`, transformed by `pose`, to `points`. Returns the end of the written points. */
cal_vec *cal_transform_scan(cal_view scan, const cal_rigid *pose, cal_vec *points);
/* Returns the SHA-256 of `packed`, whose rows must be contiguous cal_vec values. */
pb_digest cal_hash_points(const cal_view *packed);

#endif
