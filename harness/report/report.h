/* Writes archives that have passed their audits in each output format. See docs/reports.md.
 *
 * To add a format:
 * 1. Write a pb_report_writer in a new file in this directory, and declare it below. junit.c is a
 *    short example; sections.h, prose.h and bisection.h provide the content. A writer handles all
 *    three lists of pb_report, escapes every text (for a terminal, with pb_sanitize_copy), and
 * labels simulated archives (simulated.h).
 * 2. Add a row to the table in formats.c. The values of --format and --out, their help and their
 *    error messages are derived from that table. */
#ifndef PB_REPORT_REPORT_H
#define PB_REPORT_REPORT_H

#include "harness/report/sections.h"

typedef struct {
    const char *name; /* the archive's path as the report shows it, in UTF-8 */
    pb_audit audit;
} pb_named_audit;

/* At least one of the three lists has an item. No value is ever computed from two archives. */
typedef struct {
    pb_pool *pool;                    /* holds the lists, and whatever a writer allocates */
    PB_LIST(pb_named_audit) archives; /* of experiments */
    PB_LIST(pb_named_audit) bisections;
    pb_entries failures; /* the path and the cause of each experiment that did not finish */
} pb_report;

/* Writes all of `report` to `out`. The caller checks `out` for write errors. */
typedef void pb_report_writer(FILE *out, const pb_report *report);
pb_report_writer pb_write_text, pb_write_markdown, pb_write_csv, pb_write_json, pb_write_html,
    pb_write_junit;

typedef struct {
    const char *name;      /* as --format takes it */
    const char *extension; /* of the files that --out takes, with the dot */
    pb_report_writer *write;
} pb_report_format;

/* Returns the format `name`, or else the one that the extension of `output_path` implies, or else
 * the default. Both may be nullptr. Returns nullptr, with PB_INVALID_INPUT in `error`, if `name` or
 * the extension is unknown. */
const pb_report_format *pb_choose_report_format(const char *name, const char *output_path,
                                                pb_error *error);
/* These list all formats for a message, as "table, markdown or csv" and ".txt, .md or .csv". */
const char *pb_join_report_format_names(pb_pool *pool);
const char *pb_join_report_extensions(pb_pool *pool);

#define PB_FAILED_HEADLINE "Failed: this experiment did not finish, and supports no claim."
#define PB_SIDE_BY_SIDE_TITLE "Side by side, each judged alone"
/* Returns the archive's name and overview, as text rows with the same names for every archive. */
pb_row_list pb_build_summary_column(pb_pool *pool, const pb_named_audit *archive);

/* summary.c: each returns a new reference. The first two are the documents that --json prints for
 * the archive `name`, and the third is the "conclusion" member of an experiment's summary. */
json_t *pb_describe_audit(const char *name, const pb_audit *audit);
json_t *pb_describe_failure(const char *name, const char *cause);
json_t *pb_describe_conclusion(pb_slice slice);

#endif
