/* Calibrates simulated rigs, compares each result with the true transform, and prints a Markdown
 * table. Fails if a wrong result is accepted, or if under 95% of the street runs from the near
 * start are accurate passes. */
#include "harness/base/options.h"
#include "harness/base/text.h"
#include "workloads/calibration/axes.h"
#include "workloads/calibration/backend.h"
#include "workloads/calibration/input/prepared.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/simulator/rig.h"

#include <stdlib.h>

static const struct scenario {
    const char *name;
    cal_world world;
    enum {
        OVERLAPPING,
        DISJOINT,  /* the LiDARs see opposite sides of the road */
        WRONG_TIME /* each sample has the next sample's target */
    } view;
    cal_sensor_setup sensor_setup;
} scenarios[] = {
    {.name = "street", .world = CAL_STREET},
    {.name = "ringed lane", .world = CAL_LANE, .sensor_setup = CAL_RINGED},
    {.name = "plane", .world = CAL_PLANE},
    {.name = "corridor", .world = CAL_CORRIDOR},
    {.name = "tunnel", .world = CAL_TUNNEL},
    {.name = "no overlap", .world = CAL_STREET, .view = DISJOINT},
    {.name = "wrong moment", .world = CAL_STREET, .view = WRONG_TIME},
};
/* Indices into `scenarios`, selected by the seed modulo the length. The street and the lane occur
 * twice, since only they can pass. */
static const int scenario_schedule[] = {0, 1, 2, 3, 4, 5, 0, 6, 1, 3};

typedef struct {
    long draw_count, first_seed, thinning;
    bool unthinned;
} simulation_options;

/* The error of the initial guess. NaN means that there is no guess. */
static const struct start {
    double degrees, metres;
} starts[] = {{3, 0.2}, {45, 1}, {NAN, NAN}};

/* The totals of one scenario and start. */
typedef struct {
    int runs, verdicts[CAL_FAIL + 1];
    int accurate_passes; /* within 1 cm and 0.05 degrees */
    int wrong_runs;      /* a pass or an estimated axis is off by over 5 cm or 0.3 degrees */
    int estimated_axes;
    int covered_axes;                   /* estimated, and within two deviations of the truth */
    double worst_degrees, worst_metres; /* among the passes */
} run_totals;

/* Keeps the points on one `side` (1 or -1) of the road in the world frame, and returns their count.
 */
static size_t keep_road_side(cal_vec *points, size_t count, const cal_rigid *to_world,
                             double side) {
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++)
        if (cal_transform(to_world, points[i]).y * side > 1)
            points[kept_count++] = points[i];
    return kept_count;
}

static void add_sample(cal_prepared *prepared, const cal_rig *rig, size_t i,
                       const struct scenario *scenario) {
    const cal_rig_scan *target =
        &rig->targets[scenario->view == WRONG_TIME ? (i + 1) % CAL_RIG_SAMPLES : i];
    size_t map_rows = 0;
    for (int k = 0; k < CAL_RIG_REFERENCES; k++)
        map_rows += rig->references[i][k].count;
    pb_error error;
    if (!cal_prepared_allocate_sample(prepared, i, &rig->targets[i].pose, target->count, map_rows,
                                      &error))
        exit(pb_error_report(stderr, "rig-truth", &error));
    cal_sample_arrays *arrays = &prepared->arrays[i];
    cal_view points = cal_packed(target->rows, CAL_FLOAT32, target->count, 4);
    cal_view_copy_points(&points, 0, target->count, arrays->target.data);
    cal_vec *next = arrays->map.data;
    for (const cal_rig_scan *scan = rig->references[i];
         scan < rig->references[i] + CAL_RIG_REFERENCES; scan++)
        next = cal_transform_scan(cal_packed(scan->rows, CAL_FLOAT32, scan->count, 4), &scan->pose,
                                  next);
    if (scenario->view != DISJOINT)
        return;
    cal_rigid identity = cal_rigid_from_step((double[6]){0});
    cal_rigid to_world = cal_compose_rigid(&target->pose, &rig->truth);
    prepared->samples[i].target.rows =
        keep_road_side(arrays->target.data, target->count, &to_world, 1);
    prepared->samples[i].map.rows = keep_road_side(arrays->map.data, map_rows, &identity, -1);
}

/* Adds the axes of `report` to `totals`, and returns whether an estimated axis is wrong. An angle
 * is wrong if its Euler value or the rotation about its axis is. */
static bool count_axes(run_totals *totals, const cal_report *report, const cal_rigid *truth,
                       const double error[CAL_AXIS_COUNT]) {
    cal_vec angles = cal_scale(cal_rigid_to_euler(truth), 1 / CAL_DEGREE);
    const double true_angles[] = {angles.x, angles.y, angles.z};
    bool is_wrong = false;
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        const cal_axis *axis = &report->axes[i];
        double euler_error = i < 3 ? fabs(remainder(axis->value - true_angles[i], 360)) : 0;
        is_wrong |= axis->estimated && fmax(euler_error, fabs(error[i])) > (i < 3 ? 0.3 : 0.05);
        totals->estimated_axes += axis->estimated;
        totals->covered_axes += axis->estimated && fabs(error[i]) <= 2 * axis->std_reported;
    }
    return is_wrong;
}

/* Adds `report` to `totals`, and returns whether it accepts a wrong transform or axis. */
static bool record_run(run_totals *totals, const cal_report *report, const cal_rigid *truth) {
    totals->runs++;
    totals->verdicts[report->verdict]++;
    if (!report->has_transform)
        return false;
    cal_rigid estimate;
    memcpy(estimate.m, report->transform, sizeof estimate.m);
    double error[CAL_AXIS_COUNT];
    cal_compute_difference(&estimate, truth, error);
    double degrees = cal_length(cal_vector(error[0], error[1], error[2]));
    double metres = cal_length(cal_vector(error[3], error[4], error[5]));
    bool is_wrong = count_axes(totals, report, truth, error);
    if (report->verdict == CAL_PASS) {
        is_wrong |= degrees > 0.3 || metres > 0.05;
        totals->accurate_passes += degrees <= 0.05 && metres <= 0.01;
        totals->worst_degrees = fmax(totals->worst_degrees, degrees);
        totals->worst_metres = fmax(totals->worst_metres, metres);
    }
    totals->wrong_runs += is_wrong;
    return is_wrong;
}

static void run_draw(long seed, const simulation_options *settings,
                     run_totals table[][PB_COUNT(starts)]) {
    int scenario_index = scenario_schedule[(size_t)seed % PB_COUNT(scenario_schedule)];
    const struct scenario *scenario = &scenarios[scenario_index];
    cal_rig rig = cal_rig_simulate(scenario->world, scenario->sensor_setup, (uint64_t)seed,
                                   (int)settings->thinning);
    cal_prepared prepared = {0};
    cal_prepared_init(&prepared, CAL_RIG_SAMPLES, &rig.truth);
    prepared.problem.clocks_agree = true;
    for (size_t i = 0; i < CAL_RIG_SAMPLES; i++)
        add_sample(&prepared, &rig, i, scenario);
    cal_engine engine = {&cal_cpu, cal_cpu.create(1, nullptr), .thread_count = 1};
    cal_random random = cal_create_generator(~(uint64_t)seed);
    for (size_t i = 0; i < (settings->unthinned ? 1 : PB_COUNT(starts)); i++) {
        cal_rigid guess = cal_rig_draw_guess(&rig, starts[i].degrees, starts[i].metres, &random);
        cal_rigid_to_matrix(&guess, prepared.initial);
        if (isnan(starts[i].degrees))
            prepared.problem.initial = (cal_view){0};
        cal_result result;
        pb_error error;
        if (!(settings->unthinned ? cal_evaluate : cal_calibrate_rig)(&engine, &prepared.problem,
                                                                      &result, &error))
            exit(pb_error_report(stderr, "rig-truth", &error));
#pragma omp critical
        if (record_run(&table[scenario_index][i], &result.report, &rig.truth))
            fprintf(stderr, "seed %ld, %s, from %g deg: accepted a wrong result\n", seed,
                    scenario->name, starts[i].degrees);
        cal_result_free(&result);
    }
    cal_cpu.destroy(engine.state);
    cal_prepared_free(&prepared);
    cal_rig_free(&rig);
}

/* Prints the table, and returns whether the accuracy targets are met. */
static bool print_table(run_totals table[][PB_COUNT(starts)]) {
    printf("| Scene | Start | Runs | pass, warn, inconclusive, fail | Wrong | Passes within 1 cm "
           "and 0.05° | Worst pass | Estimated axes | Within two deviations |\n"
           "|---|---|---|---|---|---|---|---|---|\n");
    int wrong_count = 0;
    for (size_t i = 0; i < PB_COUNT(scenarios) * PB_COUNT(starts); i++) {
        const struct start *start = &starts[i % PB_COUNT(starts)];
        const run_totals *totals = &table[i / PB_COUNT(starts)][i % PB_COUNT(starts)];
        const int *verdicts = totals->verdicts;
        PB_AUTO char *start_label =
            isnan(start->degrees) ? pb_heap_sprintf("none")
                                  : pb_heap_sprintf("%g°, %g m", start->degrees, start->metres);
        if (!totals->runs)
            continue;
        printf("| %s | %s | %d | %d, %d, %d, %d | %d | %d | %.1f mm, %.3f° | %d | %d |\n",
               scenarios[i / PB_COUNT(starts)].name, start_label, totals->runs, verdicts[CAL_PASS],
               verdicts[CAL_WARN], verdicts[CAL_INCONCLUSIVE], verdicts[CAL_FAIL],
               totals->wrong_runs, totals->accurate_passes, 1e3 * totals->worst_metres,
               totals->worst_degrees, totals->estimated_axes, totals->covered_axes);
        wrong_count += totals->wrong_runs;
    }
    return wrong_count == 0 && table[0][0].accurate_passes >= 0.95 * table[0][0].runs;
}

int main(int argc, char **argv) {
    simulation_options settings = {.draw_count = 250, .first_seed = 1000, .thinning = 1};
    const pb_option options[] = {
        {"draws", "N", "rigs, each calibrated from every start", .integer = &settings.draw_count,
         .minimum = 1, .maximum = 1e6},
        {"first", "SEED", "the seed of the first rig", .integer = &settings.first_seed,
         .maximum = 1e9},
        {"thinning", "N", "cast only every Nth column", .integer = &settings.thinning, .minimum = 1,
         .maximum = 20},
        {"unthinned", nullptr, "use the benchmark's method, from the near start",
         .flag = &settings.unthinned},
    };
    pb_error error;
    if (!pb_options_parse(options, PB_COUNT(options), argv + (argc > 0), nullptr, 0, &error))
        return pb_error_report(stderr, "rig-truth", &error);
    run_totals table[PB_COUNT(scenarios)][PB_COUNT(starts)] = {0};
#pragma omp parallel for schedule(dynamic)
    for (long seed = settings.first_seed; seed < settings.first_seed + settings.draw_count; seed++)
        run_draw(seed, &settings, table);
    return print_table(table) ? PB_OK : PB_FAILED;
}
