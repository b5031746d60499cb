#include "harness/report/table.h"

#include "harness/base/command_line.h"
#include "harness/report/bisection.h"
#include "harness/report/derived.h"
#include "harness/report/grid.h"
#include "harness/report/prose.h"
#include "harness/stats/comparisons.h"

#include <stdlib.h>

/* A negative width aligns to the left. */
enum { LABEL_WIDTH = -28, VALUE_WIDTH = 15, RATIO_WIDTH = 9, MAX_COLUMN_WIDTH = 60 };
enum { RATIOS_PER_LINE = 10, MAX_RATIOS = 30, MAX_KERNELS = 8, COMMIT_DIGITS = 10 };

int pb_get_text_width(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void pb_print_padded(FILE *out, const char *text, int width) {
    pb_sanitized_text sanitized = pb_sanitize_text(text);
    int padding = abs(width) > pb_get_text_width(sanitized.text)
                      ? abs(width) - pb_get_text_width(sanitized.text)
                      : 0;
    fprintf(out, "%*s%s%*s", width > 0 ? padding : 0, "", sanitized.text, width < 0 ? padding : 0,
            "");
}

static void print_values(FILE *out, const char *name, const char *baseline, const char *current) {
    pb_print_padded(out, name, LABEL_WIDTH);
    for (int role = 0; role < PB_ARMS_PER_PAIR; role++) {
        fputc(' ', out);
        pb_print_padded(out, role ? current : baseline, VALUE_WIDTH - 1);
    }
}

void pb_print_rows(FILE *out, pb_row_list rows) {
    PB_EACH (row, rows) {
        if (row->text) {
            PB_AUTO char *text = pb_sanitize_copy(row->text, "");
            pb_print_padded(out, row->name, LABEL_WIDTH);
            fprintf(out, " %s", text);
        } else {
            print_values(out, row->name, pb_format_row_value(row, PB_BASELINE).text,
                         pb_format_row_value(row, PB_CURRENT).text);
        }
        if (!isnan(row->ratio))
            fprintf(out, " %*s", RATIO_WIDTH - 1, pb_format_row_ratio(row).text);
        fputc('\n', out);
    }
}

void pb_print_column_headings(FILE *out, const char *title, bool has_ratios) {
    fputc('\n', out);
    print_values(out, title, "baseline", "current");
    fprintf(out, "%*s\n", has_ratios ? RATIO_WIDTH : 0, has_ratios ? "ratio" : "");
}

static const char *truncate_text(pb_pool *pool, const char *text) {
    return pb_get_text_width(text) > MAX_COLUMN_WIDTH
               ? pb_pool_sprintf(pool, "%.*s...", MAX_COLUMN_WIDTH - 3, text)
               : text;
}

static void print_grid(FILE *out, pb_pool *pool, pb_grid grid) {
    if (!grid.lines.count)
        return;
    int *widths = pb_pool_allocate(pool, grid.lines.items->count, sizeof *widths);
    PB_EACH (line, grid.lines)
        for (size_t i = 0; i < line->count; i++) {
            if (i + 1 < line->count)
                line->items[i] = truncate_text(pool, line->items[i]);
            int width = pb_get_text_width(line->items[i]);
            widths[i] = width > widths[i] ? width : widths[i];
        }
    PB_EACH (line, grid.lines) {
        /* An empty last column is dropped, so that no line ends in spaces. */
        size_t count = line->count - !*line->items[line->count - 1];
        for (size_t i = 0; i < count; i++) {
            fputs(i ? "  " : "\n", out);
            int text_width = i + 1 < count ? -widths[i] : 0;
            pb_print_padded(out, line->items[i],
                            pb_is_numeric_column(&grid, i) ? widths[i] : text_width);
        }
    }
    fputc('\n', out);
    if (grid.omitted_count)
        fprintf(out, "%zu kernels and ranges show no change; --json lists them\n",
                grid.omitted_count);
}

static void print_heading(FILE *out, pb_slice slice) {
    const pb_experiment *experiment = slice.experiment;
    fprintf(out, "%s\n", pb_sanitize_text(pb_format_experiment_title(slice)).text);
    pb_row_list arm_rows = pb_build_rows(slice, pb_add_arm_rows);
    int width = 9;
    PB_EACH (row, arm_rows)
        width = pb_get_text_width(row->name) > width ? pb_get_text_width(row->name) : width;
    bool is_shown_as_variants =
        experiment->manifest.is_self_verifying && pb_is_single_comparison(experiment);
    PB_EACH (arm, experiment->protocol.arms)
        is_shown_as_variants &= !arm->variables.count;
    PB_EACH (row, arm_rows)
        if (!is_shown_as_variants) {
            pb_print_padded(out, row->name, -width);
            fprintf(out, " %s\n", pb_sanitize_text(row->text).text);
        }
    if (experiment->manifest.uses_shell)
        fprintf(out, "A shell's start-up is part of its command's time.\n");
}

static void print_variants(FILE *out, pb_slice slice) {
    const pb_arm *arms = slice.experiment->protocol.arms.items;
    const char *commits[PB_ARMS_PER_PAIR];
    for (int role = 0; role < PB_ARMS_PER_PAIR; role++)
        commits[role] = pb_pool_sprintf(slice.pool, "%.*s%s", COMMIT_DIGITS,
                                        arms[role].commit ? arms[role].commit : "none",
                                        arms[role].has_local_changes ? "+" : "");
    if (!slice.experiment->manifest.is_self_verifying)
        return;
    print_values(out, "variant", arms[PB_BASELINE].variant, arms[PB_CURRENT].variant);
    fputc('\n', out);
    if (arms[PB_BASELINE].commit || arms[PB_CURRENT].commit) {
        print_values(out, "commit", commits[PB_BASELINE], commits[PB_CURRENT]);
        fputc('\n', out);
    }
}

static void print_kernel_changes(FILE *out, pb_slice slice) {
    pb_kernel_changes changes;
    if (!pb_find_kernel_changes(slice, &changes))
        return;
    fputs("\nkernels that changed", out);
    if (changes.count)
        fputs(" (launches, device time)\n", out);
    else if (pb_compares_each_kernel(&slice.experiment->protocol))
        fputs(": none\n", out);
    else
        fputs(": none in its launches; --judge kernel compares their times\n", out);
    for (size_t i = 0; i < changes.count && i < MAX_KERNELS; i++) {
        for (int role = 0; role < PB_ARMS_PER_PAIR; role++) {
            const pb_kernel_total *work = changes.items[i].counts[role];
            fprintf(out, "%s %6s ", role ? " ->" : "",
                    work ? pb_pool_sprintf(slice.pool, "%ld", work->launch_count) : "");
            pb_print_padded(
                out,
                work ? pb_format_quantity((double)work->device_ns / 1e9, PB_SECONDS).text : "none",
                RATIO_WIDTH);
        }
        fprintf(out, "  %s\n",
                pb_sanitize_text(truncate_text(slice.pool, changes.items[i].name)).text);
    }
    if (changes.count > MAX_KERNELS)
        fprintf(out, "  and %zu more, which --json lists\n", changes.count - MAX_KERNELS);
}

static void print_ratios(FILE *out, pb_slice slice, const char *metric, const char *label,
                         pb_row_builder *add_rows) {
    pb_row_list pairs = pb_build_rows(slice, add_rows);
    if (!pairs.count || (pb_is_profiled(slice.experiment) && add_rows != pb_add_judged_pair_rows))
        return;
    for (size_t i = 0; i < pairs.count && i < MAX_RATIOS; i++) {
        fputs(i && i % RATIOS_PER_LINE == 0 ? "\n" : "", out);
        if (i % RATIOS_PER_LINE == 0)
            pb_print_padded(out, i ? "" : pb_pool_sprintf(slice.pool, "pair ratios, %s", label),
                            LABEL_WIDTH);
        fprintf(out, " %.*f", slice.experiment->protocol.steps ? 3 : 2, pairs.items[i].ratio);
    }
    pb_comparison comparison = pb_compare_slice(slice, metric);
    fprintf(out, "%s\n%*s %s\n", pairs.count > MAX_RATIOS ? " ..." : "", LABEL_WIDTH,
            "  their median", pb_format_ratio(slice.pool, &comparison));
}

static void print_bisection(FILE *out, pb_pool *pool, const pb_audit *audit) {
    pb_print_rows(out, pb_list_bisection_rows(pool, audit));
    print_grid(out, pool, pb_build_bisection_grid(pool, audit->bisection));
    fprintf(out, "\n%s\n", pb_sanitize_text(pb_format_bisection_outcome(pool, audit)).text);
}

void pb_print_result_table(FILE *out, const pb_audit *audit) {
    PB_AUTO_POOL *pool = pb_pool_new();
    if (audit->bisection) {
        print_bisection(out, pool, audit);
        return;
    }
    pb_slice slice = pb_get_first_slice(pool, audit);
    const char *judged = slice.experiment->protocol.judged_metric;
    print_heading(out, slice);
    if (pb_is_single_comparison(slice.experiment)) {
        pb_print_column_headings(out, "", true);
        print_variants(out, slice);
        pb_print_rows(out, pb_build_rows(slice, pb_add_time_rows));
        pb_print_rows(out, pb_build_rows(slice, pb_add_resource_rows));
        print_kernel_changes(out, slice);
    }
    print_grid(out, pool, pb_build_grid(slice));
    fputc('\n', out);
    if (pb_is_single_comparison(slice.experiment)) {
        print_ratios(out, slice, pb_get_main_time_metric(slice.experiment),
                     pb_get_main_time_metric(slice.experiment), pb_add_pair_rows);
        print_ratios(out, slice, "api", "API", pb_add_api_pair_rows);
        print_ratios(out, slice, judged, judged, pb_add_judged_pair_rows);
    } else {
        pb_row_list judged_row = {0};
        pb_add_text_row(pool, &judged_row, "judged", pb_format_metric(slice, judged));
        pb_print_rows(out, judged_row);
    }
    pb_print_rows(out, pb_build_rows(slice, pb_add_result_rows));
    pb_print_rows(out, pb_build_rows(slice, pb_add_outcome_rows));
}
