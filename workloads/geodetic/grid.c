/* Reads NTv2 grids. A header record is an 8-byte name and an 8-byte value, in either byte order. In
 * the file, longitudes increase westward and each row of nodes runs from east to west. */
#include "kernels/geodetic/stages.h"
#include "workloads/geodetic/problem.h"

#include <assert.h>
#include <byteswap.h>
#include <stdlib.h>
#include <string.h>

enum { RECORD_SIZE = 16, VALUE_OFFSET = 8, HEADER_RECORDS = 11, MAX_SUBGRIDS = 10000 };
/* Record indices in the file header and in a subgrid header, by their NTv2 names. */
enum { NUM_OREC = 0, NUM_FILE = 2, GS_TYPE = 3 };
enum { S_LAT = 4, N_LAT, E_LONG, W_LONG, LAT_INC, LONG_INC, GS_COUNT };

constexpr float MAX_SHIFT = 3600; /* arc seconds */

typedef struct {
    const char *cursor;  /* the `record` parameters below are relative to it */
    size_t record_count; /* from the cursor to the end of the file */
    bool swap_bytes;
} grid_reader;

static uint32_t read_uint32(const grid_reader *reader, size_t record, size_t offset) {
    uint32_t bits;
    memcpy(&bits, reader->cursor + record * RECORD_SIZE + offset, sizeof bits);
    return reader->swap_bytes ? bswap_32(bits) : bits;
}

static float read_float(const grid_reader *reader, size_t record, size_t offset) {
    uint32_t bits = read_uint32(reader, record, offset);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double read_double(const grid_reader *reader, size_t record) {
    uint64_t bits;
    memcpy(&bits, reader->cursor + record * RECORD_SIZE + VALUE_OFFSET, sizeof bits);
    if (reader->swap_bytes)
        bits = bswap_64(bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void skip_records(grid_reader *reader, size_t count) {
    assert(count <= reader->record_count);
    reader->cursor += count * RECORD_SIZE;
    reader->record_count -= count;
}

/* Reads the next subgrid, and appends its nodes to problem->shifts in west-to-east order. */
static bool read_subgrid(grid_reader *reader, geo_problem *problem, geo_subgrid *subgrid,
                         pb_error *error) {
    size_t count =
        reader->record_count < HEADER_RECORDS ? 0 : read_uint32(reader, GS_COUNT, VALUE_OFFSET);
    if (reader->record_count < HEADER_RECORDS + count)
        return pb_fail_invalid_input(error, "the file is truncated: %zu of %zu records remain",
                                     reader->record_count, HEADER_RECORDS + count);
    double west = read_double(reader, W_LONG), south = read_double(reader, S_LAT);
    double longitude_step = read_double(reader, LONG_INC);
    double latitude_step = read_double(reader, LAT_INC);
    double columns = 1 + round((west - read_double(reader, E_LONG)) / longitude_step);
    double rows = 1 + round((read_double(reader, N_LAT) - south) / latitude_step);
    if (!(columns >= 2 && rows >= 2 && columns * rows == (double)count && longitude_step > 0 &&
          latitude_step > 0))
        return pb_fail_invalid_input(
            error,
            "GS_COUNT is %zu, and the extent has %g by %g nodes; they must agree, with at "
            "least 2 by 2 nodes and positive LONG_INC and LAT_INC",
            count, columns, rows);
    *subgrid = (geo_subgrid){
        .west = remainder(-west * GEO_ARC_SECOND, 2 * M_PI),
        .south = south * GEO_ARC_SECOND,
        .longitude_scale = 1 / (longitude_step * GEO_ARC_SECOND),
        .latitude_scale = 1 / (latitude_step * GEO_ARC_SECOND),
        .column_count = (int32_t)columns,
        .row_count = (int32_t)rows,
        .first_node = (int32_t)problem->shift_count,
    };
    skip_records(reader, HEADER_RECORDS);
    geo_shift *shifts = (geo_shift *)problem->shifts.data + problem->shift_count;
    for (size_t i = 0, width = (size_t)subgrid->column_count; i < count; i++) {
        geo_shift shift = {.longitude = -read_float(reader, i, sizeof(float)),
                           .latitude = read_float(reader, i, 0)};
        if (!(fabsf(shift.longitude) <= MAX_SHIFT && fabsf(shift.latitude) <= MAX_SHIFT))
            return pb_fail_invalid_input(
                error, "node %zu has a shift of over a degree: %g arc seconds east, %g north", i,
                shift.longitude, shift.latitude);
        shifts[i - i % width + (width - 1 - i % width)] = shift;
    }
    problem->shift_count += count;
    skip_records(reader, count);
    return true;
}

/* Orders subgrids by decreasing node density, then by their order in the file. */
static int compare_subgrids(const void *first, const void *second) {
    const geo_subgrid *a = first, *b = second;
    double difference =
        b->longitude_scale * b->latitude_scale - a->longitude_scale * a->latitude_scale;
    return difference != 0 ? (difference > 0) - (difference < 0) : a->first_node - b->first_node;
}

static bool allocate_grid(geo_problem *problem, size_t subgrid_count, size_t node_count,
                          pb_error *error) {
    geo_system *system = &problem->job.system;
    system->subgrids = pb_reserve_buffer(&problem->subgrids, subgrid_count, sizeof(geo_subgrid));
    system->shifts = pb_reserve_buffer(&problem->shifts, node_count, sizeof(geo_shift));
    system->subgrid_count = (int32_t)subgrid_count;
    if (!system->subgrids || !system->shifts)
        return pb_fail_out_of_memory(error);
    return true;
}

bool geo_read_grid(geo_problem *problem, const pb_bytes *file, pb_error *error) {
    grid_reader reader = {.cursor = file->data, .record_count = file->size / RECORD_SIZE};
    if (reader.record_count < HEADER_RECORDS || !pb_starts_with(reader.cursor, "NUM_OREC"))
        return pb_fail_invalid_input(error, "the file is not a binary NTv2 grid (.gsb)");
    reader.swap_bytes = read_uint32(&reader, NUM_OREC, VALUE_OFFSET) != HEADER_RECORDS;
    if (read_uint32(&reader, NUM_OREC, VALUE_OFFSET) != HEADER_RECORDS)
        return pb_fail_invalid_input(error, "NUM_OREC is not %d in either byte order",
                                     HEADER_RECORDS);
    size_t count = read_uint32(&reader, NUM_FILE, VALUE_OFFSET);
    if (count < 1 || count > MAX_SUBGRIDS)
        return pb_fail_invalid_input(error, "NUM_FILE is %zu; it must be from 1 to %d", count,
                                     MAX_SUBGRIDS);
    if (!pb_starts_with(reader.cursor + (size_t)GS_TYPE * RECORD_SIZE + VALUE_OFFSET, "SECONDS"))
        return pb_fail_invalid_input(error, "GS_TYPE must be SECONDS");
    skip_records(&reader, HEADER_RECORDS);
    if (!allocate_grid(problem, count, reader.record_count, error))
        return false;
    geo_subgrid *subgrids = problem->subgrids.data;
    for (size_t i = 0; i < count; i++)
        if (!read_subgrid(&reader, problem, &subgrids[i], error))
            return pb_add_error_context(error, "subgrid %zu", i);
    qsort(subgrids, count, sizeof *subgrids, compare_subgrids);
    return true;
}

bool geo_generate_grid(geo_problem *problem, pb_error *error) {
    enum { COLUMNS = 62, ROWS = 84 };
    const double degree = M_PI / 180;
    problem->shift_count = (size_t)COLUMNS * ROWS;
    if (!allocate_grid(problem, 1, problem->shift_count, error))
        return false;
    *(geo_subgrid *)problem->subgrids.data = (geo_subgrid){.west = 5.5 * degree,
                                                           .south = 47 * degree,
                                                           .longitude_scale = 6 / degree,
                                                           .latitude_scale = 10 / degree,
                                                           .column_count = COLUMNS,
                                                           .row_count = ROWS};
    geo_shift *shift = problem->shifts.data;
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            *shift++ = (geo_shift){.longitude = (float)(-2 - 0.08 * column + 0.05 * sin(row / 7.0)),
                                   .latitude = (float)(-3 - 0.04 * row + 0.05 * cos(column / 5.0))};
    return true;
}
