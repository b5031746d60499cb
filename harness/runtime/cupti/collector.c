#include "harness/runtime/cupti/collector.h"

#include "harness/runtime/cupti/device_launches.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { RECORD_ALIGNMENT = 8 };

static struct {
    pb_record_consumer consumer;
    atomic_bool is_recording;
    pthread_mutex_t lock; /* for `status` and the consumer's state */
    pb_collector_status status;
} collector = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const pb_cupti_table *const cupti = &collector.consumer.cupti;

pb_collector_status pb_lock_collector(void) {
    pthread_mutex_lock(&collector.lock);
    return collector.status;
}

void pb_unlock_collector(void) {
    pthread_mutex_unlock(&collector.lock);
}

static void provide_buffer(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = aligned_alloc(RECORD_ALIGNMENT, collector.consumer.buffer_size);
    *size = *buffer ? collector.consumer.buffer_size : 0;
    *max_records = 0;
}

static void read_buffer(pb_cuda_context context, uint32_t stream, uint8_t *buffer,
                        [[maybe_unused]] size_t size, size_t valid_size) {
    pb_lock_collector();
    pb_cupti_activity *record = nullptr;
    while (cupti->cuptiActivityGetNextRecord(buffer, valid_size, &record) == 0)
        if (!collector.consumer.consume_record(record))
            collector.status.has_lost_records = true;
    size_t dropped_count = 0;
    if (cupti->cuptiActivityGetNumDroppedRecords(context, stream, &dropped_count) != 0 ||
        dropped_count)
        collector.status.has_lost_records = true;
    pb_unlock_collector();
    free(buffer);
}

unsigned pb_start_recording(void) {
    if (collector.is_recording)
        return 0;
    unsigned status = cupti->cuptiActivityRegisterCallbacks(provide_buffer, read_buffer);
    const unsigned kinds[] = {PB_CUPTI_KERNEL, PB_CUPTI_COPY, PB_CUPTI_MEMSET, PB_CUPTI_PEER_COPY};
    for (size_t i = 0; status == 0 && i < sizeof kinds / sizeof *kinds; i++)
        status = cupti->cuptiActivityEnable(kinds[i]);
    collector.is_recording = status == 0;
    return status;
}

static void check_launch([[maybe_unused]] void *user_data, unsigned domain, uint32_t id,
                         const void *data) {
    pb_callback_id callback = {.domain = domain, .id = id};
    uint32_t version = 0;
    cupti->cuptiGetVersion(&version);
    const char *reason = pb_find_untraceable_work(callback, data, version);
    if (!reason && pb_is_conditional_node(callback, data) && pb_start_recording() != 0)
        reason = "CUPTI did not start before a graph with a conditional node was instantiated";
    if (!reason)
        return;
    if (!pb_lock_collector().untraceable_work)
        collector.status.untraceable_work = reason;
    pb_unlock_collector();
}

unsigned pb_subscribe_collector(const pb_record_consumer *consumer) {
    collector.consumer = *consumer;
    struct CUpti_Subscriber_st *subscriber = nullptr;
    unsigned status = cupti->cuptiSubscribe(&subscriber, check_launch, nullptr);
    for (int i = 0; status == 0 && i < PB_LAUNCH_CALLBACK_COUNT; i++)
        status = cupti->cuptiEnableCallback(1, subscriber, pb_launch_callbacks[i].domain,
                                            pb_launch_callbacks[i].id);
    return status;
}

bool pb_flush_collector(void) {
    return cupti->cuptiActivityFlushAll(PB_CUPTI_FORCED) == 0;
}
