/* The chart of a bisection. Each commit is drawn relative to the first commit of its chain, so
 * that drift of the machine between tests does not appear in the chart. */
#include "harness/report/bisection.h"
#include "harness/report/markup.h"

/* LEFT and RIGHT are percentages; the other coordinates are pixels. */
enum { HEIGHT = 230, TOP = 20, BOTTOM = 190, LEFT = 17, RIGHT = 97, GRID_LINES = 4 };

typedef struct {
    size_t commit_index;
    const pb_bisection_test *test;
} history_point;

typedef struct {
    const pb_bisection *bisection;
    pb_strings commits;
    PB_LIST(history_point) points; /* in the chain's order */
    double first_value;            /* the value at its first commit */
    double minimum, maximum;       /* the axis range, as multiples of first_value */
} history_chart;

static history_chart build_chart(pb_pool *pool, const pb_bisection *bisection, pb_strings commits) {
    history_chart chart = {
        .bisection = bisection, .commits = commits, .first_value = NAN, .minimum = 1, .maximum = 1};
    for (size_t commit_index = 1; commit_index < commits.count; commit_index++)
        PB_EACH (test, bisection->tests) {
            if (test->purpose == PB_PURPOSE_CONFIRMATION ||
                !pb_strings_equal(test->after, commits.items[commit_index]) ||
                !pb_strings_equal(test->before, *commits.items))
                continue;
            pb_push(pool, chart.points, {commit_index, test});
            if (test->status != PB_TEST_MEASURED)
                continue;
            chart.first_value = test->medians[0];
            const double ratios[] = {test->ratio, test->low, test->high};
            for (size_t i = 0; i < (isfinite(test->high) ? PB_COUNT(ratios) : 1); i++) {
                chart.minimum =
                    fmin(chart.minimum, pb_convert_to_value_ratio(bisection, ratios[i]));
                chart.maximum =
                    fmax(chart.maximum, pb_convert_to_value_ratio(bisection, ratios[i]));
            }
        }
    chart.maximum = fmax(chart.maximum, chart.minimum + 1e-3);
    return chart;
}

static double compute_x(const history_chart *chart, size_t commit_index) {
    return LEFT + (RIGHT - LEFT) * (double)commit_index / (double)(chart->commits.count - 1);
}

static double compute_y(const history_chart *chart, double multiple) {
    return BOTTOM -
           (BOTTOM - TOP) * (multiple - chart->minimum) / (chart->maximum - chart->minimum);
}

static void draw_axes(FILE *out, pb_pool *pool, const history_chart *chart) {
    for (int i = 0; i <= GRID_LINES; i++) {
        double multiple = chart->minimum + (chart->maximum - chart->minimum) * i / GRID_LINES;
        pb_draw_line(out, "grid", LEFT, compute_y(chart, multiple), RIGHT,
                     compute_y(chart, multiple));
        pb_draw_label(
            out, "end", LEFT - 1.5, compute_y(chart, multiple) + 4,
            pb_format_quantity(chart->first_value * multiple, chart->bisection->unit).text);
    }
    pb_draw_label(out, "start", LEFT, HEIGHT - 4,
                  pb_pool_sprintf(pool, "%.10s", *chart->commits.items));
    pb_draw_label(out, "end", RIGHT, HEIGHT - 4,
                  pb_pool_sprintf(pool, "%.10s", chart->commits.items[chart->commits.count - 1]));
}

static void draw_points(FILE *out, pb_pool *pool, const history_chart *chart) {
    double last_x = LEFT, last_y = compute_y(chart, 1);
    pb_draw_dot(out, "baseline", last_x, last_y, 3.5);
    PB_EACH (point, chart->points) {
        double x = compute_x(chart, point->commit_index);
        if (point->test->status != PB_TEST_MEASURED) {
            pb_draw_label(out, "middle", x, BOTTOM + 16, "×");
            continue;
        }
        double y =
            compute_y(chart, pb_convert_to_value_ratio(chart->bisection, point->test->ratio));
        pb_draw_line(out, "tie", last_x, last_y, x, y);
        if (isfinite(point->test->high))
            pb_draw_line(
                out, "arm whisker", x,
                compute_y(chart, pb_convert_to_value_ratio(chart->bisection, point->test->low)), x,
                compute_y(chart, pb_convert_to_value_ratio(chart->bisection, point->test->high)));
        pb_draw_dot(out, point->test->has_change ? "current" : "baseline", x, y, 3.5);
        last_x = x;
        last_y = y;
        if (pb_strings_equal(point->test->after, chart->bisection->commit))
            pb_draw_label(out, x > 85 ? "end" : "middle", x, TOP - 8,
                          pb_pool_sprintf(pool, "%.10s ↓", chart->bisection->commit));
    }
}

void pb_draw_history(FILE *out, pb_pool *pool, const pb_bisection *bisection) {
    PB_EACH (chain, bisection->chains) {
        history_chart chart = build_chart(pool, bisection, chain->commits);
        if (bisection->is_results_only || isnan(chart.first_value))
            continue;
        fputs("<article>", out);
        pb_put_element(out, "", "h3",
                       chain->merge_commit
                           ? pb_pool_sprintf(pool, "%s along the branch that %.10s merged",
                                             bisection->label, chain->merge_commit)
                           : pb_pool_sprintf(pool, "%s from good to bad", bisection->label));
        pb_open_chart(out, HEIGHT, "The metric at each commit that was tested");
        draw_axes(out, pool, &chart);
        draw_points(out, pool, &chart);
        fputs("</svg>", out);
        pb_put_element(out, "class='note'", "p",
                       "Each commit that was tested, with its interval. A filled dot has the "
                       "change; × was skipped or timed out.");
        fputs("</article>\n", out);
    }
}
