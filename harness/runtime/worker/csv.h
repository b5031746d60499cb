/* Reads and writes tables of numbers as CSV with a header line. */
#ifndef PB_RUNTIME_WORKER_CSV_H
#define PB_RUNTIME_WORKER_CSV_H

#include "harness/base/array.h"
#include "harness/base/files.h"

/* The ID of a row, exactly as it appears in its file. */
typedef struct {
    char text[40];
} pb_label;

/* Returns the default label of a row: the index `row` in decimal. */
pb_label pb_format_row_label(size_t row);

typedef struct {
    const char *names;     /* separated by commas */
    size_t required_count; /* of leading names that the header must have */
    size_t nonempty_count; /* of leading names that every row must have a value for */
} pb_csv_columns;

/* Parses `text` into the float64 `table`, with `columns` in the order of columns.names, whatever
 * their order in the file. An absent column or an empty cell is NaN. If `ids` is not nullptr,
 * `*ids` receives the column "id", or the row index where that is absent or empty. The caller frees
 * table->data and `*ids`, even on failure. Malformed text fails with PB_INVALID_INPUT.
 * docs/workloads.md describes the dialects. */
bool pb_csv_parse(const pb_bytes *text, pb_csv_columns columns, pb_array *table, pb_label **ids,
                  pb_error *error);

/* Writes to `path` the line `header`, and then the columns of `array_count` arrays with equal row
 * counts, with enough digits to read back exactly. `labels` is the first column, unless it is
 * nullptr. Fails if the file cannot be written. */
bool pb_csv_write(const char *path, const char *header, const pb_label *labels,
                  const pb_array *arrays, size_t array_count, pb_error *error);

#endif
