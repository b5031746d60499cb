/* Output, checks and the confirmation prompt for the subcommands that handle one archive. */
#ifndef PB_CLI_PRESENT_H
#define PB_CLI_PRESENT_H

#include "harness/archive/audit/audit.h"

/* Prints the summary of the archive at `path` on standard output, as one JSON document or as a
 * table. Only printing JSON can fail. */
[[nodiscard]] bool pb_print_audit(const char *path, const pb_audit *audit, bool prints_json,
                                  pb_error *error);
/* Fails if the root digest of the archive at `path` is not `expected_digest`, unless that is
 * nullptr. */
[[nodiscard]] bool pb_check_digest(const char *path, const pb_audit *audit,
                                   const char *expected_digest, pb_error *error);
/* Fails with PB_REGRESSED if a gate found a regression, and with PB_UNCONFIRMED if it suspects one
 * or if a bisection found no single commit. */
[[nodiscard]] bool pb_check_gate(const pb_audit *audit, pb_error *error);
/* Asks on standard error whether to run an archive's code. Fails with PB_INVALID_INPUT unless the
 * answer on standard input is yes. */
[[nodiscard]] bool pb_confirm_run(pb_error *error);

#endif
