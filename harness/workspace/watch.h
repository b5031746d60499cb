/* Detects changes to files. A file is hashed again only if its metadata shows a write. */
#ifndef PB_WORKSPACE_WATCH_H
#define PB_WORKSPACE_WATCH_H

#include "harness/base/pool.h"
#include "harness/base/sha256.h"

#include <sys/stat.h>

/* The metadata that every write changes. All zero for a file that does not exist. */
typedef struct {
    ino_t inode;
    struct timespec ctime;
} pb_file_stamp;

/* Returns the stamp of `path`, after waiting until any later write will give it a different one. */
pb_file_stamp pb_read_file_stamp(const char *path);
/* Returns true if `path` no longer has `stamp`. */
bool pb_was_written(const char *path, pb_file_stamp stamp);

typedef struct {
    const char *path, *digest;
    pb_file_stamp stamp; /* at the last time that `digest` was verified */
} pb_watched_file;
/* Files whose contents must not change. */
typedef PB_LIST(pb_watched_file) pb_watch_list;

/* Adds `path` to `list`, and returns its digest: `known_digest`, which must outlive the list, or
 * the file's hash if that is nullptr. Returns nullptr if the file cannot be read. */
const char *pb_watch_file(pb_pool *pool, pb_watch_list *list, const char *path,
                          const char *known_digest, pb_error *error);
/* Fails, naming `file`, if its contents have changed. Otherwise updates its stamp. */
[[nodiscard]] bool pb_check_watched_file(pb_watched_file *file, pb_error *error);
/* Fails at the first file of `list` whose contents have changed. */
[[nodiscard]] bool pb_check_watch_list(pb_watch_list list, pb_error *error);

#endif
