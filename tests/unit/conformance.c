#include "tests/unit/conformance.h"

#include "harness/base/text.h"
#include "tests/unit/check.h"
#include "tests/unit/scenes.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/rounds.h"

#include <stdlib.h>

enum { ALL_OUTPUTS = CAL_OUTPUT_SYSTEM | CAL_OUTPUT_SCORE | CAL_OUTPUT_RESIDUALS };

static cal_engine *engine_under_test;
static cal_engine reference_engine = {.backend = &cal_reference};

cal_result evaluate_problem(cal_engine *engine, const cal_problem *problem) {
    cal_result result;
    pb_error error;
    if (!cal_evaluate(engine, problem, &result, &error))
        fail_msg("%s", error.text);
    return result;
}

static void assert_close(double actual, double expected, double relative_tolerance) {
    assert_near(actual, expected, relative_tolerance * (fabs(expected) + 1e-3));
}

void assert_results_agree(const cal_result *actual, const cal_result *expected, size_t sample_count,
                          double relative_tolerance) {
    assert_int_equal(actual->report.verdict, expected->report.verdict);
    assert_int_equal(actual->fit.iterations, expected->fit.iterations);
    assert_int_equal(actual->fit.row_count, expected->fit.row_count);
    assert_int_equal(actual->holdout_rows, expected->holdout_rows);
    assert_memory_equal(actual->work, expected->work, sample_count * sizeof *actual->work);
    assert_close(actual->report.sigma, expected->report.sigma, relative_tolerance);
    assert_close(actual->train_median, expected->train_median, relative_tolerance);
    assert_close(actual->holdout_median, expected->holdout_median, relative_tolerance);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        const cal_axis *axis = &expected->report.axes[i];
        assert_close(actual->report.axes[i].value, axis->value, relative_tolerance);
        assert_close(actual->report.axes[i].std_analytic, axis->std_analytic, relative_tolerance);
        assert_close(actual->report.axes[i].std_jackknife, axis->std_jackknife, relative_tolerance);
        assert_close(actual->report.axes[i].std_drift, axis->std_drift, relative_tolerance);
        assert_close(actual->report.axes[i].control_delta_chi2, axis->control_delta_chi2,
                     relative_tolerance);
    }
}

static cal_result assert_matches_reference(const cal_problem *problem) {
    cal_result actual = evaluate_problem(engine_under_test, problem);
    cal_result expected = evaluate_problem(&reference_engine, problem);
    assert_results_agree(&actual, &expected, problem->sample_count, 1e-6);
    cal_result_free(&actual);
    cal_result_free(&expected);
    return actual;
}

typedef struct {
    cal_sums sums;
    double median;
} round_result;

/* Loads the samples, and runs a round over all of them at each estimate. */
static void run_rounds(cal_engine *engine, const cal_problem *problem, const cal_rigid *estimates,
                       size_t count, round_result *results) {
    pb_error error;
    cal_rigid poses[MAX_SCENE_SAMPLES];
    cal_work_counters work[MAX_SCENE_SAMPLES] = {{0}};
    int32_t indices[MAX_SCENE_SAMPLES];
    size_t sample_count = problem->sample_count;
    for (size_t i = 0; i < sample_count; i++) {
        indices[i] = (int32_t)i;
        assert_true(cal_view_read_rigid(&problem->samples[i].pose, &poses[i], &error));
    }
    assert_true(
        engine->backend->load(engine->state, problem->samples, indices, sample_count, &error));
    cal_rounds *rounds = cal_rounds_open(engine, poses, work, sample_count);
    cal_rounds_set_sigma(rounds, 0.01);
    for (size_t i = 0; i < count; i++) {
        cal_rounds_request_passes(rounds, (cal_sample_list){indices, sample_count}, &estimates[i],
                                  ALL_OUTPUTS, &results[i].sums);
        assert_true(cal_rounds_run(rounds, &error));
        assert_true(engine->backend->compute_median(engine->state, indices, sample_count,
                                                    &results[i].median, &error));
    }
    cal_rounds_close(rounds);
}

TEST(passes_match_reference_after_small_and_large_updates) {
    enum { ROUND_COUNT = 9 };
    const double offsets[ROUND_COUNT] = {0, 0, 1e-6, 1e-3, 4e-3, 0.025, 0.45, 0.452, 0};
    const size_t sizes[][2] = {{1, 10}, {33, 17}, {129, 1025}, {700, 3000}};
    cal_rigid estimates[ROUND_COUNT];
    for (int i = 0; i < ROUND_COUNT; i++)
        estimates[i] = cal_rigid_from_step((double[6]){[3] = offsets[i], [5] = offsets[i]});
    for (size_t trial = 0; trial < SHAPE_COUNT * PB_COUNT(sizes); trial++) {
        const size_t *size = sizes[trial / SHAPE_COUNT];
        scene *fixture =
            generate_scene((cloud_shape)(trial % SHAPE_COUNT), 2, size[0], size[1], trial);
        round_result actual[ROUND_COUNT], expected[ROUND_COUNT];
        run_rounds(engine_under_test, &fixture->problem, estimates, ROUND_COUNT, actual);
        run_rounds(&reference_engine, &fixture->problem, estimates, ROUND_COUNT, expected);
        for (int i = 0; i < ROUND_COUNT; i++) {
            assert_near(actual[i].median, expected[i].median, 0);
            const double *sums = expected[i].sums.at;
            double scale = sums[0] + sums[cal_get_system_sum_index(1, 1)] + sums[CAL_SUM_SCORE];
            for (int k = 0; k < CAL_SUM_COUNT; k++)
                assert_near(actual[i].sums.at[k], sums[k], k < CAL_SUM_ROWS ? 1e-12 * scale : 0);
        }
        free_scene(fixture);
    }
}

/* Returns the sums for one query at `height`. The map is `count` horizontal 5x5 lattices, at the
 * heights in `layers`. */
static cal_sums run_pass_on_layers(double height, const double *layers, size_t count) {
    cal_vec map[3 * 25];
    for (size_t i = 0; i < 25 * count; i++) {
        div_t cell = div((int)i % 25, 5);
        map[i] = cal_vector(cell.quot / 64.0, cell.rem / 64.0, layers[i / 25]);
    }
    cal_vec query = {2 / 64.0, 2 / 64.0, height};
    cal_sample sample = {0, cal_view_from_matrix(identity), cal_view_from_points(&query, 1),
                         cal_view_from_points(map, 25 * count)};
    cal_rigid identity_estimate = cal_rigid_from_step((double[6]){0});
    round_result results[2];
    run_rounds(engine_under_test, &(cal_problem){&sample, .sample_count = 1},
               (cal_rigid[]){identity_estimate, identity_estimate}, 2, results);
    assert_memory_equal(&results[0].sums, &results[1].sums, CAL_SUM_NEW_NORMALS * sizeof(double));
    return results[0].sums;
}

TEST(exact_tie_selects_lower_map_row) {
    /* The gradient along z is the Huber threshold, positive if the query is above its match. */
    int z_gradient_index = cal_get_system_sum_index(5, CAL_AXIS_COUNT);
    assert_near(run_pass_on_layers(0, (double[]){-0.25, 0.25}, 2).at[z_gradient_index], 0.05,
                1e-12);
    assert_near(run_pass_on_layers(0, (double[]){0.25, -0.25}, 2).at[z_gradient_index], -0.05,
                1e-12);
    assert_near(run_pass_on_layers(0, (double[]){0.25, -0.25, -0.25}, 3).at[z_gradient_index],
                -0.05, 1e-12);
    assert_near(run_pass_on_layers(-1e-15, (double[]){0.25, -0.25}, 2).at[z_gradient_index], 0.05,
                1e-12);
}

TEST(row_at_gate_distance_has_no_match) {
    cal_sums at_gate = run_pass_on_layers(0.5, (double[]){0}, 1);
    cal_sums inside_gate = run_pass_on_layers(nextafter(0.5, 0), (double[]){0}, 1);
    assert_near(at_gate.at[CAL_SUM_ROWS] + at_gate.at[CAL_SUM_NEW_NORMALS], 0, 0);
    assert_near(inside_gate.at[CAL_SUM_ROWS] + inside_gate.at[CAL_SUM_NEW_NORMALS], 2, 0);
}

TEST(room_calibration_passes_and_is_deterministic) {
    scene *fixture = generate_scene(ROOM, 6, 600, 3000, 1);
    cal_result result = assert_matches_reference(&fixture->problem);
    assert_int_equal(result.report.verdict, CAL_PASS);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        assert_near(result.report.axes[i].value, 0, i < 3 ? 0.1 : 0.003);
    cal_result first = evaluate_problem(engine_under_test, &fixture->problem);
    cal_result second = evaluate_problem(engine_under_test, &fixture->problem);
    assert_results_agree(&first, &second, 6, 0);
    cal_result_free(&first);
    cal_result_free(&second);
    free_scene(fixture);
}

TEST(samples_of_unequal_size_match_reference) {
    scene *fixture = generate_scene(ROOM, 40, 200, 900, 2);
    for (size_t i = 0; i < 40; i++) {
        fixture->samples[i].target.rows -= i * 5;
        fixture->samples[i].map.rows -= i * 7;
        fixture->samples[i].block = (int64_t)(i * 7 % 13);
    }
    assert_int_equal(assert_matches_reference(&fixture->problem).refit_count, 4);
    free_scene(fixture);
}

TEST(single_plane_leaves_three_axes_unobservable) {
    scene *fixture = generate_scene(FLOOR, 6, 300, 1500, 3);
    cal_result result = evaluate_problem(engine_under_test, &fixture->problem);
    assert_int_not_equal(result.report.verdict, CAL_PASS);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        assert_int_equal(result.report.axes[i].estimated, i < 2 || i == 5);
    cal_result_free(&result);
    free_scene(fixture);
}

TEST(corridor_degeneracy_and_check_match_reference) {
    scene *fixture = generate_scene(CORRIDOR, 6, 1500, 8000, 8);
    fixture->problem.check = cal_view_from_matrix(identity);
    cal_result result = assert_matches_reference(&fixture->problem);
    assert_int_equal(result.loose_direction_count, 1);
    assert_false(result.report.axes[3].estimated);
    assert_int_equal(result.report.check.agreement, CAL_UNDECIDED);
    free_scene(fixture);
}

TEST(empty_targets_contribute_no_rows) {
    scene *fixture = generate_scene(ROOM, 6, 300, 1500, 4);
    const cal_view empty = {0};
    fixture->samples[0].target = empty;
    assert_in_range(assert_matches_reference(&fixture->problem).fit.row_count, 600, 3 * 300);
    fixture->samples[1].target = fixture->samples[4].target = empty;
    assert_int_equal(assert_matches_reference(&fixture->problem).report.verdict, CAL_INCONCLUSIVE);
    fixture->samples[2].target = fixture->samples[3].target = fixture->samples[5].target = empty;
    assert_int_equal(assert_matches_reference(&fixture->problem).fit.status, CAL_INSUFFICIENT);
    fixture->problem.sample_count = 0;
    assert_int_equal(assert_matches_reference(&fixture->problem).report.verdict, CAL_FAIL);
    free_scene(fixture);
}

typedef enum { ROW_MAJOR, COLUMN_MAJOR, PADDED_UNALIGNED, REVERSED, LAYOUT_COUNT } layout;

/* Copies a view into `*memory`, rounded to float32 so that every type holds the same numbers. */
static cal_view convert_view(cal_view source, int columns, cal_type type, layout order,
                             char **memory) {
    ptrdiff_t size = type == CAL_FLOAT32 ? sizeof(float) : sizeof(double);
    ptrdiff_t rows = (ptrdiff_t)source.rows;
    const ptrdiff_t strides[LAYOUT_COUNT][2] = {
        {columns * size, size}, {size, rows * size}, {9 * size + 1, 2 * size}, {-4 * size, size}};
    char *start = *memory + (order == REVERSED ? rows * 4 * size : order == PADDED_UNALIGNED);
    *memory += (rows + 1) * 80;
    for (ptrdiff_t i = 0; i < rows * columns; i++) {
        float value32 =
            (float)cal_view_get_element(&source, (size_t)(i / columns), (int)(i % columns));
        double value64 = value32;
        memcpy(start + i / columns * strides[order][0] + i % columns * strides[order][1],
               type == CAL_FLOAT32 ? (void *)&value32 : (void *)&value64, (size_t)size);
    }
    return (cal_view){start, type, source.rows, strides[order][0], strides[order][1]};
}

static cal_result evaluate_with_layout(const scene *fixture, cal_type type, layout order) {
    enum { BUFFER_BYTES = 1 << 20 };
    PB_AUTO char *memory = pb_allocate_zeroed(2, BUFFER_BYTES);
    char *next = memory;
    cal_sample samples[6];
    for (int i = 0; i < 6; i++) {
        samples[i].block = i;
        samples[i].pose = convert_view(fixture->samples[i].pose, 4, type, order, &next);
        samples[i].target = convert_view(fixture->samples[i].target, 3, type, order, &next);
        samples[i].map = convert_view(fixture->samples[i].map, 3, type, order, &next);
    }
    cal_problem problem = {
        samples, 6, convert_view(fixture->problem.initial, 4, type, order, &next), .groups = 4};
    memcpy(memory + BUFFER_BYTES, memory, BUFFER_BYTES);
    cal_result result = evaluate_problem(engine_under_test, &problem);
    assert_memory_equal(memory, memory + BUFFER_BYTES, BUFFER_BYTES);
    return result;
}

TEST(results_are_independent_of_memory_layout) {
    scene *fixture = generate_scene(ROOM, 6, 150, 900, 5);
    cal_result expected = evaluate_with_layout(fixture, CAL_FLOAT64, ROW_MAJOR);
    assert_true(expected.fit.row_count > 300);
    for (int i = 1; i < 2 * LAYOUT_COUNT; i++) {
        cal_result actual =
            evaluate_with_layout(fixture, (cal_type)(i / LAYOUT_COUNT), (layout)(i % LAYOUT_COUNT));
        assert_results_agree(&actual, &expected, 6, 0);
        cal_result_free(&actual);
    }
    cal_result_free(&expected);
    free_scene(fixture);
}

static void assert_refused_with(const scene *fixture, double *entry, double value,
                                const char *message) {
    double original = *entry;
    *entry = value;
    cal_result result;
    pb_error error;
    assert_false(cal_evaluate(engine_under_test, &fixture->problem, &result, &error));
    assert_int_equal(error.status, PB_INVALID_INPUT);
    assert_contains(error.text, message);
    cal_result_free(&result);
    *entry = original;
}

TEST(invalid_input_is_reported_and_backend_stays_usable) {
    scene *fixture = generate_scene(ROOM, 6, 150, 900, 6);
    assert_refused_with(fixture, &fixture->maps[2][77].y, NAN, "sample 2: map: row 77 is (");
    assert_refused_with(fixture, &fixture->targets[5][149].z, -INFINITY,
                        "sample 5: target: row 149");
    assert_refused_with(fixture, &fixture->maps[0][0].x, 1e300, "finite and within 1e+09 m");
    assert_refused_with(fixture, &fixture->poses[0][0][0], 0.989,
                        "sample 0: pose: its upper left 3x3 is not");
    assert_refused_with(fixture, &fixture->poses[0][2][2], -1, "but a reflection");
    assert_refused_with(fixture, &fixture->initial[3][0], 0.08, "initial transform: its last row");
    assert_refused_with(fixture, &fixture->initial[1][3], NAN, "its translation must be finite");
    assert_matches_reference(&fixture->problem);
    fixture->samples[3].map.rows = 9;
    assert_refused_with(fixture, &fixture->initial[3][3], 1,
                        "sample 3: map: it has 9 points, and needs 10");
    free_scene(fixture);
}

int run_conformance_tests(const char *name, cal_engine *engine) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_match_reference_after_small_and_large_updates),
        cmocka_unit_test(exact_tie_selects_lower_map_row),
        cmocka_unit_test(row_at_gate_distance_has_no_match),
        cmocka_unit_test(room_calibration_passes_and_is_deterministic),
        cmocka_unit_test(samples_of_unequal_size_match_reference),
        cmocka_unit_test(single_plane_leaves_three_axes_unobservable),
        cmocka_unit_test(corridor_degeneracy_and_check_match_reference),
        cmocka_unit_test(empty_targets_contribute_no_rows),
        cmocka_unit_test(results_are_independent_of_memory_layout),
        cmocka_unit_test(invalid_input_is_reported_and_backend_stays_usable),
    };
    engine_under_test = engine;
    reference_engine.state = cal_reference.create(1, nullptr);
    int failure_count = cmocka_run_group_tests_name(name, tests, nullptr, nullptr);
    cal_reference.destroy(reference_engine.state);
    engine->backend->destroy(engine->state);
    return failure_count;
}
