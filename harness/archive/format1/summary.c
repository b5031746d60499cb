#include "harness/archive/format1/summary.h"

#include "harness/base/select.h"
#include "harness/base/text.h"

#include <math.h>
#include <stdlib.h>

/* Reads one figure from `observation`. The meaning of `key` depends on the reader. */
typedef double figure_reader(const json_t *observation, const char *key);

static double read_phase(const json_t *observation, const char *name) {
    return json_number_value(json_object_get(pb_json_get(observation, "measurement.phases"), name));
}

static double read_counter(const json_t *observation, const char *name) {
    return json_number_value(f1_get_counter(observation, name));
}

static double read_launches(const json_t *observation, const char *key) {
    double total = 0;
    const char *kernel;
    json_t *counts;
    json_object_foreach (pb_json_get(observation, "measurement.launches"), kernel, counts)
        total += pb_json_get_number(counts, key);
    return total;
}

static double read_compiled_programs(const json_t *observation,
                                     [[maybe_unused]] const char *unused) {
    return (double)f1_count_compiled_programs(observation);
}

/* Returns the median, minimum, maximum and total of one figure over the runs of `arm`. */
static json_t *compute_statistics(const f1_record *record, f1_arm arm, figure_reader *read_figure,
                                  const char *key) {
    PB_AUTO double *values = pb_allocate_zeroed((size_t)record->pair_count, sizeof *values);
    double total = 0;
    for (int pair = 0; pair < record->pair_count; pair++)
        total += values[pair] = read_figure(f1_get_observation(record, pair, arm), key);
    size_t count = (size_t)record->pair_count;
    double median = pb_compute_median(values, count);
    double minimum = pb_select_rank(values, count, 0);
    double maximum = pb_select_rank(values, count, count - 1);
    return json_pack("{so so so so}", "median", pb_json_encode_real(median), "least",
                     pb_json_encode_real(minimum), "most", pb_json_encode_real(maximum), "total",
                     pb_json_encode_real(total));
}

/* Returns an object with the statistics of each key that the first run of `arm` has at `path`. */
static json_t *compute_statistics_by_key(const f1_record *record, f1_arm arm,
                                         figure_reader *read_figure, const char *path) {
    json_t *statistics = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (pb_json_get(f1_get_observation(record, 0, arm), path), key, value)
        json_object_set_new(statistics, key, compute_statistics(record, arm, read_figure, key));
    return statistics;
}

static json_t *encode_evaluation(const f1_stopping_rule *rule, const f1_ratios *ratios) {
    static const char *const verdict_names[] = {[F1_INCONCLUSIVE] = "inconclusive",
                                                [F1_FASTER] = "faster",
                                                [F1_SLOWER] = "slower",
                                                [F1_EQUIVALENT] = "equivalent"};
    f1_evaluation evaluation = f1_evaluate_ratios(rule, ratios);
    return json_pack(
        "{so so? ss}", "paired_ratio", pb_json_encode_real(evaluation.ratio), "interval",
        isfinite(evaluation.high) ? json_pack("[ff]", evaluation.low, evaluation.high) : nullptr,
        "verdict", verdict_names[evaluation.verdict]);
}

/* Returns JSON null unless every run has a value for `metric`. */
static json_t *compare_times(const f1_record *record, const f1_stopping_rule *rule,
                             const char *metric) {
    const char *path = f1_get_time_path(metric);
    for (int position = 0; position < 2 * record->pair_count; position++)
        if (!pb_json_get(record->runs[position].observation, path))
            return json_null();
    json_t *baseline = compute_statistics(record, F1_BASELINE, pb_json_get_number, path);
    json_t *current = compute_statistics(record, F1_CURRENT, pb_json_get_number, path);
    json_t *pair_ratios = json_array();
    f1_ratios ratios = {0};
    for (int pair = 0; pair < record->pair_count; pair++) {
        double ratio = f1_compute_pair_ratio(record, pair, metric);
        json_array_append_new(pair_ratios, json_real(ratio));
        f1_add_ratio(&ratios, ratio);
    }
    double ratio = pb_json_get_number(baseline, "median") / pb_json_get_number(current, "median");
    json_t *times = json_pack("{so so so so}", "baseline", baseline, "current", current, "ratio",
                              pb_json_encode_real(ratio), "pair_ratios", pair_ratios);
    json_object_update_new(times, encode_evaluation(rule, &ratios));
    free(ratios.sorted);
    return times;
}

/* Evaluates the metric that the protocol selects, and replays the stopping rule. */
static json_t *compute_conclusion(const f1_record *record, const f1_stopping_rule *rule) {
    static const char *const stop_names[] = {[F1_CONTINUE] = "early",
                                             [F1_PAIRS_DONE] = "pairs",
                                             [F1_DECIDED] = "verdict",
                                             [F1_BUDGET_SPENT] = "budget"};
    static const char *const gate_names[] = {
        [F1_UNDECIDED] = "undecided", [F1_CLEAR] = "clear", [F1_REGRESSION] = "regression"};
    f1_ratios ratios = {0};
    f1_stop_reason stop = F1_CONTINUE;
    for (int pair = 0; pair < record->pair_count; pair++)
        stop = f1_apply_stopping_rule(record, pair, &ratios);
    f1_evaluation evaluation = f1_evaluate_ratios(rule, &ratios);
    json_t *conclusion = encode_evaluation(rule, &ratios);
    const char *gate = isnan(rule->gate_percent) ? nullptr : gate_names[evaluation.gate];
    json_t *suggested_pairs = evaluation.verdict == F1_INCONCLUSIVE
                                  ? json_integer(f1_estimate_required_pairs(rule, &ratios))
                                  : nullptr;
    json_object_update_new(conclusion, json_pack("{ss ss? so?}", "stopped_by", stop_names[stop],
                                                 "gate", gate, "suggested_pairs", suggested_pairs));
    free(ratios.sorted);
    return conclusion;
}

static json_t *summarize_arm(const f1_record *record, f1_arm arm) {
    return json_pack(
        "{so so so so so so so so}", "cpu_seconds",
        compute_statistics(record, arm, pb_json_get_number, "cpu_seconds"), "peak_memory_bytes",
        compute_statistics(record, arm, pb_json_get_number, "peak_memory_bytes"),
        "compiled_programs", compute_statistics(record, arm, read_compiled_programs, nullptr),
        "launches", compute_statistics(record, arm, read_launches, "launches"), "launched_rows",
        compute_statistics(record, arm, read_launches, "rows"), "census",
        f1_summarize_gpu_profile(record, arm), "phases",
        compute_statistics_by_key(record, arm, read_phase, "measurement.phases"), "counters",
        compute_statistics_by_key(record, arm, read_counter, "measurement.counters"));
}

json_t *f1_compute_summary(const f1_record *record) {
    f1_stopping_rule rule = f1_read_rule(pb_json_get(record->protocol, "rule"));
    /* Only a self-verifying CPU program is known to compile nothing. Any other program may use the
     * compiler cache, with or without a GPU. */
    bool is_cache_unused = pb_json_get_boolean(record->manifest, "worker") &&
                           !f1_has_gpu_profile(record, F1_BASELINE) &&
                           !f1_has_gpu_profile(record, F1_CURRENT);
    return json_pack(
        "{si ss ss so so so so so so so}", "pairs", record->pair_count, "compiler_cache",
        is_cache_unused ? "not involved" : pb_json_get_string(record->protocol, "cache"), "results",
        pb_has_results(record->decoded_manifest) ? "agree" : "not compared", "conclusion",
        compute_conclusion(record, &rule), "whole_seconds", compare_times(record, &rule, "whole"),
        "api_seconds", compare_times(record, &rule, "api"), "baseline",
        summarize_arm(record, F1_BASELINE), "current", summarize_arm(record, F1_CURRENT),
        "kernel_changes", f1_list_kernel_changes(record), "conditions",
        f1_summarize_conditions(record));
}
