/* Generates the built-in scene, or reads one from a CSV file. */
#include "harness/base/random.h"
#include "workloads/raytrace/problem.h"

#include <string.h>

/* The CSV columns. The first BALL_VALUES of them are the centre and radius of the ball. */
enum { X, Y, Z, SIZE, COEFFICIENT, I, J, K, TILT, TURN, COLUMN_COUNT, BALL_VALUES = SIZE + 1 };
static const char *const column_names[COLUMN_COUNT] = {"x", "y", "z", "size", "coefficient",
                                                       "i", "j", "k", "tilt", "turn"};

constexpr double MAX_MAGNITUDE = 1e6; /* of any value in a file */

/* A sphere of radius 0.9; a torus of radii 0.68 and 0.28; Chebyshev's T6 summed over the axes. */
static const ray_term shapes[][RAY_MAX_TERMS] = {
    {{1, {2}}, {1, {0, 2}}, {1, {0, 0, 2}}, {-0.81F, {0}}},
    {{1, {4}},
     {1, {0, 4}},
     {1, {0, 0, 4}},
     {2, {2, 2}},
     {2, {2, 0, 2}},
     {2, {0, 2, 2}},
     {-1.0816F, {2}},
     {-1.0816F, {0, 2}},
     {0.768F, {0, 0, 2}},
     {0.147456F, {0}}},
    {{772.4F, {6}},
     {-400.9F, {4}},
     {52.02F, {2}},
     {772.4F, {0, 6}},
     {-400.9F, {0, 4}},
     {52.02F, {0, 2}},
     {772.4F, {0, 0, 6}},
     {-400.9F, {0, 0, 4}},
     {52.02F, {0, 0, 2}},
     {-3.1F, {0}}},
};

/* Appends a surface with no terms. It is rotated by `tilt` about x, then by `turn` about y, in
 * radians. */
static ray_surface *add_surface(ray_scene *scene, const double ball[BALL_VALUES], double tilt,
                                double turn) {
    static const ray_vector colours[] = {
        {{240, 120, 80}}, {{90, 190, 240}}, {{250, 210, 90}}, {{130, 220, 140}}, {{200, 140, 240}}};
    const double axes[3][3] = {{cos(turn), 0, -sin(turn)},
                               {sin(turn) * sin(tilt), cos(tilt), cos(turn) * sin(tilt)},
                               {sin(turn) * cos(tilt), -sin(tilt), cos(turn) * cos(tilt)}};
    size_t index = (size_t)scene->image.surface_count++;
    ray_surface *surface = &scene->surfaces[index];
    *surface =
        (ray_surface){.colour = colours[index % PB_COUNT(colours)], .radius = (float)ball[SIZE]};
    for (int i = 0; i < 3; i++) {
        for (int k = 0; k < 3; k++)
            surface->axes[i].at[k] = (float)axes[i][k];
        surface->camera.at[i] =
            (float)(-(axes[i][0] * ball[X] + axes[i][1] * ball[Y] + axes[i][2] * ball[Z]) /
                    ball[SIZE]);
    }
    return surface;
}

void ray_generate_scene(ray_scene *scene, long seed) {
    static const double balls[][BALL_VALUES] = {{-3.6, -1.5, 9, 1.6},
                                                {-3.9, 1.2, 10, 2.8},
                                                {0, 0, 9, 3.2},
                                                {4.9, 2, 11, 2},
                                                {3.4, -1.1, 8, 2.1}};
    pb_random random = pb_create_random_stream(seed, 0);
    for (size_t i = 0; i < PB_COUNT(balls); i++) {
        double tilt = pb_draw_uniform(&random, 0.3, 1);
        ray_surface *surface =
            add_surface(scene, balls[i], tilt, pb_draw_uniform(&random, -0.8, 0.8));
        memcpy(surface->terms, shapes[i % PB_COUNT(shapes)], sizeof surface->terms);
        while (surface->terms[surface->term_count].coefficient != 0)
            surface->term_count++;
    }
}

static bool is_same_surface(const double *a, const double *b) {
    bool same = a[TILT] == b[TILT] && a[TURN] == b[TURN];
    for (int k = 0; k < BALL_VALUES; k++)
        same &= a[k] == b[k];
    return same;
}

/* Validates `row`, and sets a missing tilt or turn to 0. */
static bool validate_row(double *row, pb_error *error) {
    for (int k = 0; k < COLUMN_COUNT; k++) {
        if (k >= TILT && isnan(row[k]))
            row[k] = 0;
        if (!(fabs(row[k]) <= MAX_MAGNITUDE))
            return pb_fail_invalid_input(error, "%s is %g; its magnitude must be at most %g",
                                         column_names[k], row[k], MAX_MAGNITUDE);
        if (k >= I && k <= K && (row[k] < 0 || row[k] != floor(row[k])))
            return pb_fail_invalid_input(error, "%s is %g; it must be a non-negative integer",
                                         column_names[k], row[k]);
    }
    double degree = row[I] + row[J] + row[K];
    if (degree > RAY_MAX_DEGREE)
        return pb_fail_invalid_input(error, "the degree is over %d: i + j + k is %g",
                                     RAY_MAX_DEGREE, degree);
    double distance = hypot(hypot(row[X], row[Y]), row[Z]);
    if (row[SIZE] < 1 / MAX_MAGNITUDE || row[SIZE] >= distance)
        return pb_fail_invalid_input(
            error,
            "size is %g; it must be at least %g, and below %g to leave the camera outside the ball",
            row[SIZE], 1 / MAX_MAGNITUDE, distance);
    return true;
}

/* Adds the term in `row`. Consecutive rows with the same ball and rotation form one surface. */
static bool add_term(ray_scene *scene, double *row, bool is_first_row, pb_error *error) {
    if (!validate_row(row, error))
        return false;
    if (is_first_row || !is_same_surface(row, row - COLUMN_COUNT)) {
        if (scene->image.surface_count == RAY_MAX_SURFACES)
            return pb_fail_invalid_input(error, "the scene has over %d surfaces", RAY_MAX_SURFACES);
        add_surface(scene, row, row[TILT] * M_PI / 180, row[TURN] * M_PI / 180);
    }
    ray_surface *surface = &scene->surfaces[scene->image.surface_count - 1];
    if (surface->term_count == RAY_MAX_TERMS)
        return pb_fail_invalid_input(error, "the surface has over %d terms", RAY_MAX_TERMS);
    surface->terms[surface->term_count++] =
        (ray_term){.coefficient = (float)row[COEFFICIENT],
                   .powers = {(uint8_t)row[I], (uint8_t)row[J], (uint8_t)row[K]}};
    return true;
}

bool ray_read_scene(ray_scene *scene, pb_session *session, const char *path, pb_error *error) {
    const pb_csv_columns columns = {.names = "x,y,z,size,coefficient,i,j,k,tilt,turn",
                                    .required_count = TILT};
    pb_array table = {0};
    bool ok = pb_read_table(session, path, columns, &table, nullptr, error);
    PB_AUTO double *values = (double *)table.data;
    if (!ok)
        return false;
    for (size_t i = 0; i < table.row_count; i++)
        if (!add_term(scene, values + i * COLUMN_COUNT, i == 0, error))
            return pb_add_error_context(error, "%s: row %zu", path, i);
    return true;
}
