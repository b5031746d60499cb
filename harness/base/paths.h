/* Path manipulation. New strings are allocated in `pool`. Only pb_get_absolute_path,
 * pb_get_real_path and pb_list_directory access the file system. */
#ifndef PB_BASE_PATHS_H
#define PB_BASE_PATHS_H

#include "harness/base/pool.h"

/* Resolves `path` against the absolute `directory`, and removes ".", ".." and repeated slashes. */
char *pb_resolve_path(pb_pool *pool, const char *directory, const char *path);
/* Resolves `path` against the working directory. Keeps "..", which may follow a symbolic link.
 * Expands a leading "~/", which make passes through unexpanded. */
char *pb_get_absolute_path(pb_pool *pool, const char *path);
/* Resolves the symbolic links in the longest existing prefix of the absolute `path`. */
const char *pb_get_real_path(pb_pool *pool, const char *path);
/* Lists the names in `directory` in version order ("2" before "10"), without "." and "..". The
 * list is empty if the directory is unreadable. */
pb_strings pb_list_directory(pb_pool *pool, const char *directory);
/* Returns the suffix of `path` after `directory`: "" if they are equal, or nullptr if `path` is
 * outside `directory`. */
const char *pb_get_relative_path(const char *path, const char *directory);
/* Returns true if `path` equals or is inside one of `directories`. */
bool pb_is_below_any(const char *path, pb_strings directories);
/* Returns DIRECTORY/NAME; or a copy of `name` if it is absolute, or of `directory` if it is
 * empty. */
char *pb_join_path(pb_pool *pool, const char *directory, const char *name);
/* Returns the suffix of `path` after its last slash. */
const char *pb_get_file_name(const char *path);

#endif
