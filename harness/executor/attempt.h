/* One execution of an arm's command as a fresh process, timed or not. */
#ifndef PB_EXECUTOR_ATTEMPT_H
#define PB_EXECUTOR_ATTEMPT_H

#include "harness/executor/executor.h"

typedef struct {
    /* Set by the caller. */
    size_t cell, arm;
    const char *cache_directory;
    bool is_profiled;        /* load the CUPTI collector */
    bool is_traced;          /* record the files that it uses */
    bool has_exact_interval; /* see pb_begin_activity */
    pb_file_stamp
        *output_stamps; /* nullptr, or receives one stamp for each output, just before the start */
    double *joules;     /* nullptr, or zeroes that receive each device's energy */

    /* Set by pb_run_attempt. */
    pb_usage usage;
    const pb_gpu_profile *gpu_profile; /* if is_profiled */
    pb_traced_files traced_files;      /* if is_traced */
} pb_attempt;

/* Runs the manifest's `before` command and then the arm's, in
 * execution->run_contexts[attempt->arm]. Fails with PB_FAILED if either fails, or if a watched file
 * has changed. */
[[nodiscard]] bool pb_run_attempt(pb_execution *execution, pb_attempt *attempt, pb_error *error);

#endif
