/* pairbench's handle on one worker that stays alive and answers the requests of step_protocol.h.
 * Everything that a handle points to is in the experiment's pool. */
#ifndef PB_EXECUTOR_STEPS_STEP_WORKER_H
#define PB_EXECUTOR_STEPS_STEP_WORKER_H

#include "harness/base/step_protocol.h"
#include "harness/executor/executor.h"
#include "harness/system/children.h"

typedef enum { PB_WORKER_IDLE, PB_WORKER_AWAITING_REPLY, PB_WORKER_AWAITING_EXIT } pb_worker_state;

typedef struct {
    /* The caller sets these, and zeroes the other members. */
    pb_execution *execution;
    size_t cell, arm;
    int64_t block; /* -1 for a worker that runs no timed batch */
    size_t slot;   /* see pb_open_run_context */
    bool is_traced;
    pb_steps *steps;             /* receives the observations */
    const char *cache_directory; /* nullptr to have pb_start_worker choose an empty, private one */

    /* The process, as launch.c and step_worker.c maintain it. */
    pb_run_context run_context;
    const char *trace_path; /* nullptr until a traced worker is spawned */
    pb_child child;
    int request_fd, reply_fd;
    pid_t pid, process_group; /* as the worker reported them; 0 unless they are safe to signal */
    pb_worker_state state;
    int64_t request_ns;  /* the monotonic time of the last request, or of the start */
    pb_step_reply reply; /* the latest */
    bool is_ready;       /* its initial reply has arrived */
    bool is_paused;
    bool has_exit_status; /* it ended by exiting, and not by a signal */
    pb_usage usage;       /* set when it is reaped */

    /* State that the worker group keeps for it. */
    pb_traced_files used_files;              /* from its trace, once that has been read */
    bool has_control, control_inputs_differ; /* see pb_negative_control */
    int64_t output_bytes;                    /* of one call */
    /* The checksums of the first call on the current input set, and on the first set. */
    uint64_t current_set_checksum, first_set_checksum;
} pb_step_worker;
typedef PB_LIST(pb_step_worker) pb_step_workers;

/* Returns a list that refers to `worker` alone, without copying it. */
static inline pb_step_workers pb_make_worker_list(pb_step_worker *worker) {
    return (pb_step_workers){.items = worker, .count = 1};
}

/* launch.c */

/* Copies the step library and its Python binding to the scratch directory. Call it once in an
 * invocation, before any worker starts. */
[[nodiscard]] bool pb_install_step_library(const pb_execution *execution, pb_error *error);

/* Runs the manifest's `before` command and spawns `worker`, whose initial reply must be awaited
 * next. `is_concurrent` is true if other workers start at the same time. Call pb_stop_worker
 * afterwards, even if this fails. */
[[nodiscard]] bool pb_start_worker(pb_step_worker *worker, bool is_concurrent, pb_error *error);

/* step_worker.c */

/* Sends `request`, and resumes `worker` if it is paused. Any failure is reported by the next
 * pb_await_workers. */
void pb_send_request(pb_step_worker *worker, pb_step_request request);

/* Suspends all threads of `worker` until its next request, so that they neither disturb another
 * worker's batch nor do untimed work. */
void pb_pause_worker(pb_step_worker *worker);

/* Kills `worker` if it is running, reaps it and closes its pipes. It may be called repeatedly. */
void pb_stop_worker(pb_step_worker *worker);

/* The limit that pb_await_workers enforces, and the cause of its failure. */
typedef struct {
    double min_free_bytes;               /* of host memory; 0 for no limit */
    bool is_memory_low;                  /* the free memory fell below that limit */
    const pb_step_worker *failed_worker; /* or nullptr */
} pb_poll_state;

/* Waits until each of `workers` has replied or exited, as its state requires. Fails on an
 * interrupt, on low memory, or as soon as one worker fails or times out. The error does not name
 * that worker, and the others are left running. */
[[nodiscard]] bool pb_await_workers(pb_poll_state *poll_state, pb_step_workers workers,
                                    pb_error *error);

#endif
