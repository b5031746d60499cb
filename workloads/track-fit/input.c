/* Simulates tracks, or reads them from a CSV file. */
#include "harness/base/random.h"
#include "workloads/track-fit/problem.h"

#include <float.h>

constexpr float FIELD = 0.011392114F; /* GeV/cm: 3.8 T */
constexpr double SIGMA_RPHI = 0.0015; /* cm: hit resolution around the barrel */
constexpr double SIGMA_Z = 0.0025;    /* cm: hit resolution along the beam */

enum { LEADING_COLUMNS = 3 }; /* n_fit, n_hits and b */

static const char *const hit_column_names[TRACK_HIT_VALUES] = {"x",   "y",   "z",   "vxx", "vxy",
                                                               "vyy", "vxz", "vyz", "vzz"};

/* Fills hits[count] from a helix that starts on the beam line and crosses the barrel layers. */
static void simulate_track(pb_random *random, int count, track_hit *hits) {
    static const double layers[TRACK_MAX_HITS] = {2.9, 6.8, 10.9, 16, 20, 24, 28, 32};
    double pt = 0.5 * pow(200, pb_draw_uniform(random, 0, 1));
    double curvature = (pb_draw_bits(random) % 2 ? FIELD : -FIELD) / pt;
    double phi = pb_draw_uniform(random, -M_PI, M_PI);
    double cosine = cos(phi), sine = sin(phi);
    double cot_theta = pb_draw_uniform(random, -2, 2);
    double z = 5 * pb_draw_standard_noise(random);
    for (int i = 0; i < count; i++) {
        double r = layers[i];
        double bend_sine = r * curvature / 2;
        double bend_cosine = sqrt(1 - bend_sine * bend_sine);
        double x = cosine * bend_cosine + sine * bend_sine,
               y = sine * bend_cosine - cosine * bend_sine;
        double offset = SIGMA_RPHI * pb_draw_standard_noise(random);
        double arc = r * (1 + bend_sine * bend_sine * (1.0 / 6 + 0.075 * bend_sine * bend_sine));
        hits[i] = (track_hit){
            .x = (float)(r * x - offset * y),
            .y = (float)(r * y + offset * x),
            .z = (float)(z + cot_theta * arc + SIGMA_Z * pb_draw_standard_noise(random)),
            .xx = (float)(SIGMA_RPHI * SIGMA_RPHI * y * y),
            .xy = (float)(-SIGMA_RPHI * SIGMA_RPHI * x * y),
            .yy = (float)(SIGMA_RPHI * SIGMA_RPHI * x * x),
            .zz = (float)(SIGMA_Z * SIGMA_Z)};
    }
}

static void add_track(track_problem *problem, size_t id, int hit_count, int fitted_count,
                      float field) {
    ((track_entry *)problem->host[TRACK_ENTRIES].data)[id] =
        (track_entry){.first_hit = (int32_t)problem->hit_count,
                      .hit_count = (int16_t)hit_count,
                      .fitted_count = (int16_t)fitted_count,
                      .field = field};
    problem->hit_count += (size_t)hit_count;
}

static bool allocate_inputs(track_problem *problem, size_t count, pb_error *error) {
    problem->count = count;
    if (count > TRACK_MAX_COUNT)
        return pb_fail_invalid_input(error, "the input has %zu tracks; the limit is %d", count,
                                     TRACK_MAX_COUNT);
    if (!pb_reserve_buffer(&problem->host[TRACK_ENTRIES], count, sizeof(track_entry)) ||
        !pb_reserve_buffer(&problem->host[TRACK_HITS], count * TRACK_MAX_HITS, sizeof(track_hit)))
        return pb_fail_out_of_memory(error);
    return true;
}

bool track_simulate(track_problem *problem, size_t count, int hit_count, long seed,
                    pb_error *error) {
    if (!allocate_inputs(problem, count, error))
        return false;
    pb_random length_random = pb_create_random_stream(seed, TRACK_MAX_COUNT);
    for (size_t id = 0; id < count; id++) {
        int track_hit_count =
            hit_count ? hit_count
                      : (int)pb_draw_uniform(&length_random, TRACK_MIN_FITTED, TRACK_MAX_HITS + 1);
        add_track(problem, id, track_hit_count,
                  track_hit_count < TRACK_MAX_FITTED ? track_hit_count : TRACK_MAX_FITTED, FIELD);
    }
    const track_entry *tracks = problem->host[TRACK_ENTRIES].data;
#pragma omp parallel for
    for (size_t id = 0; id < count; id++) {
        pb_random random = pb_create_random_stream(seed, id);
        simulate_track(&random, tracks[id].hit_count,
                       (track_hit *)problem->host[TRACK_HITS].data + tracks[id].first_hit);
    }
    return true;
}

static bool is_integer_in_range(double value, double minimum, double maximum) {
    return value >= minimum && value <= maximum && value == floor(value);
}

static bool add_row(track_problem *problem, size_t id, const double *row, pb_error *error) {
    double fitted_count = row[0], hit_count = row[1], field = row[2];
    if (!is_integer_in_range(fitted_count, TRACK_MIN_FITTED, TRACK_MAX_FITTED) ||
        !is_integer_in_range(hit_count, fitted_count, TRACK_MAX_HITS))
        return pb_fail_invalid_input(
            error,
            "n_fit is %g and n_hits is %g; n_fit must be an integer from %d to %d, and n_hits "
            "an integer from n_fit to %d",
            fitted_count, hit_count, TRACK_MIN_FITTED, TRACK_MAX_FITTED, TRACK_MAX_HITS);
    if (!(field > 0 && field < 1))
        return pb_fail_invalid_input(error,
                                     "b is %g; it must be above 0 and below 1, in GeV/cm: "
                                     "0.00299792458 times the field in tesla",
                                     field);
    float *values = (float *)((track_hit *)problem->host[TRACK_HITS].data + problem->hit_count);
    for (int i = 0; i < (int)hit_count * TRACK_HIT_VALUES; i++) {
        if (!(fabs(row[LEADING_COLUMNS + i]) <= FLT_MAX))
            return pb_fail_invalid_input(error, "hit %d lacks a finite value for %s",
                                         i / TRACK_HIT_VALUES + 1,
                                         hit_column_names[i % TRACK_HIT_VALUES]);
        values[i] = (float)row[LEADING_COLUMNS + i];
    }
    add_track(problem, id, (int)hit_count, (int)fitted_count, (float)field);
    return true;
}

bool track_read(track_problem *problem, pb_session *session, const char *path, pb_error *error) {
    PB_AUTO char *names = pb_heap_sprintf("n_fit,n_hits,b");
    for (int i = 0; i < TRACK_MAX_HITS * TRACK_HIT_VALUES; i++)
        pb_append_format(&names, ",%s_%d", hit_column_names[i % TRACK_HIT_VALUES],
                         i / TRACK_HIT_VALUES + 1);
    const pb_csv_columns columns = {
        .names = names, .required_count = LEADING_COLUMNS + TRACK_MIN_FITTED * TRACK_HIT_VALUES};
    pb_array table;
    bool ok = pb_read_table(session, path, columns, &table, &problem->labels, error);
    PB_AUTO double *values = (double *)table.data;
    if (!ok || !allocate_inputs(problem, table.row_count, error))
        return false;
    for (size_t id = 0; id < table.row_count; id++)
        if (!add_row(problem, id, values + id * table.column_count, error))
            return pb_add_error_context(error, "%s: row %zu", path, id);
    return true;
}
