/* Builds the command of a step worker, and starts it. */
#include "harness/base/clock.h"
#include "harness/base/paths.h"
#include "harness/executor/steps/step_worker.h"
#include "harness/model/metrics.h"
#include "harness/model/sweep.h"
#include "harness/runtime/worker/pairbench.h"

#include <fcntl.h>
#include <string.h>

#define LIBRARY_DIRECTORY "stepper"
#define PYTHON_BINDING_NAME "pairbench_step.py"

static const char *get_installed_path(const pb_execution *execution, const char *name) {
    return pb_pool_sprintf(execution->experiment->pool, "%s/" LIBRARY_DIRECTORY "/%s",
                           execution->workspaces->view.scratch, name);
}

/* Workers use a copy, since an arm's workspace may be mounted over pairbench's own directory. */
bool pb_install_step_library(const pb_execution *execution, pb_error *error) {
    pb_pool *pool = execution->experiment->pool;
    const char *bin_directory = pb_pool_adopt(pool, pb_get_executable_directory());
    return pb_copy_tree(pb_resolve_path(pool, bin_directory, "../lib/" LIBRARY_DIRECTORY),
                        pb_join_path(pool, execution->workspaces->view.scratch, LIBRARY_DIRECTORY),
                        true, error);
}

/* Returns the FILE.py or MODULE of the baseline's function, which is its last argument. */
static const char *get_baseline_module(pb_pool *pool, const pb_workspace_set *workspaces,
                                       size_t cell) {
    const pb_protocol *protocol = &workspaces->spec->protocol;
    const char *variant = protocol->arms.items[PB_BASELINE].variant;
    pb_strings argv = pb_lookup(workspaces->manifest->variants, variant)->command.argv;
    const char *function = pb_substitute_parameters(pool, argv.items[argv.count - 1],
                                                    protocol->cells.items[cell].parameters);
    return pb_pool_sprintf(pool, "%.*s", (int)(strrchr(function, ':') - function), function);
}

/* Turns `PYTHON... FUNCTION` into `PYTHON... BINDING FUNCTION NAME=VALUE...`, and adds the
 * variables that the binding reads. `NAME?=VALUE` marks a parameter that the manifest uses, and
 * that `inputs` therefore need not accept. */
static void add_python_binding(const pb_step_worker *worker, pb_command *command) {
    const pb_execution *execution = worker->execution;
    pb_pool *pool = execution->experiment->pool;
    const pb_manifest *manifest = execution->workspaces->manifest;
    const pb_protocol *protocol = &execution->workspaces->spec->protocol;

    size_t function_index =
        pb_get_variant(execution->experiment, worker->arm)->command.argv.count - 1;
    pb_strings argv = {0};
    pb_extend(pool, argv,
              ((pb_strings){.items = command->arguments.items, .count = function_index}));
    pb_push(pool, argv, get_installed_path(execution, PYTHON_BINDING_NAME));
    pb_push(pool, argv, command->arguments.items[function_index]);
    PB_EACH (parameter, protocol->cells.items[worker->cell].parameters) {
        bool is_optional = pb_is_parameter_used(pool, manifest, protocol, parameter->name);
        pb_push(pool, argv,
                pb_pool_sprintf(pool, "%s%s=%s", parameter->name, is_optional ? "?" : "",
                                parameter->text));
    }
    command->arguments = argv;

    /* A module without an `inputs` function uses the baseline's. */
    pb_push(pool, command->environment,
            {"PAIRBENCH_INPUTS", get_baseline_module(pool, execution->workspaces, worker->cell)});
    /* pairbench.compare describes its functions as they are in the caller's tree and environment.
     * That description does not apply to an arm with another revision or other variables. */
    const pb_arm *arm = &protocol->arms.items[worker->arm];
    if (arm->revision || arm->variables.count)
        pb_push(pool, command->environment, {"PAIRBENCH_EXPECTED", nullptr});
    pb_strings ignored_fields = {0};
    PB_EACH (field, manifest->parity.fields)
        if (field->is_ignored)
            pb_push(pool, ignored_fields, field->name);
    pb_push(pool, command->environment,
            {PB_ENV_IGNORED, pb_join_strings(pool, ignored_fields, "\n")});
}

static void set_default_variable(pb_pool *pool, pb_command *command, const char *name,
                                 const char *value) {
    if (!pb_get_variable(command->environment, name))
        pb_push(pool, command->environment, {name, value});
}

static pb_command build_worker_command(pb_step_worker *worker, bool is_concurrent) {
    const pb_execution *execution = worker->execution;
    pb_pool *pool = execution->experiment->pool;
    const char *library_path = get_installed_path(execution, PB_STEP_LIBRARY_NAME);
    pb_command command =
        pb_add_cache_variables(pool, worker->run_context.command, worker->cache_directory);
    if (execution->workspaces->manifest->is_python)
        add_python_binding(worker, &command);
    pb_push(pool, command.environment, {PAIRBENCH_LIBRARY, library_path});
    pb_push(pool, command.environment, {PB_ENV_STEP_DIRECTORY, worker->run_context.directory});
    if (pb_compares_metric(&execution->workspaces->spec->protocol, "kernel"))
        pb_push(pool, command.environment, {"CUDA_INJECTION64_PATH", library_path});
    /* By default, JAX reserves 75% of device memory, and Inductor starts a process per core. */
    set_default_variable(pool, &command, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    if (is_concurrent)
        set_default_variable(pool, &command, "TORCHINDUCTOR_COMPILE_THREADS", "1");
    if (worker->is_traced) {
        command.trace = worker->trace_path =
            pb_join_path(pool, worker->run_context.directory, "trace");
        pb_allow_tracing(pool, &command.environment);
    }
    return command;
}

/* The pipe is opened for reading and writing, so that neither end blocks in open. */
static int create_pipe(const char *directory, const char *name) {
    PB_AUTO char *path = pb_heap_join_path(directory, name);
    return mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
}

bool pb_start_worker(pb_step_worker *worker, bool is_concurrent, pb_error *error) {
    const pb_execution *execution = worker->execution;
    pb_run_context *context = &worker->run_context;
    if (!pb_open_run_context(execution->workspaces, worker->cell, worker->arm, worker->slot,
                             context, error))
        return false;
    if (!worker->cache_directory)
        worker->cache_directory =
            pb_join_path(execution->experiment->pool, context->directory, "cache");
    worker->request_fd = create_pipe(context->directory, PB_REQUEST_PIPE);
    worker->reply_fd = create_pipe(context->directory, PB_REPLY_PIPE);
    if (worker->request_fd < 0 || worker->reply_fd < 0)
        return pb_fail(error, "cannot create a named pipe in %s: %m", context->directory);
    if (!pb_run_before_command(execution->system, context, worker->cache_directory, error))
        return false;
    worker->state = PB_WORKER_AWAITING_REPLY;
    worker->request_ns = pb_get_monotonic_ns();
    return pb_spawn_child(execution->system, &worker->child,
                          build_worker_command(worker, is_concurrent), error);
}
