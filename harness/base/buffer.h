/* Reusable host memory whose size depends on the input, so that a failed allocation is an error. */
#ifndef PB_BASE_BUFFER_H
#define PB_BASE_BUFFER_H

#include "harness/base/error.h"

#include <stddef.h>

/* Initialize with zeros. The owner frees `data`. */
typedef struct {
    void *data;
    size_t size; /* allocated bytes */
} pb_buffer;

/* Returns storage for `count` items, aligned for any SIMD type, or nullptr if memory is
 * exhausted. If `buffer` has to grow, its contents are lost. */
void *pb_reserve_buffer(pb_buffer *buffer, size_t count, size_t item_size);

/* Sets `error` after a failed allocation, and evaluates to false. */
#define pb_fail_out_of_memory(error) pb_fail(error, "not enough memory for input of this size")

#endif
