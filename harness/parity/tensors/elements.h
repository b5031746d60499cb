/* The element types of tensors, and the conversion of their values to double and to text. */
#ifndef PB_PARITY_TENSORS_ELEMENTS_H
#define PB_PARITY_TENSORS_ELEMENTS_H

#include <stddef.h>

/* The integer encodings must come first, for pb_is_integer_type. */
typedef enum {
    PB_UNSIGNED,
    PB_SIGNED,
    PB_IEEE, /* float or double */
    PB_BFLOAT16,
    PB_SMALL_FLOAT, /* 8 or 16 bits, described by `layout` */
    PB_FLOAT4       /* e2m1 */
} pb_encoding;

typedef struct {
    const char *name;
    const char *numpy_name, *safetensors_name; /* its names in those formats, or nullptr */
    unsigned size;                             /* of one value, in bytes */
    unsigned component_count; /* values in one element: 2 if complex, otherwise 1 */
    /* The default tolerances; see pb_limits in compare.h. */
    double each, overall;
    pb_encoding encoding;
    /* The bit layout of a PB_SMALL_FLOAT. */
    struct {
        int mantissa_bits, exponent_bias;
        bool is_finite_only;    /* it has no infinities */
        bool has_unsigned_zero; /* the bit pattern of -0 encodes NaN */
    } layout;
    bool is_packed_pair; /* each stored byte holds two values, the first in its low four bits */
    bool has_own_scales; /* the values are unrelated scalars, each compared relative to itself */
} pb_element_type;

/* The type of a 64-bit digest, which replaces text and other values that must not be archived. */
#define PB_DIGEST_TYPE "digest"

/* All element types. The last entry has a nullptr name. */
extern const pb_element_type pb_element_types[];
/* Returns the entry of pb_element_types with `name`, or nullptr if there is none. */
const pb_element_type *pb_find_element_type(const char *name);

static inline bool pb_is_integer_type(const pb_element_type *type) {
    return type->encoding <= PB_SIGNED;
}

/* Returns the number of doubles that pb_widen_values writes for each stored value. */
static inline size_t pb_get_packing_factor(const pb_element_type *type) {
    return type->is_packed_pair ? 2 : 1;
}

/* Converts `count` stored `values`, which must be aligned and in native byte order, to doubles.
 * `wide` must have room for `count` times the packing factor. */
void pb_widen_values(const pb_element_type *type, const void *values, size_t count, double *wide);
/* Reverses the byte order of each of `count` aligned `values`, in place. */
void pb_swap_bytes(const pb_element_type *type, void *values, size_t count);

/* Formats one stored `value` so that pb_parse_value returns the same double as pb_widen_values. A
 * space separates the two values of a packed pair. The caller frees the result. */
char *pb_format_value(const pb_element_type *type, const void *value);
/* Parses the number at the start of `text`, with the precision of `type`. Returns 0 if there is
 * none. */
double pb_parse_value(const pb_element_type *type, const char *text);

#endif
