/* The observations of one run. A double that could not be measured is NaN. */
#ifndef PB_MODEL_RUN_H
#define PB_MODEL_RUN_H

#include "harness/model/steps.h"

/* A file in the cache is a compiled GPU program if its path contains this string. */
#define PB_CACHED_PROGRAM_PATTERN "/program-"

/* The duration of a named phase of a program. */
typedef struct {
    const char *name;
    double seconds;
} pb_phase;

typedef struct {
    const char *name;
    int64_t value;
} pb_counter;

/* A program's own count of one kernel's launches, and of the rows that they processed. */
typedef struct {
    const char *name;
    int64_t launch_count, row_count;
} pb_launch_counts;

/* Which values of a metric are better. */
typedef enum { PB_LOWER_IS_BETTER, PB_HIGHER_IS_BETTER } pb_metric_direction;

/* A metric that a program defines and reports. */
typedef struct {
    const char *name;
    double value;
    const char *unit;
    pb_metric_direction better;
} pb_custom_metric;

/* What a program writes to the file PAIRBENCH_MEASUREMENT. See docs/manifests.md. */
typedef struct {
    const char *build_digests_sha256; /* the digest of the build digests that it verified */
    pb_entries inputs, kernels;       /* the digests of the files that it read */
    double api_seconds;               /* the duration that the program measured itself */
    PB_LIST(double) repeat_seconds;   /* the durations of repeated evaluations */
    PB_LIST(pb_phase) phases;
    PB_LIST(pb_launch_counts) launches;
    PB_LIST(pb_counter) counters;
    PB_LIST(pb_custom_metric) metrics;
} pb_measurement;

/* The totals for a kernel, or for the kernels that were launched inside an NVTX range. */
typedef struct {
    const char *name;
    int64_t launch_count, device_ns;
} pb_kernel_total;
typedef PB_LIST(pb_kernel_total) pb_kernel_totals; /* sorted by name */

/* The GPU activity that the CUPTI collector recorded in all of a run's processes. */
typedef struct {
    const char *unknown_reason; /* why there is no profile; if set, no other member is valid */
    pb_kernel_totals kernels, ranges;
    struct {
        double to_device, to_host, other, peer, migrated;
    } copied_bytes;
    struct {
        double count, bytes;
    } memsets;
    double peak_device_bytes;
    pb_strings gpu_uuids; /* the UUIDs of the GPUs that were used */
} pb_gpu_profile;

/* The state of one GPU after a run, from NVML. */
typedef struct {
    int64_t device; /* an index into the protocol's machine.devices */
    double sm_mhz, memory_mhz, celsius;
    double throttle_reasons;                /* NVML's bit mask */
    double other_process_count, used_bytes; /* after the run's processes have exited */
    double joules;                          /* consumed during the run */
} pb_gpu_reading;

/* The load on the machine since the previous run, which reports use to warn of interference. */
typedef struct {
    double seconds;           /* the length of that period */
    double other_cpu_seconds; /* used by unrelated processes */
    double load_average;
    PB_LIST(pb_gpu_reading) gpus;
} pb_conditions;

/* A row that differs: one row of an array, or one element of a tensor. The values are strings,
 * which unlike JSON numbers can represent NaN, infinity and every integer. */
typedef struct {
    const char *index, *baseline, *current;
} pb_row_difference;

typedef PB_LIST(pb_row_difference) pb_row_differences;

/* The comparison of a tensor's bulk: the values that are neither masks nor outliers. */
typedef struct {
    double threshold;                 /* the largest magnitude in the bulk */
    int64_t outlier_difference_count; /* the number of outliers that differ */
    int64_t mismatch_count; /* the number of rows of the bulk that are beyond the tolerance */
    double scale;           /* the root mean square of the baseline's bulk */
    double relative_error;
    pb_row_differences worst_rows; /* the largest mismatches */
} pb_bulk_comparison;

/* The comparison of a whole tensor or array with the baseline's. */
typedef struct {
    int64_t mismatch_count; /* the number of rows that are beyond the tolerance */
    double scale, error;    /* the root mean squares of the baseline, and of the differences */
    double peak;            /* the baseline's largest finite magnitude */
    pb_row_differences worst_rows; /* the largest mismatches */
    const pb_bulk_comparison
        *bulk; /* nullptr if the bulk is the whole tensor, or nothing differs */
} pb_tensor_comparison;

/* What an archive stores instead of a whole tensor or array, which would be too large. */
typedef struct {
    const char *output; /* the file of a tensor; nullptr for an array */
    const char *name;   /* nullptr for the one tensor of its file */
    const char *type;
    const char *sha256; /* nullptr for a tensor */
    int64_t row_count;
    pb_strings sampled_rows;                /* the sampled rows, as text */
    const pb_tensor_comparison *comparison; /* nullptr for the baseline */
} pb_tensor_sample;

typedef PB_LIST(pb_tensor_sample) pb_tensor_samples;

/* The negative control of a step: the baseline's outputs for another seed, compared with its own
 * outputs for the block's seed. */
typedef struct {
    bool inputs_differ;        /* between the seeds; if not, the control does not apply */
    bool types_differ;         /* the outputs have other names, types or shapes */
    pb_tensor_samples tensors; /* empty if types_differ is set */
} pb_negative_control;

/* One arm's measurement in one block. */
typedef struct {
    int64_t cell, block, invocation; /* indices */
    const char *arm;                 /* its name */
    const char *invocation_sha256;
    int64_t start_ns, end_ns; /* relative to the start of the invocation */
    double whole_seconds;     /* the wall-clock time of the process */
    double cpu_seconds;
    double settle_seconds; /* the pause after the run, for the GPU driver's teardown */
    int64_t peak_memory_bytes, exit_status;
    const pb_gpu_profile *gpu_profile;    /* nullptr unless a metric needs it */
    const pb_steps *steps;                /* nullptr if a whole process was timed */
    bool is_profiled;                     /* the CUPTI collector was loaded while it was timed */
    bool is_archive_full;                 /* the cell has used its share of the archive's size */
    pb_entries cache_before, cache_after; /* the digests of the files in the arm's cache */
    pb_measurement measurement;
    pb_conditions conditions;
    pb_tensor_samples arrays;
    const pb_negative_control *control; /* nullptr except in some of the baseline's runs */
    const char *result_sha256;          /* nullptr if there is no result */

    /* These two are not part of the run's archived record. */
    bool is_first_in_invocation; /* it is the first run of its arm and cell in this invocation */
    json_t *result; /* owned; kept only for a cell's first block, and the one being checked */
} pb_run;

/* An additional, untimed run of an arm in a cell, which traces file accesses and profiles the GPU.
 */
typedef struct {
    const pb_gpu_profile *gpu_profile; /* nullptr if no GPU can have been used */
    const char *untraced_reason;       /* why it was not traced, or nullptr if it was */
    pb_entries loaded_files;           /* the digests of its executables and libraries */
    /* Only in format 2: a digest of the code that it read in its directory. */
    const char *read_sha256;
    /* Short hashes of the paths and contents of the files that no earlier inspection read. */
    pb_entries used_files;
    /* Files outside its snapshot and cache that it used, and that an earlier run wrote. */
    pb_strings persistent_files;
    /* The first call's seconds in a worker that started alone, for the break-even point; or NaN. */
    double first_call_seconds;
} pb_inspection;

/* The encodings of the files that a program and the CUPTI collector write. */
extern const pb_type_descriptor pb_measurement_descriptor, pb_gpu_profile_descriptor;

/* Returns the number of compiled programs in the cache before `run`. */
int64_t pb_count_cached_programs(const pb_run *run);
/* Returns the number of programs that `run` added to the cache or changed. */
int64_t pb_count_compiled_programs(const pb_run *run);
/* Returns the total duration of the phases that the program reported. */
double pb_sum_phase_seconds(const pb_run *run);

static inline bool pb_is_gpu_profile_known(const pb_gpu_profile *gpu_profile) {
    return gpu_profile && !gpu_profile->unknown_reason;
}

#endif
