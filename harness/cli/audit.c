/* pairbench audit: verifies an archive, and prints its summary. */
#include "harness/cli/commands.h"
#include "harness/cli/present.h"
#include "harness/cli/request.h"
#include "harness/report/prose.h"

static void print_rules(const char *scope, pb_strings rules) {
    if (rules.count)
        printf("rules applied to %s:\n", pb_sanitize_text(scope).text);
    PB_EACH (rule, rules)
        printf("  %s\n", pb_sanitize_text(*rule).text);
}

/* An audit shows consistency, not authorship, so it says which tolerances and rules it applied. */
static void print_criteria(const pb_audit *audit) {
    PB_AUTO_POOL *pool = pb_pool_new();
    const pb_experiment *experiment = &audit->experiment;
    const char *tolerances = pb_format_tolerances(pb_get_first_slice(pool, audit));
    printf("tolerances applied: %s\n", tolerances ? tolerances : "none");
    print_rules(experiment->protocol.arms.count == PB_ARMS_PER_PAIR ? "both" : "all",
                experiment->manifest.rules);
    for (size_t arm = 0; arm < experiment->protocol.arms.count; arm++)
        print_rules(experiment->protocol.arms.items[arm].name,
                    pb_get_variant(experiment, arm)->rules);
    printf("\n");
}

static bool audit_archive(const char *path, const char *expected_digest, bool prints_json,
                          pb_error *error) {
    if (!path)
        return pb_fail_invalid_input(error, "name an archive: pairbench audit ARCHIVE");
    pb_audit audit;
    bool ok = pb_audit_archive(path, &audit, error) &&
              pb_check_digest(path, &audit, expected_digest, error);
    if (ok && !prints_json && !audit.bisection)
        print_criteria(&audit);
    ok = ok && pb_print_audit(path, &audit, prints_json, error);
    pb_audit_free(&audit);
    return ok;
}

bool pb_handle_audit(pb_system *system, char **arguments, pb_error *error) {
    const char *expected_digest = nullptr;
    bool prints_json = false;
    const pb_option table[] = {
        {"expect", "DIGEST", "fail unless the archive has this root digest",
         .text = &expected_digest},
        {"json", nullptr, "print the summary as JSON", .flag = &prints_json},
    };
    PB_AUTO_REQUEST request =
        pb_request_create(system, "audit ARCHIVE [OPTION...]", "audit archives/cold", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help ||
            audit_archive(*request.operands.items, expected_digest, prints_json, error));
}
