#include "kernels/calibration/fused/jobs.h"

PB_FN uint8_t get_row_flag(const cal_normal *normals, int32_t point_index) {
    if (point_index == CAL_NO_POINT)
        return 0;
    if (!normals[point_index].matched)
        return CAL_ROW_PENDING;
    return normals[point_index].planar ? CAL_ROW_VALID : 0;
}

/* First kernel of a pass: matches and flags each target point. */
PB_KERNEL fused_project(const cal_fused_job job) {
    int32_t row = pb_get_thread_index();
    if (row >= job.sample.target_count)
        return;
    cal_vec query = cal_transform(&job.pass.to_map, job.sample.targets[row]);
    cal_two_nearest two = cal_find_two_nearest(&job.sample.map, query);
    int32_t point_index = job.point_indices[row] = cal_apply_gate(two);
    job.flags[row] = cal_query_is_ambiguous(two, job.margin)
                         ? (uint8_t)CAL_ROW_UNCERTAIN
                         : get_row_flag(job.sample.normals, point_index);
}
