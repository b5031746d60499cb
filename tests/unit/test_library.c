/* Tests paircal.h with degenerate scenes, invalid input, cancellation and concurrency. */
#include "harness/base/text.h"
#include "tests/unit/calibration_helpers.h"
#include "workloads/calibration/validate.h"

#include <pthread.h>

/* Rotates the vehicle by `yaw` radians, and leaves the map in place. */
static void rotate_vehicle(scene *fixture, double yaw) {
    cal_rigid rotation = cal_rigid_from_step((double[6]){[2] = yaw});
    cal_rigid inverse = cal_invert_rigid(&rotation);
    for (size_t i = 0; i < fixture->problem.sample_count; i++) {
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[i]);
        pose = cal_compose_rigid(&pose, &inverse);
        cal_rigid_to_matrix(&pose, fixture->poses[i]);
        transform_cloud(fixture->targets[i], fixture->samples[i].target.rows, rotation);
    }
    cal_rigid initial =
        cal_rigid_from_step((double[6]){[3] = 0.3 * cos(yaw), [4] = 0.3 * sin(yaw)});
    cal_rigid_to_matrix(&initial, fixture->initial);
}

TEST(corridor_axis_is_unobservable_at_any_heading) {
    for (uint64_t seed = 0; seed < 8; seed++) {
        scene *fixture = generate_scene(CORRIDOR, 6, 8000, 40000, seed);
        bool is_rotated = seed % 2;
        rotate_vehicle(fixture, is_rotated * 0.17 * (double)seed);
        cal_report report = calibrate(&fixture->problem);
        assert_int_equal(report.verdict, CAL_INCONCLUSIVE);
        assert_false(report.axes[3].estimated);
        assert_int_equal(report.axes[3].control_detected && !is_rotated, false);
        assert_int_equal(report.axes[4].estimated, !is_rotated);
        assert_true(report.axes[5].estimated);
        free_scene(fixture);
    }
}

TEST(inconsistent_samples_prevent_pass_and_outlier_is_reported) {
    scene *fixture = generate_scene(ROOM, 6, 900, 3000, 1);
    transform_cloud(fixture->targets[4], 900,
                    cal_rigid_from_step((double[6]){[3] = 0.2, 0.2, 0.2}));
    cal_report report = calibrate(&fixture->problem);
    assert_int_not_equal(report.verdict, CAL_PASS);
    assert_contains(report.reasons[report.reason_count - 1], "sample 4 fits far worse");
    for (int i = 0; i < 2; i++)
        transform_cloud(fixture->targets[i], 900, cal_rigid_from_step((double[6]){[3] = -0.1}));
    fixture->problem.sample_count = 4;
    assert_false(calibrate(&fixture->problem).axes[3].estimated);
    free_scene(fixture);
}

TEST(check_transform_agrees_or_differs) {
    scene *fixture = generate_scene(ROOM, 6, 600, 3000, 1);
    fixture->problem.check = cal_view_from_matrix(identity);
    assert_int_equal(calibrate(&fixture->problem).check.agreement, CAL_AGREES);
    fixture->problem.check = fixture->problem.initial;
    cal_check check = calibrate(&fixture->problem).check;
    assert_int_equal(check.agreement, CAL_DIFFERS);
    assert_near(check.difference[3], 0.08, 0.003);
    assert_true(check.delta_chi2 > 1000);
    free_scene(fixture);
}

TEST(calibration_tolerates_duplicates_and_outliers) {
    enum { ROWS = 103000 };
    scene *fixture = generate_scene(ROOM, 6, 20000, ROWS, 2);
    for (size_t i = 0; i < 6; i++) {
        for (size_t row = 600; row < 20000; row++)
            fixture->targets[i][row] = cal_vector(i % 2 ? 1000 : 0.1, 0, -1.9);
        for (size_t row = 3000; row < ROWS; row++)
            fixture->maps[i][row] = i % 2 ? cal_vector(0, 0, 9) : cal_vector(-500000, -5400000, 0);
        for (size_t row = 0; row < 600; row += 97) {
            fixture->maps[i][row] = cal_scale(fixture->maps[i][row], 3000);
            fixture->targets[i][row] = cal_scale(fixture->targets[i][row], 3000);
        }
    }
    assert_recovers_transform(&fixture->problem, identity);
    for (size_t row = 3000; row < ROWS; row++)
        fixture->maps[1][row].x = 1e-3 + 1e-9 * (double)(row * 7919 % 1000);
    assert_recovers_transform(&fixture->problem, identity);
    pb_error error;
    assert_false(cal_check_point_density(&fixture->problem, &error));
    assert_contains(
        error.text,
        "sample 1: map: over 10000 of its points are in the index cell at (0.001, 0.000, 9");
    free_scene(fixture);
}

TEST(maps_without_planes_or_overlap_report_the_cause) {
    scene *fixture = generate_scene(LINE, 6, 600, 3000, 3);
    assert_contains(calibrate(&fixture->problem).reasons[0], "points on a line");
    for (size_t i = 0; i < 6; i++) {
        fixture->samples[i].map.rows = 100000;
        fixture->samples[i].map.row_stride = 0;
    }
    assert_contains(calibrate(&fixture->problem).reasons[0], "copies of one point");
    free_scene(fixture);
    fixture = generate_scene(ROOM, 6, 600, 3000, 3);
    fixture->initial[2][3] = 50;
    cal_report report = calibrate(&fixture->problem);
    assert_contains(report.reasons[0], "check the overlap");
    assert_true(report.verdict == CAL_FAIL && !report.has_transform);
    for (size_t i = 0; i < 6; i++)
        fixture->samples[i].target.row_stride = 0;
    assert_contains(calibrate(&fixture->problem).reasons[0], "the targets have too few points");
    free_scene(fixture);
}

TEST(utm_coordinates_require_float64) {
    scene *fixture = generate_scene(ROOM, 6, 600, 3000, 4);
    cal_rigid utm_offset = cal_rigid_from_step((double[6]){0, 0, 1, 500000, 5400000, 100});
    for (size_t i = 0; i < 6; i++) {
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[i]);
        pose = cal_compose_rigid(&utm_offset, &pose);
        cal_rigid_to_matrix(&pose, fixture->poses[i]);
        transform_cloud(fixture->maps[i], 3000, utm_offset);
    }
    assert_recovers_transform(&fixture->problem, identity);
    const float float32_point[] = {500000, 5400000, 100};
    fixture->samples[2].map = (cal_view){float32_point, CAL_FLOAT32, 50, 0, sizeof(float)};
    assert_refused(&fixture->problem, "float32 is too coarse");
    free_scene(fixture);
}

TEST(millimetre_units_are_rejected_in_every_input) {
    scene *fixture = generate_scene(ROOM, 6, 600, 3000, 5);
    fixture->initial[0][3] = 800;
    assert_refused(&fixture->problem, "initial transform: it puts the LiDARs 800 m apart");
    for (size_t row = 0; row < 3000; row++)
        fixture->maps[4][row] = cal_scale(fixture->maps[4][row], 1000);
    assert_refused(&fixture->problem, "sample 4: map: no point is within 200 m");
    for (size_t row = 0; row < 600; row++)
        fixture->targets[0][row] = cal_scale(fixture->targets[0][row], 1000);
    assert_refused(&fixture->problem, "not millimetres, and in its own LiDAR's frame");
    free_scene(fixture);
}

TEST(rounded_initial_rotation_is_accepted_at_any_pitch) {
    for (int pitch = -90; pitch <= 90; pitch += 60) {
        scene *fixture = generate_scene(ROOM, 6, 900, 3000, 6);
        cal_rigid truth =
            cal_rigid_from_euler(cal_vector(0.3, pitch * CAL_DEGREE, 1), cal_vector(1, 0, 0));
        double matrix[4][4];
        cal_rigid_to_matrix(&truth, matrix);
        for (size_t i = 0; i < 6; i++)
            transform_cloud(fixture->targets[i], 900, cal_invert_rigid(&truth));
        for (int i = 0; i < 16; i++)
            fixture->initial[i / 4][i % 4] = round(matrix[i / 4][i % 4] * 100) / 100;
        assert_recovers_transform(&fixture->problem, matrix);
        cal_report report = calibrate(&fixture->problem);
        const double *q = report.quaternion_xyzw;
        cal_vec angles =
            cal_scale(cal_vector(report.axes[0].value, report.axes[1].value, report.axes[2].value),
                      CAL_DEGREE);
        cal_rigid representations[] = {
            cal_rigid_from_euler(angles, angles),
            cal_rigid_from_quaternion(q[3], cal_vector(q[0], q[1], q[2]), angles)};
        for (int i = 0; i < 18; i++)
            assert_near(representations[i / 9].m[i % 9 / 3][i % 3],
                        report.transform[i % 9 / 3][i % 3], 1e-9);
        for (int i = 0; i < 9; i++)
            fixture->initial[i / 3][i % 3] *= 0.97;
        assert_refused(&fixture->problem, "is not a rotation");
        free_scene(fixture);
    }
}

static bool log_stage_and_cancel(void *context, const char *stage, int round) {
    char **log = context;
    if (round == 0)
        pb_append_format(log, "%s ", stage);
    return strlen(*log) < strlen("index fit evidence index fit ");
}

TEST(progress_callback_reports_stages_and_can_cancel) {
    scene *fixture = generate_scene(ROOM, 6, 600, 3000, 7);
    PB_AUTO char *log = nullptr;
    cal_calibrator *calibrator =
        cal_open(&(cal_options){.progress = log_stage_and_cancel, .context = &log}, nullptr);
    cal_report report;
    cal_error error;
    assert_true(cal_calibrate(calibrator, &fixture->problem, &report, nullptr));
    assert_false(cal_calibrate(calibrator, &fixture->problem, &report, &error));
    assert_int_equal(error.cause, CAL_CANCELLED);
    assert_string_equal(log, "index fit evidence index fit ");
    cal_close(calibrator);
    assert_null(cal_open(&(cal_options){.device = CAL_GPU}, &error));
    assert_contains(error.message, "without CUDA");
    assert_null(cal_open(&(cal_options){.threads = -1}, nullptr));
    free_scene(fixture);
}

typedef struct {
    scene *scene;
    cal_report report;
} calibration_task;

static void *run_calibration_task(void *argument) {
    calibration_task *task = argument;
    task->report = calibrate(&task->scene->problem);
    return nullptr;
}

TEST(concurrent_calibrators_are_independent) {
    calibration_task tasks[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        tasks[i].scene = generate_scene(ROOM, 6, 600, 3000, (uint64_t)i);
        assert_int_equal(pthread_create(&threads[i], nullptr, run_calibration_task, &tasks[i]), 0);
    }
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], nullptr);
        cal_report sequential = calibrate(&tasks[i].scene->problem);
        assert_memory_equal(sequential.transform, tasks[i].report.transform,
                            sizeof sequential.transform);
        free_scene(tasks[i].scene);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(corridor_axis_is_unobservable_at_any_heading),
        cmocka_unit_test(inconsistent_samples_prevent_pass_and_outlier_is_reported),
        cmocka_unit_test(check_transform_agrees_or_differs),
        cmocka_unit_test(calibration_tolerates_duplicates_and_outliers),
        cmocka_unit_test(maps_without_planes_or_overlap_report_the_cause),
        cmocka_unit_test(utm_coordinates_require_float64),
        cmocka_unit_test(millimetre_units_are_rejected_in_every_input),
        cmocka_unit_test(rounded_initial_rotation_is_accepted_at_any_pitch),
        cmocka_unit_test(progress_callback_reports_stages_and_can_cancel),
        cmocka_unit_test(concurrent_calibrators_are_independent),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
