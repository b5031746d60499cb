/* The JUnit XML report, for a CI service. Each comparison is a test case that fails if its gate
 * does. */
#include "harness/report/bisection.h"
#include "harness/report/prose.h"
#include "harness/report/report.h"
#include "harness/report/simulated.h"

#include <string.h>

typedef struct {
    const char *name, *text;
    const char *status; /* "failure", "error" or "skipped"; nullptr if it passed */
} test_case;
typedef PB_LIST(test_case) test_cases;

/* Writes `text` escaped. XML cannot represent U+FFFE and U+FFFF, so they are replaced. */
static void put_text(FILE *out, const char *text) {
    PB_AUTO char *sanitized = pb_sanitize_copy(text, "\n");
    for (char *cursor = sanitized; *cursor; cursor++) {
        if (pb_starts_with(cursor, "\xef\xbf\xbe") || pb_starts_with(cursor, "\xef\xbf\xbf"))
            memset(cursor, '?', 3);
        if (strchr("<>&\"\n", *cursor))
            fprintf(out, "&#%d;", *cursor);
        else
            fputc(*cursor, out);
    }
}

static void put_attribute(FILE *out, const char *name, const char *text) {
    fprintf(out, " %s=\"", name);
    put_text(out, text);
    fputc('"', out);
}

static void put_suite(FILE *out, const char *name, test_cases cases) {
    size_t failures = 0, errors = 0, skipped = 0;
    PB_EACH (test, cases) {
        failures += pb_strings_equal(test->status, "failure");
        errors += pb_strings_equal(test->status, "error");
        skipped += pb_strings_equal(test->status, "skipped");
    }
    fputs("<testsuite", out);
    put_attribute(out, "name", name);
    fprintf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\">\n", cases.count,
            failures, errors, skipped);
    PB_EACH (test, cases) {
        fputs("<testcase", out);
        put_attribute(out, "classname", name);
        put_attribute(out, "name", test->name);
        fputc('>', out);
        if (test->status) {
            fprintf(out, "<%s", test->status);
            put_attribute(out, "message", test->text);
            fputs("/>", out);
        }
        fputs("<system-out>", out);
        put_text(out, test->text);
        fputs("</system-out></testcase>\n", out);
    }
    fputs("</testsuite>\n", out);
}

/* An inconclusive comparison without a gate has neither passed nor failed, so it is skipped. */
static test_case build_test_case(pb_slice slice, const pb_row *row) {
    const pb_comparison *comparison = row->comparison;
    const char *slice_name = pb_format_slice_name(pb_get_comparison_slice(slice, comparison));
    test_case test = {.name =
                          pb_pool_sprintf(slice.pool, "%s: %s", slice_name, comparison->metric)};
    test.text = pb_pool_sprintf(
        slice.pool, "%s: %s to %s, ratio %s", pb_verdict_names[comparison->verdict],
        pb_format_row_value(row, PB_BASELINE).text, pb_format_row_value(row, PB_CURRENT).text,
        pb_format_ratio(slice.pool, comparison));
    test.text = pb_label_if_simulated(slice.pool, slice.audit, test.text);
    if (comparison->gate)
        test.text =
            pb_pool_sprintf(slice.pool, "%s; gate: %s", test.text, pb_gate_names[comparison->gate]);
    if (comparison->gate >= PB_GATE_SUSPECTED)
        test.status = "failure";
    else if (!comparison->gate && comparison->verdict == PB_INCONCLUSIVE)
        test.status = "skipped";
    return test;
}

void pb_write_junit(FILE *out, const pb_report *report) {
    pb_pool *pool = report->pool;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pairbench\">\n", out);
    PB_EACH (failure, report->failures)
        put_suite(out, failure->name,
                  (test_cases){&(test_case){"cohort", failure->text, "error"}, 1, 0});
    PB_EACH (archive, report->bisections) {
        const pb_bisection *bisection = archive->audit.bisection;
        test_case test = {"bisection", pb_format_bisection_outcome(pool, &archive->audit),
                          bisection->commit ? nullptr : "failure"};
        put_suite(out, pb_label_if_simulated(pool, &archive->audit, archive->name),
                  (test_cases){&test, 1, 0});
    }
    PB_EACH (archive, report->archives) {
        pb_slice slice = pb_get_first_slice(pool, &archive->audit);
        pb_row_list rows = pb_build_rows(slice, pb_add_comparison_rows);
        test_cases cases = {0};
        PB_EACH (row, rows)
            pb_push(pool, cases, build_test_case(slice, row));
        put_suite(out, pb_label_if_simulated(pool, &archive->audit, archive->name), cases);
    }
    fputs("</testsuites>\n", out);
}
