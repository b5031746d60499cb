#include "workloads/calibration/rig/evidence.h"

#include "harness/base/text.h"
#include "workloads/calibration/axes.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/rig/deviations.h"
#include "workloads/calibration/rig/loose.h"

constexpr double MAX_SIGMA = 0.1; /* m: a larger sigma is a misfit */
/* A sample is an outlier if its median residual exceeds the overall median by this factor. */
constexpr double OUTLIER_MEDIAN_FACTOR = 3;

enum { MAX_REFIT_ITERATIONS = 12 };

static bool compute_median_residual(cal_level *level, size_t first, size_t count, double *median,
                                    pb_error *error) {
    PB_AUTO int32_t *parts = pb_allocate_zeroed(count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        parts[i] = (int32_t)(first + i);
    return level->engine->backend->compute_median(level->engine->state, parts, count, median,
                                                  error);
}

/* Sets sigma and the analytic deviations, and finds the worst outlier sample, if any. */
static bool analyse_residuals(cal_level *level, cal_trial trial, cal_rig_diagnostics *diagnostics,
                              pb_error *error) {
    cal_result *result = level->result;
    if (!cal_evaluate_trials(level, &trial, 1, CAL_OUTPUT_RESIDUALS, error) ||
        !compute_median_residual(level, 0, level->part_count, &result->train_median, error))
        return false;
    cal_set_noise(result, result->train_median);
    cal_init_axes(result);
    cal_rounds_set_sigma(level->rounds, result->report.sigma);
    size_t sector_count = level->part_count / level->dataset->scene_count;
    double max_median = fmax(OUTLIER_MEDIAN_FACTOR * result->train_median, CAL_HUBER);
    for (size_t first = 0; first < level->part_count; first += sector_count) {
        double median;
        if (!compute_median_residual(level, first, sector_count, &median, error))
            return false;
        if (median > max_median) {
            max_median = median;
            diagnostics->has_outlier_sample = true;
            diagnostics->outlier_sample = level->parts[first].scene->sample_index;
        }
    }
    return true;
}

/* Evaluates the estimate, its perturbation along each axis by the control's size and by the
 * probe's, and the problem's transform to check. */
static bool evaluate_perturbations(cal_level *level, const cal_trial *fitted, cal_probes *probes,
                                   pb_error *error) {
    enum {
        UNPERTURBED,
        CONTROLS,
        ROTATIONS = CONTROLS + CAL_AXIS_COUNT,
        CHECK = ROTATIONS + 3,
        TRIALS
    };
    cal_result *result = level->result;
    const cal_rigid *estimate = &fitted->fit.estimate;
    *probes = (cal_probes){.sigma = result->report.sigma};
    cal_set_perturbation_sizes(probes, &fitted->fit.sums);
    cal_trial trials[TRIALS];
    for (int i = 0; i < TRIALS; i++)
        trials[i] = (cal_trial){.fit.estimate = *estimate, .offset = fitted->offset};
    for (int axis = 0; axis < CAL_AXIS_COUNT; axis++)
        trials[CONTROLS + axis].fit.estimate = cal_make_control(estimate, axis);
    for (int axis = 0; axis < 3; axis++)
        trials[ROTATIONS + axis].fit.estimate =
            cal_perturb_axis(estimate, axis, probes->perturbation_sizes[axis]);
    bool has_check = level->dataset->problem->check.data;
    trials[CHECK].fit.estimate = level->dataset->transforms->check;
    if (!cal_evaluate_trials(level, trials, CHECK + has_check, 0, error))
        return false;
    probes->unperturbed = trials[UNPERTURBED].fit.sums;
    for (int axis = 0; axis < CAL_AXIS_COUNT; axis++) {
        probes->perturbed[axis] = trials[(axis < 3 ? ROTATIONS : CONTROLS) + axis].fit.sums;
        result->report.axes[axis].control_delta_chi2 =
            trials[CONTROLS + axis].chi2 - trials[UNPERTURBED].chi2;
    }
    if (has_check)
        cal_set_check(result, &trials[CHECK].fit.estimate,
                      trials[CHECK].chi2 - trials[UNPERTURBED].chi2);
    return true;
}

/* The unit that a jackknife leaves out: consecutive locations, consecutive scenes, or one sector of
 * every target. */
typedef enum { BY_LOCATION, BY_SCENE, BY_SECTOR, UNIT_COUNT } jackknife_unit;

/* Returns 0 if the jackknife over `unit` does not apply to `dataset`. */
static int count_groups(const cal_dataset *dataset, jackknife_unit unit) {
    int location_count = dataset->location_count, scene_count = (int)dataset->scene_count;
    if (unit == BY_SECTOR)
        return cal_needs_sectors(dataset) ? CAL_SECTORS : 0;
    if (unit == BY_SCENE) {
        if (location_count >= CAL_SUFFICIENT_LOCATIONS || scene_count == location_count)
            return 0;
        return scene_count < CAL_SECTORS ? scene_count : CAL_SECTORS;
    }
    if (location_count < 2)
        return 0;
    int requested = dataset->problem->groups > 1 ? dataset->problem->groups : CAL_DEFAULT_GROUPS;
    return location_count < requested ? location_count : requested;
}

static int get_group_index(const cal_dataset *dataset, const cal_part *part, jackknife_unit unit,
                           int group_count) {
    if (unit == BY_SCENE)
        return (int)(part->scene - dataset->scenes) * group_count / (int)dataset->scene_count;
    return unit == BY_SECTOR ? part->sector
                             : part->scene->location * group_count / dataset->location_count;
}

static bool refit_without_each_group(cal_level *level, const cal_trial *fitted, jackknife_unit unit,
                                     int group_count, cal_trial *trials, pb_error *error) {
    PB_AUTO bool *excluded_parts =
        pb_allocate_zeroed((size_t)group_count * level->part_count, sizeof *excluded_parts);
    for (int group = 0; group < group_count; group++) {
        bool *excluded = &excluded_parts[(size_t)group * level->part_count];
        for (size_t i = 0; i < level->part_count; i++)
            excluded[i] =
                group == get_group_index(level->dataset, &level->parts[i], unit, group_count);
        trials[group] = *fitted;
        trials[group].excluded_parts = excluded;
    }
    return cal_fit_trials(level, trials, (size_t)group_count, MAX_REFIT_ITERATIONS, error);
}

static bool run_jackknives(cal_level *level, const cal_trial *fitted, pb_error *error) {
    cal_result *result = level->result;
    PB_AUTO cal_trial *trials = pb_allocate_zeroed(CAL_MAX_GROUPS, sizeof *trials);
    for (jackknife_unit unit = BY_LOCATION; unit < UNIT_COUNT; unit++) {
        int count = count_groups(level->dataset, unit);
        if (!refit_without_each_group(level, fitted, unit, count, trials, error))
            return false;
        double offsets[CAL_MAX_GROUPS];
        cal_fit *refits = result->refits + result->refit_count;
        for (int i = 0; i < count; i++) {
            refits[i] = trials[i].fit;
            offsets[i] = trials[i].offset;
        }
        result->refit_count += count;
        cal_add_jackknife(result, refits, count);
        result->report.clock.deviation =
            fmax(result->report.clock.deviation, cal_compute_jackknife_std(offsets, count));
    }
    return true;
}

bool cal_gather_evidence(cal_level *level, const cal_trial *fitted,
                         const cal_rig_solutions *solutions, cal_rig_diagnostics *diagnostics,
                         pb_error *error) {
    cal_result *result = level->result;
    cal_probes probes;
    cal_matrix loose;
    cal_rounds_set_stage(level->rounds, "evidence");
    if (!analyse_residuals(level, *fitted, diagnostics, error) ||
        !evaluate_perturbations(level, fitted, &probes, error) ||
        !cal_find_rig_loose_directions(level, fitted, &probes, &loose, error) ||
        !run_jackknives(level, fitted, error))
        return false;
    cal_evaluate_probes(result, &probes);
    result->misfit |= result->report.sigma > MAX_SIGMA;
    cal_add_rig_drift(result, level->dataset, fitted, &loose, diagnostics);
    cal_check_guess_distance(result, level->dataset, diagnostics);
    cal_add_ambiguity_drift(result, solutions, diagnostics);
    return true;
}
