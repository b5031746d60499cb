/* Reads the nonstandard JSON that programs write. Python emits NaN, Infinity and integers of any
 * size. Each such "special number" is read as {"$number": "TEXT"}, so it equals only itself. An
 * escaped NUL or an unpaired surrogate in a string is read as the text of its escape sequence. */
#ifndef PB_PARITY_LENIENT_JSON_H
#define PB_PARITY_LENIENT_JSON_H

#include "harness/base/json.h"

/* Parses the file at `path` and returns a new reference. Returns nullptr and sets `error`, which
 * calls the file `name`, if it is unreadable, malformed or larger than PB_MAX_JSON_BYTES. */
json_t *pb_load_lenient_json(const char *path, const char *name, pb_error *error);
/* Returns the text of a special number, which `value` owns, or nullptr for any other value. */
const char *pb_get_special_number_text(const json_t *value);

#endif
