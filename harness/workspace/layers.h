/* Private layers over the directories that all arms would otherwise share and write to: Python
 * environments, and dot-directories of the project that a variable points into.
 *
 * A build writes to a layer of its own. A run sees that layer, and writes to one more. Where an
 * overlay cannot be mounted the directory is read-only, and without any mounts the tracer stops a
 * command before it writes there. */
#ifndef PB_WORKSPACE_LAYERS_H
#define PB_WORKSPACE_LAYERS_H

#include "harness/workspace/view.h"

/* Adds a directory, by its real path, to those that `view` protects. */
void pb_add_shared_directory(pb_view *view, const char *path);
/* Adds the environments outside the project that a build could install into: those that its
 * arguments and variables lead to, and the package and script directories of its python3. */
void pb_add_external_environments(pb_view *view, const pb_command *build);

/* Returns the shared directory that contains the real path `path`, or nullptr. */
const pb_shared_directory *pb_find_shared_directory(const pb_view *view, const char *path);
/* Returns the directory of the files that the build of `location` has written over `shared`. */
const char *pb_get_build_layer_files(pb_pool *pool, const pb_workspace_directory *location,
                                     const pb_shared_directory *shared);
/* Returns the file that commands in `location` see at the real path `path`: the one in the build's
 * layer if there is one, and otherwise `path`. */
const char *pb_resolve_layers(pb_pool *pool, const pb_view *view,
                              const pb_workspace_directory *location, const char *path);

/* Appends a mount for each shared directory. `run_layers` is the directory that receives a run's
 * changes, or nullptr for a build. */
[[nodiscard]] bool pb_add_layer_mounts(const pb_view *view, const pb_workspace_directory *location,
                                       const char *run_layers, pb_mounts *mounts, pb_error *error);
/* Returns the value of PB_ENV_PROTECTED for a view without mounts, or nullptr if nothing is shared.
 */
const char *pb_list_protected_directories(const pb_view *view);

#endif
