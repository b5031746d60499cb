/* Collects independent passes into *rounds*, so that a back end can batch them, and counts their
 * logical work.
 *
 * Call order: open; any number of requests followed by cal_rounds_run, repeatedly; close. The
 * `total` of a request must stay valid until the next cal_rounds_run, which fills it.
 * `output_flags` is a set of flags such as CAL_OUTPUT_SYSTEM. */
#ifndef CAL_ROUNDS_H
#define CAL_ROUNDS_H

#include "workloads/calibration/backend.h"

typedef struct {
    int32_t *indices; /* [count], into the samples that the back end loaded */
    size_t count;
} cal_sample_list;

typedef struct cal_rounds cal_rounds;

/* `poses` and `work` have `sample_count` entries. They and `engine` must outlive the result, which
 * cal_rounds_close frees. `poses` may be NULL if every request brings its own pose. */
cal_rounds *cal_rounds_open(cal_engine *engine, const cal_rigid *poses, cal_work_counters *work,
                            size_t sample_count);
void cal_rounds_close(cal_rounds *rounds);

/* Sets the scale of the score for later requests, in metres. The default is 1. */
void cal_rounds_set_sigma(cal_rounds *rounds, double sigma);
/* Sets the stage that later rounds report as progress, and restarts their numbering. `stage` is not
 * copied. */
void cal_rounds_set_stage(cal_rounds *rounds, const char *stage);

/* Requests a pass over each of `samples` at `estimate`. `total` is their sum, in list order. */
void cal_rounds_request_passes(cal_rounds *rounds, cal_sample_list samples,
                               const cal_rigid *estimate, int output_flags, cal_sums *total);
/* Requests passes for the system and the score, which count as probes. A new normal is counted for
 * the first request that matches it. So, to leave the other counters unchanged, a probe must follow
 * a request at the same estimate, or come in a round after the last request for its samples. */
void cal_rounds_request_probes(cal_rounds *rounds, cal_sample_list samples,
                               const cal_rigid *estimate, cal_sums *total);
/* Requests one pass over `sample` at `pose`. Its sums are added to the value in `total`. */
void cal_rounds_request_posed_pass(cal_rounds *rounds, int32_t sample, const cal_rigid *pose,
                                   const cal_rigid *estimate, int output_flags, cal_sums *total);
/* Reports progress, and runs the pending requests. Fails if cancelled, or if the back end does. */
bool cal_rounds_run(cal_rounds *rounds, pb_error *error);

/* Calls the progress callback of `engine`, if it has one. Fails if the callback cancels. */
bool cal_report_progress(const cal_engine *engine, const char *stage, int round, pb_error *error);

#endif
