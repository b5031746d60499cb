/* Tensor files. Only the headers are loaded; the data is read on demand, a range of rows at a time.
 */
#ifndef PB_PARITY_TENSORS_TENSOR_H
#define PB_PARITY_TENSORS_TENSOR_H

#include "harness/base/pool.h"
#include "harness/parity/tensors/elements.h"

enum { PB_MAX_RANK = 64, PB_MAX_TENSORS = 10000, PB_MAX_COLUMNS = 64 };

/* A row is one element of a tensor, or one row of a self-verifying program's array. Row indices are
 * in C (row-major) order unless a function says otherwise. */
typedef struct {
    const char *name; /* nullptr for the one tensor of a .npy file */
    const pb_element_type *type;
    PB_LIST(size_t) shape;
    size_t column_count;   /* stored values in a row */
    size_t row_count;      /* the product of `shape` */
    bool is_byte_swapped;  /* the file is not in native byte order */
    bool is_fortran_order; /* the first index varies fastest in the file */
    int fd;                /* owned by the pb_tensor_file */
    size_t offset;         /* of the data in that file, in bytes */
} pb_tensor;

/* Zero-initialize it, and call pb_close_tensor_file even if opening fails. Its lists belong to the
 * pool that it was opened with. */
typedef struct {
    PB_LIST(pb_tensor) tensors; /* sorted by name */
    pb_entries metadata;        /* of a safetensors file */
    PB_LIST(int) fds;
} pb_tensor_file;

/* Reads the headers of the .npy, .npz or .safetensors file at `path` into `file`. The format is
 * detected from the content. Compressed members are extracted to an unlinked file in
 * `temporary_directory`. Fails if the file is unreadable, malformed or unsupported. */
[[nodiscard]] bool pb_open_tensor_file(pb_pool *pool, const char *path,
                                       const char *temporary_directory, pb_tensor_file *file,
                                       pb_error *error);
/* Opens the headerless file of packed rows at `path`, and appends `tensor` to `file`. The caller
 * sets its name, type, shape and column count. Fails if the file is unreadable or has another size.
 */
[[nodiscard]] bool pb_open_raw_array(pb_pool *pool, const char *path, pb_tensor tensor,
                                     pb_tensor_file *file, pb_error *error);
/* Closes the descriptors of `file`, which invalidates its tensors, and zeroes it. */
void pb_close_tensor_file(pb_tensor_file *file);

static inline size_t pb_get_row_bytes(const pb_tensor *tensor) {
    return tensor->column_count * tensor->type->size;
}

/* Reads `row_count` rows into `buffer`, in native byte order. `first_row` is an index in the file's
 * own order, C or Fortran. Returns false on a read error or end of file. */
bool pb_read_rows(const pb_tensor *tensor, size_t first_row, size_t row_count, void *buffer);
/* Converts the index `row` from Fortran to C order if `from_fortran`, and otherwise from C to
 * Fortran order. */
size_t pb_convert_row_order(const pb_tensor *tensor, size_t row, bool from_fortran);

/* Returns the type and shape, such as "float32[3, 4]". `pool` owns this and the next two results.
 */
char *pb_format_tensor_type(pb_pool *pool, const pb_tensor *tensor);
/* Returns the coordinates of `row`, such as "(2, 1)". */
char *pb_format_index(pb_pool *pool, const pb_tensor *tensor, size_t row);
/* Returns the values of `row`, such as "0.5 -1". Returns nullptr and sets `error` on a read error.
 */
char *pb_format_row(pb_pool *pool, const pb_tensor *tensor, size_t row, pb_error *error);

#endif
