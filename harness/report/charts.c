#include "harness/report/charts.h"

#include "harness/report/derived.h"
#include "harness/report/markup.h"
#include "harness/report/prose.h"
#include "harness/stats/comparisons.h"

/* LEFT and RIGHT are percentages; the other coordinates are pixels. */
enum { RUNS_HEIGHT = 190, TOP = 18, BOTTOM = 166, RATIOS_HEIGHT = 104, AXIS = 78 };
enum { LEFT = 17, RIGHT = 99, MAX_JOINED_PAIRS = 60, GRID_LINES = 4 };

/* Returns the seconds at the top. The axis starts at zero, so heights are proportional to times. */
static double draw_time_axis(FILE *out, double max_seconds) {
    double step = pb_round_up_to_tick(max_seconds / GRID_LINES);
    int line_count = (int)ceil(max_seconds / step);
    double scale = 1;
    const char *unit = "s";
    if (max_seconds < 1) {
        scale = max_seconds < 1e-3 ? 1e6 : 1e3;
        unit = max_seconds < 1e-3 ? "µs" : "ms";
    }
    for (int i = 0; i <= line_count; i++) {
        double y = BOTTOM - (double)(BOTTOM - TOP) * i / line_count;
        PB_AUTO char *label = pb_heap_sprintf("%g %s", scale * step * i, unit);
        pb_draw_line(out, "grid", LEFT, y, RIGHT, y);
        pb_draw_label(out, "end", LEFT - 1.5, y + 4, label);
    }
    return step * line_count;
}

void pb_draw_runs(FILE *out, pb_slice slice) {
    int pair_count = (int)pb_count_blocks(slice.experiment, slice.cell);
    pb_metric metric = pb_get_metric(slice.experiment, pb_get_main_time_metric(slice.experiment));
    double max_seconds = fmax(fmax(pb_summarize_metric(slice, PB_BASELINE, &metric).maximum,
                                   pb_summarize_metric(slice, PB_CURRENT, &metric).maximum),
                              1e-9);
    pb_open_chart(out, RUNS_HEIGHT, "The time of each run, in run order");
    double axis_seconds = draw_time_axis(out, max_seconds);
    bool joins_pairs = pair_count <= MAX_JOINED_PAIRS;
    for (int pair = 0; pair < pair_count; pair++) {
        double x[PB_ARMS_PER_PAIR], y[PB_ARMS_PER_PAIR];
        const pb_run *runs[] = {pb_get_role_run(slice, PB_BASELINE, (size_t)pair),
                                pb_get_role_run(slice, PB_CURRENT, (size_t)pair)};
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++) {
            bool ran_second = runs[role]->start_ns > runs[!role]->start_ns;
            x[role] = LEFT + (RIGHT - LEFT) * (pair + (ran_second ? 0.7 : 0.3)) / pair_count;
            y[role] = BOTTOM - (BOTTOM - TOP) *
                                   pb_get_metric_value(slice.experiment, &metric, runs[role]) /
                                   axis_seconds;
        }
        if (joins_pairs)
            pb_draw_line(out, "tie", x[0], y[0], x[1], y[1]);
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
            pb_draw_dot(out, role ? "current" : "baseline", x[role], y[role],
                        joins_pairs ? 3.5 : 1.2);
    }
    PB_AUTO char *last_label = pb_heap_sprintf("pair %d", pair_count);
    pb_draw_label(out, "start", LEFT, RUNS_HEIGHT - 6, "pair 1");
    pb_draw_label(out, "end", RIGHT, RUNS_HEIGHT - 6, pair_count > 1 ? last_label : "");
    fputs("</svg>\n", out);
}

static double get_margin_ratio(pb_slice slice) {
    return 1 + slice.experiment->protocol.margin_percent / 100;
}

static pb_reals list_judged_ratios(pb_slice slice) {
    pb_metric metric = pb_get_metric(slice.experiment, slice.experiment->protocol.judged_metric);
    pb_reals ratios = {0};
    for (size_t block = 0; block < pb_count_blocks(slice.experiment, slice.cell); block++)
        pb_push(slice.pool, ratios,
                pb_get_pair_ratio(slice.experiment, &metric, slice.cell, block, slice.arm));
    return ratios;
}

double pb_get_ratio_extent(pb_slice slice) {
    double extent = fmax(1.01, get_margin_ratio(slice));
    pb_reals ratios = list_judged_ratios(slice);
    PB_EACH (ratio, ratios)
        extent = fmax(extent, fmax(*ratio, 1 / *ratio));
    return pow(extent, 1.1);
}

static double compute_ratio_x(double ratio, double extent) {
    return 50 + 49 * log(ratio) / log(extent);
}

static void draw_ratio_axis(FILE *out, double extent, bool is_time) {
    double tick =
        extent < 2 ? 1 + pb_round_up_to_tick((extent - 1) / 3) : pb_round_up_to_tick(sqrt(extent));
    const double ticks[] = {1 / tick, 1, tick};
    pb_draw_line(out, "grid", 1, AXIS, 99, AXIS);
    for (size_t i = 0; i < PB_COUNT(ticks); i++) {
        PB_AUTO char *label = pb_heap_sprintf("%.4g", ticks[i]);
        double x = compute_ratio_x(ticks[i], extent);
        pb_draw_line(out, ticks[i] == 1 ? "tie" : "grid", x, 4, x, AXIS + 4);
        pb_draw_label(out, "middle", x, AXIS + 18, label);
    }
    pb_draw_label(out, "start", 1, 13, is_time ? "← slower" : "← worse");
    pb_draw_label(out, "end", 99, 13, is_time ? "faster →" : "better →");
}

void pb_draw_ratios(FILE *out, pb_slice slice, double extent) {
    pb_metric metric = pb_get_metric(slice.experiment, slice.experiment->protocol.judged_metric);
    pb_comparison comparison = pb_compare_slice(slice, metric.name);
    double margin_x = compute_ratio_x(get_margin_ratio(slice), extent);
    pb_open_chart(out, RATIOS_HEIGHT, "The ratio of each pair, their median and its interval");
    fprintf(out, "<rect class='margin' x='%.2f%%' y='4' width='%.2f%%' height='%d'/>",
            100 - margin_x, 2 * margin_x - 100, AXIS - 4);
    draw_ratio_axis(out, extent, pb_is_time(&metric));
    pb_reals ratios = list_judged_ratios(slice);
    for (size_t i = 0; i < ratios.count; i++)
        pb_draw_dot(out, "pair", compute_ratio_x(ratios.items[i], extent), 58 + 3 * (double)(i % 5),
                    2.2);
    if (comparison.interval.count)
        pb_draw_line(out, "interval", compute_ratio_x(comparison.interval.items[0], extent), 36,
                     compute_ratio_x(comparison.interval.items[1], extent), 36);
    pb_draw_dot(out, "median", compute_ratio_x(comparison.ratio, extent), 36, 5);
    fputs("</svg>\n", out);
    pb_put_element(
        out, "class='note'", "p",
        pb_pool_sprintf(slice.pool,
                        "For %s: the median with its interval, above each pair. The shaded band "
                        "is the margin of equivalence.",
                        metric.label));
}
