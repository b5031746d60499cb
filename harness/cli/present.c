#include "harness/cli/present.h"

#include "harness/report/prose.h"
#include "harness/report/report.h"
#include "harness/report/table.h"

#include <string.h>
#include <strings.h>

bool pb_check_digest(const char *path, const pb_audit *audit, const char *expected_digest,
                     pb_error *error) {
    return !expected_digest || strcasecmp(expected_digest, audit->root_digest.hex) == 0 ||
           pb_fail(error, "%s is consistent, but its root digest is %s, not %s", path,
                   audit->root_digest.hex, expected_digest);
}

bool pb_print_audit(const char *path, const pb_audit *audit, bool prints_json, pb_error *error) {
    if (prints_json) {
        json_auto_t *document = pb_describe_audit(path, audit);
        return pb_json_print(stdout, document, error);
    }
    pb_print_result_table(stdout, audit);
    printf("\n%s passes its audit\nroot digest %s\n", path, audit->root_digest.hex);
    return true;
}

bool pb_check_gate(const pb_audit *audit, pb_error *error) {
    if (audit->bisection && !audit->bisection->commit) {
        pb_error_set(error, PB_UNCONFIRMED, "no single commit was found");
        return false;
    }
    pb_gate_state gate = audit->experiment.claims.conclusion.gate;
    if (gate < PB_GATE_SUSPECTED)
        return true;
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_error_set(error, gate == PB_GATE_REGRESSION ? PB_REGRESSED : PB_UNCONFIRMED, "the gate %s",
                 pb_sanitize_text(pb_format_gate(pb_get_first_slice(pool, audit))).text);
    return false;
}

bool pb_confirm_run(pb_error *error) {
    fflush(stdout);
    fputs("\nThis runs the archive's code with your rights. An audit does not show who wrote it.\n"
          "Run it? [y/N] ",
          stderr);
    char answer[16] = "";
    if (!fgets(answer, sizeof answer, stdin))
        fputc('\n', stderr);
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0 ||
           pb_fail_invalid_input(error, "nothing was run; answer y, or give --yes");
}
