/* Writes arrays as safetensors, contiguous in C order, from any strides and from host or device
 * memory. */
#include "harness/runtime/step/arrays.h"

#include <endian.h>
#include <string.h>

enum { CHUNK_BYTES = 1 << 22 };

/* Safetensors has no complex128, which becomes F64 with an extra last axis of extent 2. For a type
 * that packs several values into an element, the format's shape counts values. */
static void write_header_entry(FILE *json, const pb_step_array *array, size_t offset) {
    const char *type = array->type->safetensors_name;
    bool is_complex128 = !type && array->type->component_count > 1;
    if (!type)
        type = is_complex128 ? "F64" : "U8";
    fprintf(json, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[", array->name, type);
    for (size_t axis = 0; axis < array->shape.count; axis++) {
        int64_t packing =
            axis + 1 == array->shape.count ? (int64_t)pb_get_packing_factor(array->type) : 1;
        fprintf(json, "%s%ld", axis ? "," : "", array->shape.items[axis] * packing);
    }
    if (is_complex128 || (array->type->is_packed_pair && !array->shape.count))
        fputs(array->shape.count ? ",2" : "2", json);
    fprintf(json, "],\"data_offsets\":[%zu,%zu]}", offset, offset + array->packed_size);
}

static void write_metadata(FILE *json, pb_step_arrays arrays) {
    fputs("\"__metadata__\":{\"writer\":\"pairbench\"", json);
    PB_EACH (array, arrays) {
        if (array->description)
            fprintf(json, ",\"" PB_DESCRIPTION_PREFIX "%s\":\"%s\"", array->name,
                    array->description);
        if (array->properties)
            fprintf(json, ",\"" PB_PROPERTY_PREFIX "%s\":\"%s\"", array->name, array->properties);
    }
    fputc('}', json);
}

static void write_header(FILE *file, pb_step_arrays arrays) {
    PB_AUTO char *header = nullptr;
    size_t length = 0, offset = 0;
    FILE *json = open_memstream(&header, &length);
    fputc('{', json);
    write_metadata(json, arrays);
    PB_EACH (array, arrays) {
        if (!array->description)
            write_header_entry(json, array, offset);
        offset += array->packed_size;
    }
    fputc('}', json);
    fclose(json);
    fwrite(&(uint64_t){htole64(length)}, sizeof(uint64_t), 1, file);
    fwrite(header, 1, length, file);
}

static bool write_contiguous(FILE *file, pb_span span, pb_error *error) {
    PB_AUTO char *chunk = span.device ? pb_allocate_zeroed(CHUNK_BYTES, 1) : nullptr;
    for (size_t offset = 0; offset < span.size; offset += CHUNK_BYTES) {
        size_t size = span.size - offset < CHUNK_BYTES ? span.size - offset : CHUNK_BYTES;
        if (chunk && !pb_device_copy(span.device, chunk, span.start + offset, size, error))
            return false;
        fwrite(chunk ? chunk : span.start + offset, 1, size, file);
    }
    return true;
}

/* Writes, in C order, the subarray at `start` that consists of `axis` and the later axes. */
static void write_axis(FILE *file, const pb_step_array *array, const char *start, size_t axis) {
    size_t size = (size_t)array->type->size * array->type->component_count;
    int64_t extent = array->shape.items[axis], stride = array->strides.items[axis];
    bool is_last_axis = axis + 1 == array->shape.count;
    if (is_last_axis && stride == (int64_t)size) {
        fwrite_unlocked(start, size, (size_t)extent, file);
        return;
    }
    for (int64_t i = 0; i < extent; i++)
        if (is_last_axis)
            fwrite_unlocked(start + i * stride, size, 1, file);
        else
            write_axis(file, array, start + i * stride, axis + 1);
}

static bool write_strided(FILE *file, const pb_step_array *array, pb_error *error) {
    pb_span span = array->span;
    PB_AUTO char *copy = span.device ? malloc(span.size) : nullptr;
    if (span.device && !copy)
        return pb_fail(error, "ran out of memory for a copy of %s", array->name);
    if (copy && !pb_device_copy(span.device, copy, span.start, span.size, error))
        return false;
    write_axis(file, array, (copy ? copy : span.start) + array->first_element_offset, 0);
    return true;
}

bool pb_save_arrays(const char *path, pb_step_arrays arrays, pb_error *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        return pb_fail(error, "cannot save its outputs to %s: %m", path);
    PB_AUTO char *buffer = pb_allocate_zeroed(CHUNK_BYTES, 1);
    setvbuf(file, buffer, _IOFBF, CHUNK_BYTES);
    write_header(file, arrays);
    bool ok = true;
    PB_EACH (array, arrays)
        if (ok && array->packed_size)
            ok = array->strides.count ? write_strided(file, array, error)
                                      : write_contiguous(file, array->span, error);
    bool is_written = !ferror(file);
    if (fclose(file) != 0 || !is_written)
        return pb_fail(error, "cannot save its outputs to %s: %m", path);
    return ok;
}
