/* Charts of the judged metric along the sweep parameter that has the most values. Each combination
 * of the other parameters has its own pair of charts: medians and ratios. */
#include "harness/report/charts.h"
#include "harness/report/markup.h"
#include "harness/stats/comparisons.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* LEFT and RIGHT are percentages; the other coordinates are pixels. */
enum { HEIGHT = 200, TOP = 12, BOTTOM = 172, LEFT = 24, RIGHT = 94 };
enum { COLOUR_COUNT = 6, MAX_SERIES = 24, MAX_LABELS = 6, MAX_LABEL_BYTES = 10, TICK_COUNT = 4 };

typedef struct {
    size_t cell;
    const char *label;
    double x; /* a percentage, once lay_out_points has run */
} sweep_point;

typedef struct {
    const char *name; /* the other parameters' values */
    PB_LIST(sweep_point) points;
} sweep_series;
typedef PB_LIST(sweep_series) series_list;

/* The y axis is logarithmic, so that equal ratios are equal distances. */
typedef struct {
    double minimum, maximum;
} axis_range;

static double compute_y(axis_range range, double value) {
    return BOTTOM - (BOTTOM - TOP) *
                        log(fmin(fmax(value, range.minimum), range.maximum) / range.minimum) /
                        log(range.maximum / range.minimum);
}

static void widen_range(axis_range *range, double value) {
    if (value > 0 && isfinite(value))
        *range =
            (axis_range){fmin(range->minimum, value / 1.03), fmax(range->maximum, value * 1.03)};
}

static void draw_tick(FILE *out, axis_range range, double value, const char *unit) {
    PB_AUTO char *ratio_label = pb_heap_sprintf("%.3g", value);
    pb_draw_line(out, !unit && fabs(value - 1) < 1e-9 ? "tie" : "grid", LEFT - 2,
                 compute_y(range, value), RIGHT + 2, compute_y(range, value));
    pb_draw_label(out, "end", LEFT - 3, compute_y(range, value) + 4,
                  unit ? pb_format_round_quantity(value, unit).text : ratio_label);
}

static void draw_axis(FILE *out, axis_range range, const char *unit) {
    if (range.maximum / range.minimum < 8) {
        double step = pb_round_up_to_tick((range.maximum - range.minimum) / TICK_COUNT);
        for (long i = lround(ceil(range.minimum / step)); (double)i * step <= range.maximum; i++)
            draw_tick(out, range, (double)i * step, unit);
        return;
    }
    int decades_per_tick = (int)ceil(log10(range.maximum / range.minimum) / 6);
    for (int power = (int)floor(log10(range.minimum)); power <= log10(range.maximum);
         power += decades_per_tick)
        for (int mantissa = 1; mantissa <= (range.maximum / range.minimum < 300 ? 3 : 1);
             mantissa += 2)
            if (mantissa * pow(10, power) >= range.minimum &&
                mantissa * pow(10, power) <= range.maximum)
                draw_tick(out, range, mantissa * pow(10, power), unit);
}

static int compare_points(const void *a, const void *b) {
    return (((const sweep_point *)a)->x > ((const sweep_point *)b)->x) -
           (((const sweep_point *)a)->x < ((const sweep_point *)b)->x);
}

/* Sorts the points and sets `x`: logarithmic if all labels are positive numbers, else evenly
 * spaced. */
static void lay_out_points(sweep_series *series) {
    bool is_numeric = true;
    PB_EACH (point, series->points)
        is_numeric = is_numeric && pb_parse_real(point->label, DBL_MIN, DBL_MAX, &point->x);
    for (size_t i = 0; i < series->points.count; i++)
        series->points.items[i].x = is_numeric ? log(series->points.items[i].x) : (double)i;
    qsort(series->points.items, series->points.count, sizeof(sweep_point), compare_points);
    double first = series->points.items->x;
    double span = series->points.items[series->points.count - 1].x - first;
    PB_EACH (point, series->points)
        point->x = LEFT + (RIGHT - LEFT) * (span > 0 ? (point->x - first) / span : 0.5);
}

/* Returns the median of `arm` in `cell`, or with `shows_ratios` its ratio and interval. */
static pb_interval get_plotted_value(pb_slice slice, size_t cell, size_t arm, bool shows_ratios) {
    const char *judged = slice.experiment->protocol.judged_metric;
    slice.cell = cell;
    slice.arm = arm;
    if (!shows_ratios)
        return (pb_interval){pb_summarize_named_metric(slice, PB_CURRENT, judged).median, NAN, NAN};
    if (arm == PB_BASELINE)
        return (pb_interval){1, NAN, NAN};
    pb_comparison comparison = pb_get_comparison(slice.pool, slice.experiment, cell, arm, judged);
    return comparison.interval.count ? (pb_interval){comparison.ratio, comparison.interval.items[0],
                                                     comparison.interval.items[1]}
                                     : (pb_interval){comparison.ratio, NAN, NAN};
}

static void draw_arm(FILE *out, pb_slice slice, const sweep_series *series, size_t arm,
                     axis_range range, bool shows_ratios) {
    const char *css_class = pb_pool_sprintf(slice.pool, "arm arm%zu", arm % COLOUR_COUNT);
    double previous_y = NAN;
    PB_EACH (point, series->points) {
        pb_interval plotted = get_plotted_value(slice, point->cell, arm, shows_ratios);
        double y = compute_y(range, plotted.median);
        if (!isnan(previous_y))
            pb_draw_line(out, css_class, point[-1].x, previous_y, point->x, y);
        if (!isnan(plotted.low))
            pb_draw_line(out, pb_pool_sprintf(slice.pool, "%s whisker", css_class), point->x,
                         compute_y(range, plotted.low), point->x, compute_y(range, plotted.high));
        pb_draw_dot(out, css_class, point->x, y, 3.2);
        previous_y = y;
    }
}

static void draw_chart(FILE *out, pb_slice slice, const sweep_series *series, bool shows_ratios) {
    size_t arm_count = slice.experiment->protocol.arms.count;
    axis_range range = {INFINITY, 0};
    for (size_t arm = 0; arm < arm_count; arm++)
        PB_EACH (point, series->points) {
            pb_interval plotted = get_plotted_value(slice, point->cell, arm, shows_ratios);
            widen_range(&range, plotted.median);
            widen_range(&range, plotted.low);
            widen_range(&range, plotted.high);
        }
    range = range.maximum > 0
                ? (axis_range){fmax(range.minimum, 1e-100), fmin(fmax(range.maximum, 1e-99), 1e100)}
                : (axis_range){1, 2};
    range.minimum = fmin(range.minimum, range.maximum / 1.06);
    pb_open_chart(out, HEIGHT,
                  shows_ratios ? "Each ratio along the sweep" : "Each median along the sweep");
    draw_axis(out, range,
              shows_ratios
                  ? nullptr
                  : pb_get_metric(slice.experiment, slice.experiment->protocol.judged_metric).unit);
    double last_label_x = -INFINITY;
    PB_EACH (point, series->points)
        if (point->x - last_label_x >= (double)(RIGHT - LEFT) / MAX_LABELS) {
            last_label_x = point->x;
            pb_draw_label(out, "middle", point->x, HEIGHT - 8,
                          pb_pool_sprintf(slice.pool, "%.*s%s", MAX_LABEL_BYTES, point->label,
                                          strlen(point->label) > MAX_LABEL_BYTES ? "…" : ""));
        }
    for (size_t arm = 0; arm < arm_count; arm++)
        draw_arm(out, slice, series, arm, range, shows_ratios);
    fputs("</svg>\n", out);
}

static series_list group_cells(pb_slice slice, const char *axis) {
    series_list groups = {0};
    for (size_t cell = 0; cell < slice.experiment->protocol.cells.count; cell++) {
        pb_entries parameters = slice.experiment->protocol.cells.items[cell].parameters;
        pb_entries others = {0};
        PB_EACH (parameter, parameters)
            if (!pb_strings_equal(parameter->name, axis))
                pb_push(slice.pool, others, *parameter);
        const char *name = others.count ? pb_join_entries(slice.pool, others, ", ") : "";
        sweep_series *series = pb_lookup(groups, name);
        if (!series && groups.count < MAX_SERIES)
            series = pb_push(slice.pool, groups, {.name = name});
        if (series && pb_get_entry_text(parameters, axis))
            pb_push(slice.pool, series->points,
                    {.cell = cell, .label = pb_get_entry_text(parameters, axis)});
    }
    return groups;
}

void pb_draw_scaling(FILE *out, pb_slice slice) {
    const pb_sweep_axis *axis = slice.experiment->manifest.sweep.items;
    PB_EACH (other, slice.experiment->manifest.sweep)
        axis = other->values.count > axis->values.count ? other : axis;
    const char *label =
        pb_get_metric(slice.experiment, slice.experiment->protocol.judged_metric).label;
    fputs("<p class='legend'>", out);
    for (size_t arm = 0; arm < slice.experiment->protocol.arms.count; arm++)
        pb_put_element(out, pb_pool_sprintf(slice.pool, "class='arm%zu'", arm % COLOUR_COUNT),
                       "span", slice.experiment->protocol.arms.items[arm].name);
    fputs("</p><div class='cards'>", out);
    series_list groups = group_cells(slice, axis->name);
    PB_EACH (series, groups)
        for (int shows_ratios = 0; series->points.count && shows_ratios < 2; shows_ratios++) {
            lay_out_points(series);
            fputs("<article>", out);
            pb_put_element(out, "", "h3",
                           pb_pool_sprintf(slice.pool, "%s by %s%s%s",
                                           shows_ratios ? "ratio to the baseline" : label,
                                           axis->name, *series->name ? ", at " : "", series->name));
            draw_chart(out, slice, series, shows_ratios);
            fputs("</article>\n", out);
        }
    fputs("</div>", out);
}
