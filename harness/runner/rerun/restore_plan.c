#include "harness/runner/rerun/restore_plan.h"

#include "harness/archive/placeholders.h"
#include "harness/archive/secrets.h"
#include "harness/base/command_line.h"
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/model/sweep.h"
#include "harness/system/machine.h"
#include "harness/system/nvml.h"

pb_declared_options pb_list_path_options(pb_pool *pool, const pb_experiment *experiment) {
    pb_declared_options paths = {0};
    PB_EACH (option, experiment->manifest.options)
        if (pb_strings_equal(pb_get_entry_text(experiment->protocol.options, option->name),
                             PB_PATH_PLACEHOLDER))
            pb_push(pool, paths, *option);
    return paths;
}

static bool restore_workload_options(pb_plan *plan, pb_error *error) {
    pb_entries user_options = plan->spec.protocol.options;
    plan->spec.protocol.options =
        pb_transform_entries(plan->spec.workload->pool, plan->original->experiment.protocol.options,
                             pb_expand_placeholders);
    PB_EACH (option, plan->spec.protocol.options)
        if (pb_strings_equal(option->text, PB_PATH_PLACEHOLDER) &&
            !(option->text = pb_get_entry_text(user_options, option->name)))
            return pb_fail_invalid_input(
                error, "the archived experiment had --%s, whose path is not recorded; give yours",
                option->name);
    return true;
}

bool pb_restore_plan(pb_plan *plan, pb_error *error) {
    pb_pool *pool = plan->spec.workload->pool;
    const pb_experiment *experiment = &plan->original->experiment;
    const pb_protocol *archived = &experiment->protocol;
    pb_protocol *protocol = &plan->spec.protocol;
    PB_EACH (arm, archived->arms)
        pb_push(pool, protocol->arms,
                {.name = arm->name,
                 .variant = arm->variant,
                 .variables = pb_transform_entries(pool, arm->variables, pb_expand_placeholders),
                 .requested_commit = arm->requested_commit});
    for (size_t arm = 0; arm < protocol->arms.count; arm++)
        if (!pb_restore_secrets(arm, protocol->arms.items[arm].variables, error))
            return false;
    protocol->method = pb_get_current_method()->name;
    protocol->seed = archived->seed;
    protocol->cache = archived->cache;
    protocol->pair_count = archived->pair_count;
    protocol->margin_percent = archived->margin_percent;
    protocol->judged_metric = archived->judged_metric;
    protocol->gates = archived->gates;
    protocol->steps = archived->steps;
    protocol->is_simulated = archived->is_simulated;
    if (!protocol->thread_count)
        protocol->thread_count = archived->thread_count;
    /* A distributed experiment records no thread count, since each job chooses its own. */
    if (!protocol->thread_count && experiment->manifest.is_self_verifying)
        protocol->thread_count = pb_count_cores();
    if (protocol->timeout_seconds <= 0)
        protocol->timeout_seconds = archived->timeout_seconds;
    plan->spec.budget_seconds = pb_sum_budgets(experiment);
    plan->spec.reach_interval = experiment->invocations.items->reach_interval;
    pb_restore_environment(archived->environment);
    PB_EACH (arm, protocol->arms)
        if (!pb_workload_get_variant(plan->spec.workload, arm->variant, error))
            return false;
    if (!restore_workload_options(plan, error) ||
        !pb_plan_cells(pool, &plan->spec.workload->manifest, protocol, error))
        return false;
    return protocol->cells.count == archived->cells.count ||
           pb_fail_invalid_input(error,
                                 "the archive's sweep gives %zu cells, but its protocol has %zu",
                                 protocol->cells.count, archived->cells.count);
}

bool pb_check_gpu_available(const pb_plan *plan, pb_error *error) {
    PB_EACH (arm, plan->spec.protocol.arms)
        if (pb_needs_gpu(pb_lookup(plan->spec.workload->manifest.variants, arm->variant)) &&
            !pb_check_gpu_visible(plan->system,
                                  pb_list_gpus(plan->system, plan->spec.workload->pool), error))
            return pb_add_error_context(error, "%s is a GPU variant", arm->variant);
    return true;
}
