#include "harness/report/rerun.h"

#include "harness/archive/secrets.h"
#include "harness/base/command_line.h"
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/report/prose.h"
#include "harness/report/report.h"
#include "harness/report/table.h"
#include "harness/system/machine.h"
#include "harness/workspace/run_context.h"

static const char *const verdict_outcome_names[] = {"none to hold", "holds", "not confirmed",
                                                    "differs"};

static void add_command(pb_pool *pool, pb_row_list *rows, const char *name, pb_strings arguments) {
    pb_add_text_row(pool, rows, name, arguments.count ? pb_join_command(pool, arguments) : nullptr);
}

static void add_arm(const pb_plan *plan, size_t arm_index, pb_row_list *rows) {
    pb_pool *pool = plan->spec.workload->pool;
    const pb_manifest *manifest = &plan->spec.workload->manifest;
    const pb_arm *arm = &plan->spec.protocol.arms.items[arm_index];
    const pb_variant *variant = pb_lookup(manifest->variants, arm->variant);
    const pb_build_digests *digests =
        pb_get_build_record(&plan->original->experiment, 0, 0, arm_index)->build_digests;
    size_t file_count =
        digests->sources.count + digests->rewritten_sources.count - digests->omitted_sources.count;
    pb_add_text_row(pool, rows, arm->name,
                    manifest->sources.count
                        ? pb_pool_sprintf(pool,
                                          "in a private copy of its source archive's %zu file%s",
                                          file_count, pb_get_plural_suffix(file_count))
                        : pb_pool_sprintf(pool, "in %s, as the archive has no sources",
                                          plan->spec.workload->root));
    pb_add_text_row(pool, rows, "  with your own",
                    pb_join_strings(pool, digests->omitted_sources, ", "));
    pb_add_text_row(pool, rows, "  variables",
                    pb_join_entries(pool, pb_redact_secrets(pool, arm->variables), " "));
    add_command(pool, rows, "  build", variant->build.argv);
    add_command(pool, rows, "  print versions", manifest->toolchain.argv);
    pb_strings command =
        pb_append_options(pool, variant->command.argv, plan->spec.protocol.options);
    pb_strings prepare_command = pb_append_options(pool, command, (pb_entries){0});
    pb_extend(pool, prepare_command, manifest->prepare);
    if (arm_index == PB_CURRENT && manifest->prepare.count)
        add_command(pool, rows, "  list the inputs", prepare_command);
    add_command(pool, rows, "  before each run", manifest->before.argv);
    add_command(pool, rows, "  time", command);
}

pb_row_list pb_list_plan_rows(const pb_plan *plan) {
    pb_pool *pool = plan->spec.workload->pool;
    const pb_manifest *manifest = &plan->spec.workload->manifest;
    pb_slice slice = pb_get_first_slice(pool, plan->original);
    size_t input_count = pb_count_inputs(&slice.experiment->protocol);
    pb_row_list rows = {0};
    pb_add_text_row(pool, &rows, "the archive", pb_format_experiment_title(slice));
    pb_add_text_row(pool, &rows, "root digest", plan->original->root_digest.hex);
    pb_add_text_row(pool, &rows, "stopping rule", pb_format_stopping(slice));
    if (plan->spec.protocol.thread_count > pb_count_cores())
        pb_add_text_row(pool, &rows, "threads",
                        pb_pool_sprintf(pool, "%ld, on only %d cores here; --threads changes that",
                                        plan->spec.protocol.thread_count, pb_count_cores()));
    pb_add_text_row(pool, &rows, "environment",
                    pb_join_entries(pool, pb_describe_environment(pool), " "));
    PB_EACH (axis, manifest->sweep)
        add_command(pool, &rows, pb_pool_sprintf(pool, "values of %s", axis->name), axis->values);
    if (input_count)
        pb_add_text_row(pool, &rows, "inputs",
                        pb_pool_sprintf(pool, "%zu file%s, to be checked by hash", input_count,
                                        pb_get_plural_suffix(input_count)));
    PB_EACH (input, manifest->inputs)
        pb_add_text_row(pool, &rows, "", pb_join_path(pool, plan->spec.workload->root, *input));
    if (manifest->standard_input)
        pb_add_text_row(pool, &rows, "standard input",
                        pb_join_path(pool, plan->spec.workload->root, manifest->standard_input));
    for (size_t arm = 0; arm < plan->spec.protocol.arms.count; arm++)
        add_arm(plan, arm, &rows);
    return rows;
}

static const char *format_answer(pb_check_state answer, const char *yes, const char *no) {
    if (answer == PB_CHECK_SKIPPED)
        return nullptr;
    return answer == PB_CHECK_PASSED ? yes : no;
}

static const char *format_conclusion(pb_pool *pool, const pb_audit *audit) {
    const pb_comparison *first = audit->experiment.claims.comparisons.items;
    return pb_is_single_comparison(&audit->experiment)
               ? pb_pool_sprintf(pool, "%s: %s", pb_verdict_names[first->verdict],
                                 pb_format_ratio(pool, first))
               : pb_format_verdict(pb_get_first_slice(pool, audit));
}

void pb_print_rerun(FILE *out, const pb_audit *original, const pb_audit *rerun,
                    pb_rerun_outcome outcome) {
    PB_AUTO_POOL *pool = pb_pool_new();
    bool was_built = rerun->experiment.manifest.sources.count;
    const pb_entry entries[] = {
        {"executables",
         format_answer(outcome.has_same_executables, "the archive's, byte for byte",
                       was_built ? "not the archive's bytes, as with any other toolchain"
                                 : "NOT the archive's, so this may have timed other programs")},
        {"kernels", format_answer(outcome.has_same_kernels, "the archive's, byte for byte",
                                  "not the archive's bytes, as with any other toolkit")},
        {"in the archive", format_conclusion(pool, original)},
        {"on this machine", format_conclusion(pool, rerun)},
        {"intervals", format_answer(outcome.has_overlapping_intervals, "overlap",
                                    "do not overlap, so the size of the effect differs here")},
        {"the archive's results", outcome.results},
        {"the archive's verdict", verdict_outcome_names[outcome.verdict]}};
    pb_row_list rows = {0};
    for (size_t i = 0; i < PB_COUNT(entries); i++)
        pb_add_text_row(pool, &rows, entries[i].name, entries[i].text);
    fputc('\n', out);
    pb_print_rows(out, rows);
}

static json_t *describe_answer(pb_check_state answer) {
    return answer == PB_CHECK_SKIPPED ? json_null() : json_boolean(answer == PB_CHECK_PASSED);
}

json_t *pb_describe_rerun(const pb_audit *original, pb_rerun_outcome outcome) {
    PB_AUTO_POOL *pool = pb_pool_new();
    return json_pack("{ss ss so so so so}", "results", outcome.results, "verdict",
                     verdict_outcome_names[outcome.verdict], "intervals_overlap",
                     describe_answer(outcome.has_overlapping_intervals), "same_executables",
                     describe_answer(outcome.has_same_executables), "same_kernels",
                     describe_answer(outcome.has_same_kernels), "original",
                     pb_describe_conclusion(pb_get_first_slice(pool, original)));
}
