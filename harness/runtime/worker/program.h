/* The main function of a self-verifying program: options, GPU start-up, timing, repeats and saving,
 * around the callbacks of a workload. */
#ifndef PB_RUNTIME_WORKER_PROGRAM_H
#define PB_RUNTIME_WORKER_PROGRAM_H

#include "harness/base/array.h"
#include "harness/base/options.h"
#include "harness/runtime/worker/csv.h"
#include "harness/runtime/worker/gpu.h"

/* The state that pb_program_main owns and passes to each callback. */
typedef struct {
    pb_worker *worker;
    pb_gpu *gpu;              /* nullptr for a CPU variant; ready once `evaluate` is called */
    bool is_prepare_only;     /* --prepare was given, so only `load` will be called */
    bool is_first_evaluation; /* true until the first `evaluate` has returned */
    json_t *inputs;           /* an object, in which `load` maps each input's name to its path */
    json_t *result;           /* an object, which `finish` fills */
    const char *output_path;  /* the file that --output names, or nullptr */
} pb_session;

/* `self` is the argument of pb_program_main. A failure ends the program. */
typedef bool pb_program_callback(void *self, pb_session *session, pb_error *error);

typedef struct {
    const char *name;         /* the prefix of error messages */
    const pb_kernel *kernels; /* nullptr if it needs no GPU */
    const pb_option *options; /* in addition to --repeat, --json, --prepare and --help */
    size_t option_count;
    pb_program_callback *load;     /* reads the inputs, while the GPU starts */
    pb_program_callback *evaluate; /* the work that API time measures; may be repeated */
    pb_program_callback *finish;   /* fills session->result */
    /* Optional: prints the result as text. Without it, the JSON is printed. */
    void (*print)(const json_t *result);
    /* Optional: decides the exit status from the result. It is not called in an experiment. */
    pb_program_callback *check_result;
    void (*release)(void *self); /* always called, before the GPU is closed */
    /* Optional: replaces `kernels`, if they depend on the options. */
    const pb_kernel *(*choose_kernels)(const void *self);
} pb_program;

/* Runs `program` with main's `argv`. Prints any error, and returns the exit status. */
int pb_program_main(const pb_program *program, void *self, char **argv);

/* For `load`, if it reads the file itself: adds `path` to session->inputs as `name`. Fails if
 * `path` is also an output file, or is not UTF-8. */
bool pb_register_input(pb_session *session, const char *name, const char *path, pb_error *error);
/* For `load`: reads `path`, records its digest, and calls pb_register_input. The caller frees
 * `bytes`, even on failure. */
bool pb_read_input(pb_session *session, const char *name, const char *path, pb_bytes *bytes,
                   pb_error *error);
/* For `load`: calls pb_read_input with the name "input", and then pb_csv_parse, which describes
 * `columns`, `table` and `ids`. */
bool pb_read_table(pb_session *session, const char *path, pb_csv_columns columns, pb_array *table,
                   pb_label **ids, pb_error *error);
/* For `finish`: adds the type and shape of `array` to the result as `name`. In an experiment it
 * also writes the data for the parent, and fails if it cannot. */
bool pb_save_array(pb_session *session, const char *name, pb_array array, pb_error *error);

/* The option values of a workload that generates its rows or reads them from a file, and can write
 * its results to a file. */
typedef struct {
    long size, seed;
    const char *input, *output; /* paths, or nullptr */
} pb_row_options;

/* The four pb_option initializers that fill the pb_row_options variable `rows`. */
#define PB_ROW_OPTIONS(rows, size_help, max_size)                                                  \
    {"size", "N", size_help, .integer = &(rows).size, .minimum = 1, .maximum = (max_size)},        \
        {"seed", "N", "of the built-in input (1)", .integer = &(rows).seed, .maximum = 2e9},       \
        {"input", "FILE", "a CSV file, in place of the built-in input", .text = &(rows).input}, {  \
        "output", "FILE", "where to write the answer", .text = &(rows).output                      \
    }

#endif
