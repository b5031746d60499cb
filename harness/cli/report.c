/* pairbench report: audits archives, and writes one report of them. */
#include "harness/report/report.h"
#include "harness/archive/failure.h"
#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"
#include "harness/cli/commands.h"
#include "harness/cli/request.h"

/* Adding a file to an archive, or overwriting one, would make the archive fail its audit. */
static bool check_outside_archives(const char *path, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    for (const char *directory = pb_get_real_path(pool, pb_get_absolute_path(pool, path));
         !pb_strings_equal(directory, "/");) {
        directory = pb_resolve_path(pool, directory, "..");
        if (pb_path_exists(pb_join_path(pool, directory, PB_BAG_DECLARATION)))
            return pb_fail_invalid_input(
                error, "--out %s is inside an archive; choose a path outside it", path);
    }
    return true;
}

/* A file is written atomically, so that a failure leaves an earlier report intact. */
static bool write_report(const pb_report_format *format, const pb_report *report,
                         const char *output_path, pb_error *error) {
    if (!output_path) {
        format->write(stdout, report);
        return true;
    }
    PB_AUTO_BYTES text = {0};
    FILE *stream = open_memstream(&text.data, &text.size);
    if (stream)
        format->write(stream, report);
    if (!stream || fclose(stream) != 0)
        return pb_fail(error, "not enough memory for the report %s", output_path);
    return pb_write_file_atomically(output_path, text.data, text.size, error);
}

/* Adds the audit to `report` even if it fails, so that the caller frees it. */
static bool add_archive(pb_report *report, const char *name, const char *path, pb_error *error) {
    pb_named_audit archive = {.name = name};
    bool is_valid = pb_audit_archive(path, &archive.audit, error);
    if (archive.audit.bisection)
        pb_push(report->pool, report->bisections, archive);
    else
        pb_push(report->pool, report->archives, archive);
    return is_valid;
}

/* Reports are shared with others, so placeholders replace private directories in their names. */
static bool add_operand(pb_report *report, const char *path, pb_error *error) {
    const char *name = pb_insert_placeholders(report->pool, path);
    pb_failure failure;
    const char *incomplete_path = pb_find_failure(report->pool, path, &failure);
    if (!incomplete_path)
        return add_archive(report, name, path, error);
    if (incomplete_path != path && *failure.previous_root_digest)
        fprintf(
            stderr,
            "the last experiment at %s did not finish; to report the one before it, remove %s\n",
            path, incomplete_path);
    pb_push(report->pool, report->failures, {name, failure.cause});
    return true;
}

static bool run_report(const pb_request *request, const char *format_name, const char *output_path,
                       pb_error *error) {
    if (!request->operands.count)
        return pb_fail_invalid_input(error, "name an archive: pairbench report ARCHIVE...");
    const pb_report_format *format = pb_choose_report_format(format_name, output_path, error);
    if (!format)
        return false;
    if (output_path && !check_outside_archives(output_path, error))
        return false;
    pb_report report = {.pool = request->pool};
    bool ok = true;
    PB_EACH (path, request->operands)
        ok = ok && add_operand(&report, *path, error);
    ok = ok && write_report(format, &report, output_path, error);
    PB_EACH (archive, report.archives)
        pb_audit_free(&archive->audit);
    PB_EACH (archive, report.bisections)
        pb_audit_free(&archive->audit);
    return ok;
}

bool pb_handle_report(pb_system *system, char **arguments, pb_error *error) {
    PB_AUTO_REQUEST request = pb_request_create(
        system, "report ARCHIVE... [OPTION...]",
        "report archives/cold archives/retained --out report.html", PB_MAX_OPERANDS);
    pb_pool *pool = request.pool;
    const char *format_name = nullptr;
    const char *output_path = nullptr;
    bool is_json = false;
    const pb_option options[] = {
        {"format", "FORMAT",
         pb_pool_sprintf(pool, "%s (by --out's ending, or table)",
                         pb_join_report_format_names(pool)),
         .text = &format_name},
        {"out", "FILE",
         pb_pool_sprintf(pool, "write to a %s file", pb_join_report_extensions(pool)),
         .text = &output_path},
        {"json", nullptr, "the same as --format json", .flag = &is_json},
    };
    pb_request_add_options(&request, options, PB_COUNT(options));
    if (!pb_request_parse(&request, arguments, error))
        return false;
    return request.has_printed_help ||
           run_report(&request, is_json ? "json" : format_name, output_path, error);
}
