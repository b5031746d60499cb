#include "workloads/calibration/input/tum.h"

#include "harness/base/text.h"

#include <stdlib.h>

#define SEPARATORS " \t\r,"

typedef double trajectory_row[CAL_TRAJECTORY_COLUMNS];

static bool read_row(const char *cursor, trajectory_row values) {
    for (int i = 0; i < CAL_TRAJECTORY_COLUMNS; i++) {
        char *end;
        size_t length = strcspn(cursor, SEPARATORS "\n");
        values[i] = strtod(cursor, &end);
        if (!length || end != cursor + length)
            return false;
        cursor = end + strspn(end, SEPARATORS);
    }
    return !*cursor || *cursor == '\n' || *cursor == '#';
}

bool cal_tum_decode(const pb_bytes *file, cal_view *trajectory, pb_error *error) {
    *trajectory = (cal_view){};
    if (strlen(file->data) != file->size)
        return pb_fail_invalid_input(error, "the file is not UTF-8 text: it contains a NUL byte");
    trajectory_row *rows = nullptr;
    size_t capacity = 0, row_count = 0, line_number = 1;
    bool ok = true;

    for (const char *cursor = pb_skip_byte_order_mark(file->data); ok && *cursor; line_number++) {
        cursor += strspn(cursor, SEPARATORS);
        if (!strchr("#\n", *cursor)) {
            rows = pb_grow_array(rows, &capacity, row_count, sizeof *rows);
            if (!read_row(cursor, rows[row_count++]))
                ok = pb_fail_invalid_input(
                    error, "line %zu is not the 8 numbers time x y z qx qy qz qw", line_number);
        }
        cursor += strcspn(cursor, "\n");
        cursor += *cursor != '\0';
    }
    *trajectory = cal_packed(rows, CAL_FLOAT64, row_count, CAL_TRAJECTORY_COLUMNS);
    if (!ok)
        return false;
    return cal_check_trajectory(trajectory, error);
}
