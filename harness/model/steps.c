#include "harness/model/steps.h"

#include "harness/base/select.h"

#include <string.h>

/* A mean that exceeds the median by this factor replaces it. */
constexpr double MAX_MEAN_TO_MEDIAN = 1.1;
/* The longest delay in a worker that is attributed to the operating system's scheduler. */
constexpr double MAX_PREEMPTION_SECONDS = 0.01;

static const pb_type_descriptor times = PB_LIST_OF(pb_as_nonnegative, .maximum = 1000);

#define PB_STRUCT pb_batches
static const pb_type_descriptor batches_descriptor = PB_RECORD_OF(
    PB_REQUIRED("calls", calls_per_batch, pb_as_count), PB_OPTIONAL("medians", medians, times),
    PB_OPTIONAL("means", means, times), PB_OPTIONAL("new_openings", new_input_first_calls, times),
    PB_OPTIONAL("seen_openings", reused_input_first_calls, times),
    PB_OPTIONAL("call_counts", call_counts, PB_LIST_OF(pb_as_optional_count, .maximum = 1000)),
    PB_OPTIONAL("collection_seconds", collection_seconds, pb_as_nonnegative));
#undef PB_STRUCT

#define PB_STRUCT pb_entry
static const pb_type_descriptor checksum = PB_ONE_OF(PB_REQUIRED("text", text, pb_as_string));
#undef PB_STRUCT

#define PB_STRUCT pb_steps
const pb_type_descriptor pb_steps_descriptor = PB_RECORD_OF(
    PB_REQUIRED("seed", seed, pb_as_count),
    PB_REQUIRED("first_call", first_call_seconds, pb_as_nonnegative),
    PB_OPTIONAL("started_alone", has_started_alone, pb_as_boolean),
    PB_REQUIRED("short_turns", batches[PB_SHORT_BATCHES], batches_descriptor),
    PB_REQUIRED("sustained_turns", batches[PB_SUSTAINED_BATCHES], batches_descriptor),
    PB_REQUIRED("device_turns", batches[PB_DEVICE_BATCHES], batches_descriptor),
    PB_REQUIRED("lags", output_lags, times), PB_OPTIONAL("joules", joules, pb_as_nonnegative),
    PB_OPTIONAL("launches", launch_count, pb_as_optional_count),
    PB_OPTIONAL("changes_inputs", changes_inputs, pb_as_boolean),
    PB_OPTIONAL("same_inputs", has_constant_inputs, pb_as_boolean),
    PB_OPTIONAL("repeatable", is_deterministic, pb_as_boolean),
    PB_OPTIONAL("unchanged", unchanged_inputs, PB_MAP_OF(checksum, .is_sorted = true)),
    PB_OPTIONAL("properties", properties, PB_MAP_OF(checksum, .is_sorted = true)),
    PB_OPTIONAL("gpus", gpu_uuids, pb_as_strings),
    PB_OPTIONAL("wave_goes_on", group_continues, pb_as_boolean));

static double *copy_values(pb_reals values) {
    double *copy = pb_allocate_zeroed(values.count + 1, sizeof *copy);
    if (values.count)
        memcpy(copy, values.items, values.count * sizeof *copy);
    return copy;
}

double pb_get_median(pb_reals values) {
    PB_AUTO double *copy = copy_values(values);
    return pb_compute_median(copy, values.count);
}

/* The time that calls take beyond the median call. */
typedef struct {
    double call_count, seconds, max_delay_seconds;
} excess_time;

static void add_excess(excess_time *excess, double call_count, double seconds) {
    excess->call_count += call_count;
    excess->seconds += seconds;
    excess->max_delay_seconds = fmax(excess->max_delay_seconds, seconds);
}

static double get_lower_quartile(pb_reals values) {
    PB_AUTO double *copy = copy_values(values);
    return values.count ? pb_select_rank(copy, values.count, (values.count - 1) / 4) : NAN;
}

/* Every batch's first call includes waking a stopped worker, and new inputs add cache misses.
 * The lower quartile includes those costs, so only the time beyond it counts as excess. */
static void add_first_calls(excess_time *excess, const pb_batches *batches) {
    double new_quartile = get_lower_quartile(batches->new_input_first_calls);
    double seen_quartile =
        fmin(get_lower_quartile(batches->reused_input_first_calls), new_quartile);
    PB_EACH (seconds, batches->new_input_first_calls)
        add_excess(excess, 1, *seconds - new_quartile);
    PB_EACH (seconds, batches->reused_input_first_calls)
        add_excess(excess, 1, *seconds - seen_quartile);
}

double pb_get_mean_call_seconds(const pb_batches *batches) {
    double median = pb_get_median(batches->medians);
    excess_time excess = {.seconds = fmax(batches->collection_seconds, 0)};
    for (size_t i = 0; i < batches->means.count && i < batches->call_counts.count; i++) {
        double count = batches->call_counts.items[i];
        add_excess(&excess, count, count * (batches->means.items[i] - median));
    }
    add_first_calls(&excess, batches);
    excess.seconds -= fmin(excess.max_delay_seconds, MAX_PREEMPTION_SECONDS);
    return median + excess.seconds / fmax(excess.call_count, 1);
}

/* Returns the mean of the batch means without the highest, or 0 for fewer than two batches. */
static double get_trimmed_mean_seconds(const pb_batches *batches) {
    double total = 0, max_mean = 0;
    PB_EACH (mean, batches->means) {
        total += *mean;
        max_mean = fmax(max_mean, *mean);
    }
    return batches->means.count > 1 ? (total - max_mean) / (double)(batches->means.count - 1) : 0;
}

double pb_get_call_seconds(const pb_method *method, const pb_batches *batches) {
    double median = pb_get_median(batches->medians);
    double mean = method->counts_every_call ? pb_get_mean_call_seconds(batches)
                                            : get_trimmed_mean_seconds(batches);
    return mean > MAX_MEAN_TO_MEDIAN * median ? mean : median;
}
