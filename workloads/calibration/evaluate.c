/* The benchmark's method: fit the training samples, then collect evidence for or against the
 * estimate. */
#include "harness/base/text.h"
#include "workloads/calibration/axes.h"
#include "workloads/calibration/fit.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/probe.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/split.h"
#include "workloads/calibration/validate.h"

typedef struct {
    cal_engine *engine;
    const cal_problem *problem;
    cal_result *result;
    const cal_transforms *transforms;
    cal_rounds *rounds;
    cal_split split;
} evaluation;

static bool load_samples(evaluation *self, pb_error *error) {
    size_t count = self->problem->sample_count;
    const cal_sample_list *train = &self->split.train;
    PB_AUTO int32_t *order = pb_allocate_zeroed(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] =
            i < train->count ? train->indices[i] : self->split.holdout.indices[i - train->count];
    const cal_engine *engine = self->engine;
    if (!cal_report_progress(engine, "index", 0, error))
        return false;
    if (count == 0)
        return true;
    return engine->backend->load(engine->state, self->problem->samples, order, count, error);
}

static bool compute_median(evaluation *self, cal_sample_list samples, double *median,
                           pb_error *error) {
    *median = NAN;
    if (samples.count == 0)
        return true;
    return self->engine->backend->compute_median(self->engine->state, samples.indices,
                                                 samples.count, median, error);
}

/* `sums` are over the held-out samples. Each row without a residual adds the maximum score. */
static double compute_holdout_chi2(const evaluation *self, const cal_sums *sums) {
    double target_rows = 0;
    for (size_t i = 0; i < self->split.holdout.count; i++)
        target_rows += (double)self->problem->samples[self->split.holdout.indices[i]].target.rows;
    return sums->at[CAL_SUM_SCORE] + CAL_SCORE_CAP * (target_rows - sums->at[CAL_SUM_ROWS]);
}

static void compute_deviations(cal_result *result, const cal_probes *probes) {
    cal_matrix loose;
    double holdout_step[1][CAL_AXIS_COUNT];
    cal_init_axes(result);
    result->loose_direction_count = cal_find_loose_directions(probes, &loose);
    cal_evaluate_probes(result, probes);
    cal_compute_holdout_step(probes, *holdout_step);
    cal_add_jackknife(result, result->refits, result->refit_count);
    cal_add_drift(result, &loose, 1, holdout_step, 1);
}

typedef struct {
    cal_sums holdout, train, controls[CAL_AXIS_COUNT], check;
    cal_probes probes;
} evidence_sums;

/* Also requests the probes that have the same transform as a score, which a back end can merge
 * into the same pass. */
static void request_scores(evaluation *self, evidence_sums *evidence) {
    cal_sample_list holdout = self->split.holdout;
    const cal_rigid *estimate = &self->result->fit.estimate;
    cal_rounds_request_passes(self->rounds, holdout, estimate,
                              CAL_OUTPUT_SCORE | CAL_OUTPUT_RESIDUALS, &evidence->holdout);
    cal_rounds_request_probes(self->rounds, holdout, estimate, &evidence->probes.unperturbed);
    for (int axis = 0; axis < CAL_AXIS_COUNT; axis++) {
        cal_rigid control = cal_make_control(estimate, axis);
        cal_rounds_request_passes(self->rounds, holdout, &control, CAL_OUTPUT_SCORE,
                                  &evidence->controls[axis]);
        if (axis >= 3)
            cal_rounds_request_probes(self->rounds, holdout, &control,
                                      &evidence->probes.perturbed[axis]);
    }
    cal_rounds_request_passes(self->rounds, self->split.train, estimate, CAL_OUTPUT_RESIDUALS,
                              &evidence->train);
}

/* These run one round after request_scores; see cal_rounds_request_probes. */
static void request_remaining_probes(evaluation *self, evidence_sums *evidence) {
    for (int axis = 0; axis < 3; axis++) {
        cal_rigid rotated = cal_perturb_axis(&self->result->fit.estimate, axis,
                                             evidence->probes.perturbation_sizes[axis]);
        cal_rounds_request_probes(self->rounds, self->split.holdout, &rotated,
                                  &evidence->probes.perturbed[axis]);
    }
    if (self->problem->check.data)
        cal_rounds_request_probes(self->rounds, self->split.holdout, &self->transforms->check,
                                  &evidence->check);
}

static void record_scores(evaluation *self, const evidence_sums *evidence) {
    cal_result *result = self->result;
    result->holdout_rows = (int64_t)evidence->holdout.at[CAL_SUM_ROWS];
    result->holdout_chi2 = compute_holdout_chi2(self, &evidence->holdout);
    for (int axis = 0; axis < CAL_AXIS_COUNT; axis++)
        result->report.axes[axis].control_delta_chi2 =
            compute_holdout_chi2(self, &evidence->controls[axis]) - result->holdout_chi2;
    if (self->problem->check.data)
        cal_set_check(result, &self->transforms->check,
                      compute_holdout_chi2(self, &evidence->check) - result->holdout_chi2);
}

/* The scores and the probes share the rounds of the first two iterations of the refits. */
static bool collect_evidence(evaluation *self, pb_error *error) {
    cal_result *result = self->result;
    double fit_median;
    if (!compute_median(self, self->split.train, &fit_median, error))
        return false;
    cal_set_noise(result, fit_median);
    cal_rounds_set_sigma(self->rounds, result->report.sigma);

    evidence_sums evidence = {.probes.sigma = result->report.sigma};
    cal_set_perturbation_sizes(&evidence.probes, &result->fit.sums);
    result->refit_count = self->split.refit_count;
    cal_fit_batch refits = {
        .samples = self->split.refits, .fits = result->refits, .count = result->refit_count};
    cal_start_fits(refits, &result->fit.estimate);
    cal_rounds_set_stage(self->rounds, "evidence");
    request_scores(self, &evidence);
    if (!cal_iterate_fits(refits, self->rounds, error))
        return false;
    request_remaining_probes(self, &evidence);
    if (!cal_finish_fits(refits, self->rounds, error))
        return false;
    record_scores(self, &evidence);
    compute_deviations(result, &evidence.probes);
    if (!compute_median(self, self->split.holdout, &result->holdout_median, error))
        return false;
    return compute_median(self, self->split.train, &result->train_median, error);
}

static bool run_evaluation(evaluation *self, pb_error *error) {
    cal_result *result = self->result;
    for (size_t i = 0; i < self->split.holdout.count; i++)
        result->work[self->split.holdout.indices[i]].held_out = true;
    cal_rounds_set_stage(self->rounds, "fit");
    cal_fit fit;
    cal_fit_batch batch = {.samples = &self->split.train,
                           .fits = &fit,
                           .count = 1,
                           .extra_output_flags = CAL_OUTPUT_RESIDUALS};
    cal_start_fits(batch, &self->transforms->initial);
    if (!cal_finish_fits(batch, self->rounds, error))
        return false;
    for (size_t i = 0; i < self->problem->sample_count; i++)
        result->matched_points += result->work[i].normal_rows;
    cal_set_fit(result, &fit);
    if (result->report.has_transform && !collect_evidence(self, error))
        return false;
    for (size_t i = 0; i < self->problem->sample_count; i++) {
        const cal_sample *sample = &self->problem->samples[i];
        result->work[i].query_rows = result->work[i].passes * (int64_t)sample->target.rows;
        cal_count_indexed_rows(result, sample);
    }
    cal_apply_policy(result);
    return true;
}

bool cal_evaluate(cal_engine *engine, const cal_problem *problem, cal_result *result,
                  pb_error *error) {
    *result = (cal_result){0};
    PB_AUTO cal_transforms *transforms = cal_validate_problem(problem, error);
    if (!transforms || !cal_check_point_density(problem, error))
        return false;
    result->work = pb_allocate_zeroed(problem->sample_count, sizeof *result->work);
    evaluation self = {
        .engine = engine,
        .problem = problem,
        .result = result,
        .transforms = transforms,
        .rounds = cal_rounds_open(engine, transforms->poses, result->work, problem->sample_count),
        .split = cal_split_blocks(problem),
    };
    bool ok = load_samples(&self, error) && run_evaluation(&self, error);
    cal_split_free(&self.split);
    cal_rounds_close(self.rounds);
    return ok;
}
