/* The `unfused` baseline: runs a pass as an array library would, with one kernel per operation. */
#include "baseline/calibration/jobs.h"
#include "workloads/calibration/staged/staged.h"

static const pb_kernel kernels[] = {
    CAL_STAGED_KERNELS,
    CAL_SINGLE_KERNEL_MODULE("unfused_transform"),
    CAL_SINGLE_KERNEL_MODULE("unfused_query"),
    CAL_SINGLE_KERNEL_MODULE("unfused_ambiguity"),
    CAL_SINGLE_KERNEL_MODULE("unfused_gate"),
    CAL_SINGLE_KERNEL_MODULE("unfused_uncached"),
    CAL_SINGLE_KERNEL_MODULE("unfused_planar"),
    CAL_SINGLE_KERNEL_MODULE("unfused_count"),
    CAL_SINGLE_KERNEL_MODULE("unfused_scan"),
    CAL_SINGLE_KERNEL_MODULE("unfused_compact"),
    CAL_SINGLE_KERNEL_MODULE("unfused_take"),
    CAL_SINGLE_KERNEL_MODULE("unfused_put"),
    CAL_SINGLE_KERNEL_MODULE("unfused_gather"),
    CAL_SINGLE_KERNEL_MODULE("unfused_residual"),
    CAL_SINGLE_KERNEL_MODULE("unfused_rotate_back"),
    CAL_SINGLE_KERNEL_MODULE("unfused_cross"),
    CAL_SINGLE_KERNEL_MODULE("unfused_weight"),
    CAL_SINGLE_KERNEL_MODULE("unfused_weigh"),
    {0},
};

/* The temporary device arrays of a pass, each with capacity for every target row. */
typedef struct {
    cal_pass_context *stage;
    cal_match_job match;
    int32_t *starts;             /* see cal_compact_job */
    int32_t *rows, *row_matches; /* the rows that select_rows last listed, and their matches */
    cal_rows_job values;
} pass_state;

static pass_state allocate_pass_state(cal_pass_context *stage) {
    pass_state state = {.stage = stage,
                        .match = {.sample = stage->sample, .margin = stage->margin}};
    state.match.count = stage->sample.target_count;
    CAL_RESERVE_SCRATCH(stage, state.match.queries);
    CAL_RESERVE_SCRATCH(stage, state.match.nearest);
    CAL_RESERVE_SCRATCH(stage, state.match.point_indices);
    CAL_RESERVE_SCRATCH(stage, state.match.flags);
    CAL_RESERVE_SCRATCH(stage, state.starts);
    CAL_RESERVE_SCRATCH(stage, state.rows);
    CAL_RESERVE_SCRATCH(stage, state.row_matches);
    CAL_RESERVE_SCRATCH(stage, state.values.points);
    CAL_RESERVE_SCRATCH(stage, state.values.matches);
    CAL_RESERVE_SCRATCH(stage, state.values.normals);
    CAL_RESERVE_SCRATCH(stage, state.values.weights);
    state.values.residuals = stage->residuals;
    state.values.equations = stage->equations;
    state.values.weighted = stage->weighted;
    return state;
}

/* Runs `flag_kernel`, lists the flagged rows in state->rows, and returns their count. */
static int32_t select_rows(pass_state *state, const char *flag_kernel) {
    int32_t count = state->match.count;
    cal_staged_launch_kernel(state->stage, flag_kernel, count, &state->match);
    cal_compact_job job = {.flags = state->match.flags,
                           .starts = state->starts,
                           .rows = state->rows,
                           .count = count,
                           .blocks = (count + CAL_COMPACT_THREADS - 1) / CAL_COMPACT_THREADS};
    pb_gpu *gpu = state->stage->gpu;
    pb_launch_config row_launch = {.rows = count, .threads = CAL_COMPACT_THREADS};
    pb_launch_config scan_launch = {
        .rows = job.blocks, .blocks = 1, .threads = CAL_COMPACT_THREADS};
    pb_gpu_launch(gpu, "unfused_count", row_launch, &job);
    pb_gpu_launch(gpu, "unfused_scan", scan_launch, &job);
    pb_gpu_launch(gpu, "unfused_compact", row_launch, &job);
    int32_t selected_count;
    pb_gpu_download(gpu, &selected_count, job.starts + job.blocks, sizeof selected_count);
    return selected_count;
}

static void gather_matches(pass_state *state, int32_t count) {
    cal_staged_launch_kernel(
        state->stage, "unfused_take", count,
        &(cal_index_job){state->match.point_indices, state->rows, state->row_matches, count});
}

static void gather_vectors(pass_state *state, const void *input, size_t element_size,
                           const int32_t *indices, cal_vec *output) {
    int32_t count = state->values.count;
    cal_staged_launch_kernel(state->stage, "unfused_gather", count,
                             &(cal_gather_job){input, element_size, indices, output, count});
}

static void find_matches(pass_state *state) {
    cal_pass_context *stage = state->stage;
    int32_t count = state->match.count;
    cal_staged_launch_kernel(stage, "unfused_transform", count,
                             &(cal_transform_job){stage->pass->to_map, stage->sample.targets,
                                                  state->match.queries, count});
    cal_staged_launch_kernel(stage, "unfused_query", count, &state->match);
    cal_staged_launch_kernel(stage, "unfused_gate", count, &state->match);
    int32_t ambiguous_count = select_rows(state, "unfused_ambiguity");
    if (!ambiguous_count)
        return;
    int32_t *list = stage->host_rows;
    pb_gpu_download(stage->gpu, list, state->rows, (size_t)ambiguous_count * sizeof *list);
    cal_staged_repair_matches(stage, list, ambiguous_count, list);
    pb_gpu_upload(stage->gpu, state->row_matches, list, (size_t)ambiguous_count * sizeof *list);
    cal_staged_launch_kernel(stage, "unfused_put", ambiguous_count,
                             &(cal_index_job){state->row_matches, state->rows,
                                              state->match.point_indices, ambiguous_count});
}

static void cache_normals(pass_state *state) {
    int32_t count = select_rows(state, "unfused_uncached");
    if (!count)
        return;
    gather_matches(state, count);
    int32_t *point_indices = state->stage->host_point_indices;
    pb_gpu_download(state->stage->gpu, point_indices, state->row_matches,
                    (size_t)count * sizeof *point_indices);
    cal_staged_cache_normals(state->stage, point_indices, count);
}

static void find_residuals(pass_state *state) {
    const cal_staged_sample *sample = &state->stage->sample;
    cal_rows_job *values = &state->values;
    values->count = select_rows(state, "unfused_planar");
    gather_matches(state, values->count);
    gather_vectors(state, state->match.queries, sizeof(cal_vec), state->rows, values->points);
    gather_vectors(state, sample->map.points, sizeof(cal_point), state->row_matches,
                   values->matches);
    gather_vectors(state, sample->normals, sizeof(cal_normal), state->row_matches, values->normals);
    cal_staged_launch_kernel(state->stage, "unfused_residual", values->count, values);
}

static void linearise_rows(pass_state *state) {
    cal_pass_context *stage = state->stage;
    cal_rows_job *values = &state->values;
    int32_t count = values->count;
    gather_vectors(state, stage->sample.targets, sizeof(cal_vec), state->rows, values->points);
    cal_staged_launch_kernel(
        stage, "unfused_transform", count,
        &(cal_transform_job){stage->pass->estimate, values->points, values->points, count});
    cal_staged_launch_kernel(
        stage, "unfused_rotate_back", count,
        &(cal_transform_job){stage->pass->pose, values->normals, values->normals, count});
    cal_staged_launch_kernel(stage, "unfused_cross", count, values);
    cal_staged_launch_kernel(stage, "unfused_weight", count, values);
    cal_staged_launch_kernel(stage, "unfused_weigh", count, values);
}

/* Returns the number of rows with a residual. */
static int32_t run_pass(cal_pass_context *stage) {
    pass_state state = allocate_pass_state(stage);
    find_matches(&state);
    cache_normals(&state);
    find_residuals(&state);
    if (stage->pass->output_flags & CAL_OUTPUT_SYSTEM)
        linearise_rows(&state);
    return state.values.count;
}

static void *create_backend(int threads, pb_gpu *gpu) {
    return cal_staged_create(threads, gpu, (cal_dispatch){.finish = run_pass});
}

const cal_backend cal_unfused = {
    .name = "unfused", .kernels = kernels, .create = create_backend, CAL_STAGED_METHODS};
