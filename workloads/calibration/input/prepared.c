#include "workloads/calibration/input/prepared.h"

#include "harness/base/text.h"
#include "kernels/calibration/index.h"
#include "workloads/calibration/rigid.h"

#include <assert.h>
#include <stdlib.h>

void cal_prepared_init(cal_prepared *prepared, size_t sample_count, const cal_rigid *initial) {
    prepared->samples = pb_allocate_zeroed(sample_count, sizeof *prepared->samples);
    prepared->arrays = pb_allocate_zeroed(sample_count, sizeof *prepared->arrays);
    cal_rigid_to_matrix(initial, prepared->initial);
    prepared->problem = (cal_problem){.samples = prepared->samples,
                                      .sample_count = sample_count,
                                      .initial = cal_view_from_matrix(prepared->initial)};
}

bool cal_prepared_allocate_sample(cal_prepared *prepared, size_t sample_index,
                                  const cal_rigid *pose, size_t target_rows, size_t map_rows,
                                  pb_error *error) {
    assert(sample_index < prepared->problem.sample_count);
    if (map_rows < CAL_NEIGHBOUR_COUNT || map_rows > CAL_POINT_LIMIT)
        return pb_fail_invalid_input(error,
                                     "sample %zu: its map has %zu points, and needs %d to %d",
                                     sample_index, map_rows, CAL_NEIGHBOUR_COUNT, CAL_POINT_LIMIT);
    cal_sample_arrays *arrays = &prepared->arrays[sample_index];
    cal_rigid_to_matrix(pose, arrays->pose);
    prepared->samples[sample_index] = (cal_sample){
        .block = (int64_t)sample_index,
        .pose = cal_view_from_matrix(arrays->pose),
        .target = cal_view_from_points(
            pb_reserve_buffer(&arrays->target, target_rows, sizeof(cal_vec)), target_rows),
        .map = cal_view_from_points(pb_reserve_buffer(&arrays->map, map_rows, sizeof(cal_vec)),
                                    map_rows),
    };
    if (!arrays->target.data || !arrays->map.data)
        return pb_fail_out_of_memory(error);
    return true;
}

void cal_prepared_free(cal_prepared *prepared) {
    for (size_t i = 0; i < prepared->problem.sample_count; i++) {
        free(prepared->arrays[i].target.data);
        free(prepared->arrays[i].map.data);
    }
    free(prepared->arrays);
    free(prepared->times);
    free(prepared->other_poses);
    free(prepared->samples);
}

cal_vec *cal_transform_scan(cal_view scan, const cal_rigid *pose, cal_vec *points) {
    const cal_rigid local_pose = *pose; /* a copy cannot alias `points` */
    for (size_t row = 0; row < scan.rows; row++)
        points[row] = cal_transform(&local_pose, cal_view_get_point(&scan, row));
    return points + scan.rows;
}

pb_digest cal_hash_points(const cal_view *packed) {
    return pb_compute_sha256(packed->data, packed->rows * sizeof(cal_vec));
}
