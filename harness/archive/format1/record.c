#include "harness/archive/format1/record.h"

#include "harness/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void f1_free_record(f1_record *record) {
    json_decref(record->protocol);
    json_decref(record->manifest);
    json_decref(record->result_schema);
    for (f1_arm arm = 0; arm < F1_ARM_COUNT; arm++) {
        json_decref(record->build_digests[arm]);
        json_decref(record->gpu_profiles[arm]);
    }
    for (int i = 0; i < 2 * record->pair_count; i++) {
        json_decref(record->runs[i].observation);
        json_decref(record->runs[i].result);
    }
    free(record->runs);
}

const json_t *f1_get_arm_entry(const f1_record *record, f1_arm arm) {
    return json_object_get(record->protocol, f1_get_arm_name(arm));
}

const json_t *f1_get_variant(const f1_record *record, f1_arm arm) {
    return json_object_get(json_object_get(record->manifest, "variants"),
                           pb_json_get_string(f1_get_arm_entry(record, arm), "variant"));
}

const json_t *f1_get_observation(const f1_record *record, int pair, f1_arm arm) {
    return record->runs[f1_get_position(pair, arm)].observation;
}

bool f1_has_gpu_profile(const f1_record *record, f1_arm arm) {
    const json_t *declared = pb_json_get(f1_get_variant(record, arm), "gpu");
    if (declared || pb_json_get_boolean(record->manifest, "worker"))
        return json_is_true(declared);
    return pb_json_get(record->protocol, "machine.gpus.0");
}

/* Counts the compiled programs in `files` that are not in `excluded` with the same digest. */
static json_int_t count_programs(json_t *files, const json_t *excluded) {
    json_int_t count = 0;
    const char *name;
    json_t *digest;
    json_object_foreach (files, name, digest)
        count +=
            strstr(name, F1_PROGRAM_MARKER) && !json_equal(digest, json_object_get(excluded, name));
    return count;
}

json_int_t f1_count_cached_programs(const json_t *observation) {
    return count_programs(pb_json_get(observation, "cache_before"), nullptr);
}

json_int_t f1_count_compiled_programs(const json_t *observation) {
    return count_programs(pb_json_get(observation, "cache_after"),
                          pb_json_get(observation, "cache_before"));
}

const char *f1_get_time_path(const char *metric) {
    return pb_strings_equal(metric, "api") ? "measurement.api_seconds" : "whole_seconds";
}

const json_t *f1_get_counter(const json_t *observation, const char *name) {
    return json_object_get(pb_json_get(observation, "measurement.counters"), name);
}

double f1_sum_phase_seconds(const json_t *observation) {
    double total = 0;
    const char *name;
    json_t *seconds;
    json_object_foreach (pb_json_get(observation, "measurement.phases"), name, seconds)
        total += json_number_value(seconds);
    return total;
}

double f1_compute_pair_ratio(const f1_record *record, int pair, const char *metric) {
    double ratio =
        pb_json_get_number(f1_get_observation(record, pair, F1_BASELINE),
                           f1_get_time_path(metric)) /
        pb_json_get_number(f1_get_observation(record, pair, F1_CURRENT), f1_get_time_path(metric));
    /* Only a malformed record has any other ratio, and f1_check_worker reports its times. */
    return isfinite(ratio) && ratio > 0 ? ratio : 1;
}

int f1_add_pair(f1_record *record) {
    record->runs = pb_grow_array(record->runs, &record->capacity, (size_t)record->pair_count,
                                 2 * sizeof(f1_run));
    return record->pair_count++;
}

f1_stop_reason f1_apply_stopping_rule(const f1_record *record, int pair, f1_ratios *ratios) {
    f1_stopping_rule rule = f1_read_rule(pb_json_get(record->protocol, "rule"));
    f1_add_ratio(ratios, f1_compute_pair_ratio(record, pair,
                                               pb_json_get_string(record->protocol, "judged")));
    return f1_should_stop(
        &rule, ratios, pb_json_get_number(record->runs[2 * pair + 1].observation, "end_ns") / 1e9);
}
