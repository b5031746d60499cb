/* The mock executor, which PAIRBENCH_EXECUTOR=mock selects. It runs real processes, but each
 * reports its own duration, so a test gets the verdict that it expects without sleeping. A program
 * that was not written for it fails, and so cannot pass a gate by accident. */
#include "harness/base/clock.h"
#include "harness/base/paths.h"
#include "harness/executor/executor.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

constexpr double MIN_SIMULATED_SECONDS = 1e-9;
constexpr double MAX_SIMULATED_SECONDS = 1e5;
enum { MAX_DURATION_FILE_SIZE = 100 };

typedef struct {
    pb_execution *execution;
    void *process_state; /* of pb_process_executor */
    int64_t clock_ns;    /* the simulated time since the start of the invocation */
} mock_state;

static void *open_executor(pb_execution *execution, pb_error *error) {
    mock_state *mock = pb_pool_allocate(execution->experiment->pool, 1, sizeof *mock);
    mock->execution = execution;
    mock->process_state = pb_process_executor.open(execution, error);
    return mock->process_state ? mock : nullptr;
}

static bool open_cell(void *state, size_t cell, pb_error *error) {
    return pb_process_executor.open_cell(((mock_state *)state)->process_state, cell, error);
}

static bool read_duration(const char *path, double *seconds, pb_error *error) {
    PB_AUTO_BYTES text = {0};
    if (!pb_read_file(path, MAX_DURATION_FILE_SIZE, &text, error))
        return pb_fail(error, "with PAIRBENCH_EXECUTOR=mock, each run must write its duration to "
                              "the file that PAIRBENCH_MOCK_SECONDS names");
    text.data[strcspn(text.data, "\n")] = '\0';
    if (!pb_parse_real(text.data, MIN_SIMULATED_SECONDS, MAX_SIMULATED_SECONDS, seconds))
        return pb_fail(error,
                       "it wrote '%s' to PAIRBENCH_MOCK_SECONDS; expected a number from %g to %g",
                       text.data, MIN_SIMULATED_SECONDS, MAX_SIMULATED_SECONDS);
    return true;
}

static bool execute_run(void *state, size_t position, pb_error *error) {
    mock_state *mock = state;
    const pb_experiment *experiment = mock->execution->experiment;
    pb_run *run = experiment->runs.items[position];
    const pb_run_context *context =
        &mock->execution->run_contexts[pb_get_arm_index(experiment, run->arm)];
    PB_AUTO char *path = pb_heap_join_path(context->directory, PB_MOCK_SECONDS_NAME);
    unlink(path);
    if (!pb_process_executor.run(mock->process_state, position, error))
        return false;
    double seconds;
    if (!read_duration(path, &seconds, error))
        return pb_add_run_to_error(experiment, position, error);

    run->start_ns = mock->clock_ns;
    mock->clock_ns += llround(seconds * 1e9);
    run->end_ns = mock->clock_ns;
    run->whole_seconds = pb_convert_to_seconds(run->end_ns - run->start_ns);
    run->cpu_seconds = run->whole_seconds;
    run->settle_seconds = 0;
    return true;
}

static bool inspect_cell(void *state, size_t cell, pb_error *error) {
    return pb_process_executor.inspect_cell(((mock_state *)state)->process_state, cell, error);
}

const pb_executor pb_mock_executor = {.name = "mock",
                                      .open = open_executor,
                                      .open_cell = open_cell,
                                      .run = execute_run,
                                      .inspect_cell = inspect_cell,
                                      .has_uniform_blocks = true};
