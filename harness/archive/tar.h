/* Writes .tar.gz files and reads tar and zip files, for source archives and packed archives.
 * A writing function that fails may leave a partial file at `destination`. */
#ifndef PB_ARCHIVE_TAR_H
#define PB_ARCHIVE_TAR_H

#include "harness/base/files.h"
#include "harness/base/pool.h"

/* The limits for the unpacked contents of one archive or source archive. */
enum { PB_MAX_ARCHIVE_FILES = 100000, PB_MAX_ARCHIVE_BYTES = 1 << 30 };

/* Returns the weight of a file: its size, but at least its share of the file count limit. One bound
 * on the total weight therefore enforces both limits. */
static inline size_t pb_get_file_weight(size_t size) {
    constexpr size_t min_weight = PB_MAX_ARCHIVE_BYTES / PB_MAX_ARCHIVE_FILES;
    return size > min_weight ? size : min_weight;
}

/* Packs the files below `directory`, with `prefix` before each name. The output is reproducible: it
 * depends only on the files' names, contents and executable bits. */
[[nodiscard]] bool pb_tar_pack(const char *directory, const char *prefix, const char *destination,
                               pb_error *error);
/* Packs the files of `directory` that `files` names, reproducibly and with no prefix. */
[[nodiscard]] bool pb_tar_pack_files(const char *directory, pb_entries files,
                                     const char *destination, pb_error *error);

/* Packs files from memory: `write_entries` calls pb_tar_add for each. If it fails, its error is
 * returned unchanged. The writer is valid only during the callback. */
typedef struct pb_tar_writer pb_tar_writer;
typedef bool pb_tar_callback(void *context, pb_tar_writer *writer, pb_error *error);
[[nodiscard]] bool pb_tar_write(const char *prefix, const char *destination,
                                pb_tar_callback *write_entries, void *context, pb_error *error);
[[nodiscard]] bool pb_tar_add(pb_tar_writer *writer, const char *name, const pb_bytes *bytes,
                              pb_error *error);

/* Extracts `packed` into `directory`, which must be empty or absent so that no existing link can
 * redirect a write. Fails as pb_tar_visit does, or if a file cannot be written. */
[[nodiscard]] bool pb_tar_unpack(const pb_bytes *packed, const char *directory, pb_error *error);

/* Calls `visit` for each regular file in `packed`, and skips directories. Fails on any other entry
 * type, an absolute path, a path with "..", an exceeded limit, corrupt data, or if `visit` fails.
 * `name` and the reader are valid only during the callback. */
typedef struct pb_tar_reader pb_tar_reader;
typedef bool pb_tar_visitor(void *context, const char *name, size_t size, pb_tar_reader *reader,
                            pb_error *error);
[[nodiscard]] bool pb_tar_visit(const pb_bytes *packed, pb_tar_visitor *visit, void *context,
                                pb_error *error);
/* Reads exactly the next `size` bytes of the visited file into `data`, or fails. */
[[nodiscard]] bool pb_tar_read(pb_tar_reader *reader, void *data, size_t size, pb_error *error);

#endif
