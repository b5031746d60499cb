#include "kernels/calibration/search.h"
#include "tests/unit/check.h"
#include "tests/unit/scenes.h"
#include "workloads/calibration/host/cloud.h"

#include <stdlib.h>

/* Returns the row that follows `previous` in (squared distance, row) order. */
static int32_t find_next_by_brute_force(const cal_vec *points, int32_t count, cal_vec query,
                                        int32_t previous) {
    double previous_squared = previous < 0 ? -1 : cal_squared_distance(query, points[previous]);
    double best_squared = INFINITY;
    int32_t best_row = -1;
    for (int32_t row = 0; row < count; row++) {
        double squared = cal_squared_distance(query, points[row]);
        if ((squared > previous_squared || (squared == previous_squared && row > previous)) &&
            squared < best_squared) {
            best_squared = squared;
            best_row = row;
        }
    }
    return best_row;
}

static void assert_query_matches_brute_force(const cal_index *index, const cal_vec *points,
                                             cal_vec query) {
    cal_nearest nearest;
    cal_reset_nearest(&nearest, CAL_MAX_NEAREST, INFINITY);
    cal_search_nearest(index, query, &nearest);
    assert_int_equal(nearest.found_count,
                     index->count < CAL_MAX_NEAREST ? index->count : CAL_MAX_NEAREST);
    int32_t row = -1;
    for (int k = 0; k < nearest.found_count; k++) {
        row = find_next_by_brute_force(points, index->count, query, row);
        assert_int_equal(index->points[nearest.point_indices[k]].row, row);
    }
    assert_int_equal(cal_find_match(index, query),
                     nearest.squared_distances[0] < 0.25 ? nearest.point_indices[0] : CAL_NO_POINT);
}

TEST(index_matches_brute_force_for_all_shapes_and_sizes) {
    const size_t sizes[] = {10, 11, 16, 17, 33, 300, 2500};
    cal_cloud cloud = {0};
    cal_random random = cal_create_generator(1);
    for (cloud_shape kind = 0; kind < SHAPE_COUNT; kind++)
        for (size_t i = 0; i < PB_COUNT(sizes); i++) {
            cal_vec *points = generate_cloud(kind, sizes[i], &random);
            cal_vec *queries = generate_cloud(kind, 40, &random);
            cal_view view = cal_view_from_points(points, sizes[i]);
            assert_true(cal_cloud_build_index(
                &cloud, &view, kind % 2 == i % 2 ? CAL_LEAF_SIZE : CAL_WIDE_LEAF_SIZE));
            for (size_t q = 0; q < 40; q++) {
                assert_query_matches_brute_force(&cloud.index, points, queries[q]);
                assert_query_matches_brute_force(&cloud.index, points, points[q * 61 % sizes[i]]);
            }
            free(points);
            free(queries);
        }
    cal_cloud_free(&cloud);
}

TEST(duplicate_points_occupy_one_leaf) {
    enum { COPIES = 100000 };
    cal_vec point = {1, 2, 3};
    cal_view view = {&point, CAL_FLOAT64, COPIES, 0, sizeof(double)};
    cal_cloud cloud = {0};
    assert_true(cal_cloud_build_index(&cloud, &view, CAL_LEAF_SIZE));
    int nonempty_leaf_count = 0;
    for (int32_t i = 0; i < cloud.node_count; i++)
        nonempty_leaf_count += cloud.index.nodes[i].count && isfinite(cloud.index.nodes[i].low[0]);
    assert_int_equal(nonempty_leaf_count, 1);
    assert_false(cal_estimate_normal(&cloud.index, COPIES - 1).planar);
    cal_cloud_free(&cloud);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(index_matches_brute_force_for_all_shapes_and_sizes),
        cmocka_unit_test(duplicate_points_occupy_one_leaf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
