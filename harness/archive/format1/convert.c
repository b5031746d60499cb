#include "harness/archive/format1/convert.h"

#include "harness/archive/format/layout.h"
#include "harness/parity/tensor_samples.h"

#include <stdlib.h>

static const char *copy_string(pb_pool *pool, const json_t *document, const char *path) {
    return pb_pool_strdup(pool, json_string_value(pb_json_get(document, path)));
}

/* Returns NaN if the value at `path` is absent or not a number. */
static double get_optional_number(const json_t *document, const char *path) {
    const json_t *value = pb_json_get(document, path);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* The document has passed its schema, so only a null can fail to decode. It is treated as absent.
 */
static void decode_field(pb_pool *pool, const pb_type_descriptor *descriptor,
                         const json_t *document, const char *path, void *value) {
    pb_diagnostics ignored = {0};
    pb_decode(descriptor, pb_json_get(document, path), value, pool, &ignored);
    free(ignored.text);
}

static int decode_choice(pb_pool *pool, const char *const *names, const json_t *document,
                         const char *path) {
    int choice;
    decode_field(pool, &PB_ENUM_OF(names), document, path, &choice);
    return choice;
}

static void convert_protocol(pb_pool *pool, const json_t *stored, pb_protocol *protocol) {
    *protocol =
        (pb_protocol){.tool = "pairbench",
                      .version = copy_string(pool, stored, "version"),
                      .started = copy_string(pool, stored, "started"),
                      .format = 1,
                      .rerun_of = copy_string(pool, stored, "rerun_of"),
                      .cache = decode_choice(pool, pb_cache_names, stored, "cache"),
                      .pair_count = pb_json_get_integer(stored, "rule.pairs"),
                      .margin_percent = pb_json_get_number(stored, "rule.margin_percent"),
                      .judged_metric = copy_string(pool, stored, "judged"),
                      .thread_count = pb_json_get_integer(stored, "threads"),
                      .timeout_seconds = pb_json_get_number(stored, "timeout_seconds"),
                      .machine = {.cpu = copy_string(pool, stored, "machine.cpu"),
                                  .system = copy_string(pool, stored, "machine.system"),
                                  .core_count = pb_json_get_integer(stored, "machine.cores")}};
    double gate_percent = get_optional_number(stored, "rule.gate_percent");
    if (!isnan(gate_percent))
        pb_push(pool, protocol->gates,
                {.metric = protocol->judged_metric, .percent = gate_percent});
    decode_field(pool, &pb_as_entries, stored, "options", &protocol->options);
    decode_field(pool, &pb_as_entries, stored, "environment", &protocol->environment);
    decode_field(pool, &pb_as_digests, stored, "inputs", &protocol->inputs);
    pb_strings gpus;
    decode_field(pool, &pb_as_strings, stored, "machine.gpus", &gpus);
    PB_EACH (gpu, gpus)
        pb_push(pool, protocol->machine.devices, {.description = *gpu, .is_visible = true});
    pb_push(pool, protocol->cells, {.parameters = {0}});
}

static void convert_arm(const f1_record *record, f1_arm arm, pb_experiment *experiment) {
    pb_pool *pool = experiment->pool;
    const json_t *entry = f1_get_arm_entry(record, arm);
    pb_push(pool, experiment->protocol.arms,
            {.name = f1_get_arm_name(arm),
             .variant = copy_string(pool, entry, "variant"),
             .commit = copy_string(pool, entry, "commit"),
             .has_local_changes = pb_json_get_boolean(entry, "tree_differs"),
             .source_archive_sha256 = copy_string(pool, entry, "capsule_sha256")});
    const json_t *stored = record->build_digests[arm];
    pb_build_digests *build_digests = pb_pool_allocate(pool, 1, sizeof *build_digests);
    decode_field(pool, &pb_as_digests, stored, "sources", &build_digests->sources);
    decode_field(pool, &pb_as_digests, stored, "kernels", &build_digests->kernels);
    build_digests->executable.path = copy_string(pool, stored, "executable.path");
    build_digests->executable.sha256 = copy_string(pool, stored, "executable.sha256");
    pb_build_record *setup =
        pb_push(pool, experiment->invocations.items->setups,
                {.build_digests_sha256 = copy_string(pool, entry, "seal_sha256"),
                 .build_digests = build_digests});
    decode_field(pool, &pb_as_strings, entry, "toolchain", &setup->toolchain);
    pb_inspection *inspection =
        pb_push(pool, experiment->cells->inspections, {.first_call_seconds = NAN});
    decode_field(pool, &PB_POINTER_TO(pb_gpu_profile_descriptor), record->gpu_profiles[arm], "",
                 &inspection->gpu_profile);
}

static void convert_conditions(pb_pool *pool, const json_t *stored, pb_conditions *conditions) {
    *conditions =
        (pb_conditions){.seconds = get_optional_number(stored, "seconds"),
                        .other_cpu_seconds = get_optional_number(stored, "other_cpu_seconds"),
                        .load_average = get_optional_number(stored, "load_average")};
    size_t device;
    json_t *gpu;
    json_array_foreach (pb_json_get(stored, "gpus"), device, gpu)
        pb_push(pool, conditions->gpus,
                {.device = (int64_t)device,
                 .sm_mhz = get_optional_number(gpu, "sm_mhz"),
                 .memory_mhz = get_optional_number(gpu, "memory_mhz"),
                 .celsius = get_optional_number(gpu, "celsius"),
                 .throttle_reasons = get_optional_number(gpu, "throttle_reasons"),
                 .other_process_count = get_optional_number(stored, "other_gpu_processes"),
                 .used_bytes = NAN,
                 .joules = NAN});
}

static const char *format_row(pb_pool *pool, const json_t *row) {
    pb_strings values = {0};
    for (size_t i = 0; i < json_array_size(row); i++) {
        const json_t *value = json_array_get(row, i);
        pb_push(pool, values,
                json_is_number(value) ? pb_pool_sprintf(pool, "%.17g", json_number_value(value))
                                      : PB_NOT_FINITE);
    }
    return values.count ? pb_join_strings(pool, values, " ") : "";
}

/* Converts only the sampled rows, which are all that a rerun compares. */
static void convert_arrays(const f1_run *stored, pb_experiment *experiment, pb_run *run) {
    PB_EACH (array, experiment->manifest.parity.arrays) {
        const json_t *evidence =
            json_object_get(pb_json_get(stored->observation, "arrays"), array->name);
        pb_tensor_sample *tensor_sample =
            pb_push(experiment->pool, run->arrays, {.name = array->name});
        size_t i;
        json_t *row;
        json_array_foreach (pb_json_get(evidence, "sample"), i, row)
            pb_push(experiment->pool, tensor_sample->sampled_rows,
                    format_row(experiment->pool, row));
    }
}

static void convert_run(const f1_run *stored, pb_experiment *experiment, pb_run *run) {
    pb_pool *pool = experiment->pool;
    /* Whatever later formats added to a run is absent, which for a number is NaN and not 0. */
    pb_run scheduled = *run;
    pb_decode(&pb_run_descriptor, nullptr, run, pool, &(pb_diagnostics){0});
    run->cell = scheduled.cell;
    run->block = scheduled.block;
    run->arm = scheduled.arm;
    const json_t *observation = stored->observation;
    run->start_ns = pb_json_get_integer(observation, "start_ns");
    run->end_ns = pb_json_get_integer(observation, "end_ns");
    run->whole_seconds = pb_json_get_number(observation, "whole_seconds");
    run->cpu_seconds = pb_json_get_number(observation, "cpu_seconds");
    run->settle_seconds = pb_json_get_number(observation, "settle_seconds");
    run->peak_memory_bytes = pb_json_get_integer(observation, "peak_memory_bytes");
    decode_field(pool, &pb_as_digests, observation, "cache_before", &run->cache_before);
    decode_field(pool, &pb_as_digests, observation, "cache_after", &run->cache_after);
    decode_field(pool, &pb_measurement_descriptor, observation, "measurement", &run->measurement);
    convert_conditions(pool, pb_json_get(observation, "conditions"), &run->conditions);
    if (run->block == 0) {
        run->result = json_incref(stored->result);
        convert_arrays(stored, experiment, run);
    }
}

/* Format 1 compares a listed counter only if both arms report it. The model expresses that with a
 * list of counters for each variant. */
static void convert_counters(pb_experiment *experiment) {
    pb_strings listed_counters = experiment->manifest.parity.counters;
    experiment->manifest.parity.counters = (pb_strings){0};
    for (size_t arm = 0; arm < PB_ARMS_PER_PAIR; arm++) {
        pb_variant *variant = (pb_variant *)pb_get_variant(experiment, arm);
        PB_EACH (name, listed_counters)
            if (pb_lookup(pb_get_run(experiment, 0, 0, arm)->measurement.counters, *name) &&
                !pb_lookup(variant->counters, *name))
                pb_push(experiment->pool, variant->counters, *name);
    }
}

static pb_comparison convert_comparison(pb_experiment *experiment, const json_t *stored,
                                        const char *metric) {
    pb_pool *pool = experiment->pool;
    pb_comparison comparison = {
        .arm = "current",
        .metric = metric,
        .pair_count = (int64_t)pb_count_blocks(experiment, 0),
        .ratio = pb_json_get_number(stored, "paired_ratio"),
        .verdict = decode_choice(pool, pb_verdict_names, stored, "verdict"),
        .gate = decode_choice(pool, pb_gate_names, stored, "gate"),
        .stop_reason = decode_choice(pool, pb_stop_reason_names, stored, "stopped_by")};
    decode_field(pool, &PB_LIST_OF(pb_as_nonnegative), stored, "interval", &comparison.interval);
    return comparison;
}

static void convert_summary(json_t *summary, pb_experiment *experiment) {
    pb_comparison primary = convert_comparison(experiment, pb_json_get(summary, "conclusion"),
                                               experiment->protocol.judged_metric);
    experiment->claims = (pb_claims){.pair_count = primary.pair_count,
                                     .results = copy_string(experiment->pool, summary, "results"),
                                     .conclusion = {.verdict = primary.verdict,
                                                    .gate = primary.gate,
                                                    .stop_reason = primary.stop_reason}};
    pb_push(experiment->pool, experiment->claims.comparisons, primary);
    experiment->cells->stop_reason = primary.stop_reason;
    const pb_entry times[] = {{"whole", "whole_seconds"}, {"api", "api_seconds"}};
    for (size_t i = 0; i < PB_COUNT(times); i++)
        if (json_is_object(pb_json_get(summary, times[i].text)))
            pb_push(
                experiment->pool, experiment->archived_comparisons,
                convert_comparison(experiment, pb_json_get(summary, times[i].text), times[i].name));
}

void f1_convert_record(const f1_record *record, json_t *summary, pb_experiment *experiment) {
    convert_protocol(experiment->pool, record->protocol, &experiment->protocol);
    pb_allocate_cells(experiment);
    pb_push(experiment->pool, experiment->invocations,
            {.started = experiment->protocol.started,
             .budget_seconds = get_optional_number(record->protocol, "rule.budget_seconds"),
             .reach_interval = experiment->protocol.gates.count});
    for (f1_arm arm = 0; arm < F1_ARM_COUNT; arm++)
        convert_arm(record, arm, experiment);
    for (int pair = 0; pair < record->pair_count; pair++) {
        pb_run **runs = pb_add_block(experiment, 0);
        for (int i = 0; i < F1_ARM_COUNT; i++)
            convert_run(&record->runs[2 * pair + i], experiment, runs[i]);
    }
    convert_counters(experiment);
    convert_summary(summary, experiment);
    experiment->result_schema = json_incref(record->result_schema);
    experiment->archived_report_members =
        json_pack("{sO sO sO?}", "protocol", record->protocol, "summary", summary, "tolerances",
                  pb_json_get(record->manifest, "parity"));
}
