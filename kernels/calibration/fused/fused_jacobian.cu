#include "kernels/calibration/fused/jobs.h"

/* Third kernel of a pass: computes the equation of each valid row, and its weighted copy. */
PB_KERNEL fused_jacobian(const cal_fused_job job) {
    int32_t i = pb_get_thread_index();
    if (i >= job.count)
        return;
    cal_row_match match = job.matches[i];
    cal_equation equation =
        cal_linearise(&job.pass, job.sample.targets[match.row],
                      job.sample.normals[match.point_index].direction, job.residuals[i]);
    job.equations[i] = equation;
    job.weighted[i] = cal_apply_weight(equation, cal_compute_huber_weight(job.residuals[i]));
}
