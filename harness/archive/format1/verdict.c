#include "harness/archive/format1/verdict.h"

#include "harness/archive/format1/layout.h"

#include <assert.h>
#include <math.h>

constexpr double ERROR_RATE = 0.05;

f1_stopping_rule f1_read_rule(const json_t *description) {
    const json_t *gate = pb_json_get(description, "gate_percent");
    return (f1_stopping_rule){.pair_count = (int)pb_json_get_integer(description, "pairs"),
                              .budget_seconds = pb_json_get_number(description, "budget_seconds"),
                              .margin_percent = pb_json_get_number(description, "margin_percent"),
                              .gate_percent = json_is_number(gate) ? json_number_value(gate) : NAN};
}

void f1_add_ratio(f1_ratios *ratios, double ratio) {
    ratios->sorted = pb_resize_array(ratios->sorted, (size_t)ratios->count + 1, sizeof ratio);
    int index = ratios->count++;
    for (; index > 0 && ratios->sorted[index - 1] > ratio; index--)
        ratios->sorted[index] = ratios->sorted[index - 1];
    ratios->sorted[index] = ratio;
}

/* The two-sided sign test for a fixed sample size. Returns true if at most `successes` in `n`
 * trials rejects p = 0.5 at level ERROR_RATE. */
static bool is_significant_fixed(int successes, int n) {
    double term =
        exp(lgamma(n + 1) - lgamma(successes + 1) - lgamma(n - successes + 1) - n * M_LN2);
    double tail = 0;
    for (int k = successes; k >= 0; k--) {
        tail += term;
        term *= k / (n - k + 1.0);
    }
    return 2 * tail <= ERROR_RATE;
}

/* The sequential sign test. Under p = 0.5, the likelihood ratio of a Beta(1/2, 1/2) mixture to p =
 * 0.5 is a martingale. By Ville's inequality, the probability that it ever reaches 1 / ERROR_RATE
 * is at most ERROR_RATE. */
static bool is_significant_sequential(int successes, int n) {
    double log_ratio = n * M_LN2 + lgamma(successes + 0.5) + lgamma(n - successes + 0.5) -
                       lgamma(n + 1) - log(M_PI);
    return log_ratio >= -log(ERROR_RATE);
}

/* Returns k such that the interval spans the k-th smallest to the k-th largest of `n` ratios, or 0
 * if there is no finite interval. */
static int find_interval_rank(const f1_stopping_rule *rule, int n) {
    bool (*is_significant)(int, int) =
        rule->pair_count ? is_significant_fixed : is_significant_sequential;
    int low = 0;
    for (int high = n / 2; low < high;) {
        int middle = (low + high + 1) / 2;
        if (is_significant(middle - 1, n))
            low = middle;
        else
            high = middle - 1;
    }
    /* Only an even count cancels the advantage of running second. */
    return rule->pair_count || n % 2 == 0 ? low : 0;
}

int f1_get_min_pairs(const f1_stopping_rule *rule) {
    int n = 1;
    while (find_interval_rank(rule, n) == 0)
        n++;
    return n;
}

f1_evaluation f1_evaluate_ratios(const f1_stopping_rule *rule, const f1_ratios *ratios) {
    int n = ratios->count;
    assert(n > 0);
    int rank = find_interval_rank(rule, n);
    const double *sorted = ratios->sorted;
    f1_evaluation evaluation = {.ratio = (sorted[(n - 1) / 2] + sorted[n / 2]) / 2,
                                .low = rank ? sorted[rank - 1] : 0,
                                .high = rank ? sorted[n - rank] : INFINITY,
                                .verdict = F1_INCONCLUSIVE,
                                .gate = F1_UNDECIDED};
    double margin = 1 + rule->margin_percent / 100;
    if (evaluation.low >= 1 / margin && evaluation.high <= margin)
        evaluation.verdict = F1_EQUIVALENT;
    else if (evaluation.low > 1)
        evaluation.verdict = F1_FASTER;
    else if (evaluation.high < 1)
        evaluation.verdict = F1_SLOWER;
    double gate_ratio = 1 / (1 + rule->gate_percent / 100);
    if (evaluation.high < gate_ratio)
        evaluation.gate = F1_REGRESSION;
    else if (evaluation.low >= gate_ratio)
        evaluation.gate = F1_CLEAR;
    return evaluation;
}

f1_stop_reason f1_should_stop(const f1_stopping_rule *rule, const f1_ratios *ratios,
                              double elapsed_seconds) {
    int n = ratios->count;
    if (n >= (rule->pair_count ? rule->pair_count : F1_MAX_PAIRS))
        return F1_PAIRS_DONE;
    if (rule->pair_count)
        return F1_CONTINUE;
    bool has_gate = !isnan(rule->gate_percent);
    f1_evaluation evaluation = f1_evaluate_ratios(rule, ratios);
    if (evaluation.verdict != F1_INCONCLUSIVE && !(has_gate && evaluation.gate == F1_UNDECIDED))
        return F1_DECIDED;
    /* With a gate, the budget cannot end the experiment before there is an interval, because every
     * regression would pass. */
    bool may_stop = n < f1_get_min_pairs(rule) ? !has_gate : n % 2 == 0;
    return may_stop && elapsed_seconds >= rule->budget_seconds ? F1_BUDGET_SPENT : F1_CONTINUE;
}

int f1_estimate_required_pairs(const f1_stopping_rule *rule, const f1_ratios *ratios) {
    f1_evaluation evaluation = f1_evaluate_ratios(rule, ratios);
    if (isinf(evaluation.high))
        return f1_get_min_pairs(rule);
    /* The width is proportional to 1 / sqrt(count). It must shrink until the interval excludes 1 or
     * lies within the margin. */
    double effect = fabs(evaluation.ratio - 1);
    double width_ratio =
        (evaluation.high - evaluation.low) / 2 / fmax(effect, rule->margin_percent / 100 - effect);
    return 2 * (int)fmin(ceil(ratios->count * fmax(width_ratio * width_ratio, 2) / 2),
                         F1_MAX_PAIRS / 2.0);
}
