/* The tables of numeric rows, which have a value for each of the two arms of a slice. */
#include "harness/report/derived.h"
#include "harness/report/prose.h"
#include "harness/report/sections.h"
#include "harness/stats/comparisons.h"

#include <stdlib.h>
#include <string.h>

/* Returns true if every run of both arms has `metric`. */
static bool has_metric(pb_slice slice, const char *metric) {
    return !isnan(pb_summarize_named_metric(slice, PB_BASELINE, metric).total +
                  pb_summarize_named_metric(slice, PB_CURRENT, metric).total);
}

/* Returns true if the judged metric is neither the main time metric nor API time. */
static bool judges_other_metric(pb_slice slice) {
    return !pb_lookup(PB_STRINGS(pb_get_main_time_metric(slice.experiment), "api"),
                      slice.experiment->protocol.judged_metric);
}

/* `with_pair_ratios` adds a row with the median of the pairs' ratios after each row of medians. */
static void add_times(pb_slice slice, pb_row_list *rows, bool with_pair_ratios) {
    pb_strings names = PB_STRINGS(pb_get_main_time_metric(slice.experiment), "api",
                                  slice.experiment->protocol.judged_metric);
    names.count -= !judges_other_metric(slice);
    PB_EACH (name, names) {
        if (!has_metric(slice, *name))
            continue;
        pb_metric metric = pb_get_metric(slice.experiment, *name);
        const char *label = pb_format_metric(slice, *name);
        pb_row *row = pb_add_median_row(slice, rows,
                                        pb_pool_sprintf(slice.pool, "%s, median", label), &metric);
        int numerator = metric.better == PB_HIGHER_IS_BETTER;
        double ratio = row->values[numerator].number / row->values[!numerator].number;
        row->ratio = isfinite(ratio) ? ratio : NAN;
        if (!with_pair_ratios)
            continue;
        pb_comparison comparison = pb_compare_slice(slice, *name);
        pb_set_row_ratio(pb_add_numeric_row(slice.pool, rows,
                                            pb_pool_sprintf(slice.pool, "%s, by pairs", label),
                                            nullptr, PB_NUMBER(NAN), PB_NUMBER(NAN)),
                         &comparison);
    }
}

void pb_add_time_rows(pb_slice slice, pb_row_list *rows) {
    add_times(slice, rows, false);
}

void pb_add_ratio_rows(pb_slice slice, pb_row_list *rows) {
    add_times(slice, rows, true);
}

static void add_pairs(pb_slice slice, const char *name, pb_row_list *rows) {
    if (!has_metric(slice, name))
        return;
    const pb_experiment *experiment = slice.experiment;
    pb_metric metric = pb_get_metric(experiment, name);
    const char *prefix =
        metric.reader.source == PB_FROM_PROCESS && pb_is_profiled(experiment) ? "probed " : "";
    for (size_t block = 0, count = pb_count_blocks(experiment, slice.cell); block < count;
         block++) {
        pb_row *row = pb_add_numeric_row(
            slice.pool, rows, pb_pool_sprintf(slice.pool, "%spair %zu", prefix, block + 1),
            metric.unit, PB_NUMBER(NAN), PB_NUMBER(NAN));
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
            row->values[role].number =
                pb_get_metric_value(experiment, &metric, pb_get_role_run(slice, role, block));
        row->ratio = pb_get_pair_ratio(experiment, &metric, slice.cell, block, slice.arm);
    }
}

void pb_add_pair_rows(pb_slice slice, pb_row_list *rows) {
    add_pairs(slice, pb_get_main_time_metric(slice.experiment), rows);
}

void pb_add_api_pair_rows(pb_slice slice, pb_row_list *rows) {
    add_pairs(slice, "api", rows);
}

void pb_add_judged_pair_rows(pb_slice slice, pb_row_list *rows) {
    if (judges_other_metric(slice))
        add_pairs(slice, slice.experiment->protocol.judged_metric, rows);
}

/* Returns the whole time minus the API time if there is a key, and otherwise minus the phases. */
static double read_remaining_seconds(pb_sample_query query) {
    return query.run->whole_seconds -
           (query.key ? query.run->measurement.api_seconds : pb_sum_phase_seconds(query.run));
}

void pb_add_phase_rows(pb_slice slice, pb_row_list *rows) {
    pb_metric phase = pb_phase_metric;
    if (slice.experiment->protocol.steps)
        return;
    for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
        PB_EACH (reported, pb_get_role_run(slice, role, 0)->measurement.phases) {
            phase.key = reported->name;
            pb_row *row = pb_lookup(*rows, phase.key);
            if (!row)
                row = pb_add_numeric_row(slice.pool, rows, reported->name, PB_SECONDS,
                                         PB_NUMBER(NAN), PB_NUMBER(NAN));
            row->values[role].number = pb_summarize_metric(slice, role, &phase).median;
        }
    pb_metric remainder = {.unit = PB_SECONDS,
                           .reader.read = read_remaining_seconds,
                           .key = rows->count ? nullptr : "api"};
    pb_metric api = pb_get_metric(slice.experiment, "api");
    if (!rows->count && has_metric(slice, "api"))
        pb_add_median_row(slice, rows, pb_format_metric(slice, "api"), &api);
    if (rows->count)
        pb_add_median_row(slice, rows,
                          pb_is_profiled(slice.experiment) ? "start, exit, CUPTI and the rest"
                                                           : "start, exit and the rest",
                          &remainder);
}

/* Returns `value`, which is shown as "unknown" if it is NaN and the GPU profile failed. */
static pb_row_value make_profile_value(pb_slice slice, int role, double value) {
    const pb_gpu_profile *gpu_profile = pb_get_role_profile(slice, role);
    return (pb_row_value){value, gpu_profile && gpu_profile->unknown_reason ? "unknown" : nullptr};
}

static int compare_rows_descending(const void *first, const void *second) {
    const pb_row *a = first;
    const pb_row *b = second;
    double difference = fmax(b->values[0].number, b->values[1].number) -
                        fmax(a->values[0].number, a->values[1].number);
    int order = (difference > 0) - (difference < 0);
    return order ? order : strcmp(a->name, b->name);
}

static void add_kernels(pb_slice slice, bool shows_times, pb_row_list *rows) {
    const char *unit = shows_times ? PB_SECONDS : PB_COUNT_UNIT;
    pb_row_value missing[] = {make_profile_value(slice, PB_BASELINE, NAN),
                              make_profile_value(slice, PB_CURRENT, NAN)};
    const pb_gpu_profile *gpu_profiles[] = {pb_get_role_profile(slice, PB_BASELINE),
                                            pb_get_role_profile(slice, PB_CURRENT)};
    pb_row_list kernels = {0};
    for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
        for (size_t i = 0; gpu_profiles[role] && i < gpu_profiles[role]->kernels.count; i++)
            pb_add_numeric_row(slice.pool, &kernels, gpu_profiles[role]->kernels.items[i].name,
                               unit, missing[0], missing[1]);
    if (!kernels.items)
        return;
    pb_sort_unique(kernels);
    pb_row *total =
        pb_add_numeric_row(slice.pool, rows, "all kernels", unit, missing[0], missing[1]);
    PB_EACH (row, kernels)
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++) {
            const pb_kernel_total *work =
                gpu_profiles[role] ? pb_binary_search(gpu_profiles[role]->kernels, row->name)
                                   : nullptr;
            if (!work)
                continue;
            row->values[role].number =
                shows_times ? (double)work->device_ns / 1e9 : (double)work->launch_count;
            total->values[role].number =
                fmax(total->values[role].number, 0) + row->values[role].number;
        }
    qsort(kernels.items, kernels.count, sizeof *kernels.items, compare_rows_descending);
    pb_extend(slice.pool, *rows, kernels);
}

void pb_add_kernel_time_rows(pb_slice slice, pb_row_list *rows) {
    add_kernels(slice, true, rows);
}

void pb_add_kernel_launch_rows(pb_slice slice, pb_row_list *rows) {
    add_kernels(slice, false, rows);
}

static double count_compiled(pb_slice slice, size_t block, int role) {
    return (double)pb_count_compiled_programs(pb_get_role_run(slice, role, block));
}

/* Consecutive pairs with equal counts share a row. */
void pb_add_cache_rows(pb_slice slice, pb_row_list *rows) {
    size_t block_count = pb_count_blocks(slice.experiment, slice.cell);
    for (size_t first = 0, end = 1; first < block_count; first = end++) {
        double baseline = count_compiled(slice, first, PB_BASELINE);
        double current = count_compiled(slice, first, PB_CURRENT);
        while (end < block_count && count_compiled(slice, end, PB_BASELINE) == baseline &&
               count_compiled(slice, end, PB_CURRENT) == current)
            end++;
        if (end - first < block_count || baseline + current > 0)
            pb_add_numeric_row(
                slice.pool, rows,
                end == first + 1
                    ? pb_pool_sprintf(slice.pool, "pair %zu", end)
                    : pb_pool_sprintf(slice.pool, "each of pairs %zu to %zu", first + 1, end),
                PB_COUNT_UNIT, PB_NUMBER(baseline), PB_NUMBER(current));
    }
}

typedef struct {
    const char *name, *unit;
    double value;
    bool shows_zero;
} resource;
typedef PB_LIST(resource) resource_list;

static resource_list list_resources(pb_slice slice, int role) {
    const pb_gpu_profile *recorded = pb_get_role_profile(slice, role);
    pb_gpu_profile gpu_profile = pb_is_gpu_profile_known(recorded)
                                     ? *recorded
                                     : (pb_gpu_profile){.copied_bytes = {NAN, NAN, NAN, NAN, NAN},
                                                        .memsets = {NAN, NAN},
                                                        .peak_device_bytes = NAN};
    pb_gpu_profile_totals totals = pb_sum_gpu_profile(slice, role);
    bool reports_launches =
        pb_summarize_metric(slice, PB_BASELINE, &pb_launches_metric).maximum > 0 ||
        pb_summarize_metric(slice, PB_CURRENT, &pb_launches_metric).maximum > 0;
    resource resources[] = {
        {pb_pool_sprintf(slice.pool, "%s, median", pb_format_metric(slice, "cpu")), PB_SECONDS,
         pb_summarize_named_metric(slice, role, "cpu").median, false},
        {pb_format_metric(slice, "memory"), PB_BYTES,
         pb_summarize_named_metric(slice, role, "memory").maximum, false},
        {"programs compiled, all runs", PB_COUNT_UNIT,
         pb_summarize_metric(slice, role, &pb_compiled_metric).total,
         !slice.experiment->protocol.steps &&
             !pb_strings_equal(pb_get_cache_label(slice.experiment), "not involved")},
        {"launches a run", PB_COUNT_UNIT,
         pb_summarize_metric(slice, role, &pb_launches_metric).median, false},
        {"launches that CUPTI confirms", PB_COUNT_UNIT, totals.own_launches, false},
        {reports_launches ? "launches by libraries" : "launches a run", PB_COUNT_UNIT,
         totals.other_launches, false},
        {"distinct kernels", PB_COUNT_UNIT, totals.distinct_kernels, false},
        {"kernel time", PB_SECONDS, totals.device_seconds, false},
        {"peak device memory", PB_BYTES, gpu_profile.peak_device_bytes, false},
        {"copied to the device", PB_BYTES, gpu_profile.copied_bytes.to_device, false},
        {"copied to the host", PB_BYTES, gpu_profile.copied_bytes.to_host, false},
        {"copied between GPUs", PB_BYTES, gpu_profile.copied_bytes.peer, false},
        {"migrated, as unified memory", PB_BYTES, gpu_profile.copied_bytes.migrated, false},
        {"memsets", PB_COUNT_UNIT, gpu_profile.memsets.count, false},
    };
    resource_list list = {0};
    pb_extend(slice.pool, list, ((resource_list){resources, PB_COUNT(resources), 0}));
    return list;
}

void pb_add_resource_rows(pb_slice slice, pb_row_list *rows) {
    pb_add_step_rows(slice, rows);
    resource_list baseline_list = list_resources(slice, PB_BASELINE);
    resource_list current_list = list_resources(slice, PB_CURRENT);
    for (size_t i = 0; i < baseline_list.count; i++) {
        resource baseline = baseline_list.items[i], current = current_list.items[i];
        if (baseline.shows_zero || baseline.value > 0 || current.value > 0)
            pb_add_numeric_row(slice.pool, rows, baseline.name, baseline.unit,
                               make_profile_value(slice, PB_BASELINE, baseline.value),
                               make_profile_value(slice, PB_CURRENT, current.value));
    }
}
