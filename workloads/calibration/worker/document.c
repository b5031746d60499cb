#include "workloads/calibration/worker/document.h"

#include "harness/base/text.h"
#include "workloads/calibration/input/pose.h"
#include "workloads/calibration/worker/published.h"

static const char *const fit_status_names[] = {[CAL_CONVERGED] = "converged",
                                               [CAL_MAX_ITERATIONS] = "max_iterations",
                                               [CAL_INSUFFICIENT] = "insufficient_samples"};
static const char *const verdict_names[] = {[CAL_PASS] = "pass",
                                            [CAL_WARN] = "warn",
                                            [CAL_INCONCLUSIVE] = "inconclusive",
                                            [CAL_FAIL] = "fail"};

static const char *const agreement_names[] = {
    [CAL_AGREES] = "agrees", [CAL_DIFFERS] = "differs", [CAL_UNDECIDED] = "undecided"};

static json_t *encode_axis(const cal_axis *axis, int i) {
    return json_pack(
        "{ss ss so so so so so ss so sb}", "name", cal_axis_names[i], "unit", i < 3 ? "deg" : "m",
        "value", pb_json_encode_real(axis->value), "std_analytic",
        pb_json_encode_real(axis->std_analytic), "std_jackknife",
        pb_json_encode_real(axis->std_jackknife), "std_drift", pb_json_encode_real(axis->std_drift),
        "std_reported", pb_json_encode_real(axis->std_reported), "status",
        axis->estimated ? "estimated" : "unobservable", "control_delta_chi2",
        pb_json_encode_real(axis->control_delta_chi2), "control_detected", axis->control_detected);
}

static json_t *encode_check(const cal_check *check) {
    if (check->agreement == CAL_UNCHECKED)
        return json_null();
    return json_pack("{ss so so}", "status", agreement_names[check->agreement], "difference",
                     cal_encode_json_numbers(check->difference, CAL_AXIS_COUNT), "delta_chi2",
                     pb_json_encode_real(check->delta_chi2));
}

static json_t *encode_clock(const cal_clock *clock) {
    if (!clock->fitted)
        return json_null();
    return json_pack("{so so}", "offset_s", pb_json_encode_real(clock->offset), "std_s",
                     pb_json_encode_real(clock->deviation));
}

/* Without a transform, the same keys are added, with null or empty values. */
static void add_estimate(json_t *document, const cal_result *result) {
    const cal_report *report = &result->report;
    json_t *estimate = json_pack(
        "{so so so so so so so si so}", "sigma_m", pb_json_encode_real(report->sigma), "transform",
        cal_encode_json_matrix((const double *)report->transform, 4, 4), "quaternion_xyzw",
        cal_encode_json_numbers(report->quaternion_xyzw, 4), "covariance",
        cal_encode_json_matrix((const double *)report->covariance, CAL_AXIS_COUNT, CAL_AXIS_COUNT),
        "train_median_m", pb_json_encode_real(result->train_median), "holdout_median_m",
        pb_json_encode_real(result->holdout_median), "holdout_chi2",
        pb_json_encode_real(result->holdout_chi2), "loose_directions",
        result->loose_direction_count, "check", encode_check(&report->check));
    const char *key;
    json_t *value;
    json_object_foreach (estimate, key, value)
        json_object_set(document, key, report->has_transform ? value : json_null());
    json_decref(estimate);
    json_t *axes = json_array();
    for (int i = 0; report->has_transform && i < CAL_AXIS_COUNT; i++)
        json_array_append_new(axes, encode_axis(&report->axes[i], i));
    json_object_update_new(document, json_pack("{sI so}", "holdout_correspondences",
                                               (json_int_t)result->holdout_rows, "dofs", axes));
}

static void add_jackknife(json_t *document, const cal_result *result) {
    json_t *iterations = json_array();
    json_t *refits = json_array();
    for (int i = 0; i < result->refit_count; i++) {
        const cal_fit *refit = &result->refits[i];
        json_array_append_new(iterations, json_integer(refit->iterations));
        json_array_append_new(
            refits, json_pack("{ss si sI}", "status", fit_status_names[refit->status], "iterations",
                              refit->iterations, "samples", (json_int_t)refit->sample_count));
    }
    json_object_set_new(document, "jackknife_iterations", iterations);
    json_object_set_new(document, "refits", refits);
}

static json_t *encode_work(const cal_sample *sample, const cal_work_counters *work) {
    return json_pack(
        "{sI sI sI sI sI sI sI sI}", "map_rows", (json_int_t)sample->map.rows, "target_rows",
        (json_int_t)sample->target.rows, "passes", (json_int_t)work->passes, "query_rows",
        (json_int_t)work->query_rows, "normal_rows", (json_int_t)work->normal_rows, "residual_rows",
        (json_int_t)work->residual_rows, "jacobian_passes", (json_int_t)work->jacobian_passes,
        "jacobian_rows", (json_int_t)work->jacobian_rows);
}

static void add_samples(json_t *document, const cal_result *result, const cal_prepared *prepared) {
    json_t *samples = json_array();
    json_t *total = json_object();
    /* One digest of the training samples, and one of the held-out samples. */
    pb_hasher *hashers[2] = {pb_hasher_start(), pb_hasher_start()};
    for (size_t i = 0; i < prepared->problem.sample_count; i++) {
        const cal_sample *sample = &prepared->samples[i];
        const cal_sample_arrays *arrays = &prepared->arrays[i];
        bool held_out = result->work[i].held_out;
        json_t *work = encode_work(sample, &result->work[i]);
        const char *key;
        json_t *count;
        json_object_foreach (work, key, count)
            json_object_set_new(
                total, key,
                json_integer(pb_json_get_integer(total, key) + json_integer_value(count)));
        json_array_append_new(
            samples, json_pack("{sI sb ss ss so}", "block", (json_int_t)sample->block, "held_out",
                               held_out, "target_sha256", arrays->target_digest.hex, "map_sha256",
                               arrays->map_digest.hex, "work", work));
        pb_hasher_add(hashers[held_out], &sample->block, sizeof sample->block);
        pb_hasher_add(hashers[held_out], arrays->pose, sizeof arrays->pose);
        pb_hasher_add(hashers[held_out], arrays->target_digest.hex, PB_DIGEST_LENGTH);
        pb_hasher_add(hashers[held_out], arrays->map_digest.hex, PB_DIGEST_LENGTH);
    }
    json_object_update_new(document, json_pack("{so so ss ss}", "work", total, "samples", samples,
                                               "train_sha256", pb_hasher_finish(hashers[0]).hex,
                                               "holdout_sha256", pb_hasher_finish(hashers[1]).hex));
}

static void add_probes(json_t *document, const cal_result *result, const cal_problem *problem) {
    json_int_t passes = 0, queries = 0, rows = 0, normals = 0;
    for (size_t i = 0; i < problem->sample_count; i++) {
        passes += result->work[i].probe_passes;
        queries += result->work[i].probe_passes * (json_int_t)problem->samples[i].target.rows;
        rows += result->work[i].probe_rows;
        normals += result->work[i].probe_normal_rows;
    }
    json_object_update_new(document,
                           json_pack("{sI sI sI sI}", "probe_passes", passes, "probe_query_rows",
                                     queries, "probe_rows", rows, "probe_normal_rows", normals));
}

json_t *cal_encode_result(const cal_result *result, const cal_source *source) {
    const cal_report *report = &result->report;
    const cal_samples_file *listing = source->samples_path ? &source->samples_file : nullptr;
    json_t *reasons = json_array();
    for (int i = 0; i < report->reason_count; i++)
        json_array_append_new(reasons, json_string(report->reasons[i]));
    json_t *document = json_pack(
        "{ss so ss ss ss si sI}", "policy_status", verdict_names[report->verdict], "policy_reasons",
        reasons, "from_frame", listing ? listing->target_frame : "target", "to_frame",
        listing ? listing->reference_frame : "reference", "status",
        fit_status_names[result->fit.status], "iterations", result->fit.iterations,
        "correspondences", (json_int_t)result->fit.row_count);
    /* Only a rig's result has these keys. The benchmark's keys never change, so that any revision
     * can be its baseline. */
    if (listing)
        json_object_update_new(
            document, json_pack("{si so sI sI}", "places", report->places, "clock",
                                encode_clock(&report->clock), "indexed_map_rows",
                                (json_int_t)result->indexed_map_rows, "indexed_target_rows",
                                (json_int_t)result->indexed_target_rows));
    add_estimate(document, result);
    add_jackknife(document, result);
    add_samples(document, result, &source->prepared);
    add_probes(document, result, &source->prepared.problem);
    json_object_set_new(document, "input", cal_source_describe(source));
    json_object_set_new(document, "published", cal_compare_with_published(document));
    return document;
}
