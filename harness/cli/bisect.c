/* pairbench bisect: finds the commit that changed a metric, or the results. */
#include "harness/cli/commands.h"
#include "harness/cli/manifest_options.h"
#include "harness/cli/resolve_plan.h"
#include "harness/cli/run_plan.h"

/* The search chooses each experiment's commits and gate, and runs one experiment at a time. */
static void remove_unsupported_options(pb_request *request) {
    pb_strings names = PB_STRINGS("baseline-commit", "current-commit", "fail-if-slower",
                                  "fail-if-worse", "no-merge-base", "gpus", "slurm");
    size_t kept_count = 0;
    PB_EACH (option, request->option_table)
        if (!pb_lookup(names, option->name))
            request->option_table.items[kept_count++] = *option;
    request->option_table.count = kept_count;
}

static bool bisect_history(const pb_manifest_options *manifest_options,
                           pb_experiment_options *options, pb_request *request, pb_error *error) {
    const pb_arm_options *arms = &options->arms;
    if (!request->operands.count || !arms->baseline_commit || !arms->current_commit)
        return pb_fail_invalid_input(
            error, "give a command in quotes, --good and --bad: pairbench %s", request->example);
    if (pb_has_arm_variable(arms) || pb_has_arm_interpreter(manifest_options))
        return pb_fail_invalid_input(
            error, "the arms of a bisection may differ only in their commits, so %s takes no arm",
            pb_has_arm_variable(arms) ? "--env" : "--python");
    if (!pb_compose_manifest(manifest_options, request, "compare", request->operands, error) ||
        !pb_resolve_plan(options, request, error))
        return false;
    if (options->plan.spec.protocol.cells.count > 1)
        return pb_fail_invalid_input(error,
                                     "a bisection measures one cell; give each --sweep one value");
    request->workload.manifest.name = "bisect";
    return pb_run_and_print_plan(options, error);
}

bool pb_handle_bisect(pb_system *system, char **arguments, pb_error *error) {
    pb_experiment_options options = {.is_bisection = true};
    pb_manifest_options manifest_options = {.variables = &options.arms.variables};
    const pb_option table[] = {
        {"good", "REV", "a commit from before the change", .text = &options.arms.baseline_commit},
        {"bad", "REV", "a later commit that has the change", .text = &options.arms.current_commit},
    };
    PB_AUTO_REQUEST request =
        pb_request_create(system, "bisect 'COMMAND' --good REV --bad REV [OPTION...]",
                          "bisect ./app --build make --good v1.0 --bad HEAD --stdout bytes", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    pb_add_manifest_options(&manifest_options, &request);
    pb_add_experiment_options(&options, &request);
    remove_unsupported_options(&request);
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help ||
            bisect_history(&manifest_options, &options, &request, error));
}
