/* The SVG charts of the HTML report. */
#ifndef PB_REPORT_CHARTS_H
#define PB_REPORT_CHARTS_H

#include "harness/report/report.h"

/* Draws the whole time or step time of each run of `slice`, in run order. */
void pb_draw_runs(FILE *out, pb_slice slice);

/* Returns the smallest `extent` that shows all pair ratios and the margin, with some padding. */
double pb_get_ratio_extent(pb_slice slice);
/* Draws the judged metric's pair ratios, their median and its interval, on a logarithmic axis from
 * 1 / `extent` to `extent`. */
void pb_draw_ratios(FILE *out, pb_slice slice, double extent);

/* scaling.c: draws the judged metric and its ratio along one parameter, with a line for each arm.
 * The experiment must have a sweep. */
void pb_draw_scaling(FILE *out, pb_slice slice);

#endif
