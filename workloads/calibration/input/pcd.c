#include "workloads/calibration/input/pcd.h"

#include "harness/base/text.h"
#include "workloads/calibration/input/scan.h"

#include <liblzf/lzf.h>
#include <stdio.h>
#include <stdlib.h>

#define WHITESPACE " \t\r"

enum {
    MAX_FIELDS = 256,
    MAX_LINE_SIZE = 8192,
    MAX_EXPANSION = 100 /* LZF expands by at most 88 */
};
enum { FIELDS, SIZE, TYPE, COUNT, WIDTH, HEIGHT, POINTS, DATA, KEYS };

/* The header's values, indexed by key. `tokens` point into `lines`. */
typedef struct {
    char lines[KEYS][MAX_LINE_SIZE];
    const char *tokens[KEYS][MAX_FIELDS];
    int token_counts[KEYS];
} pcd_header;

typedef struct {
    size_t point_count;
    size_t row_size, row_values; /* bytes and values per row */
    size_t offsets[3], sizes[3]; /* of x, y and z in a row, in bytes */
    size_t value_indices[3];     /* of x, y and z among the values of a row */
    const char *data;            /* everything after the header */
    size_t size;                 /* of `data` */
} pcd_layout;

static bool read_header_line(pcd_header *header, const char *text, size_t length, pb_error *error) {
    static const char *const keys[KEYS] = {"FIELDS", "SIZE",   "TYPE",   "COUNT",
                                           "WIDTH",  "HEIGHT", "POINTS", "DATA"};
    size_t key_length = strcspn(text, WHITESPACE "\n");
    for (int key = 0; key < KEYS; key++) {
        if (strlen(keys[key]) != key_length || !pb_starts_with(text, keys[key]))
            continue;
        if (length >= MAX_LINE_SIZE || header->token_counts[key])
            return pb_fail_invalid_input(error, "the %s line is too long, or is repeated",
                                         keys[key]);
        snprintf(header->lines[key], MAX_LINE_SIZE, "%.*s", (int)(length - key_length),
                 text + key_length);
        char *rest = header->lines[key];
        for (const char *token; (token = strtok_r(rest, WHITESPACE, &rest));) {
            if (header->token_counts[key] == MAX_FIELDS)
                return pb_fail_invalid_input(error, "the %s line has over %d fields", keys[key],
                                             MAX_FIELDS);
            header->tokens[key][header->token_counts[key]++] = token;
        }
    }
    return true;
}

static bool read_header(const pb_bytes *file, pcd_header *header, pcd_layout *layout,
                        pb_error *error) {
    const char *cursor = pb_skip_byte_order_mark(file->data);
    while (!header->token_counts[DATA]) {
        cursor += strspn(cursor, WHITESPACE);
        size_t length = strcspn(cursor, "\n");
        if (!read_header_line(header, cursor, length, error))
            return false;
        if (!cursor[length] && !header->token_counts[DATA])
            return pb_fail_invalid_input(error, "not a PCD file: no DATA line ends a header");
        cursor += length + (cursor[length] != '\0');
    }
    layout->data = cursor;
    layout->size = file->size - (size_t)(cursor - file->data);
    return true;
}

/* Returns value `index` of the line `key`. Returns `default_value` if the header has no such line,
 * and -1 if the value is missing or is not a valid count. */
static long get_header_integer(const pcd_header *header, int key, int index, long default_value) {
    if (!header->token_counts[key])
        return default_value;
    long value;
    if (index >= header->token_counts[key] ||
        !pb_parse_integer(header->tokens[key][index], 0, CAL_MAX_SCAN_BYTES, &value))
        return -1;
    return value;
}

static bool read_fields(const pcd_header *header, pcd_layout *layout, pb_error *error) {
    int field_count = header->token_counts[FIELDS];
    if (header->token_counts[SIZE] != field_count || header->token_counts[TYPE] != field_count ||
        (header->token_counts[COUNT] && header->token_counts[COUNT] != field_count))
        return pb_fail_invalid_input(
            error, "SIZE, TYPE and COUNT must each have %d values, as FIELDS does", field_count);
    for (int i = 0; i < field_count; i++) {
        const char *name = header->tokens[FIELDS][i];
        long size = get_header_integer(header, SIZE, i, -1);
        long count = get_header_integer(header, COUNT, i, 1);
        if (size < 1 || size > 8 || count < 0 ||
            layout->row_size + (size_t)(size * count) > CAL_MAX_SCAN_BYTES)
            return pb_fail_invalid_input(error, "the field %s has an invalid SIZE or COUNT", name);
        if (strlen(name) == 1 && strchr("xyz", *name)) {
            int axis = *name - 'x';
            if (!pb_strings_equal(header->tokens[TYPE][i], "F") || (size != 4 && size != 8) ||
                count != 1 || layout->sizes[axis])
                return pb_fail_invalid_input(error, "the field %s must be one float or double",
                                             name);
            layout->offsets[axis] = layout->row_size;
            layout->value_indices[axis] = layout->row_values;
            layout->sizes[axis] = (size_t)size;
        }
        layout->row_size += (size_t)(size * count);
        layout->row_values += (size_t)count;
    }
    if (!layout->sizes[0] || !layout->sizes[1] || !layout->sizes[2])
        return pb_fail_invalid_input(error, "the header lacks one of the fields x, y and z");
    return true;
}

static bool count_points(const pcd_header *header, pcd_layout *layout, pb_error *error) {
    long width = get_header_integer(header, WIDTH, 0, -1);
    long height = get_header_integer(header, HEIGHT, 0, 1);
    long grid = width < 0 || height < 0 ? -1 : width * height;
    long points = get_header_integer(header, POINTS, 0, grid);
    if (points < 0 || points > CAL_MAX_SCAN_BYTES ||
        (header->token_counts[WIDTH] && points != grid))
        return pb_fail_invalid_input(
            error, "POINTS is missing, is over %d, or is not WIDTH x HEIGHT", CAL_MAX_SCAN_BYTES);
    layout->point_count = (size_t)points;
    return true;
}

static bool fail_truncated(const pcd_layout *layout, pb_error *error) {
    return pb_fail_invalid_input(error, "the file is truncated: its header declares %zu points",
                                 layout->point_count);
}

static bool allocate_points(const pcd_layout *layout, pb_bytes *points, pb_error *error) {
    cal_vec *rows = calloc(layout->point_count + 1, sizeof *rows);
    if (!rows)
        return pb_fail(error, "not enough memory for %zu points", layout->point_count);
    *points = (pb_bytes){.data = (char *)rows, .size = layout->point_count * sizeof *rows};
    return true;
}

/* Advances `*cursor` to the end of the line. Returns false if the row is malformed. */
static bool read_ascii_row(const pcd_layout *layout, const char **cursor, double point[3]) {
    size_t index = 0;
    for (; *(*cursor += strspn(*cursor, WHITESPACE)) && **cursor != '\n'; index++) {
        const char *start = *cursor;
        *cursor += strcspn(*cursor, WHITESPACE "\n");
        for (int axis = 0; axis < 3; axis++) {
            char *end = (char *)*cursor;
            if (index == layout->value_indices[axis])
                point[axis] = layout->sizes[axis] == sizeof(float) ? strtof(start, &end)
                                                                   : strtod(start, &end);
            if (end != *cursor)
                return false;
        }
    }
    return index == layout->row_values;
}

static bool read_ascii(const pcd_layout *layout, pb_bytes *points, pb_error *error) {
    if (layout->point_count * layout->row_values > (layout->size + 1) / 2)
        return fail_truncated(layout, error);
    if (!allocate_points(layout, points, error))
        return false;
    const char *cursor = layout->data;
    for (size_t row = 0; row < layout->point_count; row++) {
        if (!*(cursor += strspn(cursor, WHITESPACE "\n")))
            return fail_truncated(layout, error);
        if (!read_ascii_row(layout, &cursor, (double *)points->data + 3 * row))
            return pb_fail_invalid_input(error,
                                         "row %zu is not %zu numbers separated by whitespace", row,
                                         layout->row_values);
    }
    if (cursor[strspn(cursor, WHITESPACE "\n")])
        return pb_fail_invalid_input(error, "the file has more rows than the %zu of its header",
                                     layout->point_count);
    return true;
}

/* `by_field` is set for decompressed data, which store each field's values contiguously. Trailing
 * bytes are ignored, since writers may pad the data. */
static bool read_binary(const pcd_layout *layout, const char *data, bool by_field, pb_bytes *points,
                        pb_error *error) {
    if (!allocate_points(layout, points, error))
        return false;
    for (size_t axis = 0; axis < 3; axis++) {
        cal_view values = {
            .data = data + layout->offsets[axis] * (by_field ? layout->point_count : 1),
            .type = layout->sizes[axis] == sizeof(float) ? CAL_FLOAT32 : CAL_FLOAT64,
            .rows = layout->point_count,
            .row_stride = (ptrdiff_t)(by_field ? layout->sizes[axis] : layout->row_size)};
        for (size_t row = 0; row < layout->point_count; row++)
            ((double *)points->data)[3 * row + axis] = cal_view_get_element(&values, row, 0);
    }
    return true;
}

static bool read_compressed(const pcd_layout *layout, pb_bytes *points, pb_error *error) {
    uint32_t sizes[2] = {0}; /* compressed, then decompressed */
    memcpy(sizes, layout->data, layout->size < sizeof sizes ? 0 : sizeof sizes);
    if (layout->size < sizeof sizes + sizes[0])
        return fail_truncated(layout, error);
    if (sizes[1] > CAL_MAX_SCAN_BYTES)
        return pb_fail_invalid_input(error, "the data decompress to %u bytes; the limit is %d",
                                     sizes[1], CAL_MAX_SCAN_BYTES);
    bool is_size_valid = sizes[1] == layout->point_count * layout->row_size &&
                         sizes[1] <= (size_t)sizes[0] * MAX_EXPANSION;
    PB_AUTO_BYTES decompressed = {is_size_valid ? malloc(sizes[1]) : nullptr, sizes[1]};
    if (is_size_valid && !decompressed.data)
        return pb_fail(error, "not enough memory to decompress %u bytes", sizes[1]);
    if (!is_size_valid || lzf_decompress(layout->data + sizeof sizes, sizes[0], decompressed.data,
                                         sizes[1]) != sizes[1])
        return pb_fail_invalid_input(error,
                                     "the compressed data are damaged, or do not match the header");
    return read_binary(layout, decompressed.data, true, points, error);
}

static bool read_data(const pcd_layout *layout, const char *encoding, pb_bytes *points,
                      pb_error *error) {
    if (pb_strings_equal(encoding, "ascii"))
        return read_ascii(layout, points, error);
    if (pb_strings_equal(encoding, "binary_compressed"))
        return read_compressed(layout, points, error);
    if (!pb_strings_equal(encoding, "binary"))
        return pb_fail_invalid_input(error, "DATA is %s, not ascii, binary or binary_compressed",
                                     encoding);
    if (layout->point_count * layout->row_size > layout->size)
        return fail_truncated(layout, error);
    return read_binary(layout, layout->data, false, points, error);
}

bool cal_pcd_decode(const pb_bytes *file, pb_bytes *points, pb_error *error) {
    *points = (pb_bytes){0};
    PB_AUTO pcd_header *header = pb_allocate_zeroed(1, sizeof *header);
    pcd_layout layout = {0};
    if (!read_header(file, header, &layout, error) || !read_fields(header, &layout, error) ||
        !count_points(header, &layout, error))
        return false;
    if (layout.point_count && !read_data(&layout, header->tokens[DATA][0], points, error))
        return false;
    if (layout.sizes[0] == sizeof(double) && layout.sizes[1] == sizeof(double))
        return true;
    cal_view decoded = cal_packed(points->data, CAL_FLOAT64, layout.point_count, 3);
    return cal_check_float32_precision(&decoded, error);
}
