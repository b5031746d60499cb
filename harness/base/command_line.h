/* Conversion between command strings and argv lists. Results are allocated in `pool`. */
#ifndef PB_BASE_COMMAND_LINE_H
#define PB_BASE_COMMAND_LINE_H

#include "harness/base/pool.h"

/* Splits `text` at spaces and tabs into `argv`, applying the shell's quotes and backslashes. Fails
 * if `text` is empty or has other shell syntax. {NAME} is allowed if NAME is in `parameters`. */
[[nodiscard]] bool pb_split_command(pb_pool *pool, const char *text, pb_strings parameters,
                                    pb_strings *argv, pb_error *error);
/* Joins `argv` into one string for display, with quotes where a shell would need them. */
char *pb_join_command(pb_pool *pool, pb_strings argv);
/* Returns true if a shell reads `argument` literally without quotes. */
bool pb_is_shell_safe(const char *argument);
/* Returns true if `text` matches [A-Za-z_][A-Za-z0-9_]*. */
bool pb_is_identifier(const char *text);
/* Returns true if `text` has the form FILE.py:FUNCTION or PACKAGE.MODULE:FUNCTION. */
bool pb_is_function_reference(const char *text);

/* Returns the argv that runs `script` in bash with pipefail. `script` is not copied. */
pb_strings pb_build_shell_argv(pb_pool *pool, const char *script);
/* Returns the script of an argv from pb_build_shell_argv, or nullptr for any other argv. */
const char *pb_get_shell_script(pb_strings argv);
/* Returns true if the control flow of `script` may depend on a pipeline's exit status. With
 * pipefail, a pipeline fails by SIGPIPE when its reader exits early, as `head` does. */
bool pb_branches_on_pipeline(const char *script);
/* If `argv` runs a script that branches on a pipeline, returns a copy that exits with status 141 on
 * SIGPIPE instead of silently taking the other branch. Otherwise returns `argv`. */
pb_strings pb_guard_pipelines(pb_pool *pool, pb_strings argv);

/* Lists the paths at which a shell would look for the program `name`, in order. `search_path` is
 * the value of PATH, or nullptr for the default. */
pb_strings pb_list_program_paths(pb_pool *pool, const char *name, const char *search_path);
bool pb_is_executable_file(const char *path);
/* Returns the index of the program in the non-empty `argv`, skipping a leading `env` with its
 * options and assignments. */
size_t pb_find_program_index(pb_strings argv);

#endif
