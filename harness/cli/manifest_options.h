/* Builds a manifest from commands and options: compare and bisect run it, and init saves it. */
#ifndef PB_CLI_MANIFEST_OPTIONS_H
#define PB_CLI_MANIFEST_OPTIONS_H

#include "harness/cli/request.h"

/* The caller sets `variables`, and zeroes the other members. */
typedef struct {
    const pb_strings *variables; /* each --env, which may also choose an interpreter */
    pb_strings interpreters;     /* each --python, as PATH or ARM:PATH */
    bool uses_shell;
    const char *build_command, *before_command, *stdout_form, *stdin_path;
    pb_strings sources, inputs, accepted_statuses;
    pb_strings absolute_tolerances, relative_tolerances, ignored_fields;
    pb_strings output_files[PB_COMPARE_TENSORS + 1]; /* indexed by pb_parity_format */
} pb_manifest_options;

/* Adds the options to `request`, which stores their values in `options`. */
void pb_add_manifest_options(pb_manifest_options *options, pb_request *request);
/* Returns true if --python gives an arm an interpreter of its own. */
bool pb_has_arm_interpreter(const pb_manifest_options *options);
/* Fills in request->workload with a manifest called `name` that has a variant for each of the
 * `commands`, as if it had been read from the working directory. The caller must still call
 * pb_resolve_manifest. Fails with PB_INVALID_INPUT if an option or a command is invalid. */
[[nodiscard]] bool pb_compose_manifest(const pb_manifest_options *options, pb_request *request,
                                       const char *name, pb_strings commands, pb_error *error);

#endif
