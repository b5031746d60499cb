#include "harness/cli/resolve_plan.h"

#include "harness/base/cores.h"
#include "harness/cli/merge_base.h"
#include "harness/model/sweep.h"
#include "harness/stats/comparisons.h"

#include <string.h>

typedef struct {
    const char *judged_metric;
    double margin_percent, budget_seconds;
} option_defaults;

static option_defaults get_defaults(const pb_protocol *protocol) {
    if (protocol->steps)
        return (option_defaults){"step", .margin_percent = 0.5, .budget_seconds = 20};
    return (option_defaults){"whole", .margin_percent = 2, .budget_seconds = 120};
}

static bool add_gate(pb_pool *pool, pb_protocol *protocol, pb_gate gate, pb_error *error) {
    const pb_gate *existing = pb_lookup(protocol->gates, gate.metric);
    if (existing)
        return existing->percent == gate.percent ||
               pb_fail_invalid_input(error, "%s is given two gates, %g%% and %g%%; choose one",
                                     gate.metric, existing->percent, gate.percent);
    pb_push(pool, protocol->gates, gate);
    return protocol->gates.count <= PB_MAX_GATES ||
           pb_fail_invalid_input(error, "there are over %d gates", PB_MAX_GATES);
}

/* Parses METRIC=PERCENT, with an optional percent sign. */
static bool parse_gate(pb_pool *pool, const char *argument, pb_gate *gate) {
    char *metric = pb_pool_strdup(pool, argument);
    char *equals = strrchr(metric, '=');
    if (!equals)
        return false;
    if (pb_ends_with(equals, "%"))
        equals[strlen(equals) - 1] = '\0';
    *equals = '\0';
    gate->metric = metric;
    return *metric && pb_parse_real(equals + 1, 0, PB_MAX_GATE_PERCENT, &gate->percent);
}

/* Resolves the gates, the judged metric and the margin. The metrics can also imply --steps. */
static bool resolve_metrics(pb_pool *pool, pb_experiment_options *options, pb_manifest *manifest,
                            pb_error *error) {
    pb_protocol *protocol = &options->plan.spec.protocol;
    if (protocol->judged_metric && !pb_is_utf8(protocol->judged_metric))
        return pb_fail_invalid_input(error, "the value of --judge is not UTF-8");
    pb_strings metric_names = {0};
    PB_EACH (argument, options->gates) {
        pb_gate gate;
        if (!parse_gate(pool, *argument, &gate))
            return pb_fail_invalid_input(error, "--fail-if-worse takes METRIC=PERCENT, not '%s'",
                                         *argument);
        if (!add_gate(pool, protocol, gate, error))
            return false;
        pb_push(pool, metric_names, gate.metric);
    }
    if (protocol->judged_metric)
        pb_push(pool, metric_names, protocol->judged_metric);
    if (!pb_resolve_steps(pool, options->steps, metric_names, manifest, protocol, error))
        return false;

    option_defaults defaults = get_defaults(protocol);
    if (!protocol->judged_metric)
        protocol->judged_metric = defaults.judged_metric;
    if (isnan(protocol->margin_percent))
        protocol->margin_percent = defaults.margin_percent;
    /* --fail-if-slower always gates a time, even if the judged metric is not one. */
    pb_metric judged =
        pb_get_metric(&(pb_experiment){.protocol = *protocol}, protocol->judged_metric);
    pb_gate time_gate = {.metric = pb_is_time(&judged) ? judged.name : defaults.judged_metric,
                         .percent = options->slower_percent};
    return isnan(time_gate.percent) || add_gate(pool, protocol, time_gate, error);
}

/* Chooses between a fixed pair count and a time budget. */
static bool resolve_stopping_rule(pb_experiment_options *options, pb_error *error) {
    pb_specification *spec = &options->plan.spec;
    pb_protocol *protocol = &spec->protocol;
    bool has_budget = spec->budget_seconds > 0;
    if (protocol->pair_count && has_budget)
        return pb_fail_invalid_input(error, "give --pairs or --budget, not both");
    int64_t min_pairs = (int64_t)pb_get_min_pairs(pb_get_confidence(protocol));
    /* If kernels are compared one by one, the number that will share the error rate is not known
     * yet, so there is no default pair count. */
    if (!protocol->pair_count && !has_budget && options->default_pair_count &&
        !pb_compares_each_kernel(protocol))
        protocol->pair_count =
            min_pairs > options->default_pair_count ? min_pairs : options->default_pair_count;

    if (!protocol->pair_count) {
        if (!has_budget)
            spec->budget_seconds = get_defaults(protocol).budget_seconds;
        /* A gate that stopped without an interval could only fail. */
        spec->reach_interval = !has_budget || protocol->gates.count;
        return true;
    }
    spec->budget_seconds = NAN;
    if (protocol->gates.count && protocol->pair_count < min_pairs)
        return pb_fail_invalid_input(
            error, "a gate could never fail on evidence with under %ld pairs, and --pairs is %ld",
            min_pairs, protocol->pair_count);
    return true;
}

/* PAIRBENCH_EXECUTOR=mock is for tests; see executor/mock.c. */
static bool read_executor_variable(pb_protocol *protocol, pb_error *error) {
    const char *name = getenv("PAIRBENCH_EXECUTOR");
    if (!name || !*name)
        return true;
    if (!pb_strings_equal(name, "mock"))
        return pb_fail_invalid_input(
            error, "PAIRBENCH_EXECUTOR is '%s'; set it to mock, or unset it", name);
    if (protocol->steps)
        return pb_fail_invalid_input(
            error, "PAIRBENCH_EXECUTOR=mock simulates whole processes, and cannot time steps");
    protocol->is_simulated = true;
    return true;
}

/* A build must not run in the user's tree, and a revision needs a directory of its own. */
static void add_default_sources(pb_pool *pool, const pb_arm_options *arms, pb_manifest *manifest) {
    bool needs_snapshot = arms->baseline_commit || arms->current_commit;
    PB_EACH (variant, manifest->variants)
        needs_snapshot |= variant->build.argv.count > 0;
    if (needs_snapshot && !manifest->sources.count)
        pb_push(pool, manifest->sources, ".");
}

bool pb_resolve_plan(pb_experiment_options *options, pb_request *request, pb_error *error) {
    pb_pool *pool = request->pool;
    pb_manifest *manifest = &request->workload.manifest;
    pb_protocol *protocol = &options->plan.spec.protocol;
    pb_arm_options *arms = &options->arms;
    protocol->cache =
        pb_strings_equal(options->cache_policy, "retained") ? PB_CACHE_RETAINED : PB_CACHE_COLD;
    if (!pb_strings_equal(options->cache_policy, pb_cache_names[protocol->cache]))
        return pb_fail_invalid_input(error, "--cache takes cold or retained, not '%s'",
                                     options->cache_policy);
    options->plan.spec.workload = &request->workload;
    protocol->options = request->workload_options;
    if (!arms->baseline_commit)
        arms->baseline_commit = manifest->baseline_commit;
    if (!arms->current_commit)
        arms->current_commit = manifest->current_commit;
    arms->sbatch_options = options->distribution.slurm;
    if (!protocol->thread_count && manifest->is_self_verifying &&
        !pb_is_distributed(options->distribution))
        protocol->thread_count = pb_count_cores();

    const char *manifest_label =
        pb_strings_equal(manifest->name, "compare") ? "the comparison" : *request->operands.items;
    if (!pb_apply_sweep_options(pool, arms, manifest, error) ||
        !resolve_metrics(pool, options, manifest, error) ||
        !read_executor_variable(protocol, error) ||
        !pb_resolve_manifest(pool, manifest, manifest_label, error))
        return false;
    add_default_sources(pool, arms, manifest);
    pb_add_function_files_to_inputs(pool, manifest);

    if (!pb_resolve_arms(request->system, &request->workload, arms, protocol, error))
        return false;
    bool uses_merge_base =
        protocol->gates.count && arms->baseline_commit && !arms->skips_merge_base;
    if (uses_merge_base && !pb_use_merge_base(&options->plan, error))
        return false;
    return pb_plan_cells(pool, manifest, protocol, error) && resolve_stopping_rule(options, error);
}
