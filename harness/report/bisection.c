#include "harness/report/bisection.h"

#include "harness/report/simulated.h"
#include "harness/stats/bisection_search.h"

enum { MAX_CANDIDATES_SHOWN = 20 };

static const char *format_commit(pb_pool *pool, const pb_bisection *bisection, const char *commit) {
    PB_EACH (test, bisection->tests)
        if (pb_strings_equal(test->after, commit))
            return pb_pool_sprintf(pool, "%.10s (%s)", commit, test->subject);
    return pb_pool_sprintf(pool, "%.10s", commit);
}

static double compute_change_percent(const pb_bisection *bisection, double cost_ratio) {
    return 100 * (pb_convert_to_value_ratio(bisection, cost_ratio) - 1);
}

static const char *format_change(pb_pool *pool, const pb_bisection *bisection,
                                 const pb_bisection_test *test) {
    if (!isfinite(test->high))
        return pb_pool_sprintf(pool, "%+.1f%%", compute_change_percent(bisection, test->ratio));
    double ends[] = {compute_change_percent(bisection, test->low),
                     compute_change_percent(bisection, test->high)};
    return pb_pool_sprintf(pool, "%+.1f%% (%+.1f to %+.1f)",
                           compute_change_percent(bisection, test->ratio), fmin(ends[0], ends[1]),
                           fmax(ends[0], ends[1]));
}

const char *pb_format_test_result(pb_pool *pool, const pb_bisection *bisection,
                                  const pb_bisection_test *test) {
    if (test->status == PB_TEST_TIMED_OUT)
        return test->cause ? test->cause : "it timed out";
    if (test->status == PB_TEST_MEASURED && pb_is_timeout_search(bisection))
        return "it ends in time";
    if (test->status == PB_TEST_MEASURED)
        return test->is_results_only ? "the results agree" : format_change(pool, bisection, test);
    bool skipped = test->status == PB_TEST_SKIPPED ||
                   (!test->is_results_only && test->purpose != PB_PURPOSE_ENDPOINTS);
    return pb_pool_sprintf(pool, "%s%s", skipped ? "skipped: " : "",
                           test->cause ? test->cause : "");
}

static const char *format_found_commit(pb_pool *pool, const pb_bisection *bisection) {
    const char *commit = format_commit(pool, bisection, bisection->commit);
    const pb_bisection_test *last = &bisection->tests.items[bisection->tests.count - 1];
    if (bisection->is_results_only)
        return pb_pool_sprintf(pool, "Found: the results begin to differ at %s.", commit);
    const pb_bisection_test *evidence =
        last->purpose == PB_PURPOSE_CONFIRMATION ? last : bisection->tests.items;
    if (evidence->status == PB_TEST_TIMED_OUT)
        return pb_pool_sprintf(pool, "Found: the runs begin to time out at %s.", commit);
    return pb_pool_sprintf(pool, "Found: %s changes %s by %s.", commit, bisection->label,
                           format_change(pool, bisection, evidence));
}

static const char *format_outcome(pb_pool *pool, const pb_bisection *bisection) {
    const pb_bisection_test *last = &bisection->tests.items[bisection->tests.count - 1];
    const char *last_candidate =
        bisection->candidates.count
            ? format_commit(pool, bisection,
                            bisection->candidates.items[bisection->candidates.count - 1])
            : nullptr;
    switch (bisection->outcome) {
    case PB_BISECTION_FOUND:
        return format_found_commit(pool, bisection);
    case PB_BISECTION_UNCHANGED:
        return pb_pool_sprintf(pool,
                               "Unchanged: the two ends agree, and are within the margin in %s.",
                               bisection->label);
    case PB_BISECTION_NONDETERMINISTIC:
        return "Unstable: the good commit's results differ from run to run; give tolerances.";
    case PB_BISECTION_SKIPPED_RANGE:
        return pb_pool_sprintf(
            pool,
            "Hidden: the change is in one of %zu commits up to %s, and the others had "
            "to be skipped.",
            bisection->candidates.count, last_candidate);
    case PB_BISECTION_MULTIPLE_COMMITS:
        if (pb_is_timeout_search(bisection))
            return pb_pool_sprintf(
                pool, "Spread: %s timed out once, but not when it was run again.", last_candidate);
        if (bisection->is_results_only)
            return pb_pool_sprintf(pool,
                                   "Spread: the results drift over several commits, and leave "
                                   "the tolerance at %s.",
                                   last_candidate);
        return pb_pool_sprintf(pool,
                               "Spread: the change in %s is over several commits. Half is "
                               "reached at %s, which makes %.0f%% of it.",
                               bisection->label, last_candidate,
                               100 * pb_get_fraction_of_change(bisection, last));
    default:
        if (last_candidate)
            return pb_pool_sprintf(
                pool,
                "Undecided: the search led to %s, but could not confirm it; give a "
                "larger --budget.",
                last_candidate);
        return "Undecided: the two ends show neither a change nor its absence; give a larger "
               "--budget.";
    }
}

const char *pb_format_bisection_outcome(pb_pool *pool, const pb_audit *audit) {
    return pb_label_if_simulated(pool, audit, format_outcome(pool, audit->bisection));
}

static const char *get_subject_label(const pb_bisection *bisection) {
    if (bisection->is_results_only)
        return "results";
    return pb_is_timeout_search(bisection) ? "the bad commit" : bisection->label;
}

pb_row_list pb_list_bisection_rows(pb_pool *pool, const pb_audit *audit) {
    const pb_bisection *bisection = audit->bisection;
    const pb_bisection_test *ends = bisection->tests.items;
    pb_row_list rows = {0};
    pb_add_simulated_row(pool, audit, &rows);
    pb_add_text_row(pool, &rows, "command", bisection->command);
    pb_add_text_row(pool, &rows, "good", ends->before);
    pb_add_text_row(pool, &rows, "bad", ends->after);
    pb_add_text_row(pool, &rows, get_subject_label(bisection),
                    pb_format_test_result(pool, bisection, ends));
    pb_add_text_row(pool, &rows, "commit", bisection->commit);
    for (size_t i = 0; i < bisection->candidates.count && i < MAX_CANDIDATES_SHOWN; i++)
        pb_add_text_row(pool, &rows, i ? "" : "the search ended at",
                        format_commit(pool, bisection, bisection->candidates.items[i]));
    return rows;
}

static const char *format_test_decision(pb_pool *pool, const pb_bisection *bisection,
                                        const pb_bisection_test *test) {
    if (!pb_has_test_ratio(test) || pb_is_timeout_search(bisection))
        return pb_format_test_result(pool, bisection, test);
    return test->has_change ? "changed" : "unchanged";
}

pb_grid pb_build_bisection_grid(pb_pool *pool, const pb_bisection *bisection) {
    pb_grid grid = {.label_count = 3};
    pb_strings *line = pb_push(pool, grid.lines, {.count = 0});
    pb_extend(
        pool, *line,
        PB_STRINGS("test", "commit", "against", "there", "here", "change (interval)", "reading"));
    PB_EACH (test, bisection->tests) {
        bool has_ratio = pb_has_test_ratio(test);
        line = pb_push(pool, grid.lines, {.count = 0});
        pb_extend(pool, *line,
                  PB_STRINGS(pb_test_purpose_names[test->purpose],
                             pb_pool_sprintf(pool, "%.10s", test->after),
                             pb_pool_sprintf(pool, "%.10s", test->before)));
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
            pb_push(pool, *line,
                    has_ratio
                        ? pb_pool_strdup(
                              pool, pb_format_quantity(test->medians[role], bisection->unit).text)
                        : "");
        pb_extend(pool, *line,
                  PB_STRINGS(has_ratio ? format_change(pool, bisection, test) : "",
                             format_test_decision(pool, bisection, test)));
    }
    return grid;
}

static json_t *describe_test(const pb_bisection_test *test) {
    bool has_ratio = pb_has_test_ratio(test);
    return json_pack(
        "{ss ss ss ss ss ss? sb so? so? so?}", "purpose", pb_test_purpose_names[test->purpose],
        "commit", test->after, "subject", test->subject, "against", test->before, "ending",
        pb_test_status_names[test->status], "cause", test->cause, "changed", test->has_change,
        "cost_ratio", has_ratio ? json_real(test->ratio) : nullptr, "interval",
        has_ratio && isfinite(test->high) ? json_pack("[ff]", test->low, test->high) : nullptr,
        "medians", has_ratio ? json_pack("[ff]", test->medians[0], test->medians[1]) : nullptr);
}

json_t *pb_describe_bisection(const char *name, const pb_audit *audit) {
    const pb_bisection *bisection = audit->bisection;
    json_t *tests = json_array();
    PB_EACH (test, bisection->tests)
        json_array_append_new(tests, describe_test(test));
    return json_pack("{so? so* ss ss? ss so ss ss ss ss so}", "archive", json_string(name),
                     "simulated", pb_is_simulated(audit) ? json_true() : nullptr, "root_sha256",
                     audit->root_digest.hex, "commit", bisection->commit, "outcome",
                     pb_bisection_outcome_names[bisection->outcome], "candidates",
                     pb_encode(&pb_as_strings, &bisection->candidates), "metric",
                     bisection->is_results_only ? "results" : bisection->judged_metric, "good",
                     bisection->tests.items->before, "bad", bisection->tests.items->after,
                     "command", bisection->command, "tests", tests);
}
