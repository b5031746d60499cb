#include "harness/stats/series.h"

/* A pair is a stall if its ratio differs from the median by more than this factor. */
constexpr double STALL_FACTOR = 1.5;
/* Keeps a ratio finite when one of its costs is zero. */
constexpr double MAX_RATIO = 1e12;

/* A missing value is a kernel that the run did not launch, and counts as almost zero. The checks
 * reject any other missing value. */
static double convert_to_cost(const pb_metric *metric, double value) {
    double clamped = fmin(fmax(value, 1e-150), 1e150);
    return metric->better == PB_HIGHER_IS_BETTER ? 1 / clamped : clamped;
}

/* The costs of one pair, from its samples' typical values and from their means. */
typedef struct {
    pb_costs typical, mean;
} pair_costs;

static pair_costs get_pair_costs(const pb_experiment *experiment, const pb_metric *metric,
                                 size_t cell, size_t block, size_t arm) {
    pb_sample baseline =
        pb_get_sample(experiment, metric, pb_get_run(experiment, cell, block, PB_BASELINE));
    pb_sample candidate =
        pb_get_sample(experiment, metric, pb_get_run(experiment, cell, block, arm));
    return (pair_costs){
        .typical = {convert_to_cost(metric, baseline.value),
                    convert_to_cost(metric, candidate.value)},
        .mean = {convert_to_cost(metric, baseline.mean), convert_to_cost(metric, candidate.mean)}};
}

static double compute_ratio(pb_costs costs) {
    return fmin(fmax(costs.baseline / costs.current, 1 / MAX_RATIO), MAX_RATIO);
}

double pb_get_pair_ratio(const pb_experiment *experiment, const pb_metric *metric, size_t cell,
                         size_t block, size_t arm) {
    return compute_ratio(get_pair_costs(experiment, metric, cell, block, arm).typical);
}

void pb_update_series(pb_pool *pool, pb_series *series, const pb_experiment *experiment) {
    for (size_t block = series->ratios.pairs.count;
         block < pb_count_blocks(experiment, series->cell); block++) {
        pair_costs costs =
            get_pair_costs(experiment, &series->metric, series->cell, block, series->arm);
        pb_add_ratio(pool, &series->ratios, compute_ratio(costs.typical));
        bool fills_cache =
            experiment->protocol.cache == PB_CACHE_RETAINED &&
            pb_get_run(experiment, series->cell, block, series->arm)->is_first_in_invocation;
        if (fills_cache)
            continue;
        pb_add_pair_costs(&series->totals,
                          series->confidence.method->tests_total_cost ? costs.mean : costs.typical);
        if (!isnan(series->gate_percent))
            pb_add_ratio(pool, &series->steady_state_ratios, compute_ratio(costs.typical));
    }
}

/* Returns the ratio of total costs without the pair that is worst for the arm. */
static double get_trimmed_total_ratio(const pb_totals *totals) {
    return compute_ratio((pb_costs){.baseline = totals->sum.baseline - totals->worst_pair.baseline,
                                    .current = totals->sum.current - totals->worst_pair.current});
}

static pb_verdict decide_verdict(pb_interval interval, const pb_series *series, double margin) {
    if (interval.low >= 1 / margin && interval.high <= margin)
        return PB_EQUIVALENT;
    if (interval.low > 1)
        return pb_is_time(&series->metric) ? PB_FASTER : PB_BETTER;
    if (interval.high < 1)
        return pb_is_time(&series->metric) ? PB_SLOWER : PB_WORSE;
    return PB_INCONCLUSIVE;
}

/* Returns true if the total cost is significantly outside the range that `verdict` claims. */
static bool is_contradicted_by_total(const pb_series *series, pb_verdict verdict, double margin) {
    switch (verdict) {
    case PB_FASTER:
    case PB_BETTER:
        return pb_test_total_ratio(&series->totals, 1, series->confidence) == PB_TOTAL_BELOW;
    case PB_SLOWER:
    case PB_WORSE:
        return pb_test_total_ratio(&series->totals, 1, series->confidence) == PB_TOTAL_ABOVE;
    case PB_EQUIVALENT:
        return pb_test_total_ratio(&series->totals, 1 / margin, series->confidence) ==
                   PB_TOTAL_BELOW ||
               pb_test_total_ratio(&series->totals, margin, series->confidence) == PB_TOTAL_ABOVE;
    default:
        return false;
    }
}

/* The median is insensitive to stalls. Two or more are suspect if the total exceeds the gate
 * even without the worst pair, and are a regression if the baseline has significantly fewer. */
static pb_gate_state decide_gate_by_stalls(const pb_series *series, double median, double min_ratio,
                                           size_t *stall_count) {
    pb_reals sorted = series->steady_state_ratios.pairs;
    size_t arm_stall_count = 0;
    size_t baseline_stall_count = 0;
    while (arm_stall_count < sorted.count && sorted.items[arm_stall_count] < median / STALL_FACTOR)
        arm_stall_count++;
    while (baseline_stall_count < sorted.count &&
           sorted.items[sorted.count - 1 - baseline_stall_count] > median * STALL_FACTOR)
        baseline_stall_count++;
    if (arm_stall_count < 2 || get_trimmed_total_ratio(&series->totals) >= min_ratio)
        return PB_GATE_CLEAR;
    *stall_count = arm_stall_count;
    return pb_test_sequential_binomial(baseline_stall_count, arm_stall_count + baseline_stall_count,
                                       series->confidence.error_rate)
               ? PB_GATE_REGRESSION
               : PB_GATE_SUSPECTED;
}

static pb_gate_state decide_gate_by_median(const pb_series *series, pb_interval interval,
                                           double min_ratio, size_t *stall_count) {
    if (interval.high < min_ratio)
        return PB_GATE_REGRESSION;
    if (interval.median < min_ratio || isinf(interval.high))
        return PB_GATE_SUSPECTED;
    pb_gate_state by_stalls =
        decide_gate_by_stalls(series, interval.median, min_ratio, stall_count);
    return by_stalls == PB_GATE_CLEAR && interval.low < min_ratio ? PB_GATE_UNDECIDED : by_stalls;
}

static pb_gate_state decide_gate_by_total(const pb_series *series, double min_ratio) {
    pb_total_outcome outcome = pb_test_total_ratio(&series->totals, min_ratio, series->confidence);
    if (outcome == PB_TOTAL_BELOW)
        return PB_GATE_REGRESSION;
    if (outcome == PB_TOTAL_ABOVE)
        return PB_GATE_CLEAR;
    /* Heavy-tailed noise alone often moves a total past the gate. A suspicion therefore also needs
     * evidence that the arm costs more than the baseline. It is reported only at the end, so a
     * one-sided test at a fixed count is sufficient. */
    pb_confidence one_sided = {.error_rate = 2 * series->confidence.error_rate};
    if (get_trimmed_total_ratio(&series->totals) < min_ratio &&
        pb_test_total_ratio(&series->totals, 1, one_sided) == PB_TOTAL_BELOW)
        return PB_GATE_SUSPECTED;
    return PB_GATE_UNDECIDED;
}

/* The part of a comparison that decides whether its cell stops. */
typedef struct {
    pb_interval interval;
    pb_verdict verdict;
    pb_gate_state gate;
    size_t stall_count;
    bool verdict_by_total, gate_by_total;
} series_decision;

static series_decision decide_series(const pb_series *series, const pb_experiment *experiment) {
    bool tests_total =
        series->confidence.method->tests_total_cost && !experiment->protocol.is_median_only;
    double margin = 1 + experiment->protocol.margin_percent / 100;
    series_decision result = {.interval = pb_compute_interval(&series->ratios, series->confidence)};
    result.verdict = decide_verdict(result.interval, series, margin);
    if (tests_total && is_contradicted_by_total(series, result.verdict, margin)) {
        result.verdict = PB_INCONCLUSIVE;
        result.verdict_by_total = true;
    }
    if (isnan(series->gate_percent))
        return result;

    /* If higher is better, 5% worse is 95% of the baseline's value. */
    double min_ratio = series->metric.better == PB_HIGHER_IS_BETTER
                           ? 1 - series->gate_percent / 100
                           : 1 / (1 + series->gate_percent / 100);
    result.gate = decide_gate_by_median(series, result.interval, min_ratio, &result.stall_count);
    if (!tests_total || isinf(result.interval.high))
        return result;
    pb_gate_state by_total = decide_gate_by_total(series, min_ratio);
    if (by_total > result.gate) {
        result.gate = by_total;
        result.gate_by_total = true;
    }
    return result;
}

bool pb_needs_more_pairs(const pb_series *series, const pb_experiment *experiment) {
    series_decision result = decide_series(series, experiment);
    return (series->requires_verdict && result.verdict == PB_INCONCLUSIVE) ||
           result.gate == PB_GATE_UNDECIDED || result.gate == PB_GATE_SUSPECTED;
}

pb_comparison pb_judge_series(pb_pool *pool, const pb_series *series,
                              const pb_experiment *experiment) {
    series_decision result = decide_series(series, experiment);
    bool has_total = series->confidence.method->tests_total_cost && series->totals.pair_count;
    pb_comparison comparison = {.arm = experiment->protocol.arms.items[series->arm].name,
                                .metric = series->metric.name,
                                .parameters =
                                    experiment->protocol.cells.items[series->cell].parameters,
                                .cell = (int64_t)series->cell,
                                .pair_count = (int64_t)series->ratios.pairs.count,
                                .ratio = result.interval.median,
                                .verdict = result.verdict,
                                .gate = result.gate,
                                .stall_count = (int64_t)result.stall_count,
                                .stop_reason = experiment->cells[series->cell].stop_reason,
                                .is_per_kernel = series->is_per_kernel,
                                .total_ratio = has_total ? compute_ratio(series->totals.sum) : NAN,
                                .is_verdict_by_total = result.verdict_by_total,
                                .is_gate_by_total = result.gate_by_total};
    if (isfinite(result.interval.high)) {
        pb_push(pool, comparison.interval, result.interval.low);
        pb_push(pool, comparison.interval, result.interval.high);
    }
    return comparison;
}

int64_t pb_estimate_required_pairs(const pb_comparison *comparison, double margin_percent,
                                   size_t min_pairs) {
    if (!comparison->interval.count)
        return (int64_t)min_pairs;
    /* The width falls with the square root of the pair count, until the interval excludes 1 or fits
     * inside the margin. */
    double effect = fabs(comparison->ratio - 1);
    double excess = (comparison->interval.items[1] - comparison->interval.items[0]) / 2 /
                    fmax(effect, margin_percent / 100 - effect);
    double pairs = (double)comparison->pair_count * fmax(excess * excess, 2);
    return 2 * (int64_t)fmin(ceil(pairs / 2), PB_MAX_BLOCKS / 2.0);
}
