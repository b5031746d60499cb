#include "workloads/calibration/fit.h"

#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

enum { MAX_ITERATIONS = 30 };

constexpr double STEP_DAMPING = 1e-9;
/* A fit has converged when its step is below both of these. */
constexpr double CONVERGED_ANGLE = 1e-6;    /* rad */
constexpr double CONVERGED_DISTANCE = 1e-5; /* m */
/* A fit is stationary when its step is below this multiple of both. */
constexpr double STATIONARY_FACTOR = 20;

/* Takes one Gauss-Newton step from fit->sums, and returns the fit's new status. */
static cal_fit_status apply_step(cal_fit *fit) {
    fit->iterations++;
    fit->row_count = (int64_t)fit->sums.at[CAL_SUM_ROWS];
    if (fit->row_count < CAL_MIN_ROWS)
        return CAL_INSUFFICIENT;
    double step[CAL_AXIS_COUNT];
    cal_solve_step(&fit->sums, STEP_DAMPING, step);
    cal_rigid change = cal_rigid_from_step(step);
    fit->estimate = cal_compose_rigid(&change, &fit->estimate);
    double angle = cal_length(cal_vector(step[0], step[1], step[2]));
    double distance = cal_length(cal_get_rigid_column(&change, 3));
    fit->is_stationary = angle < STATIONARY_FACTOR * CONVERGED_ANGLE &&
                         distance < STATIONARY_FACTOR * CONVERGED_DISTANCE;
    if (angle < CONVERGED_ANGLE && distance < CONVERGED_DISTANCE)
        return CAL_CONVERGED;
    return fit->iterations < MAX_ITERATIONS ? CAL_RUNNING : CAL_MAX_ITERATIONS;
}

void cal_start_fits(cal_fit_batch batch, const cal_rigid *start) {
    for (int i = 0; i < batch.count; i++)
        batch.fits[i] = (cal_fit){
            .status = batch.samples[i].count < CAL_MIN_SAMPLES ? CAL_INSUFFICIENT : CAL_RUNNING,
            .sample_count = (int64_t)batch.samples[i].count,
            .estimate = *start,
        };
}

bool cal_iterate_fits(cal_fit_batch batch, cal_rounds *rounds, pb_error *error) {
    cal_fit *fits = batch.fits;
    for (int i = 0; i < batch.count; i++)
        if (fits[i].status == CAL_RUNNING)
            cal_rounds_request_passes(rounds, batch.samples[i], &fits[i].estimate,
                                      CAL_OUTPUT_SYSTEM | batch.extra_output_flags, &fits[i].sums);
    if (!cal_rounds_run(rounds, error))
        return false;
    for (int i = 0; i < batch.count; i++)
        if (fits[i].status == CAL_RUNNING)
            fits[i].status = apply_step(&fits[i]);
    return true;
}

bool cal_finish_fits(cal_fit_batch batch, cal_rounds *rounds, pb_error *error) {
    for (bool running = true; running;) {
        if (!cal_iterate_fits(batch, rounds, error))
            return false;
        running = false;
        for (int i = 0; i < batch.count; i++)
            running |= batch.fits[i].status == CAL_RUNNING;
    }
    return true;
}
