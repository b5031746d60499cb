/* The safetensors format: a length, a JSON header, and little-endian data in C order. */
#include "harness/base/codec.h"
#include "harness/parity/tensors/formats.h"

#include <endian.h>
#include <stdint.h>

typedef struct {
    const char *name, *dtype;
    PB_LIST(int64_t) shape, data_offsets;
} header_entry;

#define PB_STRUCT header_entry
static const pb_type_descriptor header_descriptor = PB_MAP_OF(
    PB_RECORD_OF(PB_REQUIRED("dtype", dtype, pb_as_string),
                 PB_REQUIRED("shape", shape, PB_LIST_OF(pb_as_count, .maximum = PB_MAX_RANK)),
                 PB_REQUIRED("data_offsets", data_offsets,
                             PB_LIST_OF(pb_as_count, .minimum = 2, .maximum = 2))));

static bool add_entry(pb_pool *pool, const header_entry *entry, pb_file_range data,
                      pb_tensor_file *file, pb_error *error) {
    size_t begin = (size_t)entry->data_offsets.items[0];
    size_t end = (size_t)entry->data_offsets.items[1];
    pb_tensor tensor = {.name = entry->name,
                        .type = pb_element_types,
                        .is_byte_swapped = htole16(1) != 1,
                        .fd = data.fd,
                        .offset = data.offset + begin};
    while (tensor.type->name && !pb_strings_equal(tensor.type->safetensors_name, entry->dtype))
        tensor.type++;
    if (!tensor.type->name)
        return pb_fail_invalid_input(error, "its type %.20s is not a supported numeric type",
                                     pb_sanitize_text(entry->dtype).text);
    if (begin > end || end > data.size)
        return pb_fail_invalid_input(error,
                                     "its data_offsets [%zu, %zu] are not a range in the %zu bytes "
                                     "of data; the file may be truncated",
                                     begin, end, data.size);
    tensor.column_count = tensor.type->component_count;
    PB_EACH (extent, entry->shape)
        pb_push(pool, tensor.shape, (size_t)*extent);
    /* The header counts 4-bit values, and pb_tensor counts the bytes that hold pairs of them. */
    if (tensor.type->is_packed_pair) {
        size_t *last_extent =
            tensor.shape.count ? &tensor.shape.items[tensor.shape.count - 1] : nullptr;
        if (!last_extent || *last_extent % 2)
            return pb_fail_invalid_input(
                error, "its type is %s, so its last dimension must be even", entry->dtype);
        *last_extent /= 2;
    }
    return pb_add_tensor(pool, tensor, end - begin, file, error);
}

bool pb_read_safetensors(pb_pool *pool, pb_file_range range, pb_tensor_file *file,
                         pb_error *error) {
    uint64_t length = 0;
    pb_read_at(range.fd, 0, &length, sizeof length);
    length = le64toh(length);
    if (length > PB_MAX_JSON_BYTES || sizeof length + length > range.size)
        return pb_fail_invalid_input(
            error, "its safetensors header of %zu bytes is truncated, or exceeds the limit of %d",
            (size_t)length, PB_MAX_JSON_BYTES);
    PB_AUTO char *text = pb_allocate_zeroed(length + 1, 1);
    pb_read_at(range.fd, sizeof length, text, length);
    json_auto_t *header = pb_json_parse("its safetensors header", text, length, error);
    if (!header)
        return false;
    const char *key;
    json_t *value;
    json_object_foreach (json_object_get(header, "__metadata__"), key, value)
        if (json_is_string(value))
            pb_push(pool, file->metadata,
                    {pb_pool_strdup(pool, key), pb_pool_strdup(pool, json_string_value(value))});
    json_object_del(header, "__metadata__");
    PB_LIST(header_entry) entries;
    if (!pb_decode_or_fail(&header_descriptor, header, &entries, pool, "its safetensors header",
                           error))
        return false;
    pb_file_range data = {.fd = range.fd,
                          .offset = sizeof length + length,
                          .size = range.size - sizeof length - length};
    PB_EACH (entry, entries)
        if (!add_entry(pool, entry, data, file, error))
            return pb_add_error_context(error, "%s", pb_sanitize_text(entry->name).text);
    return true;
}
