/* The "table" format: the report for a terminal. */
#include "harness/report/report.h"
#include "harness/report/table.h"

enum { LINE_WIDTH = 110, NAME_WIDTH = 16, COLUMN_GAP = 3 };

static void print_archive(FILE *out, pb_pool *pool, const pb_named_audit *archive) {
    fprintf(out, "== %s\n\n", pb_sanitize_text(archive->name).text);
    pb_print_result_table(out, &archive->audit);
    for (const pb_section *section = pb_sections; section->id; section++) {
        if (!section->is_in_text_report ||
            !(section->is_per_experiment || pb_is_single_comparison(&archive->audit.experiment)))
            continue;
        pb_row_list rows =
            pb_build_rows(pb_get_first_slice(pool, &archive->audit), section->add_rows);
        if (rows.count && rows.items->text)
            fprintf(out, "\n%s\n", section->title);
        else if (rows.count)
            pb_print_column_headings(out, section->title, false);
        pb_print_rows(out, rows);
    }
}

static int get_column_width(pb_row_list column) {
    int width = 0;
    PB_EACH (row, column)
        width = pb_get_text_width(row->text) > width ? pb_get_text_width(row->text) : width;
    return width + COLUMN_GAP;
}

/* Prints as many of `columns` as fit in a line, from index `first`. Returns the next index. */
static size_t print_column_group(FILE *out, const pb_row_list *columns, size_t first,
                                 size_t count) {
    size_t end = first + 1;
    int used_width = NAME_WIDTH + get_column_width(columns[first]);
    while (end < count && used_width + get_column_width(columns[end]) <= LINE_WIDTH)
        used_width += get_column_width(columns[end++]);
    fputc('\n', out);
    for (size_t row = 0; row < columns->count; row++) {
        pb_print_padded(out, columns->items[row].name, -NAME_WIDTH);
        for (size_t i = first; i < end; i++)
            pb_print_padded(out, columns[i].items[row].text,
                            i + 1 < end ? -get_column_width(columns[i]) : 0);
        fputc('\n', out);
    }
    return end;
}

void pb_write_text(FILE *out, const pb_report *report) {
    size_t count = report->archives.count;
    PB_EACH (failure, report->failures) {
        PB_AUTO char *cause = pb_sanitize_copy(failure->text, "\n");
        fprintf(out, "== %s\n\n" PB_FAILED_HEADLINE "\n%s\n\n",
                pb_sanitize_text(failure->name).text, cause);
    }
    PB_EACH (bisection, report->bisections) {
        fprintf(out, "== %s\n\n", pb_sanitize_text(bisection->name).text);
        pb_print_result_table(out, &bisection->audit);
        fputc('\n', out);
    }
    pb_row_list *columns = pb_pool_allocate(report->pool, count, sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        print_archive(out, report->pool, &report->archives.items[i]);
        fputs(count > 1 ? "\n" : "", out);
        columns[i] = pb_build_summary_column(report->pool, &report->archives.items[i]);
    }
    fputs(count > 1 ? "== " PB_SIDE_BY_SIDE_TITLE "\n" : "", out);
    for (size_t first = 0; count > 1 && first < count;)
        first = print_column_group(out, columns, first, count);
}
