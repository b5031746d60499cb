/* Results that are too large for JSON. An array is a packed, row-major matrix of one element
 * type, saved in a separate file. */
#ifndef PB_BASE_ARRAY_H
#define PB_BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>

/* The path of an array's file. The arguments are the result's path and the array's name. */
#define PB_ARRAY_PATH_FORMAT "%s.%s"

typedef enum { PB_UINT8, PB_INT32, PB_FLOAT32, PB_FLOAT64, PB_TYPE_COUNT } pb_array_type;

typedef struct {
    const void *data; /* [row_count][column_count]; not owned */
    pb_array_type type;
    size_t row_count, column_count;
} pb_array;

/* Returns the name of `type` in results and archives. */
static inline const char *pb_get_type_name(pb_array_type type) {
    return (const char *[]){"uint8", "int32", "float32", "float64"}[type];
}

/* Returns the size of one row in bytes. */
static inline size_t pb_get_row_size(const pb_array *array) {
    return array->column_count * (size_t[]){1, 4, 4, 8}[array->type];
}

/* Returns one element as a double. `row` and `column` are not checked. */
static inline double pb_get_array_element(const pb_array *array, size_t row, size_t column) {
    size_t index = row * array->column_count + column;
    switch (array->type) {
    case PB_UINT8:
        return ((const uint8_t *)array->data)[index];
    case PB_INT32:
        return ((const int32_t *)array->data)[index];
    case PB_FLOAT32:
        return ((const float *)array->data)[index];
    default:
        return ((const double *)array->data)[index];
    }
}

#endif
