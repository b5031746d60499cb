#include "workloads/calibration/input/kitti.h"

#include "harness/base/select.h"
#include "harness/base/text.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 18, MAX_LISTED_RANGES = 12 };

static size_t count_leading_digits(const char *name) {
    return strspn(name, "0123456789");
}

static int is_scan_file(const struct dirent *entry) {
    size_t digit_count = count_leading_digits(entry->d_name);
    return digit_count > 0 && digit_count <= MAX_DIGITS &&
           pb_strings_equal(entry->d_name + digit_count, ".bin");
}

/* Replaces the contents of `sequence` with the frames in `directory`, if it can be read. */
static void list_frames(cal_sequence *sequence, const char *directory) {
    struct dirent **entries;
    int count = scandir(directory, &entries, is_scan_file, nullptr);
    if (count < 0)
        return;
    cal_sequence_close(sequence);
    sequence->directory = pb_heap_sprintf("%s", directory);
    sequence->frames = pb_allocate_zeroed((size_t)count, sizeof(cal_frame));
    sequence->count = (size_t)count;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        sequence->frames[i] =
            (cal_frame){.number = strtol(name, nullptr, 10), .name = pb_heap_sprintf("%s", name)};
        free(entries[i]);
    }
    free(entries);
    qsort(sequence->frames, sequence->count, sizeof(cal_frame), pb_compare_int64);
}

bool cal_sequence_open(cal_sequence *sequence, const char *path, pb_error *error) {
    static const char *const layouts[] = {"/velodyne_points/data", "/velodyne", "/data", ""};
    *sequence = (cal_sequence){0};
    DIR *directory = opendir(path);
    if (!directory)
        return pb_fail_invalid_input(error, "cannot open the sequence directory %s: %m", path);
    closedir(directory);
    for (size_t i = 0; i < PB_COUNT(layouts) && !sequence->count; i++) {
        PB_AUTO char *scan_directory = pb_heap_sprintf("%s%s", path, layouts[i]);
        list_frames(sequence, scan_directory);
    }
    for (size_t i = 1; i < sequence->count; i++)
        if (sequence->frames[i].number == sequence->frames[i - 1].number)
            return pb_fail_invalid_input(error, "%s and %s in %s are the same frame",
                                         sequence->frames[i - 1].name, sequence->frames[i].name,
                                         sequence->directory);
    if (!sequence->count)
        return pb_fail_invalid_input(
            error,
            "%s has no KITTI scans; expected velodyne_points/data/0000000000.bin, "
            "velodyne/000000.bin or such files in the directory itself",
            path);
    return true;
}

void cal_sequence_close(cal_sequence *sequence) {
    for (size_t i = 0; i < sequence->count; i++)
        free(sequence->frames[i].name);
    free(sequence->frames);
    free(sequence->directory);
    *sequence = (cal_sequence){0};
}

/* Returns ranges such as "0-153, 160". The caller frees the string. */
static char *describe_frames(const cal_sequence *sequence) {
    const cal_frame *frames = sequence->frames;
    char *text = nullptr;
    size_t first = 0;
    for (int range_count = 0; first < sequence->count && range_count < MAX_LISTED_RANGES;
         range_count++) {
        size_t last = first;
        while (last + 1 < sequence->count && frames[last + 1].number == frames[last].number + 1)
            last++;
        pb_append_format(&text, "%s%ld", range_count ? ", " : "", frames[first].number);
        if (last > first)
            pb_append_format(&text, "-%ld", frames[last].number);
        first = last + 1;
    }
    if (first < sequence->count)
        pb_append_format(&text, " and more, up to %ld", frames[sequence->count - 1].number);
    return text;
}

char *cal_sequence_find_frame(const cal_sequence *sequence, long frame, pb_error *error) {
    const cal_frame *found = bsearch(&(cal_frame){.number = frame}, sequence->frames,
                                     sequence->count, sizeof *found, pb_compare_int64);
    if (found)
        return pb_heap_sprintf("%s/%s", sequence->directory, found->name);
    PB_AUTO char *present = describe_frames(sequence);
    pb_error_set(error, PB_INVALID_INPUT,
                 "%s/%0*ld.bin is missing. The directory has frames %s; choose centres among them "
                 "with --centers (CENTERS= for make)",
                 sequence->directory, (int)count_leading_digits(sequence->frames->name), frame,
                 present);
    return nullptr;
}
