/* The readers of the tensor file formats. Only this directory includes this header. */
#ifndef PB_PARITY_TENSORS_FORMATS_H
#define PB_PARITY_TENSORS_FORMATS_H

#include "harness/parity/tensors/tensor.h"

#define PB_NUMPY_MAGIC "\x93NUMPY"
#define PB_PICKLE_MESSAGE                                                                          \
    "it holds a pickle, which could run code and is never loaded; save plain arrays with "         \
    "numpy.save or safetensors"
#define PB_TRUNCATED_MESSAGE "a tensor file was truncated while it was being read"

/* A byte range of an open file. */
typedef struct {
    int fd;
    size_t offset, size;
} pb_file_range;

/* Each reader parses the headers and appends the tensors to `file`, allocating from `pool`. It
 * fails with PB_INVALID_INPUT if the input is malformed or unsupported, and never closes the input.
 */

/* Reads the one tensor in `range`, and names it `name`, which may be nullptr. */
[[nodiscard]] bool pb_read_npy(pb_pool *pool, pb_file_range range, const char *name,
                               pb_tensor_file *file, pb_error *error);
/* Reads every member of the zip file `fd`. Compressed members are extracted to an unlinked file in
 * `temporary_directory`, which `file` owns; failure to create it is PB_FAILED. */
[[nodiscard]] bool pb_read_npz(pb_pool *pool, int fd, const char *temporary_directory,
                               pb_tensor_file *file, pb_error *error);
/* Reads every tensor and the metadata. `range` must be a whole file. */
[[nodiscard]] bool pb_read_safetensors(pb_pool *pool, pb_file_range range, pb_tensor_file *file,
                                       pb_error *error);

/* Computes the row count of `tensor`, whose other fields the caller sets, and appends it to `file`.
 * Fails if its size is not exactly `data_size` bytes, or if `file` has PB_MAX_TENSORS tensors. */
[[nodiscard]] bool pb_add_tensor(pb_pool *pool, pb_tensor tensor, size_t data_size,
                                 pb_tensor_file *file, pb_error *error);
/* Reads exactly `size` bytes at `offset` into `data`. Returns false on an error or end of file. */
bool pb_read_at(int fd, size_t offset, void *data, size_t size);

#endif
