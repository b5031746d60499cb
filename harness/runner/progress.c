#include "harness/runner/progress.h"

#include "harness/base/clock.h"
#include "harness/model/units.h"
#include "harness/stats/comparisons.h"

enum { ALWAYS_LOGGED_BLOCKS = 10, MIN_LOG_INTERVAL_NS = 1000000000, MIN_ESTIMATE_SECONDS = 10 };

static void log_time_estimate(const pb_log *log, const pb_experiment *experiment) {
    const pb_protocol *protocol = &experiment->protocol;
    const pb_run *last = experiment->runs.items[experiment->runs.count - 1];
    size_t block_count = protocol->pair_count ? (size_t)protocol->pair_count
                                              : pb_get_min_pairs(pb_get_confidence(protocol));
    double block_seconds = pb_convert_to_seconds(last->end_ns) + last->settle_seconds;
    double seconds = block_seconds * (double)(block_count * protocol->cells.count);
    if (seconds < MIN_ESTIMATE_SECONDS)
        return;
    PB_AUTO char *line =
        pb_heap_sprintf("%s %zu pairs%s, or about %.0f s at this rate",
                        protocol->pair_count ? "this takes" : "an interval takes at least",
                        block_count, protocol->cells.count > 1 ? " in each cell" : "", seconds);
    const pb_invocation *invocation =
        &experiment->invocations.items[experiment->invocations.count - 1];
    if (seconds > invocation->budget_seconds)
        pb_append_format(&line,
                         invocation->reach_interval
                             ? "; it will go past the budget of %g s to get there"
                             : ", and the budget is %g s",
                         invocation->budget_seconds);
    pb_log_info(log, "%s", line);
}

void pb_log_block(pb_progress_log *progress, const pb_experiment *experiment, size_t cell) {
    const pb_protocol *protocol = &experiment->protocol;
    size_t block_count = pb_count_blocks(experiment, cell);
    bool is_early = block_count <= (protocol->cells.count == 1 ? ALWAYS_LOGGED_BLOCKS : 1);
    int64_t now_ns = pb_get_monotonic_ns();
    if (!is_early && now_ns - progress->last_logged_ns < MIN_LOG_INTERVAL_NS)
        return;
    progress->last_logged_ns = now_ns;

    PB_AUTO char *line = nullptr;
    PB_EACH (parameter, protocol->cells.items[cell].parameters)
        pb_append_format(&line, "%s=%s, ", parameter->name, parameter->text);
    pb_append_format(&line, "pair %zu", block_count);
    if (protocol->pair_count)
        pb_append_format(&line, " of %ld", protocol->pair_count);
    pb_metric metric = pb_get_metric(experiment, protocol->judged_metric);
    if (!pb_strings_equal(metric.name, "whole"))
        pb_append_format(&line, ", %s", metric.label);
    pb_run *const *runs = experiment->runs.items + experiment->runs.count - protocol->arms.count;
    for (size_t i = 0; i < protocol->arms.count; i++) {
        double value = pb_get_metric_value(experiment, &metric, runs[i]);
        pb_append_format(&line, "%s %s %s", i ? "," : ":", runs[i]->arm,
                         pb_format_quantity(value, metric.unit).text);
    }
    pb_log_info(progress->log, "%s", line);
    if (progress->can_estimate && experiment->runs.count == protocol->arms.count)
        log_time_estimate(progress->log, experiment);
}
