#include "harness/runner/rerun/outcome.h"

#include "harness/archive/audit/checks.h"
#include "harness/archive/placeholders.h"
#include "harness/base/step_protocol.h"
#include "harness/parity/parity.h"
#include "harness/parity/tensor_samples.h"
#include "harness/stats/comparisons.h"

static void check_counters(const pb_experiment *rerun, const pb_run *archived,
                           const pb_run *repeated, size_t arm, pb_diagnostics *diagnostics) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings names = pb_list_parity_counters(pool, rerun, arm);
    PB_EACH (name, names) {
        const pb_counter *expected = pb_lookup(archived->measurement.counters, *name);
        const pb_counter *actual = pb_lookup(repeated->measurement.counters, *name);
        if (expected && (!actual || expected->value != actual->value))
            pb_add_diagnostic(diagnostics, "counter %s is %ld in the archive but %s in the rerun",
                              *name, expected->value,
                              actual ? pb_pool_sprintf(pool, "%ld", actual->value) : "missing");
    }
}

/* Keeps only a step's outputs for the new input. The other compared call follows as many calls as
 * the machine had time for, so it is not reproducible. */
static pb_run select_reproducible_samples(pb_pool *pool, const pb_run *run) {
    pb_run selection = {.steps = run->steps};
    PB_EACH (tensor_sample, run->arrays)
        if (!run->steps || !tensor_sample->output ||
            pb_strings_equal(tensor_sample->output, PB_NEW_OUTPUTS))
            pb_push(pool, selection.arrays, *tensor_sample);
    return selection;
}

/* Returns false if the results cannot be compared: there are none, or the step is stateful and so
 * depends on its earlier calls. */
static bool check_results(const pb_experiment *original, const pb_experiment *rerun, size_t cell,
                          size_t arm, pb_diagnostics *diagnostics) {
    const pb_parity *parity = &rerun->manifest.parity;
    const pb_run *archived = pb_get_run(original, cell, 0, arm);
    const pb_run *repeated = pb_get_run(rerun, cell, 0, arm);
    json_auto_t *result = pb_compares_outputs(parity) ? pb_localize_file_names(archived->result)
                                                      : json_incref(archived->result);
    PB_AUTO_POOL *pool = pb_pool_new();
    PB_AUTO char *subject = pb_append_parameters(
        rerun, cell, pb_heap_sprintf("%s", rerun->protocol.arms.items[arm].name));
    pb_set_diagnostic_subject(diagnostics, "%s", subject);
    if (pb_has_results(&rerun->manifest))
        pb_compare_json((pb_diff_options){"result", "the archive", "the rerun", parity}, result,
                        repeated->result, diagnostics);
    check_counters(rerun, archived, repeated, arm, diagnostics);
    if (pb_has_seeded_inputs(&rerun->manifest) && !archived->steps->is_deterministic)
        return false;
    pb_run runs[] = {select_reproducible_samples(pool, repeated),
                     select_reproducible_samples(pool, pb_get_run(rerun, cell, 0, PB_CURRENT)),
                     select_reproducible_samples(pool, archived)};
    pb_compare_sampled_rows(parity, &runs[0], &runs[1], &runs[2], "the archive's", diagnostics);
    return pb_has_results(&rerun->manifest);
}

static void accumulate_check(pb_check_state *conjunction, bool passed) {
    *conjunction = passed && *conjunction != PB_CHECK_FAILED ? PB_CHECK_PASSED : PB_CHECK_FAILED;
}

static void compare_claims(const pb_comparison *archived, const pb_comparison *repeated,
                           pb_rerun_outcome *outcome) {
    pb_rerun_verdict verdict = PB_RERUN_DIFFERS;
    if (archived->verdict == PB_INCONCLUSIVE)
        verdict = PB_RERUN_NO_ORIGINAL_VERDICT;
    else if (repeated->verdict == PB_INCONCLUSIVE)
        verdict = PB_RERUN_NOT_CONFIRMED;
    else if (repeated->verdict == archived->verdict)
        verdict = PB_RERUN_CONFIRMED;
    if (verdict > outcome->verdict)
        outcome->verdict = verdict;
    if (archived->interval.count && repeated->interval.count)
        accumulate_check(&outcome->has_overlapping_intervals,
                         archived->interval.items[0] <= repeated->interval.items[1] &&
                             repeated->interval.items[0] <= archived->interval.items[1]);
}

pb_rerun_outcome pb_compare_rerun(const pb_experiment *original, const pb_experiment *rerun,
                                  pb_diagnostics *diagnostics) {
    pb_rerun_outcome outcome = {.verdict = PB_RERUN_NO_ORIGINAL_VERDICT};
    const char *judged = rerun->protocol.judged_metric;
    bool are_all_compared = true;
    for (size_t cell = 0; cell < rerun->protocol.cells.count; cell++)
        for (size_t arm = 0; arm < rerun->protocol.arms.count; arm++) {
            const pb_build_digests *archived =
                pb_get_build_record(original, 0, cell, arm)->build_digests;
            const pb_build_digests *repeated =
                pb_get_build_record(rerun, 0, cell, arm)->build_digests;
            are_all_compared &= check_results(original, rerun, cell, arm, diagnostics);
            accumulate_check(
                &outcome.has_same_executables,
                pb_strings_equal(archived->executable.sha256, repeated->executable.sha256));
            if (archived->kernels.count)
                accumulate_check(&outcome.has_same_kernels,
                                 pb_entries_equal(archived->kernels, repeated->kernels));
            if (arm != PB_BASELINE)
                compare_claims(pb_find_claim(original, cell, arm, judged),
                               pb_find_claim(rerun, cell, arm, judged), &outcome);
        }
    outcome.results = are_all_compared ? "hold" : "not compared";
    if (diagnostics->count)
        outcome.results = "differ";
    return outcome;
}
