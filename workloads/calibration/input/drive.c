#include "workloads/calibration/input/drive.h"

#include "harness/base/select.h"
#include "harness/base/text.h"
#include "workloads/calibration/input/kitti.h"
#include "workloads/calibration/simulator/car.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FRAME_NUMBER = 2000000000 };

static bool parse_centers(cal_drive *drive, const char *text, pb_error *error) {
    PB_AUTO char *copy = pb_heap_sprintf("%s", text);
    char *rest = copy;
    for (const char *item; (item = strsep(&rest, ","));) {
        if (drive->center_count == CAL_MAX_CENTERS)
            return pb_fail_invalid_input(error, "--centers takes at most %d frames",
                                         CAL_MAX_CENTERS);
        long *center = &drive->centers[drive->center_count++];
        if (!pb_parse_integer(item, 0, MAX_FRAME_NUMBER, center))
            return pb_fail_invalid_input(
                error, "--centers takes frame numbers such as 25,75,125, not '%s'", text);
        if (*center < drive->half_window)
            return pb_fail_invalid_input(
                error, "with a half-window of %ld, centre %ld needs frames before 0",
                drive->half_window, *center);
    }
    /* Two centres give three training samples, the minimum for a fit. */
    if (drive->center_count < 2)
        return pb_fail_invalid_input(error, "--centers needs at least two frames, not '%s'", text);
    return true;
}

/* Allocates and names one scan per distinct frame, and sets the drive's window starts. Returns each
 * scan's frame number, in an array that the caller frees. */
static long *list_frames(cal_drive *drive, cal_scans *scans) {
    size_t window_size = 2 * (size_t)drive->half_window + 1;
    size_t count = drive->center_count * window_size;
    long *frames = pb_allocate_zeroed(count, sizeof *frames);
    for (size_t i = 0; i < count; i++)
        frames[i] = drive->centers[i / window_size] - drive->half_window + (long)(i % window_size);
    qsort(frames, count, sizeof *frames, pb_compare_int64);
    scans->items = pb_allocate_zeroed(count, sizeof *scans->items);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || frames[i] != frames[scans->count - 1]) {
            frames[scans->count] = frames[i];
            scans->items[scans->count++].name = pb_heap_sprintf("%010ld.bin", frames[i]);
        }
    for (size_t i = 0; i < drive->center_count; i++) {
        const long *first = bsearch(&(long){drive->centers[i] - drive->half_window}, frames,
                                    scans->count, sizeof *frames, pb_compare_int64);
        drive->window_starts[i] = (size_t)(first - frames);
    }
    return frames;
}

static bool simulate_missing_scan(cal_scan *scan, size_t index, const void *frames,
                                  pb_error *error) {
    if (access(scan->path, F_OK) == 0)
        return true;
    return cal_simulate_scan(((const long *)frames)[index], scan->path, error);
}

static bool find_simulated_scans(cal_scans *scans, const long *frames, pb_error *error) {
    long last = frames[scans->count - 1];
    if (last >= CAL_DRIVE_FRAMES)
        return pb_fail_invalid_input(error, "the simulated drive has frames 0-%d, not %ld",
                                     CAL_DRIVE_FRAMES - 1, last);
    PB_AUTO char *directory = cal_get_simulator_directory(error);
    if (!directory)
        return false;
    bool all_exist = true;
    for (size_t i = 0; i < scans->count; i++) {
        scans->items[i].path = pb_heap_join_path(directory, scans->items[i].name);
        all_exist = all_exist && access(scans->items[i].path, F_OK) == 0;
    }
    if (all_exist)
        return true;
    return cal_for_each_scan(scans, simulate_missing_scan, frames, error);
}

static bool find_recorded_scans(cal_scans *scans, const long *frames, const char *path,
                                pb_error *error) {
    cal_sequence sequence;
    bool ok = cal_sequence_open(&sequence, path, error);
    for (size_t i = 0; ok && i < scans->count; i++) {
        scans->items[i].path = cal_sequence_find_frame(&sequence, frames[i], error);
        ok = scans->items[i].path != nullptr;
    }
    cal_sequence_close(&sequence);
    return ok;
}

bool cal_drive_open(cal_drive *drive, cal_scans *scans, const char *sequence, const char *centers,
                    long half_window, pb_error *error) {
    *drive = (cal_drive){.is_simulated = !sequence, .half_window = half_window};
    if (!parse_centers(drive, centers, error))
        return false;
    PB_AUTO long *frames = list_frames(drive, scans);
    return sequence ? find_recorded_scans(scans, frames, sequence, error)
                    : find_simulated_scans(scans, frames, error);
}
