#include "workloads/calibration/worker/merged.h"

#include "harness/base/buffer.h"
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/trajectory.h"

#include <stdlib.h>

enum { COLOUR_CHANNELS = 3, ROW_SIZE = sizeof(cal_vec) + COLOUR_CHANNELS };

static cal_rigid get_sample_pose(const cal_problem *problem, size_t sample, double clock_offset) {
    if (problem->trajectory.data)
        return cal_interpolate_pose(&problem->trajectory, problem->times[sample] - clock_offset);
    cal_rigid pose = CAL_IDENTITY;
    pb_error unused; /* the problem has been validated */
    cal_view_read_rigid(&problem->samples[sample].pose, &pose, &unused);
    return pose;
}

static bool is_sample_included(const cal_problem *problem, size_t sample) {
    cal_rigid first = get_sample_pose(problem, 0, 0), pose = get_sample_pose(problem, sample, 0);
    return !sample ||
           cal_compute_distance_between(&first, &pose) + cal_compute_angle_between(&first, &pose) >
               1e-9;
}

/* Writes the points of `cloud`, transformed by `pose`, at `cursor`. Returns the new cursor. */
static char *write_cloud(char *cursor, cal_view cloud, cal_rigid pose,
                         const uint8_t colour[COLOUR_CHANNELS]) {
    for (size_t row = 0; row < cloud.rows; row++) {
        cal_vec point = cal_transform(&pose, cal_view_get_point(&cloud, row));
        cursor = mempcpy(mempcpy(cursor, &point, sizeof point), colour, COLOUR_CHANNELS);
    }
    return cursor;
}

bool cal_save_merged_clouds(const char *path, const cal_problem *problem, const cal_result *result,
                            pb_error *error) {
    const cal_sample *samples = problem->samples;
    size_t vertex_count = 0;
    for (size_t i = 0; i < problem->sample_count; i++)
        vertex_count +=
            is_sample_included(problem, i) ? samples[i].map.rows + samples[i].target.rows : 0;
    PB_AUTO char *header = pb_heap_sprintf(
        "ply\nformat binary_little_endian 1.0\nelement vertex %zu\n"
        "property double x\nproperty double y\nproperty double z\n"
        "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n",
        vertex_count);
    size_t size = strlen(header) + vertex_count * ROW_SIZE;
    char *contents = malloc(size + 1);
    if (!contents)
        return pb_fail_out_of_memory(error);
    char *cursor = stpcpy(contents, header);
    for (size_t i = 0; i < problem->sample_count; i++) {
        if (!is_sample_included(problem, i))
            continue;
        cal_rigid pose = get_sample_pose(problem, i, result->report.clock.offset);
        cursor = write_cloud(cursor, samples[i].map, CAL_IDENTITY, (uint8_t[]){0, 114, 178});
        cursor =
            write_cloud(cursor, samples[i].target, cal_compose_rigid(&pose, &result->fit.estimate),
                        (uint8_t[]){230, 159, 0});
    }
    bool ok = pb_write_file_atomically(path, contents, size, error);
    free(contents);
    return ok;
}
