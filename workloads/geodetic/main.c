/* The geodetic program. Each executable links this file with one variant. */
#include "harness/base/random.h"
#include "harness/runtime/worker/csv.h"
#include "workloads/geodetic/problem.h"

#include <stdlib.h>

typedef struct {
    pb_row_options rows;
    const char *grid, *helmert, *ellipsoid, *zone; /* option values */
    geo_problem problem;
} program_state;

static bool load_datum_shift(program_state *state, pb_session *session, pb_error *error) {
    if (state->helmert && state->grid)
        return pb_fail_invalid_input(error, "give --grid or --helmert, not both");
    if (state->helmert)
        return true;
    if (!state->grid && state->rows.input)
        return pb_fail_invalid_input(
            error, "the points of --input need a datum shift: give --grid or --helmert");
    if (!state->grid)
        return geo_generate_grid(&state->problem, error);
    PB_AUTO_BYTES file = {0};
    if (!pb_read_input(session, "grid", state->grid, &file, error))
        return false;
    if (!geo_read_grid(&state->problem, &file, error))
        return pb_add_error_context(error, "%s", state->grid);
    return true;
}

/* The northings span Germany, and extend slightly beyond the built-in grid at both ends. */
static bool generate_points(geo_problem *problem, size_t count, long seed, pb_error *error) {
    const geo_system *system = &problem->job.system;
    geo_point *points = pb_reserve_buffer(&problem->input, count, sizeof *points);
    if (!points)
        return pb_fail_out_of_memory(error);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++) {
        pb_random random = pb_create_random_stream(seed, i);
        points[i].x = system->false_easting + pb_draw_uniform(&random, -150e3, 150e3);
        points[i].y = system->false_northing + pb_draw_uniform(&random, 5200e3, 6135e3);
        points[i].z = pb_draw_uniform(&random, 0, 3000);
    }
    problem->job.input = points;
    problem->job.count = (int32_t)count;
    return true;
}

/* Rejects a row with an empty x, y or z: it is a caption or a total, not a point. */
static bool read_points(geo_problem *problem, pb_session *session, const char *path,
                        pb_error *error) {
    const pb_csv_columns columns = {.names = "x,y,z", .required_count = 3, .nonempty_count = 3};
    pb_array table = {0};
    bool ok = pb_read_table(session, path, columns, &table, nullptr, error);
    problem->input.data = (void *)table.data;
    if (!ok)
        return false;
    if (table.row_count > GEO_MAX_POINTS)
        return pb_fail_invalid_input(error, "%s has %zu points; the limit is %d", path,
                                     table.row_count, GEO_MAX_POINTS);
    problem->job.input = table.data;
    problem->job.count = (int32_t)table.row_count;
    return true;
}

static bool load_input(void *self, pb_session *session, pb_error *error) {
    program_state *state = self;
    geo_problem *problem = &state->problem;
    if (!geo_init_system(&problem->job.system, state->ellipsoid, state->zone, state->helmert,
                         error))
        return false;
    if (!load_datum_shift(state, session, error))
        return false;
    if (state->rows.input)
        return read_points(problem, session, state->rows.input, error);
    return generate_points(problem, (size_t)state->rows.size, state->rows.seed, error);
}

static bool transform_points(void *self, pb_session *session, pb_error *error) {
    geo_problem *problem = &((program_state *)self)->problem;
    geo_job *job = &problem->job;
    job->output = pb_reserve_buffer(&problem->output, (size_t)job->count, sizeof(geo_point));
    job->flags = pb_reserve_buffer(&problem->flags, (size_t)job->count, 1);
    if (!job->output || !job->flags)
        return pb_fail_out_of_memory(error);
    return geo_transform_all(problem, session->gpu, error);
}

/* Returns true if the last point could not be transformed, and its x and y are the others' sums. */
static bool has_totals_row(const geo_job *job) {
    constexpr double RELATIVE_TOLERANCE = 1e-5; /* a spreadsheet may show only six digits */
    if (job->count < 3 || !job->flags[job->count - 1])
        return false;
    double sum_x = 0, sum_y = 0;
    for (int32_t i = 0; i < job->count - 1; i++) {
        sum_x += job->input[i].x;
        sum_y += job->input[i].y;
    }
    geo_point last = job->input[job->count - 1];
    return hypot(last.x - sum_x, last.y - sum_y) < RELATIVE_TOLERANCE * hypot(sum_x, sum_y);
}

static const char *get_shift_name(const program_state *state) {
    if (state->helmert)
        return "helmert";
    return state->grid ? "grid" : "built-in grid";
}

static bool save_results(void *self, pb_session *session, pb_error *error) {
    const program_state *state = self;
    const geo_job *job = &state->problem.job;
    if (state->rows.input && has_totals_row(job))
        return pb_fail_invalid_input(error,
                                     "%s: row %d holds the sums of the rows before it; remove it",
                                     state->rows.input, job->count - 1);
    int outside_domain = 0, outside_grid = 0;
    for (int32_t i = 0; i < job->count; i++) {
        outside_domain += job->flags[i] == GEO_OUTSIDE_DOMAIN;
        outside_grid += job->flags[i] == GEO_OUTSIDE_GRID;
    }
    json_object_update_new(session->result,
                           json_pack("{s{si} ss si si}", "work", "points", job->count, "shift",
                                     get_shift_name(state), "outside_domain", outside_domain,
                                     "outside_grid", outside_grid));
    const pb_array points = {job->output, PB_FLOAT64, .row_count = (size_t)job->count,
                             .column_count = 3};
    const pb_array flags = {job->flags, PB_UINT8, .row_count = (size_t)job->count,
                            .column_count = 1};
    if (!pb_save_array(session, "points", points, error) ||
        !pb_save_array(session, "flags", flags, error))
        return false;
    if (!state->rows.output)
        return true;
    return pb_csv_write(state->rows.output, "x,y,z", nullptr, &points, 1, error);
}

static void free_state(void *self) {
    const geo_problem *problem = &((program_state *)self)->problem;
    const pb_buffer buffers[] = {problem->input, problem->output, problem->flags, problem->subgrids,
                                 problem->shifts};
    for (size_t i = 0; i < PB_COUNT(buffers); i++)
        free(buffers[i].data);
}

static const pb_kernel *choose_kernels(const void *self) {
    return geo_get_kernels(!((const program_state *)self)->helmert);
}

int main([[maybe_unused]] int argc, char **argv) {
    program_state state = {.rows = {.size = 10000000, .seed = 1},
                           .ellipsoid = "6377397.155,299.1528128",
                           .zone = "9,1,3500000,0"};
    const pb_option options[] = {
        PB_ROW_OPTIONS(state.rows, "points (10000000)", GEO_MAX_POINTS),
        {"grid", "FILE", "an NTv2 grid (a built-in one)", .text = &state.grid},
        {"helmert", "X,Y,Z,RX,RY,RZ,S", "or shift by these: m, arc seconds, ppm",
         .text = &state.helmert},
        {"ellipsoid", "A,RF", "of the source (Bessel)", .text = &state.ellipsoid},
        {"zone", "LON,K,E,N", "meridian, scale, false easting and northing (9,1,3500000,0)",
         .text = &state.zone},
    };
    const pb_program program = {.name = "geodetic",
                                .options = options,
                                .option_count = PB_COUNT(options),
                                .load = load_input,
                                .evaluate = transform_points,
                                .finish = save_results,
                                .release = free_state,
                                .choose_kernels = choose_kernels};
    return pb_program_main(&program, &state, argv);
}
