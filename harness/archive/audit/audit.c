#include "harness/archive/audit/audit.h"

#include "harness/archive/failure.h"
#include "harness/archive/format/bisection.h"
#include "harness/archive/format/read.h"
#include "harness/archive/format1/format1.h"

/* Dispatches on the protocol's format. If that is unreadable, the current format's reader reports
 * the cause. */
static void read_payload(pb_audit *audit, bool is_unfinished, pb_diagnostics *diagnostics) {
    const pb_bytes *text = pb_bag_get_file(audit->bag, PB_PROTOCOL_FILE);
    pb_error ignored;
    json_auto_t *protocol = text ? pb_json_parse("", text->data, text->size, &ignored) : nullptr;
    json_int_t format = PB_FORMAT;
    const char *method = nullptr;
    json_unpack(protocol, "{s?I s?s}", "format", &format, "method", &method);
    pb_pool *pool = audit->experiment.pool;
    size_t initial_count = diagnostics->count;
    if (format == 1) {
        pb_read_format1(audit->bag, &audit->experiment, diagnostics);
        return;
    }
    if (format < PB_OLDEST_FORMAT || format > PB_FORMAT)
        pb_add_diagnostic(diagnostics,
                          "it is in format %lld, and this pairbench reads formats 1 to %d", format,
                          PB_FORMAT);
    else if (pb_strings_equal(method, PB_BISECTION_METHOD) && !is_unfinished)
        pb_read_bisection(audit->bag, pool,
                          audit->bisection = pb_pool_allocate(pool, 1, sizeof *audit->bisection),
                          diagnostics);
    else
        pb_read_experiment(audit->bag, is_unfinished, &audit->experiment, diagnostics);
    /* A reader that stopped early has not accessed every valid file. */
    bool has_read_all =
        audit->experiment.claims.comparisons.count || diagnostics->count == initial_count;
    if (has_read_all && !is_unfinished)
        pb_bag_check_extra_files(audit->bag, diagnostics);
}

static bool run_audit(const char *path, bool is_unfinished, pb_audit *audit, pb_error *error) {
    *audit = (pb_audit){.bag = pb_bag_read(path, error), .experiment = pb_new_experiment()};
    if (!audit->bag)
        return false;
    pb_diagnostics diagnostics = {0};
    if (!is_unfinished && pb_bag_get_file(audit->bag, PB_INCOMPLETE_FILE)) {
        pb_add_diagnostic(&diagnostics, "its experiment did not finish; see " PB_INCOMPLETE_FILE);
    } else {
        if (!is_unfinished)
            pb_bag_check_integrity(audit->bag, &diagnostics);
        read_payload(audit, is_unfinished, &diagnostics);
    }
    snprintf(audit->root_digest.hex, sizeof audit->root_digest.hex, "%s",
             pb_bag_get_digest(audit->bag, PB_BAG_MANIFEST));
    PB_AUTO char *heading = pb_heap_sprintf("%s fails its audit", path);
    return pb_close_diagnostics(&diagnostics, PB_FAILED, heading, error);
}

bool pb_audit_archive(const char *path, pb_audit *audit, pb_error *error) {
    return run_audit(path, false, audit, error);
}

bool pb_audit_experiment(const char *path, pb_audit *audit, pb_error *error) {
    if (!pb_audit_archive(path, audit, error))
        return false;
    if (audit->bisection)
        return pb_fail_invalid_input(
            error, "%s holds a bisection; to check its commit again, compare that with its parent",
            path);
    return true;
}

bool pb_audit_unfinished(const char *path, pb_audit *audit, pb_error *error) {
    return run_audit(path, true, audit, error);
}

void pb_audit_free(pb_audit *audit) {
    pb_experiment_free(&audit->experiment);
    pb_bag_free(audit->bag);
}

const pb_bytes *pb_get_source_archive(const pb_audit *audit, size_t arm) {
    const char *digest = audit->experiment.protocol.arms.items[arm].source_archive_sha256;
    return pb_bag_get_file(audit->bag, pb_bag_find_name(audit->bag, digest));
}
