/* Parsing, serialization and lookup helpers for jansson. */
#ifndef PB_BASE_JSON_H
#define PB_BASE_JSON_H

#include "harness/base/text.h"

#include <jansson.h>
#include <stdio.h>

enum { PB_MAX_JSON_BYTES = 16 << 20, PB_MAX_JSON_DEPTH = 64 }; /* for one document */

/* Parses `size` bytes of NUL-terminated UTF-8 `text`, and returns a new reference. Fails on
 * invalid syntax, a duplicate key, or a document beyond the limits above. `name` is used in the
 * message. */
json_t *pb_json_parse(const char *name, const char *text, size_t size, pb_error *error);
/* Reads the file at `path`, and parses it with pb_json_parse. */
json_t *pb_json_load(const char *path, pb_error *error);

/* Returns indented JSON with a final newline, in which numbers round-trip. The caller frees it. */
char *pb_json_serialize(const json_t *value);
/* Serializes `value` to the file at `path`, creating its parent directories. */
[[nodiscard]] bool pb_json_save(const char *path, const json_t *value, pb_error *error);
/* Serializes `value` to `stream`, and flushes it. */
[[nodiscard]] bool pb_json_print(FILE *stream, const json_t *value, pb_error *error);

/* Returns a new reference. Infinity and NaN, which JSON cannot represent, become null. */
json_t *pb_json_encode_real(double value);
/* Returns the number of values in `value`, including itself, or SIZE_MAX if it is nested deeper
 * than `max_depth`. */
size_t pb_json_count_values(const json_t *value, int max_depth);

/* Returns a borrowed reference to the value at `path`, or nullptr if there is none. `path` joins
 * keys and array indices with dots, as in "dofs.3.value". */
json_t *pb_json_get(const json_t *value, const char *path);
/* These return the value at `path`, or "", 0 or false if it is absent or has another type. */
const char *pb_json_get_string(const json_t *value, const char *path);
json_int_t pb_json_get_integer(const json_t *value, const char *path);
double pb_json_get_number(const json_t *value, const char *path);
bool pb_json_get_boolean(const json_t *value, const char *path);

typedef struct {
    char text[96];
} pb_json_summary;
/* Formats `value` for a message as one truncated ASCII line. nullptr gives "nothing". */
pb_json_summary pb_json_describe(const json_t *value);

/* The location of a value, as a linked list on the stack of a recursive traversal. The path of
 * the root is nullptr. */
typedef struct pb_json_path {
    const struct pb_json_path *parent;
    const char *key; /* nullptr for an array element */
    size_t index;    /* of an array element */
} pb_json_path;

/* Formats `path` in the syntax of pb_json_get. The root gives "the document". */
pb_sanitized_text pb_json_format_path(const pb_json_path *path);

#endif
