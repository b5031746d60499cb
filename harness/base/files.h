/* Operations on whole files and directories. Every error message names the path. A function that
 * creates a file, link or directory also creates its missing parent directories. */
#ifndef PB_BASE_FILES_H
#define PB_BASE_FILES_H

#include "harness/base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The contents of a file. The owner frees it with pb_bytes_free. */
typedef struct {
    char *data; /* followed by a NUL that `size` does not count */
    size_t size;
} pb_bytes;

void pb_bytes_free(pb_bytes *bytes);
#define PB_AUTO_BYTES __attribute__((cleanup(pb_bytes_free))) pb_bytes

/* Opens a regular file for reading and sets `*size`. Returns a descriptor that the caller closes,
 * or -1 on failure. A pipe or a device is an error, and never blocks. */
int pb_open_file(const char *path, size_t *size, pb_error *error);
/* Reads a whole file. Fails before reading if it exceeds `max_bytes`. On failure `bytes` is empty.
 */
[[nodiscard]] bool pb_read_file(const char *path, size_t max_bytes, pb_bytes *bytes,
                                pb_error *error);
/* Creates or truncates the file at `path`, and writes `data` to it. */
[[nodiscard]] bool pb_write_file(const char *path, const void *data, size_t size, pb_error *error);
/* Writes a temporary file and renames it to `path`, so that no reader sees partial contents. */
[[nodiscard]] bool pb_write_file_atomically(const char *path, const void *data, size_t size,
                                            pb_error *error);
/* Copies the contents of a regular file. Fails if it exceeds `max_bytes`, or on an interrupt. */
[[nodiscard]] bool pb_copy_file(const char *source, const char *destination, size_t max_bytes,
                                pb_error *error);
/* Copies a file or a directory recursively, with modes and times, and skips special files. `source`
 * must not end in a slash. A failure leaves a partial copy. */
[[nodiscard]] bool pb_copy_tree(const char *source, const char *destination, bool follow_links,
                                pb_error *error);
/* Returns the target of a symbolic link, or nullptr if `path` is not one. The caller frees it. */
char *pb_read_link(const char *path);
/* Creates a symbolic link to `target`. Fails if `path` exists. */
[[nodiscard]] bool pb_make_link(const char *target, const char *path, pb_error *error);
/* Sets the mode to 755 if `is_executable`, and otherwise to 644. */
[[nodiscard]] bool pb_set_executable(const char *path, bool is_executable, pb_error *error);

/* Compares device and inode numbers, or the path strings if either file does not exist. */
bool pb_is_same_file(const char *a, const char *b);
/* Does not follow a final symbolic link, so a dangling link exists. */
bool pb_path_exists(const char *path);
/* Follows symbolic links. */
bool pb_is_directory(const char *path);
/* Succeeds if the directory already exists. */
[[nodiscard]] bool pb_make_directory(const char *path, pb_error *error);
/* Removes `path` recursively without following symbolic links, and ignores failures. */
void pb_remove_tree(const char *path);

/* The caller frees the results of the next four functions. */
char *pb_get_parent_directory(const char *path);
/* Returns the directory of the running program. */
char *pb_get_executable_directory(void);
/* Returns DIRECTORY/PATH, or a copy of `path` if it is absolute. */
char *pb_heap_join_path(const char *directory, const char *path);
/* Returns the XDG directory $VARIABLE/pairbench, or else $HOME/DEFAULT_PATH/pairbench. Fails if
 * neither environment variable holds an absolute path. */
char *pb_get_user_directory(const char *variable, const char *default_path, pb_error *error);

/* Returns true if `path` is absolute or has a ".." component. */
bool pb_path_may_escape(const char *path);

/* `name` is `path` relative to the root of the walk. Both are valid only during the call. */
typedef bool pb_file_visitor(void *context, const char *path, const char *name,
                             const struct stat *status, pb_error *error);
/* Calls `visit` on every entry under `root` except directories, in name order. Follows a symbolic
 * link only at `root`. Stops and fails at an unreadable entry, or when `visit` returns false. */
[[nodiscard]] bool pb_walk_directory(const char *root, pb_file_visitor *visit, void *context,
                                     pb_error *error);

#endif
