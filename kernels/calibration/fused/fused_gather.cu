#include "kernels/calibration/fused/jobs.h"

/* Second kernel of a pass: computes the residual of each valid row. */
PB_KERNEL fused_gather(const cal_fused_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.count)
        return;
    int32_t row = job.rows[i];
    int32_t point_index = job.point_indices[row];
    job.matches[i] = cal_row_match{row, point_index};
    cal_vec query = cal_transform(&job.pass.to_map, job.sample.targets[row]);
    job.residuals[i] = cal_compute_residual(job.sample.normals[point_index].direction, query,
                                            job.sample.map.points[point_index].position);
}
