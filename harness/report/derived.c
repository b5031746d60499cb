#include "harness/report/derived.h"

#include "harness/stats/comparisons.h"

#include <stdlib.h>
#include <string.h>

static double read_compiled(pb_sample_query query) {
    return (double)pb_count_compiled_programs(query.run);
}

/* With any key, sums the rows that the launches processed instead of the launches. */
static double read_launches(pb_sample_query query) {
    double total = 0;
    PB_EACH (kernel, query.run->measurement.launches)
        total += (double)(query.key ? kernel->row_count : kernel->launch_count);
    return total;
}

static double read_counter(pb_sample_query query) {
    const pb_counter *counter = pb_lookup(query.run->measurement.counters, query.key);
    return counter ? (double)counter->value : 0;
}

static double read_phase(pb_sample_query query) {
    const pb_phase *phase = pb_lookup(query.run->measurement.phases, query.key);
    return phase ? phase->seconds : 0;
}

const pb_metric pb_compiled_metric = {.reader.read = read_compiled};
const pb_metric pb_launches_metric = {.reader.read = read_launches};
const pb_metric pb_launched_rows_metric = {.reader.read = read_launches, .key = "rows"};
const pb_metric pb_counter_metric = {.reader.read = read_counter};
const pb_metric pb_phase_metric = {.reader.read = read_phase};

pb_gpu_profile_totals pb_sum_gpu_profile(pb_slice slice, int role) {
    const pb_gpu_profile *gpu_profile = pb_get_role_profile(slice, role);
    if (!pb_is_gpu_profile_known(gpu_profile))
        return (pb_gpu_profile_totals){NAN, NAN, NAN, NAN};
    const pb_run *first = pb_get_role_run(slice, role, 0);
    pb_gpu_profile_totals totals = {.distinct_kernels = (double)gpu_profile->kernels.count};
    PB_EACH (kernel, gpu_profile->kernels) {
        bool is_own = pb_lookup(first->measurement.launches, kernel->name);
        *(is_own ? &totals.own_launches : &totals.other_launches) += (double)kernel->launch_count;
        totals.device_seconds += (double)kernel->device_ns;
    }
    totals.device_seconds /= 1e9;
    return totals;
}

static bool has_changed_time(pb_slice slice, const char *kernel) {
    PB_AUTO char *metric = pb_heap_sprintf(PB_KERNEL_PREFIX "%s", kernel);
    const pb_comparison *claim = pb_find_claim(slice.experiment, slice.cell, slice.arm, metric);
    return claim && (claim->verdict == PB_FASTER || claim->verdict == PB_SLOWER);
}

static int compare_kernel_changes(const void *first, const void *second) {
    const pb_kernel_change *a = first;
    const pb_kernel_change *b = second;
    int order = (a->difference_ns < b->difference_ns) - (a->difference_ns > b->difference_ns);
    return order ? order : strcmp(a->name, b->name);
}

/* Returns nullptr if the kernel did not change. `current` is nullptr if that arm lacks it. */
static const char *classify_change(pb_slice slice, const pb_kernel_total *baseline,
                                   const pb_kernel_total *current) {
    if (!current)
        return "removed";
    if (current->launch_count != baseline->launch_count)
        return "launches";
    return has_changed_time(slice, baseline->name) ? "time" : nullptr;
}

bool pb_find_kernel_changes(pb_slice slice, pb_kernel_changes *changes) {
    const pb_gpu_profile *baseline = pb_get_role_profile(slice, PB_BASELINE);
    const pb_gpu_profile *current = pb_get_role_profile(slice, PB_CURRENT);
    *changes = (pb_kernel_changes){0};
    if (!pb_is_gpu_profile_known(baseline) || !pb_is_gpu_profile_known(current))
        return false;
    PB_EACH (kernel, baseline->kernels) {
        const pb_kernel_total *match = pb_binary_search(current->kernels, kernel->name);
        const char *kind = classify_change(slice, kernel, match);
        double difference_ns = fabs((double)(kernel->device_ns - (match ? match->device_ns : 0)));
        if (kind)
            pb_push(slice.pool, *changes, {kernel->name, kind, {kernel, match}, difference_ns});
    }
    PB_EACH (kernel, current->kernels)
        if (!pb_binary_search(baseline->kernels, kernel->name))
            pb_push(slice.pool, *changes,
                    {kernel->name, "added", {nullptr, kernel}, (double)kernel->device_ns});
    if (changes->count)
        qsort(changes->items, changes->count, sizeof *changes->items, compare_kernel_changes);
    return true;
}

pb_gpus pb_list_used_gpus(pb_slice slice) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    pb_gpus used = {0};
    for (size_t device = 0; device < protocol->machine.devices.count; device++) {
        bool is_used = false;
        for (size_t cell = 0; !is_used && cell < protocol->cells.count; cell++)
            is_used = pb_uses_device(slice.experiment, cell, device);
        if (is_used)
            pb_push(slice.pool, used, protocol->machine.devices.items[device]);
    }
    return used;
}

const char *pb_find_persistent_state(const pb_experiment *experiment) {
    for (size_t cell = 0; cell < experiment->protocol.cells.count; cell++)
        PB_EACH (inspection, experiment->cells[cell].inspections)
            if (inspection->persistent_files.count)
                return *inspection->persistent_files.items;
    return nullptr;
}

const char *pb_get_cache_label(const pb_experiment *experiment) {
    /* Any program that is not self-verifying may compile something, even without a GPU. */
    bool is_involved = !experiment->manifest.is_self_verifying;
    for (size_t arm = 0; arm < experiment->protocol.arms.count; arm++)
        is_involved |= pb_may_use_gpu(experiment, arm);
    if (experiment->protocol.cache == PB_CACHE_COLD && pb_find_persistent_state(experiment))
        return "not cold";
    return is_involved ? pb_cache_names[experiment->protocol.cache] : "not involved";
}

int64_t pb_suggest_pair_count(const pb_experiment *experiment) {
    size_t min_pairs = pb_get_min_pairs(pb_get_confidence(&experiment->protocol));
    int64_t maximum = 0;
    PB_EACH (comparison, experiment->claims.comparisons) {
        int64_t required =
            pb_estimate_required_pairs(comparison, experiment->protocol.margin_percent, min_pairs);
        if (comparison->verdict == PB_INCONCLUSIVE &&
            pb_strings_equal(comparison->metric, experiment->protocol.judged_metric) &&
            required > maximum)
            maximum = required;
    }
    return maximum;
}
