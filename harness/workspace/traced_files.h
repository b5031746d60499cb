/* The files that a traced command accessed. */
#ifndef PB_WORKSPACE_TRACED_FILES_H
#define PB_WORKSPACE_TRACED_FILES_H

#include "harness/system/process.h"

/* A pb_file_access record with its path. */
typedef struct {
    const char *path;
    int64_t ctime_ns;
    uint64_t flags; /* PB_ACCESS_* */
} pb_traced_file;
typedef PB_LIST(pb_traced_file) pb_traced_files; /* sorted by path */

/* Reads the file `trace` into `files`, using `pool`, and deletes it. Returns false, with `files`
 * empty, if it cannot be read, as when the system forbids tracing. */
bool pb_consume_trace(pb_pool *pool, const char *trace, pb_traced_files *files);

/* Returns true if the previous state of `file` could have affected the command. A stat counts,
 * since a file's existence can be a signal, unless the command also wrote the file. */
static inline bool pb_is_dependency(const pb_traced_file *file) {
    return !(file->flags & PB_ACCESS_MISSING) &&
           (file->flags & PB_ACCESS_READ ||
            (file->flags & PB_ACCESS_STAT && !(file->flags & PB_ACCESS_WRITE)));
}

/* Returns true if the command used the contents of `file`. For a .py file a stat counts, since
 * Python does not open a source whose bytecode is current. */
static inline bool pb_was_read(const pb_traced_file *file) {
    return pb_is_dependency(file) &&
           (file->flags & PB_ACCESS_READ || pb_ends_with(file->path, ".py"));
}

#endif
