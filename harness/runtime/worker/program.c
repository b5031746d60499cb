#include "harness/runtime/worker/program.h"

#include "harness/base/variables.h"
#include "harness/runtime/worker/pairbench.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_INPUT_BYTES = (size_t)4 << 30;

/* The state of one pb_program_main. */
typedef struct {
    const pb_program *program;
    void *self;
    pb_session session;
    long repeat_count;
    bool prints_json;
    pb_error error;
} program_run;

bool pb_register_input(pb_session *session, const char *name, const char *path, pb_error *error) {
    const struct {
        const char *label, *path;
    } outputs[] = {{.label = "its output", .path = session->output_path},
                   {.label = "--measurement", .path = getenv(PB_ENV_MEASUREMENT)},
                   {.label = PB_ENV_RESULT, .path = getenv(PB_ENV_RESULT)}};
    for (size_t i = 0; i < PB_COUNT(outputs); i++)
        if (outputs[i].path && pb_is_same_file(outputs[i].path, path))
            return pb_fail_invalid_input(error,
                                         "%s would overwrite the input %s; choose another file",
                                         outputs[i].label, path);
    if (json_object_set_new(session->inputs, name, json_string(path)) != 0)
        return pb_fail_invalid_input(error, "the path %s is not UTF-8", path);
    return true;
}

bool pb_read_input(pb_session *session, const char *name, const char *path, pb_bytes *bytes,
                   pb_error *error) {
    if (!pb_read_file(path, MAX_INPUT_BYTES, bytes, error))
        return false;
    json_auto_t *digest = json_pack("{ss}", name, pb_compute_sha256(bytes->data, bytes->size).hex);
    pb_worker_record_inputs(session->worker, digest);
    return pb_register_input(session, name, path, error);
}

bool pb_read_table(pb_session *session, const char *path, pb_csv_columns columns, pb_array *table,
                   pb_label **ids, pb_error *error) {
    PB_AUTO_BYTES text = {0};
    *table = (pb_array){0};
    if (!pb_read_input(session, "input", path, &text, error))
        return false;
    if (!pb_csv_parse(&text, columns, table, ids, error))
        return pb_add_error_context(error, "%s", path);
    return true;
}

bool pb_save_array(pb_session *session, const char *name, pb_array array, pb_error *error) {
    json_auto_t *shape =
        json_pack("{s{s{ss sI sI}}}", "arrays", name, "type", pb_get_type_name(array.type), "rows",
                  (json_int_t)array.row_count, "columns", (json_int_t)array.column_count);
    json_object_update_recursive(session->result, shape);
    const char *result_path = getenv(PB_ENV_RESULT);
    if (!result_path)
        return true;
    PB_AUTO char *path = pb_heap_sprintf(PB_ARRAY_PATH_FORMAT, result_path, name);
    return pb_write_file(path, array.data, array.row_count * pb_get_row_size(&array), error);
}

static bool invoke_callback(program_run *run, pb_program_callback *callback) {
    return callback(run->self, &run->session, &run->error);
}

static bool load_inputs(program_run *run) {
    const pb_program *program = run->program;
    for (size_t i = 0; i < program->option_count; i++)
        if (pb_strings_equal(program->options[i].name, "output"))
            run->session.output_path = *program->options[i].text;
    const char *output_path = run->session.output_path,
               *measurement_path = getenv(PB_ENV_MEASUREMENT);
    if (output_path && measurement_path && pb_is_same_file(output_path, measurement_path))
        return pb_fail_invalid_input(&run->error, "--output and --measurement both name %s",
                                     measurement_path);
    return invoke_callback(run, program->load);
}

/* Verification and loading overlap with the start-up of the GPU. */
static bool prepare_evaluation(program_run *run) {
    const pb_program *program = run->program;
    pb_session *session = &run->session;
    const pb_kernel *kernels =
        program->choose_kernels ? program->choose_kernels(run->self) : program->kernels;
    if (kernels && !(session->gpu = pb_gpu_start(session->worker, kernels, &run->error)))
        return false;
    if (!pb_worker_verify(session->worker, &run->error))
        return false;
    pb_worker_end_phase(session->worker, "verify");
    if (!load_inputs(run))
        return false;
    pb_worker_end_phase(session->worker, "prepare");
    if (session->gpu && !pb_gpu_wait_for_context(session->gpu, &run->error))
        return false;
    pb_worker_end_phase(session->worker, "wait_for_gpu");
    return true;
}

/* The counters describe only the first evaluation. */
static bool time_evaluation(program_run *run) {
    pb_session *session = &run->session;
    pb_worker_start_api_timer(session->worker);
    if (!invoke_callback(run, run->program->evaluate))
        return false;
    pb_worker_stop_api_timer(session->worker);
    if (session->is_first_evaluation && session->gpu)
        pb_gpu_record_counters(session->gpu, session->worker);
    session->is_first_evaluation = false;
    return true;
}

/* The step library times each step, so only the first also needs the API timer. */
static const char *run_step(void *self) {
    program_run *run = self;
    bool ok = run->session.is_first_evaluation ? time_evaluation(run)
                                               : invoke_callback(run, run->program->evaluate);
    return ok ? nullptr : run->error.text;
}

/* The inputs are loaded once, and do not depend on the seed. */
static const char *keep_inputs(void *, uint32_t) {
    return nullptr;
}

/* The parent compares the result of the last evaluation instead, as it does without steps. */
static const char *list_no_outputs(void *, pairbench_list *) {
    return nullptr;
}

/* Evaluates as often as the step library requests if there is one, and otherwise --repeat times. */
static bool run_evaluations(program_run *run) {
    static const pairbench_program step_program = {
        .prepare = keep_inputs, .step = run_step, .outputs = list_no_outputs};
    bool has_step_library = getenv(PAIRBENCH_LIBRARY);
    run->session.is_first_evaluation = true;
    if (has_step_library && pairbench_main(&step_program, run) != 0)
        return pb_fail(&run->error, "the step library stopped before pairbench's last request");
    for (long i = 0; !has_step_library && i < run->repeat_count; i++)
        if (!time_evaluation(run))
            return false;
    pb_worker_end_phase(run->session.worker, "evaluate");
    return true;
}

static bool run_program(program_run *run) {
    const pb_program *program = run->program;
    pb_session *session = &run->session;
    session->worker = pb_worker_open(&run->error);
    if (!session->worker)
        return false;
    if (session->is_prepare_only)
        return load_inputs(run) && pb_json_print(stdout, session->inputs, &run->error);
    if (!prepare_evaluation(run))
        return false;
    if (!run_evaluations(run))
        return false;
    if (!invoke_callback(run, program->finish))
        return false;
    if (!pb_worker_save(session->worker, session->result, &run->error))
        return false;
    pb_worker_print_times(session->worker);
    if (program->print && !run->prints_json)
        program->print(session->result);
    else if (!pb_json_print(stdout, session->result, &run->error))
        return false;
    fflush(stdout);
    /* An experiment compares results, so there a poor result is not a failure. */
    if (getenv(PB_ENV_RESULT) || !program->check_result)
        return true;
    return invoke_callback(run, program->check_result);
}

int pb_program_main(const pb_program *program, void *self, char **argv) {
    program_run run = {.program = program,
                       .self = self,
                       .session = {.inputs = json_object(), .result = json_object()},
                       .repeat_count = 1};
    bool prints_help = false;
    const pb_option common_options[] = {
        {"repeat", "N", "evaluations (1)", .integer = &run.repeat_count, .minimum = 1,
         .maximum = 100000},
        {"json", nullptr, "print the result as JSON", .flag = &run.prints_json},
        {"prepare", nullptr, "only check and list the inputs",
         .flag = &run.session.is_prepare_only},
        {"help", nullptr, "print this", .flag = &prints_help},
    };
    size_t option_count = program->option_count + PB_COUNT(common_options);
    PB_AUTO pb_option *options = pb_allocate_zeroed(option_count, sizeof *options);
    memcpy(options, program->options, program->option_count * sizeof *options);
    memcpy(options + program->option_count, common_options, sizeof common_options);
    bool ok =
        pb_options_parse(options, option_count, argv + (*argv != nullptr), nullptr, 0, &run.error);
    if (ok && prints_help)
        pb_options_print(stdout, options, option_count);
    else if (ok)
        ok = run_program(&run);
    /* Idle OpenMP threads spin for a while, which slows the teardown of a CUDA process. */
    omp_pause_resource_all(omp_pause_hard);
    program->release(self);
    pb_gpu_close(run.session.gpu);
    pb_worker_close(run.session.worker);
    json_decref(run.session.inputs);
    json_decref(run.session.result);
    return ok ? PB_OK : pb_error_report(stderr, program->name, &run.error);
}
