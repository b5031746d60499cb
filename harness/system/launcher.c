#include "harness/system/launcher.h"

#include "harness/base/command_line.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The launcher gets its own session, so that a signal to this process group does not reach it.
 * Returns 0 or an errno value. */
static int spawn_launcher(pb_system *system, pb_launcher *launcher, char *path, int socket) {
    posix_spawn_file_actions_t file_actions;
    posix_spawn_file_actions_init(&file_actions);
    posix_spawn_file_actions_adddup2(&file_actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&file_actions, system->capture_file, STDOUT_FILENO);
    sigset_t all_signals;
    sigfillset(&all_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    int status = posix_spawn(&launcher->process, path, &file_actions, &attributes,
                             (char *[]){path, nullptr}, environ);
    posix_spawn_file_actions_destroy(&file_actions);
    posix_spawnattr_destroy(&attributes);
    return status;
}

static bool start_launcher(pb_system *system, pb_launcher *launcher, pb_error *error) {
    PB_AUTO char *executable_directory = pb_get_executable_directory();
    PB_AUTO char *path = pb_heap_sprintf("%s/../lib/" PB_LAUNCHER, executable_directory);
    int sockets[2];
    if (system->capture_file < 0)
        system->capture_file = memfd_create("output", MFD_CLOEXEC);
    if (system->capture_file < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return pb_fail(error, "cannot start %s: %m", path);
    int status = spawn_launcher(system, launcher, path, sockets[1]);
    close(sockets[1]);
    launcher->socket = sockets[0];
    return status == 0 || pb_fail(error, "cannot start %s: %s", path, strerror(status));
}

char *pb_get_captured_output_path(const pb_system *system) {
    return pb_heap_sprintf("/proc/self/fd/%d", system->capture_file);
}

static void write_string(FILE *stream, const char *string) {
    fwrite(string, 1, strlen(string) + 1, stream);
}

/* Returns the last of `changes` whose name is the first `length` bytes of `name`, or nullptr. */
static const pb_entry *find_last_change(pb_entries changes, const char *name, size_t length) {
    for (size_t i = changes.count; i--;)
        if (strncmp(changes.items[i].name, name, length) == 0 && !changes.items[i].name[length])
            return &changes.items[i];
    return nullptr;
}

const char *pb_get_variable(pb_entries environment, const char *name) {
    const pb_entry *change = find_last_change(environment, name, strlen(name));
    return change ? change->text : getenv(name);
}

/* Writes this process's environment with `changes` applied, and returns the variable count. */
static uint64_t write_environment(FILE *stream, pb_entries changes) {
    uint64_t count = 0;
    for (char **entry = environ; *entry; entry++)
        if (!find_last_change(changes, *entry, strcspn(*entry, "="))) {
            write_string(stream, *entry);
            count++;
        }
    PB_EACH (change, changes)
        if (change->text &&
            change == find_last_change(changes, change->name, strlen(change->name))) {
            fprintf(stream, "%s=", change->name);
            write_string(stream, change->text);
            count++;
        }
    return count;
}

static bool send_request(const pb_system *system, int socket, pb_command command, bool capture) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_log_debug(&system->log, "running %s in %s, with %zu mounts%s",
                 pb_join_command(pool, command.arguments), command.directory, command.mounts.count,
                 command.trace ? ", traced" : "");
    pb_strings tracer = PB_STRINGS(PB_LAUNCHER, PB_TRACE_OPTION, command.trace, command.program);
    tracer.count = command.trace ? tracer.count : 0;
    pb_launch_request request = {.argument_count = tracer.count + command.arguments.count,
                                 .mount_count = command.mounts.count,
                                 .timeout_ns = (int64_t)(command.timeout_seconds * 1e9),
                                 .capture = capture};
    PB_AUTO_BYTES message = {0};
    FILE *stream = open_memstream(&message.data, &message.size);
    /* A mount may hide the launcher's own path. */
    write_string(stream, command.trace ? "/proc/self/exe" : command.program);
    write_string(stream, command.directory);
    write_string(stream, command.input ? command.input : "/dev/null");
    write_string(stream, system->scratch_directory ? system->scratch_directory : "");
    PB_EACH (argument, tracer)
        write_string(stream, *argument);
    PB_EACH (argument, command.arguments)
        write_string(stream, *argument);
    request.variable_count = write_environment(stream, command.environment);
    PB_EACH (mount, command.mounts) {
        const char *bind_mode = mount->is_writable ? PB_WRITABLE : PB_READ_ONLY;
        write_string(stream, mount->upper_layer ? PB_OVERLAY : bind_mode);
        write_string(stream, mount->source);
        write_string(stream, mount->target);
        write_string(stream, mount->lower_layer ? mount->lower_layer : "");
        write_string(stream, mount->upper_layer ? mount->upper_layer : "");
    }
    fclose(stream);
    request.size = message.size;
    return pb_send_all(socket, &request, sizeof request) &&
           pb_send_all(socket, message.data, message.size);
}

static bool run_request(pb_system *system, pb_launcher *launcher, pb_command command, bool capture,
                        pb_error *error) {
    if (launcher->socket < 0 && !start_launcher(system, launcher, error))
        return false;
    if (!pb_check_not_interrupted(error))
        return false;
    if (capture && ftruncate(system->capture_file, 0) != 0)
        return pb_fail(error, "cannot capture output: %m");
    if (!send_request(system, launcher->socket, command, capture) ||
        !pb_receive_all(launcher->socket, &system->last_outcome, sizeof system->last_outcome))
        return pb_fail(error, PB_LAUNCHER " has died");
    return true;
}

const pb_launch_result *pb_launch_and_wait(pb_system *system, pb_command command, bool capture,
                                           pb_error *error) {
    pb_launcher *launcher =
        &system->launchers[command.mounts.count ? PB_MOUNTING_LAUNCHER : PB_PLAIN_LAUNCHER];
    system->last_outcome.termination = PB_NOT_STARTED;
    bool ok = run_request(system, launcher, command, capture, error);
    if (ok && system->last_outcome.total_cpu_seconds > 0)
        launcher->cpu_seconds = system->last_outcome.total_cpu_seconds;
    return pb_check_not_interrupted(error) && ok ? &system->last_outcome : nullptr;
}

const pb_launch_result *pb_get_last_launch_result(const pb_system *system) {
    return &system->last_outcome;
}

bool pb_spawn_child(pb_system *system, pb_child *child, pb_command command, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_launcher launcher = {.socket = -1};
    command.timeout_seconds = 0;
    if (!start_launcher(system, &launcher, error)) {
        close(launcher.socket);
        return false;
    }
    *child =
        (pb_child){.launcher = launcher.process, .socket = launcher.socket, .command = command};
    command.arguments = pb_guard_pipelines(pool, command.arguments);
    return send_request(system, launcher.socket, command, false) ||
           pb_fail(error, PB_LAUNCHER " has died");
}

/* The launcher is killed, because one that exits normally removes the scratch directory. */
const pb_launch_result *pb_wait_for_child(pb_system *system, pb_child *child) {
    bool received =
        pb_receive_all(child->socket, &system->last_outcome, sizeof system->last_outcome);
    kill(child->launcher, SIGKILL);
    while (waitpid(child->launcher, nullptr, 0) < 0 && errno == EINTR)
        continue;
    close(child->socket);
    child->launcher = 0;
    if (!received)
        system->last_outcome = (pb_launch_result){.termination = PB_STOPPED};
    system->children_cpu_seconds += system->last_outcome.total_cpu_seconds;
    return received ? &system->last_outcome : nullptr;
}

void pb_stop_child(const pb_child *child) {
    if (child->launcher)
        kill(child->launcher, SIGTERM);
}

/* Each launcher leads a session. */
bool pb_child_has_descendant(const pb_child *child, pid_t process) {
    return child->launcher && process > 1 && process != child->launcher &&
           getsid(process) == child->launcher;
}
