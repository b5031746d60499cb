#include "workloads/calibration/rig/dataset.h"

#include "harness/base/buffer.h"
#include "harness/base/text.h"
#include "kernels/calibration/normal.h"
#include "workloads/calibration/backend.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

constexpr double DEFAULT_VOXEL_SIZE = 0.25; /* m */
constexpr double MIN_VOXEL_SIZE = 0.05;     /* m */
/* Voxels per median range. A small room gets smaller voxels, which preserve its corners. */
constexpr double VOXELS_PER_RANGE = 32;
/* The target's voxel size differs from the map's, so that a fit cannot lock onto aligned grids. */
constexpr double TARGET_VOXEL_FACTOR = 1.2;

static bool downsample_scene(const cal_sample *sample, const cal_rigid *pose,
                             cal_rig_scene *scene) {
    cal_rigid map_to_reference = cal_invert_rigid(pose);
    if (!cal_downsample(&sample->map, &map_to_reference, DEFAULT_VOXEL_SIZE, &scene->map))
        return false;
    cal_view map_view = cal_get_points_view(scene->map);
    scene->voxel_size =
        fmin(fmax(cal_estimate_median_range(&map_view) / VOXELS_PER_RANGE, MIN_VOXEL_SIZE),
             DEFAULT_VOXEL_SIZE);
    if (scene->voxel_size != DEFAULT_VOXEL_SIZE &&
        !cal_downsample(&sample->map, &map_to_reference, scene->voxel_size, &scene->map))
        return false;
    return cal_downsample(&sample->target, &CAL_IDENTITY, TARGET_VOXEL_FACTOR * scene->voxel_size,
                          &scene->target);
}

static void free_scene(cal_rig_scene *scene) {
    free(scene->map.items);
    free(scene->target.items);
}

static void drop_zero_weight_scenes(cal_dataset *dataset) {
    size_t kept_count = 0;
    for (size_t i = 0; i < dataset->scene_count; i++)
        if (dataset->scenes[i].weight > 0)
            dataset->scenes[kept_count++] = dataset->scenes[i];
        else
            free_scene(&dataset->scenes[i]);
    dataset->scene_count = kept_count;
}

bool cal_dataset_open(cal_dataset *dataset, int threads, pb_error *error) {
    const cal_problem *problem = dataset->problem;
    cal_rig_scene *scenes = dataset->scenes =
        pb_allocate_zeroed(problem->sample_count, sizeof *scenes);
    bool ok = true;
#pragma omp parallel for num_threads(threads) schedule(dynamic) reduction(& : ok)
    for (size_t i = 0; i < problem->sample_count; i++)
        ok &= downsample_scene(&problem->samples[i], &dataset->transforms->poses[i], &scenes[i]);
    for (size_t i = 0; i < problem->sample_count; i++) {
        scenes[i].sample_index = i;
        scenes[i].weight = scenes[i].map.count >= CAL_NEIGHBOUR_COUNT && scenes[i].target.count;
    }
    dataset->scene_count = problem->sample_count;
    drop_zero_weight_scenes(dataset);
    if (!ok) {
        /* Downsampling fails on an invalid point or on allocation, and does not say which. */
        if (!cal_check_points(problem->samples, problem->sample_count, error))
            return false;
        return pb_fail_out_of_memory(error);
    }
    cal_assign_locations(dataset, threads);
    drop_zero_weight_scenes(dataset);
    return true;
}

void cal_dataset_close(cal_dataset *dataset) {
    for (size_t i = 0; i < dataset->scene_count; i++)
        free_scene(&dataset->scenes[i]);
    free(dataset->scenes);
}
