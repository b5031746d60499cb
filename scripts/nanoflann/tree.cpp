#include "scripts/nanoflann/tree.h"

#include <nanoflann.hpp>

namespace {

struct cloud {
    const double *points;
    size_t count, stride;

    size_t kdtree_get_point_count() const {
        return count;
    }
    double kdtree_get_pt(size_t row, size_t axis) const {
        return points[row * stride + axis];
    }
    template <class box> bool kdtree_get_bbox(box & /* unknown */) const {
        return false;
    }
};

using kd_tree =
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, cloud>, cloud, 3>;

} // namespace

struct nanoflann_tree {
    cloud data;
    kd_tree index;

    explicit nanoflann_tree(cloud points) : data(points), index(3, data, {16}) {
    }
};

nanoflann_tree *nanoflann_tree_build(const double *points, size_t count, size_t stride) {
    return new nanoflann_tree({points, count, stride});
}

void nanoflann_tree_free(nanoflann_tree *tree) {
    delete tree;
}

size_t nanoflann_tree_search(const nanoflann_tree *tree, const double *query, size_t max_count,
                             double max_squared_distance, uint32_t *rows) {
    double squared_distances[10];
    nanoflann::KNNResultSet<double, uint32_t> neighbours(max_count);
    neighbours.init(rows, squared_distances);
    squared_distances[max_count - 1] = max_squared_distance; /* the set prunes by its last entry */
    tree->index.findNeighbors(neighbours, query, {});
    return neighbours.size();
}
