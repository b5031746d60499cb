/* Turns a snapshot into a directory to build in. The directory gets the symbolic links,
 * modification times that make a build redo whatever may be stale, and a private git repository. */
#ifndef PB_WORKSPACE_MATERIALIZE_H
#define PB_WORKSPACE_MATERIALIZE_H

#include "harness/workspace/view.h"

/* Creates `directory` from `snapshot`. `changed` is the sorted list of the files that differ
 * between any two arms. Fails on an I/O or git error, or if a link would be outside `directory`. */
[[nodiscard]] bool pb_materialize_snapshot(pb_view *view, const pb_snapshot *snapshot,
                                           pb_strings changed, const char *directory,
                                           pb_error *error);

/* Returns true if `path` is an ELF file or a static library. */
bool pb_is_binary(const char *path);

#endif
