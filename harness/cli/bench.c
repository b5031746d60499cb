/* pairbench bench: compares the variants of a manifest. */
#include "harness/cli/commands.h"
#include "harness/cli/resolve_plan.h"
#include "harness/cli/run_plan.h"

bool pb_handle_bench(pb_system *system, char **arguments, pb_error *error) {
    pb_experiment_options options = {.default_pair_count = 10};
    const pb_option table[] = {
        {"baseline", "VARIANT", "use this variant as the baseline",
         .text = &options.arms.baseline_variant},
        {"current", "VARIANT", "compare this variant with the baseline; repeatable",
         .list = &options.arms.candidate_variants},
    };
    PB_AUTO_REQUEST request =
        pb_request_create(system, "bench WORKLOAD-or-MANIFEST [OPTION...]",
                          "bench calibration --cache retained --out results", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    pb_add_experiment_options(&options, &request);
    if (!pb_request_parse_workload(&request, arguments, error))
        return false;
    if (request.has_printed_help)
        return true;
    return pb_resolve_plan(&options, &request, error) && pb_run_and_print_plan(&options, error);
}
