#include "harness/executor/steps/step_worker.h"

#include "harness/base/clock.h"
#include "harness/system/memory.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { POLL_INTERVAL_MS = 50, TRACEBACK_GRACE_MS = 300, EXIT_GRACE_MS = 2000 };
/* The indices of one worker's entries in the array for poll. */
enum { REPLY_EVENT, EXIT_EVENT, EVENTS_PER_WORKER };

/* If the worker has died, the request stays in the pipe, and pb_await_workers sees the exit. */
void pb_send_request(pb_step_worker *worker, pb_step_request request) {
    worker->state = PB_WORKER_AWAITING_REPLY;
    worker->request_ns = pb_get_monotonic_ns();
    if (write(worker->request_fd, &request, sizeof request) != sizeof request)
        return;
    if (worker->is_paused)
        kill(-worker->process_group, SIGCONT);
    worker->is_paused = false;
}

void pb_pause_worker(pb_step_worker *worker) {
    if (worker->process_group && worker->child.launcher && !worker->is_paused)
        worker->is_paused = kill(-worker->process_group, SIGSTOP) == 0;
}

static bool reap_worker(pb_step_worker *worker, pb_error *error) {
    pb_system *system = worker->execution->system;
    bool succeeded = pb_reap_child(system, &worker->child, &worker->usage, error);
    worker->has_exit_status = pb_get_exit_status(system) >= 0;
    return succeeded;
}

void pb_stop_worker(pb_step_worker *worker) {
    pb_error ignored;
    pb_stop_child(&worker->child);
    if (worker->child.launcher)
        reap_worker(worker, &ignored);
    if (worker->request_fd > 0)
        close(worker->request_fd);
    if (worker->reply_fd > 0)
        close(worker->reply_fd);
    worker->request_fd = worker->reply_fd = 0;
    worker->state = PB_WORKER_IDLE;
}

/* Gives the worker `grace_ms` to finish its log and exit, and then stops it. Sets `error` to
 * `cause` and that log, and returns false. */
static bool abort_worker(pb_step_worker *worker, int grace_ms, const char *cause, pb_error *error) {
    pb_system *system = worker->execution->system;
    poll(&(struct pollfd){.fd = worker->child.socket, .events = POLLIN}, 1, grace_ms);
    pb_stop_worker(worker);
    pb_error_set(error,
                 pb_get_exit_status(system) == PB_INVALID_INPUT ? PB_INVALID_INPUT : PB_FAILED,
                 "%s", cause);
    return pb_attach_log(system, error);
}

/* A reply's times come from the clock in the worker's process, which the step could replace. */
static bool has_plausible_times(const pb_step_worker *worker) {
    const pb_step_reply *reply = &worker->reply;
    return worker->request_ns <= reply->begin_ns && reply->begin_ns <= reply->end_ns &&
           reply->end_ns <= pb_get_monotonic_ns() && reply->first_call_seconds >= 0 &&
           reply->median_seconds >= 0 && reply->mean_seconds >= 0 && reply->lag_seconds >= 0;
}

static bool handle_reply(pb_step_worker *worker, pb_error *error) {
    pb_step_reply *reply = &worker->reply;
    if (read(worker->reply_fd, reply, sizeof *reply) != sizeof *reply)
        return abort_worker(
            worker, 0,
            "wrote an incomplete message to the reply pipe, which only the step library may use",
            error);
    reply->failure[sizeof reply->failure - 1] = '\0';
    if (*reply->failure)
        return abort_worker(worker, EXIT_GRACE_MS, pb_sanitize_text(reply->failure).text, error);
    if (worker->is_ready && !has_plausible_times(worker))
        return abort_worker(worker, 0, "has a clock that disagrees with pairbench's own", error);
    if (!worker->is_ready && pb_child_has_descendant(&worker->child, reply->pid)) {
        worker->pid = reply->pid;
        worker->process_group =
            getpgid(reply->pid) == reply->process_group ? reply->process_group : 0;
    }
    worker->is_ready = true;
    worker->state = PB_WORKER_IDLE;
    return true;
}

static bool handle_exit(pb_step_worker *worker, pb_error *error) {
    bool is_expected = worker->state == PB_WORKER_AWAITING_EXIT;
    worker->state = PB_WORKER_IDLE;
    if (!reap_worker(worker, error))
        return pb_add_error_context(error, "%s", worker->is_ready ? "died" : "did not start");
    if (is_expected)
        return true;
    if (worker->is_ready)
        pb_error_set(error, PB_FAILED, "exited in the middle of a request");
    else
        pb_error_set(error, PB_INVALID_INPUT,
                     "ended without serving a step; a program does that through pairbench.h, and "
                     "Python by FILE.py:FUNCTION");
    return pb_attach_log(worker->execution->system, error);
}

static bool check_timeout(pb_step_worker *worker, pb_error *error) {
    const pb_workspace_set *workspaces = worker->execution->workspaces;
    double timeout_seconds = workspaces->spec->protocol.timeout_seconds *
                             (worker->is_traced ? PB_TRACED_TIMEOUT_FACTOR : 1);
    if (pb_convert_to_seconds(pb_get_monotonic_ns() - worker->request_ns) <= timeout_seconds)
        return true;
    /* The Python binding logs a traceback on SIGUSR2. */
    int grace_ms = 0;
    if (workspaces->manifest->is_python && worker->pid && kill(worker->pid, SIGUSR2) == 0)
        grace_ms = TRACEBACK_GRACE_MS;
    PB_AUTO char *cause =
        pb_heap_sprintf("timed out after %g s (--timeout allows more)", timeout_seconds);
    abort_worker(worker, grace_ms, cause, error);
    error->code = pb_get_timeout_code(worker->arm);
    return false;
}

/* If a worker has both replied and exited, the reply is handled first. */
static bool handle_events(pb_step_worker *worker, const struct pollfd *events, pb_error *error) {
    if (worker->state == PB_WORKER_IDLE)
        return true;
    if (events[REPLY_EVENT].revents)
        return handle_reply(worker, error);
    if (events[EXIT_EVENT].revents)
        return handle_exit(worker, error);
    return check_timeout(worker, error);
}

/* Returns false if every worker is idle. poll ignores an entry whose descriptor is -1. */
static bool fill_poll_events(pb_step_workers workers, struct pollfd *events) {
    bool has_busy_worker = false;
    PB_EACH (worker, workers) {
        bool is_busy = worker->state != PB_WORKER_IDLE;
        int reply_fd = worker->state == PB_WORKER_AWAITING_REPLY ? worker->reply_fd : -1;
        events[REPLY_EVENT] = (struct pollfd){.fd = reply_fd, .events = POLLIN};
        events[EXIT_EVENT] =
            (struct pollfd){.fd = is_busy ? worker->child.socket : -1, .events = POLLIN};
        events += EVENTS_PER_WORKER;
        has_busy_worker |= is_busy;
    }
    return has_busy_worker;
}

bool pb_await_workers(pb_poll_state *poll_state, pb_step_workers workers, pb_error *error) {
    size_t event_count = EVENTS_PER_WORKER * workers.count;
    PB_AUTO struct pollfd *events = pb_allocate_zeroed(event_count + 1, sizeof *events);
    while (fill_poll_events(workers, events)) {
        bool has_no_event = poll(events, event_count, POLL_INTERVAL_MS) == 0;
        if (!pb_check_not_interrupted(error))
            return false;
        if (has_no_event && poll_state->min_free_bytes > 0 &&
            pb_get_free_memory() < poll_state->min_free_bytes) {
            poll_state->is_memory_low = true;
            return pb_fail(error, "the workers left less than %.0f bytes of host memory free",
                           poll_state->min_free_bytes);
        }
        for (size_t i = 0; i < workers.count; i++)
            if (!handle_events(&workers.items[i], events + EVENTS_PER_WORKER * i, error)) {
                poll_state->failed_worker = &workers.items[i];
                return false;
            }
    }
    return true;
}
