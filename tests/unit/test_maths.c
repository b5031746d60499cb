#include "harness/base/select.h"
#include "kernels/calibration/normal.h"
#include "tests/unit/check.h"
#include "workloads/calibration/input/noise.h"
#include "workloads/calibration/median.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

#include <stdlib.h>

static cal_vec generate_vector(cal_random *random, double size) {
    double x = cal_draw_uniform(random, -size, size);
    double y = cal_draw_uniform(random, -size, size);
    return cal_vector(x, y, cal_draw_uniform(random, -size, size));
}

TEST(random_generator_matches_numpy) {
    cal_random random = cal_create_published_generator();
    assert_int_equal(cal_draw_bits(&random), 0x9c4f02817a6aee7bU);
    random = cal_create_published_generator();
    assert_near(cal_draw_normal(&random), 1.328350430127939, 1e-13);
    assert_near(cal_draw_normal(&random), -0.28623132046114125, 1e-13);
    for (int i = 2; i < 999999; i++)
        cal_draw_normal(&random);
    assert_near(cal_draw_normal(&random), -1.037796145420087, 1e-13);
}

static cal_symmetric make_symmetric_matrix(const cal_rigid *axes, const double values[3]) {
    cal_symmetric a = {0};
    for (int i = 0; i < 3; i++) {
        cal_vec v = cal_get_rigid_column(axes, i);
        cal_vec w = cal_scale(v, values[i]);
        a = (cal_symmetric){a.xx + v.x * w.x, a.xy + v.x * w.y, a.xz + v.x * w.z,
                            a.yy + v.y * w.y, a.yz + v.y * w.z, a.zz + v.z * w.z};
    }
    return a;
}

TEST(eigensolver_is_accurate_near_repeated_eigenvalues) {
    const double spectra[][3] = {{0.1, 0.5, 1}, {0, 1, 1}, {1e-9, 1e-8, 1}, {0, 0, 1},
                                 {1, 1, 1},     {0, 0, 0}, {0, 0.5, 1},     {0.2, 1 - 1e-12, 1}};
    cal_random random = cal_create_generator(2);
    for (size_t trial = 0; trial < 4000; trial++) {
        const double *values = spectra[trial % 8];
        cal_rigid axes = cal_rigid_from_rotation_vector(generate_vector(&random, trial < 8 ? 0 : 2),
                                                        (cal_vec){0});
        cal_plane plane = cal_solve_eigensystem(make_symmetric_matrix(&axes, values));
        assert_near(plane.smallest, values[0], 1e-14);
        assert_near(plane.middle, values[1], 1e-14);
        assert_near(plane.largest, values[2], 1e-14);
        assert_near(cal_length(plane.normal), 1, 1e-14);
        double sine = cal_length(cal_cross(plane.normal, cal_get_rigid_column(&axes, 0)));
        assert_near(sine * (values[1] - values[0]), 0, 1e-14);
    }
}

TEST(rotation_logarithm_inverts_exponential_up_to_pi) {
    cal_random random = cal_create_generator(3);
    const double angles[] = {0, 1e-12, 1e-5, 1, 3, M_PI - 1e-9};
    for (size_t trial = 0; trial < 600; trial++) {
        cal_vec axis = generate_vector(&random, 1);
        cal_vec rotation_vector = cal_scale(axis, angles[trial % 6] / cal_length(axis));
        cal_rigid base = cal_rigid_from_rotation_vector(generate_vector(&random, 2), axis);
        cal_rigid change = cal_rigid_from_rotation_vector(rotation_vector, axis);
        cal_rigid rotated = cal_compose_rigid(&change, &base);
        assert_near(cal_length(cal_subtract(cal_compute_rotation_between(&rotated, &base),
                                            rotation_vector)),
                    0, 1e-13);
    }
}

TEST(euler_angles_round_trip_at_gimbal_lock) {
    const cal_vec cases[] = {{0.1, -0.2, 0.3}, {-3, 1.5, 2}, {0.4, M_PI_2, 1}, {0.4, -M_PI_2, 1}};
    for (size_t i = 0; i < 4; i++) {
        cal_rigid rotation = cal_rigid_from_euler(cases[i], (cal_vec){0});
        cal_rigid round_trip = cal_rigid_from_euler(cal_rigid_to_euler(&rotation), (cal_vec){0});
        assert_near(cal_length(cal_compute_rotation_between(&rotation, &round_trip)), 0, 1e-12);
        assert_near(cal_rigid_to_euler(&rotation).y, cases[i].y, 1e-12);
    }
}

TEST(step_and_inverse_solve_normal_equations) {
    cal_random random = cal_create_generator(4);
    cal_pass pass = {.output_flags = CAL_OUTPUT_SYSTEM};
    pass.estimate = pass.pose = cal_rigid_from_step((double[6]){0});
    cal_sums sums = {{0}};
    for (int row = 0; row < 50; row++) {
        cal_vec point = generate_vector(&random, 5);
        cal_add_row(sums.at, 1, &pass, point, generate_vector(&random, 1), point.x / 50);
    }
    double step[CAL_AXIS_COUNT], inverse[CAL_AXIS_COUNT][CAL_AXIS_COUNT];
    cal_solve_step(&sums, 0, step);
    cal_invert_hessian(&sums, 0, inverse);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        double gradient = sums.at[cal_get_system_sum_index(i, CAL_AXIS_COUNT)];
        double diagonal = 0;
        for (int j = 0; j < CAL_AXIS_COUNT; j++) {
            double entry = cal_get_system_entry(&sums, i, j);
            gradient += entry * step[j];
            diagonal += entry * inverse[j][i];
        }
        assert_near(gradient, 0, 1e-12);
        assert_near(diagonal, 1, 1e-12);
    }
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

TEST(median_matches_sorted_reference) {
    cal_random random = cal_create_generator(5);
    double values[200], sorted[200];
    assert_true(isnan(pb_compute_median(values, 0)));
    for (size_t count = 1; count <= 200; count++) {
        for (size_t i = 0; i < count; i++)
            values[i] = sorted[i] = floor(cal_draw_uniform(&random, 0, count % 3 ? 1000 : 4));
        qsort(sorted, count, sizeof *sorted, compare_doubles);
        assert_near(pb_compute_median(values, count),
                    (sorted[(count - 1) / 2] + sorted[count / 2]) / 2, 0);
    }
}

/* The sizes range from below the first bin to beyond the last, and include zeros and duplicates. */
TEST(middle_bins_contain_median) {
    cal_random random = cal_create_generator(6);
    for (size_t count = 0; count <= 200; count++) {
        double sizes[200], selected[200];
        uint32_t counts[1 + CAL_BIN_COUNT] = {0};
        for (size_t i = 0; i < count; i++) {
            double size = exp2(cal_draw_uniform(&random, count % 2 ? -40 : -3, 3));
            sizes[i] = count % 3 ? size : floor(size);
            counts[1 + cal_get_residual_bin(sizes[i])]++;
        }
        cal_median_bins middle = cal_find_median_bins(counts + 1);
        size_t selected_count = 0;
        for (size_t i = 0; i < count; i++)
            if (cal_get_residual_bin(sizes[i]) >= middle.low_bin &&
                cal_get_residual_bin(sizes[i]) <= middle.high_bin)
                selected[selected_count++] = sizes[i];
        assert_int_equal(selected_count, middle.candidate_count);
        if (count)
            assert_near(cal_select_median(middle, selected), pb_compute_median(sizes, count), 0);
        else
            assert_true(isnan(cal_select_median(middle, selected)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_generator_matches_numpy),
        cmocka_unit_test(eigensolver_is_accurate_near_repeated_eigenvalues),
        cmocka_unit_test(rotation_logarithm_inverts_exponential_up_to_pi),
        cmocka_unit_test(euler_angles_round_trip_at_gimbal_lock),
        cmocka_unit_test(step_and_inverse_solve_normal_equations),
        cmocka_unit_test(median_matches_sorted_reference),
        cmocka_unit_test(middle_bins_contain_median),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
