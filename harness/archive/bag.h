/* Reads and validates a BagIt bag (RFC 8493) in memory. docs/archive.md lists its files.
 * File names are relative to the bag's root, as in "data/protocol.json". */
#ifndef PB_ARCHIVE_BAG_H
#define PB_ARCHIVE_BAG_H

#include "harness/base/diagnostics.h"
#include "harness/base/files.h"
#include "harness/base/json.h"
#include "harness/base/sha256.h"

#define PB_BAG_MANIFEST "manifest-sha256.txt"
#define PB_BAG_DECLARATION "bagit.txt"
#define PB_BAG_DECLARATION_TEXT "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
/* Every format has this file, with the keys "tool" and "format". */
#define PB_PROTOCOL_FILE "data/protocol.json"

/* Owns the bytes, names and digests that the functions below return. */
typedef struct pb_bag pb_bag;

/* Reads the directory, tar file or zip file at `path`, within the limits of tar.h. A tar or zip
 * file may instead contain one gzipped bag, as a CI artifact does. Returns nullptr on failure. */
pb_bag *pb_bag_read(const char *path, pb_error *error);
/* `bag` may be nullptr. */
void pb_bag_free(pb_bag *bag);

/* Returns the contents of the file `name` and marks it as accessed, or nullptr if it is absent. */
const pb_bytes *pb_bag_get_file(pb_bag *bag, const char *name);
/* Returns the name of a file whose SHA-256 is `digest`, or nullptr if there is none. */
const char *pb_bag_find_name(const pb_bag *bag, const char *digest);
/* Returns the SHA-256 of the file `name`, or "" if it is absent. Does not mark it as accessed. */
const char *pb_bag_get_digest(const pb_bag *bag, const char *name);

/* Makes later lookups of "data/..." resolve below `directory`, where a bisection nests the payload
 * of an experiment. A name with a leading slash still resolves from the root. The bag borrows
 * `directory` until a call with nullptr restores the default. */
void pb_bag_set_base_directory(pb_bag *bag, const char *directory);

/* Checks the declaration, and that the manifest lists exactly the payload, with its hashes. */
void pb_bag_check_integrity(pb_bag *bag, pb_diagnostics *diagnostics);
/* Adds a diagnostic for each file that was never accessed, except BagIt's optional tag files. */
void pb_bag_check_extra_files(const pb_bag *bag, pb_diagnostics *diagnostics);

/* Copies the accessed payload files into `directory`, and adds their weights (see tar.h) to
 * `*weight`. Fails if a file cannot be written. */
[[nodiscard]] bool pb_bag_copy_accessed_files(const pb_bag *bag, const char *directory,
                                              size_t *weight, pb_error *error);

#endif
