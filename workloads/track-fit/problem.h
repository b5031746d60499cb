/* The data of the track-fit workload, and the interface that each variant implements. */
#ifndef TRACK_PROBLEM_H
#define TRACK_PROBLEM_H

#include "harness/base/buffer.h"
#include "harness/runtime/worker/program.h"
#include "kernels/track-fit/track.h"

enum {
    TRACK_MULTIPLICITY_COUNT = TRACK_MAX_FITTED - TRACK_MIN_FITTED + 1,
    TRACK_MAX_COUNT = 200000000
};
/* Indices of the buffers. Those before TRACK_PARAMETERS are inputs, and the rest are outputs. */
enum {
    TRACK_HITS,
    TRACK_ENTRIES,
    TRACK_IDS,
    TRACK_PARAMETERS,
    TRACK_COVARIANCES,
    TRACK_QUALITIES,
    TRACK_BUFFER_COUNT
};

/* Zero-initialize it. The caller frees `host` and `labels`, and pb_gpu_close the device buffers. */
typedef struct {
    size_t count, hit_count; /* tracks, and their hits in total */
    pb_buffer host[TRACK_BUFFER_COUNT];
    pb_label *labels; /* [count]: the ids in the input file, or null */
    pb_gpu_buffer device[TRACK_BUFFER_COUNT], scratch;
    int32_t batch_sizes[TRACK_MULTIPLICITY_COUNT]; /* tracks of each multiplicity, from 3 */
} track_problem;

/* Generates `count` tracks of `hit_count` hits each, or of 3 to 8 at random if it is 0. Fails if
 * memory runs out. */
bool track_simulate(track_problem *problem, size_t count, int hit_count, long seed,
                    pb_error *error);
/* Reads tracks from the CSV file `path`. Fails if it cannot be read, has an invalid row or has more
 * than TRACK_MAX_COUNT rows. */
bool track_read(track_problem *problem, pb_session *session, const char *path, pb_error *error);

/* Sorts the track ids by multiplicity, and allocates the outputs. Fails if memory runs out. */
bool track_group_by_multiplicity(track_problem *problem, pb_error *error);
/* Fills one batch per multiplicity. The batches point into `buffers`, which may be host or device
 * memory. */
void track_make_batches(const track_problem *problem, void *const buffers[TRACK_BUFFER_COUNT],
                        track_batch batches[TRACK_MULTIPLICITY_COUNT]);
/* Returns the bytes in use of the buffer with index `buffer`. */
size_t track_get_buffer_size(const track_problem *problem, int buffer);

/* Launches the kernels that fit `batch`. */
typedef void track_launcher(track_problem *problem, pb_gpu *gpu, const track_batch *batch,
                            int multiplicity);
/* For GPU variants. Uploads the inputs, calls `launch_batch` for each multiplicity, and downloads
 * the outputs. Fails if a GPU operation fails. */
bool track_run_on_device(track_problem *problem, pb_gpu *gpu, track_launcher *launch_batch,
                         pb_error *error);

/* Each variant defines the following. The list of kernels is null for the CPU variant. */
extern const pb_kernel *const track_kernels;
/* Fills the output buffers. Call track_group_by_multiplicity first. Fails if a GPU operation fails.
 */
bool track_fit_all(track_problem *problem, pb_gpu *gpu, pb_error *error);

#endif
