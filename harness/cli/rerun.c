/* pairbench rerun: repeats an archive's experiment on this machine. */
#include "harness/report/rerun.h"
#include "harness/cli/commands.h"
#include "harness/cli/present.h"
#include "harness/cli/run_plan.h"
#include "harness/report/report.h"
#include "harness/report/table.h"
#include "harness/runner/rerun/outcome.h"
#include "harness/runner/rerun/restore_plan.h"

typedef struct {
    pb_experiment_options experiment;
    const char *expected_digest, *root;
    bool is_confirmed, is_dry_run;
} rerun_options;

static bool print_outcome(const char *path, const pb_audit *original, const pb_audit *rerun,
                          pb_rerun_outcome outcome, bool prints_json, pb_error *error) {
    if (!prints_json) {
        (void)pb_print_audit(path, rerun, false, error);
        pb_print_rerun(stdout, original, rerun, outcome);
        return true;
    }
    json_auto_t *document = pb_describe_audit(path, rerun);
    json_object_set_new(document, "rerun", pb_describe_rerun(original, outcome));
    return pb_json_print(stdout, document, error);
}

/* Prints the comparison with `original`. Fails unless its results and verdict are reproduced. */
static bool check_outcome(const char *path, const pb_audit *original, const pb_audit *rerun,
                          bool prints_json, pb_error *error) {
    pb_diagnostics diagnostics = {0};
    pb_rerun_outcome outcome =
        pb_compare_rerun(&original->experiment, &rerun->experiment, &diagnostics);
    bool is_printed = print_outcome(path, original, rerun, outcome, prints_json, error);
    if (!pb_close_diagnostics(&diagnostics, PB_FAILED, "the archive's results do not hold here",
                              error) ||
        !is_printed)
        return false;
    if (outcome.verdict <= PB_RERUN_CONFIRMED)
        return true;
    pb_error_set(error, PB_REGRESSED, "the archive's verdict is %s, and this machine's is %s%s",
                 pb_verdict_names[original->experiment.claims.conclusion.verdict],
                 pb_verdict_names[rerun->experiment.claims.conclusion.verdict],
                 pb_is_single_comparison(&rerun->experiment) ? "" : "; not every comparison holds");
    return false;
}

static bool print_plan(const rerun_options *options, pb_error *error) {
    pb_row_list rows = pb_list_plan_rows(&options->experiment.plan);
    if (!options->is_dry_run || !options->experiment.prints_json) {
        pb_print_rows(options->is_dry_run ? stdout : stderr, rows);
        return true;
    }
    json_t *list = json_array();
    json_auto_t *document = json_pack("{so}", "plan", list);
    PB_EACH (row, rows)
        json_array_append_new(list, json_pack("{ss ss}", "name", row->name, "text", row->text));
    return pb_json_print(stdout, document, error);
}

static bool rerun_experiment(rerun_options *options, pb_request *request, pb_audit *original,
                             pb_error *error) {
    pb_plan *plan = &options->experiment.plan;
    plan->spec.workload = &request->workload;
    plan->original = original;
    plan->spec.protocol.options = request->workload_options;
    if (!pb_check_digest(*request->operands.items, original, options->expected_digest, error) ||
        !pb_workload_restore(&request->workload, &original->experiment, options->root, error) ||
        !pb_restore_plan(plan, error) || !print_plan(options, error))
        return false;
    if (options->is_dry_run)
        return true;
    /* Slurm jobs run on other machines. */
    if (!options->experiment.distribution.slurm && !pb_check_gpu_available(plan, error))
        return false;
    if (!options->is_confirmed && !pb_confirm_run(error))
        return false;
    pb_audit audit;
    const char *path = pb_run_plan(&options->experiment, &audit, error);
    bool ok = path && check_outcome(path, original, &audit, options->experiment.prints_json, error);
    pb_audit_free(&audit);
    return ok;
}

bool pb_handle_rerun(pb_system *system, char **arguments, pb_error *error) {
    rerun_options options = {.root = "."};
    const pb_option table[] = {
        {"yes", nullptr, "run the archive's code without asking", .flag = &options.is_confirmed},
        {"dry-run", nullptr, "print what would be built and run, and exit",
         .flag = &options.is_dry_run},
        {"expect", "DIGEST", "fail unless the archive has this root digest",
         .text = &options.expected_digest},
        {"root", "DIR", "base directory for the manifest's inputs and paths (default: .)",
         .text = &options.root},
    };
    PB_AUTO_REQUEST request =
        pb_request_create(system, "rerun ARCHIVE [OPTION...]",
                          "rerun archives/cold --sequence 2011_09_26_drive_0005_sync", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    pb_add_resource_options(&options.experiment, &request);
    pb_add_invocation_options(&options.experiment, &request);
    const char *path = pb_request_peek_operand(&request, arguments);
    pb_audit original = {0};
    bool ok =
        (!path || pb_audit_experiment(path, &original, error)) &&
        pb_request_parse_with_options(
            &request, pb_list_path_options(request.pool, &original.experiment), arguments, error);
    if (ok && !request.has_printed_help)
        ok = path ? rerun_experiment(&options, &request, &original, error)
                  : pb_fail_invalid_input(error, "name an archive: pairbench %s", request.usage);
    pb_audit_free(&original);
    return ok;
}
