#include "harness/archive/audit/checks.h"

#include "harness/archive/audit/control.h"
#include "harness/archive/audit/evidence.h"
#include "harness/archive/audit/steps.h"
#include "harness/base/variables.h"
#include "harness/model/metrics.h"
#include "harness/parity/parity.h"
#include "harness/parity/rules.h"
#include "harness/parity/schema.h"
#include "harness/parity/tensor_samples.h"

bool pb_check_plan(const pb_experiment *experiment, pb_diagnostics *diagnostics) {
    size_t initial_count = diagnostics->count;
    for (size_t arm = 0; arm < experiment->protocol.arms.count; arm++) {
        const pb_variant *variant = pb_get_variant(experiment, arm);
        const char *name = experiment->protocol.arms.items[arm].variant;
        if (!variant || !variant->command.argv.count)
            pb_add_diagnostic(diagnostics, "the manifest has no variant %s with a command", name);
        else if (pb_needs_gpu(variant) && !experiment->protocol.machine.devices.count)
            pb_add_diagnostic(diagnostics,
                              "the variant %s needs a GPU, and the protocol records none", name);
    }
    if (experiment->manifest.has_steps != (experiment->protocol.steps != nullptr))
        pb_add_diagnostic(diagnostics, "\"steps\" is set in the %s",
                          experiment->manifest.has_steps ? "manifest but not the protocol"
                                                         : "protocol but not the manifest");
    if (experiment->manifest.result_schema && !experiment->result_schema)
        pb_add_diagnostic(
            diagnostics,
            "the manifest has a result schema, but data/schemas/result.json is missing");
    return diagnostics->count == initial_count;
}

char *pb_append_parameters(const pb_experiment *experiment, size_t cell, char *text) {
    PB_EACH (parameter, experiment->protocol.cells.items[cell].parameters)
        pb_append_format(&text, ", %s=%s", parameter->name, parameter->text);
    return text;
}

char *pb_format_run_name(const pb_experiment *experiment, size_t run_index) {
    const pb_run *run = experiment->runs.items[run_index];
    char *name = pb_append_parameters(experiment, (size_t)run->cell,
                                      pb_heap_sprintf("worker %zu (%s", run_index, run->arm));
    pb_append_format(&name, ")");
    return name;
}

void pb_check_text_field(const char *field, const char *actual, const char *expected,
                         pb_diagnostics *diagnostics) {
    if (!pb_strings_equal(actual, expected))
        pb_add_diagnostic(diagnostics, "%s is %s, expected %s", field, actual ? actual : "absent",
                          expected ? expected : "none");
}

/* The run that is being checked, with its indices. */
typedef struct {
    const pb_experiment *experiment;
    const pb_run *run;
    size_t run_index, cell, block, arm;
    pb_diagnostics *diagnostics;
} run_check;

/* Also makes the run the subject of `diagnostics`. */
static run_check begin_run_check(const pb_experiment *experiment, size_t run_index,
                                 pb_diagnostics *diagnostics) {
    const pb_run *run = experiment->runs.items[run_index];
    PB_AUTO char *name = pb_format_run_name(experiment, run_index);
    pb_set_diagnostic_subject(diagnostics, "%s", name);
    return (run_check){.experiment = experiment,
                       .run = run,
                       .run_index = run_index,
                       .cell = (size_t)run->cell,
                       .block = (size_t)run->block,
                       .arm = pb_get_arm_index(experiment, run->arm),
                       .diagnostics = diagnostics};
}

/* Checks the digests and the API time that a self-verifying program must report. */
static void check_self_verification(run_check check) {
    const pb_measurement *measurement = &check.run->measurement;
    const pb_build_record *setup =
        pb_get_build_record(check.experiment, (size_t)check.run->invocation, check.cell, check.arm);
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_check_text_field("measurement.seal_sha256", measurement->build_digests_sha256,
                        setup->build_digests_sha256, check.diagnostics);
    pb_compare_digests((pb_diff_options){"kernel", "the observation", "the build digests", nullptr},
                       measurement->kernels, setup->build_digests->kernels, check.diagnostics);
    pb_compare_digests(
        (pb_diff_options){"the hash of input", "the observation", "the protocol", nullptr},
        measurement->inputs, pb_list_input_digests(pool, check.experiment, check.cell),
        check.diagnostics);
    if (isnan(measurement->api_seconds))
        pb_add_diagnostic(check.diagnostics,
                          "timing: it wrote no api_seconds to the file that " PB_ENV_MEASUREMENT
                          " names");
}

static void check_order(run_check check) {
    const pb_run *run = check.run;
    /* The workers of steps are alive at the same time. */
    if (!check.run_index || run->steps)
        return;
    const pb_run *previous = check.experiment->runs.items[check.run_index - 1];
    /* Each invocation has its own clock, and so does each cell that has its own host. */
    if (previous->invocation != run->invocation ||
        (previous->cell != run->cell && check.experiment->protocol.cells.items[check.cell].host))
        return;
    if ((double)(run->start_ns - previous->end_ns) < 1e9 * previous->settle_seconds)
        pb_add_diagnostic(check.diagnostics,
                          "order: it starts before the previous worker has ended and settled: "
                          "start_ns is %ld, after end_ns %ld and settle_seconds %g",
                          run->start_ns, previous->end_ns, previous->settle_seconds);
}

static void check_timing(run_check check) {
    const pb_run *run = check.run;
    double whole_seconds = run->whole_seconds;
    double clock_seconds = (double)(run->end_ns - run->start_ns) / 1e9;
    double api_seconds = run->measurement.api_seconds;
    if (whole_seconds <= 0 || whole_seconds != clock_seconds)
        pb_add_diagnostic(check.diagnostics,
                          "timing: whole_seconds is %.9f; it must be positive and equal "
                          "the time from start_ns to end_ns, %.9f",
                          whole_seconds, clock_seconds);
    if (api_seconds == 0 || api_seconds >= whole_seconds)
        pb_add_diagnostic(check.diagnostics,
                          "timing: api_seconds, %g, is not within the whole time, %g", api_seconds,
                          whole_seconds);
    if (pb_sum_phase_seconds(run) > whole_seconds)
        pb_add_diagnostic(check.diagnostics,
                          "timing: the phases add up to %g s, more than whole_seconds, %g",
                          pb_sum_phase_seconds(run), whole_seconds);
    /* If a process or NVML metric is compared, the GPU profile comes from a separate execution. */
    bool expects_profiled = run->gpu_profile &&
                            !pb_compares_metric_source(check.experiment, PB_FROM_PROCESS) &&
                            !pb_compares_metric_source(check.experiment, PB_FROM_NVML);
    if (run->is_profiled != expects_profiled)
        pb_add_diagnostic(
            check.diagnostics, "timing: probed is %s, but the run was timed %s the CUPTI collector",
            run->is_profiled ? "true" : "false", expects_profiled ? "with" : "without");
}

static bool has_fresh_cache(run_check check) {
    return check.run->is_first_in_invocation || check.experiment->protocol.cache == PB_CACHE_COLD;
}

static void check_cache(run_check check) {
    if (!has_fresh_cache(check))
        pb_compare_digests(
            (pb_diff_options){"cache continuity: file", "the observation",
                              "the arm's previous cache_after", nullptr},
            check.run->cache_before,
            pb_get_run(check.experiment, check.cell, check.block - 1, check.arm)->cache_after,
            check.diagnostics);
    else if (check.run->cache_before.count)
        pb_add_diagnostic(check.diagnostics,
                          "its %s cache was not empty at the start: cache_before has %zu files",
                          pb_cache_names[check.experiment->protocol.cache],
                          check.run->cache_before.count);
}

static void check_rules(run_check check) {
    pb_strings variant_rules = pb_get_variant(check.experiment, check.arm)->rules;
    if (!variant_rules.count && !check.experiment->manifest.rules.count)
        return;
    /* Rules may refer to the measurement's optional keys, so those default to empty values. */
    json_auto_t *scope = json_pack(
        "{sO* sI sI sb s{} s{} s{} s{} s{} s[]}", "result", check.run->result, "cached_programs",
        (json_int_t)pb_count_cached_programs(check.run), "compiled_programs",
        (json_int_t)pb_count_compiled_programs(check.run), "fresh_cache", has_fresh_cache(check),
        "inputs", "kernels", "phases", "launches", "counters", "repeat_seconds");
    json_object_update_new(scope, pb_encode(&pb_measurement_descriptor, &check.run->measurement));
    pb_check_rules(check.experiment->manifest.rules, scope, check.diagnostics);
    pb_check_rules(variant_rules, scope, check.diagnostics);
}

static void check_run(run_check check) {
    const pb_experiment *experiment = check.experiment;
    bool is_accepted = !check.run->exit_status;
    PB_EACH (status, experiment->manifest.accept_status)
        is_accepted |= *status == check.run->exit_status;
    if (!is_accepted)
        pb_add_diagnostic(check.diagnostics,
                          "its exit status, %ld, is neither 0 nor listed in accept_status",
                          check.run->exit_status);
    /* A result that is shared with the arm's first run was validated with that run. */
    bool is_validated = check.block && check.run->result ==
                                           pb_get_run(experiment, check.cell, 0, check.arm)->result;
    if (experiment->result_schema && check.run->result && !is_validated)
        pb_check_schema(experiment->result_schema, check.run->result, check.diagnostics);
    if (experiment->manifest.is_self_verifying)
        check_self_verification(check);
    pb_check_tensor_evidence(experiment, check.run, check.diagnostics);
    pb_check_control_evidence(experiment, check.run, check.diagnostics);
    check_timing(check);
    check_order(check);
    pb_check_batches(experiment, check.run, check.diagnostics);
    check_cache(check);
    check_rules(check);
}

static void check_counters(const pb_experiment *experiment, const pb_run *baseline,
                           const pb_run *run, pb_diagnostics *diagnostics) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings names =
        pb_list_parity_counters(pool, experiment, pb_get_arm_index(experiment, run->arm));
    PB_EACH (name, names) {
        const pb_counter *expected = pb_lookup(baseline->measurement.counters, *name);
        const pb_counter *actual = pb_lookup(run->measurement.counters, *name);
        if (!expected && !actual)
            pb_add_diagnostic(diagnostics, "parity: counter %s is not reported by either arm",
                              *name);
        else if (expected && actual && expected->value != actual->value)
            pb_add_diagnostic(diagnostics, "parity: counter %s is %ld in baseline but %ld in %s",
                              *name, expected->value, actual->value, run->arm);
        /* The variants of a self-verifying program need not have the same counters. */
        else if (!expected != !actual && !experiment->manifest.is_self_verifying)
            pb_add_diagnostic(diagnostics, "parity: counter %s is not reported by %s", *name,
                              expected ? run->arm : "baseline");
    }
}

static void check_pair(const pb_experiment *experiment, const pb_run *baseline, const pb_run *run,
                       pb_diagnostics *diagnostics) {
    const pb_parity *parity = &experiment->manifest.parity;
    check_counters(experiment, baseline, run, diagnostics);
    if (!baseline->result || !run->result)
        return;
    if (baseline->exit_status != run->exit_status)
        pb_add_diagnostic(diagnostics, "parity: the exit status is %ld in baseline but %ld in %s",
                          baseline->exit_status, run->exit_status, run->arm);
    size_t initial_count = diagnostics->count;
    pb_check_step_inputs(parity, baseline, run, diagnostics);
    if (diagnostics->count > initial_count)
        return;
    pb_compare_json((pb_diff_options){"parity: result", "baseline", run->arm, parity},
                    baseline->result, run->result, diagnostics);
    if (diagnostics->count == initial_count || !pb_compares_outputs(parity))
        pb_check_tensor_samples(parity, baseline, run, diagnostics);
    if (run->arrays.count < parity->arrays.count)
        pb_add_diagnostic(
            diagnostics,
            "parity: an array was not compared: %s has %zu tensor samples, expected at least %zu",
            run->arm, run->arrays.count, parity->arrays.count);
}

void pb_check_block_parity(const pb_experiment *experiment, size_t cell,
                           pb_diagnostics *diagnostics) {
    size_t block = pb_count_blocks(experiment, cell) - 1;
    for (size_t arm = PB_CURRENT; arm < experiment->protocol.arms.count; arm++)
        check_pair(experiment, pb_get_run(experiment, cell, block, PB_BASELINE),
                   pb_get_run(experiment, cell, block, arm), diagnostics);
}

void pb_check_block(const pb_experiment *experiment, size_t cell, pb_diagnostics *diagnostics) {
    size_t arm_count = experiment->protocol.arms.count;
    size_t block = pb_count_blocks(experiment, cell) - 1;
    const pb_parity *parity = &experiment->manifest.parity;
    const pb_run *baseline = pb_get_run(experiment, cell, block, PB_BASELINE);
    const pb_run *first = pb_get_run(experiment, cell, 0, PB_BASELINE);
    PB_AUTO char *name =
        pb_append_parameters(experiment, cell, pb_heap_sprintf("pair %zu", block + 1));
    pb_set_diagnostic_subject(diagnostics, "%s", name);
    pb_check_block_parity(experiment, cell, diagnostics);
    if (block && baseline->result && first->result &&
        !pb_has_seeded_inputs(&experiment->manifest)) {
        pb_compare_json((pb_diff_options){"parity: result", "this pair", "the first", parity},
                        baseline->result, first->result, diagnostics);
        pb_compare_sampled_rows(parity, baseline, pb_get_run(experiment, cell, block, PB_CURRENT),
                                first, "the first pair's", diagnostics);
    }
    for (size_t run_index = experiment->runs.count - arm_count; run_index < experiment->runs.count;
         run_index++)
        check_run(begin_run_check(experiment, run_index, diagnostics));
}

static void check_metric(run_check check, const char *name) {
    pb_metric metric = pb_get_metric(check.experiment, name);
    const pb_gpu_profile *gpu_profile = check.run->gpu_profile;
    const pb_custom_metric *reported =
        metric.key ? pb_lookup(check.run->measurement.metrics, metric.key) : nullptr;
    bool has_profile_error =
        metric.reader.source == PB_FROM_COLLECTOR && gpu_profile && gpu_profile->unknown_reason;
    if (isnan(pb_get_metric_value(check.experiment, &metric, check.run)))
        pb_add_diagnostic(check.diagnostics, "its %s is unknown: %s", metric.label,
                          has_profile_error ? gpu_profile->unknown_reason
                                            : metric.reader.missing_reason);
    else if (reported && metric.key == name &&
             (reported->better != metric.better || !pb_strings_equal(reported->unit, metric.unit)))
        pb_add_diagnostic(check.diagnostics,
                          "it reports %s with another unit or direction than the first run, which "
                          "has \"%s\" and %s is better",
                          name, metric.unit,
                          metric.better == PB_HIGHER_IS_BETTER ? "higher" : "lower");
}

static void check_launches(run_check check, const pb_gpu_profile *gpu_profile) {
    if (!pb_is_gpu_profile_known(gpu_profile))
        return;
    PB_EACH (reported, check.run->measurement.launches) {
        const pb_kernel_total *kernel = pb_binary_search(gpu_profile->kernels, reported->name);
        int64_t profiled_count = kernel ? kernel->launch_count : 0;
        if (reported->launch_count != profiled_count)
            pb_add_diagnostic(check.diagnostics,
                              "it counts %ld launches of %s, and the GPU profile %ld",
                              reported->launch_count, reported->name, profiled_count);
    }
}

void pb_check_block_metrics(const pb_experiment *experiment, size_t cell,
                            pb_diagnostics *diagnostics) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings names = pb_list_compared_metrics(pool, &experiment->protocol);
    for (size_t i = experiment->runs.count - experiment->protocol.arms.count;
         i < experiment->runs.count; i++) {
        run_check check = begin_run_check(experiment, i, diagnostics);
        PB_EACH (name, names)
            check_metric(check, *name);
        check_launches(check, pb_get_gpu_profile(experiment, cell, check.arm));
    }
}
