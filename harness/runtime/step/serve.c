/* The entry points of the step library, which pairbench.h and the Python binding load into a
 * worker. It serves the parent's requests, so the timers and the checks are outside the program's
 * own code. */
#include "harness/base/clock.h"
#include "harness/runtime/step/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

__attribute__((visibility("default"))) pairbench_server pairbench_serve;

/* Returns the name of the first required callback that `program` lacks, or nullptr. */
static const char *find_missing_callback(const pairbench_program *program) {
    if (!program->prepare)
        return "prepare";
    if (!program->step)
        return "step";
    return program->outputs ? nullptr : "outputs";
}

static bool dispatch_request(pb_step_context *context, const pb_step_request *request,
                             const char *directory, pb_step_reply *reply, pb_error *error) {
    const char *missing = find_missing_callback(&context->program);
    if (missing)
        return pb_fail(error, "leaves pairbench_program.%s NULL; this callback is required",
                       missing);
    switch (request->opcode) {
    case PB_OP_PREPARE:
        context->seed = request->seed;
        context->release_first = request->release_first;
        return pb_prepare_inputs(context, error);
    case PB_OP_SAVE_CONTROL:
        context->seed = request->seed;
        return pb_save_control(context, directory, reply, error);
    case PB_OP_FIRST_CALL:
        return pb_make_first_call(context, reply, error);
    case PB_OP_RUN_BATCH:
        return pb_run_batch(context, request, reply, error);
    default:
        return pb_save_kept_calls(context, directory, error);
    }
}

static bool read_request(int request_pipe, pb_step_request *request) {
    ssize_t size;
    while ((size = read(request_pipe, request, sizeof *request)) < 0 && errno == EINTR)
        continue;
    return size == sizeof *request;
}

/* Sends the handshake, and then answers requests. Returns true once PB_OP_SAVE has succeeded, and
 * false if a request fails or a pipe is closed. */
static bool serve_requests(pb_step_context *context, const char *directory, int request_pipe,
                           int reply_pipe) {
    pb_step_reply reply = {.pid = getpid(), .process_group = getpgrp()};
    pb_step_request request = {.opcode = PB_OP_PREPARE};
    while (write(reply_pipe, &reply, sizeof reply) == sizeof reply && !*reply.failure) {
        if (request.opcode == PB_OP_SAVE)
            return true;
        if (!read_request(request_pipe, &request))
            break;
        pb_error error;
        reply = (pb_step_reply){.begin_ns = pb_get_monotonic_ns()};
        if (!dispatch_request(context, &request, directory, &reply, &error))
            snprintf(reply.failure, sizeof reply.failure, "%.*s", PB_FAILURE_LENGTH - 1,
                     *error.text ? error.text : "failed");
        reply.end_ns = pb_get_monotonic_ns();
        reply.changes_inputs = context->changes_inputs;
        pb_get_device_uuids(&reply);
    }
    return false;
}

static int serve_program(pairbench_program program, pb_binding_hooks hooks, void *self) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_step_context context = {.program = program, .hooks = hooks, .self = self, .pool = pool};
    const char *directory = pb_pool_sprintf(pool, "%s", getenv(PB_ENV_STEP_DIRECTORY) ?: "");
    /* A process that the program starts must not connect to the pipes as well. */
    unsetenv(PAIRBENCH_LIBRARY);
    int request_pipe =
        open(pb_pool_sprintf(pool, "%s/" PB_REQUEST_PIPE, directory), O_RDONLY | O_CLOEXEC);
    int reply_pipe =
        open(pb_pool_sprintf(pool, "%s/" PB_REPLY_PIPE, directory), O_WRONLY | O_CLOEXEC);
    bool ok = false;
    if (request_pipe >= 0 && reply_pipe >= 0)
        ok = serve_requests(&context, directory, request_pipe, reply_pipe);
    else
        fprintf(stderr, "cannot open pairbench's pipes in " PB_ENV_STEP_DIRECTORY "=%s: %m\n",
                directory);
    for (int i = 0; i < PB_KEPT_CALL_COUNT; i++)
        PB_EACH (output, context.kept[i].outputs)
            pb_free_span(output->span);
    pb_free_inputs(&context);
    if (request_pipe >= 0)
        close(request_pipe);
    if (reply_pipe >= 0)
        close(reply_pipe);
    return ok ? PB_OK : PB_FAILED;
}

/* A program that was built with an older header has fewer callbacks. */
int pairbench_serve(const pairbench_program *program, size_t size, void *self) {
    pairbench_program callbacks = {0};
    memcpy(&callbacks, program, size < sizeof callbacks ? size : sizeof callbacks);
    return serve_program(callbacks, (pb_binding_hooks){0}, self);
}

int pairbench_serve_binding(const pairbench_program *program, const pb_binding_hooks *hooks) {
    return serve_program(*program, *hooks, nullptr);
}
