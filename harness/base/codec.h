/* Conversion between structs and JSON. One type descriptor for each struct drives its decoder,
 * its encoder and its JSON Schema. Each key is therefore written once, and an unknown key is a
 * diagnostic. See model/manifest_descriptor.c for examples. */
#ifndef PB_BASE_CODEC_H
#define PB_BASE_CODEC_H

#include "harness/base/diagnostics.h"
#include "harness/base/json.h"
#include "harness/base/pool.h"

#include <math.h>

/* The C representation of a JSON value. */
typedef enum {
    PB_KIND_STRING,           /* const char *; nullptr if absent */
    PB_KIND_STRING_OR_NUMBER, /* const char *, from a JSON string or number; nullptr if absent */
    PB_KIND_BOOLEAN,          /* bool; false if absent */
    PB_KIND_INTEGER,          /* int64_t; 0 if absent */
    PB_KIND_REAL,             /* double; NaN if absent */
    PB_KIND_ENUM,             /* an enum, encoded as one of `choices`; 0 if absent */
    PB_KIND_RECORD,           /* a struct of `fields`, encoded as an object */
    PB_KIND_ONE_OF,  /* a struct of `fields`, encoded as the value of the last one that is set */
    PB_KIND_POINTER, /* a pointer to an `item`; nullptr if absent */
    PB_KIND_LIST,    /* a PB_LIST of `item`, encoded as an array */
    PB_KIND_MAP /* a PB_LIST of `item`, encoded as an object; an item's first member is its key */
} pb_value_kind;

typedef struct pb_type_descriptor pb_type_descriptor;

typedef struct {
    const char *key;
    size_t offset;
    const pb_type_descriptor *descriptor; /* nullptr terminates an array of fields */
    bool is_required; /* if false, an absent, false or empty value is not encoded */
} pb_field;

struct pb_type_descriptor {
    pb_value_kind kind;
    size_t size; /* of the C value, in bytes */
    const pb_field *fields;
    const pb_type_descriptor *item;
    /* The names, indexed by enum value and terminated by nullptr. If the first is nullptr, the
     * value 0 has no name. */
    const char *const *choices;
    /* Bounds on a number, a string's length in bytes, or an item count. A `maximum` of 0 means no
     * upper bound. */
    double minimum, maximum;
    bool is_integral; /* a double is encoded as a JSON integer */
    bool is_sorted;   /* the decoder sorts the items by name, for pb_binary_search */
};

/* Define PB_STRUCT as the struct's type before using these macros. The key is explicit because
 * released archives depend on it: renaming a member must not change the JSON. */
#define PB_REQUIRED(key, member, descriptor) {key, offsetof(PB_STRUCT, member), &(descriptor), true}
#define PB_OPTIONAL(key, member, descriptor)                                                       \
    {key, offsetof(PB_STRUCT, member), &(descriptor), false}
#define PB_STRUCT_DESCRIPTOR(kind, ...)                                                            \
    (const pb_type_descriptor) {                                                                   \
        kind, sizeof(PB_STRUCT), .fields = (const pb_field[]) {                                    \
            __VA_ARGS__, {0}                                                                       \
        }                                                                                          \
    }
#define PB_RECORD_OF(...) PB_STRUCT_DESCRIPTOR(PB_KIND_RECORD, __VA_ARGS__)
#define PB_ONE_OF(...) PB_STRUCT_DESCRIPTOR(PB_KIND_ONE_OF, __VA_ARGS__)
#define PB_LIST_OF(...)                                                                            \
    ((const pb_type_descriptor){PB_KIND_LIST, sizeof(pb_any_list), .item = &__VA_ARGS__})
#define PB_MAP_OF(...)                                                                             \
    ((const pb_type_descriptor){PB_KIND_MAP, sizeof(pb_any_list), .item = &__VA_ARGS__})
#define PB_POINTER_TO(descriptor)                                                                  \
    ((const pb_type_descriptor){PB_KIND_POINTER, sizeof(void *), .item = &(descriptor)})
#define PB_ENUM_OF(names)                                                                          \
    ((const pb_type_descriptor){PB_KIND_ENUM, sizeof(int), .choices = (names)})

extern const pb_type_descriptor pb_as_string, pb_as_boolean, pb_as_integer, pb_as_real;
extern const pb_type_descriptor pb_as_digest;      /* a string of PB_DIGEST_LENGTH bytes */
extern const pb_type_descriptor pb_as_count;       /* int64_t, from 0 to 2^60 */
extern const pb_type_descriptor pb_as_nonnegative; /* double, at least 0 */
extern const pb_type_descriptor
    pb_as_optional_count;                      /* a count in a double, so that it can be NaN */
extern const pb_type_descriptor pb_as_strings; /* pb_strings */
extern const pb_type_descriptor pb_as_entries; /* pb_entries */
extern const pb_type_descriptor pb_as_digests; /* pb_entries of digests, sorted by name */

/* Decodes `json` into `value`, and copies strings and lists into `pool`. An invalid value or a
 * missing required key adds a diagnostic, and is decoded as absent. Members that `descriptor` does
 * not list are unchanged. If `json` is nullptr, every listed member is absent. */
void pb_decode(const pb_type_descriptor *descriptor, const json_t *json, void *value, pb_pool *pool,
               pb_diagnostics *diagnostics);
/* Calls pb_decode, and fails with PB_INVALID_INPUT if there are diagnostics. `name` identifies the
 * document in the message. */
[[nodiscard]] bool pb_decode_or_fail(const pb_type_descriptor *descriptor, const json_t *json,
                                     void *value, pb_pool *pool, const char *name, pb_error *error);
/* Returns a new reference to the JSON for `value`, or nullptr if the value is absent. */
json_t *pb_encode(const pb_type_descriptor *descriptor, const void *value);
/* Returns a new reference to the JSON Schema of `descriptor`. */
json_t *pb_build_json_schema(const pb_type_descriptor *descriptor);

#endif
