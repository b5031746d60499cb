#include "harness/archive/format1/checks.h"

#include "harness/archive/format1/arrays.h"
#include "harness/base/variables.h"
#include "harness/parity/parity.h"
#include "harness/parity/rules.h"
#include "harness/parity/schema.h"

/* Compares the value at `path` with `expected`. The diagnostic calls the value `label`, and says
 * that `expected` comes from `source`. */
static void check_field(const json_t *observation, const char *path, const char *label,
                        const char *source, const json_t *expected, pb_diagnostics *diagnostics) {
    pb_compare_json(
        (pb_diff_options){.label = label, .first_name = "the observation", .second_name = source},
        pb_json_get(observation, path), expected, diagnostics);
}

static void check_identity(const f1_record *record, int position, pb_diagnostics *diagnostics) {
    const json_t *observation = record->runs[position].observation;
    f1_arm arm = f1_get_arm_at_position(position);
    json_auto_t *expected =
        json_pack("{si ss ss}", "pair", position / 2, "side", f1_get_arm_name(arm), "protocol",
                  record->protocol_digest.hex);
    check_field(observation, "pair", "pair order: the pair", "the alternating order",
                json_object_get(expected, "pair"), diagnostics);
    check_field(observation, "side", "pair order: the side", "the alternating order",
                json_object_get(expected, "side"), diagnostics);
    check_field(observation, "protocol_sha256", "the protocol's hash", "the archive",
                json_object_get(expected, "protocol"), diagnostics);
    if (!pb_json_get_boolean(record->manifest, "worker"))
        return;
    check_field(observation, "measurement.seal_sha256", "the seal's hash", "the protocol",
                json_object_get(f1_get_arm_entry(record, arm), "seal_sha256"), diagnostics);
    check_field(observation, "measurement.kernels", "kernel", "the seal",
                json_object_get(record->build_digests[arm], "kernels"), diagnostics);
    check_field(observation, "measurement.inputs", "the hash of input", "the protocol",
                json_object_get(record->protocol, "inputs"), diagnostics);
}

static void check_timing(const f1_record *record, int position, pb_diagnostics *diagnostics) {
    const json_t *observation = record->runs[position].observation;
    /* Doubles represent any realistic nanosecond count exactly, and cannot overflow on malformed
     * input. */
    double start_ns = pb_json_get_number(observation, "start_ns");
    double whole_seconds = pb_json_get_number(observation, "whole_seconds");
    double api_seconds = pb_json_get_number(observation, "measurement.api_seconds");
    if (whole_seconds <= 0 ||
        whole_seconds != (pb_json_get_number(observation, "end_ns") - start_ns) / 1e9)
        pb_add_diagnostic(diagnostics,
                          "timing: whole_seconds is not the time from start_ns to end_ns");
    bool requires_api_time =
        pb_json_get_boolean(record->manifest, "worker") ||
        pb_strings_equal(pb_json_get_string(record->protocol, "judged"), "api");
    if (!pb_json_get(observation, "measurement.api_seconds")) {
        if (requires_api_time)
            pb_add_diagnostic(diagnostics,
                              "timing: it wrote no api_seconds to the file that " PB_ENV_MEASUREMENT
                              " names");
    } else if (!(api_seconds > 0 && api_seconds < whole_seconds))
        pb_add_diagnostic(diagnostics, "timing: api_seconds, %g, is not within the whole time, %g",
                          api_seconds, whole_seconds);
    if (f1_sum_phase_seconds(observation) > whole_seconds)
        pb_add_diagnostic(diagnostics, "timing: the phases add up to more than the whole time");
    const json_t *previous = position ? record->runs[position - 1].observation : nullptr;
    if (start_ns < pb_json_get_number(previous, "end_ns") +
                       1e9 * pb_json_get_number(previous, "settle_seconds"))
        pb_add_diagnostic(diagnostics,
                          "order: it starts before the previous worker has ended and settled");
}

/* Returns true if the cache policy gives this worker an empty cache. */
static bool check_cache(const f1_record *record, int position, pb_diagnostics *diagnostics) {
    const json_t *observation = record->runs[position].observation;
    const char *policy = pb_json_get_string(record->protocol, "cache");
    if (position < 2 || pb_strings_equal(policy, "cold")) {
        if (json_object_size(pb_json_get(observation, "cache_before")))
            pb_add_diagnostic(diagnostics, "its %s cache was not empty at the start", policy);
        return true;
    }
    const f1_run *previous_run =
        &record->runs[f1_get_position(position / 2 - 1, f1_get_arm_at_position(position))];
    check_field(observation, "cache_before", "cache continuity: file", "what the side last left",
                pb_json_get(previous_run->observation, "cache_after"), diagnostics);
    return false;
}

void f1_check_worker(const f1_record *record, int position, pb_diagnostics *diagnostics) {
    const f1_run *run = &record->runs[position];
    f1_arm arm = f1_get_arm_at_position(position);
    if (!run->observation || (!run->result && pb_has_results(record->decoded_manifest)))
        return;
    pb_set_diagnostic_subject(diagnostics, "result of worker %d (%s)", position,
                              f1_get_arm_name(arm));
    if (record->result_schema && run->result)
        pb_check_schema(record->result_schema, run->result, diagnostics);
    pb_set_diagnostic_subject(diagnostics, "worker %d (%s)", position, f1_get_arm_name(arm));
    pb_check_schema(f1_get_schema("observation"), run->observation, diagnostics);
    check_identity(record, position, diagnostics);
    check_timing(record, position, diagnostics);
    bool is_cache_fresh = check_cache(record, position, diagnostics);

    json_auto_t *rule_document =
        json_pack("{sO* sI sI sb}", "result", run->result, "cached_programs",
                  f1_count_cached_programs(run->observation), "compiled_programs",
                  f1_count_compiled_programs(run->observation), "fresh_cache", is_cache_fresh);
    json_object_update_missing(rule_document, pb_json_get(run->observation, "measurement"));
    pb_check_rules(record->decoded_manifest->rules, rule_document, diagnostics);
    const pb_variant *variant =
        pb_lookup(record->decoded_manifest->variants,
                  pb_json_get_string(f1_get_arm_entry(record, arm), "variant"));
    if (variant)
        pb_check_rules(variant->rules, rule_document, diagnostics);
}

static void check_counters(const f1_record *record, int pair, pb_diagnostics *diagnostics) {
    size_t i;
    json_t *entry;
    json_array_foreach (pb_json_get(record->manifest, "parity.counters"), i, entry) {
        const char *name = pb_json_get_string(entry, "");
        const json_t *counts[F1_ARM_COUNT];
        for (f1_arm arm = 0; arm < F1_ARM_COUNT; arm++)
            counts[arm] = f1_get_counter(f1_get_observation(record, pair, arm), name);
        PB_AUTO char *label = pb_heap_sprintf("parity: counter %s", name);
        /* The variants of a self-verifying program may report different counters. */
        if (counts[F1_BASELINE] && counts[F1_CURRENT])
            pb_compare_json((pb_diff_options){.label = label,
                                              .first_name = "baseline",
                                              .second_name = "current"},
                            counts[F1_BASELINE], counts[F1_CURRENT], diagnostics);
        else if (!pb_json_get_boolean(record->manifest, "worker"))
            pb_add_diagnostic(diagnostics, "%s is not reported by both sides", label);
    }
}

void f1_check_pair(const f1_record *record, int pair, pb_diagnostics *diagnostics) {
    const json_t *baseline = record->runs[f1_get_position(pair, F1_BASELINE)].result;
    const json_t *current = record->runs[f1_get_position(pair, F1_CURRENT)].result;
    /* Version 0.1.0 did not apply a tolerance to the dotted prefixes of a name. */
    pb_parity parity = record->decoded_manifest->parity;
    parity.matches_whole_names = true;
    pb_set_diagnostic_subject(diagnostics, "pair %d", pair);
    check_counters(record, pair, diagnostics);
    if (!baseline || !current)
        return;
    pb_compare_json((pb_diff_options){.label = "parity: result",
                                      .first_name = "baseline",
                                      .second_name = "current",
                                      .parity = &parity},
                    baseline, current, diagnostics);
    f1_check_arrays(record, pair, diagnostics);
    if (pair > 0 && record->runs[0].result)
        pb_compare_json((pb_diff_options){.label = "parity: result",
                                          .first_name = "this pair",
                                          .second_name = "the first",
                                          .parity = &parity},
                        baseline, record->runs[0].result, diagnostics);
}

void f1_check_gpu_profile(const f1_record *record, f1_arm arm, pb_diagnostics *diagnostics) {
    const json_t *profiled_kernels = pb_json_get(record->gpu_profiles[arm], "kernels");
    for (int pair = 0; json_is_object(profiled_kernels) && pair < record->pair_count; pair++) {
        int position = f1_get_position(pair, arm);
        pb_set_diagnostic_subject(diagnostics, "worker %d (%s)", position, f1_get_arm_name(arm));
        const char *kernel;
        json_t *reported;
        json_object_foreach (
            pb_json_get(record->runs[position].observation, "measurement.launches"), kernel,
            reported) {
            json_int_t launches =
                pb_json_get_integer(json_object_get(profiled_kernels, kernel), "launches");
            if (launches != pb_json_get_integer(reported, "launches"))
                pb_add_diagnostic(diagnostics,
                                  "it counts %lld launches of %s, and the GPU profile %lld",
                                  pb_json_get_integer(reported, "launches"), kernel, launches);
        }
    }
}
