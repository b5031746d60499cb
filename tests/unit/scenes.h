/* Seeded clouds and problems for the calibration tests. */
#ifndef TESTS_SCENES_H
#define TESTS_SCENES_H

#include "workloads/calibration/calibration.h"
#include "workloads/calibration/input/noise.h"

typedef enum {
    ROOM,       /* a floor and two walls, with 5 mm of noise */
    QUANTISED,  /* ROOM on a 5 cm lattice, with many ties and duplicates */
    DUPLICATES, /* half of the points are copies of three points */
    OUTLIERS,   /* a few points are kilometres away */
    UTM_OFFSET, /* ROOM at the magnitude of UTM coordinates */
    LINE,
    FLOOR,
    CORRIDOR, /* a floor and two walls 4 m apart along x, with 2 cm of noise */
    SPARSE,   /* most neighbours are beyond the gate */
    SHAPE_COUNT
} cloud_shape;

extern const double identity[4][4];

/* Returns `count` random points of the shape `kind`. The caller frees them. */
cal_vec *generate_cloud(cloud_shape kind, size_t count, cal_random *random);

enum { MAX_SCENE_SAMPLES = 48 };

/* A problem and the arrays that its views point into. Each sample is an independent draw of one
 * shape, in its own block. The true transform is the identity. */
typedef struct {
    cal_problem problem;
    cal_sample samples[MAX_SCENE_SAMPLES];
    cal_vec *targets[MAX_SCENE_SAMPLES], *maps[MAX_SCENE_SAMPLES];
    double poses[MAX_SCENE_SAMPLES][4][4], initial[4][4];
} scene;

/* `sample_count` is at most MAX_SCENE_SAMPLES. The caller frees the result with free_scene. */
scene *generate_scene(cloud_shape kind, size_t sample_count, size_t target_rows, size_t map_rows,
                      uint64_t seed);
void free_scene(scene *fixture);

#endif
