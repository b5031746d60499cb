#include "harness/report/prose.h"

#include "harness/report/derived.h"
#include "harness/report/simulated.h"
#include "harness/stats/comparisons.h"

#include <ctype.h>

const char *pb_format_experiment_title(pb_slice slice) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    const char *cache = pb_get_cache_label(slice.experiment);
    pb_gpus gpus = pb_list_used_gpus(slice);
    size_t pair_count = (size_t)slice.experiment->claims.pair_count;
    char *text = pb_heap_sprintf("%s: ", slice.experiment->manifest.name);
    if (protocol->is_simulated)
        pb_append_format(&text, PB_SIMULATED_LABEL " by the mock executor, ");
    if (pb_is_single_comparison(slice.experiment))
        pb_append_format(&text, "%zu pair%s, ", pair_count, pb_get_plural_suffix(pair_count));
    else
        pb_append_format(&text, "%zu arms in %zu cell%s, %zu runs, ", protocol->arms.count,
                         protocol->cells.count, pb_get_plural_suffix(protocol->cells.count),
                         slice.experiment->runs.count);
    if (protocol->thread_count)
        pb_append_format(&text, "%ld thread%s, ", protocol->thread_count,
                         pb_get_plural_suffix((size_t)protocol->thread_count));
    if (pb_strings_equal(cache, "not involved"))
        pb_append_format(&text, "CPU variants only, so no compiler cache was involved");
    else
        pb_append_format(&text, "%s, %s",
                         pb_strings_equal(cache, "not cold")
                             ? "state kept between runs"
                             : pb_pool_sprintf(slice.pool, "%s compiler cache", cache),
                         gpus.count ? gpus.items->description : "no GPU");
    if (gpus.count > 1 && !pb_strings_equal(cache, "not involved"))
        pb_append_format(&text, ", and %zu more", gpus.count - 1);
    return pb_pool_adopt(slice.pool, text);
}

const char *pb_format_stopping(pb_slice slice) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    size_t resume_count = slice.experiment->invocations.count - 1;
    char *text = protocol->pair_count
                     ? pb_heap_sprintf("%ld pair%s", protocol->pair_count,
                                       pb_get_plural_suffix((size_t)protocol->pair_count))
                     : pb_heap_sprintf("until a verdict, for at most %g s",
                                       pb_sum_budgets(slice.experiment));
    pb_append_format(&text, ", with a margin of %g%%", protocol->margin_percent);
    if (resume_count)
        pb_append_format(&text, "; resumed %zu time%s", resume_count,
                         pb_get_plural_suffix(resume_count));
    return pb_pool_adopt(slice.pool, text);
}

const char *pb_format_ratio(pb_pool *pool, const pb_comparison *comparison) {
    return comparison->interval.count
               ? pb_pool_sprintf(pool, "%.3f, 95%% interval %.3f to %.3f", comparison->ratio,
                                 comparison->interval.items[0], comparison->interval.items[1])
               : pb_pool_sprintf(pool, "%.3f, from too few pairs for an interval",
                                 comparison->ratio);
}

const char *pb_format_metric(pb_slice slice, const char *name) {
    pb_metric metric = pb_get_metric(slice.experiment, name);
    return metric.reader.source == PB_FROM_PROCESS && pb_is_profiled(slice.experiment)
               ? pb_pool_sprintf(slice.pool, "probed %s", metric.label)
               : metric.label;
}

static const char *format_verdict_counts(pb_slice slice) {
    const char *judged = slice.experiment->protocol.judged_metric;
    size_t counts[PB_MIXED] = {0};
    PB_EACH (comparison, slice.experiment->claims.comparisons)
        counts[comparison->verdict] += pb_strings_equal(comparison->metric, judged);
    pb_strings parts = {0};
    for (int verdict = PB_MIXED; verdict--;)
        if (counts[verdict])
            pb_push(
                slice.pool, parts,
                pb_pool_sprintf(slice.pool, "%zu %s", counts[verdict], pb_verdict_names[verdict]));
    return pb_pool_sprintf(slice.pool, "%s: of %zu comparisons in %s, %s",
                           pb_verdict_names[slice.experiment->claims.conclusion.verdict],
                           pb_count_slices(slice.experiment), pb_format_metric(slice, judged),
                           pb_join_strings(slice.pool, parts, ", "));
}

const char *pb_format_verdict(pb_slice slice) {
    if (!pb_is_single_comparison(slice.experiment))
        return format_verdict_counts(slice);
    const pb_comparison *comparison = slice.experiment->claims.comparisons.items;
    pb_metric metric = pb_get_metric(slice.experiment, comparison->metric);
    const char *label = metric.label;
    switch (comparison->verdict) {
    case PB_FASTER:
        return pb_pool_sprintf(slice.pool,
                               "faster: current is %.3f times as fast as baseline in %s",
                               comparison->ratio, label);
    case PB_SLOWER:
        return pb_pool_sprintf(slice.pool,
                               "slower: current takes %.3f times as long as baseline in %s",
                               1 / comparison->ratio, label);
    case PB_BETTER:
    case PB_WORSE:
        return pb_pool_sprintf(slice.pool, "%s: current's %s is %.3f times baseline's",
                               pb_verdict_names[comparison->verdict], label,
                               metric.better == PB_HIGHER_IS_BETTER ? comparison->ratio
                                                                    : 1 / comparison->ratio);
    case PB_EQUIVALENT:
        return pb_pool_sprintf(slice.pool,
                               "equivalent: the sides are within %g%% of each other in %s",
                               slice.experiment->protocol.margin_percent, label);
    default:
        if (comparison->is_verdict_by_total)
            return pb_pool_sprintf(
                slice.pool,
                "inconclusive: in %s, the median pair ratio is %.3f but the ratio of "
                "the totals is %.3f, so some runs cost much more than others",
                label, comparison->ratio, comparison->total_ratio);
        return pb_pool_sprintf(
            slice.pool, "inconclusive: these pairs show neither a change in %s nor its absence",
            label);
    }
}

const char *pb_format_headline(pb_slice slice) {
    const char *ending = ", for the same results.";
    if (!pb_has_results(&slice.experiment->manifest))
        ending = ". Results were not compared.";
    else if (slice.experiment->claims.conclusion.verdict == PB_INCONCLUSIVE)
        ending = ". The results agree.";
    char *text = pb_pool_sprintf(slice.pool, "%s%s", pb_format_verdict(slice), ending);
    *text = (char)toupper(*text);
    return pb_label_if_simulated(slice.pool, slice.audit, text);
}

const char *pb_format_kernel_changes(pb_slice slice) {
    size_t counts[PB_MIXED] = {0};
    PB_EACH (comparison, slice.experiment->claims.comparisons)
        counts[comparison->verdict] += comparison->is_per_kernel;
    return counts[PB_SLOWER] + counts[PB_FASTER]
               ? pb_pool_sprintf(slice.pool, "%zu slower, %zu faster", counts[PB_SLOWER],
                                 counts[PB_FASTER])
               : nullptr;
}

const char *pb_format_advice(pb_slice slice) {
    const pb_experiment *experiment = slice.experiment;
    int64_t pairs = pb_suggest_pair_count(experiment);
    bool is_resumable = pb_get_method(&experiment->protocol) == pb_get_current_method() &&
                        experiment->claims.conclusion.stop_reason == PB_STOP_BUDGET;
    if (!pairs)
        return is_resumable
                   ? "pairbench resume continues this experiment, to settle what is still open"
                   : nullptr;
    const char *quieter = pb_find_disturbance(slice).causes.count ? " on a quieter machine" : "";
    double cells = (double)experiment->protocol.cells.count;
    if ((double)pairs * cells <= (double)experiment->claims.pair_count && !is_resumable)
        return pb_pool_sprintf(slice.pool, "run a new experiment%s with a wider --margin", quieter);
    double elapsed_seconds = 0;
    PB_EACH (run, experiment->runs)
        elapsed_seconds += (*run)->conditions.seconds;
    return pb_pool_sprintf(
        slice.pool, "run a new experiment%s with --pairs %ld (about %.0f s)%s%s", quieter, pairs,
        1 + elapsed_seconds * (double)pairs * cells / (double)experiment->claims.pair_count,
        experiment->claims.comparisons.items->interval.count ? ", or a wider --margin" : "",
        is_resumable ? "; or continue this one with pairbench resume" : "");
}

/* `other_count` is the number of other comparisons with the same gate state as `comparison`. */
static const char *format_one_gate(pb_slice slice, const pb_comparison *comparison,
                                   size_t other_count) {
    pb_metric metric = pb_get_metric(slice.experiment, comparison->metric);
    double percent = pb_lookup(slice.experiment->protocol.gates, comparison->metric)->percent;
    bool is_main_time =
        pb_strings_equal(comparison->metric, pb_get_main_time_metric(slice.experiment));
    const char *change = pb_pool_sprintf(
        slice.pool, "more than %g%% %s%s%s", percent, pb_is_time(&metric) ? "slower" : "worse",
        is_main_time ? "" : " in ", is_main_time ? "" : metric.label);
    const char *slice_name = pb_format_slice_name(pb_get_comparison_slice(slice, comparison));
    const char *suffix = other_count ? pb_pool_sprintf(slice.pool, "; so %s %zu more",
                                                       other_count == 1 ? "is" : "are", other_count)
                                     : "";
    if (comparison->stall_count)
        return pb_pool_sprintf(
            slice.pool, "fails: %s stalls in %ld of %ld pairs, which makes its total %s%s",
            slice_name, comparison->stall_count, comparison->pair_count, change, suffix);
    if (comparison->is_gate_by_total)
        change = pb_pool_sprintf(slice.pool, "%s in total (the ratio of the totals is %.3f)",
                                 change, comparison->total_ratio);
    switch (comparison->gate) {
    case PB_GATE_REGRESSION:
        return pb_pool_sprintf(slice.pool, "fails: %s is %s%s", slice_name, change, suffix);
    case PB_GATE_SUSPECTED:
        return pb_pool_sprintf(
            slice.pool,
            "fails: %s %s be %s, and these pairs are too few or too noisy to settle it%s",
            slice_name, comparison->interval.count ? "seems to" : "may", change, suffix);
    case PB_GATE_UNDECIDED:
        return pb_pool_sprintf(slice.pool, "passes, but it is not ruled out that %s is %s",
                               slice_name, change);
    default:
        return other_count
                   ? pb_pool_sprintf(slice.pool, "passes: all %zu gated comparisons are clear",
                                     other_count + 1)
                   : pb_pool_sprintf(slice.pool, "passes: %s is not %s", slice_name, change);
    }
}

const char *pb_format_gate(pb_slice slice) {
    const pb_comparison *worst = nullptr;
    size_t other_count = 0;
    PB_EACH (comparison, slice.experiment->claims.comparisons) {
        if (!comparison->gate || comparison->gate != slice.experiment->claims.conclusion.gate)
            continue;
        other_count += worst != nullptr;
        worst = !worst || comparison->ratio < worst->ratio ? comparison : worst;
    }
    return worst ? format_one_gate(slice, worst, other_count) : nullptr;
}

const char *pb_format_tolerances(pb_slice slice) {
    json_auto_t *parity = pb_encode(&pb_parity_descriptor, &slice.experiment->manifest.parity);
    return json_object_size(parity)
               ? pb_pool_adopt(slice.pool,
                               json_dumps(parity, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15)))
               : nullptr;
}

const char *pb_format_conditions(pb_slice slice) {
    pb_disturbance disturbance = pb_find_disturbance(slice);
    pb_strings parts = {0};
    if (disturbance.causes.count)
        pb_push(slice.pool, parts,
                pb_pool_sprintf(slice.pool, "DISTURBED by %s",
                                pb_join_strings(slice.pool, disturbance.causes, " and ")));
    if (disturbance.unknown.count)
        pb_push(slice.pool, parts,
                pb_pool_sprintf(slice.pool, "unknown: %s",
                                pb_join_strings(slice.pool, disturbance.unknown, " and ")));
    if (!parts.count)
        pb_push(slice.pool, parts, "no disturbance seen");
    if (!isnan(disturbance.other_cores))
        pb_push(slice.pool, parts,
                pb_pool_sprintf(slice.pool, "other work on %.1f cores", disturbance.other_cores));
    if (!isnan(disturbance.max_mhz))
        pb_push(slice.pool, parts,
                pb_pool_sprintf(slice.pool, "GPU at %.0f to %.0f MHz", disturbance.min_mhz,
                                disturbance.max_mhz));
    return pb_join_strings(slice.pool, parts, "; ");
}
