/* The document that --json prints. An archive stores only its claims, so members can be added. */
#include "harness/archive/format/layout.h"
#include "harness/report/bisection.h"
#include "harness/report/derived.h"
#include "harness/report/prose.h"
#include "harness/report/report.h"
#include "harness/report/simulated.h"
#include "harness/stats/comparisons.h"

static json_t *describe_statistics(pb_summary_statistics statistics) {
    return json_pack("{so so so so}", "median", pb_json_encode_real(statistics.median), "least",
                     pb_json_encode_real(statistics.minimum), "most",
                     pb_json_encode_real(statistics.maximum), "total",
                     pb_json_encode_real(statistics.total));
}

static json_t *describe_interval(const pb_comparison *comparison) {
    return comparison->interval.count
               ? json_pack("[ff]", comparison->interval.items[0], comparison->interval.items[1])
               : json_null();
}

static json_t *describe_judgement(const pb_comparison *comparison) {
    return json_pack("{sf so ss}", "paired_ratio", comparison->ratio, "interval",
                     describe_interval(comparison), "verdict",
                     pb_verdict_names[comparison->verdict]);
}

/* Returns JSON null unless every run has `metric`. */
static json_t *describe_times(pb_slice slice, const char *metric, pb_row_builder *add_rows) {
    pb_row_list pairs = pb_build_rows(slice, add_rows);
    if (!pairs.count)
        return json_null();
    json_t *ratios = json_array();
    PB_EACH (pair, pairs)
        json_array_append_new(ratios, json_real(pair->ratio));
    pb_summary_statistics baseline = pb_summarize_named_metric(slice, PB_BASELINE, metric);
    pb_summary_statistics current = pb_summarize_named_metric(slice, PB_CURRENT, metric);
    json_t *times =
        json_pack("{so so so so}", "baseline", describe_statistics(baseline), "current",
                  describe_statistics(current), "ratio",
                  pb_json_encode_real(baseline.median / current.median), "pair_ratios", ratios);
    pb_comparison comparison = pb_compare_slice(slice, metric);
    json_object_update_new(times, describe_judgement(&comparison));
    return times;
}

static json_t *describe_gpu_profile(pb_slice slice, int role) {
    const pb_gpu_profile *gpu_profile = pb_get_role_profile(slice, role);
    if (!pb_is_gpu_profile_known(gpu_profile))
        return json_null();
    pb_gpu_profile_totals totals = pb_sum_gpu_profile(slice, role);
    json_t *described =
        json_pack("{so so sI so}", "own_launches", pb_json_encode_real(totals.own_launches),
                  "other_launches", pb_json_encode_real(totals.other_launches), "distinct_kernels",
                  (json_int_t)gpu_profile->kernels.count, "device_seconds",
                  pb_json_encode_real(totals.device_seconds));
    pb_gpu_profile without_lists = *gpu_profile;
    without_lists.kernels = without_lists.ranges = (pb_kernel_totals){0};
    json_object_update_new(described, pb_encode(&pb_gpu_profile_descriptor, &without_lists));
    return described;
}

static void add_statistics(pb_slice slice, int role, json_t *object, pb_metric metric,
                           const char *key) {
    metric.key = key;
    json_object_set_new(object, key,
                        describe_statistics(pb_summarize_metric(slice, role, &metric)));
}

static json_t *describe_arm(pb_slice slice, int role) {
    const pb_measurement *first = &pb_get_role_run(slice, role, 0)->measurement;
    json_t *phases = json_object(), *counters = json_object();
    PB_EACH (phase, first->phases)
        add_statistics(slice, role, phases, pb_phase_metric, phase->name);
    PB_EACH (counter, first->counters)
        add_statistics(slice, role, counters, pb_counter_metric, counter->name);
    return json_pack(
        "{so so so so so so so so}", "cpu_seconds",
        describe_statistics(pb_summarize_named_metric(slice, role, "cpu")), "peak_memory_bytes",
        describe_statistics(pb_summarize_named_metric(slice, role, "memory")), "compiled_programs",
        describe_statistics(pb_summarize_metric(slice, role, &pb_compiled_metric)), "launches",
        describe_statistics(pb_summarize_metric(slice, role, &pb_launches_metric)), "launched_rows",
        describe_statistics(pb_summarize_metric(slice, role, &pb_launched_rows_metric)), "census",
        describe_gpu_profile(slice, role), "phases", phases, "counters", counters);
}

static json_t *describe_device_work(const pb_kernel_total *work) {
    return work ? json_pack("{sI sI}", "launches", (json_int_t)work->launch_count, "device_ns",
                            (json_int_t)work->device_ns)
                : json_null();
}

static json_t *describe_kernel_changes(pb_slice slice) {
    pb_kernel_changes changes;
    json_t *list = pb_find_kernel_changes(slice, &changes) ? json_array() : json_null();
    PB_EACH (change, changes)
        json_array_append_new(
            list, json_pack("{ss ss so so}", "kernel", change->name, "change", change->kind,
                            "baseline", describe_device_work(change->counts[PB_BASELINE]),
                            "current", describe_device_work(change->counts[PB_CURRENT])));
    return list;
}

/* Times under the CUPTI collector have their own keys, so that no script takes them for normal
 * ones. */
static json_t *describe_slice(pb_slice slice) {
    json_t *described = json_pack("{sn sn}", "whole_seconds", "api_seconds");
    bool is_profiled = pb_is_profiled(slice.experiment);
    const char *whole_key = is_profiled ? "probed_whole_seconds" : "whole_seconds";
    json_object_set_new(
        described, slice.experiment->protocol.steps ? "step_seconds" : whole_key,
        describe_times(slice, pb_get_main_time_metric(slice.experiment), pb_add_pair_rows));
    json_object_set_new(described, is_profiled ? "probed_api_seconds" : "api_seconds",
                        describe_times(slice, "api", pb_add_api_pair_rows));
    json_object_update_new(described,
                           json_pack("{so so so}", "baseline", describe_arm(slice, PB_BASELINE),
                                     "current", describe_arm(slice, PB_CURRENT), "kernel_changes",
                                     describe_kernel_changes(slice)));
    return described;
}

static json_t *describe_conditions(pb_slice slice) {
    pb_disturbance disturbance = pb_find_disturbance(slice);
    return json_pack("{so so so so so so sI sI}", "disturbed_by",
                     pb_encode(&pb_as_strings, &disturbance.causes), "unknown",
                     pb_encode(&pb_as_strings, &disturbance.unknown), "other_cores",
                     pb_json_encode_real(disturbance.other_cores), "most_load_average",
                     pb_json_encode_real(disturbance.load_average), "least_sm_mhz",
                     pb_json_encode_real(disturbance.min_mhz), "most_sm_mhz",
                     pb_json_encode_real(disturbance.max_mhz), "throttled_workers",
                     (json_int_t)disturbance.throttled_run_count, "workers_sharing_gpu",
                     (json_int_t)disturbance.shared_run_count);
}

static json_t *describe_comparisons(pb_slice slice) {
    pb_row_list rows = pb_build_rows(slice, pb_add_comparison_rows);
    json_t *list = json_array();
    PB_EACH (row, rows) {
        const pb_comparison *comparison = row->comparison;
        json_t *described = json_pack(
            "{ss so ss sf so ss ss? ss ss so so sI ss?}", "arm", comparison->arm, "parameters",
            pb_encode(&pb_as_entries, &comparison->parameters), "metric", comparison->metric,
            "ratio", comparison->ratio, "interval", describe_interval(comparison), "verdict",
            pb_verdict_names[comparison->verdict], "gate", pb_gate_names[comparison->gate], "unit",
            row->unit, "better",
            pb_get_metric(slice.experiment, comparison->metric).better == PB_HIGHER_IS_BETTER
                ? "higher"
                : "lower",
            "baseline", pb_json_encode_real(row->values[PB_BASELINE].number), "current",
            pb_json_encode_real(row->values[PB_CURRENT].number), "pairs",
            (json_int_t)comparison->pair_count, "stopped_by",
            pb_stop_reason_names[comparison->stop_reason]);
        if (pb_get_method(&slice.experiment->protocol)->tests_total_cost)
            json_object_set_new(described, "total_ratio",
                                pb_json_encode_real(comparison->total_ratio));
        if (slice.experiment->protocol.steps)
            json_object_set_new(described, "pay_back_calls",
                                pb_json_encode_real(pb_get_break_even_calls(
                                    pb_get_comparison_slice(slice, comparison))));
        json_array_append_new(list, described);
    }
    return list;
}

json_t *pb_describe_conclusion(pb_slice slice) {
    const pb_claims *claims = &slice.experiment->claims;
    int64_t suggested = pb_suggest_pair_count(slice.experiment);
    json_t *conclusion = pb_is_single_comparison(slice.experiment)
                             ? describe_judgement(claims->comparisons.items)
                             : json_object();
    json_object_update_new(conclusion,
                           json_pack("{ss ss? ss? so?}", "verdict",
                                     pb_verdict_names[claims->conclusion.verdict], "stopped_by",
                                     pb_stop_reason_names[claims->conclusion.stop_reason], "gate",
                                     pb_gate_names[claims->conclusion.gate], "suggested_pairs",
                                     suggested ? json_integer(suggested) : nullptr));
    return conclusion;
}

static json_t *describe_summary(pb_slice slice) {
    const pb_claims *claims = &slice.experiment->claims;
    json_t *summary =
        json_pack("{sI ss ss sb so so}", "pairs", (json_int_t)claims->pair_count, "compiler_cache",
                  pb_get_cache_label(slice.experiment), "results", claims->results, "probed",
                  pb_is_profiled(slice.experiment), "conclusion", pb_describe_conclusion(slice),
                  "comparisons", describe_comparisons(slice));
    if (pb_is_single_comparison(slice.experiment))
        json_object_update_new(summary, describe_slice(slice));
    json_object_set_new(summary, "conditions", describe_conditions(slice));
    return summary;
}

/* Extends the stored protocol with the stopping rule, the GPUs that were used, and the first two
 * arms as "baseline" and "current". */
static json_t *describe_protocol(pb_slice slice) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    const pb_gate *gate = pb_lookup(protocol->gates, protocol->judged_metric);
    json_t *described = pb_encode(&pb_protocol_descriptor, protocol);
    json_t *gpus = json_array();
    pb_gpus used = pb_list_used_gpus(slice);
    PB_EACH (gpu, used)
        json_array_append_new(gpus, json_string(gpu->description));
    json_t *additions = json_pack(
        "{s{so} so? s{so? so sf so}}", "machine", "gpus", gpus, "threads",
        protocol->thread_count ? json_integer(protocol->thread_count) : nullptr, "rule", "pairs",
        protocol->pair_count ? json_integer(protocol->pair_count) : nullptr, "budget_seconds",
        pb_json_encode_real(pb_sum_budgets(slice.experiment)), "margin_percent",
        protocol->margin_percent, "gate_percent", pb_json_encode_real(gate ? gate->percent : NAN));
    for (size_t role = 0; role < PB_ARMS_PER_PAIR; role++) {
        const pb_arm *arm = &protocol->arms.items[role];
        const pb_build_record *setup = pb_get_build_record(slice.experiment, 0, 0, role);
        json_object_set_new(additions, pb_get_arm_directory(slice.pool, role),
                            json_pack("{ss ss? sb ss ss so}", "variant", arm->variant, "commit",
                                      arm->commit, "tree_differs", arm->has_local_changes,
                                      "capsule_sha256", arm->source_archive_sha256, "seal_sha256",
                                      setup->build_digests_sha256, "toolchain",
                                      pb_encode(&pb_as_strings, &setup->toolchain)));
    }
    json_object_update_recursive(described, additions);
    json_decref(additions);
    return described;
}

/* Takes over the reference to `value`. */
static json_t *replace_empty_with_null(json_t *value) {
    if (json_object_size(value) || json_array_size(value))
        return value;
    json_decref(value);
    return json_null();
}

json_t *pb_describe_audit(const char *name, const pb_audit *audit) {
    if (audit->bisection)
        return pb_describe_bisection(name, audit);
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_slice slice = pb_get_first_slice(pool, audit);
    const pb_manifest *manifest = &slice.experiment->manifest;
    json_t *rules = json_pack("{so}", "both",
                              replace_empty_with_null(pb_encode(&pb_as_strings, &manifest->rules)));
    for (size_t arm = 0; arm < slice.experiment->protocol.arms.count; arm++)
        json_object_set_new(rules, pb_get_arm_directory(pool, arm),
                            replace_empty_with_null(pb_encode(
                                &pb_as_strings, &pb_get_variant(slice.experiment, arm)->rules)));
    json_t *document = json_pack(
        "{so? so* ss so so so so}", "archive", json_string(name), "simulated",
        pb_is_simulated(audit) ? json_true() : nullptr, "root_sha256", audit->root_digest.hex,
        "tolerances", replace_empty_with_null(pb_encode(&pb_parity_descriptor, &manifest->parity)),
        "rules", rules, "protocol", describe_protocol(slice), "summary", describe_summary(slice));
    json_object_update_recursive(document, slice.experiment->archived_report_members);
    return document;
}

json_t *pb_describe_failure(const char *name, const char *cause) {
    PB_AUTO char *plain = pb_sanitize_copy(cause, "\n");
    return json_pack("{so? s{ss} s{s{ss} s[]}}", "archive", json_string(name), "failure", "cause",
                     plain, "summary", "conclusion", "verdict", "failed", "comparisons");
}
