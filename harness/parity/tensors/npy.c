/* NumPy's .npy, versions 1 to 3: a magic string, a Python dictionary, and the data. */
#include "harness/parity/tensors/formats.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Byte offsets in the preamble, which is the magic string, the version and the header's length. */
enum { MAJOR_VERSION_OFFSET = 6, HEADER_LENGTH_OFFSET = 8 };
constexpr size_t MAX_HEADER_LENGTH = 1 << 20;

/* Returns the text that follows `key` in the dictionary `header`, or "" if the key is absent. */
static const char *find_header_value(const char *header, const char *key) {
    const char *match = strstr(header, key);
    return match ? match + strlen(key) + strspn(match + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *header, pb_tensor *tensor, pb_error *error) {
    const char *cursor = find_header_value(header, "descr");
    if (*cursor == '[')
        return pb_fail_invalid_input(
            error, "it has a structured type; save each field as an array of its own");
    tensor->is_byte_swapped = *cursor == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<');
    cursor += strspn(cursor, "<>|=");
    PB_AUTO char *type_code = pb_heap_sprintf("%.*s", (int)strcspn(cursor, "'\""), cursor);
    if (*type_code == 'O')
        return pb_fail_invalid_input(error, PB_PICKLE_MESSAGE);
    for (tensor->type = pb_element_types; tensor->type->name; tensor->type++)
        if (pb_strings_equal(tensor->type->numpy_name, type_code))
            return true;
    return pb_fail_invalid_input(error, "its type '%.20s' is not a supported numeric type",
                                 pb_sanitize_text(type_code).text);
}

static bool parse_shape(pb_pool *pool, const char *header, pb_tensor *tensor) {
    const char *cursor = find_header_value(header, "shape");
    if (*cursor++ != '(')
        return false;
    while (isdigit((unsigned char)*cursor) && tensor->shape.count < PB_MAX_RANK) {
        char *end;
        pb_push(pool, tensor->shape, strtoul(cursor, &end, 10));
        cursor = end + strspn(end, "L, "); /* Python 2 appends L to a long integer */
    }
    return *cursor == ')';
}

bool pb_read_npy(pb_pool *pool, pb_file_range range, const char *name, pb_tensor_file *file,
                 pb_error *error) {
    uint8_t preamble[HEADER_LENGTH_OFFSET + 4] = {0};
    bool has_preamble = range.size >= sizeof preamble &&
                        pb_read_at(range.fd, range.offset, preamble, sizeof preamble);
    int version = preamble[MAJOR_VERSION_OFFSET];
    if (!has_preamble || memcmp(preamble, PB_NUMPY_MAGIC, strlen(PB_NUMPY_MAGIC)) != 0 ||
        version < 1 || version > 3)
        return pb_fail_invalid_input(error, "it is not a .npy file of version 1 to 3");
    /* The length is little-endian, and has 2 bytes in version 1 and 4 in later versions. */
    size_t header_offset = HEADER_LENGTH_OFFSET + (version == 1 ? 2 : 4);
    size_t header_length = 0;
    for (size_t i = header_offset; i-- > HEADER_LENGTH_OFFSET;)
        header_length = header_length << 8 | preamble[i];
    size_t data_offset = header_offset + header_length;
    if (header_length > MAX_HEADER_LENGTH || data_offset > range.size)
        return pb_fail_invalid_input(
            error, "its .npy header of %zu bytes is truncated, or exceeds the limit of %zu",
            header_length, MAX_HEADER_LENGTH);
    PB_AUTO char *header = pb_allocate_zeroed(header_length + 1, 1);
    pb_read_at(range.fd, range.offset + header_offset, header, header_length);
    const char *order = find_header_value(header, "fortran_order");
    pb_tensor tensor = {.name = name,
                        .is_fortran_order = pb_starts_with(order, "True"),
                        .fd = range.fd,
                        .offset = range.offset + data_offset};
    if (!parse_type(header, &tensor, error))
        return false;
    tensor.column_count = tensor.type->component_count;
    if (!parse_shape(pool, header, &tensor) ||
        (!tensor.is_fortran_order && !pb_starts_with(order, "False")))
        return pb_fail_invalid_input(error,
                                     "its .npy header has a malformed shape or fortran_order");
    return pb_add_tensor(pool, tensor, range.size - data_offset, file, error);
}
