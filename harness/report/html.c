/* The HTML report: one page that needs no script and no network. */
#include "harness/base/command_line.h"
#include "harness/base/embed.h"
#include "harness/report/bisection.h"
#include "harness/report/charts.h"
#include "harness/report/derived.h"
#include "harness/report/grid.h"
#include "harness/report/markup.h"
#include "harness/report/prose.h"

PB_EMBED(pb_page_style, "harness/report/page.css");

enum { MAX_EXPANDED_ROWS = 12, MAX_SLICES = 64 };

/* One of the slices that the page shows side by side. */
typedef struct {
    const char *name; /* the archive's name; nullptr if the report has only one */
    pb_slice slice;
} page_column;
typedef PB_LIST(page_column) column_list;

static void put_text_rows(FILE *out, pb_row_list rows) {
    fputs("<dl>", out);
    PB_EACH (row, rows) {
        pb_put_element(out, "", "dt", row->name);
        pb_put_element(out, "", "dd", row->text);
    }
    fputs("</dl>\n", out);
}

/* `bar_scale` is the value of a full-width bar, or 0 for no bars. */
static void put_numeric_row(FILE *out, const pb_row *row, bool has_ratios, double bar_scale) {
    fputs("<tr><th scope='row'>", out);
    pb_put_escaped(out, row->name);
    for (int role = 0; bar_scale > 0 && role < PB_ARMS_PER_PAIR; role++)
        fprintf(out, "<i class='%s' style='width:%.2f%%'></i>", role ? "current" : "baseline",
                100 * fmax(row->values[role].number, 0) / bar_scale);
    fputs("</th>", out);
    for (int role = 0; row->unit && role < PB_ARMS_PER_PAIR; role++)
        pb_put_element(out, "", "td", pb_format_row_value(row, role).text);
    if (has_ratios)
        pb_put_element(out, row->unit ? "" : "colspan='3' class='paired'", "td",
                       pb_format_row_ratio(row).text);
    fputs("</tr>\n", out);
}

static void put_table(FILE *out, pb_row_list rows, size_t first, size_t end, double bar_scale) {
    bool has_ratios = pb_has_ratios(rows);
    fprintf(out,
            "<table%s><thead><tr><td></td><th scope='col' class='baseline'>baseline</th>"
            "<th scope='col' class='current'>current</th>%s</tr></thead><tbody>\n",
            bar_scale > 0 ? " class='bars'" : "", has_ratios ? "<th scope='col'>ratio</th>" : "");
    for (size_t i = first; i < end; i++)
        put_numeric_row(out, &rows.items[i], has_ratios, bar_scale);
    fputs("</tbody></table>\n", out);
}

/* Returns the maximum value, or 0 (no bars) if the rows differ in unit or have ratios. */
static double compute_bar_scale(pb_row_list rows) {
    double maximum = 0;
    PB_EACH (row, rows) {
        if (!pb_strings_equal(row->unit, rows.items->unit) || !isnan(row->ratio))
            return 0;
        maximum =
            fmax(maximum, fmax(row->values[PB_BASELINE].number, row->values[PB_CURRENT].number));
    }
    return maximum;
}

static void put_numeric_rows(FILE *out, pb_row_list rows) {
    double bar_scale = compute_bar_scale(rows);
    put_table(out, rows, 0, rows.count < MAX_EXPANDED_ROWS ? rows.count : MAX_EXPANDED_ROWS,
              bar_scale);
    if (rows.count <= MAX_EXPANDED_ROWS)
        return;
    fprintf(out, "<details><summary>%zu more</summary>", rows.count - MAX_EXPANDED_ROWS);
    put_table(out, rows, MAX_EXPANDED_ROWS, rows.count, bar_scale);
    fputs("</details>\n", out);
}

static void put_card(FILE *out, const pb_section *section, const page_column *column,
                     pb_row_list rows, double extent) {
    fputs("<article>", out);
    if (column->name)
        pb_put_element(out, "", "h3", column->name);
    if (section->add_rows == pb_add_pair_rows)
        pb_draw_runs(out, column->slice);
    if (section->add_rows == pb_add_ratio_rows)
        pb_draw_ratios(out, column->slice, extent);
    if (!rows.count)
        pb_put_element(out, "class='note'", "p",
                       section->empty_text ? section->empty_text : "None.");
    else if (rows.items->text)
        put_text_rows(out, rows);
    else
        put_numeric_rows(out, rows);
    fputs("</article>\n", out);
}

/* A nested section is repeated for each slice, so it has a class instead of an id. */
static void put_section(FILE *out, const pb_section *section, column_list columns, bool is_nested) {
    PB_LIST(pb_row_list) tables = {0};
    bool has_rows = false;
    double extent = 1;
    PB_EACH (column, columns) {
        pb_row_list rows = pb_build_rows(column->slice, section->add_rows);
        pb_push(column->slice.pool, tables, rows);
        has_rows |= rows.count > 0;
        if (section->add_rows == pb_add_ratio_rows)
            extent = fmax(extent, pb_get_ratio_extent(column->slice));
    }
    if (section->position == PB_IN_HEADER || !columns.count ||
        (!has_rows && (is_nested || !section->empty_text)))
        return;
    fprintf(out, "<section %s='%s'><h2>%s</h2>", is_nested ? "class" : "id", section->id,
            section->title);
    if (has_rows && section->note)
        pb_put_element(out, "class='note'", "p", section->note);
    fputs("<div class='cards'>\n", out);
    for (size_t i = 0; i < columns.count; i++)
        put_card(out, section, &columns.items[i], tables.items[i], extent);
    fputs("</div></section>\n", out);
}

static void put_grid(FILE *out, const pb_grid *grid) {
    fputs("<div class='grid' tabindex='0'><table>", out);
    PB_EACH (line, grid->lines) {
        bool is_heading = line == grid->lines.items;
        fputs(is_heading ? "<thead><tr>" : "<tr>", out);
        for (size_t i = 0; i < line->count; i++) {
            /* A verdict or gate state follows the numeric columns, and is also a CSS class. */
            bool is_numeric = pb_is_numeric_column(grid, i);
            bool is_state =
                i > grid->label_count && !is_numeric && pb_is_identifier(line->items[i]);
            PB_AUTO char *css_class = pb_heap_sprintf(
                "class='%s %s'", is_numeric ? "figure" : "word", is_state ? line->items[i] : "");
            pb_put_element(out, css_class, is_heading ? "th" : "td", line->items[i]);
        }
        fputs(is_heading ? "</tr></thead><tbody>\n" : "</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    if (grid->omitted_count)
        fprintf(out, "<p class='note'>%zu kernels and ranges show no change.</p>",
                grid->omitted_count);
}

static void put_comparisons(FILE *out, const page_column *column) {
    pb_slice slice = column->slice;
    pb_grid grid = pb_build_grid(slice);
    const char *title_suffix =
        column->name ? pb_pool_sprintf(slice.pool, " of %s", column->name) : "";
    if (slice.experiment->protocol.cells.count > 1 && slice.experiment->manifest.sweep.count &&
        !pb_has_mixed_hardware(slice)) {
        fputs("<section class='scaling'>", out);
        pb_put_element(out, "", "h2", pb_pool_sprintf(slice.pool, "Scaling%s", title_suffix));
        pb_draw_scaling(out, slice);
        fputs("</section>\n", out);
    }
    if (!grid.lines.count)
        return;
    fputs("<section class='comparisons'>", out);
    pb_put_element(out, "", "h2", pb_pool_sprintf(slice.pool, "Comparisons%s", title_suffix));
    pb_put_element(out, "class='note'", "p", PB_GRID_NOTE);
    put_grid(out, &grid);
    size_t slice_count =
        pb_is_single_comparison(slice.experiment) ? 0 : pb_count_slices(slice.experiment);
    for (size_t i = 0; i < slice_count && i < MAX_SLICES; i++) {
        page_column slice_column = {.slice = pb_get_slice(slice, i)};
        fputs("<details class='slice'>", out);
        pb_put_element(out, "", "summary", pb_format_slice_name(slice_column.slice));
        for (const pb_section *section = pb_sections; section->id; section++)
            if (!section->is_per_experiment)
                put_section(out, section, (column_list){&slice_column, 1, 0}, true);
        fputs("</details>\n", out);
    }
    fputs("</section>\n", out);
}

static void put_verdict(FILE *out, const char *css_class, const char *headline, const char *setting,
                        pb_row_list rows) {
    fprintf(out, "<article class='%s'>", css_class);
    pb_put_element(out, "", "h1", headline);
    pb_put_element(out, "class='note'", "p", setting);
    put_text_rows(out, rows);
    fputs("</article>\n", out);
}

static void put_verdicts(FILE *out, const pb_report *report) {
    pb_pool *pool = report->pool;
    PB_EACH (failure, report->failures) {
        pb_row_list rows = {0};
        pb_add_text_row(pool, &rows, "cause", failure->text);
        put_verdict(out, "failed", PB_FAILED_HEADLINE, failure->name, rows);
    }
    PB_EACH (archive, report->bisections) {
        const pb_bisection *bisection = archive->audit.bisection;
        put_verdict(out, pb_bisection_outcome_names[bisection->outcome],
                    pb_format_bisection_outcome(pool, &archive->audit),
                    pb_pool_sprintf(pool, "%s, which passes its audit", archive->name),
                    pb_list_bisection_rows(pool, &archive->audit));
    }
    PB_EACH (archive, report->archives) {
        pb_slice slice = pb_get_first_slice(pool, &archive->audit);
        pb_row_list rows = pb_build_rows(slice, pb_add_header_rows);
        pb_add_text_row(pool, &rows, "archive",
                        pb_pool_sprintf(pool, "%s, which passes its audit", archive->name));
        put_verdict(out, pb_verdict_names[slice.experiment->claims.conclusion.verdict],
                    pb_format_headline(slice), pb_format_experiment_title(slice), rows);
    }
}

static void put_bisection(FILE *out, pb_pool *pool, const pb_bisection *bisection) {
    pb_grid grid = pb_build_bisection_grid(pool, bisection);
    fprintf(out, "<section class='history'>%s<div class='cards'>",
            bisection->is_results_only ? "" : "<h2>History</h2>");
    pb_draw_history(out, pool, bisection);
    fputs("</div><h2>Tests</h2>", out);
    put_grid(out, &grid);
    fputs("</section>\n", out);
}

static const char *get_first_name(const pb_report *report) {
    if (report->archives.count)
        return report->archives.items->name;
    return report->bisections.count ? report->bisections.items->name : report->failures.items->name;
}

void pb_write_html(FILE *out, const pb_report *report) {
    bool has_several =
        report->archives.count + report->bisections.count + report->failures.count > 1;
    column_list columns = {0}, single_comparisons = {0};
    PB_EACH (archive, report->archives) {
        page_column column = {has_several ? archive->name : nullptr,
                              pb_get_first_slice(report->pool, &archive->audit)};
        pb_push(report->pool, columns, column);
        if (pb_is_single_comparison(column.slice.experiment))
            pb_push(report->pool, single_comparisons, column);
    }
    fputs("<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
          "<meta http-equiv='Content-Security-Policy' "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
          out);
    pb_put_element(out, "", "title",
                   pb_pool_sprintf(report->pool, "pairbench: %s%s", get_first_name(report),
                                   has_several ? " and others" : ""));
    const char *archive_class = single_comparisons.count < columns.count ? "suite" : "one";
    fprintf(out, "\n<style>\n%s</style></head>\n<body class='%s'><header class='cards'>\n",
            pb_page_style, has_several ? "several" : archive_class);
    put_verdicts(out, report);
    fprintf(out, "</header>%s<main>\n",
            has_several ? "<p class='note'>" PB_SIDE_BY_SIDE_TITLE ". Nothing is pooled.</p>" : "");
    PB_EACH (archive, report->bisections)
        put_bisection(out, report->pool, archive->audit.bisection);
    PB_EACH (column, columns)
        put_comparisons(out, column);
    for (const pb_section *section = pb_sections; section->id; section++)
        put_section(out, section, section->is_per_experiment ? columns : single_comparisons, false);
    fputs("</main></body></html>\n", out);
}
