/* Validates the options of a new experiment, applies their defaults, and completes its plan. */
#ifndef PB_CLI_RESOLVE_PLAN_H
#define PB_CLI_RESOLVE_PLAN_H

#include "harness/cli/experiment_options.h"

/* Completes options->plan, and the manifest of request->workload, once `request` has been parsed.
 * The plan points into `request`. Fails with PB_INVALID_INPUT for invalid or conflicting options.
 */
[[nodiscard]] bool pb_resolve_plan(pb_experiment_options *options, pb_request *request,
                                   pb_error *error);

#endif
