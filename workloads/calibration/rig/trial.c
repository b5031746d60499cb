#include "workloads/calibration/rig/trial.h"

#include "harness/base/text.h"
#include "workloads/calibration/rig/motion.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

constexpr double DAMPING = 1e-5; /* per row */
/* Correspondences alternate between iterations, so steps get no smaller than this. Both tolerances
 * are multiplied by the level's scale. */
constexpr double ANGLE_TOLERANCE = 2e-5;    /* rad */
constexpr double DISTANCE_TOLERANCE = 2e-4; /* m */
/* A step below this multiple of the tolerances is negligible, even without convergence. */
constexpr double NEGLIGIBLE_STEP_FACTOR = 10;
/* m: an offset equal to the clock uncertainty costs as much as this residual in every row. */
constexpr double PRIOR_DISTANCE = 1e-3;

/* If the target's clock is ahead, the true pose is earlier on the trajectory, so the terms are
 * negated. */
static void add_clock_terms(cal_trial *trial, const cal_level *level, const cal_part *part,
                            const cal_sums *sums) {
    double twist[CAL_AXIS_COUNT];
    cal_compute_velocity(level->dataset, part->scene->sample_index, trial->offset, twist);
    for (int i = 3; i < CAL_AXIS_COUNT; i++)
        twist[i] /= level->scale;
    double coupling[CAL_AXIS_COUNT] = {0};
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        for (int j = 0; j < CAL_AXIS_COUNT; j++)
            coupling[i] -= cal_get_system_entry(sums, i, j) * twist[j];
    /* Poses without times leave the sign of the velocity unknown, so it is chosen to add to the
     * coupling. */
    bool is_reversed =
        !level->dataset->problem->trajectory.data && cal_dot6(twist, trial->clock.coupling) > 0;
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        trial->clock.coupling[i] += is_reversed ? -coupling[i] : coupling[i];
        trial->clock.diagonal -= twist[i] * coupling[i];
        trial->clock.gradient -= twist[i] * cal_get_system_entry(sums, i, CAL_AXIS_COUNT);
    }
}

static bool uses_part(const cal_trial *trial, size_t part_index) {
    return trial->fit.status == CAL_RUNNING &&
           !(trial->excluded_parts && trial->excluded_parts[part_index]);
}

/* Weights `part_sums` in place, and sets the trial's outputs from them. */
static void accumulate_sums(cal_trial *trial, const cal_level *level, cal_sums *part_sums) {
    cal_fit *fit = &trial->fit;
    fit->sums = (cal_sums){{0}};
    fit->row_count = fit->sample_count = 0;
    trial->clock = (cal_clock_terms){0};
    double target_rows = 0;
    for (size_t i = 0; i < level->part_count; i++) {
        const cal_part *part = &level->parts[i];
        if (!uses_part(trial, i))
            continue;
        fit->sample_count++;
        fit->row_count += (int64_t)part_sums[i].at[CAL_SUM_ROWS];
        target_rows += part->weight * (double)part->rows;
        for (int k = 0; k < CAL_SUM_COUNT; k++)
            part_sums[i].at[k] *= part->weight;
        cal_add_sums(&fit->sums, &part_sums[i]);
        if (trial->models_clock)
            add_clock_terms(trial, level, part, &part_sums[i]);
    }
    trial->chi2 =
        fit->sums.at[CAL_SUM_SCORE] + CAL_SCORE_CAP * (target_rows - fit->sums.at[CAL_SUM_ROWS]);
    trial->target_rows = target_rows;
}

static bool run_round(cal_level *level, cal_trial *trials, size_t count, int output_flags,
                      pb_error *error) {
    PB_AUTO cal_sums *sums = pb_allocate_zeroed(count * level->part_count, sizeof *sums);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < level->part_count; i++)
            if (uses_part(&trials[k], i))
                cal_level_request_pass(level, i, &trials[k].fit.estimate, trials[k].offset,
                                       CAL_OUTPUT_SYSTEM | CAL_OUTPUT_SCORE |
                                           (k ? 0 : output_flags),
                                       &sums[k * level->part_count + i]);
    if (!cal_rounds_run(level->rounds, error))
        return false;
    for (size_t k = 0; k < count; k++)
        if (trials[k].fit.status == CAL_RUNNING)
            accumulate_sums(&trials[k], level, &sums[k * level->part_count]);
    return true;
}

bool cal_evaluate_trials(cal_level *level, cal_trial *trials, size_t count, int output_flags,
                         pb_error *error) {
    for (size_t k = 0; k < count; k++)
        trials[k].fit.status = CAL_RUNNING;
    return run_round(level, trials, count, output_flags, error);
}

/* Returns the trial's normal equations with the clock offset eliminated: the Schur complement.
 * `prior` is added to the offset's diagonal entry. */
static cal_sums eliminate_clock_offset(const cal_trial *trial, double prior) {
    const cal_clock_terms *clock = &trial->clock;
    cal_sums sums = trial->fit.sums;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        for (int j = i; j <= CAL_AXIS_COUNT; j++)
            sums.at[cal_get_system_sum_index(i, j)] -=
                clock->coupling[i] / (clock->diagonal + prior) *
                (j < CAL_AXIS_COUNT ? clock->coupling[j] : clock->gradient + prior * trial->offset);
    return sums;
}

/* Solves for the transform's `step`, and updates the trial's clock offset if that is fitted. */
static void solve_step(cal_trial *trial, const cal_level *level, double step[CAL_AXIS_COUNT]) {
    double rows = trial->fit.sums.at[CAL_SUM_ROWS];
    const cal_problem *problem = level->dataset->problem;
    if (!trial->models_clock || !cal_fits_clock(problem)) {
        cal_solve_step(&trial->fit.sums, DAMPING * rows, step);
        return;
    }
    double prior = rows * pow(PRIOR_DISTANCE / cal_get_clock_uncertainty(problem), 2);
    cal_sums reduced = eliminate_clock_offset(trial, prior);
    cal_solve_step(&reduced, DAMPING * rows, step);
    const cal_clock_terms *clock = &trial->clock;
    trial->offset -= (clock->gradient + prior * trial->offset + cal_dot6(clock->coupling, step)) /
                     (clock->diagonal + prior);
}

static cal_fit_status run_iteration(cal_trial *trial, const cal_level *level, int max_iterations) {
    cal_fit *fit = &trial->fit;
    fit->iterations++;
    if (fit->sums.at[CAL_SUM_ROWS] < CAL_MIN_ROWS)
        return CAL_INSUFFICIENT;
    double step[CAL_AXIS_COUNT];
    solve_step(trial, level, step);
    double relative_step_size =
        fmax(cal_length(cal_vector(step[0], step[1], step[2])) / ANGLE_TOLERANCE / level->scale,
             cal_length(cal_vector(step[3], step[4], step[5])) / DISTANCE_TOLERANCE);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        step[i] *= i < 3 ? 1 : level->scale;
    cal_rigid change = cal_rigid_from_step(step);
    fit->estimate = cal_compose_rigid(&change, &fit->estimate);
    fit->is_stationary = relative_step_size < NEGLIGIBLE_STEP_FACTOR;
    if (relative_step_size < 1)
        return CAL_CONVERGED;
    return fit->iterations < max_iterations ? CAL_RUNNING : CAL_MAX_ITERATIONS;
}

bool cal_fit_trials(cal_level *level, cal_trial *trials, size_t count, int max_iterations,
                    pb_error *error) {
    for (size_t k = 0; k < count; k++) {
        trials[k].fit.status = CAL_RUNNING;
        trials[k].fit.iterations = 0;
    }
    for (size_t running_count = count; running_count > 0;) {
        if (!run_round(level, trials, count, 0, error))
            return false;
        for (size_t k = 0; k < count; k++) {
            if (trials[k].fit.status != CAL_RUNNING)
                continue;
            trials[k].fit.status = run_iteration(&trials[k], level, max_iterations);
            running_count -= trials[k].fit.status != CAL_RUNNING;
        }
    }
    return true;
}
