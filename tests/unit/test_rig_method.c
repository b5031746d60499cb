/* Tests the search, the grouping by location and the clock offset, through the public interface. */
#include "tests/unit/calibration_helpers.h"

static const char *get_last_reason(const cal_report *report) {
    return report->reason_count ? report->reasons[report->reason_count - 1] : "";
}

static void mount_target(scene *fixture, cal_rigid truth, double matrix[4][4]) {
    cal_rigid_to_matrix(&truth, matrix);
    for (size_t i = 0; i < fixture->problem.sample_count; i++)
        transform_cloud(fixture->targets[i], fixture->samples[i].target.rows,
                        cal_invert_rigid(&truth));
}

/* Scales each of the corner's three faces to a different size, so that only one transform fits. */
static void break_symmetry(scene *fixture) {
    for (size_t i = 0; i < fixture->problem.sample_count; i++) {
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[i]),
                  inverse = cal_invert_rigid(&pose);
        const cal_rigid stretch = {{{2.5, 0, 0, 3}, {0, 1.3, 0, 0.6}, {0, 0, 0.5, -1}}};
        transform_cloud(fixture->targets[i], fixture->samples[i].target.rows, stretch);
        cal_rigid inner = cal_compose_rigid(&stretch, &inverse);
        transform_cloud(fixture->maps[i], fixture->samples[i].map.rows,
                        cal_compose_rigid(&pose, &inner));
    }
}

TEST(search_finds_any_mounting_from_distant_or_missing_guess) {
    cal_random random = cal_create_generator(1);
    for (uint64_t draw = 0; draw < 4; draw++) {
        scene *fixture = generate_scene(ROOM, 1, 3000, 9000, draw);
        break_symmetry(fixture);
        double step[6], truth[4][4];
        for (int i = 0; i < 6; i++)
            step[i] = cal_draw_uniform(&random, -1, 1) * (i < 3 ? 1.8 : 0.5);
        mount_target(fixture, cal_rigid_from_step(step), truth);
        cal_rigid mounting = convert_matrix_to_rigid(truth),
                  guess_error = cal_rigid_from_step((double[6]){0.5, -0.5, 0.35});
        cal_rigid guess = cal_compose_rigid(&mounting, &guess_error);
        cal_rigid_to_matrix(&guess, fixture->initial);
        if (draw % 2)
            fixture->problem.initial = (cal_view){0};
        assert_recovers_transform(&fixture->problem, truth);
        free_scene(fixture);
    }
}

TEST(ambiguous_solutions_are_inconclusive) {
    scene *fixture = generate_scene(ROOM, 2, 900, 3000, 1);
    assert_recovers_transform(&fixture->problem, identity);
    fixture->problem.initial = (cal_view){0};
    cal_report report = calibrate(&fixture->problem);
    assert_int_equal(report.verdict, CAL_INCONCLUSIVE);
    assert_contains(report.reasons[0], "two different answers fit about equally, 120.0 degrees");
    for (int i = 0; i < 6; i++)
        assert_false(report.axes[i].estimated);
    free_scene(fixture);
}

TEST(single_location_rejects_estimate_far_from_guess) {
    scene *fixture = generate_scene(ROOM, 1, 3000, 9000, 2);
    break_symmetry(fixture);
    double truth[4][4];
    mount_target(fixture, cal_rigid_from_step((double[6]){[3] = 1.5}), truth);
    cal_report report = calibrate(&fixture->problem);
    assert_contains(get_last_reason(&report), "m from the initial transform, and may be chance");
    fixture->initial[0][3] = 1.3;
    assert_recovers_transform(&fixture->problem, truth);
    free_scene(fixture);
}

TEST(duplicate_samples_count_as_one_location) {
    scene *fixture = generate_scene(ROOM, 30, 900, 3000, 3);
    for (int i = 1; i < 30; i++) {
        fixture->samples[i] = fixture->samples[0];
        fixture->samples[i].block = i;
    }
    cal_report repeated = calibrate(&fixture->problem);
    fixture->problem.sample_count = 1;
    cal_report single = calibrate(&fixture->problem);
    assert_int_equal(repeated.places, 1);
    for (int i = 0; i < 6; i++)
        assert_near(repeated.axes[i].std_reported / single.axes[i].std_reported, 1, 1e-6);
    free_scene(fixture);
}

TEST(locations_group_by_similarity_and_block) {
    scene *fixture = generate_scene(ROOM, 4, 900, 3000, 4);
    assert_int_equal(calibrate(&fixture->problem).places, 1);
    for (size_t i = 0; i < 4; i++) {
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[i]);
        cal_rigid motion =
            cal_rigid_from_step((double[6]){0, 0, 0.8 * (double)i, 0, 0, 0.6 * (double)i});
        cal_rigid inverse = cal_invert_rigid(&motion);
        pose = cal_compose_rigid(&pose, &inverse);
        cal_rigid_to_matrix(&pose, fixture->poses[i]);
        transform_cloud(fixture->targets[i], 900, motion);
    }
    assert_int_equal(calibrate(&fixture->problem).places, 4);
    fixture->samples[3].block = 1;
    assert_int_equal(calibrate(&fixture->problem).places, 3);
    free_scene(fixture);
}

enum { SAMPLE_COUNT = 6 };

typedef struct {
    double rows[2 * SAMPLE_COUNT][8], times[SAMPLE_COUNT];
} test_trajectory;

/* The rig passes each sample along x, at a speed that changes by `speed_change` m/s per sample. The
 * target's clock is ahead by `clock_offset` seconds. The scene borrows `trajectory`. */
static scene *create_moving_scene(test_trajectory *trajectory, double speed_change,
                                  double clock_offset) {
    scene *fixture = generate_scene(ROOM, SAMPLE_COUNT, 900, 3000, 5);
    for (int i = 0; i < 2 * SAMPLE_COUNT; i++) {
        int sample_index = i / 2;
        double elapsed = i % 2 - 0.5, speed = 5 + speed_change * sample_index;
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[sample_index]);
        cal_vec position = cal_transform(&pose, cal_vector(speed * elapsed, 0, 0));
        memcpy(trajectory->rows[i],
               (double[]){1.7e9 + 2 * sample_index + elapsed, position.x, position.y, position.z},
               4 * sizeof(double));
        cal_rigid_to_quaternion(&pose, &trajectory->rows[i][4]);
        trajectory->times[sample_index] = 1.7e9 + 2 * sample_index + clock_offset;
    }
    fixture->problem.times = trajectory->times;
    fixture->problem.trajectory =
        cal_packed(trajectory->rows, CAL_FLOAT64, (size_t)2 * SAMPLE_COUNT, 8);
    fixture->problem.clocks_agree = false;
    return fixture;
}

TEST(varying_speed_determines_clock_offset) {
    test_trajectory trajectory;
    scene *fixture = create_moving_scene(&trajectory, -1.5, 0.03);
    assert_recovers_transform(&fixture->problem, identity);
    cal_clock clock = calibrate(&fixture->problem).clock;
    assert_true(clock.fitted && clock.deviation < 0.002);
    assert_near(clock.offset, 0.03, 0.0005);
    trajectory.times[2] += 100;
    assert_refused(&fixture->problem,
                   "sample 2: its time, 1700000104.030, is outside the trajectory's");
    free_scene(fixture);
}

TEST(constant_speed_confounds_clock_offset_with_travel_axis) {
    test_trajectory trajectory;
    scene *fixture = create_moving_scene(&trajectory, 0.002, 0.01);
    cal_report report = calibrate(&fixture->problem);
    assert_contains(get_last_reason(&report), "cannot tell a clock offset from x;");
    assert_true(!report.axes[3].estimated && report.axes[4].estimated);
    free_scene(fixture);
    fixture = create_moving_scene(&trajectory, 0.002, 0);
    fixture->problem.clocks_agree = true;
    assert_recovers_transform(&fixture->problem, identity);
    free_scene(fixture);
}

TEST(motion_without_times_leaves_travel_axis_unestimated) {
    scene *fixture = generate_scene(ROOM, 2, 900, 3000, 6);
    double other_poses[2][4][4];
    cal_view views[2];
    fixture->problem.other_poses = views;
    for (int i = 0; i < 2; i++) {
        cal_rigid pose = convert_matrix_to_rigid(fixture->poses[i]),
                  lateral_step = cal_rigid_from_step((double[6]){[4] = 1 - 2 * i});
        pose = cal_compose_rigid(&pose, &lateral_step);
        cal_rigid_to_matrix(&pose, other_poses[i]);
        views[i] = cal_view_from_matrix(other_poses[i]);
    }
    fixture->problem.clocks_agree = false;
    cal_report report = calibrate(&fixture->problem);
    assert_contains(get_last_reason(&report), "a clock offset could hide in y;");
    fixture->problem.other_poses = nullptr;
    assert_false(calibrate(&fixture->problem).axes[3].estimated);
    free_scene(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(search_finds_any_mounting_from_distant_or_missing_guess),
        cmocka_unit_test(ambiguous_solutions_are_inconclusive),
        cmocka_unit_test(single_location_rejects_estimate_far_from_guess),
        cmocka_unit_test(duplicate_samples_count_as_one_location),
        cmocka_unit_test(locations_group_by_similarity_and_block),
        cmocka_unit_test(varying_speed_determines_clock_offset),
        cmocka_unit_test(constant_speed_confounds_clock_offset_with_travel_axis),
        cmocka_unit_test(motion_without_times_leaves_travel_axis_unestimated),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
