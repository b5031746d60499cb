/* The options for timing steps instead of whole processes. */
#ifndef PB_CLI_STEP_OPTIONS_H
#define PB_CLI_STEP_OPTIONS_H

#include "harness/cli/request.h"

typedef struct {
    bool times_steps, is_sustained, has_fixed_inputs;
} pb_step_options;

/* Adds --steps, --sustained and --fixed-inputs to `request`, which stores them in `options`. */
void pb_add_step_options(pb_step_options *options, pb_request *request);
/* Decides whether the experiment times steps. If so, it sets protocol->steps and adds the steps'
 * outputs to `manifest`. Call it before pb_resolve_manifest. `metric_names` are the metrics that
 * the user gave to --judge and --fail-if-worse. Fails if an option or a metric does not apply. */
[[nodiscard]] bool pb_resolve_steps(pb_pool *pool, pb_step_options options, pb_strings metric_names,
                                    pb_manifest *manifest, pb_protocol *protocol, pb_error *error);
/* If `manifest` has no sources, adds the file of each Python function to its inputs: nothing else
 * would record which code was timed. Call it after pb_resolve_manifest. */
void pb_add_function_files_to_inputs(pb_pool *pool, pb_manifest *manifest);

#endif
