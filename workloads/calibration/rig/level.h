/* A subset of a dataset's scenes, loaded into the back end at one level of detail.
 *
 * The kernels have a fixed gate and robust scale. A coarse level scales the clouds down, which in
 * effect enlarges both. Input transforms are in metres; output sums refer to the scaled clouds.
 *
 * Call order: open; any number of loads, each followed by any number of pass requests and rounds;
 * close. */
#ifndef CAL_LEVEL_H
#define CAL_LEVEL_H

#include "workloads/calibration/rig/dataset.h"
#include "workloads/calibration/rounds.h"

enum { CAL_SECTORS = 8 };

typedef struct {
    double scale;      /* the divisor of all coordinates */
    int max_locations; /* takes one scene each from this many evenly spaced locations; 0: all scenes
                        */
    size_t max_rows;   /* per target; 0: no limit */
    /* Optional: splits each target into CAL_SECTORS parts, by azimuth under this transform. */
    const cal_rigid *sector_transform;
} cal_level_options;

/* One sample of the back end: a scene, or one sector of its target with the whole map. */
typedef struct {
    const cal_rig_scene *scene;
    int sector;
    size_t rows; /* of its target */
    double weight;
} cal_part;

typedef struct {
    const cal_dataset *dataset;
    cal_engine *engine;
    cal_result *result; /* receives the work counters */
    cal_rounds *rounds;
    cal_work_counters *work; /* [part_count] */
    cal_part *parts;
    size_t part_count;
    double scale;
} cal_level;

/* Returns an empty level. It borrows all three arguments until it is closed. */
cal_level cal_level_open(const cal_dataset *dataset, cal_engine *engine, cal_result *result);
/* Replaces the loaded parts with those that `options` selects. Fails on a back end error, or if
 * memory runs out. */
bool cal_level_load(cal_level *level, cal_level_options options, pb_error *error);
/* Queues a pass over one part at `estimate`, which the next round adds to `sums`. `offset` is the
 * offset of the target's clock, in seconds. `output_flags` selects what the pass computes. */
void cal_level_request_pass(cal_level *level, size_t part_index, const cal_rigid *estimate,
                            double offset, int output_flags, cal_sums *sums);
/* Adds the remaining work counters to the result, and frees the level's memory. */
void cal_level_close(cal_level *level);

#endif
