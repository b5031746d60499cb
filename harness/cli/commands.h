/* pairbench's subcommands. Each takes the null-terminated `arguments` that follow its name. If it
 * fails, main prints `error` and exits with error->status. */
#ifndef PB_CLI_COMMANDS_H
#define PB_CLI_COMMANDS_H

#include "harness/base/error.h"
#include "harness/system/system.h"

[[nodiscard]] bool pb_handle_compare(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_bisect(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_init(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_bench(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_run(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_list(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_audit(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_report(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_rerun(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_resume(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_work(pb_system *system, char **arguments, pb_error *error);
[[nodiscard]] bool pb_handle_doctor(pb_system *system, char **arguments, pb_error *error);

#endif
