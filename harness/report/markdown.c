/* The report for a pull request, in GitHub's Markdown. */
#include "harness/report/bisection.h"
#include "harness/report/prose.h"
#include "harness/report/report.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

/* These limits keep a report within the 65,536 characters of a GitHub comment. */
enum { MAX_ROWS = 20, MAX_COMPARISONS = 200, MAX_CELL_BYTES = 400 };

/* Returns true if `text` cannot be rendered as markup, a link, a mention or an emoji. */
static bool is_plain_text(const char *text) {
    for (const char *cursor = text; *cursor; cursor++) {
        bool in_word = cursor > text && isalnum((unsigned char)cursor[-1]) &&
                       isalnum((unsigned char)cursor[1]);
        if (!isalnum((unsigned char)*cursor) && (unsigned char)*cursor < 0x80 &&
            !strchr(" ,.;()%+-/'=\"", *cursor) && !(*cursor == '_' && in_word) &&
            !(*cursor == ':' && cursor[1] == ' '))
            return false;
    }
    return !strcasestr(text, "www.");
}

/* Writes `text`, in a code span unless it is plain: a backslash does not stop GitHub from notifying
 * an @name. `text` must not begin a line. In a table, '|' needs a backslash even in a code span. */
static void put_text(FILE *out, const char *text, bool in_table) {
    PB_AUTO char *truncated =
        pb_heap_sprintf("%.*s%s", MAX_CELL_BYTES, text, strlen(text) > MAX_CELL_BYTES ? "..." : "");
    PB_AUTO char *sanitized = pb_sanitize_copy(truncated, "");
    if (is_plain_text(sanitized)) {
        fputs(sanitized, out);
        return;
    }
    PB_AUTO char *fence = pb_heap_sprintf("`");
    while (strstr(sanitized, fence))
        pb_append_format(&fence, "`");
    const char *padding = strpbrk(sanitized, "`") || *sanitized == ' ' ? " " : "";
    fprintf(out, "%s%s", fence, padding);
    for (const char *character = sanitized; *character; character++)
        fprintf(out, "%s%c", in_table && *character == '|' ? "\\" : "", *character);
    fprintf(out, "%s%s", padding, fence);
}

static void put_cell(FILE *out, const char *text) {
    fputc(' ', out);
    put_text(out, text, true);
    fputs(" |", out);
}

static void end_table(FILE *out, size_t omitted_count) {
    if (omitted_count)
        fprintf(out, "\nThe other formats have %zu more.\n", omitted_count);
    fputc('\n', out);
}

static void put_table(FILE *out, pb_row_list rows) {
    bool is_text = rows.items->text;
    bool has_ratios = pb_has_ratios(rows);
    size_t shown_count = is_text || rows.count < MAX_ROWS ? rows.count : MAX_ROWS;
    if (is_text)
        fputs("| | |\n|---|---|\n", out);
    else if (has_ratios)
        fputs("| | baseline | current | ratio |\n|---|--:|--:|--:|\n", out);
    else
        fputs("| | baseline | current |\n|---|--:|--:|\n", out);
    for (const pb_row *row = rows.items; row < rows.items + shown_count; row++) {
        fputc('|', out);
        put_cell(out, row->name);
        put_cell(out, is_text ? row->text : pb_format_row_value(row, PB_BASELINE).text);
        if (!is_text)
            put_cell(out, pb_format_row_value(row, PB_CURRENT).text);
        if (has_ratios)
            put_cell(out, pb_format_row_ratio(row).text);
        fputc('\n', out);
    }
    end_table(out, rows.count - shown_count);
}

static void put_grid(FILE *out, const pb_grid *grid) {
    size_t shown_count = grid->lines.count <= MAX_COMPARISONS ? grid->lines.count : MAX_COMPARISONS;
    for (const pb_strings *line = grid->lines.items; line < grid->lines.items + shown_count;
         line++) {
        fputc('|', out);
        PB_EACH (text, *line)
            put_cell(out, *text);
        for (size_t i = 0; line == grid->lines.items && i < line->count; i++)
            fprintf(out, "%s%s|", i ? "" : "\n|", pb_is_numeric_column(grid, i) ? "--:" : "---");
        fputc('\n', out);
    }
    end_table(out, grid->lines.count - shown_count + grid->omitted_count);
}

static void put_sections(FILE *out, pb_slice slice, pb_section_position position) {
    for (const pb_section *section = pb_sections; section->id; section++) {
        if (section->position != position ||
            !(section->is_per_experiment || pb_is_single_comparison(slice.experiment)))
            continue;
        pb_row_list rows = pb_build_rows(slice, section->add_rows);
        if (!rows.count)
            continue;
        if (position == PB_IN_DETAILS)
            fprintf(out, "#### %s\n\n", section->title);
        if (section->note)
            fprintf(out, "%s\n\n", section->note);
        put_table(out, rows);
    }
}

static void put_archive(FILE *out, pb_pool *pool, const pb_named_audit *archive) {
    pb_slice slice = pb_get_first_slice(pool, &archive->audit);
    fputs("### ", out);
    put_text(out, pb_format_headline(slice), false);
    fputs("\n\nFrom ", out);
    put_text(out, archive->name, false);
    fputs(", which passes its audit. Workload ", out);
    put_text(out, pb_format_experiment_title(slice), false);
    fputs(".\n\n", out);
    put_table(out, pb_build_rows(slice, pb_add_header_rows));
    pb_grid grid = pb_build_grid(slice);
    if (grid.lines.count) {
        fprintf(out, "%s\n\n", PB_GRID_NOTE);
        put_grid(out, &grid);
    }
    put_sections(out, slice, PB_ABOVE_DETAILS);
    fprintf(out, "<details><summary>%s and provenance</summary>\n\n",
            pb_is_single_comparison(slice.experiment) ? "Pairs, phases, kernels" : "Parity");
    put_sections(out, slice, PB_IN_DETAILS);
    fputs("</details>\n\n", out);
}

static void put_side_by_side(FILE *out, const pb_report *report) {
    pb_grid grid = {.label_count = SIZE_MAX};
    PB_EACH (archive, report->archives) {
        pb_row_list column = pb_build_summary_column(report->pool, archive);
        for (size_t row = 0; row < column.count; row++) {
            if (row == grid.lines.count)
                pb_push(report->pool, grid.lines, {.count = 0});
            if (archive == report->archives.items)
                pb_push(report->pool, grid.lines.items[row], column.items[row].name);
            pb_push(report->pool, grid.lines.items[row], column.items[row].text);
        }
    }
    fputs("### " PB_SIDE_BY_SIDE_TITLE "\n\n", out);
    put_grid(out, &grid);
}

static void put_failure(FILE *out, pb_pool *pool, const pb_entry *failure) {
    pb_row_list rows = {0};
    pb_add_text_row(pool, &rows, "archive", failure->name);
    pb_strings lines = pb_split_string(pool, failure->text, "\n");
    PB_EACH (line, lines)
        pb_add_text_row(pool, &rows, line == lines.items ? "cause" : "",
                        *line + strspn(*line, " "));
    fputs("### " PB_FAILED_HEADLINE "\n\n", out);
    put_table(out, rows);
}

static void put_bisection(FILE *out, pb_pool *pool, const pb_named_audit *archive) {
    pb_grid grid = pb_build_bisection_grid(pool, archive->audit.bisection);
    pb_row_list rows = pb_list_bisection_rows(pool, &archive->audit);
    pb_add_text_row(pool, &rows, "archive", archive->name);
    fputs("### ", out);
    put_text(out, pb_format_bisection_outcome(pool, &archive->audit), false);
    fputs("\n\n", out);
    put_table(out, rows);
    put_grid(out, &grid);
}

void pb_write_markdown(FILE *out, const pb_report *report) {
    PB_EACH (bisection, report->bisections)
        put_bisection(out, report->pool, bisection);
    PB_EACH (failure, report->failures)
        put_failure(out, report->pool, failure);
    if (report->archives.count > 1)
        put_side_by_side(out, report);
    PB_EACH (archive, report->archives)
        put_archive(out, report->pool, archive);
}
