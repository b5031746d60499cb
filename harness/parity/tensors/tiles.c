#include "harness/parity/tensors/tiles.h"

#include <string.h>

/* A contiguous tile fits in the CPU cache. A multidimensional tile is larger, because each of its
 * contiguous runs costs a system call. */
enum { CONTIGUOUS_TILE_BYTES = 1 << 17, MULTIDIMENSIONAL_TILE_BYTES = 1 << 21 };

static size_t get_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Doubles the tile along the first axis that can still grow, searching from the last axis if
 * `from_last`. Returns false if no axis can grow or the tile would exceed `max_rows`. */
static bool grow_tile(pb_tiling *tiling, bool from_last, size_t max_rows) {
    for (size_t i = 0; i < tiling->rank; i++) {
        size_t axis = from_last ? tiling->rank - 1 - i : i;
        size_t doubled = get_min_size(2 * tiling->extent[axis], tiling->shape[axis]);
        if (!doubled || doubled == tiling->extent[axis])
            continue;
        size_t row_count = tiling->max_tile_rows / tiling->extent[axis] * doubled;
        if (row_count > max_rows)
            return false;
        tiling->extent[axis] = doubled;
        tiling->max_tile_rows = row_count;
        return true;
    }
    return false;
}

pb_tiling pb_plan_tiles(const pb_tensor *first, const pb_tensor *second) {
    bool orders_differ =
        first->is_fortran_order != second->is_fortran_order && first->shape.count > 1;
    pb_tiling tiling = {.tensors = {first, second},
                        .rank = orders_differ ? first->shape.count : 1,
                        .tile_count = 1,
                        .max_tile_rows = 1};
    for (size_t axis = 0; axis < tiling.rank; axis++) {
        tiling.shape[axis] = orders_differ ? first->shape.items[axis] : first->row_count;
        tiling.extent[axis] = 1;
    }
    size_t max_rows = (orders_differ ? MULTIDIMENSIONAL_TILE_BYTES : CONTIGUOUS_TILE_BYTES) /
                      pb_get_row_bytes(first);
    for (bool from_last = true; first->row_count && grow_tile(&tiling, from_last, max_rows);)
        from_last = !from_last;
    for (size_t axis = 0; axis < tiling.rank; axis++)
        tiling.tile_count *= (tiling.shape[axis] + tiling.extent[axis] - 1) / tiling.extent[axis];
    return tiling;
}

pb_tile pb_get_tile(const pb_tiling *tiling, size_t tile_index) {
    pb_tile tile = {.row_count = 1};
    for (size_t axis = tiling->rank; axis--;) {
        size_t axis_tile_count =
            (tiling->shape[axis] + tiling->extent[axis] - 1) / tiling->extent[axis];
        tile.start[axis] = tile_index % axis_tile_count * tiling->extent[axis];
        tile.extent[axis] =
            get_min_size(tiling->extent[axis], tiling->shape[axis] - tile.start[axis]);
        tile.row_count *= tile.extent[axis];
        tile_index /= axis_tile_count;
    }
    return tile;
}

/* Converts `row`, an index in the tile, to an index in the file. Both are in Fortran order if
 * `is_fortran_order`, and otherwise in C order. */
static size_t get_file_row(const pb_tiling *tiling, const pb_tile *tile, size_t row,
                           bool is_fortran_order) {
    size_t file_row = 0;
    size_t stride = 1;
    for (size_t i = 0; i < tiling->rank; i++) {
        size_t axis = is_fortran_order ? i : tiling->rank - 1 - i;
        file_row += (tile->start[axis] + row % tile->extent[axis]) * stride;
        row /= tile->extent[axis];
        stride *= tiling->shape[axis];
    }
    return file_row;
}

static size_t count_contiguous_rows(const pb_tiling *tiling, const pb_tile *tile,
                                    bool is_fortran_order) {
    size_t row_count = 1;
    for (size_t i = 0; i < tiling->rank; i++) {
        size_t axis = is_fortran_order ? i : tiling->rank - 1 - i;
        row_count *= tile->extent[axis];
        if (tile->extent[axis] < tiling->shape[axis])
            break;
    }
    return row_count;
}

/* Copies a tile from `source`, in Fortran order, to `destination`, in C order. `stride` is the byte
 * stride of `axis` in `source`. Returns the end of the written data. */
static char *transpose_tile(const pb_tiling *tiling, const pb_tile *tile, size_t axis,
                            size_t stride, const char *source, char *destination) {
    size_t size = pb_get_row_bytes(tiling->tensors[0]);
    for (size_t i = 0; i < tile->extent[axis]; i++, source += stride)
        if (axis + 1 < tiling->rank)
            destination = transpose_tile(tiling, tile, axis + 1, stride * tile->extent[axis],
                                         source, destination);
        else /* with a constant size, the compiler inlines the copy */
            destination = size == sizeof(float) ? mempcpy(destination, source, sizeof(float))
                                                : mempcpy(destination, source, size);
    return destination;
}

bool pb_read_tile(const pb_tiling *tiling, const pb_tile *tile, int tensor_index, void *buffer,
                  void *scratch) {
    const pb_tensor *tensor = tiling->tensors[tensor_index];
    bool is_fortran_order = tensor->is_fortran_order && tiling->rank > 1;
    char *destination = is_fortran_order ? scratch : buffer;
    size_t run_length = count_contiguous_rows(tiling, tile, is_fortran_order);
    for (size_t row = 0; row < tile->row_count; row += run_length)
        if (!pb_read_rows(tensor, get_file_row(tiling, tile, row, is_fortran_order), run_length,
                          destination + row * pb_get_row_bytes(tensor)))
            return false;
    if (is_fortran_order)
        transpose_tile(tiling, tile, 0, pb_get_row_bytes(tensor), scratch, buffer);
    return true;
}

size_t pb_get_tensor_row(const pb_tiling *tiling, const pb_tile *tile, size_t row) {
    size_t file_row = get_file_row(tiling, tile, row, false);
    return tiling->rank == 1 && tiling->tensors[0]->is_fortran_order
               ? pb_convert_row_order(tiling->tensors[0], file_row, true)
               : file_row;
}
