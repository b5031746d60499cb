#include "harness/base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

constexpr int MAX_THREADS = 64;

typedef struct {
    char *items;
    size_t count, item_size;
    void (*process_item)(void *item);
    atomic_size_t next_index;
} work_queue;

static void *drain_queue(void *argument) {
    work_queue *queue = argument;
    for (size_t index; (index = queue->next_index++) < queue->count;)
        queue->process_item(queue->items + index * queue->item_size);
    return nullptr;
}

void pb_for_each_in_parallel(void *items, size_t count, size_t item_size,
                             void (*process_item)(void *item), int max_threads) {
    work_queue queue = {
        .items = items, .count = count, .item_size = item_size, .process_item = process_item};
    pthread_t threads[MAX_THREADS];
    int started_count = 0;
    while (started_count + 1 < max_threads && (size_t)started_count + 1 < count &&
           started_count < MAX_THREADS &&
           pthread_create(&threads[started_count], nullptr, drain_queue, &queue) == 0)
        started_count++;
    drain_queue(&queue);
    while (started_count)
        pthread_join(threads[--started_count], nullptr);
}
