/* A parallel loop for the pairbench process. It avoids OpenMP, whose threads spin when idle and
 * whose environment variables are meant for the timed programs. */
#ifndef PB_BASE_PARALLEL_H
#define PB_BASE_PARALLEL_H

#include <stddef.h>

/* Calls `process_item` on each of `count` items of `item_size` bytes, and returns when all are
 * done. Uses at most `max_threads` threads, including the caller's, and fewer if they cannot be
 * created. */
void pb_for_each_in_parallel(void *items, size_t count, size_t item_size,
                             void (*process_item)(void *item), int max_threads);

#endif
