/* Replaces the working and home directories with <cwd> and <home>, so that an archive contains no
 * private path, and expands those placeholders with the reading process's directories. */
#ifndef PB_ARCHIVE_PLACEHOLDERS_H
#define PB_ARCHIVE_PLACEHOLDERS_H

#include "harness/base/json.h"
#include "harness/base/pool.h"

/* Replaces the whole value of an option that is a path. */
#define PB_PATH_PLACEHOLDER "<path>"

/* Returns a transformed copy of `text`, allocated from `pool`. */
typedef const char *pb_text_transform(pb_pool *pool, const char *text);
/* Insertion returns "<not UTF-8>" if its result would be invalid UTF-8. */
pb_text_transform pb_insert_placeholders, pb_expand_placeholders;
/* Returns a copy of `entries` with `transform` applied to each text. The names are shared. */
pb_entries pb_transform_entries(pb_pool *pool, pb_entries entries, pb_text_transform *transform);

/* Each returns a new reference to a copy of `value` with every string and key transformed. */
json_t *pb_insert_document_placeholders(const json_t *value);
json_t *pb_expand_document_placeholders(const json_t *value);
/* Fails with PB_INVALID_INPUT if an argv array in `value` has a shell script (the argument after
 * -c) in which a placeholder would expand to a directory with shell metacharacters. */
[[nodiscard]] bool pb_check_script_placeholders(const json_t *value, pb_error *error);
/* Returns a new reference to a copy of the archived object `files`, with the keys that an
 * experiment in this process would give the same paths. For example, <home>/scans becomes
 * <cwd>/scans if the working directory is the home directory. */
json_t *pb_localize_file_names(const json_t *files);

#endif
