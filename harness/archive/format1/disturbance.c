/* Summarizes the machine conditions under which the workers ran. */
#include "harness/archive/format1/summary.h"

#include <math.h>

/* NVML's throttle reasons: power cap, hardware slowdown, software and hardware thermal slowdown,
 * and power brake. */
enum { THROTTLE_REASON_MASK = 0x04 | 0x08 | 0x20 | 0x40 | 0x80 };

/* Other processes may use this many cores, or this share of all cores if that is larger, before
 * they count as a disturbance. */
constexpr double MAX_OTHER_CORES = 0.25;
constexpr double MAX_OTHER_CORE_SHARE = 0.1;
/* The kernel accounts CPU time in ticks, so a total may be wrong by a few ticks. This is the
 * allowance. */
constexpr double TICK_ERROR_SECONDS = 0.05;

/* Returns NaN, which fmin and fmax ignore, for a reading that is unavailable. */
static double get_reading(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

typedef struct {
    double seconds, other_cpu_seconds, load_average, min_mhz, max_mhz;
    int throttled_count, shared_gpu_count; /* of workers */
} condition_totals;

static void add_conditions(condition_totals *totals, const json_t *conditions) {
    totals->seconds += get_reading(conditions, "seconds");
    totals->other_cpu_seconds += get_reading(conditions, "other_cpu_seconds");
    totals->load_average = fmax(totals->load_average, get_reading(conditions, "load_average"));
    totals->shared_gpu_count += get_reading(conditions, "other_gpu_processes") > 0;
    bool is_throttled = false;
    size_t i;
    json_t *gpu;
    json_array_foreach (pb_json_get(conditions, "gpus"), i, gpu) {
        totals->min_mhz = fmin(totals->min_mhz, get_reading(gpu, "sm_mhz"));
        totals->max_mhz = fmax(totals->max_mhz, get_reading(gpu, "sm_mhz"));
        is_throttled |= (pb_json_get_integer(gpu, "throttle_reasons") & THROTTLE_REASON_MASK) != 0;
    }
    totals->throttled_count += is_throttled;
}

json_t *f1_summarize_conditions(const f1_record *record) {
    condition_totals totals = {.load_average = NAN, .min_mhz = NAN, .max_mhz = NAN};
    for (int position = 0; position < 2 * record->pair_count; position++)
        add_conditions(&totals, pb_json_get(record->runs[position].observation, "conditions"));
    double max_other_cores =
        fmax(MAX_OTHER_CORES,
             MAX_OTHER_CORE_SHARE * pb_json_get_number(record->protocol, "machine.cores"));
    json_t *causes = json_array();
    if (totals.other_cpu_seconds > max_other_cores * totals.seconds + TICK_ERROR_SECONDS)
        json_array_append_new(causes, json_string("other CPU load"));
    if (totals.throttled_count)
        json_array_append_new(causes, json_string("GPU throttling"));
    if (totals.shared_gpu_count)
        json_array_append_new(causes, json_string("other GPU users"));
    double other_cores =
        totals.other_cpu_seconds < 0 ? 0 : totals.other_cpu_seconds / totals.seconds;
    if (TICK_ERROR_SECONDS > MAX_OTHER_CORES * totals.seconds)
        other_cores = NAN;
    return json_pack("{so so so so so si si}", "disturbed_by", causes, "other_cores",
                     pb_json_encode_real(other_cores), "most_load_average",
                     pb_json_encode_real(totals.load_average), "least_sm_mhz",
                     pb_json_encode_real(totals.min_mhz), "most_sm_mhz",
                     pb_json_encode_real(totals.max_mhz), "throttled_workers",
                     totals.throttled_count, "workers_sharing_gpu", totals.shared_gpu_count);
}
