/* Makes those of the user's files that are in no snapshot, but that commands need, visible in a
 * workspace directory, through a mount or a symbolic link. Only view.c uses this. */
#ifndef PB_WORKSPACE_EXPOSED_PATHS_H
#define PB_WORKSPACE_EXPOSED_PATHS_H

#include "harness/workspace/view.h"

/* Exposes the named inputs in `location`. Fails if one contains the project, or if a relative one
 * is outside the project and commands do not run at the project's path. */
[[nodiscard]] bool pb_expose_inputs(pb_view *view, pb_workspace_directory *location,
                                    pb_error *error);
/* Exposes the scratch directory, the Python environments that are in the root or in `arguments`,
 * and the project paths in `variables`. Fails if a mount point or link cannot be created. */
[[nodiscard]] bool pb_expose_environment(pb_view *view, pb_workspace_directory *location,
                                         pb_strings arguments, pb_entries variables, bool is_build,
                                         pb_error *error);

#endif
