/* Evaluates a rig's fitted transform: its deviations, its controls and the verdict. */
#ifndef CAL_EVIDENCE_H
#define CAL_EVIDENCE_H

#include "workloads/calibration/rig/search.h"

/* With fewer locations than this, the jackknife also leaves out scenes. If the scenes are below
 * their threshold too, it also leaves out sectors, each of which needs a copy of its map. */
enum { CAL_SUFFICIENT_LOCATIONS = 6, CAL_SUFFICIENT_SCENES = 24 };

static inline bool cal_needs_sectors(const cal_dataset *dataset) {
    return dataset->location_count < CAL_SUFFICIENT_LOCATIONS &&
           dataset->scene_count < CAL_SUFFICIENT_SCENES;
}

/* The causes of large deviations that cal_result does not record. The verdict's reasons name them.
 */
typedef struct {
    bool is_clock_limited[CAL_AXIS_COUNT];      /* only the clock offset puts the drift over the
                                                   tolerance */
    int candidate_count;                        /* other solutions that fit about as well */
    double candidate_degrees, candidate_metres; /* from the estimate to the first candidate */
    double excessive_distance; /* m from the guess to the estimate; 0 if within the limit */
    bool has_outlier_sample;
    size_t outlier_sample; /* index of the sample whose residuals far exceed the others' */
} cal_rig_diagnostics;

/* Completes `level->result`, except for the policy, and fills the zeroed `diagnostics`. `level`
 * must have every scene loaded at scale 1. Fails on a back end error or cancellation. */
bool cal_gather_evidence(cal_level *level, const cal_trial *fitted,
                         const cal_rig_solutions *solutions, cal_rig_diagnostics *diagnostics,
                         pb_error *error);
/* Sets each axis's status, the verdict and its reasons in `result`. */
void cal_apply_rig_policy(cal_result *result, const cal_dataset *dataset,
                          const cal_rig_diagnostics *diagnostics);

#endif
