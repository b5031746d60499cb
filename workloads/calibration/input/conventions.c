#include "workloads/calibration/input/conventions.h"

#include "harness/base/text.h"
#include "workloads/calibration/rig/downsample.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

enum { MAX_SAMPLES = 8, MAX_POINTS = 1 << 16 };
constexpr double VOXEL_METRES = 0.4;
constexpr double MAX_RANGE_METRES = 200;
/* The ground overlaps under most wrong poses too, so a convention is named only at this gain. */
constexpr double MIN_OVERLAP_GAIN = 1.2;

typedef struct {
    bool is_inverted, is_camera;
    const char *message;
} convention;

static const convention conventions[] = {
    {},
    {.is_inverted = true,
     .message = "the poses seem to be inverted: the reference scans overlap better with each "
                "pose's inverse; a pose must take the reference LiDAR's points into the map frame"},
    {.is_camera = true,
     .message = "the poses seem to be a camera's, with z forward, as in KITTI odometry; multiply "
                "each pose on the right by the transform from the reference LiDAR to that camera"},
    {.is_inverted = true,
     .is_camera = true,
     .message =
         "the poses seem to take the map frame into a camera's; invert each pose, then "
         "multiply it on the right by the transform from the reference LiDAR to that camera"},
};

static cal_rigid convert_pose(const cal_rigid *given, const convention *assumed) {
    static const cal_rigid lidar_to_camera = {{{0, -1, 0, 0}, {0, 0, -1, 0}, {1, 0, 0, 0}}};
    cal_rigid pose = assumed->is_inverted ? cal_invert_rigid(given) : *given;
    return assumed->is_camera ? cal_compose_rigid(&pose, &lidar_to_camera) : pose;
}

static int compare_keys(const void *left, const void *right) {
    uint64_t left_key = *(const uint64_t *)left, right_key = *(const uint64_t *)right;
    return (left_key > right_key) - (left_key < right_key);
}

/* Writes the sorted voxel keys of up to MAX_POINTS transformed points. Returns their count. */
static size_t list_voxels(const cal_view *cloud, const cal_rigid *transform, uint64_t *keys) {
    size_t point_count = cloud->rows < MAX_POINTS ? cloud->rows : MAX_POINTS, key_count = 0;
    for (size_t i = 0; i < point_count; i++) {
        size_t row = cal_get_subsample_row(i, point_count, cloud->rows);
        cal_vec point = cal_transform(transform, cal_view_get_point(cloud, row));
        if (cal_dot(point, point) < MAX_RANGE_METRES * MAX_RANGE_METRES)
            keys[key_count++] = cal_hash_voxel(point, VOXEL_METRES);
    }
    qsort(keys, key_count, sizeof *keys, compare_keys);
    return key_count;
}

/* Counts the voxels that both the first and the last reference scan of `sample` occupy. */
static size_t count_shared_voxels(const cal_sample_entry *sample, const cal_scans *scans,
                                  const convention *assumed) {
    const cal_scan_entry *first = &sample->references[0];
    const cal_scan_entry *last = &sample->references[sample->reference_count - 1];
    cal_rigid first_pose = convert_pose(&first->pose, assumed);
    cal_rigid last_pose = convert_pose(&last->pose, assumed);
    cal_rigid map_to_first = cal_invert_rigid(&first_pose);
    cal_rigid last_to_first = cal_compose_rigid(&map_to_first, &last_pose);

    PB_AUTO uint64_t *first_keys = pb_allocate_zeroed(MAX_POINTS, sizeof *first_keys);
    PB_AUTO uint64_t *last_keys = pb_allocate_zeroed(MAX_POINTS, sizeof *last_keys);
    size_t first_count =
        list_voxels(&scans->items[first->scan_index].points, &CAL_IDENTITY, first_keys);
    size_t last_count =
        list_voxels(&scans->items[last->scan_index].points, &last_to_first, last_keys);
    size_t shared_count = 0;
    for (size_t i = 0; i < last_count; i++)
        if (!i || last_keys[i] != last_keys[i - 1])
            shared_count += bsearch(&last_keys[i], first_keys, first_count, sizeof *first_keys,
                                    compare_keys) != nullptr;
    return shared_count;
}

const char *cal_diagnose_poses(const cal_samples_file *samples_file, const cal_scans *scans) {
    size_t sample_count =
        samples_file->sample_count < MAX_SAMPLES ? samples_file->sample_count : MAX_SAMPLES;
    size_t overlaps[PB_COUNT(conventions)] = {};
#pragma omp parallel for
    for (size_t index = 0; index < PB_COUNT(conventions); index++)
        for (size_t i = 0; i < sample_count; i++) {
            const cal_sample_entry *sample =
                &samples_file->samples[i * samples_file->sample_count / sample_count];
            if (sample->reference_count > 1)
                overlaps[index] += count_shared_voxels(sample, scans, &conventions[index]);
        }
    size_t best = 0;
    for (size_t index = 1; index < PB_COUNT(conventions); index++)
        if (overlaps[index] > overlaps[best])
            best = index;
    if ((double)overlaps[best] <= MIN_OVERLAP_GAIN * (double)overlaps[0])
        return nullptr;
    return conventions[best].message;
}
