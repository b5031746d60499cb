#include "harness/cli/experiment_options.h"

#include "harness/model/metrics.h"

void pb_add_resource_options(pb_experiment_options *options, pb_request *request) {
    const pb_option table[] = {
        {"gpus", "A,B,...", "distribute the cells over these GPUs, each with its own CPU cores",
         .text = &options->distribution.gpus},
        {"slurm", "OPTIONS", "submit the cells as a job array, with these options for sbatch",
         .text = &options->distribution.slurm},
        {"threads", "N", "set OMP_NUM_THREADS for every arm",
         .integer = &options->plan.spec.protocol.thread_count, .minimum = 1,
         .maximum = PB_MAX_THREADS},
    };
    pb_request_add_options(request, table, PB_COUNT(table));
}

void pb_add_invocation_options(pb_experiment_options *options, pb_request *request) {
    pb_specification *spec = &options->plan.spec;
    options->plan.system = request->system;
    const pb_option table[] = {
        {"timeout", "SECONDS",
         spec->protocol.timeout_seconds > 0 ? "time limit for one run (default: 600)"
                                            : "time limit for one run (default: the archive's)",
         .real = &spec->protocol.timeout_seconds, .minimum = 0.001,
         .maximum = PB_MAX_OPTION_SECONDS},
        {"no-namespace", nullptr, "do not mount each arm's copy at the project's path",
         .flag = &spec->no_namespace},
        {"no-trace", nullptr, "do not check which files each arm uses", .flag = &spec->no_trace},
        {"out", "PATH", "write the archive to this directory or .tar.gz file",
         .text = &options->plan.target},
        {"json", nullptr, "print the summary as JSON", .flag = &options->prints_json},
    };
    pb_request_add_options(request, table, PB_COUNT(table));
}

void pb_add_experiment_options(pb_experiment_options *options, pb_request *request) {
    pb_pool *pool = request->pool;
    pb_specification *spec = &options->plan.spec;
    spec->protocol = (pb_protocol){
        .method = pb_get_current_method()->name, .margin_percent = NAN, .timeout_seconds = 600};
    options->cache_policy = "cold";
    options->slower_percent = NAN;
    const pb_option table[] = {
        {"cache", "POLICY", "compiler cache policy: cold or retained (default: cold)",
         .text = &options->cache_policy},
        {"baseline-commit", "REV", "take the baseline's sources from this git revision",
         .text = &options->arms.baseline_commit},
        {"current-commit", "REV", "take every other arm's sources from this git revision",
         .text = &options->arms.current_commit},
        {"no-merge-base", nullptr, "with a gate, use --baseline-commit itself, not the merge base",
         .flag = &options->arms.skips_merge_base},
        {"pairs", "N",
         options->default_pair_count ? "run exactly N pairs (default: 10)" : "run exactly N pairs",
         .integer = &spec->protocol.pair_count, .minimum = 1, .maximum = PB_MAX_BLOCKS},
        {"budget", "SECONDS",
         options->default_pair_count
             ? "run until a verdict, for at most this long"
             : "run until a verdict, for at most this long (default: 120; steps: 20)",
         .real = &spec->budget_seconds, .minimum = 0.001, .maximum = PB_MAX_OPTION_SECONDS},
        {"margin", "PERCENT", "largest difference that is equivalent (default: 2; steps: 0.5)",
         .real = &spec->protocol.margin_percent, .maximum = 100},
        {"judge", "METRIC",
         pb_pool_sprintf(pool,
                         "metric for the verdict: %s, step, first-step, or a name that the "
                         "programs report (default: whole; steps: step)",
                         pb_join_strings(pool, pb_list_metrics(pool, false), ", ")),
         .text = &spec->protocol.judged_metric},
        {"fail-if-slower", "PERCENT",
         "exit 3 if current is over PERCENT slower, or 4 if that is suspected",
         .real = &options->slower_percent, .maximum = PB_MAX_GATE_PERCENT},
        {"fail-if-worse", "METRIC=PERCENT",
         "exit 3 if METRIC is over PERCENT worse, or 4 if suspected; repeatable",
         .list = &options->gates},
    };
    pb_add_suite_options(&options->arms, request);
    pb_request_add_options(request, table, PB_COUNT(table));
    pb_add_step_options(&options->steps, request);
    pb_add_resource_options(options, request);
    pb_add_invocation_options(options, request);
}
