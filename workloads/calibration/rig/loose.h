/* Finds the loose directions of a rig's fit: those that the scenes do not constrain.
 *
 * On downsampled maps, the voxel pattern resists a small perturbation even along a featureless
 * wall. The estimate is therefore perturbed by a whole voxel, with both signs, and refitted. Along
 * a loose direction, the refit does not return to the estimate. */
#ifndef CAL_RIG_LOOSE_H
#define CAL_RIG_LOOSE_H

#include "workloads/calibration/probe.h"
#include "workloads/calibration/rig/trial.h"

/* Sets `level->result->loose_directions` to their count, and that many rows of `loose` to their
 * twists. Fails on a back end error or cancellation. */
bool cal_find_rig_loose_directions(cal_level *level, const cal_trial *fitted,
                                   const cal_probes *probes, cal_matrix *loose, pb_error *error);

#endif
