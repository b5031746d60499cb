#include "harness/parity/tensors/tensor.h"

#include "harness/base/files.h"
#include "harness/parity/tensors/formats.h"

#include <string.h>
#include <unistd.h>

bool pb_read_at(int fd, size_t offset, void *data, size_t size) {
    for (size_t total_read = 0; total_read < size;) {
        ssize_t bytes_read =
            pread(fd, (char *)data + total_read, size - total_read, (off_t)(offset + total_read));
        if (bytes_read <= 0)
            return false;
        total_read += (size_t)bytes_read;
    }
    return true;
}

bool pb_add_tensor(pb_pool *pool, pb_tensor tensor, size_t data_size, pb_tensor_file *file,
                   pb_error *error) {
    size_t expected_size = pb_get_row_bytes(&tensor);
    bool overflows = false;
    PB_EACH (extent, tensor.shape)
        overflows |= __builtin_mul_overflow(expected_size, *extent, &expected_size);
    if (overflows || expected_size != data_size)
        return pb_fail_invalid_input(
            error, "it has %zu bytes of data, which is not the size of a tensor of type %s",
            data_size, pb_format_tensor_type(pool, &tensor));
    if (file->tensors.count == PB_MAX_TENSORS)
        return pb_fail_invalid_input(error, "the file has more than %d tensors", PB_MAX_TENSORS);
    tensor.row_count = data_size / pb_get_row_bytes(&tensor);
    pb_push(pool, file->tensors, tensor);
    return true;
}

static int open_file(pb_pool *pool, const char *path, size_t *size, pb_tensor_file *file,
                     pb_error *error) {
    int fd = pb_open_file(path, size, error);
    if (fd >= 0)
        pb_push(pool, file->fds, fd);
    return fd;
}

bool pb_open_raw_array(pb_pool *pool, const char *path, pb_tensor tensor, pb_tensor_file *file,
                       pb_error *error) {
    size_t size;
    tensor.fd = open_file(pool, path, &size, file, error);
    if (tensor.fd < 0)
        return false;
    return pb_add_tensor(pool, tensor, size, file, error);
}

static bool read_headers(pb_pool *pool, pb_file_range range, const char *temporary_directory,
                         pb_tensor_file *file, pb_error *error) {
    char signature[9] = "";
    pb_read_at(range.fd, 0, signature,
               range.size < sizeof signature ? range.size : sizeof signature);
    if (memcmp(signature, PB_NUMPY_MAGIC, strlen(PB_NUMPY_MAGIC)) == 0)
        return pb_read_npy(pool, range, nullptr, file, error);
    /* A safetensors file starts with a small 64-bit little-endian length and a JSON object. */
    if (signature[8] == '{' && !signature[7])
        return pb_read_safetensors(pool, range, file, error);
    if (memcmp(signature, "PK", 2) == 0)
        return pb_read_npz(pool, range.fd, temporary_directory, file, error);
    if (*signature == '\x80') /* the PROTO opcode of a pickle */
        return pb_fail_invalid_input(error, PB_PICKLE_MESSAGE);
    return pb_fail_invalid_input(error, "it is not a .npy, .npz or .safetensors file");
}

bool pb_open_tensor_file(pb_pool *pool, const char *path, const char *temporary_directory,
                         pb_tensor_file *file, pb_error *error) {
    pb_file_range range = {0};
    range.fd = open_file(pool, path, &range.size, file, error);
    if (range.fd < 0 || !read_headers(pool, range, temporary_directory, file, error))
        return false;
    /* Sorting drops duplicate names. A single tensor may have a nullptr name, and is not sorted. */
    size_t tensor_count = file->tensors.count;
    if (tensor_count > 1 && pb_sort_unique(file->tensors) != tensor_count)
        return pb_fail_invalid_input(error, "two of its tensors have the same name");
    return true;
}

void pb_close_tensor_file(pb_tensor_file *file) {
    PB_EACH (fd, file->fds)
        close(*fd);
    *file = (pb_tensor_file){0};
}

bool pb_read_rows(const pb_tensor *tensor, size_t first_row, size_t row_count, void *buffer) {
    size_t row_bytes = pb_get_row_bytes(tensor);
    if (!pb_read_at(tensor->fd, tensor->offset + first_row * row_bytes, buffer,
                    row_count * row_bytes))
        return false;
    if (tensor->is_byte_swapped)
        pb_swap_bytes(tensor->type, buffer, row_count * tensor->column_count);
    return true;
}

size_t pb_convert_row_order(const pb_tensor *tensor, size_t row, bool from_fortran) {
    size_t converted_row = 0;
    size_t rank = tensor->shape.count;
    for (size_t i = 0; i < rank; i++) {
        size_t extent = tensor->shape.items[from_fortran ? i : rank - 1 - i];
        converted_row = converted_row * extent + row % extent;
        row /= extent;
    }
    return converted_row;
}

char *pb_format_tensor_type(pb_pool *pool, const pb_tensor *tensor) {
    pb_strings extents = {0};
    PB_EACH (extent, tensor->shape)
        pb_push(pool, extents, pb_pool_sprintf(pool, "%zu", *extent));
    return pb_pool_sprintf(pool, "%s[%s]", tensor->type->name,
                           extents.count ? pb_join_strings(pool, extents, ", ") : "");
}

char *pb_format_index(pb_pool *pool, const pb_tensor *tensor, size_t row) {
    pb_strings coordinates = {0};
    size_t stride = tensor->row_count;
    PB_EACH (extent, tensor->shape) {
        stride /= *extent;
        pb_push(pool, coordinates, pb_pool_sprintf(pool, "%zu", row / stride % *extent));
    }
    return pb_pool_sprintf(pool, coordinates.count == 1 ? "%s" : "(%s)",
                           coordinates.count ? pb_join_strings(pool, coordinates, ", ") : "");
}

char *pb_format_row(pb_pool *pool, const pb_tensor *tensor, size_t row, pb_error *error) {
    PB_AUTO char *values = pb_allocate_zeroed(1, pb_get_row_bytes(tensor));
    if (!pb_read_rows(tensor,
                      tensor->is_fortran_order ? pb_convert_row_order(tensor, row, false) : row, 1,
                      values)) {
        pb_error_set(error, PB_FAILED, PB_TRUNCATED_MESSAGE);
        return nullptr;
    }
    char *text = nullptr;
    for (size_t i = 0; i < tensor->column_count; i++) {
        PB_AUTO char *value = pb_format_value(tensor->type, values + i * tensor->type->size);
        pb_append_format(&text, "%s%s", i ? " " : "", value);
    }
    return pb_pool_adopt(pool, text);
}
