/* Groups a dataset's scenes into locations, by block and by the similarity of their clouds. */
#include "harness/base/text.h"
#include "workloads/calibration/rig/dataset.h"

enum { BINS = 256, MAX_DUPLICATES = 8 };

constexpr double CELL_SIZE = 0.5; /* m */
/* Thresholds on the fraction of occupied cells that two clouds share. A target may see little but
 * the ground, which is similar everywhere, so targets must be almost identical. */
constexpr double MIN_MAP_SIMILARITY = 0.6;
constexpr double MIN_TARGET_SIMILARITY = 0.9;

/* A MinHash sketch: the minimum hash of a cloud's cells in each bin, or 0 for an empty bin. The
 * fraction of bins in which two sketches agree estimates the fraction of shared cells. */
typedef struct {
    uint32_t minimum[BINS];
} cloud_sketch;

/* A scene's node in a union-find forest, whose trees are the locations. */
typedef struct {
    cloud_sketch map, target;
    size_t parent;                      /* an earlier scene of the same location, or this scene */
    size_t exemplar;                    /* the first similar scene, or this scene */
    int duplicate_count, visited_count; /* of the scenes whose exemplar this is */
    bool is_used;
} scene_node;

static void compute_sketch(cal_points cloud, cloud_sketch *sketch) {
    for (size_t i = 0; i < cloud.count; i++) {
        uint64_t hash = cal_hash_voxel(cloud.items[i], CELL_SIZE);
        uint32_t *minimum = &sketch->minimum[hash % BINS], value = (uint32_t)(hash >> 32) | 1;
        *minimum = *minimum && *minimum < value ? *minimum : value;
    }
}

static double estimate_similarity(const cloud_sketch *a, const cloud_sketch *b) {
    int equal_bins = 0, occupied_bins = 0;
    for (int i = 0; i < BINS; i++) {
        occupied_bins += (a->minimum[i] | b->minimum[i]) != 0;
        equal_bins += (a->minimum[i] == b->minimum[i]) & (a->minimum[i] != 0);
    }
    return (double)equal_bins / occupied_bins;
}

static size_t find_root(scene_node *nodes, size_t i) {
    while (nodes[i].parent != i)
        i = nodes[i].parent = nodes[nodes[i].parent].parent;
    return i;
}

/* The lower index becomes the root, so a location's root is its first scene. */
static void merge_sets(scene_node *nodes, size_t a, size_t b) {
    a = find_root(nodes, a);
    b = find_root(nodes, b);
    nodes[a > b ? a : b].parent = a > b ? b : a;
}

/* Scene `i` is compared only with exemplars, so that a slow drive is not merged transitively into
 * one location. */
static void merge_with_earlier_scenes(const cal_dataset *dataset, scene_node *nodes, size_t i) {
    const cal_sample *samples = dataset->problem->samples;
    scene_node *node = &nodes[i];
    node->parent = node->exemplar = i;
    for (size_t k = 0; k < i; k++) {
        bool is_similar =
            node->exemplar == i && nodes[k].exemplar == k &&
            (estimate_similarity(&node->map, &nodes[k].map) >= MIN_MAP_SIMILARITY ||
             estimate_similarity(&node->target, &nodes[k].target) >= MIN_TARGET_SIMILARITY);
        node->exemplar = is_similar ? k : node->exemplar;
        if (is_similar || samples[dataset->scenes[k].sample_index].block ==
                              samples[dataset->scenes[i].sample_index].block)
            merge_sets(nodes, k, i);
    }
    nodes[node->exemplar].duplicate_count++;
}

void cal_assign_locations(cal_dataset *dataset, int threads) {
    cal_rig_scene *scenes = dataset->scenes;
    PB_AUTO scene_node *nodes = pb_allocate_zeroed(dataset->scene_count, sizeof *nodes);
    PB_AUTO int *location_sizes = pb_allocate_zeroed(dataset->scene_count, sizeof *location_sizes);
#pragma omp parallel for num_threads(threads)
    for (size_t i = 0; i < dataset->scene_count; i++) {
        compute_sketch(scenes[i].map, &nodes[i].map);
        compute_sketch(scenes[i].target, &nodes[i].target);
    }
    for (size_t i = 0; i < dataset->scene_count; i++)
        merge_with_earlier_scenes(dataset, nodes, i);
    for (size_t i = 0; i < dataset->scene_count; i++) {
        size_t root = find_root(nodes, i);
        scenes[i].location = root == i ? dataset->location_count++ : scenes[root].location;
        scene_node *exemplar = &nodes[nodes[i].exemplar];
        /* Selects at most MAX_DUPLICATES scenes per exemplar, evenly spaced. */
        nodes[i].is_used =
            exemplar->visited_count++ * MAX_DUPLICATES % exemplar->duplicate_count < MAX_DUPLICATES;
        location_sizes[scenes[i].location] += nodes[i].is_used;
    }
    for (size_t i = 0; i < dataset->scene_count; i++)
        scenes[i].weight = nodes[i].is_used ? 1.0 / location_sizes[scenes[i].location] : 0;
}
