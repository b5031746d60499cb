/* Calibrates a rig: downsamples the clouds, searches for a starting point, fits, and evaluates the
 * fit. */
#include "harness/base/text.h"
#include "workloads/calibration/rig/evidence.h"
#include "workloads/calibration/rig/motion.h"

enum { MAX_FIT_ITERATIONS = 50 };

static bool fit_and_evaluate(cal_level *level, cal_rig_diagnostics *diagnostics, pb_error *error) {
    const cal_dataset *dataset = level->dataset;
    cal_result *result = level->result;
    cal_rig_solutions solutions;
    cal_rounds_set_stage(level->rounds, "fit");
    if (!cal_search_solutions(level, &solutions, error))
        return false;
    cal_level_options full_resolution = {
        .scale = 1, .sector_transform = cal_needs_sectors(dataset) ? &solutions.best : nullptr};
    cal_trial fitted = {.fit.estimate = solutions.best,
                        .offset = solutions.offset,
                        .models_clock = !dataset->problem->clocks_agree};
    if (!cal_level_load(level, full_resolution, error) ||
        !cal_fit_trials(level, &fitted, 1, MAX_FIT_ITERATIONS, error))
        return false;
    cal_set_fit(result, &fitted.fit);
    if (!result->report.has_transform)
        return true;
    return cal_gather_evidence(level, &fitted, &solutions, diagnostics, error);
}

bool cal_calibrate_rig(cal_engine *engine, const cal_problem *problem, cal_result *result,
                       pb_error *error) {
    *result =
        (cal_result){.fit.status = CAL_INSUFFICIENT, .holdout_median = NAN, .holdout_chi2 = NAN};
    PB_AUTO cal_transforms *transforms = cal_validate_problem(problem, error);
    if (!transforms)
        return false;
    result->work = pb_allocate_zeroed(problem->sample_count, sizeof *result->work);
    cal_dataset dataset = {.problem = problem, .transforms = transforms};
    cal_rig_diagnostics diagnostics = {0};
    if (!cal_report_progress(engine, "index", 0, error))
        return false;
    bool ok = cal_dataset_open(&dataset, engine->thread_count, error);
    result->report.places = dataset.location_count;
    if (ok && dataset.scene_count) {
        cal_level level = cal_level_open(&dataset, engine, result);
        ok = fit_and_evaluate(&level, &diagnostics, error);
        cal_level_close(&level);
    }
    if (ok)
        cal_apply_rig_policy(result, &dataset, &diagnostics);
    cal_dataset_close(&dataset);
    return ok;
}
