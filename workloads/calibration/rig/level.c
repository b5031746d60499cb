#include "workloads/calibration/rig/level.h"

#include "harness/base/buffer.h"
#include "harness/base/text.h"
#include "kernels/calibration/normal.h"
#include "workloads/calibration/rig/motion.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

/* The voxel size of a coarse level after scaling, relative to the scene's own. */
constexpr double COARSE_VOXEL_FACTOR = 0.5;

cal_level cal_level_open(const cal_dataset *dataset, cal_engine *engine, cal_result *result) {
    size_t max_parts = dataset->scene_count * CAL_SECTORS;
    cal_work_counters *work = pb_allocate_zeroed(max_parts, sizeof *work);
    return (cal_level){.dataset = dataset,
                       .engine = engine,
                       .result = result,
                       .rounds = cal_rounds_open(engine, nullptr, work, max_parts),
                       .work = work,
                       .parts = pb_allocate_zeroed(max_parts, sizeof(cal_part))};
}

/* Moves the parts' work counters to the result, and empties the level. */
static void flush_work_counters(cal_level *level) {
    for (size_t i = 0; i < level->part_count; i++) {
        const cal_work_counters *part = &level->work[i];
        cal_work_counters *total = &level->result->work[level->parts[i].scene->sample_index];
        total->passes += part->passes;
        total->query_rows += part->passes * (int64_t)level->parts[i].rows;
        total->normal_rows += part->normal_rows;
        total->residual_rows += part->residual_rows;
        total->jacobian_passes += part->jacobian_passes;
        total->jacobian_rows += part->jacobian_rows;
        level->result->matched_points += part->normal_rows;
        level->work[i] = (cal_work_counters){0};
    }
    level->part_count = 0;
}

void cal_level_close(cal_level *level) {
    flush_work_counters(level);
    cal_rounds_close(level->rounds);
    free(level->work);
    free(level->parts);
}

static void select_parts(cal_level *level, cal_level_options options) {
    const cal_dataset *dataset = level->dataset;
    int requested = options.max_locations < dataset->location_count ? options.max_locations
                                                                    : dataset->location_count;
    for (size_t i = 0, selected_count = 0; i < dataset->scene_count; i++) {
        const cal_rig_scene *scene = &dataset->scenes[i];
        if (requested && scene->location != (2 * (int)selected_count + 1) *
                                                dataset->location_count / (2 * requested))
            continue;
        selected_count++;
        for (int sector = 0; sector < (options.sector_transform ? CAL_SECTORS : 1); sector++)
            level->parts[level->part_count++] = (cal_part){
                .scene = scene, .sector = sector, .weight = requested ? 1 : scene->weight};
    }
}

/* Sets the empty `output` to `source` divided by `scale`. At a scale over 1 it also downsamples,
 * unless too few points would remain. Returns false if memory runs out. */
static bool copy_scaled(cal_points source, double voxel_size, double scale, cal_points *output) {
    cal_view view = cal_get_points_view(source);
    if (scale > 1 &&
        !cal_downsample(&view, &CAL_IDENTITY, COARSE_VOXEL_FACTOR * voxel_size * scale, output))
        return false;
    if (output->count < CAL_NEIGHBOUR_COUNT) {
        free(output->items);
        *output = (cal_points){.items = calloc(source.count, sizeof *source.items),
                               .count = source.count};
        if (!output->items)
            return false;
        cal_view_copy_points(&view, 0, source.count, output->items);
    }
    for (size_t i = 0; i < output->count; i++)
        output->items[i] = cal_scale(output->items[i], 1 / scale);
    return true;
}

/* Keeps at most `max_rows` points. The stride is irregular, to avoid aliasing with a period in the
 * rows. */
static void subsample_rows(cal_points *points, size_t max_rows) {
    if (!max_rows || points->count <= max_rows)
        return;
    for (size_t i = 0; i < max_rows; i++)
        points->items[i] = points->items[cal_get_subsample_row(i, max_rows, points->count)];
    points->count = max_rows;
}

/* Orders points by a monotonic function of their azimuth, which is cheaper than atan2. */
static int compare_azimuths(const void *a, const void *b, void *transform) {
    cal_vec p = cal_rotate(transform, *(const cal_vec *)a);
    cal_vec q = cal_rotate(transform, *(const cal_vec *)b);
    double first = copysign(1 - p.x / (fabs(p.x) + fabs(p.y) + 1e-9), p.y);
    double second = copysign(1 - q.x / (fabs(q.x) + fabs(q.y) + 1e-9), q.y);
    return (first > second) - (first < second);
}

/* Fills `samples`, one per part of `scene`. They point into `clouds`, which receives the map and
 * the target, and which the caller frees. Returns false if memory runs out. */
static bool prepare_scene(const cal_rig_scene *scene, cal_level_options options,
                          cal_points clouds[2], cal_sample *samples) {
    cal_points *target = &clouds[1];
    if (!copy_scaled(scene->map, scene->voxel_size, options.scale, &clouds[0]) ||
        !copy_scaled(scene->target, scene->voxel_size, options.scale, target))
        return false;
    subsample_rows(target, options.max_rows);
    size_t sector_count = options.sector_transform ? CAL_SECTORS : 1;
    if (options.sector_transform)
        qsort_r(target->items, target->count, sizeof(cal_vec), compare_azimuths,
                (void *)options.sector_transform);
    for (size_t i = 0; i < sector_count; i++) {
        size_t first = i * target->count / sector_count,
               end = (i + 1) * target->count / sector_count;
        samples[i] =
            (cal_sample){.map = cal_get_points_view(clouds[0]),
                         .target = cal_view_from_points(target->items + first, end - first)};
    }
    return true;
}

bool cal_level_load(cal_level *level, cal_level_options options, pb_error *error) {
    flush_work_counters(level);
    select_parts(level, options);
    level->scale = options.scale;
    size_t count = level->part_count;
    PB_AUTO cal_points *clouds = pb_allocate_zeroed(2 * count, sizeof *clouds);
    PB_AUTO cal_sample *samples = pb_allocate_zeroed(count, sizeof *samples);
    PB_AUTO int32_t *order = pb_allocate_zeroed(count, sizeof *order);
    cal_engine *engine = level->engine;
    bool ok = true;
#pragma omp parallel for num_threads(engine->thread_count) schedule(dynamic) reduction(& : ok)
    for (size_t i = 0; i < count; i++)
        if (level->parts[i].sector == 0)
            ok &= prepare_scene(level->parts[i].scene, options, &clouds[2 * i], &samples[i]);
    for (size_t i = 0; i < count; i++) {
        order[i] = (int32_t)i;
        level->parts[i].rows = samples[i].target.rows;
        cal_count_indexed_rows(level->result, &samples[i]);
    }
    ok = ok ? engine->backend->load(engine->state, samples, order, count, error)
            : pb_fail_out_of_memory(error);
    for (size_t i = 0; i < 2 * count; i++)
        free(clouds[i].items);
    return ok;
}

static cal_rigid scale_translation(cal_rigid transform, double scale) {
    for (int row = 0; row < 3; row++)
        transform.m[row][3] /= scale;
    return transform;
}

void cal_level_request_pass(cal_level *level, size_t part_index, const cal_rigid *estimate,
                            double offset, int output_flags, cal_sums *sums) {
    size_t sample_index = level->parts[part_index].scene->sample_index;
    cal_rigid pose = scale_translation(
        cal_get_pose_correction(level->dataset, sample_index, offset), level->scale);
    cal_rigid scaled_estimate = scale_translation(*estimate, level->scale);
    cal_rounds_request_posed_pass(level->rounds, (int32_t)part_index, &pose, &scaled_estimate,
                                  output_flags, sums);
}
