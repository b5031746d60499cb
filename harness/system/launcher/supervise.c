#include "harness/system/launcher/supervise.h"

#include "harness/base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The indices of the descriptors that are polled. */
enum { PARENT, SIGNALS, LOG, OUTPUT, SOURCE_COUNT };
enum { PIPE_SIZE = 1 << 20, STACK_SIZE = 1 << 20, READ_SIZE = 1 << 16 };
constexpr int64_t MAX_POLL_MS = 1000000;

/* The launcher keeps the write ends open, so a command without output wakes it only by exiting. */
static struct pollfd sources[SOURCE_COUNT];
static int write_ends[SOURCE_COUNT];

typedef struct {
    const pb_supervised_command *command;
    pb_launch_result *result;
    int input;
    pid_t leader;        /* the command's own process; 0 once it is reaped */
    int64_t deadline_ns; /* of the timeout, or of the grace period once the leader is reaped */
    int64_t output_size; /* captured so far */
} run_state;

static bool open_pipe(int source) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    sources[source] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    write_ends[source] = ends[1];
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
}

bool pb_become_supervisor(void) {
    const int signal_numbers[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < sizeof signal_numbers / sizeof *signal_numbers; i++)
        sigaddset(&signals, signal_numbers[i]);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sources[PARENT] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    sources[SIGNALS] =
        (struct pollfd){.fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), .events = POLLIN};
    if (sources[SIGNALS].fd < 0 || !open_pipe(LOG) || !open_pipe(OUTPUT))
        return false;
    /* Orphans are reparented to a subreaper, even those that have left their session. */
    return prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

/* The child shares the launcher's memory until the exec, while the launcher is suspended. */
static int exec_child(void *argument) {
    const run_state *run = argument;
    const pb_supervised_command *command = run->command;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    sigprocmask(SIG_SETMASK, &no_signals, nullptr);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(run->input, STDIN_FILENO);
    dup2(write_ends[command->request.capture ? OUTPUT : LOG], STDOUT_FILENO);
    dup2(write_ends[LOG], STDERR_FILENO);
    if (chdir(command->directory) == 0)
        execve(command->program, command->arguments, command->environment);
    run->result->termination = PB_NOT_STARTED;
    run->result->status = errno;
    return 127;
}

/* Reaps every child that has exited. `options` applies to the first wait only. Returns true if a
 * child is still running. */
static bool reap_children(run_state *run, int options) {
    int status;
    struct rusage child_usage;
    pid_t pid;
    while ((pid = wait4(-1, &status, options | __WALL, &child_usage)) > 0) {
        pb_usage *usage = &run->result->usage;
        if (child_usage.ru_maxrss * 1024 > usage->peak_memory_bytes)
            usage->peak_memory_bytes = child_usage.ru_maxrss * 1024;
        if (pid == run->leader && run->result->termination == PB_RUNNING) {
            run->leader = 0;
            run->result->status = status;
            bool has_grace_period = status == 0 && run->command->request.timeout_ns;
            run->deadline_ns = pb_get_monotonic_ns() +
                               (int64_t)has_grace_period * PB_ORPHAN_GRACE_SECONDS * 1000000000;
        }
        options = WNOHANG;
    }
    return pid == 0;
}

/* Returns 0 if the process does not exist. */
static pid_t get_parent_pid(pid_t pid) {
    char path[32];
    char line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t length = read(file, line, sizeof line - 1);
    close(file);
    /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
    const char *name_end = length > 0 ? strrchr(line, ')') : nullptr;
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), nullptr, 10) : 0;
}

/* Kills the direct children. Their children are reparented to the launcher, for the next call. */
static void kill_children(void) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (pid > 0 && get_parent_pid(pid) == getpid())
            kill(pid, SIGKILL);
    }
    closedir(processes);
}

static void append_to_log(pb_launch_result *result, const char *bytes, ssize_t size) {
    for (ssize_t i = size > PB_LOG_TAIL_BYTES ? size - PB_LOG_TAIL_BYTES : 0; i < size; i++)
        result->log[(result->log_size + i) % PB_LOG_TAIL_BYTES] = bytes[i];
    result->log_size += size;
}

/* Reads once from the pipe `source`, which is LOG or OUTPUT. Returns false if it was empty. */
static bool read_output(run_state *run, int source) {
    static char buffer[READ_SIZE];
    ssize_t size = read(sources[source].fd, buffer, sizeof buffer);
    if (size <= 0)
        return false;
    pb_launch_result *result = run->result;
    if (source == LOG) {
        append_to_log(result, buffer, size);
    } else if (pwrite(STDOUT_FILENO, buffer, (size_t)size, run->output_size) == size) {
        run->output_size += size;
    } else {
        result->termination = PB_NOT_CAPTURED;
        result->status = errno;
    }
    if (result->log_size + run->output_size > PB_MAX_OUTPUT_BYTES)
        result->termination = PB_OUTPUT_LIMIT_EXCEEDED;
    return true;
}

/* Signals are read only if poll reported one, because only then are children reaped afterwards.
 * Otherwise this could consume the SIGCHLD of a child that exited just after writing, and the next
 * poll would not return. */
static bool is_stop_requested(void) {
    bool must_stop = sources[PARENT].revents;
    struct signalfd_siginfo signal;
    while (sources[SIGNALS].revents && read(sources[SIGNALS].fd, &signal, sizeof signal) > 0)
        must_stop |= signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGXFSZ;
    return must_stop;
}

/* Rounds up, so that poll returns after the deadline. */
static int compute_poll_timeout_ms(int64_t deadline_ns) {
    int64_t remaining_ms = (deadline_ns - pb_get_monotonic_ns()) / 1000000;
    if (remaining_ms < 0)
        return 0;
    return (int)(remaining_ms > MAX_POLL_MS ? MAX_POLL_MS : remaining_ms + 1);
}

static void wait_for_event(run_state *run) {
    pb_launch_result *result = run->result;
    poll(sources, SOURCE_COUNT, compute_poll_timeout_ms(run->deadline_ns));
    int64_t now_ns = result->usage.end_ns = pb_get_monotonic_ns();
    if (is_stop_requested())
        result->termination = PB_STOPPED;
    else if (sources[SIGNALS].revents && !reap_children(run, WNOHANG))
        result->termination = PB_ENDED;
    else if (now_ns > run->deadline_ns && run->leader)
        result->termination = PB_TIMED_OUT;
    else if (now_ns > run->deadline_ns)
        result->termination =
            result->status == 0 && run->command->request.timeout_ns ? PB_LEFT_PROCESSES : PB_ENDED;
    for (int source = LOG; source <= OUTPUT; source++)
        if (sources[source].revents)
            read_output(run, source);
}

void pb_supervise_command(const pb_supervised_command *command, pb_launch_result *result) {
    static alignas(16) char stack[STACK_SIZE];
    int input = open(command->input, O_RDONLY | O_CLOEXEC);
    if (input < 0) {
        *result = (pb_launch_result){.termination = PB_NOT_STARTED, .status = errno};
        return;
    }
    double cpu_seconds_before = pb_get_cpu_seconds(RUSAGE_CHILDREN);
    *result = (pb_launch_result){.usage.start_ns = pb_get_monotonic_ns()};
    int64_t timeout_ns = command->request.timeout_ns;
    run_state run = {.command = command,
                     .result = result,
                     .input = input,
                     .deadline_ns = timeout_ns ? result->usage.start_ns + timeout_ns : INT64_MAX};
    run.leader = clone(exec_child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &run);
    if (run.leader < 0)
        *result = (pb_launch_result){.termination = PB_NOT_STARTED, .status = errno};
    while (result->termination == PB_RUNNING)
        wait_for_event(&run);
    for (int options = WNOHANG; reap_children(&run, options); options = 0)
        kill_children();
    while (read_output(&run, LOG) || read_output(&run, OUTPUT))
        continue;
    close(input);
    double cpu_seconds_after = pb_get_cpu_seconds(RUSAGE_CHILDREN);
    result->usage.cpu_seconds = cpu_seconds_after - cpu_seconds_before;
    result->total_cpu_seconds = cpu_seconds_after + pb_get_cpu_seconds(RUSAGE_SELF);
}
