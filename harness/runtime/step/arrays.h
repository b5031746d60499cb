/* Lists, checksums, copies and saves a program's arrays, in host or device memory. */
#ifndef PB_RUNTIME_STEP_ARRAYS_H
#define PB_RUNTIME_STEP_ARRAYS_H

#include "harness/base/pool.h"
#include "harness/parity/tensors/elements.h"
#include "harness/runtime/step/device.h"
#include "harness/runtime/worker/pairbench.h"

/* A contiguous range of memory. */
typedef struct {
    char *start;
    size_t size;
    pb_device *device; /* nullptr for host memory */
} pb_span;

/* An input or output that the program listed: an array, or a value that has only a description. */
typedef struct {
    const char *name;
    const pb_element_type *type;     /* nullptr for a value without data */
    PB_LIST(int64_t) shape, strides; /* strides are in bytes, and absent if it is contiguous */
    pb_span span;                    /* from its lowest address to its highest */
    size_t first_element_offset;     /* in `span`; nonzero only with negative strides */
    size_t packed_size;              /* of its elements, in bytes */
    uint64_t checksum;               /* 0 until a caller computes it */
    uint64_t signature;              /* a hash of its type, shape, strides and description */
    const char *description;         /* nullptr unless it is a value without data */
    const char *properties;          /* reported and not compared; nullptr if there are none */
    bool is_copy;                    /* as in pairbench_array */
} pb_step_array;
typedef PB_LIST(pb_step_array) pb_step_arrays; /* sorted by name */

typedef const char *pb_list_callback(void *self, pairbench_list *list);
/* Sets `arrays` to what `callback` lists for `self`; a nullptr `callback` lists nothing. `pool`
 * owns the list, and the program still owns the data. Fails if the callback does, or if an array is
 * invalid or has a duplicate name. */
bool pb_list_arrays(pb_pool *pool, pb_list_callback *callback, void *self, pb_step_arrays *arrays,
                    pb_error *error);

/* Adds a property to each of `results` that is not contiguous, or that shares memory with one of
 * `inputs` or with an earlier result. */
void pb_annotate_layouts(pb_pool *pool, pb_step_arrays results, pb_step_arrays inputs);

/* Sets `*sum` to the checksum of all of `span`. Fails only if device memory cannot be read. */
bool pb_compute_checksum(pb_span span, uint64_t *sum, pb_error *error);
/* Like pb_compute_checksum, but to be fast it reads only a few samples of a large host span. */
bool pb_compute_sampled_checksum(pb_span span, uint64_t *sum, pb_error *error);
/* Sets the checksum of each of `arrays`, by pb_compute_checksum. */
bool pb_compute_checksums(pb_step_arrays arrays, pb_error *error);

/* Allocates `copy` on the device of `span`, or on the host if that device is full, and fills it.
 * The caller frees `copy` with pb_free_span, even on failure. */
bool pb_duplicate_span(pb_span span, pb_span *copy, pb_error *error);
void pb_free_span(pb_span copy);
/* Copies `from` to `to`, which has the same size. Fails only if a device copy does. */
bool pb_copy_span(pb_span to, pb_span from, pb_error *error);

/* Writes `arrays` to `path` as safetensors, with descriptions and properties in the metadata. */
bool pb_save_arrays(const char *path, pb_step_arrays arrays, pb_error *error);

#endif
