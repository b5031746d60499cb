/* The library that a self-verifying program links: verification, timing and the measurement file.
 *
 * Call order: open, verify, any of the recording calls, save, close. In an experiment the working
 * directory is the source snapshot, and PB_ENV_BUILD_DIGESTS names the digests to verify. Outside
 * one there are no digests, and nothing is verified. One thread uses a pb_worker at a time. */
#ifndef PB_RUNTIME_WORKER_WORKER_H
#define PB_RUNTIME_WORKER_WORKER_H

#include "harness/base/files.h"
#include "harness/base/json.h"
#include "harness/base/sha256.h"

#include <stdint.h>

typedef struct pb_worker pb_worker;

/* Starts the first phase and reads the build digests. Returns nullptr if they cannot be read. */
pb_worker *pb_worker_open(pb_error *error);
/* Frees `worker`, which may be nullptr. */
void pb_worker_close(pb_worker *worker);

/* Fails if a source file or the running executable differs from its build digest. */
bool pb_worker_verify(pb_worker *worker, pb_error *error);
/* Reads ../ptx/MODULE.ptx, relative to the executable's directory, and records its digest. Fails if
 * the bytes differ from their build digest. The caller frees `ptx`, even on failure. */
bool pb_worker_read_kernel(pb_worker *worker, const char *module, pb_bytes *ptx, pb_error *error);

/* Records `digests`, an object that maps each input's name, as --prepare lists it, to its SHA-256.
 * The caller keeps its reference. */
void pb_worker_record_inputs(pb_worker *worker, json_t *digests);
/* Sets the counter `name`, which the manifest's rules can refer to. */
void pb_worker_record_counter(pb_worker *worker, const char *name, int64_t value);
/* Sets how often `kernel` was launched, and the total number of rows in those launches. */
void pb_worker_record_launches(pb_worker *worker, const char *kernel, int64_t launch_count,
                               int64_t row_count);
/* Records the time since the previous phase ended, or since pb_worker_open, as the phase `name`. */
void pb_worker_end_phase(pb_worker *worker, const char *name);

/* Starts the API timer unless it is running, so GPU start-up can start it before the evaluation. */
void pb_worker_start_api_timer(pb_worker *worker);
/* Records the first interval as "api_seconds", and appends later ones to "repeat_seconds". */
void pb_worker_stop_api_timer(pb_worker *worker);
/* Prints those times as one line on standard error. */
void pb_worker_print_times(const pb_worker *worker);

/* Writes `result` to PB_ENV_RESULT and the measurement to PB_ENV_MEASUREMENT, each only if that
 * variable is set. Fails if a file cannot be written. */
bool pb_worker_save(pb_worker *worker, const json_t *result, pb_error *error);

#endif
