/* Values that no claim depends on. They are derived for a report, and not stored in the archive. */
#ifndef PB_REPORT_DERIVED_H
#define PB_REPORT_DERIVED_H

#include "harness/report/rows.h"

/* Metrics for pb_summarize_metric that cannot be judged. For a counter or a phase, copy the metric
 * and set its `key` to the name. */
extern const pb_metric pb_compiled_metric, pb_launches_metric, pb_launched_rows_metric,
    pb_counter_metric, pb_phase_metric;

typedef struct {
    double own_launches;   /* of the kernels that the program reports itself */
    double other_launches; /* of all other kernels, such as those of libraries */
    double distinct_kernels, device_seconds;
} pb_gpu_profile_totals;
/* Sums the GPU profile of the arm that has `role`. All members are NaN if it is unknown. */
pb_gpu_profile_totals pb_sum_gpu_profile(pb_slice slice, int role);

typedef struct {
    const char *name;
    const char *kind; /* "added", "removed", "launches" or "time" */
    const pb_kernel_total
        *counts[PB_ARMS_PER_PAIR]; /* by role; nullptr if that arm lacks the kernel */
    double difference_ns;          /* the absolute difference in device time */
} pb_kernel_change;
typedef PB_LIST(pb_kernel_change) pb_kernel_changes;
/* Sets `changes` to the kernels that differ, by descending `difference_ns`. Returns false, with an
 * empty list, unless both GPU profiles are known. */
bool pb_find_kernel_changes(pb_slice slice, pb_kernel_changes *changes);

/* Each double is NaN if it could not be read. */
typedef struct {
    pb_strings causes;           /* the kinds of disturbance that were detected */
    pb_strings unknown;          /* the kinds that could not be checked */
    double other_cores;          /* the mean number of cores that other processes used */
    double load_average;         /* the maximum */
    double min_mhz, max_mhz;     /* the SM clock */
    int64_t throttled_run_count; /* runs with a throttled GPU */
    int64_t shared_run_count;    /* runs with another process on their GPU */
} pb_disturbance;
/* disturbance.c: summarizes the conditions of all runs of the experiment. */
pb_disturbance pb_find_disturbance(pb_slice slice);

/* Lists the GPUs that any cell used. */
pb_gpus pb_list_used_gpus(pb_slice slice);
/* Returns a file that persisted between runs, outside the workspace and the cache, or nullptr. */
const char *pb_find_persistent_state(const pb_experiment *experiment);
/* Returns the compiler cache's state: "cold", "retained", "not cold" or "not involved". */
const char *pb_get_cache_label(const pb_experiment *experiment);
/* Estimates the pairs per cell that would decide every inconclusive verdict; 0 if there is none. */
int64_t pb_suggest_pair_count(const pb_experiment *experiment);

/* hosts.c: returns the GPU model of `cell`, or else its CPU model; "" unless it was distributed. */
const char *pb_get_hardware_model(pb_slice slice, size_t cell);
/* hosts.c: returns true if the cells ran on more than one hardware model. */
bool pb_has_mixed_hardware(pb_slice slice);

/* steps.c: returns the call count at which a faster step makes up for its slower first call. It is
 * NaN unless the step is faster and the first call is slower. */
double pb_get_break_even_calls(pb_slice slice);

/* Returns the name of the time metric that represents a run in charts and tables. */
static inline const char *pb_get_main_time_metric(const pb_experiment *experiment) {
    return experiment->protocol.steps ? "step" : "whole";
}

/* Returns true if the timed runs were under the CUPTI collector, which slows them. */
static inline bool pb_is_profiled(const pb_experiment *experiment) {
    return (*experiment->runs.items)->is_profiled;
}

#endif
