#include "harness/archive/audit/steps.h"

#include "harness/archive/audit/checks.h"
#include "harness/archive/audit/control.h"
#include "harness/base/step_protocol.h"
#include "harness/model/units.h"
#include "harness/parity/tensor_samples.h"
#include "harness/stats/comparisons.h"

/* New inputs slow any program, through allocations and cache misses. An arm's penalty may be this
 * multiple of the other arm's, or more if the inputs are modified, since their pages may be new. */
constexpr double MAX_NEW_INPUT_PENALTY_RATIO = 1.5;
constexpr double MAX_MODIFIED_INPUT_PENALTY_RATIO = 3;
/* An arm's lag may be this multiple of the other arm's, plus the jitter. */
constexpr double MAX_LAG_RATIO = 2;
constexpr double LAG_JITTER_SECONDS = 20e-6;
/* An unexplained cost below this fraction of the other arm's call time is ignored. */
constexpr double MIN_COST_FRACTION = 0.05;
/* A batch's first call has cold caches. This fraction of its extra time may differ by chance. */
constexpr double COLD_START_NOISE_FRACTION = 0.15;

static void check_list_length(const char *field, size_t actual, size_t expected,
                              pb_diagnostics *diagnostics) {
    if (actual != expected)
        pb_add_diagnostic(diagnostics,
                          "timing: incomplete batch record: %zu entries in %s, expected %zu",
                          actual, field, expected);
}

static void check_batch_record(const pb_method *method, const pb_steps *steps, pb_batch_kind kind,
                               pb_diagnostics *diagnostics) {
    const pb_batches *batches = &steps->batches[kind];
    for (size_t i = 0; i < batches->call_counts.count; i++) {
        int64_t expected = batches->calls_per_batch + (int64_t)i % 2;
        if (batches->call_counts.items[i] != (double)expected)
            pb_add_diagnostic(diagnostics, "timing: batch %zu has %.0f calls, expected %ld", i + 1,
                              batches->call_counts.items[i], expected);
    }
    size_t count = batches->medians.count;
    size_t new_count = batches->new_input_first_calls.count,
           seen_count = batches->reused_input_first_calls.count;
    check_list_length("means", batches->means.count, count, diagnostics);
    check_list_length("call_counts", batches->call_counts.count,
                      method->counts_every_call ? count : 0, diagnostics);
    check_list_length("new_openings and seen_openings", new_count + seen_count, count, diagnostics);
    if (kind == PB_SHORT_BATCHES)
        check_list_length("lags", steps->output_lags.count, count, diagnostics);
    /* The memoization check compares first calls on new inputs with those on repeated inputs. */
    bool needs_both = kind == PB_SHORT_BATCHES || (kind == PB_DEVICE_BATCHES && count);
    if (needs_both && (!new_count || !seen_count))
        pb_add_diagnostic(diagnostics, "timing: incomplete batch record: %s is empty",
                          new_count ? "seen_openings" : "new_openings");
}

void pb_check_batches(const pb_experiment *experiment, const pb_run *run,
                      pb_diagnostics *diagnostics) {
    if (!run->steps != !experiment->protocol.steps)
        pb_add_diagnostic(diagnostics, "timing: \"steps\" is set only in the %s",
                          run->steps ? "observation" : "protocol");
    if (!run->steps)
        return;
    double total_seconds = run->steps->first_call_seconds;
    for (pb_batch_kind kind = 0; kind < PB_BATCH_KIND_COUNT; kind++) {
        const pb_batches *batches = &run->steps->batches[kind];
        PB_EACH (mean, batches->means)
            total_seconds += *mean * (double)batches->calls_per_batch;
        check_batch_record(pb_get_method(&experiment->protocol), run->steps, kind, diagnostics);
    }
    if (total_seconds > run->whole_seconds)
        pb_add_diagnostic(diagnostics,
                          "timing: its calls add up to %g s, more than whole_seconds, %g",
                          total_seconds, run->whole_seconds);
}

static bool is_output(const pb_run *run, const char *name) {
    PB_EACH (tensor_sample, run->arrays)
        if (pb_strings_equal(tensor_sample->name, name))
            return true;
    return false;
}

/* Checks that `run` modifies no input that `reference` leaves unchanged. */
static void check_unchanged_inputs(const pb_run *reference, const pb_run *run,
                                   pb_diagnostics *diagnostics) {
    PB_EACH (input, reference->steps->unchanged_inputs)
        if (!pb_binary_search(run->steps->unchanged_inputs, input->name) &&
            is_output(run, input->name))
            pb_add_diagnostic(diagnostics,
                              "parity: %s overwrites its input %s, which %s leaves unchanged",
                              run->arm, input->name, reference->arm);
}

void pb_check_step_inputs(const pb_parity *parity, const pb_run *baseline, const pb_run *run,
                          pb_diagnostics *diagnostics) {
    if (!baseline->steps || !run->steps)
        return;
    check_unchanged_inputs(baseline, run, diagnostics);
    check_unchanged_inputs(run, baseline, diagnostics);
    PB_EACH (expected, baseline->steps->unchanged_inputs) {
        const pb_entry *actual = pb_binary_search(run->steps->unchanged_inputs, expected->name);
        pb_tensor_sample tensor = {PB_REPEATED_OUTPUTS, .name = expected->name};
        if (actual && !pb_strings_equal(actual->text, expected->text) &&
            !pb_get_tensor_tolerance(parity, &tensor)->is_ignored)
            pb_add_diagnostic(
                diagnostics,
                "parity: the input %s differs between baseline and %s; draw every input from "
                "the seed, or give --ignore %s if that is intended",
                actual->name, run->arm, actual->name);
    }
    if (baseline->steps->seed != run->steps->seed)
        pb_add_diagnostic(diagnostics, "parity: the seed is %ld in baseline but %ld in %s",
                          baseline->steps->seed, run->steps->seed, run->arm);
}

/* The typical times of one arm in one block, for one kind of batch, in seconds. */
typedef struct {
    double call;
    double seen_input_call, new_input_call; /* the first call of a batch, by its inputs */
    double lag;                             /* from a call's return until its outputs are read */
} step_times;

static step_times compute_step_times(const pb_method *method, const pb_steps *steps,
                                     pb_batch_kind kind) {
    const pb_batches *batches = &steps->batches[kind];
    return (step_times){.call = pb_get_call_seconds(method, batches),
                        .seen_input_call = pb_get_median(batches->reused_input_first_calls),
                        .new_input_call = pb_get_median(batches->new_input_first_calls),
                        .lag = pb_get_median(steps->output_lags)};
}

/* The evidence, over all blocks, that an arm has a cost that its call time omits. */
typedef struct {
    size_t significant_count; /* blocks in which the cost would cancel half of the gain */
    size_t severe_count; /* those in which it also exceeds half of the other arm's first call */
    /* For the diagnostic, by block: the time that shows the cost, and the arm's seen_input_call. */
    pb_reals cost_seconds, reference_seconds;
} hidden_cost;

static void add_block_evidence(pb_pool *pool, hidden_cost *cost, double unexplained_seconds,
                               step_times tested, step_times other) {
    double gain = other.call - tested.call;
    double threshold = fmax(gain / 2, MIN_COST_FRACTION * other.call) +
                       COLD_START_NOISE_FRACTION * fmax(other.seen_input_call - other.call, 0);
    cost->significant_count += unexplained_seconds > threshold;
    cost->severe_count += unexplained_seconds > fmax(threshold, other.seen_input_call / 2);
    pb_push(pool, cost->reference_seconds, tested.seen_input_call);
}

/* Returns true if the cost is significant in 7 of 8 blocks, or severe in more than half of them. */
static bool is_confirmed(const hidden_cost *cost) {
    size_t block_count = cost->reference_seconds.count;
    return 8 * cost->significant_count >= 7 * block_count || 2 * cost->severe_count > block_count;
}

#define FORMAT_MEDIAN(values) pb_format_quantity(pb_get_median(values), PB_SECONDS).text

/* Checks that `arm` neither memoizes its results nor defers its work, relative to `other_arm`. */
static void check_hidden_costs(const pb_experiment *experiment, const pb_comparison *claim,
                               size_t arm, size_t other_arm, pb_diagnostics *diagnostics) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_batch_kind kind =
        pb_strings_equal(claim->metric, "kernel") ? PB_DEVICE_BATCHES : PB_SHORT_BATCHES;
    const pb_method *method = pb_get_method(&experiment->protocol);
    hidden_cost memoization = {0}, deferral = {0};
    bool has_constant_inputs = true;
    for (size_t block = 0; block < (size_t)claim->pair_count; block++) {
        const pb_steps *steps = pb_get_run(experiment, (size_t)claim->cell, block, arm)->steps;
        const pb_steps *other_steps =
            pb_get_run(experiment, (size_t)claim->cell, block, other_arm)->steps;
        if (!steps || !other_steps)
            return;
        step_times tested = compute_step_times(method, steps, kind);
        step_times other = compute_step_times(method, other_steps, kind);
        double max_ratio = other_steps->changes_inputs ? MAX_MODIFIED_INPUT_PENALTY_RATIO
                                                       : MAX_NEW_INPUT_PENALTY_RATIO;
        double penalty = tested.new_input_call - tested.seen_input_call;
        double other_penalty = fmax(other.new_input_call - other.seen_input_call, 0);
        add_block_evidence(pool, &memoization, penalty - max_ratio * other_penalty, tested, other);
        pb_push(pool, memoization.cost_seconds, tested.new_input_call);
        add_block_evidence(pool, &deferral,
                           tested.lag - MAX_LAG_RATIO * other.lag - LAG_JITTER_SECONDS,
                           compute_step_times(method, steps, PB_SHORT_BATCHES),
                           compute_step_times(method, other_steps, PB_SHORT_BATCHES));
        pb_push(pool, deferral.cost_seconds, tested.lag);
        has_constant_inputs &= steps->has_constant_inputs;
    }
    const char *name = experiment->protocol.arms.items[arm].name;
    bool claims_difference = claim->verdict > PB_EQUIVALENT;
    if (!experiment->manifest.has_fixed_inputs && has_constant_inputs && claims_difference)
        pb_add_diagnostic(
            diagnostics,
            "%s has the same inputs for every seed, so a cached result could not be told from a "
            "faster one; draw the inputs from the seed, or give --fixed-inputs",
            name);
    else if (!experiment->manifest.has_fixed_inputs && is_confirmed(&memoization))
        pb_add_diagnostic(
            diagnostics,
            "%s takes %s on inputs that it has never seen, and %s on repeated ones, so it caches "
            "work by input; if your real inputs recur too, give --fixed-inputs",
            name, FORMAT_MEDIAN(memoization.cost_seconds),
            FORMAT_MEDIAN(memoization.reference_seconds));
    else if (is_confirmed(&deferral))
        pb_add_diagnostic(
            diagnostics, "%s returns in %s, but its outputs can be read only %s later", name,
            FORMAT_MEDIAN(deferral.reference_seconds), FORMAT_MEDIAN(deferral.cost_seconds));
}

void pb_check_speedups(const pb_experiment *experiment, pb_diagnostics *diagnostics) {
    pb_check_controls(experiment, diagnostics);
    PB_EACH (claim, experiment->claims.comparisons) {
        if (!experiment->protocol.steps || !claim->interval.count ||
            pb_strings_equal(claim->metric, "first-step"))
            continue;
        PB_AUTO char *subject = pb_append_parameters(experiment, (size_t)claim->cell,
                                                     pb_heap_sprintf("%s", claim->metric));
        pb_set_diagnostic_subject(diagnostics, "%s", subject);
        size_t arm = pb_get_arm_index(experiment, claim->arm);
        if (claim->verdict == PB_SLOWER || claim->verdict == PB_WORSE)
            check_hidden_costs(experiment, claim, PB_BASELINE, arm, diagnostics);
        else
            check_hidden_costs(experiment, claim, arm, PB_BASELINE, diagnostics);
    }
}
