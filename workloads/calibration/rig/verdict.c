/* A rig's verdict. Each reason names a cause and its remedy. */
#include "harness/base/text.h"
#include "workloads/calibration/policy.h"
#include "workloads/calibration/rig/evidence.h"

static void explain_failure(cal_result *result, const cal_dataset *dataset) {
    size_t target_rows = 0, downsampled_rows = 0;
    for (size_t i = 0; i < dataset->problem->sample_count; i++)
        target_rows += dataset->problem->samples[i].target.rows;
    for (size_t i = 0; i < dataset->scene_count; i++)
        downsampled_rows += dataset->scenes[i].target.count;
    if (target_rows < CAL_MIN_ROWS || (dataset->scene_count && downsampled_rows < CAL_MIN_ROWS))
        cal_add_reason(
            result, CAL_FAIL,
            "the targets have too few points: %d are needed that are not copies or close "
            "neighbours; give whole scans",
            CAL_MIN_ROWS);
    else if (!dataset->scene_count || (result->matched_points && !result->fit.row_count))
        cal_add_reason(result, CAL_FAIL,
                       "the map points near the targets lie on no plane, as copies of one point or "
                       "points on a line do not; give whole scans of a 3D LiDAR as references");
    else
        cal_add_reason(result, CAL_FAIL,
                       "under no transform that was tried do the targets meet planes of the maps; "
                       "check the overlap, the poses, the units and the initial translation");
}

static void explain_clock(cal_result *result, const cal_rig_diagnostics *diagnostics) {
    PB_AUTO char *axis_names = nullptr;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        if (diagnostics->is_clock_limited[i])
            pb_append_format(&axis_names, "%s%s", axis_names ? ", " : "", cal_axis_names[i]);
    if (axis_names && result->report.clock.fitted)
        cal_add_reason(
            result, CAL_INCONCLUSIVE,
            "this motion cannot tell a clock offset from %s; add samples at other speeds "
            "and in turns, or set clock_uncertainty to 0 if the clocks are synchronised",
            axis_names);
    else if (axis_names)
        cal_add_reason(result, CAL_INCONCLUSIVE,
                       "the rig moved, so a clock offset could hide in %s; give a trajectory and "
                       "times, or set clock_uncertainty to 0 if the clocks agree or each scan was "
                       "taken at rest",
                       axis_names);
}

static void explain_axes(cal_result *result, const cal_dataset *dataset,
                         const cal_rig_diagnostics *diagnostics) {
    bool has_other_cause = false;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        has_other_cause |= !result->report.axes[i].estimated && !diagnostics->is_clock_limited[i];
    cal_report_unobservable_axes(result);
    if (result->loose_direction_count)
        cal_add_reason(
            result, CAL_INCONCLUSIVE,
            "the targets can slide over the maps in %d direction%s; add samples in which "
            "both LiDARs see surfaces that face other ways",
            result->loose_direction_count, result->loose_direction_count == 1 ? "" : "s");
    else if (has_other_cause)
        cal_add_reason(result, CAL_INCONCLUSIVE,
                       "%d place%s too little evidence for 0.1 degrees and 2 cm; add samples from "
                       "other places, with walls that both LiDARs see",
                       dataset->location_count, dataset->location_count == 1 ? " is" : "s are");
    explain_clock(result, diagnostics);
}

void cal_apply_rig_policy(cal_result *result, const cal_dataset *dataset,
                          const cal_rig_diagnostics *diagnostics) {
    if (!result->report.has_transform) {
        explain_failure(result, dataset);
        return;
    }
    cal_classify_axes(result);
    if (result->misfit)
        cal_add_reason(result, CAL_INCONCLUSIVE,
                       "the targets do not settle on the maps; check that both LiDARs see the same "
                       "surfaces, and each sample's scans, poses and times");
    else if (diagnostics->candidate_count && !result->loose_direction_count)
        cal_add_reason(
            result, CAL_INCONCLUSIVE,
            "two different answers fit about equally, %.1f degrees and %.2f m apart; add "
            "samples from a less symmetric place%s",
            diagnostics->candidate_degrees, diagnostics->candidate_metres,
            dataset->problem->initial.data ? "" : ", or give an initial transform");
    else if (diagnostics->excessive_distance > 0 && !result->loose_direction_count)
        cal_add_reason(result, CAL_INCONCLUSIVE,
                       "the best fit is %.1f m from the %s, and may be chance; check each sample's "
                       "scans and poses, and give a measured translation in the initial transform",
                       diagnostics->excessive_distance,
                       dataset->problem->initial.data ? "initial transform" : "reference LiDAR");
    else
        explain_axes(result, dataset, diagnostics);
    if (diagnostics->has_outlier_sample && !result->misfit)
        cal_add_reason(
            result, CAL_WARN,
            "sample %zu fits far worse than the others; check its scans, poses and times, "
            "or leave it out",
            diagnostics->outlier_sample);
    if (result->report.verdict == CAL_PASS)
        cal_check_controls(result);
    cal_decide_check_agreement(&result->report);
}
