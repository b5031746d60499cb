/* pairbench compare: compares arbitrary commands, with no manifest. */
#include "harness/cli/commands.h"
#include "harness/cli/manifest_options.h"
#include "harness/cli/resolve_plan.h"
#include "harness/cli/run_plan.h"

static bool compare_commands(const pb_manifest_options *manifest_options,
                             pb_experiment_options *options, pb_request *request, pb_error *error) {
    pb_arm_options *arms = &options->arms;
    bool has_arm_option = arms->baseline_commit || arms->current_commit ||
                          pb_has_arm_interpreter(manifest_options) || pb_has_arm_variable(arms);
    if (request->operands.count < (has_arm_option ? 1 : 2))
        return pb_fail_invalid_input(error,
                                     "give two commands or more, each in quotes; or one with "
                                     "--baseline-commit, or with --env current:NAME=VALUE");
    if (!pb_compose_manifest(manifest_options, request, "compare", request->operands, error))
        return false;
    PB_EACH (variant, request->workload.manifest.variants) {
        if (arms->baseline_variant)
            pb_push(request->pool, arms->candidate_variants, variant->name);
        else
            arms->baseline_variant = variant->name;
    }
    return pb_resolve_plan(options, request, error) && pb_run_and_print_plan(options, error);
}

bool pb_handle_compare(pb_system *system, char **arguments, pb_error *error) {
    pb_experiment_options options = {0};
    pb_manifest_options manifest_options = {.variables = &options.arms.variables};
    PB_AUTO_REQUEST request = pb_request_create(
        system, "compare 'BASELINE COMMAND' 'CURRENT COMMAND'... [OPTION...]",
        "compare ./app --build make --baseline-commit HEAD --stdout bytes", PB_MAX_ARMS);
    pb_add_manifest_options(&manifest_options, &request);
    pb_add_experiment_options(&options, &request);
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help ||
            compare_commands(&manifest_options, &options, &request, error));
}
