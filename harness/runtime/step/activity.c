#include "harness/runtime/step/activity.h"

#include "harness/base/select.h"
#include "harness/base/text.h"
#include "harness/runtime/cupti/collector.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { BUFFER_SIZE = 1 << 16, OLDEST_RELEASE = 11, NEWEST_RELEASE = 15 };

typedef struct {
    int64_t start, end; /* in nanoseconds; `start` comes first, as the sort key */
} interval;

static bool has_subscribed;
static pb_error subscription_error = {.status = PB_FAILED,
                                      .text =
                                          "started CUDA without CUDA_INJECTION64_PATH, which "
                                          "kernel time needs; leave that variable to pairbench"};

/* The work since the last collection. It is guarded by the collector's lock. */
static struct {
    interval *intervals;
    size_t count, capacity;
    int64_t launch_count;
} records;

static bool add_interval(const pb_cupti_activity *record) {
    uint32_t kind = record->kind;
    if (kind != PB_CUPTI_KERNEL && kind != PB_CUPTI_COPY && kind != PB_CUPTI_MEMSET &&
        kind != PB_CUPTI_PEER_COPY)
        return true;
    records.launch_count += kind == PB_CUPTI_KERNEL;
    records.intervals = pb_grow_array(records.intervals, &records.capacity, records.count,
                                      sizeof *records.intervals);
    records.intervals[records.count++] =
        (interval){.start = (int64_t)record->start, .end = (int64_t)record->end};
    return record->end && record->end >= record->start;
}

/* A process can use only one CUPTI, so one that the program has already loaded takes precedence. */
static void *open_cupti(void) {
    void *library = nullptr;
    for (int release = NEWEST_RELEASE; !library && release >= OLDEST_RELEASE; release--) {
        PB_AUTO char *name = pb_heap_sprintf("libcupti.so.%d", release);
        library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    }
    const char *toolkit = getenv("CUDA_HOME") ? getenv("CUDA_HOME") : "/usr/local/cuda";
    PB_AUTO char *toolkit_path = pb_heap_sprintf("%s/lib64/libcupti.so", toolkit);
    PB_AUTO char *extras_path = pb_heap_sprintf("%s/extras/CUPTI/lib64/libcupti.so", toolkit);
    const char *paths[] = {getenv(PB_ENV_CUPTI), "libcupti.so", toolkit_path, extras_path};
    for (size_t i = 0; !library && i < PB_COUNT(paths); i++)
        library = paths[i] ? dlopen(paths[i], RTLD_LAZY) : nullptr;
    return library;
}

#define START_FAILURE "cannot start CUPTI (error %u) with this driver, or beside another profiler"

static bool subscribe_to_cupti(pb_error *error) {
    void *library = open_cupti();
    if (!library)
        return pb_fail(error,
                       "cannot load libcupti.so, which kernel time needs; set CUDA_HOME to a "
                       "toolkit, or " PB_ENV_CUPTI " to the library");
    pb_record_consumer consumer = {.buffer_size = BUFFER_SIZE, .consume_record = add_interval};
    pb_cupti_table *table = &consumer.cupti;
    bool has_all_symbols = true;
    PB_CUPTI_FUNCTIONS(PB_RESOLVE_POINTER)
    PB_RESOLVE_POINTER(cuptiActivityGetNextRecord, void)
    unsigned status = has_all_symbols ? pb_subscribe_collector(&consumer) : 1;
    return !status || pb_fail(error, START_FAILURE, status);
}

/* The driver calls this when it initializes, if CUDA_INJECTION64_PATH names this library. That is
 * before the program can load a module or build a graph. */
__attribute__((visibility("default"))) int InitializeInjection(void);
int InitializeInjection(void) {
    if (!has_subscribed)
        has_subscribed = subscribe_to_cupti(&subscription_error);
    return 1;
}

/* Returns the length of the union of `intervals`, which it sorts. */
static int64_t compute_union_ns(interval *intervals, size_t count) {
    int64_t total_ns = 0, covered_until_ns = 0;
    if (count)
        qsort(intervals, count, sizeof *intervals, pb_compare_int64);
    for (size_t i = 0; i < count; i++) {
        if (intervals[i].end <= covered_until_ns)
            continue;
        total_ns += intervals[i].end -
                    (intervals[i].start > covered_until_ns ? intervals[i].start : covered_until_ns);
        covered_until_ns = intervals[i].end;
    }
    return total_ns;
}

bool pb_collect_activity(pb_device_activity *activity, pb_error *error) {
    if (!has_subscribed) {
        *error = subscription_error;
        return false;
    }
    const char *untraceable_work = pb_lock_collector().untraceable_work;
    pb_unlock_collector();
    if (untraceable_work)
        return pb_fail(error, "has an unknown kernel time, because %s; give --judge step",
                       untraceable_work);
    unsigned status = pb_start_recording();
    if (status)
        return pb_fail(error, START_FAILURE, status);
    bool has_lost_records = !pb_flush_collector();
    has_lost_records |= pb_lock_collector().has_lost_records;
    *activity = (pb_device_activity){
        .seconds = (double)compute_union_ns(records.intervals, records.count) / 1e9,
        .launch_count = records.launch_count};
    records.count = 0;
    records.launch_count = 0;
    pb_unlock_collector();
    return !has_lost_records ||
           pb_fail(error, "had GPU work whose CUPTI records were dropped or have no timestamps");
}
