/* The seed-finding program. Each executable links this file with one variant. */
#include "harness/runtime/worker/csv.h"
#include "workloads/seed-finding/problem.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SEEDS_PER_MIDDLE = 11 };

typedef struct {
    pb_row_options rows;
    seed_problem problem;
    pb_buffer point_indices; /* int32_t[record_count]: index in event.points, or -1 */
    pb_buffer seeds;         /* int32_t[seed_count][3]: input rows of bottom, middle and top */
    pb_buffer values;        /* float[seed_count][2]: weight and z_vertex */
    size_t seed_count;
} program_state;

static bool load_event(void *self, pb_session *session, pb_error *error) {
    program_state *state = self;
    if (state->rows.input)
        return seed_read_event(&state->problem, session, state->rows.input, error);
    return seed_simulate_event(&state->problem, (size_t)state->rows.size, state->rows.seed, error);
}

static void append_seeds(program_state *state, int32_t middle) {
    const seed_point *points = state->problem.event.points;
    const seed_result *result = &state->problem.event.results[middle];
    for (int rank = 0, appended_count = 0;
         rank < result->count && appended_count < MAX_SEEDS_PER_MIDDLE; rank++) {
        const seed_triplet *seed = &result->best[rank];
        if (!seed_stays(&points[seed->bottom], rank, seed->weight))
            continue;
        const int32_t indices[] = {points[seed->bottom].index, points[middle].index,
                                   points[seed->top].index};
        const float values[] = {seed->weight, seed->z_vertex};
        memcpy((int32_t *)state->seeds.data + 3 * state->seed_count, indices, sizeof indices);
        memcpy((float *)state->values.data + 2 * state->seed_count++, values, sizeof values);
        appended_count++;
    }
}

/* Fills state->seeds and state->values, ordered by the input row of the middle point. */
static bool list_seeds(program_state *state, pb_error *error) {
    size_t row_count = state->problem.record_count;
    const seed_event *event = &state->problem.event;
    int32_t *point_indices =
        pb_reserve_buffer(&state->point_indices, row_count, sizeof *point_indices);
    if (!point_indices ||
        !pb_reserve_buffer(&state->seeds, row_count * SEED_RANKS, 3 * sizeof(int32_t)) ||
        !pb_reserve_buffer(&state->values, row_count * SEED_RANKS, 2 * sizeof(float)))
        return pb_fail_out_of_memory(error);
    memset(point_indices, -1, row_count * sizeof *point_indices);
    for (int32_t i = 0; i < event->count; i++)
        point_indices[event->points[i].index] = i;
    state->seed_count = 0;
    for (size_t row = 0; row < row_count; row++)
        if (point_indices[row] >= 0)
            append_seeds(state, point_indices[row]);
    return true;
}

static bool find_seeds(void *self, pb_session *session, pb_error *error) {
    program_state *state = self;
    if (!seed_bin_points(&state->problem, error))
        return false;
    if (!seed_find_all(&state->problem, session->gpu, error))
        return false;
    return list_seeds(state, error);
}

static bool save_results(void *self, pb_session *session, pb_error *error) {
    const program_state *state = self;
    const seed_event *event = &state->problem.event;
    json_int_t bottoms = 0, tops = 0, pairs = 0, candidates = 0;
    for (const seed_result *result = event->results; result < event->results + event->count;
         result++) {
        bottoms += result->partner_counts[SEED_BOTTOM];
        tops += result->partner_counts[SEED_TOP];
        pairs += (json_int_t)result->partner_counts[SEED_BOTTOM] * result->partner_counts[SEED_TOP];
        candidates += result->candidate_count;
    }
    json_object_set_new(session->result, "work",
                        json_pack("{sI si sI sI sI sI}", "points",
                                  (json_int_t)state->problem.record_count, "points_in_region",
                                  event->count, "bottoms", bottoms, "tops", tops, "pairs", pairs,
                                  "candidates", candidates));
    const pb_array arrays[] = {{state->seeds.data, PB_INT32, state->seed_count, 3},
                               {state->values.data, PB_FLOAT32, state->seed_count, 2}};
    if (!pb_save_array(session, "seeds", arrays[0], error) ||
        !pb_save_array(session, "values", arrays[1], error))
        return false;
    if (!state->rows.output)
        return true;
    return pb_csv_write(state->rows.output, "bottom,middle,top,weight,z_vertex", nullptr, arrays,
                        PB_COUNT(arrays), error);
}

static void free_state(void *self) {
    program_state *state = self;
    seed_problem *problem = &state->problem;
    const pb_buffer buffers[] = {problem->records,    problem->points,  problem->bins,
                                 problem->neighbours, problem->results, state->point_indices,
                                 state->seeds,        state->values};
    for (size_t i = 0; i < PB_COUNT(buffers); i++)
        free(buffers[i].data);
}

int main([[maybe_unused]] int argc, char **argv) {
    program_state state = {.rows = {.size = 100000, .seed = 1}, .problem.radius = 160};
    const pb_option options[] = {
        PB_ROW_OPTIONS(state.rows, "points (100000)", SEED_MAX_POINTS),
        {"radius", "MM", "of the region (160)", .real = &state.problem.radius, .minimum = 20,
         .maximum = 800},
    };
    const pb_program program = {.name = "seed-finding",
                                .kernels = seed_kernels,
                                .options = options,
                                .option_count = PB_COUNT(options),
                                .load = load_event,
                                .evaluate = find_seeds,
                                .finish = save_results,
                                .release = free_state};
    return pb_program_main(&program, &state, argv);
}
