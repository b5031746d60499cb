/* Runs commands through a launcher. No descendant of a command outlives it or this process. */
#ifndef PB_SYSTEM_PROCESS_H
#define PB_SYSTEM_PROCESS_H

#include "harness/base/files.h"
#include "harness/base/interrupt.h"
#include "harness/base/pool.h"
#include "harness/system/system.h"

/* Makes the file or directory `source` visible at `target`. Both must exist. */
typedef struct {
    const char *source, *target;
    bool is_writable;
    /* If upper_layer is set, this is an overlay: changes go there, and never to the source. The
     * changes in lower_layer, which may be nullptr, are visible too. See pb_create_layer. */
    const char *lower_layer, *upper_layer;
} pb_mount;
typedef PB_LIST(pb_mount) pb_mounts;
typedef PB_LIST(int64_t) pb_exit_statuses;

/* Only `arguments` is required. */
typedef struct {
    pb_strings arguments;  /* no shell is involved */
    const char *program;   /* if nullptr, the first argument is looked up on PATH */
    const char *directory; /* nullptr for the working directory */
    /* Changes to this process's environment. A nullptr text unsets a variable, and the last
     * entry for a name takes effect. */
    pb_entries environment;
    const char *input;      /* a file for standard input; nullptr for /dev/null */
    pb_mounts mounts;       /* made in this order, in a namespace that only commands see */
    const char *trace;      /* receives its pb_file_access records; may be nullptr */
    double timeout_seconds; /* 0 for none; with one, orphan processes are also an error */
    pb_exit_statuses accepted_statuses; /* exit statuses other than 0 that count as success */
} pb_command;

/* Returns the value of `name` after the changes in `environment`, or nullptr if it is unset. */
const char *pb_get_variable(pb_entries environment, const char *name);

/* Runs `command` to its end, and sets `usage`. If `capture`, its standard output is kept. If the
 * command fails, `error` has the end of its log as private text, and the code PB_TIMEOUT after a
 * timeout. The status is PB_INVALID_INPUT if the command could not start or exited with that
 * status. */
[[nodiscard]] bool pb_time_command(pb_system *system, pb_command command, bool capture,
                                   pb_usage *usage, pb_error *error);
/* Returns the exit status of the last command, or -1 if it did not exit normally. */
int pb_get_exit_status(const pb_system *system);
/* Returns the sanitized end of the last command's log, without the final newline. The caller frees
 * it. */
char *pb_get_log_tail(const pb_system *system);
/* Adds the end of the last command's log to the private text of `error`. Returns false. */
[[nodiscard]] bool pb_attach_log(const pb_system *system, pb_error *error);
/* Returns the path of the standard output that was captured last. The caller frees it. */
char *pb_get_captured_output_path(const pb_system *system);
/* Runs `command`, and fails as pb_time_command does. Unless `output` is nullptr, it receives the
 * standard output, which the caller frees. */
[[nodiscard]] bool pb_execute_tool(pb_system *system, pb_command command, pb_bytes *output,
                                   pb_error *error);
/* Runs `command`, and returns its output without the final newline, in `pool`; nullptr on
 * failure. */
char *pb_capture_output(pb_system *system, pb_pool *pool, pb_command command, pb_error *error);
/* Closes `system`, and replaces this process with `command`. Uses only its arguments, directory
 * and environment, which must not unset a variable. Returns only on failure. */
[[nodiscard]] bool pb_exec_command(pb_system *system, pb_command command, pb_error *error);
/* Returns true if this system lets commands have mounts. */
bool pb_can_mount(pb_system *system);
/* Returns true if `mount` works. The launcher removes it before the next command. */
bool pb_try_mount(pb_system *system, pb_mount mount);
/* Creates the directories of the overlay layer at the path `layer`, if they do not exist. */
[[nodiscard]] bool pb_create_layer(const char *layer, pb_error *error);
/* Returns true if this system lets the launcher trace commands. */
bool pb_can_trace(pb_system *system);
/* Disables LeakSanitizer in `environment`: it uses ptrace, and a process can have only one
 * tracer. */
void pb_allow_tracing(pb_pool *pool, pb_entries *environment);

#endif
