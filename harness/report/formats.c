/* The table of output formats. report.h says how to add one. */
#include "harness/report/report.h"

/* The first row is the default. */
static const pb_report_format formats[] = {
    {.name = "table", .extension = ".txt", .write = pb_write_text},
    {.name = "markdown", .extension = ".md", .write = pb_write_markdown},
    {.name = "csv", .extension = ".csv", .write = pb_write_csv},
    {.name = "json", .extension = ".json", .write = pb_write_json},
    {.name = "html", .extension = ".html", .write = pb_write_html},
    {.name = "junit", .extension = ".xml", .write = pb_write_junit},
};

static const char *join_column(pb_pool *pool, bool lists_extensions) {
    pb_strings items = {0};
    for (size_t i = 0; i < PB_COUNT(formats); i++)
        pb_push(pool, items, lists_extensions ? formats[i].extension : formats[i].name);
    const char *last = items.items[--items.count];
    return pb_pool_sprintf(pool, "%s or %s", pb_join_strings(pool, items, ", "), last);
}

const char *pb_join_report_format_names(pb_pool *pool) {
    return join_column(pool, false);
}

const char *pb_join_report_extensions(pb_pool *pool) {
    return join_column(pool, true);
}

const pb_report_format *pb_choose_report_format(const char *name, const char *output_path,
                                                pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    const pb_report_format *named = nullptr;
    const pb_report_format *implied = output_path ? nullptr : formats;
    for (size_t i = 0; i < PB_COUNT(formats); i++) {
        if (pb_strings_equal(name, formats[i].name))
            named = &formats[i];
        if (output_path && pb_ends_with(output_path, formats[i].extension))
            implied = &formats[i];
    }
    if (name && !named) {
        pb_error_set(error, PB_INVALID_INPUT, "--format takes %s, not '%s'",
                     pb_join_report_format_names(pool), name);
        return nullptr;
    }
    /* Checked even with a `name`, so that an archive given to --out by mistake is not overwritten.
     */
    if (!implied) {
        pb_error_set(error, PB_INVALID_INPUT, "--out takes a file that ends in %s, not %s",
                     pb_join_report_extensions(pool), output_path);
        return nullptr;
    }
    return named ? named : implied;
}
