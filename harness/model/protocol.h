/* The parts of an experiment that are fixed before its runs. The protocol applies to the whole
 * experiment. An invocation is one execution of pairbench on it, and `pairbench resume` adds
 * one. */
#ifndef PB_MODEL_PROTOCOL_H
#define PB_MODEL_PROTOCOL_H

#include "harness/model/manifest.h"
#include "harness/model/method.h"

enum { PB_MAX_BLOCKS = 10000, PB_MAX_GATES = 32, PB_MAX_GPUS = 8192 };
/* The indices of the first two arms, and their count. */
enum { PB_BASELINE, PB_CURRENT, PB_ARMS_PER_PAIR };

/* Whether the cache of compiled GPU programs is empty for each run, or is kept between runs. */
typedef enum { PB_CACHE_COLD, PB_CACHE_RETAINED } pb_cache_policy;
extern const char *const pb_cache_names[];

typedef struct {
    const char *uuid;        /* nullptr if it was not recorded */
    const char *description; /* "NAME, DRIVER, MEMORY" */
    bool is_visible;         /* to CUDA */
} pb_gpu;
typedef PB_LIST(pb_gpu) pb_gpus;

typedef struct {
    const char *cpu, *system; /* descriptions of the processor and the operating system */
    int64_t core_count;
    pb_gpus devices;
} pb_machine;

/* One of the things that are compared: a variant, at a revision, with environment variables. */
typedef struct {
    const char *name, *variant;
    const char *commit;     /* nullptr outside a repository */
    bool has_local_changes; /* the sources differ from `commit` */
    pb_entries variables;
    const char *source_archive_sha256;
    const char *description; /* `git describe` of `commit`; nullptr if no tag precedes it */
    /* The commit that the user named, if `commit` is its merge base; otherwise nullptr. */
    const char *requested_commit;
    const char *revision; /* as the user named it, or nullptr for the working tree; not archived */
} pb_arm;

/* The machine on which one cell of a distributed experiment ran. */
typedef struct {
    const char *cpu, *system;
    int64_t core_count;
    PB_LIST(int64_t) devices;   /* indices into the protocol's machine.devices */
    pb_strings failed_attempts; /* the reason for each earlier failed attempt at the cell */
} pb_host;

/* One combination of the swept parameters' values. */
typedef struct {
    pb_entries parameters;
    pb_entries inputs;   /* digests by name, in addition to the protocol's */
    const pb_host *host; /* nullptr unless the cells were distributed over GPUs or jobs */
} pb_cell;

/* Fails the experiment if an arm is worse than the baseline on `metric` by more than `percent`. */
typedef struct {
    const char *metric;
    double percent;
} pb_gate;

/* The settings of an experiment that times steps. */
typedef struct {
    int64_t seed;      /* the seeds of the compared inputs are derived from it */
    bool is_sustained; /* the workers also run PB_SUSTAINED_BATCHES */
} pb_step_settings;

typedef struct {
    const char *tool, *version; /* of the program that created the experiment */
    const char *started;        /* a timestamp */
    int64_t format;             /* the version of the archive format */
    const char *method;         /* the name of a pb_method; nullptr in format 1 */
    int64_t seed;               /* selects the arm that runs first; 0 selects the baseline */
    const char *rerun_of;       /* the root digest of the original archive, or nullptr */
    pb_cache_policy cache;
    int64_t pair_count;        /* the number of blocks in each cell; 0 to run until a verdict */
    double margin_percent;     /* arms that differ by less than this are equivalent */
    const char *judged_metric; /* the name of the metric that the verdict is about */
    PB_LIST(pb_gate) gates;
    int64_t family_size; /* the number of experiments that share one error rate; 0 means 1 */
    bool is_totals_only; /* kernels are not compared individually */
    bool is_median_only; /* gates and verdicts ignore the total cost, as in the tests of a bisection
                          */
    const pb_step_settings *steps; /* nullptr if whole processes are timed */
    int64_t thread_count;          /* the value of OMP_NUM_THREADS; 0 leaves it unchanged */
    double timeout_seconds;        /* for one run */
    PB_LIST(pb_arm) arms;
    PB_LIST(pb_cell) cells;
    pb_entries options;         /* the values of the manifest's declared options */
    pb_entries environment;     /* the recorded environment variables */
    pb_entries inputs, schemas; /* digests by name */
    pb_machine machine;
    const char *manifest_sha256;
    bool is_simulated; /* the times come from the mock executor, and are not measurements */
} pb_protocol;

typedef enum {
    PB_ROLE_BASELINE, /* the reference for results and ratios */
    PB_ROLE_CANDIDATE /* compared with the baseline */
} pb_arm_role;

/* Returns the role of the arm at index `arm`. */
static inline pb_arm_role pb_get_arm_role(size_t arm) {
    return arm == PB_BASELINE ? PB_ROLE_BASELINE : PB_ROLE_CANDIDATE;
}

/* Returns the method of `protocol`. Every archive reader has checked that its name is known. */
static inline const pb_method *pb_get_method(const pb_protocol *protocol) {
    return pb_find_method(protocol->method);
}

/* The digests of what an arm runs. A self-verifying program checks its own `sources`, `kernels` and
 * `executable` against them. */
typedef struct {
    pb_entries sources, kernels; /* digests by path */
    struct {
        const char *path, *sha256;
    } executable;
    pb_entries
        rewritten_sources; /* sources that the build rewrote, with their digests in the snapshot */
    pb_entries links;      /* symbolic links, with their targets */
    pb_strings omitted_sources; /* sources that are omitted from the source archive */
} pb_build_digests;

/* The record of one arm's build in one cell. */
typedef struct {
    const char *build_digests_sha256; /* the digest of the serialized `build_digests` */
    pb_strings toolchain;             /* the output lines of the manifest's toolchain command */
    const pb_build_digests *build_digests;
} pb_build_record;

typedef struct {
    const char *started, *protocol_sha256;
    const char *previous_sha256; /* the digest of the previous invocation, or nullptr */
    int64_t first_run_index;     /* an index into the experiment's runs */
    double budget_seconds;       /* divided evenly among the cells; NaN with a fixed pair count */
    bool reach_interval;         /* exceed the budget if an interval needs more pairs */
    bool has_mount_namespace;    /* the commands ran in a private mount namespace */
    PB_LIST(pb_build_record) setups; /* [cells][arms] */
    const char *digest;              /* of this invocation's serialized form */
    const char *origin_tag;          /* of protocol_sha256, or nullptr; see archive/origin.h */
} pb_invocation;

#endif
