#include "workloads/calibration/input/ply.h"

#include "harness/base/text.h"
#include "workloads/calibration/input/scan.h"

#include <stdio.h>
#include <stdlib.h>

#define WHITESPACE " \t\r"

enum { MAX_PROPERTIES = 1024, MAX_ELEMENTS = 64, MAX_LINE_SIZE = 256, MAX_TOKENS = 5 };

typedef enum { UNKNOWN, ASCII, BINARY_LITTLE_ENDIAN, BINARY_BIG_ENDIAN } ply_encoding;

typedef struct {
    const char *names[2];
    size_t size;
    bool is_float;
} ply_type;

typedef struct {
    const ply_type *value_type;
    const ply_type *length_type; /* NULL unless the property is a list */
    int axis;                    /* 0, 1 or 2 for a vertex's x, y or z; otherwise -1 */
} ply_property;

typedef struct {
    long rows;
    int first, end; /* half-open index range in the reader's properties */
} ply_element;

typedef struct {
    ply_encoding encoding;
    ply_property properties[MAX_PROPERTIES];
    ply_element elements[MAX_ELEMENTS];
    int property_count, element_count;
    const ply_element *vertex;
    const ply_type *axis_types[3]; /* of a vertex's x, y and z */
    const char *cursor, *end;
} ply_reader;

static const ply_type *find_type(const char *name) {
    static const ply_type types[] = {
        {{"char", "int8"}, 1, false},    {{"uchar", "uint8"}, 1, false},
        {{"short", "int16"}, 2, false},  {{"ushort", "uint16"}, 2, false},
        {{"int", "int32"}, 4, false},    {{"uint", "uint32"}, 4, false},
        {{"long", "int64"}, 8, false},   {{"ulong", "uint64"}, 8, false},
        {{"float", "float32"}, 4, true}, {{"double", "float64"}, 8, true}};
    for (const ply_type *type = types; type < types + PB_COUNT(types); type++)
        if (pb_strings_equal(name, type->names[0]) || pb_strings_equal(name, type->names[1]))
            return type;
    return nullptr;
}

static bool add_element(ply_reader *reader, const char *name, const char *count, pb_error *error) {
    ply_element *element = &reader->elements[reader->element_count];
    if (reader->element_count == MAX_ELEMENTS)
        return pb_fail_invalid_input(error, "the header has over %d elements", MAX_ELEMENTS);
    if (!pb_parse_integer(count, 0, CAL_MAX_SCAN_BYTES, &element->rows))
        return pb_fail_invalid_input(error, "the count of element '%s' is '%s'; expected 0 to %d",
                                     name, count, CAL_MAX_SCAN_BYTES);
    element->first = element->end = reader->property_count;
    reader->element_count++;
    if (!reader->vertex && pb_strings_equal(name, "vertex"))
        reader->vertex = element;
    return true;
}

static bool add_property(ply_reader *reader, const char *const tokens[MAX_TOKENS],
                         pb_error *error) {
    bool is_list = pb_strings_equal(tokens[1], "list");
    const char *name = tokens[is_list ? 4 : 2];
    ply_property property = {.value_type = find_type(tokens[is_list ? 3 : 1]),
                             .length_type = is_list ? find_type(tokens[2]) : nullptr,
                             .axis = -1};
    if (!reader->element_count || !property.value_type ||
        (is_list && (!property.length_type || property.length_type->is_float)))
        return pb_fail_invalid_input(
            error, "the property '%s' has no element, or a type that PLY lacks", name);
    if (reader->property_count == MAX_PROPERTIES)
        return pb_fail_invalid_input(error, "the header has over %d properties", MAX_PROPERTIES);
    ply_element *element = &reader->elements[reader->element_count - 1];
    if (element == reader->vertex && strlen(name) == 1 && strchr("xyz", *name)) {
        property.axis = *name - 'x';
        if (is_list || !property.value_type->is_float || reader->axis_types[property.axis])
            return pb_fail_invalid_input(error, "the property %s must be one float or double",
                                         name);
        reader->axis_types[property.axis] = property.value_type;
    }
    reader->properties[reader->property_count] = property;
    element->end = ++reader->property_count;
    return true;
}

static ply_encoding parse_encoding(const char *name) {
    if (pb_strings_equal(name, "ascii"))
        return ASCII;
    if (pb_strings_equal(name, "binary_little_endian"))
        return BINARY_LITTLE_ENDIAN;
    return pb_strings_equal(name, "binary_big_endian") ? BINARY_BIG_ENDIAN : UNKNOWN;
}

/* Copies the next line to `line` and splits it into `tokens`; missing tokens are empty strings.
 * Returns false if no newline ends the line. */
static bool read_header_line(ply_reader *reader, char line[MAX_LINE_SIZE],
                             const char *tokens[MAX_TOKENS]) {
    size_t length = strcspn(reader->cursor, "\n");
    bool has_newline = reader->cursor[length] == '\n';
    snprintf(line, MAX_LINE_SIZE, "%.*s", (int)length, reader->cursor);
    reader->cursor += length + has_newline;
    for (int i = 0; i < MAX_TOKENS; i++) {
        const char *token = strtok_r(line, WHITESPACE, &line);
        tokens[i] = token ? token : "";
    }
    return has_newline;
}

static bool read_header(ply_reader *reader, pb_error *error) {
    char line[MAX_LINE_SIZE];
    const char *tokens[MAX_TOKENS];
    if (!read_header_line(reader, line, tokens) || !pb_strings_equal(tokens[0], "ply"))
        return pb_fail_invalid_input(error, "not a PLY file: its first line is not 'ply'");
    while (read_header_line(reader, line, tokens) && !pb_strings_equal(tokens[0], "end_header")) {
        if (pb_strings_equal(tokens[0], "format"))
            reader->encoding = parse_encoding(tokens[1]);
        if (pb_strings_equal(tokens[0], "element") &&
            !add_element(reader, tokens[1], tokens[2], error))
            return false;
        if (pb_strings_equal(tokens[0], "property") && !add_property(reader, tokens, error))
            return false;
    }
    if (!pb_strings_equal(tokens[0], "end_header"))
        return pb_fail_invalid_input(error,
                                     "the file is truncated: no end_header line ends its header");
    if (reader->encoding == UNKNOWN)
        return pb_fail_invalid_input(
            error, "its format is not ascii, binary_little_endian or binary_big_endian");
    if (!reader->axis_types[0] || !reader->axis_types[1] || !reader->axis_types[2])
        return pb_fail_invalid_input(
            error, "the header has no vertex element with the properties x, y and z");
    return true;
}

static bool read_ascii_value(ply_reader *reader, const ply_type *type, double *value) {
    const char *start = reader->cursor + strspn(reader->cursor, WHITESPACE);
    reader->cursor = start + strcspn(start, WHITESPACE "\n");
    if (reader->cursor == start || !value)
        return reader->cursor != start;
    char *end;
    *value =
        type->is_float && type->size == sizeof(float) ? strtof(start, &end) : strtod(start, &end);
    return end == reader->cursor;
}

/* Integers are read as unsigned, since only list lengths are decoded. */
static bool read_binary_value(ply_reader *reader, const ply_type *type, double *value) {
    if ((size_t)(reader->end - reader->cursor) < type->size)
        return false;
    uint64_t bits = 0;
    for (size_t i = 0; value && i < type->size; i++)
        bits =
            bits << 8 |
            (uint8_t)reader->cursor[reader->encoding == BINARY_BIG_ENDIAN ? i : type->size - 1 - i];
    reader->cursor += type->size;
    cal_view view = {
        .data = &bits, .type = type->size == sizeof(float) ? CAL_FLOAT32 : CAL_FLOAT64, .rows = 1};
    if (value)
        *value = type->is_float ? cal_view_get_element(&view, 0, 0) : (double)bits;
    return true;
}

/* Reads one value of `type`, or skips it if `value` is NULL. */
static bool read_value(ply_reader *reader, const ply_type *type, double *value) {
    return (reader->encoding == ASCII ? read_ascii_value : read_binary_value)(reader, type, value);
}

static bool read_row(ply_reader *reader, const ply_element *element, double point[3]) {
    if (reader->encoding == ASCII)
        reader->cursor += strspn(reader->cursor, WHITESPACE "\n");
    for (const ply_property *property = reader->properties + element->first;
         property < reader->properties + element->end; property++) {
        double length = 1;
        if (property->length_type && !(read_value(reader, property->length_type, &length) &&
                                       length >= 0 && length <= CAL_MAX_SCAN_BYTES))
            return false;
        for (long i = 0; i < (long)length; i++)
            if (!read_value(reader, property->value_type,
                            property->axis < 0 ? nullptr : &point[property->axis]))
                return false;
    }
    return reader->encoding != ASCII ||
           strchr("\n", reader->cursor[strspn(reader->cursor, WHITESPACE)]);
}

/* Reads the rows of `element`. Only the vertex element writes to `points`, which has three values
 * per row. */
static bool read_element(ply_reader *reader, const ply_element *element, double *points,
                         pb_error *error) {
    for (long row = 0; element->end > element->first && row < element->rows; row++) {
        if (read_row(reader, element, points + (element == reader->vertex ? 3 * row : 0)))
            continue;
        if (reader->encoding != ASCII || !reader->cursor[strspn(reader->cursor, WHITESPACE "\n")])
            return pb_fail_invalid_input(
                error, "the file is truncated: its header declares %ld rows", element->rows);
        return pb_fail_invalid_input(error, "row %ld is not the numbers that its header lists",
                                     row);
    }
    return true;
}

bool cal_ply_decode(const pb_bytes *file, pb_bytes *points, pb_error *error) {
    *points = (pb_bytes){0};
    PB_AUTO ply_reader *reader = pb_allocate_zeroed(1, sizeof *reader);
    reader->cursor = pb_skip_byte_order_mark(file->data);
    reader->end = file->data + file->size;
    if (!read_header(reader, error))
        return false;
    size_t rows = (size_t)reader->vertex->rows;
    if (rows > (size_t)(reader->end - reader->cursor + 1) / strlen("0 0 0\n"))
        return pb_fail_invalid_input(error, "the file is truncated: its header declares %zu rows",
                                     rows);
    double *values = calloc(3 * rows + 1, sizeof *values);
    if (!values)
        return pb_fail(error, "not enough memory for %zu points", rows);
    *points = (pb_bytes){.data = (char *)values, .size = rows * sizeof(cal_vec)};
    for (const ply_element *element = reader->elements; element <= reader->vertex; element++)
        if (!read_element(reader, element, values, error))
            return false;
    if (reader->axis_types[0]->size == sizeof(double) &&
        reader->axis_types[1]->size == sizeof(double))
        return true;
    cal_view decoded = cal_packed(values, CAL_FLOAT64, rows, 3);
    return cal_check_float32_precision(&decoded, error);
}
