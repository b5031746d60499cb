/* Formatting numbers takes longer than any workload's computation, so it runs in parallel. */
#include "harness/base/text.h"
#include "harness/runtime/worker/csv.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CELL_BYTES = 32, ROWS_PER_CHUNK = 2048 };

/* Formats the rows from `first_row` up to `end_row` into `text`, each after a line break. Returns
 * the number of bytes. */
static size_t format_rows(char *text, const pb_label *labels, const pb_array *arrays,
                          size_t array_count, size_t first_row, size_t end_row) {
    char *cursor = text;
    for (size_t row = first_row; row < end_row; row++) {
        *cursor++ = '\n';
        if (labels)
            cursor = stpcpy(cursor, labels[row].text);
        for (const pb_array *array = arrays; array < arrays + array_count; array++)
            for (size_t column = 0; column < array->column_count; column++) {
                double value = pb_get_array_element(array, row, column);
                if (labels || array > arrays || column)
                    *cursor++ = ',';
                cursor += strfromd(cursor, MAX_CELL_BYTES - 1,
                                   array->type == PB_FLOAT32 ? "%.9g" : "%.17g",
                                   isnan(value) ? NAN : value);
            }
    }
    return (size_t)(cursor - text);
}

bool pb_csv_write(const char *path, const char *header, const pb_label *labels,
                  const pb_array *arrays, size_t array_count, pb_error *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        return pb_fail_invalid_input(error, "cannot write %s: %m", path);
    fputs(header, file);
    size_t max_row_bytes = sizeof *labels + 1;
    for (size_t i = 0; i < array_count; i++)
        max_row_bytes += MAX_CELL_BYTES * arrays[i].column_count;
    int write_errno = 0; /* errno is thread-local */
#pragma omp parallel for ordered schedule(dynamic) if (arrays -> row_count > ROWS_PER_CHUNK)
    for (size_t first_row = 0; first_row < arrays->row_count; first_row += ROWS_PER_CHUNK) {
        PB_AUTO char *text = pb_resize_array(nullptr, ROWS_PER_CHUNK, max_row_bytes);
        size_t end_row = arrays->row_count - first_row < ROWS_PER_CHUNK
                             ? arrays->row_count
                             : first_row + ROWS_PER_CHUNK;
        size_t length = format_rows(text, labels, arrays, array_count, first_row, end_row);
#pragma omp ordered
        if (fwrite(text, 1, length, file) != length)
            write_errno = errno;
    }
    fputc('\n', file);
    if (fclose(file) != 0)
        write_errno = errno;
    if (write_errno)
        return pb_fail(error, "cannot write %s: %s", path, strerror(write_errno));
    return true;
}
