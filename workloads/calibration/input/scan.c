#include "workloads/calibration/input/scan.h"

#include "harness/base/text.h"
#include "workloads/calibration/input/pcd.h"
#include "workloads/calibration/input/ply.h"
#include "workloads/calibration/input/row_width.h"

#include <stdlib.h>
#include <strings.h>

bool cal_for_each_scan(cal_scans *scans, cal_scan_callback *callback, const void *context,
                       pb_error *error) {
    size_t first_failed_index = scans->count;
#pragma omp parallel for schedule(dynamic)
    for (size_t i = 0; i < scans->count; i++) {
        pb_error scan_error;
        if (callback(&scans->items[i], i, context, &scan_error))
            continue;
#pragma omp critical
        if (i < first_failed_index) {
            first_failed_index = i;
            *error = scan_error;
        }
    }
    return first_failed_index == scans->count;
}

static bool decode_kitti(cal_scan *scan, pb_error *error) {
    size_t size = scan->memory.size;
    int width = cal_detect_row_width(&scan->memory);
    if (width != 4)
        return pb_fail_invalid_input(
            error,
            "%s seems to have %d floats a row, where a KITTI .bin has x, y, z and one "
            "more; save it with four float32 columns, or as .pcd or .ply",
            scan->path, width);
    if (size % sizeof(cal_kitti_row) != 0)
        return pb_fail_invalid_input(
            error, "%s is truncated: its size, %zu bytes, is not a multiple of the 16-byte row",
            scan->path, size);
    scan->points = cal_packed(scan->memory.data, CAL_FLOAT32, size / sizeof(cal_kitti_row), 4);
    return true;
}

/* Replaces the contents of a PCD or PLY file in `scan->memory` with its points. */
static bool decode_with_header(cal_scan *scan, bool is_pcd, pb_error *error) {
    PB_AUTO_BYTES file = scan->memory;
    bool ok = (is_pcd ? cal_pcd_decode : cal_ply_decode)(&file, &scan->memory, error);
    scan->points =
        cal_packed(scan->memory.data, CAL_FLOAT64, scan->memory.size / sizeof(cal_vec), 3);
    if (!ok)
        return pb_add_error_context(error, "%s", scan->path);
    return true;
}

static bool drop_rows_without_return(cal_scan *scan, const char *format, pb_error *error) {
    const cal_view all = scan->points;
    size_t row_size = (size_t)all.row_stride;
    size_t kept_count = 0;
    for (size_t row = 0; row < all.rows; row++) {
        cal_vec point = cal_view_get_point(&all, row);
        if (!isfinite(point.x) || !isfinite(point.y) || !isfinite(point.z) ||
            cal_points_equal(point, cal_vector(0, 0, 0)))
            continue;
        if (!cal_is_in_range(point))
            return pb_fail_invalid_input(error, "%s is not a %s scan: row %zu is beyond %g m",
                                         scan->path, format, row, CAL_COORDINATE_LIMIT);
        if (kept_count++ != row)
            memcpy(scan->memory.data + (kept_count - 1) * row_size,
                   scan->memory.data + row * row_size, row_size);
    }
    scan->points.rows = kept_count;
    scan->no_return_count = all.rows - kept_count;
    if (!kept_count)
        return pb_fail_invalid_input(error, "%s is empty: no row has a return", scan->path);
    return true;
}

static bool read_scan(cal_scan *scan, [[maybe_unused]] size_t index,
                      [[maybe_unused]] const void *context, pb_error *error) {
    const char *extension = strrchr(scan->path, '.');
    bool is_pcd = extension && strcasecmp(extension, ".pcd") == 0;
    bool is_kitti = extension && strcasecmp(extension, ".bin") == 0;
    bool is_ply = extension && strcasecmp(extension, ".ply") == 0;
    if (!is_pcd && !is_kitti && !is_ply)
        return pb_fail_invalid_input(error, "%s is not a .pcd, a .ply or a KITTI .bin", scan->path);
    if (!pb_read_file(scan->path, CAL_MAX_SCAN_BYTES, &scan->memory, error))
        return false;
    if (scan->memory.size == 0)
        return pb_fail_invalid_input(error, "%s is empty", scan->path);
    scan->digest = pb_compute_sha256(scan->memory.data, scan->memory.size);
    bool decoded = is_kitti ? decode_kitti(scan, error) : decode_with_header(scan, is_pcd, error);
    if (!decoded || !drop_rows_without_return(scan, is_kitti ? "KITTI" : "LiDAR", error))
        return false;
    if (is_kitti && !cal_check_float32_precision(&scan->points, error))
        return pb_add_error_context(error, "%s", scan->path);
    return true;
}

bool cal_scans_read(cal_scans *scans, pb_error *error) {
    return cal_for_each_scan(scans, read_scan, nullptr, error);
}

void cal_scans_free(cal_scans *scans) {
    for (size_t i = 0; i < scans->count; i++) {
        free(scans->items[i].name);
        free(scans->items[i].path);
        pb_bytes_free(&scans->items[i].memory);
    }
    free(scans->items);
}
