#include "harness/base/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>

constexpr size_t CACHE_LINE_BYTES = 64;
constexpr size_t HUGE_PAGE_BYTES = 2 << 20;

void *pb_reserve_buffer(pb_buffer *buffer, size_t count, size_t item_size) {
    size_t size = (count ? count : 1) * item_size;
    if (buffer->size >= size)
        return buffer->data;
    free(buffer->data);
    *buffer = (pb_buffer){0};
    size_t alignment = size >= HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES;
    size = (size + alignment - 1) / alignment * alignment;
    buffer->data = aligned_alloc(alignment, size);
    buffer->size = buffer->data ? size : 0;
    /* A fresh process would otherwise spend much of its time on page faults. */
    if (buffer->data && alignment == HUGE_PAGE_BYTES)
        madvise(buffer->data, size, MADV_HUGEPAGE);
    return buffer->data;
}
