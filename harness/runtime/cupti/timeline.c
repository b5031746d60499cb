#include "harness/runtime/cupti/timeline.h"

#include <stdlib.h>

typedef struct {
    uint64_t key;
    int64_t value;
    const char *name; /* owned by CUPTI until the process exits */
    bool is_from_library;
} event;

typedef struct {
    event *items;
    size_t count, capacity;
} event_list;

/* The key and the value of an allocation are its timestamp and size; of an API call, its
 * correlation ID and timestamp; of a kernel, its correlation ID and duration; of a range's start or
 * end, its ID and timestamp. */
static event_list allocations, api_calls, kernels, range_starts, range_ends;

static bool append_event(event_list *list, event item) {
    if (list->count == list->capacity) {
        event *grown = reallocarray(list->items, 2 * list->count + 1, sizeof *grown);
        if (!grown)
            return false;
        *list = (event_list){.items = grown, .count = list->count, .capacity = 2 * list->count + 1};
    }
    list->items[list->count++] = item;
    return true;
}

bool pb_timeline_add_allocation(uint64_t time_ns, int64_t bytes) {
    return append_event(&allocations, (event){.key = time_ns, .value = bytes});
}

bool pb_timeline_add_api_call(uint32_t correlation_id, uint64_t time_ns) {
    return append_event(&api_calls, (event){.key = correlation_id, .value = (int64_t)time_ns});
}

bool pb_timeline_add_kernel(uint32_t correlation_id, uint64_t duration_ns) {
    return append_event(&kernels, (event){.key = correlation_id, .value = (int64_t)duration_ns});
}

bool pb_timeline_open_range(uint32_t id, uint64_t time_ns, const char *name, bool is_from_library) {
    return append_event(&range_starts, (event){.key = id,
                                               .value = (int64_t)time_ns,
                                               .name = name,
                                               .is_from_library = is_from_library});
}

bool pb_timeline_close_range(uint32_t id, uint64_t time_ns) {
    return append_event(&range_ends, (event){.key = id, .value = (int64_t)time_ns});
}

static int compare_keys(const void *first, const void *second) {
    const event *a = first;
    const event *b = second;
    return (a->key > b->key) - (a->key < b->key);
}

static void sort_events(event_list *list) {
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_keys);
}

/* Returns the number of events in the sorted `list` whose key is less than `key`. */
static size_t find_lower_bound(const event_list *list, uint64_t key) {
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const event *find_event(const event_list *list, uint64_t key) {
    size_t index = find_lower_bound(list, key);
    return index < list->count && list->items[index].key == key ? &list->items[index] : nullptr;
}

int64_t pb_timeline_get_peak_bytes(void) {
    sort_events(&allocations);
    int64_t allocated_bytes = 0, peak_bytes = 0;
    for (size_t i = 0; i < allocations.count; i++) {
        allocated_bytes += allocations.items[i].value;
        peak_bytes = allocated_bytes > peak_bytes ? allocated_bytes : peak_bytes;
    }
    return peak_bytes;
}

static json_int_t get_count(const json_t *table, const char *name, const char *key) {
    return json_integer_value(json_object_get(json_object_get(table, name), key));
}

bool pb_add_count(json_t *table, const char *name, const char *key, json_int_t amount) {
    if (!json_object_get(table, name))
        json_object_set_new(table, name, json_object());
    return json_object_set_new(json_object_get(table, name), key,
                               json_integer(get_count(table, name, key) + amount)) == 0;
}

/* Replaces each kernel's key with the timestamp of the API call that launched it, sorts by that,
 * and replaces the durations with their prefix sums. */
static void sort_kernels_by_launch_time(void) {
    sort_events(&api_calls);
    for (size_t i = 0; i < kernels.count; i++) {
        const event *call = find_event(&api_calls, kernels.items[i].key);
        kernels.items[i].key = call ? (uint64_t)call->value : 0;
    }
    sort_events(&kernels);
    for (size_t i = 1; i < kernels.count; i++)
        kernels.items[i].value += kernels.items[i - 1].value;
}

static int64_t sum_first_kernels_ns(size_t count) {
    return count ? kernels.items[count - 1].value : 0;
}

void pb_timeline_sum_ranges(json_t *ranges) {
    if (!range_starts.count)
        return;
    sort_kernels_by_launch_time();
    sort_events(&range_ends);
    json_auto_t *durations = json_object();
    for (const event *start = range_starts.items; start < range_starts.items + range_starts.count;
         start++) {
        const event *end = find_event(&range_ends, start->key);
        if (!end || end->value < start->value)
            continue;
        size_t first_kernel = find_lower_bound(&kernels, (uint64_t)start->value);
        size_t end_kernel = find_lower_bound(&kernels, (uint64_t)end->value);
        if (start->is_from_library && end_kernel == first_kernel)
            continue;
        pb_add_count(ranges, start->name, "launches", (json_int_t)(end_kernel - first_kernel));
        pb_add_count(ranges, start->name, "device_ns",
                     sum_first_kernels_ns(end_kernel) - sum_first_kernels_ns(first_kernel));
        pb_add_count(durations, start->name, "ns", end->value - start->value);
    }
    const char *name;
    json_t *range;
    json_object_foreach (ranges, name, range)
        if (!get_count(ranges, name, "launches"))
            pb_add_count(ranges, name, "device_ns", get_count(durations, name, "ns"));
}
