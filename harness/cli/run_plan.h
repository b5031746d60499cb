/* Runs a complete plan as a local experiment, a distributed experiment or a bisection. */
#ifndef PB_CLI_RUN_PLAN_H
#define PB_CLI_RUN_PLAN_H

#include "harness/cli/experiment_options.h"

/* Runs options->plan, and returns the new archive's path as the user should see it. On failure it
 * returns nullptr and, with --json, prints a failure document. Always free `audit`. */
const char *pb_run_plan(const pb_experiment_options *options, pb_audit *audit, pb_error *error);
/* Calls pb_run_plan and pb_print_audit, and then returns the result of pb_check_gate. */
[[nodiscard]] bool pb_run_and_print_plan(const pb_experiment_options *options, pb_error *error);

#endif
