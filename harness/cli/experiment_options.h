/* The options of the subcommands that run an experiment. resolve_plan.h turns them into a complete
 * plan, and run_plan.h runs it. */
#ifndef PB_CLI_EXPERIMENT_OPTIONS_H
#define PB_CLI_EXPERIMENT_OPTIONS_H

#include "harness/cli/arms.h"
#include "harness/cli/step_options.h"
#include "harness/runner/distributed/distributed.h"

constexpr double PB_MAX_OPTION_SECONDS = 365 * 24 * 3600;
constexpr double PB_MAX_GATE_PERCENT = 1e6;

typedef struct {
    /* The subcommand sets these two before it adds the options, and zeroes the other members. */
    long default_pair_count; /* without --pairs or --budget; 0 runs until there is a verdict */
    bool is_bisection;

    pb_arm_options arms;
    pb_step_options steps;
    pb_distribution_options distribution;
    const char *cache_policy; /* --cache */
    double slower_percent;    /* --fail-if-slower, or NaN */
    pb_strings gates;         /* each --fail-if-worse, as METRIC=PERCENT */
    bool prints_json;
    pb_plan plan; /* the options that need no further parsing are stored here directly */
} pb_experiment_options;

/* Each function adds options to `request`, which stores their values in `options` when it parses.
 */

/* Adds every option of a new experiment, including those below, and sets their defaults. */
void pb_add_experiment_options(pb_experiment_options *options, pb_request *request);
/* Adds --gpus, --slurm and --threads, which a rerun may change but a resumption may not. */
void pb_add_resource_options(pb_experiment_options *options, pb_request *request);
/* Adds the options that a resumption may change too, and sets plan.system. */
void pb_add_invocation_options(pb_experiment_options *options, pb_request *request);

#endif
