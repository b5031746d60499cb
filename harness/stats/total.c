#include "harness/stats/total.h"

#include <math.h>

/* A sum of differences below this fraction of the total cost is rounding error. */
constexpr double MIN_RELATIVE_DIFFERENCE = 1e-6;

void pb_add_pair_costs(pb_totals *totals, pb_costs costs) {
    double sign = totals->pair_count++ % 2 ? -1 : 1;
    totals->sum.baseline += costs.baseline;
    totals->sum.current += costs.current;
    totals->alternating_sum.baseline += sign * costs.baseline;
    totals->alternating_sum.current += sign * costs.current;
    totals->square_sum.baseline += costs.baseline * costs.baseline;
    totals->square_sum.current += costs.current * costs.current;
    totals->product_sum += costs.baseline * costs.current;
    if (costs.current - costs.baseline > totals->worst_pair.current - totals->worst_pair.baseline)
        totals->worst_pair = costs;
}

/* `explained_fraction` is the fraction of `count` differences' sum of squares that their mean
 * accounts for. It is a monotonic function of Student's t. */
static bool is_significant(double explained_fraction, double count, pb_confidence confidence) {
    /* An upper bound on the two-sided p-value of the t-test. */
    if (!confidence.is_sequential)
        return pow(1 - explained_fraction, (count - 1) / 2) <= confidence.error_rate;
    /* The Bayes factor of the t-test with a standard normal prior on the effect size. It is a
     * martingale, so Ville's inequality bounds the chance that it ever reaches 1 / error_rate. */
    double bayes_factor =
        pow(1 - explained_fraction * count / (count + 1), -count / 2) / sqrt(count + 1);
    return bayes_factor * confidence.error_rate >= 1;
}

pb_total_outcome pb_test_total_ratio(const pb_totals *totals, double ratio,
                                     pb_confidence confidence) {
    /* The sums are of the differences baseline - ratio * current. */
    double count = (double)totals->pair_count;
    double sum = totals->sum.baseline - ratio * totals->sum.current;
    if (count < 3 || !(fabs(sum) > MIN_RELATIVE_DIFFERENCE * totals->sum.baseline))
        return PB_TOTAL_UNDECIDED;
    double square_sum = totals->square_sum.baseline - 2 * ratio * totals->product_sum +
                        ratio * ratio * totals->square_sum.current;

    /* Regressing on the run order removes the order effect, and costs one degree of freedom. */
    double imbalance = (double)(totals->pair_count % 2) / count;
    double order_sum = totals->alternating_sum.baseline - ratio * totals->alternating_sum.current -
                       imbalance * sum;
    square_sum -= order_sum * order_sum / (count - imbalance);

    double explained = sum * sum / count;
    if (!is_significant(explained / fmax(square_sum, explained), count - 1, confidence))
        return PB_TOTAL_UNDECIDED;
    return sum > 0 ? PB_TOTAL_ABOVE : PB_TOTAL_BELOW;
}
