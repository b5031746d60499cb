/* Computes what depends on the order of CUPTI's records, once they have all arrived: the peak of
 * device memory, and the kernels that each NVTX range launched. Timestamps are CUPTI's, in
 * nanoseconds. There is one timeline in a process, and the caller holds one lock over all calls. */
#ifndef PB_RUNTIME_CUPTI_TIMELINE_H
#define PB_RUNTIME_CUPTI_TIMELINE_H

#include <jansson.h>
#include <stdint.h>

/* Each of these five records one event, and returns false if it runs out of memory. */
/* `bytes` is negative for a release. */
bool pb_timeline_add_allocation(uint64_t time_ns, int64_t bytes);
/* `correlation_id` links a CUDA API call to the kernels that it launched. */
bool pb_timeline_add_api_call(uint32_t correlation_id, uint64_t time_ns);
bool pb_timeline_add_kernel(uint32_t correlation_id, uint64_t duration_ns);
/* `name` is not copied. `is_from_library` is true for a range outside NVTX's default domain. */
bool pb_timeline_open_range(uint32_t id, uint64_t time_ns, const char *name, bool is_from_library);
bool pb_timeline_close_range(uint32_t id, uint64_t time_ns);

/* Returns the maximum of the device memory that was allocated at one time. */
int64_t pb_timeline_get_peak_bytes(void);
/* Adds "launches" and "device_ns" of each closed range to the object `ranges`, by the range's name.
 * Its time is that of the kernels launched while it was open, or its own duration if no range of
 * that name launched any. Libraries mark hundreds of ranges that launch nothing, and those are
 * omitted. Call it once, after the last event. */
void pb_timeline_sum_ranges(json_t *ranges);

/* Adds `amount` to table[name][key], and creates both if they are absent. Returns false if it runs
 * out of memory or `name` is not UTF-8. */
bool pb_add_count(json_t *table, const char *name, const char *key, json_int_t amount);

#endif
