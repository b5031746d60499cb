/* nanoflann's kd-tree behind a C interface. Only the benchmark uses it. */
#ifndef NANOFLANN_TREE_H
#define NANOFLANN_TREE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nanoflann_tree nanoflann_tree;

/* Indexes `count` points whose x, y, z begin every `stride` doubles. `points` must outlive the
 * tree, which the caller frees with nanoflann_tree_free. */
nanoflann_tree *nanoflann_tree_build(const double *points, size_t count, size_t stride);
void nanoflann_tree_free(nanoflann_tree *tree);
/* Writes to `rows` the nearest points to `query` within `max_squared_distance`, up to `max_count`
 * (at most 10). Returns their number. */
size_t nanoflann_tree_search(const nanoflann_tree *tree, const double *query, size_t max_count,
                             double max_squared_distance, uint32_t *rows);

#ifdef __cplusplus
}
#endif

#endif
