/* The track-fit program. Each executable links this file with one variant. */
#include "harness/runtime/worker/csv.h"
#include "workloads/track-fit/problem.h"

#include <stdlib.h>

#define OUTPUT_COLUMNS                                                                             \
    "id,phi,tip,q_over_pt,cot_theta,zip,c00,c01,c02,c03,c04,c11,c12,c13,c14,c22,c23,c24,c33,c34,"  \
    "c44,pt,eta,chi2"

typedef struct {
    pb_row_options rows;
    long hit_count; /* --hits, or 0 */
    track_problem problem;
} program_state;

static bool load_tracks(void *self, pb_session *session, pb_error *error) {
    program_state *state = self;
    if (state->rows.input)
        return track_read(&state->problem, session, state->rows.input, error);
    return track_simulate(&state->problem, (size_t)state->rows.size, (int)state->hit_count,
                          state->rows.seed, error);
}

static bool fit_tracks(void *self, pb_session *session, pb_error *error) {
    track_problem *problem = &((program_state *)self)->problem;
    if (!track_group_by_multiplicity(problem, error))
        return false;
    return track_fit_all(problem, session->gpu, error);
}

static bool write_fits(const program_state *state, const pb_array *arrays, size_t count,
                       pb_error *error) {
    const pb_label *labels = state->problem.labels;
    PB_AUTO pb_label *row_labels =
        labels ? nullptr : pb_allocate_zeroed(arrays->row_count, sizeof *row_labels);
    for (size_t row = 0; row_labels && row < arrays->row_count; row++)
        row_labels[row] = pb_format_row_label(row);
    return pb_csv_write(state->rows.output, OUTPUT_COLUMNS, labels ? labels : row_labels, arrays,
                        count, error);
}

static bool save_results(void *self, pb_session *session, pb_error *error) {
    const program_state *state = self;
    const track_problem *problem = &state->problem;
    const track_quality *qualities = problem->host[TRACK_QUALITIES].data;
    json_int_t unfitted = 0;
    for (size_t id = 0; id < problem->count; id++)
        unfitted += !isfinite(qualities[id].chi2);
    json_object_update_new(
        session->result,
        json_pack("{s{sI sI s[iiii]} sI}", "work", "tracks", (json_int_t)problem->count, "hits",
                  (json_int_t)problem->hit_count, "by_hits", problem->batch_sizes[0],
                  problem->batch_sizes[1], problem->batch_sizes[2], problem->batch_sizes[3],
                  "unfitted", unfitted));
    const pb_array arrays[] = {
        {problem->host[TRACK_PARAMETERS].data, PB_FLOAT32, problem->count, 5},
        {problem->host[TRACK_COVARIANCES].data, PB_FLOAT32, problem->count, 15},
        {qualities, PB_FLOAT32, problem->count, 3}};
    static const char *const names[] = {"parameters", "covariances", "qualities"};
    for (size_t i = 0; i < PB_COUNT(arrays); i++)
        if (!pb_save_array(session, names[i], arrays[i], error))
            return false;
    return state->rows.output ? write_fits(state, arrays, PB_COUNT(arrays), error) : true;
}

static void free_state(void *self) {
    free(((program_state *)self)->problem.labels);
    for (int i = 0; i < TRACK_BUFFER_COUNT; i++)
        free(((program_state *)self)->problem.host[i].data);
}

int main([[maybe_unused]] int argc, char **argv) {
    program_state state = {.rows = {.size = 2000000, .seed = 1}};
    const pb_option options[] = {
        PB_ROW_OPTIONS(state.rows, "tracks (2000000)", TRACK_MAX_COUNT),
        {"hits", "N", "hits of every built-in track (3 to 8 at random)",
         .integer = &state.hit_count, .minimum = TRACK_MIN_FITTED, .maximum = TRACK_MAX_HITS},
    };
    const pb_program program = {.name = "track-fit",
                                .kernels = track_kernels,
                                .options = options,
                                .option_count = PB_COUNT(options),
                                .load = load_tracks,
                                .evaluate = fit_tracks,
                                .finish = save_results,
                                .release = free_state};
    return pb_program_main(&program, &state, argv);
}
