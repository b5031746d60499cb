/* The CUPTI collector, against a mock of CUPTI. */
#include "harness/runtime/cupti/collector.h"
#include "harness/runtime/cupti/device_launches.h"
#include "tests/unit/check.h"

enum { BUFFER_SIZE = 4096, CUPTI_13 = 130000, NO_MORE_RECORDS = 12 };

static struct {
    pb_cupti_callback *launch_callback;
    pb_buffer_request_callback *request_buffer;
    pb_buffer_complete_callback *complete_buffer;
    int enabled_callback_count, enabled_kind_count;
    size_t dropped_count;
    uint64_t consumed_ns;
} mock_cupti;

static unsigned register_callbacks(pb_buffer_request_callback *request,
                                   pb_buffer_complete_callback *complete) {
    mock_cupti.request_buffer = request;
    mock_cupti.complete_buffer = complete;
    return 0;
}

static unsigned get_version(uint32_t *version) {
    *version = CUPTI_13;
    return 0;
}

static unsigned subscribe(struct CUpti_Subscriber_st **, pb_cupti_callback *callback, void *) {
    mock_cupti.launch_callback = callback;
    return 0;
}

static unsigned enable_callback(uint32_t, struct CUpti_Subscriber_st *, unsigned, uint32_t) {
    mock_cupti.enabled_callback_count++;
    return 0;
}

static unsigned enable_kind(unsigned) {
    mock_cupti.enabled_kind_count++;
    return 0;
}

/* Delivers two kernels, of 100 ns and 20 ns. */
static unsigned flush_records(uint32_t) {
    const pb_cupti_activity records[] = {{.kind = PB_CUPTI_KERNEL, .start = 100, .end = 200},
                                         {.kind = PB_CUPTI_KERNEL, .start = 300, .end = 320}};
    uint8_t *buffer;
    size_t size, max_records;
    mock_cupti.request_buffer(&buffer, &size, &max_records);
    assert_int_equal(size, BUFFER_SIZE);
    memcpy(buffer, records, sizeof records);
    mock_cupti.complete_buffer(nullptr, 0, buffer, size, sizeof records);
    return 0;
}

static unsigned get_dropped_count(pb_cuda_context, uint32_t, size_t *count) {
    *count = mock_cupti.dropped_count;
    return 0;
}

static unsigned get_next_record(uint8_t *buffer, size_t valid_size, pb_cupti_activity **record) {
    *record = *record ? *record + 1 : (pb_cupti_activity *)buffer;
    return (uint8_t *)*record < buffer + valid_size ? 0 : NO_MORE_RECORDS;
}

static bool consume_record(const pb_cupti_activity *record) {
    mock_cupti.consumed_ns += record->end - record->start;
    return true;
}

static void announce_resource(uint32_t id, void *descriptor) {
    mock_cupti.launch_callback(nullptr, PB_CUPTI_RESOURCE_DOMAIN, id,
                               &(pb_cupti_resource){.descriptor = descriptor});
}

static pb_collector_status get_status(void) {
    pb_collector_status status = pb_lock_collector();
    pb_unlock_collector();
    return status;
}

/* A process has one collector, which cannot be reset, so this is one sequence. */
TEST(collector_starts_once_delivers_records_and_reports_gaps) {
    pb_record_consumer consumer = {.cupti = {.cuptiActivityRegisterCallbacks = register_callbacks,
                                             .cuptiGetVersion = get_version,
                                             .cuptiSubscribe = subscribe,
                                             .cuptiEnableCallback = enable_callback,
                                             .cuptiActivityEnable = enable_kind,
                                             .cuptiActivityFlushAll = flush_records,
                                             .cuptiActivityGetNumDroppedRecords = get_dropped_count,
                                             .cuptiActivityGetNextRecord = get_next_record},
                                   .buffer_size = BUFFER_SIZE,
                                   .consume_record = consume_record};
    assert_int_equal(pb_subscribe_collector(&consumer), 0);
    assert_int_equal(mock_cupti.enabled_callback_count, PB_LAUNCH_CALLBACK_COUNT);

    announce_resource(PB_CUPTI_GRAPH_NODE_CREATED, &(pb_cupti_graph){.node_type = 0});
    assert_int_equal(mock_cupti.enabled_kind_count, 0);
    announce_resource(PB_CUPTI_GRAPH_NODE_CREATED,
                      &(pb_cupti_graph){.node_type = PB_CU_CONDITIONAL_NODE});
    assert_int_equal(mock_cupti.enabled_kind_count, 4);
    assert_int_equal(pb_start_recording(), 0);
    assert_int_equal(mock_cupti.enabled_kind_count, 4);

    assert_true(pb_flush_collector());
    assert_int_equal(mock_cupti.consumed_ns, 120);
    assert_false(get_status().has_lost_records);
    assert_null(get_status().untraceable_work);

    mock_cupti.dropped_count = 1;
    assert_true(pb_flush_collector());
    assert_true(get_status().has_lost_records);

    const char cubin[] = "cudaLaunchDevice";
    announce_resource(PB_CUPTI_MODULE_LOADED,
                      &(pb_cupti_module){.cubin_size = sizeof cubin, .cubin = cubin});
    assert_contains(get_status().untraceable_work, "launched from the device");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collector_starts_once_delivers_records_and_reports_gaps)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
