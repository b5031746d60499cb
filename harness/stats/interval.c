#include "harness/stats/interval.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* The weight of couples in the sequential test. They cancel an order effect, but there are only
 * half as many of them as pairs. */
constexpr double COUPLE_WEIGHT = 0.25;

static size_t count_not_above(pb_reals sorted, double value) {
    size_t low = 0;
    for (size_t high = sorted.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sorted.items[middle] <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_sorted(pb_pool *pool, pb_reals *sorted, double value) {
    size_t index = count_not_above(*sorted, value);
    pb_push(pool, *sorted, value);
    memmove(sorted->items + index + 1, sorted->items + index,
            (sorted->count - 1 - index) * sizeof value);
    sorted->items[index] = value;
}

void pb_add_ratio(pb_pool *pool, pb_ratios *ratios, double ratio) {
    insert_sorted(pool, &ratios->pairs, ratio);
    if (ratios->pairs.count % 2 == 0)
        insert_sorted(pool, &ratios->couples, sqrt(ratios->last_ratio * ratio));
    ratios->last_ratio = ratio;
}

/* Returns how many of `n` sorted values the sign test excludes at each end, and subtracts the
 * error rate that this uses from `*rate`. */
static size_t compute_sign_test_rank(size_t n, double *rate) {
    double log_term = -(double)n * M_LN2;
    size_t rank = 0;
    for (; rank < n / 2 && 2 * exp(log_term) <= *rate; rank++) {
        *rate -= 2 * exp(log_term);
        log_term += log((double)(n - rank) / (double)(rank + 1));
    }
    return rank;
}

static void narrow_interval(pb_interval *interval, pb_reals sorted, size_t rank) {
    if (!rank)
        return;
    interval->low = fmax(interval->low, sorted.items[rank - 1]);
    interval->high = fmin(interval->high, sorted.items[sorted.count - rank]);
}

/* Returns the likelihood ratio of a binomial with a Beta(1/2, 1/2) prior to one with p = 0.5. It
 * is a martingale, as is a weighted mean of two, so by Ville's inequality the probability that
 * it ever reaches 1 / alpha is at most alpha. The test is one-sided: successes are capped at
 * half. */
static double compute_likelihood_ratio(size_t success_count, size_t trial_count) {
    double n = (double)trial_count;
    double k = fmin((double)success_count, n / 2);
    return exp(n * M_LN2 + lgamma(k + 0.5) + lgamma(n - k + 0.5) - lgamma(n + 1)) / M_PI;
}

bool pb_test_sequential_binomial(size_t success_count, size_t trial_count, double error_rate) {
    return compute_likelihood_ratio(success_count, trial_count) * error_rate >= 1;
}

/* Returns true if the test rejects a hypothesized median that has only `pair_count` of the `n`
 * pairs, and `couple_count` couples, beyond it. */
static bool rejects_median(size_t pair_count, size_t couple_count, size_t n, double error_rate) {
    double mixture = (1 - COUPLE_WEIGHT) * compute_likelihood_ratio(pair_count, n) +
                     COUPLE_WEIGHT * compute_likelihood_ratio(couple_count, n / 2);
    return mixture * error_rate >= 1;
}

static size_t count_beyond(pb_reals sorted, double value, bool is_upper) {
    return is_upper ? sorted.count - count_not_above(sorted, nextafter(value, 0))
                    : count_not_above(sorted, value);
}

/* Returns the lowest of `values`, or the highest if `is_upper`, that is not rejected as the
 * median. */
static double find_sequential_bound(const pb_ratios *ratios, pb_reals values, bool is_upper,
                                    double rate) {
    size_t low = 0;
    for (size_t high = values.count - 1; low < high;) {
        size_t middle = (low + high) / 2;
        double value = values.items[is_upper ? values.count - 1 - middle : middle];
        if (rejects_median(count_beyond(ratios->pairs, value, is_upper),
                           count_beyond(ratios->couples, value, is_upper), ratios->pairs.count,
                           rate))
            low = middle + 1;
        else
            high = middle;
    }
    return values.items[is_upper ? values.count - 1 - low : low];
}

static bool has_interval(size_t n, pb_confidence confidence) {
    /* Only an even count cancels the order effect. */
    return confidence.is_sequential ? n % 2 == 0 && rejects_median(0, 0, n, confidence.error_rate)
                                    : ldexp(2, -(int)n) <= confidence.error_rate;
}

static double get_median(pb_reals sorted) {
    return (sorted.items[(sorted.count - 1) / 2] + sorted.items[sorted.count / 2]) / 2;
}

/* Returns the error rate that is reserved for the sign test on couples. */
static double get_couple_error_rate(size_t couple_count, pb_confidence confidence) {
    int outlier_count = confidence.method->couple_outlier_count;
    double term = ldexp(2, -(int)couple_count), rate = term;
    for (int i = 0; i < outlier_count; i++) {
        term *= ((double)couple_count - i) / (i + 1);
        rate += term;
    }
    /* The factor keeps rounding in compute_sign_test_rank from losing the last rank. */
    rate *= 1 + 1e-9;
    return outlier_count && rate <= confidence.error_rate / 2 ? rate : 0;
}

/* Intersects two sign tests whose error rates add up to at most confidence.error_rate. Ranks are
 * integers, so the test on pairs leaves part of its share unused. */
static void apply_sign_tests(const pb_ratios *ratios, pb_confidence confidence,
                             pb_interval *interval) {
    double couple_rate = get_couple_error_rate(ratios->couples.count, confidence);
    double rate = confidence.error_rate - couple_rate;
    narrow_interval(interval, ratios->pairs, compute_sign_test_rank(ratios->pairs.count, &rate));
    rate += couple_rate;
    narrow_interval(interval, ratios->couples,
                    compute_sign_test_rank(ratios->couples.count, &rate));
}

pb_interval pb_compute_interval(const pb_ratios *ratios, pb_confidence confidence) {
    assert(ratios->pairs.count > 0);
    pb_reals pairs = ratios->pairs;
    pb_reals couples = ratios->couples;
    double rate = confidence.error_rate;
    pb_interval interval = {.median = get_median(pairs), .low = 0, .high = INFINITY};
    if (!has_interval(pairs.count, confidence))
        return interval;
    if (confidence.is_sequential) {
        interval.low = fmin(find_sequential_bound(ratios, pairs, false, rate),
                            find_sequential_bound(ratios, couples, false, rate));
        interval.high = fmax(find_sequential_bound(ratios, pairs, true, rate),
                             find_sequential_bound(ratios, couples, true, rate));
    } else {
        apply_sign_tests(ratios, confidence, &interval);
    }
    /* An order effect splits the pair ratios into two clusters, and one outlier then moves their
     * median into either cluster. The couples cancel that effect. */
    bool is_outside = interval.median < interval.low || interval.median > interval.high;
    if (is_outside && confidence.method->estimates_from_couples)
        interval.median = get_median(couples);
    interval.low = fmin(interval.low, interval.median);
    interval.high = fmax(interval.high, interval.median);
    return interval;
}

size_t pb_get_min_pairs(pb_confidence confidence) {
    size_t n = 2;
    while (!has_interval(n, confidence))
        n += 2;
    return n;
}
