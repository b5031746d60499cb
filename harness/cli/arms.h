/* The options that choose an experiment's arms, their environment variables and its sweep. Every
 * function that can fail does so with PB_INVALID_INPUT. */
#ifndef PB_CLI_ARMS_H
#define PB_CLI_ARMS_H

#include "harness/cli/request.h"

/* A member is zero if its option was not given. */
typedef struct {
    const char *baseline_variant;
    pb_strings candidate_variants;
    const char *baseline_commit, *current_commit;
    bool skips_merge_base;
    pb_strings sweeps;          /* each --sweep, as NAME=A,B,... */
    pb_strings variables;       /* each --env, as [ARM:]NAME=VALUE */
    const char *sbatch_options; /* --slurm, which tells whether the jobs will have a GPU */
} pb_arm_options;

/* Adds --sweep and --env to `request`, which stores their values in `options`. */
void pb_add_suite_options(pb_arm_options *options, pb_request *request);
/* Adds each --sweep to `manifest`, replacing its axis of the same name. */
[[nodiscard]] bool pb_apply_sweep_options(pb_pool *pool, const pb_arm_options *options,
                                          pb_manifest *manifest, pb_error *error);

/* Parses the `argument` of one --env. Sets `*selector` to its ARM, or to nullptr if it has none. */
[[nodiscard]] bool pb_parse_env_option(pb_pool *pool, const char *argument, const char **selector,
                                       pb_entry *variable, pb_error *error);
/* Returns true if any --env has an ARM. */
bool pb_has_arm_variable(const pb_arm_options *options);
/* Returns true if `selector` selects the arm at index `arm`: by `arm_name`, by its position from 1,
 * or as "baseline" for the first arm and "current" for every other. */
bool pb_matches_arm(const char *selector, size_t arm, const char *arm_name);
/* Adds `variable` to `variables`, replacing an entry of the same name. */
void pb_set_variable(pb_pool *pool, pb_entries *variables, pb_entry variable);

/* Fills in protocol->arms, in the workload's pool, with default variants for those that `options`
 * does not name. Fails if a variant is unknown or needs a GPU that is missing, or an --env is
 * invalid. */
[[nodiscard]] bool pb_resolve_arms(pb_system *system, const pb_workload *workload,
                                   const pb_arm_options *options, pb_protocol *protocol,
                                   pb_error *error);

#endif
