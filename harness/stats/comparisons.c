#include "harness/stats/comparisons.h"

/* A cell does not wait for a verdict on a kernel or range below this fraction of the kernel
 * time. */
constexpr double MIN_REQUIRED_FRACTION = 0.01;

bool pb_compares_each_kernel(const pb_protocol *protocol) {
    return !protocol->steps && !protocol->is_totals_only && pb_compares_metric(protocol, "kernel");
}

/* Divides the error rate among experiments, cells and arms, and then among `comparison_count`
 * comparisons. If kernels are compared individually, they get half of an arm's rate. */
static pb_confidence divide_error_rate(const pb_protocol *protocol, size_t comparison_count) {
    size_t group_count = protocol->cells.count * (protocol->arms.count - 1) *
                         (1 + pb_compares_each_kernel(protocol));
    group_count *= pb_get_family_size(protocol);
    return (pb_confidence){.error_rate = PB_ERROR_RATE / (double)(group_count * comparison_count),
                           .is_sequential = !protocol->pair_count,
                           .method = pb_get_method(protocol)};
}

pb_confidence pb_get_confidence(const pb_protocol *protocol) {
    return divide_error_rate(protocol, protocol->gates.count +
                                           !pb_lookup(protocol->gates, protocol->judged_metric));
}

static void add_common_names(pb_pool *pool, pb_strings *names, const char *prefix,
                             pb_kernel_totals baseline, pb_kernel_totals current) {
    PB_EACH (totals, baseline)
        if (totals->device_ns && pb_binary_search(current, totals->name))
            pb_push(pool, *names, pb_pool_sprintf(pool, "%s%s", prefix, totals->name));
}

/* Adds a series for each kernel and range that both `arm` and the baseline had in the first
 * block, unless it is already in `compared`. */
static void add_kernel_series(pb_pool *pool, pb_cell_series *series_list,
                              const pb_experiment *experiment, size_t cell, size_t arm,
                              pb_strings compared) {
    const pb_run *baseline = pb_get_run(experiment, cell, 0, PB_BASELINE);
    const pb_run *current = pb_get_run(experiment, cell, 0, arm);
    if (!pb_compares_each_kernel(&experiment->protocol) || !baseline->gpu_profile ||
        !current->gpu_profile)
        return;
    pb_strings names = {0};
    add_common_names(pool, &names, PB_KERNEL_PREFIX, baseline->gpu_profile->kernels,
                     current->gpu_profile->kernels);
    add_common_names(pool, &names, PB_RANGE_PREFIX, baseline->gpu_profile->ranges,
                     current->gpu_profile->ranges);
    pb_metric total = pb_get_metric(experiment, "kernel");
    double min_required_seconds =
        MIN_REQUIRED_FRACTION * pb_get_metric_value(experiment, &total, baseline);
    PB_EACH (name, names) {
        pb_metric metric = pb_get_metric(experiment, *name);
        double seconds = fmax(pb_get_metric_value(experiment, &metric, baseline),
                              pb_get_metric_value(experiment, &metric, current));
        if (!pb_lookup(compared, *name))
            pb_push(pool, *series_list,
                    {.cell = cell,
                     .arm = arm,
                     .metric = metric,
                     .confidence = divide_error_rate(&experiment->protocol, names.count),
                     .gate_percent = NAN,
                     .is_per_kernel = true,
                     .requires_verdict =
                         pb_strings_equal(experiment->protocol.judged_metric, "kernel") &&
                         seconds >= min_required_seconds});
    }
}

pb_cell_series pb_list_series(pb_pool *pool, const pb_experiment *experiment, size_t cell) {
    const pb_protocol *protocol = &experiment->protocol;
    pb_strings names = pb_list_compared_metrics(pool, protocol);
    pb_cell_series series_list = {0};
    for (size_t arm = 0; arm < protocol->arms.count; arm++) {
        if (pb_get_arm_role(arm) != PB_ROLE_CANDIDATE)
            continue;
        PB_EACH (name, names) {
            const pb_gate *gate = pb_lookup(protocol->gates, *name);
            pb_push(pool, series_list,
                    {.cell = cell,
                     .arm = arm,
                     .metric = pb_get_metric(experiment, *name),
                     .confidence = pb_get_confidence(protocol),
                     .gate_percent = gate ? gate->percent : NAN,
                     .requires_verdict = name == names.items});
        }
        add_kernel_series(pool, &series_list, experiment, cell, arm, names);
    }
    return series_list;
}

pb_stop_reason pb_get_stop_reason(const pb_experiment *experiment, size_t cell,
                                  pb_cell_series series_list, double elapsed_seconds) {
    const pb_protocol *protocol = &experiment->protocol;
    const pb_invocation *invocation =
        &experiment->invocations.items[experiment->invocations.count - 1];
    size_t block_count = pb_count_blocks(experiment, cell);
    if (block_count >= (size_t)(protocol->pair_count ? protocol->pair_count : PB_MAX_BLOCKS))
        return PB_STOP_PAIR_COUNT;
    const pb_run *last = pb_get_run(experiment, cell, block_count - 1, PB_BASELINE);
    if (last->steps && last->steps->group_continues)
        return PB_STOP_NONE;
    bool needs_more_pairs = protocol->pair_count != 0;
    size_t min_pairs = 0;
    PB_EACH (series, series_list) {
        if (!series->requires_verdict && isnan(series->gate_percent))
            continue;
        needs_more_pairs = needs_more_pairs || pb_needs_more_pairs(series, experiment);
        size_t needed = pb_get_min_pairs(series->confidence);
        min_pairs = needed > min_pairs ? needed : min_pairs;
    }
    if (!needs_more_pairs)
        return PB_STOP_DECIDED;
    if (last->is_archive_full)
        return PB_STOP_ARCHIVE_FULL;
    /* Once an interval is possible, stop only at an even count, which cancels the order effect. */
    bool may_stop = block_count < min_pairs ? !invocation->reach_interval : block_count % 2 == 0;
    double cell_budget_seconds = invocation->budget_seconds / (double)protocol->cells.count;
    return may_stop && elapsed_seconds >= cell_budget_seconds ? PB_STOP_BUDGET : PB_STOP_NONE;
}

void pb_compute_claims(pb_experiment *experiment) {
    pb_claims claims = {.results =
                            pb_has_results(&experiment->manifest) ? "agree" : "not compared"};
    for (size_t cell = 0; cell < experiment->protocol.cells.count; cell++) {
        claims.pair_count += (int64_t)pb_count_blocks(experiment, cell);
        pb_cell_series series_list = pb_list_series(experiment->pool, experiment, cell);
        PB_EACH (series, series_list) {
            pb_update_series(experiment->pool, series, experiment);
            pb_push(experiment->pool, claims.comparisons,
                    pb_judge_series(experiment->pool, series, experiment));
        }
    }
    PB_EACH (comparison, claims.comparisons) {
        if (comparison == claims.comparisons.items)
            claims.conclusion.verdict = comparison->verdict;
        if (pb_strings_equal(comparison->metric, experiment->protocol.judged_metric) &&
            comparison->verdict != claims.conclusion.verdict)
            claims.conclusion.verdict = PB_MIXED;
        if (comparison->gate > claims.conclusion.gate)
            claims.conclusion.gate = comparison->gate;
        if (comparison->stop_reason > claims.conclusion.stop_reason)
            claims.conclusion.stop_reason = comparison->stop_reason;
    }
    experiment->claims = claims;
}

/* `list` must be ordered by cell. */
static const pb_comparison *find_comparison(pb_comparisons list, size_t cell, const char *arm,
                                            const char *metric) {
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if ((size_t)list.items[middle].cell < cell)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < list.count && (size_t)list.items[low].cell == cell; low++)
        if (pb_strings_equal(list.items[low].arm, arm) &&
            pb_strings_equal(list.items[low].metric, metric))
            return &list.items[low];
    return nullptr;
}

const pb_comparison *pb_find_claim(const pb_experiment *experiment, size_t cell, size_t arm,
                                   const char *metric) {
    return find_comparison(experiment->claims.comparisons, cell,
                           experiment->protocol.arms.items[arm].name, metric);
}

pb_comparison pb_get_comparison(pb_pool *pool, const pb_experiment *experiment, size_t cell,
                                size_t arm, const char *metric) {
    const pb_protocol *protocol = &experiment->protocol;
    const pb_comparison *known = pb_find_claim(experiment, cell, arm, metric);
    if (!known)
        known = find_comparison(experiment->archived_comparisons, cell,
                                protocol->arms.items[arm].name, metric);
    if (known)
        return *known;
    pb_series series = {.cell = cell,
                        .arm = arm,
                        .metric = pb_get_metric(experiment, metric),
                        .confidence = {.error_rate = PB_ERROR_RATE,
                                       .is_sequential = !protocol->pair_count,
                                       .method = pb_get_method(protocol)},
                        .gate_percent = NAN};
    pb_update_series(pool, &series, experiment);
    return pb_judge_series(pool, &series, experiment);
}
