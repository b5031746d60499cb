/* The commands, variables and files with which an arm runs in one cell. */
#ifndef PB_WORKSPACE_RUN_CONTEXT_H
#define PB_WORKSPACE_RUN_CONTEXT_H

#include "harness/workspace/workspace_set.h"

/* Files that a program writes in its run directory. */
#define PB_RESULT_NAME "result.json"
#define PB_MEASUREMENT_NAME "measurement.json"
#define PB_MOCK_SECONDS_NAME "mock-seconds"

/* All members are in the workspace set's pool. */
typedef struct {
    const char *directory; /* the run directory, for compiler caches and the files above */
    pb_command command;
    pb_command before;  /* the manifest's `before`; without arguments if it has none */
    pb_entries outputs; /* for each of parity.files, its key in a result and its path */
    pb_strings tensors; /* in the same order, where the latest run's file is kept */
} pb_run_context;

/* Fills in `context`, and creates its directory with empty compiler caches. `slot` selects the
 * directory: contexts that are in use together need different slots, and reusing one deletes its
 * files. */
[[nodiscard]] bool pb_open_run_context(pb_workspace_set *set, size_t cell, size_t arm, size_t slot,
                                       pb_run_context *context, pb_error *error);

/* Fills in `command` with an arm's command in a cell, followed by the workload's options and
 * `extra_arguments`. Fails if a mount for it cannot be prepared. */
[[nodiscard]] bool pb_build_arm_command(pb_workspace_set *set, size_t cell, size_t arm,
                                        pb_strings extra_arguments, pb_command *command,
                                        pb_error *error);

/* Gives the commands that are built from now on empty layers over the shared directories. */
void pb_reset_run_layers(pb_workspace_set *set);

/* Returns a copy of `command` whose compiler caches are in `cache_directory`. */
pb_command pb_add_cache_variables(pb_pool *pool, pb_command command, const char *cache_directory);

/* Runs the `before` command of `context`, if it has one. */
[[nodiscard]] bool pb_run_before_command(pb_system *system, const pb_run_context *context,
                                         const char *cache_directory, pb_error *error);

/* Returns an untimed command, such as a build. A nullptr `directory` is the working directory. */
pb_command pb_build_tool_command(pb_pool *pool, pb_strings arguments, const char *directory);

/* Returns a copy of `command` with `--NAME VALUE` appended for each of `options`. */
pb_strings pb_append_options(pb_pool *pool, pb_strings command, pb_entries options);

#endif
