/* The data of the seed-finding workload, and the interface that each variant implements. */
#ifndef SEED_PROBLEM_H
#define SEED_PROBLEM_H

#include "harness/base/buffer.h"
#include "harness/runtime/worker/program.h"
#include "kernels/seed-finding/ranking.h"

enum { SEED_MAX_POINTS = 5000000 };

/* One input row: detector coordinates in mm, and variances in mm^2. */
typedef struct {
    float x, y, z, var_r, var_z;
} seed_record;

/* Initialize `radius` and zero the other fields. The caller frees the host buffers, and
 * pb_gpu_close the device buffers. */
typedef struct {
    double radius;     /* mm: points at or beyond it are ignored */
    pb_buffer records; /* seed_record[record_count] */
    size_t record_count;
    seed_event event; /* points into the host buffers below */
    int32_t bin_count, max_neighbour_count;
    pb_buffer points, bins, neighbours, results;
    struct {
        pb_gpu_buffer points, bins, neighbours, results, positions, doublet_scratch, list_scratch;
    } device;
} seed_problem;

/* Fills problem->records with `count` simulated points. Fails if memory runs out. */
bool seed_simulate_event(seed_problem *problem, size_t count, long seed, pb_error *error);
/* Fills problem->records from the CSV file `path`. Fails if it cannot be read, has an invalid value
 * or has more than SEED_MAX_POINTS rows. */
bool seed_read_event(seed_problem *problem, pb_session *session, const char *path, pb_error *error);
/* Builds problem->event from the records within the region. Fails if memory runs out. */
bool seed_bin_points(seed_problem *problem, pb_error *error);

/* For GPU variants. Returns a copy of problem->event in device memory; `gpu` records a failure. */
seed_event seed_upload_event(seed_problem *problem, pb_gpu *gpu);
/* Copies device->results to problem->event. Fails if any GPU operation so far has failed. */
bool seed_download_results(seed_problem *problem, pb_gpu *gpu, const seed_event *device,
                           pb_error *error);

/* Each variant defines the following. The list of kernels is null for the CPU variant. */
extern const pb_kernel *const seed_kernels;
/* Fills problem->event.results. Fails if memory runs out or a GPU operation fails. */
bool seed_find_all(seed_problem *problem, pb_gpu *gpu, pb_error *error);

#endif
