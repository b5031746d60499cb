/* The calibration program. It is linked once for each variant, which CAL_VARIANT names, so that no
 * variant spends time loading the libraries of another. */
#include "harness/base/text.h"
#include "harness/runtime/worker/program.h"
#include "workloads/calibration/backend.h"
#include "workloads/calibration/input/conventions.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/validate.h"
#include "workloads/calibration/worker/document.h"
#include "workloads/calibration/worker/merged.h"
#include "workloads/calibration/worker/print.h"

#include <omp.h>

extern const cal_backend CAL_VARIANT;

typedef struct {
    cal_source source;
    cal_engine engine;
    cal_result result;
    const char *merged_path; /* the value of --merged, or NULL */
} program_state;

static bool list_inputs(const cal_source *source, pb_session *session, pb_error *error) {
    if (source->samples_path &&
        !pb_register_input(session, CAL_SAMPLES_FILE_NAME, source->samples_path, error))
        return false;
    const char *trajectory = source->samples_file.trajectory_path;
    if (trajectory && !pb_register_input(session, CAL_TRAJECTORY_NAME, trajectory, error))
        return false;
    for (size_t i = 0; i < source->scans.count; i++)
        if (!pb_register_input(session, source->scans.items[i].name, source->scans.items[i].path,
                               error))
            return false;
    return true;
}

static bool load_inputs(void *context, pb_session *session, pb_error *error) {
    program_state *state = context;
    cal_source *source = &state->source;
    const char *merged_path = session->output_path = state->merged_path;
    if (merged_path && !pb_ends_with(merged_path, ".ply"))
        return pb_fail_invalid_input(
            error, "--merged writes PLY, so its name must end in .ply, unlike %s", merged_path);
    if (!cal_source_open(source, error) || !cal_scans_read(&source->scans, error) ||
        !list_inputs(source, session, error))
        return false;
    json_auto_t *input = cal_source_describe(source);
    pb_worker_record_inputs(session->worker, pb_json_get(input, "scans"));
    pb_worker_end_phase(session->worker, "read");
    if (!cal_source_prepare(source, error))
        return false;
    if (!session->is_prepare_only)
        return true;
    PB_AUTO cal_transforms *transforms = cal_validate_problem(&source->prepared.problem, error);
    return transforms != nullptr;
}

static bool run_calibration(void *context, pb_session *session, pb_error *error) {
    program_state *state = context;
    const cal_backend *backend = state->engine.backend;
    cal_result_free(&state->result);
    if (session->is_first_evaluation) {
        state->engine.thread_count = omp_get_max_threads();
        state->engine.state = backend->create(state->engine.thread_count, session->gpu);
    }
    auto calibrate = state->source.samples_path ? cal_calibrate_rig : cal_evaluate;
    if (!calibrate(&state->engine, &state->source.prepared.problem, &state->result, error))
        return false;
    if (session->is_first_evaluation && backend->record_counters)
        backend->record_counters(state->engine.state, session->worker);
    return true;
}

/* If the poses follow another convention, that diagnosis replaces the reasons, which are only its
 * symptoms. */
static void check_pose_convention(program_state *state) {
    cal_report *report = &state->result.report;
    if (!state->source.samples_path || report->verdict == CAL_PASS)
        return;
    const char *diagnosis = cal_diagnose_poses(&state->source.samples_file, &state->source.scans);
    if (!diagnosis)
        return;
    report->reason_count = 0;
    cal_add_reason(&state->result, report->verdict, "%s", diagnosis);
}

static bool save_result(void *context, pb_session *session, pb_error *error) {
    program_state *state = context;
    check_pose_convention(state);
    json_object_update_new(session->result, cal_encode_result(&state->result, &state->source));
    if (!state->merged_path || !state->result.report.has_transform)
        return true;
    return cal_save_merged_clouds(state->merged_path, &state->source.prepared.problem,
                                  &state->result, error);
}

static bool check_verdict(void *context, pb_session *session, pb_error *error) {
    const program_state *state = context;
    if (state->result.report.verdict == CAL_PASS)
        return true;
    return pb_fail(error, "the verdict is %s, so do not use this transform",
                   pb_json_get_string(session->result, "policy_status"));
}

static void release_state(void *context) {
    program_state *state = context;
    if (state->engine.state)
        state->engine.backend->destroy(state->engine.state);
    cal_result_free(&state->result);
    cal_source_close(&state->source);
}

int main([[maybe_unused]] int argc, char **argv) {
    program_state state = {.engine.backend = &CAL_VARIANT, .source.half_window = -1};
    const pb_option options[] = {
        {"samples", "FILE", "the scans and poses of your own rig",
         .text = &state.source.samples_path},
        {"merged", "FILE", "save both clouds under the result, as PLY", .text = &state.merged_path},
        {"sequence", "DIR", "KITTI scans (the simulated drive)",
         .text = &state.source.sequence_directory},
        {"centers", "A,B,C", "centre frames (115,230,345)", .text = &state.source.centers},
        {"half-window", "N", "map frames each side of a centre (1)",
         .integer = &state.source.half_window, .maximum = CAL_MAX_HALF_WINDOW},
    };
    const pb_program program = {
        .name = "calibration",
        .kernels = CAL_VARIANT.kernels,
        .options = options,
        .option_count = PB_COUNT(options),
        .load = load_inputs,
        .evaluate = run_calibration,
        .finish = save_result,
        .print = cal_print_result,
        .check_result = check_verdict,
        .release = release_state,
    };
    return pb_program_main(&program, &state, argv);
}
