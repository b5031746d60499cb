/* Partitions two tensors of the same shape into tiles that can be read efficiently from both files.
 * If both have the same storage order, a tile is a contiguous range of rows. Otherwise it is a
 * multidimensional block that is long along the contiguous axes of each file. */
#ifndef PB_PARITY_TENSORS_TILES_H
#define PB_PARITY_TENSORS_TILES_H

#include "harness/parity/tensors/tensor.h"

typedef struct {
    const pb_tensor *tensors[2]; /* borrowed */
    size_t rank;               /* 1 if the storage orders are the same: the tensors are flattened */
    size_t shape[PB_MAX_RANK]; /* of the tensors */
    size_t extent[PB_MAX_RANK]; /* of a full tile */
    size_t tile_count;
    size_t max_tile_rows;
} pb_tiling;

typedef struct {
    size_t start[PB_MAX_RANK], extent[PB_MAX_RANK]; /* along each axis */
    size_t row_count;
} pb_tile;

/* Chooses the tiles for `first` and `second`, which must have the same type and shape. */
pb_tiling pb_plan_tiles(const pb_tensor *first, const pb_tensor *second);
/* Returns the tile with `tile_index`, which must be less than tiling->tile_count. */
pb_tile pb_get_tile(const pb_tiling *tiling, size_t tile_index);
/* Reads `tile` of tiling->tensors[tensor_index] into `buffer`, in the same row order for both
 * tensors. `buffer` and `scratch` must each have room for the tile. Returns false on a read error.
 */
bool pb_read_tile(const pb_tiling *tiling, const pb_tile *tile, int tensor_index, void *buffer,
                  void *scratch);
/* Converts `row`, an index into the buffer that pb_read_tile fills, to a row index in the tensor.
 */
size_t pb_get_tensor_row(const pb_tiling *tiling, const pb_tile *tile, size_t row);

#endif
