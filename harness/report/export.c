/* The CSV and JSON reports. Programs read them, so they omit no row. */
#include "harness/report/bisection.h"
#include "harness/report/prose.h"
#include "harness/report/report.h"
#include "harness/report/simulated.h"

#include <string.h>

/* `slice` is nullptr if `row` describes the whole experiment. */
typedef void row_visitor(void *context, const char *table, const pb_row *row,
                         const pb_slice *slice);

static void visit_table(const pb_audit *audit, const char *id, pb_row_builder *add_rows,
                        bool is_per_experiment, row_visitor *visit, void *context) {
    size_t slice_count = is_per_experiment ? 1 : pb_count_slices(&audit->experiment);
    for (size_t i = 0; i < slice_count; i++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        pb_slice slice = pb_get_slice(pb_get_first_slice(pool, audit), i);
        pb_row_list rows = pb_build_rows(slice, add_rows);
        PB_EACH (row, rows) {
            if (row->comparison)
                slice = pb_get_comparison_slice(slice, row->comparison);
            visit(context, id, row, row->comparison || !is_per_experiment ? &slice : nullptr);
        }
    }
}

static void visit_rows(const pb_audit *audit, row_visitor *visit, void *context) {
    visit_table(audit, "overview", pb_add_overview_rows, true, visit, context);
    visit_table(audit, "comparisons", pb_add_comparison_rows, true, visit, context);
    for (const pb_section *section = pb_sections; section->id; section++)
        visit_table(audit, section->id, section->add_rows, section->is_per_experiment, visit,
                    context);
}

static pb_entries get_cell_parameters(const pb_slice *slice) {
    return slice->experiment->protocol.cells.items[slice->cell].parameters;
}

/* A spreadsheet evaluates a formula even in a quoted field, unless an apostrophe precedes it. */
static void put_csv_text(FILE *out, const char *text) {
    if (!text)
        return;
    PB_AUTO char *sanitized = pb_sanitize_copy(text, "\n\t");
    char first = sanitized[strspn(sanitized, " \n\t")];
    fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
    for (const char *character = sanitized; *character; character++) {
        if (*character == '"')
            fputc('"', out);
        fputc(*character, out);
    }
    fputc('"', out);
}

typedef struct {
    FILE *out;
    const char *archive; /* labelled if simulated, since a row may be read without the others */
} csv_output;

static void put_csv_row(void *context, const char *table, const pb_row *row,
                        const pb_slice *slice) {
    const csv_output *csv = context;
    const pb_row_value fields[] = {
        {NAN, row->name},
        {NAN, row->unit},
        row->values[PB_BASELINE],
        row->values[PB_CURRENT],
        {row->ratio, nullptr},
        {row->low, nullptr},
        {row->high, nullptr},
        {NAN, row->comparison ? pb_verdict_names[row->comparison->verdict] : row->text},
        {NAN, slice ? pb_get_role_name(*slice, PB_CURRENT) : nullptr},
        {NAN, slice ? pb_join_entries(slice->pool, get_cell_parameters(slice), " ") : nullptr}};
    put_csv_text(csv->out, csv->archive);
    fprintf(csv->out, ",%s", table);
    for (size_t i = 0; i < PB_COUNT(fields); i++) {
        fputc(',', csv->out);
        if (isnan(fields[i].number))
            put_csv_text(csv->out, fields[i].text);
        else
            fprintf(csv->out, "%.15g", fields[i].number);
    }
    fputs("\r\n", csv->out);
}

/* As for an experiment, a ratio above 1 means that the later commit is better. */
static void put_csv_bisection(FILE *out, pb_pool *pool, const pb_named_audit *archive) {
    csv_output *csv =
        &(csv_output){out, pb_label_if_simulated(pool, &archive->audit, archive->name)};
    const pb_bisection *bisection = archive->audit.bisection;
    pb_row_list summary = pb_list_bisection_rows(pool, &archive->audit), tests = {0};
    pb_add_text_row(pool, &summary, "outcome", pb_bisection_outcome_names[bisection->outcome]);
    PB_EACH (row, summary)
        put_csv_row(csv, "bisection", row, nullptr);
    PB_EACH (test, bisection->tests) {
        const char *name = pb_pool_sprintf(pool, "%s against %s", test->after, test->before);
        if (!pb_has_test_ratio(test)) {
            pb_add_text_row(pool, &tests, name, pb_format_test_result(pool, bisection, test));
            continue;
        }
        pb_row *row = pb_add_numeric_row(pool, &tests, name, bisection->unit,
                                         PB_NUMBER(test->medians[0]), PB_NUMBER(test->medians[1]));
        row->ratio = 1 / test->ratio;
        row->low = isfinite(test->high) ? 1 / test->high : NAN;
        row->high = isfinite(test->high) ? 1 / test->low : NAN;
    }
    PB_EACH (row, tests)
        put_csv_row(csv, "tests", row, nullptr);
}

void pb_write_csv(FILE *out, const pb_report *report) {
    fputs("archive,table,name,unit,baseline,current,ratio,low,high,text,arm,parameters\r\n", out);
    PB_EACH (failure, report->failures) {
        pb_row_list rows = {0};
        pb_add_text_row(report->pool, &rows, "verdict", "failed");
        pb_add_text_row(report->pool, &rows, "cause", failure->text);
        PB_EACH (row, rows)
            put_csv_row(&(csv_output){out, failure->name}, "outcome", row, nullptr);
    }
    PB_EACH (archive, report->bisections)
        put_csv_bisection(out, report->pool, archive);
    PB_EACH (archive, report->archives) {
        const char *name = pb_label_if_simulated(report->pool, &archive->audit, archive->name);
        visit_rows(&archive->audit, put_csv_row, &(csv_output){out, name});
    }
}

static json_t *describe_value(pb_row_value value) {
    return isnan(value.number) ? json_string(value.text) : json_real(value.number);
}

static void add_json_row(void *tables, const char *table, const pb_row *row,
                         const pb_slice *slice) {
    json_t *described =
        json_pack("{ss ss* ss* so* so* so* so*}", "name", row->name, "text",
                  row->comparison ? pb_verdict_names[row->comparison->verdict] : row->text, "unit",
                  row->unit, "baseline", describe_value(row->values[PB_BASELINE]), "current",
                  describe_value(row->values[PB_CURRENT]), "ratio", json_real(row->ratio),
                  "interval", isnan(row->low) ? nullptr : json_pack("[ff]", row->low, row->high));
    if (slice && !pb_is_single_comparison(slice->experiment)) {
        pb_entries parameters = get_cell_parameters(slice);
        json_object_update_new(described,
                               json_pack("{ss so}", "arm", pb_get_role_name(*slice, PB_CURRENT),
                                         "parameters", pb_encode(&pb_as_entries, &parameters)));
    }
    json_array_append_new(json_object_get(tables, table), described);
}

void pb_write_json(FILE *out, const pb_report *report) {
    json_t *archives = json_array();
    json_auto_t *document = json_pack("{so}", "archives", archives);
    PB_EACH (failure, report->failures)
        json_array_append_new(archives, pb_describe_failure(failure->name, failure->text));
    PB_EACH (archive, report->bisections)
        json_array_append_new(archives, pb_describe_bisection(archive->name, &archive->audit));
    PB_EACH (archive, report->archives) {
        json_t *entry = pb_describe_audit(archive->name, &archive->audit);
        json_t *tables = json_pack("{s[] s[]}", "overview", "comparisons");
        for (const pb_section *section = pb_sections; section->id; section++)
            json_object_set_new(tables, section->id, json_array());
        visit_rows(&archive->audit, add_json_row, tables);
        json_object_set_new(entry, "tables", tables);
        json_array_append_new(archives, entry);
    }
    PB_AUTO char *text = pb_json_serialize(document);
    fputs(text, out);
}
