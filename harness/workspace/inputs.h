/* Hashes the user's input files, and protects them from the commands.
 *
 * With mounts, commands see the inputs read-only. Without, each writable input is copied. The
 * workspaces link to the copy, and the original is restored from it if a command changes it anyway.
 */
#ifndef PB_WORKSPACE_INPUTS_H
#define PB_WORKSPACE_INPUTS_H

#include "harness/workspace/watch.h"

typedef struct {
    const char *path;      /* the real path of a file or directory */
    const char *copy_path; /* nullptr if it was not copied */
    pb_watch_list files;   /* the originals, sorted by path */
    pb_watch_list copies;
    pb_entries links; /* those of `files` that are symbolic links, with their targets */
} pb_input;

/* The caller sets `pool` and `copy_directory`, and zeroes `all`. */
typedef struct {
    pb_pool *pool;
    const char *copy_directory; /* nullptr if mounts protect the inputs */
    PB_LIST(pb_input) all;
} pb_inputs;

/* Adds the file or directory `path` to `inputs`, and appends the digest of each of its files to
 * `digests`, as `name` or `name`/FILE. Fails if a file cannot be read or copied, has a name that is
 * not UTF-8, or is a link to a directory. */
[[nodiscard]] bool pb_bind_input(pb_inputs *inputs, const char *name, const char *path,
                                 pb_entries *digests, pb_error *error);
/* Returns the input that contains the real path `path`, or nullptr. */
const pb_input *pb_find_containing_input(const pb_inputs *inputs, const char *path);
/* Returns the path in the copy of `input` that corresponds to `path` in the original. */
const char *pb_get_input_copy_path(pb_pool *pool, const pb_input *input, const char *path);
/* Call after every command. Fails if an input has changed, after restoring it if it has a copy. */
[[nodiscard]] bool pb_check_inputs(const pb_inputs *inputs, pb_error *error);

#endif
