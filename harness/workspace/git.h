/* Runs git commands. None changes the user's repository, except to fetch the missing objects of a
 * partial clone. All results belong to the pool of the pb_git. */
#ifndef PB_WORKSPACE_GIT_H
#define PB_WORKSPACE_GIT_H

#include "harness/system/process.h"

typedef struct {
    pb_pool *pool;
    pb_system *system;
    const char *directory;  /* in which git runs */
    pb_entries environment; /* changes, as in pb_command */
    const char *input;      /* a file for standard input, or nullptr */
} pb_git;

static inline pb_git pb_make_git(pb_system *system, pb_pool *pool, const char *directory) {
    return (pb_git){.pool = pool, .system = system, .directory = directory};
}

/* Appends changes to `environment` that unset GIT_DIR and the like, which a git hook inherits. */
void pb_unset_git_variables(pb_pool *pool, pb_entries *environment);

/* Runs git with `arguments`. Returns its output without the final newline, or nullptr on failure.
 */
const char *pb_git_capture_output(pb_git git, pb_strings arguments, pb_error *error);
/* Runs git with `arguments`, and sets `entries` to the NUL-terminated entries of its output. */
[[nodiscard]] bool pb_git_capture_list(pb_git git, pb_strings arguments, pb_strings *entries,
                                       pb_error *error);
/* Writes `entries`, NUL-terminated, to `path`, and makes that the standard input of later commands.
 */
[[nodiscard]] bool pb_git_set_input(pb_git *git, pb_strings entries, const char *path,
                                    pb_error *error);
/* Fills the index file at `path` from the tree-ish `tree`, and makes later commands use that index.
 */
[[nodiscard]] bool pb_git_read_tree(pb_git *git, const char *tree, const char *path,
                                    pb_error *error);

/* Sets `found` to whether git.directory is in a repository. Fails if it is in one that git refuses
 * to read, as when another user owns it. */
[[nodiscard]] bool pb_find_repository(pb_git git, bool *found, pb_error *error);
/* Returns the commit ID of `revision`, or nullptr with an error if there is no such commit. */
const char *pb_find_commit(pb_git git, const char *revision, pb_error *error);
/* Returns the name of the remote from which a partial clone gets missing objects, or nullptr. */
const char *pb_find_promisor_remote(pb_git git);
/* In a partial clone, fetches those of `objects` that are missing in one request. git would
 * otherwise connect once for each. `list_path` is for a temporary file. */
void pb_prefetch_objects(pb_git git, pb_strings objects, const char *list_path);

#endif
