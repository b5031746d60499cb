/* The tables of text rows. A formatter returns nullptr if its row does not apply. */
#include "harness/base/command_line.h"
#include "harness/report/derived.h"
#include "harness/report/prose.h"
#include "harness/report/sections.h"
#include "harness/report/simulated.h"

#include <string.h>

static const char *format_command_line(pb_slice slice, pb_manifest_command line) {
    return line.argv.count ? pb_join_command(slice.pool, line.argv) : line.text;
}

static const pb_build_record *get_arm_setup(pb_slice slice, size_t arm) {
    return pb_get_build_record(slice.experiment, 0, slice.cell, arm);
}

static const char *format_command(pb_slice slice, size_t arm) {
    return format_command_line(slice, pb_get_variant(slice.experiment, arm)->command);
}

/* Returns the shortest text that identifies the program: its variant, script or command. */
static const char *format_program(pb_slice slice, size_t arm) {
    pb_strings argv = pb_get_variant(slice.experiment, arm)->command.argv;
    if (slice.experiment->manifest.is_self_verifying)
        return slice.experiment->protocol.arms.items[arm].variant;
    bool shares_interpreter = slice.experiment->manifest.is_python && argv.count == 2;
    PB_EACH (variant, slice.experiment->manifest.variants)
        shares_interpreter = shares_interpreter && variant->command.argv.count == 2 &&
                             pb_strings_equal(*variant->command.argv.items, *argv.items);
    return shares_interpreter ? argv.items[1] : format_command(slice, arm);
}

static const char *format_build(pb_slice slice, size_t arm) {
    return format_command_line(slice, pb_get_variant(slice.experiment, arm)->build);
}

static const char *format_variables(pb_slice slice, size_t arm) {
    return pb_join_entries(slice.pool, slice.experiment->protocol.arms.items[arm].variables, " ");
}

static const char *format_commit(pb_slice slice, size_t arm, int digit_count) {
    const pb_arm *definition = &slice.experiment->protocol.arms.items[arm];
    return definition->commit
               ? pb_pool_sprintf(slice.pool, "%.*s%s", digit_count, definition->commit,
                                 definition->has_local_changes ? ", with changes" : "")
               : nullptr;
}

static const char *format_full_commit(pb_slice slice, size_t arm) {
    return format_commit(slice, arm, PB_DIGEST_LENGTH);
}

static const char *format_sources(pb_slice slice, size_t arm) {
    size_t count = get_arm_setup(slice, arm)->build_digests->sources.count +
                   get_arm_setup(slice, arm)->build_digests->rewritten_sources.count;
    return count ? pb_pool_sprintf(slice.pool, "%zu file%s, %s", count, pb_get_plural_suffix(count),
                                   slice.experiment->protocol.arms.items[arm].source_archive_sha256)
                 : nullptr;
}

static const char *format_withheld(pb_slice slice, size_t arm) {
    size_t count = get_arm_setup(slice, arm)->build_digests->omitted_sources.count;
    return count
               ? pb_pool_sprintf(slice.pool,
                                 "%zu untracked, private or encrypted file%s hashed, not archived",
                                 count, count == 1 ? " was" : "s were")
               : nullptr;
}

static const char *get_executable_digest(pb_slice slice, size_t arm) {
    return get_arm_setup(slice, arm)->build_digests->executable.sha256;
}

static const char *format_toolchain(pb_slice slice, size_t arm) {
    return pb_join_strings(slice.pool, get_arm_setup(slice, arm)->toolchain, "; ");
}

static const char *format_missing_profile(pb_slice slice, size_t arm) {
    for (size_t cell = 0; cell < slice.experiment->protocol.cells.count; cell++) {
        const pb_gpu_profile *gpu_profile = pb_get_gpu_profile(slice.experiment, cell, arm);
        if (gpu_profile && gpu_profile->unknown_reason)
            return pb_pool_sprintf(slice.pool, "unknown: %s", gpu_profile->unknown_reason);
    }
    return nullptr;
}

static const char *format_missing_trace(pb_slice slice, size_t arm) {
    const char *reason = slice.experiment->cells->inspections.items[arm].untraced_reason;
    return reason ? pb_pool_sprintf(slice.pool, "not checked: %s", reason) : nullptr;
}

void pb_add_arm_rows(pb_slice slice, pb_row_list *rows) {
    for (size_t arm = 0; arm < slice.experiment->protocol.arms.count; arm++) {
        const pb_arm *definition = &slice.experiment->protocol.arms.items[arm];
        const char *variables = format_variables(slice, arm);
        const char *commit = format_commit(slice, arm, 10);
        char *text = pb_heap_sprintf("%s%s%s", variables ? variables : "", variables ? " " : "",
                                     format_program(slice, arm));
        if (commit)
            pb_append_format(&text, " at %s", commit);
        if (definition->requested_commit)
            pb_append_format(&text, ", the merge base with %.10s", definition->requested_commit);
        pb_add_text_row(slice.pool, rows, definition->name, pb_pool_adopt(slice.pool, text));
    }
}

static void add_outcome(pb_slice slice, pb_row_list *rows, bool with_verdict) {
    const char *state_file = pb_find_persistent_state(slice.experiment);
    pb_add_simulated_row(slice.pool, slice.audit, rows);
    pb_add_per_arm_rows(slice, rows, "kernels", format_missing_profile);
    pb_add_per_arm_rows(slice, rows, "files used", format_missing_trace);
    pb_add_per_arm_rows(slice, rows, "withheld", format_withheld);
    if (state_file)
        pb_add_text_row(
            slice.pool, rows, "state",
            pb_pool_sprintf(slice.pool, "a run used %s, which an earlier one left", state_file));
    if (pb_is_profiled(slice.experiment))
        pb_add_text_row(
            slice.pool, rows, "probe",
            "every run was under the CUPTI collector, which adds to its times and memory");
    if (slice.experiment->claims.conclusion.stop_reason == PB_STOP_ARCHIVE_FULL)
        pb_add_text_row(slice.pool, rows, "stopped", "early, as the archive neared its size limit");
    pb_add_host_rows(slice, rows);
    pb_add_step_text_rows(slice, rows);
    pb_add_text_row(slice.pool, rows, "parity", pb_format_parity(slice));
    pb_add_text_row(slice.pool, rows, "conditions", pb_format_conditions(slice));
    pb_add_text_row(slice.pool, rows, "verdict", with_verdict ? pb_format_verdict(slice) : nullptr);
    pb_add_text_row(slice.pool, rows, "kernels and ranges", pb_format_kernel_changes(slice));
    pb_add_text_row(slice.pool, rows, "next", pb_format_advice(slice));
    pb_add_text_row(slice.pool, rows, "gate", pb_format_gate(slice));
}

void pb_add_outcome_rows(pb_slice slice, pb_row_list *rows) {
    add_outcome(slice, rows, true);
}

void pb_add_header_rows(pb_slice slice, pb_row_list *rows) {
    pb_add_arm_rows(slice, rows);
    if (pb_is_single_comparison(slice.experiment))
        pb_add_text_row(slice.pool, rows, "ratio",
                        pb_format_ratio(slice.pool, slice.experiment->claims.comparisons.items));
    add_outcome(slice, rows, false);
}

void pb_add_overview_rows(pb_slice slice, pb_row_list *rows) {
    const pb_experiment *experiment = slice.experiment;
    pb_gpus gpus = pb_list_used_gpus(slice);
    const char *gpu = gpus.count ? gpus.items->description : "none";
    pb_strings variants = {0};
    PB_EACH (arm, experiment->protocol.arms)
        pb_push(slice.pool, variants, arm->variant);
    pb_row_list judged = pb_build_rows(slice, pb_add_comparison_rows);
    const char *comparison_count_text =
        pb_is_single_comparison(experiment)
            ? nullptr
            : pb_pool_sprintf(slice.pool, "%zu comparisons", pb_count_slices(experiment));
    const pb_entry entries[] = {
        {"workload", experiment->manifest.name},
        {"variants",
         pb_join_strings(slice.pool, variants, variants.count == PB_ARMS_PER_PAIR ? " to " : ", ")},
        {"GPU", pb_pool_sprintf(slice.pool, "%.*s", (int)strcspn(gpu, ","), gpu)},
        {"compiler cache", pb_get_cache_label(experiment)},
        {"pairs", pb_pool_sprintf(slice.pool, "%ld", experiment->claims.pair_count)},
        {"time judged", pb_strings_equal(experiment->protocol.judged_metric, "api")
                            ? "API"
                            : experiment->protocol.judged_metric},
        {"medians", comparison_count_text
                        ? comparison_count_text
                        : pb_pool_sprintf(slice.pool, "%s to %s",
                                          pb_format_row_value(judged.items, PB_BASELINE).text,
                                          pb_format_row_value(judged.items, PB_CURRENT).text)},
        {"ratio by pairs",
         comparison_count_text
             ? comparison_count_text
             : pb_pool_strdup(slice.pool, pb_format_row_ratio(judged.items).text)},
        {"results", experiment->claims.results},
        {"verdict", pb_pool_sprintf(slice.pool, "%s%s%s",
                                    pb_verdict_names[experiment->claims.conclusion.verdict],
                                    pb_find_disturbance(slice).causes.count ? ", DISTURBED" : "",
                                    pb_is_simulated(slice.audit) ? ", " PB_SIMULATED_LABEL : "")}};
    for (size_t i = 0; i < PB_COUNT(entries); i++)
        pb_add_text_row(slice.pool, rows, entries[i].name, entries[i].text);
}

/* Adds the fields of the first run's result that the manifest's "show" key lists. */
void pb_add_result_rows(pb_slice slice, pb_row_list *rows) {
    PB_EACH (path, slice.experiment->manifest.show) {
        const json_t *value = pb_json_get((*slice.experiment->runs.items)->result, *path);
        if (value && slice.experiment->protocol.cells.count == 1)
            pb_add_text_row(slice.pool, rows, *path,
                            pb_pool_strdup(slice.pool, pb_json_describe(value).text));
    }
}

static const char *format_rule_count(pb_slice slice, size_t arm) {
    size_t count =
        slice.experiment->manifest.rules.count + pb_get_variant(slice.experiment, arm)->rules.count;
    return count ? pb_pool_sprintf(slice.pool, "%zu, kept by every run", count) : nullptr;
}

void pb_add_parity_rows(pb_slice slice, pb_row_list *rows) {
    pb_add_text_row(slice.pool, rows, "finding", pb_format_parity(slice));
    pb_add_text_row(slice.pool, rows, "tolerances", pb_format_tolerances(slice));
    pb_add_per_arm_rows(slice, rows, "rules", format_rule_count);
    pb_add_result_rows(slice, rows);
}

static void add_machine(pb_slice slice, pb_row_list *rows) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    pb_gpus gpus = pb_list_used_gpus(slice);
    pb_strings descriptions = {0}, uuids = {0};
    PB_EACH (gpu, gpus) {
        if (!pb_lookup(descriptions, gpu->description))
            pb_push(slice.pool, descriptions, gpu->description);
        if (gpu->uuid)
            pb_push(slice.pool, uuids, gpu->uuid);
    }
    pb_add_text_row(slice.pool, rows, "GPU, driver, memory",
                    pb_join_strings(slice.pool, descriptions, "; "));
    pb_add_text_row(slice.pool, rows, "GPU UUID", pb_join_strings(slice.pool, uuids, "; "));
    pb_add_text_row(slice.pool, rows, "CPU",
                    pb_pool_sprintf(slice.pool, "%s, %ld cores, %s", protocol->machine.cpu,
                                    protocol->machine.core_count, protocol->machine.system));
    pb_add_text_row(slice.pool, rows, "environment",
                    pb_join_entries(slice.pool, protocol->environment, " "));
}

void pb_add_provenance_rows(pb_slice slice, pb_row_list *rows) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    size_t input_count = pb_count_inputs(protocol);
    pb_add_text_row(slice.pool, rows, "root digest", slice.audit->root_digest.hex);
    pb_add_text_row(slice.pool, rows, "rerun of", protocol->rerun_of);
    pb_add_text_row(
        slice.pool, rows, "started",
        pb_pool_sprintf(slice.pool, "%s, by pairbench %s", protocol->started, protocol->version));
    pb_add_text_row(slice.pool, rows, "stopping rule", pb_format_stopping(slice));
    pb_add_per_arm_rows(slice, rows, "command", format_command);
    pb_add_per_arm_rows(slice, rows, "variables", format_variables);
    pb_add_text_row(slice.pool, rows, "options",
                    pb_join_entries(slice.pool, protocol->options, " "));
    pb_add_text_row(slice.pool, rows, "before each run",
                    format_command_line(slice, slice.experiment->manifest.before));
    pb_add_per_arm_rows(slice, rows, "build", format_build);
    pb_add_per_arm_rows(slice, rows, "commit", format_full_commit);
    pb_add_per_arm_rows(slice, rows, "sources", format_sources);
    pb_add_per_arm_rows(slice, rows, "executable", get_executable_digest);
    pb_add_per_arm_rows(slice, rows, "toolchain", format_toolchain);
    if (input_count)
        pb_add_text_row(slice.pool, rows, "inputs",
                        pb_pool_sprintf(slice.pool, "%zu file%s, bound by hash", input_count,
                                        pb_get_plural_suffix(input_count)));
    add_machine(slice, rows);
}
