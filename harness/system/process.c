#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/system/launcher.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *find_program(pb_pool *pool, const char *name, const char *directory) {
    if (strchr(name, '/'))
        return name;
    pb_strings candidates = pb_list_program_paths(pool, name, getenv("PATH"));
    PB_EACH (candidate, candidates)
        if (pb_is_executable_file(pb_join_path(pool, directory, *candidate)))
            return *candidate;
    return nullptr;
}

int pb_get_exit_status(const pb_system *system) {
    const pb_launch_result *outcome = pb_get_last_launch_result(system);
    return outcome->termination == PB_ENDED && WIFEXITED(outcome->status)
               ? WEXITSTATUS(outcome->status)
               : -1;
}

static char *describe_termination(const pb_system *system, pb_command command,
                                  const pb_launch_result *outcome) {
    int status = outcome->status;
    switch (outcome->termination) {
    case PB_TIMED_OUT:
        return pb_heap_sprintf("timed out after %g s (--timeout allows more)",
                               command.timeout_seconds);
    case PB_OUTPUT_LIMIT_EXCEEDED:
        return pb_heap_sprintf("flooded its output with over %d bytes", PB_MAX_OUTPUT_BYTES);
    case PB_LEFT_PROCESSES:
        return pb_heap_sprintf(
            "left processes running for %d s after its exit, and they were killed",
            PB_ORPHAN_GRACE_SECONDS);
    case PB_NOT_CAPTURED:
        return pb_heap_sprintf("wrote output that could not be kept (%s)", strerror(status));
    case PB_STOPPED:
        return pb_heap_sprintf("was stopped by a signal to " PB_LAUNCHER);
    default:
        if (pb_get_exit_status(system) == 128 + SIGPIPE && pb_get_shell_script(command.arguments))
            return pb_heap_sprintf(
                "stopped at a pipeline whose reader left early, which fails under "
                "pipefail and would skip what depends on it; follow that pipeline "
                "with ; and no && or ||, or have the reader take all its input");
        return WIFSIGNALED(status) ? pb_heap_sprintf("was killed (%s)", strsignal(WTERMSIG(status)))
                                   : pb_heap_sprintf("exited with status %d", WEXITSTATUS(status));
    }
}

/* A script also succeeds if a pipeline's reader exited early, unless it branches on that
 * pipeline's status. */
static bool is_accepted(pb_command command, int status) {
    PB_EACH (accepted, command.accepted_statuses)
        if (*accepted == status)
            return true;
    const char *script = pb_get_shell_script(command.arguments);
    return status == 0 || (status == 128 + SIGPIPE && script && !pb_branches_on_pipeline(script));
}

static bool check_result(const pb_system *system, pb_command command,
                         const pb_launch_result *outcome, pb_error *error) {
    const char *name = *command.arguments.items;
    if (outcome->termination == PB_NOT_STARTED)
        return pb_fail_invalid_input(error, "cannot run %s: %s", name, strerror(outcome->status));
    if (outcome->termination == PB_NOT_MOUNTED)
        return pb_fail_invalid_input(
            error, "cannot mount %s for %s: %s; --no-namespace does without mounts", outcome->log,
            name, strerror(outcome->status));
    if (is_accepted(command, pb_get_exit_status(system)))
        return true;
    PB_AUTO char *description = describe_termination(system, command, outcome);
    pb_error_set(error,
                 pb_get_exit_status(system) == PB_INVALID_INPUT ? PB_INVALID_INPUT : PB_FAILED,
                 "%s %s", name, description);
    error->code = outcome->termination == PB_TIMED_OUT ? PB_TIMEOUT : PB_NO_CODE;
    return pb_attach_log(system, error);
}

char *pb_get_log_tail(const pb_system *system) {
    const pb_launch_result *outcome = pb_get_last_launch_result(system);
    char *tail = pb_allocate_zeroed(PB_LOG_TAIL_BYTES + 1, 1);
    size_t length = 0;
    /* The log is a ring buffer, and log_size counts all bytes ever written to it. */
    for (int64_t i = outcome->log_size < PB_LOG_TAIL_BYTES ? 0
                                                           : outcome->log_size - PB_LOG_TAIL_BYTES;
         i < outcome->log_size; i++)
        tail[length++] = outcome->log[i % PB_LOG_TAIL_BYTES];
    if (length && tail[length - 1] == '\n')
        tail[--length] = '\0';
    pb_sanitize_in_place(tail, length, "\n\t");
    return tail;
}

bool pb_attach_log(const pb_system *system, pb_error *error) {
    PB_AUTO char *tail = pb_get_log_tail(system);
    if (*tail)
        pb_error_add_private(error, ". Its log ends:\n%s", tail);
    return false;
}

bool pb_time_command(pb_system *system, pb_command command, bool capture, pb_usage *usage,
                     pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    const char *name = *command.arguments.items;
    command.directory = command.directory ? command.directory : ".";
    if (!command.program)
        command.program = find_program(pool, name, command.directory);
    if (!command.program)
        return pb_fail_invalid_input(error, "cannot run %s: there is no such program on the PATH",
                                     name);
    pb_command guarded = command;
    guarded.arguments = pb_guard_pipelines(pool, command.arguments);
    const pb_launch_result *outcome = pb_launch_and_wait(system, guarded, capture, error);
    if (!outcome)
        return false;
    *usage = outcome->usage;
    return check_result(system, command, outcome, error);
}

bool pb_reap_child(pb_system *system, pb_child *child, pb_usage *usage, pb_error *error) {
    const pb_launch_result *outcome = pb_wait_for_child(system, child);
    if (!outcome)
        return pb_fail(error, PB_LAUNCHER " has died");
    *usage = outcome->usage;
    return check_result(system, child->command, outcome, error);
}

bool pb_execute_tool(pb_system *system, pb_command command, pb_bytes *output, pb_error *error) {
    if (!pb_time_command(system, command, output, &(pb_usage){0}, error))
        return false;
    PB_AUTO char *path = pb_get_captured_output_path(system);
    return !output || pb_read_file(path, PB_MAX_OUTPUT_BYTES, output, error);
}

char *pb_capture_output(pb_system *system, pb_pool *pool, pb_command command, pb_error *error) {
    pb_bytes output = {0};
    if (!pb_execute_tool(system, command, &output, error))
        return nullptr;
    if (output.size && output.data[output.size - 1] == '\n')
        output.data[output.size - 1] = '\0';
    return pb_pool_adopt(pool, output.data);
}

bool pb_try_mount(pb_system *system, pb_mount mount) {
    pb_error ignored;
    pb_command test_command = {.arguments = PB_STRINGS(""),
                               .program = "",
                               .directory = "/",
                               .mounts = {.items = &mount, .count = 1}};
    const pb_launch_result *outcome = pb_launch_and_wait(system, test_command, false, &ignored);
    return outcome && outcome->termination != PB_NOT_MOUNTED;
}

bool pb_can_mount(pb_system *system) {
    pb_error ignored;
    const char *scratch = pb_get_scratch_directory(system, &ignored);
    return scratch && pb_try_mount(system, (pb_mount){.source = scratch, .target = scratch});
}

bool pb_create_layer(const char *layer, pb_error *error) {
    PB_AUTO char *files = pb_heap_join_path(layer, PB_LAYER_FILES);
    PB_AUTO char *work = pb_heap_join_path(layer, PB_LAYER_WORK);
    return pb_make_directory(files, error) && pb_make_directory(work, error);
}

bool pb_can_trace(pb_system *system) {
    pb_error ignored;
    const char *scratch = pb_get_scratch_directory(system, &ignored);
    PB_AUTO char *trace = pb_heap_sprintf("%s/trial", scratch ? scratch : "");
    pb_command test_command = {.arguments = PB_STRINGS("sh", "-c", ":"),
                               .program = "/bin/sh",
                               .directory = "/",
                               .trace = trace};
    return scratch && pb_execute_tool(system, test_command, nullptr, &ignored) &&
           unlink(trace) == 0;
}

void pb_allow_tracing(pb_pool *pool, pb_entries *environment) {
    const char *options = pb_get_variable(*environment, "LSAN_OPTIONS");
    pb_push(pool, *environment,
            {"LSAN_OPTIONS", pb_pool_sprintf(pool, "%s:detect_leaks=0", options ? options : "")});
}

bool pb_exec_command(pb_system *system, pb_command command, pb_error *error) {
    PB_AUTO char **arguments = pb_allocate_zeroed(command.arguments.count + 1, sizeof *arguments);
    memcpy(arguments, command.arguments.items, command.arguments.count * sizeof *arguments);
    PB_EACH (change, command.environment)
        setenv(change->name, change->text, 1);
    pb_close_system(system);
    if (chdir(command.directory) == 0)
        execvp(*command.arguments.items, arguments);
    return pb_fail_invalid_input(error, "cannot run %s: %m", *command.arguments.items);
}
