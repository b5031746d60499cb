/* A manifest says which sources to snapshot, how to build and run them, and which outputs to
 * compare. docs/manifests.md describes each key. An absent key is nullptr, false or an empty list.
 */
#ifndef PB_MODEL_MANIFEST_H
#define PB_MODEL_MANIFEST_H

#include "harness/base/codec.h"

enum { PB_MAX_ARMS = 32, PB_MAX_CELLS = 4096 };

/* A command, written as a string or as an array. pb_resolve_manifest converts `text` to `argv`, and
 * after that an empty `argv` means that there is no command. */
typedef struct {
    const char *text;
    pb_strings argv;
} pb_manifest_command;

/* A command-line option that the manifest declares, and that is passed on to its commands. */
typedef struct {
    const char *name, *placeholder, *help;
    bool is_path; /* the value is a path */
} pb_declared_option;
typedef PB_LIST(pb_declared_option) pb_declared_options;

/* One implementation of the workload. Each arm runs a variant. */
typedef struct {
    const char *name;
    const bool *needs_gpu; /* whether it needs a GPU; nullptr if unspecified */
    pb_manifest_command build, command;
    pb_entries env;
    pb_strings kernels;  /* glob patterns of the built files to hash */
    pb_strings rules;    /* in addition to the manifest's */
    pb_strings counters; /* must equal the baseline's, if its variant lists them too */
} pb_variant;

/* How an output is compared. */
typedef enum {
    PB_COMPARE_NOTHING,
    PB_COMPARE_BYTES,
    PB_COMPARE_JSON,
    PB_COMPARE_TENSORS
} pb_parity_format;
extern const char *const pb_parity_format_names[];

/* An output file to compare. */
typedef struct {
    const char *name; /* its path */
    pb_parity_format format;
} pb_output_file;

/* The tolerance for a named field or array, or the default for all. An unspecified number is NaN.
 */
typedef struct {
    const char *name;
    double absolute, relative;
    double mismatch_fraction; /* the fraction of an array's rows that may mismatch */
    bool is_ignored;          /* the field is not compared */
} pb_tolerance;
#define PB_NO_TOLERANCE(label)                                                                     \
    ((pb_tolerance){.name = (label), .absolute = NAN, .relative = NAN, .mismatch_fraction = NAN})

/* The outputs that must agree between an arm and the baseline. See docs/outputs.md. */
typedef struct {
    pb_tolerance default_tolerance; /* applies where `fields` has no entry */
    PB_LIST(pb_tolerance) fields, arrays;
    pb_strings counters; /* the names of counters that must be equal */
    pb_parity_format stdout_format;
    PB_LIST(pb_output_file) files;
    /* Not a manifest key. It is the negation of pb_method.matches_name_prefixes. */
    bool matches_whole_names;
} pb_parity;

/* A swept parameter. Each combination of the parameters' values is a cell. */
typedef struct {
    const char *name;
    pb_strings values;
} pb_sweep_axis;

/* The names of two variants to compare. */
typedef struct {
    const char *baseline, *current;
} pb_variant_pair;

typedef struct {
    const char *name, *description;
    const char *root;          /* the base directory of paths, relative to the manifest */
    const char *archive;       /* the default path of the archive */
    const char *result_schema; /* the path of a JSON Schema for each result */
    const char *baseline_commit, *current_commit; /* defaults for the options of those names */
    const char *standard_input;                   /* the path of a file */
    bool is_self_verifying; /* the program verifies its own build digests, and saves its own result
                             */
    bool uses_shell;        /* string commands run in bash */
    bool has_steps;         /* workers stay alive, and calls are timed instead of processes */
    bool has_fixed_inputs;  /* a step's inputs may be the same for every seed */
    bool is_python;         /* each command is an interpreter, followed by the function to time */
    pb_strings sources;     /* the files, directories and patterns to snapshot */
    pb_strings inputs;      /* the files and directories whose digests are recorded */
    pb_strings prepare;     /* arguments that make a command validate and list its inputs */
    pb_strings rules;       /* conditions on each run's counters and result */
    pb_strings show;        /* result fields to show in the table */
    pb_manifest_command build;
    pb_manifest_command before;    /* runs untimed before every run */
    pb_manifest_command toolchain; /* prints version information for the archive */
    pb_manifest_command build_check,
        gpu_check; /* fail if no variant, or no GPU variant, can be built */
    pb_entries env;
    PB_LIST(int64_t) accept_status; /* exit statuses that count as success */
    pb_declared_options options;
    PB_LIST(pb_sweep_axis) sweep;
    PB_LIST(pb_variant) variants;
    struct {
        const char *run;          /* the variant for `pairbench run` */
        pb_variant_pair gpu, cpu; /* the arms on a machine with and without a GPU */
    } defaults;
    pb_parity parity;
} pb_manifest;

extern const pb_type_descriptor pb_manifest_descriptor, pb_parity_descriptor;

/* Prepares a decoded manifest for a new experiment: converts each command to an argv in `pool`, and
 * gives the common build to each variant that has none. Fails with PB_INVALID_INPUT if keys
 * conflict or a command is invalid. `name` identifies the manifest in the message. */
[[nodiscard]] bool pb_resolve_manifest(pb_pool *pool, pb_manifest *manifest, const char *name,
                                       pb_error *error);

static inline bool pb_is_tolerance_given(const pb_tolerance *tolerance) {
    return !isnan(tolerance->absolute) || !isnan(tolerance->relative);
}

/* Returns true if a run's result consists of its standard output or output files. */
static inline bool pb_compares_outputs(const pb_parity *parity) {
    return parity->stdout_format || parity->files.count;
}

/* Returns true if each run produces a result to compare. */
static inline bool pb_has_results(const pb_manifest *manifest) {
    return manifest->is_self_verifying || pb_compares_outputs(&manifest->parity);
}

/* Returns true if each block generates its inputs from a seed, so that results differ by block. */
static inline bool pb_has_seeded_inputs(const pb_manifest *manifest) {
    return manifest->has_steps && !manifest->is_self_verifying;
}

/* Returns true if parity.files are written to each run's own directory, and not to the project. */
static inline bool pb_has_private_outputs(const pb_manifest *manifest) {
    return manifest->has_steps;
}

static inline bool pb_needs_gpu(const pb_variant *variant) {
    return variant->needs_gpu && *variant->needs_gpu;
}

#endif
