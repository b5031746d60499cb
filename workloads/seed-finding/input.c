/* Simulates an event, or reads one from a CSV file. */
#include "harness/base/random.h"
#include "workloads/seed-finding/problem.h"

enum { LAYER_COUNT = 6, COLUMN_COUNT = sizeof(seed_record) / sizeof(float) };

constexpr double NOISE_FRACTION = 0.1;      /* of the points */
constexpr double BARREL_HALF_LENGTH = 1000; /* mm */
constexpr double MAX_MAGNITUDE = 1e6;       /* of any value in a file */

static seed_record simulate_measurement(pb_random *random, double r, double phi, double z) {
    float var_r = (float)pb_draw_uniform(random, 0.005, 0.05);
    float var_z = (float)pb_draw_uniform(random, 0.02, 0.06);
    return (seed_record){(float)(r * cos(phi)) + SEED_BEAM, (float)(r * sin(phi)) + SEED_BEAM,
                         (float)(z + sqrtf(var_z) * pb_draw_standard_noise(random)), var_r, var_z};
}

/* Writes the hits of one track in the barrel layers, and returns their count, which is at most
 * `capacity`. Each hit is replaced by a noise point with probability NOISE_FRACTION. */
static size_t simulate_track(pb_random *random, seed_record *records, size_t capacity) {
    static const double layers[LAYER_COUNT] = {33, 51, 70, 90, 122, 154};
    double pt = 300 / pb_draw_uniform(random, 0.005, 1);
    double diameter = (pb_draw_bits(random) % 2 ? 2 : -2) * pt / SEED_BENDING;
    double phi = pb_draw_uniform(random, -M_PI, M_PI);
    double slope = sinh(pb_draw_uniform(random, -2.9, 2.9));
    double vertex = 70 * pb_draw_standard_noise(random);
    size_t count = 0;
    for (int layer = 0; layer < LAYER_COUNT && count < capacity; layer++) {
        double r = layers[layer] + (2 + layer) * pb_draw_uniform(random, -1, 1);
        double bend_angle = asin(r / diameter);
        double z = vertex + slope * diameter * bend_angle;
        phi += SEED_SCATTERING / pt / 4 * pb_draw_standard_noise(random);
        if (pb_draw_uniform(random, 0, 1) < NOISE_FRACTION) {
            double noise_phi = pb_draw_uniform(random, -M_PI, M_PI);
            records[count++] = simulate_measurement(
                random, r, noise_phi,
                pb_draw_uniform(random, -BARREL_HALF_LENGTH, BARREL_HALF_LENGTH));
        } else if (fabs(z) <= BARREL_HALF_LENGTH) {
            records[count++] = simulate_measurement(random, r, phi + bend_angle, z);
        }
    }
    return count;
}

static bool allocate_records(seed_problem *problem, size_t count, pb_error *error) {
    problem->record_count = count;
    if (count > SEED_MAX_POINTS)
        return pb_fail_invalid_input(error, "the input has %zu points; the limit is %d", count,
                                     SEED_MAX_POINTS);
    if (!pb_reserve_buffer(&problem->records, count, sizeof(seed_record)))
        return pb_fail_out_of_memory(error);
    return true;
}

bool seed_simulate_event(seed_problem *problem, size_t count, long seed, pb_error *error) {
    if (!allocate_records(problem, count, error))
        return false;
    pb_random random = pb_create_random_stream(seed, 0);
    for (size_t generated = 0; generated < count;)
        generated += simulate_track(&random, (seed_record *)problem->records.data + generated,
                                    count - generated);
    return true;
}

bool seed_read_event(seed_problem *problem, pb_session *session, const char *path,
                     pb_error *error) {
    static const char *const names[COLUMN_COUNT] = {"x", "y", "z", "var_r", "var_z"};
    const pb_csv_columns columns = {.names = "x,y,z,var_r,var_z", .required_count = COLUMN_COUNT};
    pb_array table;
    bool ok = pb_read_table(session, path, columns, &table, nullptr, error);
    PB_AUTO double *values = (double *)table.data;
    if (!ok || !allocate_records(problem, table.row_count, error))
        return false;
    for (size_t i = 0; i < table.row_count * COLUMN_COUNT; i++) {
        bool is_variance = i % COLUMN_COUNT >= 3;
        double minimum = is_variance ? 0 : -MAX_MAGNITUDE;
        if (!(values[i] >= minimum && values[i] <= MAX_MAGNITUDE))
            return pb_fail_invalid_input(error, "%s: row %zu: %s is %g; it must be from %g to %g",
                                         path, i / COLUMN_COUNT, names[i % COLUMN_COUNT], values[i],
                                         minimum, MAX_MAGNITUDE);
        ((float *)problem->records.data)[i] = (float)values[i];
    }
    return true;
}
