/* Runs the passes of a staged back end: calls the variant's dispatch, and reduces its output. */
#include "workloads/calibration/staged/state.h"

#include <assert.h>

enum { BLOCK_THREADS = 128, MIN_PARALLEL = 32 /* fewer repairs run on one thread */ };

void *cal_staged_reserve_scratch(cal_pass_context *context, size_t element_size) {
    cal_staged_state *self = context->state;
    assert(self->scratch_count < CAL_MAX_SCRATCH_ARRAYS);
    return pb_gpu_reserve(self->gpu, &self->scratch[self->scratch_count++],
                          self->row_capacity * element_size, PB_MEMORY_SCRATCH);
}

void cal_staged_launch_kernel(cal_pass_context *context, const char *kernel, int32_t row_count,
                              const void *job) {
    pb_gpu_launch(context->gpu, kernel,
                  (pb_launch_config){.rows = row_count, .threads = BLOCK_THREADS}, job);
}

static cal_stored_sample *get_stored_sample(const cal_pass_context *context) {
    return &context->state->store.samples[context->pass->sample];
}

void cal_staged_repair_matches(cal_pass_context *context, const int32_t *rows, int32_t count,
                               int32_t *point_indices) {
    cal_staged_state *self = context->state;
    const cal_stored_sample *stored = get_stored_sample(context);
    const cal_point *targets = stored->target.index.points;
    self->query_repairs += count;
#pragma omp parallel for num_threads(self->thread_count) if (count >= MIN_PARALLEL)
    for (int32_t i = 0; i < count; i++)
        point_indices[i] = cal_find_match(
            &stored->map.index, cal_transform(&context->pass->to_map, targets[rows[i]].position));
}

/* Recomputes the ambiguous normals at `point_indices` on the host, and uploads them. */
static void repair_normals(cal_pass_context *context, cal_normals_job job,
                           const int32_t *point_indices, uint8_t *normal_states) {
    cal_normal *repaired = context->state->repaired.data;
#pragma omp parallel for num_threads(context->state->thread_count) if (job.count >= MIN_PARALLEL)
    for (int32_t i = 0; i < job.count; i++) {
        repaired[i] = cal_estimate_normal(&get_stored_sample(context)->map.index, point_indices[i]);
        repaired[i].matched = true;
        normal_states[point_indices[i]] = repaired[i].planar ? CAL_PLANAR : CAL_CURVED;
    }
    pb_gpu_upload(context->gpu, job.point_indices, point_indices,
                  (size_t)job.count * sizeof *point_indices);
    pb_gpu_upload(context->gpu, job.repaired, repaired, (size_t)job.count * sizeof *repaired);
    cal_staged_launch_kernel(context, "staged_repair_normals", job.count, &job);
    context->state->normal_repairs += job.count;
}

void cal_staged_cache_normals(cal_pass_context *context, int32_t *point_indices, int32_t count) {
    cal_staged_state *self = context->state;
    uint8_t *normal_states = self->copies[context->pass->sample].normal_states.data;
    cal_normals_job job = {.sample = context->sample};
    for (int32_t i = 0; i < count; i++)
        if (normal_states[point_indices[i]] == CAL_UNKNOWN) {
            normal_states[point_indices[i]] = CAL_AMBIGUOUS;
            point_indices[job.count++] = point_indices[i];
        }
    if (!job.count)
        return;
    self->new_normal_count += job.count;
    CAL_RESERVE_SCRATCH(context, job.point_indices);
    CAL_RESERVE_SCRATCH(context, job.states);
    CAL_RESERVE_SCRATCH(context, job.repaired);
    pb_gpu_upload(context->gpu, job.point_indices, point_indices,
                  (size_t)job.count * sizeof *point_indices);
    cal_staged_launch_kernel(context, "staged_normals", job.count, &job);

    uint8_t *new_states = self->new_states.data;
    pb_gpu_download(context->gpu, new_states, job.states, (size_t)job.count);
    int32_t ambiguous_count = 0;
    for (int32_t i = 0; i < job.count; i++) {
        normal_states[point_indices[i]] = new_states[i];
        if (new_states[i] == CAL_AMBIGUOUS)
            point_indices[ambiguous_count++] = point_indices[i];
    }
    job.count = ambiguous_count;
    if (ambiguous_count)
        repair_normals(context, job, point_indices, normal_states);
}

/* Returns a bound, in metres, on the rounding error of a point that `to_map` has transformed. */
static double compute_rounding_margin(const cal_rigid *to_map, double max_coordinate) {
    double norm = 1;
    for (int column = 0; column < 4; column++) {
        cal_vec c = cal_get_rigid_column(to_map, column);
        norm = fmax(norm, fabs(c.x) + fabs(c.y) + fabs(c.z) + (column == 3));
    }
    return 128 * DBL_EPSILON * fmax(1, max_coordinate) * norm;
}

/* Computes [H g] = weighted^T equations with cuBLAS, and stores it in `sums`. */
static bool compute_system(cal_pass_context *context, int32_t row_count, cal_sums *sums,
                           pb_error *error) {
    cal_staged_state *self = context->state;
    double system[CAL_AXIS_COUNT + 1][CAL_AXIS_COUNT]; /* [H g], column by column */
    double *device = pb_gpu_reserve(self->gpu, &self->system, sizeof system, PB_MEMORY_SCRATCH);
    if (!pb_gpu_check(self->gpu, error))
        return false;
    cublasStatus_t status = cublasDgemm(
        self->blas, CUBLAS_OP_N, CUBLAS_OP_T, CAL_AXIS_COUNT, CAL_AXIS_COUNT + 1, row_count,
        &(double){1}, context->weighted->at, CAL_AXIS_COUNT, context->equations->at,
        CAL_AXIS_COUNT + 1, &(double){0}, device, CAL_AXIS_COUNT);
    if (status != CUBLAS_STATUS_SUCCESS)
        return pb_fail(error, "cuBLAS: %s", cublasGetStatusString(status));
    pb_gpu_download(self->gpu, system, device, sizeof system);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        for (int j = i; j <= CAL_AXIS_COUNT; j++)
            sums->at[cal_get_system_sum_index(i, j)] = system[j][i];
    return true;
}

/* Downloads the residuals, then scores them and stores their magnitudes, as the pass requests. */
static void read_residuals(cal_pass_context *context, int32_t row_count, cal_sums *sums) {
    const cal_pass *pass = context->pass;
    double *residuals = context->state->values.data;
    pb_gpu_download(context->gpu, residuals, context->residuals,
                    (size_t)row_count * sizeof *residuals);
    for (int32_t i = 0; pass->output_flags & CAL_OUTPUT_SCORE && i < row_count; i++)
        sums->at[CAL_SUM_SCORE] += cal_compute_score(residuals[i], pass->sigma);
    double *abs_residuals = get_stored_sample(context)->abs_residuals.data;
    for (int32_t i = 0;
         pass->output_flags & CAL_OUTPUT_RESIDUALS && i < context->sample.target_count; i++)
        abs_residuals[i] = i < row_count ? fabs(residuals[i]) : CAL_NO_RESIDUAL;
}

static cal_pass_context make_pass_context(cal_staged_state *self, const cal_pass *passes,
                                          size_t i) {
    const cal_device_copy *copy = &self->copies[passes[i].sample];
    return (cal_pass_context){
        .state = self,
        .gpu = self->gpu,
        .pass = &passes[i],
        .slot = &self->slots[i % 2],
        .row_capacity = self->row_capacity,
        .sample = copy->device,
        .margin = compute_rounding_margin(&passes[i].to_map, copy->max_coordinate),
        .normal_states = copy->normal_states.data,
        .host_rows = self->rows.data,
        .host_point_indices = self->point_indices.data,
    };
}

static bool finish_pass(cal_pass_context context, cal_sums *sums, pb_error *error) {
    cal_staged_state *self = context.state;
    self->scratch_count = 0;
    self->new_normal_count = 0;
    CAL_RESERVE_SCRATCH(&context, context.residuals);
    CAL_RESERVE_SCRATCH(&context, context.equations);
    CAL_RESERVE_SCRATCH(&context, context.weighted);
    int32_t row_count = self->dispatch.finish(&context);
    *sums = (cal_sums){
        {[CAL_SUM_ROWS] = row_count, [CAL_SUM_NEW_NORMALS] = (double)self->new_normal_count}};
    if (row_count && context.pass->output_flags & CAL_OUTPUT_SYSTEM &&
        !compute_system(&context, row_count, sums, error))
        return false;
    if (context.pass->output_flags & (CAL_OUTPUT_SCORE | CAL_OUTPUT_RESIDUALS))
        read_residuals(&context, row_count, sums);
    return pb_gpu_check(self->gpu, error);
}

bool cal_staged_run(void *state, const cal_pass *passes, size_t count, cal_sums *sums,
                    pb_error *error) {
    cal_staged_state *self = state;
    for (size_t i = 0, begun_count = 0; i < count; i++) {
        bool overlaps_next = i + 1 < count && passes[i + 1].sample != passes[i].sample;
        for (; self->dispatch.begin && begun_count <= i + overlaps_next; begun_count++) {
            cal_pass_context context = make_pass_context(self, passes, begun_count);
            self->dispatch.begin(&context);
        }
        if (!finish_pass(make_pass_context(self, passes, i), &sums[i], error))
            return false;
    }
    return true;
}
