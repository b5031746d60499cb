#include "harness/cli/run_plan.h"

#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"
#include "harness/cli/present.h"
#include "harness/executor/gpu_profile.h"
#include "harness/report/bisection.h"
#include "harness/report/report.h"
#include "harness/runner/bisect/bisect.h"
#include "harness/stats/comparisons.h"
#include "harness/system/nvml.h"

#include <ctype.h>
#include <string.h>

/* In a manifest's "archive", the name of the cache policy replaces this. */
#define POLICY_PLACEHOLDER "POLICY"

static bool check_metrics_measurable(pb_system *system, pb_pool *pool, const pb_protocol *protocol,
                                     pb_error *error) {
    pb_strings names = pb_list_compared_metrics(pool, protocol);
    PB_EACH (name, names) {
        pb_metric_reader reader =
            pb_get_metric(&(pb_experiment){.protocol = *protocol}, *name).reader;
        if (reader.needs_gpu && !pb_check_gpu_visible(system, pb_list_gpus(system, pool), error))
            return pb_add_error_context(error, "%s cannot be measured", *name);
        if (reader.source == PB_FROM_COLLECTOR && !pb_path_exists(pb_get_collector_path(pool)))
            return pb_fail_invalid_input(
                error, "%s needs the CUPTI collector; build pairbench with a CUDA toolkit", *name);
    }
    return true;
}

/* Returns a path in the user's data directory, unless the manifest gives one. The manifest's path
 * is meant for a checkout: an installed workload is run from any directory, and a rerun must not
 * replace its original. */
static const char *get_default_archive_path(const pb_plan *plan, pb_error *error) {
    const pb_workload *workload = plan->spec.workload;
    pb_pool *pool = workload->pool;
    const char *pattern = workload->manifest.archive;
    if (pattern && *pattern && !workload->is_installed && !plan->original) {
        const char *placeholder = strstr(pattern, POLICY_PLACEHOLDER);
        if (!placeholder)
            return pattern;
        bool is_cpu_only = workload->manifest.is_self_verifying;
        for (size_t arm = 0; arm < plan->spec.protocol.arms.count; arm++)
            is_cpu_only &= !pb_needs_gpu(pb_get_specified_variant(&plan->spec, arm));
        return pb_pool_sprintf(pool, "%.*s%s%s%s", (int)(placeholder - pattern), pattern,
                               pb_cache_names[plan->spec.protocol.cache], is_cpu_only ? "-cpu" : "",
                               placeholder + strlen(POLICY_PLACEHOLDER));
    }
    const char *directory =
        pb_pool_adopt(pool, pb_get_user_directory("XDG_DATA_HOME", ".local/share", error));
    if (!directory)
        return nullptr;
    char *name = pb_pool_sprintf(pool, "%.100s", workload->manifest.name);
    for (char *character = name; *character; character++)
        if (!isalnum((unsigned char)*character))
            *character = '-';
    return pb_pool_adopt(pool, pb_make_dated_name(pb_join_path(pool, directory, name), ".tar.gz"));
}

/* The seed decides which arm runs first. It is random unless PAIRBENCH_ORDER_SEED gives one. */
static bool choose_order_seed(pb_protocol *protocol, pb_error *error) {
    const char *text = getenv("PAIRBENCH_ORDER_SEED");
    long seed = arc4random();
    if (text && *text && !pb_parse_integer(text, 0, UINT32_MAX, &seed))
        return pb_fail_invalid_input(
            error, "PAIRBENCH_ORDER_SEED is %s; it must be an integer from 0 to %u", text,
            UINT32_MAX);
    protocol->seed = seed;
    return true;
}

const char *pb_run_plan(const pb_experiment_options *options, pb_audit *audit, pb_error *error) {
    pb_plan plan = options->plan;
    pb_pool *pool = plan.spec.workload->pool;
    *audit = (pb_audit){0};
    const char *display_path = plan.target ? plan.target : get_default_archive_path(&plan, error);
    if (!display_path)
        return nullptr;
    plan.target = pb_get_absolute_path(pool, display_path);
    /* Slurm jobs run on other machines. */
    if (!options->distribution.slurm &&
        !check_metrics_measurable(plan.system, pool, &plan.spec.protocol, error))
        return nullptr;
    if (!choose_order_seed(&plan.spec.protocol, error))
        return nullptr;

    pb_plan_result result;
    bool succeeded;
    if (options->is_bisection)
        succeeded = pb_run_bisection(&plan, pb_format_test_result, &result, error);
    else if (pb_is_distributed(options->distribution))
        succeeded = pb_run_distributed(&plan, options->distribution, &result, error);
    else
        succeeded = pb_run_experiment(&plan, &result, error);
    *audit = result.audit;
    if (succeeded)
        return display_path;

    json_auto_t *failure =
        pb_describe_failure(result.incomplete, pb_insert_placeholders(pool, error->text));
    if (options->is_bisection)
        json_object_update_new(failure, json_pack("{sn ss}", "commit", "outcome", "failed"));
    if (options->prints_json)
        (void)pb_json_print(stdout, failure, &(pb_error){0});
    return nullptr;
}

bool pb_run_and_print_plan(const pb_experiment_options *options, pb_error *error) {
    pb_audit audit;
    const char *path = pb_run_plan(options, &audit, error);
    bool ok = path && pb_print_audit(path, &audit, options->prints_json, error) &&
              pb_check_gate(&audit, error);
    pb_audit_free(&audit);
    return ok;
}
