#include "harness/model/run.h"

#include <string.h>

static const char *const directions[] = {"lower", "higher", nullptr};

#define PB_STRUCT pb_phase
static const pb_type_descriptor phase = PB_ONE_OF(PB_REQUIRED("value", seconds, pb_as_nonnegative));
#undef PB_STRUCT

#define PB_STRUCT pb_counter
static const pb_type_descriptor counter = PB_ONE_OF(PB_REQUIRED("value", value, pb_as_integer));
#undef PB_STRUCT

#define PB_STRUCT pb_launch_counts
static const pb_type_descriptor launches =
    PB_RECORD_OF(PB_REQUIRED("launches", launch_count, pb_as_count),
                 PB_OPTIONAL("rows", row_count, pb_as_count));
#undef PB_STRUCT

#define PB_STRUCT pb_custom_metric
static const pb_type_descriptor reported = PB_RECORD_OF(
    PB_REQUIRED("value", value, pb_as_nonnegative), PB_REQUIRED("unit", unit, pb_as_string),
    PB_REQUIRED("better", better, PB_ENUM_OF(directions)));
#undef PB_STRUCT

#define PB_STRUCT pb_measurement
const pb_type_descriptor pb_measurement_descriptor = PB_RECORD_OF(
    PB_OPTIONAL("seal_sha256", build_digests_sha256, pb_as_digest),
    PB_OPTIONAL("inputs", inputs, pb_as_digests), PB_OPTIONAL("kernels", kernels, pb_as_digests),
    PB_OPTIONAL("api_seconds", api_seconds, pb_as_nonnegative),
    PB_OPTIONAL("repeat_seconds", repeat_seconds, PB_LIST_OF(pb_as_nonnegative)),
    PB_OPTIONAL("phases", phases, PB_MAP_OF(phase, .maximum = 1000)),
    PB_OPTIONAL("launches", launches, PB_MAP_OF(launches)),
    PB_OPTIONAL("counters", counters, PB_MAP_OF(counter, .maximum = 1000)),
    PB_OPTIONAL("metrics", metrics, PB_MAP_OF(reported, .maximum = 1000)));
#undef PB_STRUCT

#define PB_STRUCT pb_kernel_total
static const pb_type_descriptor kernel_totals =
    PB_MAP_OF(PB_RECORD_OF(PB_REQUIRED("launches", launch_count, pb_as_count),
                           PB_REQUIRED("device_ns", device_ns, pb_as_count)),
              .is_sorted = true);
#undef PB_STRUCT

#define PB_STRUCT typeof(((pb_gpu_profile *)0)->copied_bytes)
static const pb_type_descriptor copies =
    PB_RECORD_OF(PB_OPTIONAL("to_device", to_device, pb_as_optional_count),
                 PB_OPTIONAL("to_host", to_host, pb_as_optional_count),
                 PB_OPTIONAL("other", other, pb_as_optional_count),
                 PB_OPTIONAL("peer", peer, pb_as_optional_count),
                 PB_OPTIONAL("migrated", migrated, pb_as_optional_count));
#undef PB_STRUCT

#define PB_STRUCT typeof(((pb_gpu_profile *)0)->memsets)
static const pb_type_descriptor memsets =
    PB_RECORD_OF(PB_OPTIONAL("count", count, pb_as_optional_count),
                 PB_OPTIONAL("bytes", bytes, pb_as_optional_count));
#undef PB_STRUCT

#define PB_STRUCT pb_gpu_profile
const pb_type_descriptor pb_gpu_profile_descriptor = PB_RECORD_OF(
    PB_OPTIONAL("unknown_because", unknown_reason, pb_as_string),
    PB_OPTIONAL("kernels", kernels, kernel_totals), PB_OPTIONAL("ranges", ranges, kernel_totals),
    PB_OPTIONAL("copied_bytes", copied_bytes, copies), PB_OPTIONAL("memsets", memsets, memsets),
    PB_OPTIONAL("peak_device_bytes", peak_device_bytes, pb_as_optional_count),
    PB_OPTIONAL("gpus", gpu_uuids, pb_as_strings));

/* Counts the compiled programs in `files` that `excluded` does not have with the same digest. */
static int64_t count_programs(pb_entries files, pb_entries excluded) {
    int64_t count = 0;
    PB_EACH (file, files) {
        const pb_entry *known = pb_binary_search(excluded, file->name);
        count += strstr(file->name, PB_CACHED_PROGRAM_PATTERN) &&
                 !(known && pb_strings_equal(known->text, file->text));
    }
    return count;
}

int64_t pb_count_cached_programs(const pb_run *run) {
    return count_programs(run->cache_before, (pb_entries){0});
}

int64_t pb_count_compiled_programs(const pb_run *run) {
    return count_programs(run->cache_after, run->cache_before);
}

double pb_sum_phase_seconds(const pb_run *run) {
    double total = 0;
    PB_EACH (phase_time, run->measurement.phases)
        total += phase_time->seconds;
    return total;
}
