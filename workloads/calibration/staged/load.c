/* Creates and destroys a staged back end's state, and loads samples into it. */
#include "harness/base/text.h"
#include "workloads/calibration/staged/state.h"

#include <pthread.h>
#include <stdlib.h>

void *cal_staged_create(int thread_count, pb_gpu *gpu, cal_dispatch dispatch) {
    cal_staged_state *self = pb_allocate_zeroed(1, sizeof *self);
    self->gpu = gpu;
    self->thread_count = thread_count;
    self->dispatch = dispatch;
    return self;
}

static double find_max_coordinate(const cal_index *cloud, int thread_count) {
    double maximum = 0;
#pragma omp parallel for num_threads(thread_count) reduction(max : maximum)
    for (int32_t i = 0; i < cloud->count; i++) {
        cal_vec p = cloud->points[i].position;
        if (fabs(p.x) > maximum || fabs(p.y) > maximum || fabs(p.z) > maximum)
            maximum = fmax(fabs(p.x), fmax(fabs(p.y), fabs(p.z)));
    }
    return maximum;
}

/* Copies sample number `i` from the store to the device. Returns false if host memory runs out. */
static bool upload_sample(cal_staged_state *self, const cal_sample *sample, size_t i) {
    cal_device_copy *copy = &self->copies[i];
    const cal_stored_sample *stored = &self->store.samples[i];
    const cal_index *map = &stored->map.index;
    size_t point_count = sample->map.rows;
    size_t rows = sample->target.rows;
    cal_vec *targets = pb_reserve_buffer(&self->values, rows, sizeof *targets);
    if (!targets || !pb_reserve_buffer(&copy->normal_states, point_count, 1))
        return false;
    cal_view_copy_points(&sample->target, 0, rows, targets);
    memset(copy->normal_states.data, CAL_UNKNOWN, point_count);
    copy->max_coordinate = fmax(find_max_coordinate(map, self->thread_count),
                                find_max_coordinate(&stored->target.index, self->thread_count));

    pb_gpu *gpu = self->gpu;
    cal_staged_sample *device = &copy->device;
    *device = (cal_staged_sample){.map = *map, .target_count = (int32_t)rows};
    device->map.points =
        pb_gpu_reserve_and_upload(gpu, &copy->points, map->points, point_count * sizeof(cal_point));
    device->map.coarse = nullptr; /* the exact search reads only boxes and points */
    device->map.nodes = pb_gpu_reserve_and_upload(
        gpu, &copy->nodes, map->nodes, (size_t)stored->map.node_count * sizeof(cal_node));
    device->normals =
        pb_gpu_reserve(gpu, &copy->normals, point_count * sizeof(cal_normal), PB_MEMORY_RETAINED);
    pb_gpu_clear(gpu, device->normals, point_count * sizeof(cal_normal));
    device->targets =
        pb_gpu_reserve_and_upload(gpu, &copy->targets, targets, rows * sizeof *targets);
    return true;
}

static bool reserve_host_scratch(cal_staged_state *self) {
    size_t rows = self->row_capacity;
    return pb_reserve_buffer(&self->rows, rows, sizeof(int32_t)) &&
           pb_reserve_buffer(&self->point_indices, rows, sizeof(int32_t)) &&
           pb_reserve_buffer(&self->new_states, rows, 1) &&
           pb_reserve_buffer(&self->repaired, rows, sizeof(cal_normal)) &&
           pb_reserve_buffer(&self->values, rows, sizeof(double));
}

static void *start_blas(void *state) {
    cal_staged_state *self = state;
    self->blas_status = self->blas ? CUBLAS_STATUS_SUCCESS : cublasCreate(&self->blas);
    return nullptr;
}

/* Builds the indexes while another thread initializes cuBLAS. */
static bool index_on_host(cal_staged_state *self, const cal_sample *samples, size_t count,
                          pb_error *error) {
    pthread_t blas_thread;
    int status = pthread_create(&blas_thread, nullptr, start_blas, self);
    if (status)
        return pb_fail(error, "cannot start a thread: %s", strerror(status));
    bool ok =
        cal_store_load(&self->store, samples, count, CAL_INDEX_MAPS, self->thread_count, error);
    pthread_join(blas_thread, nullptr);
    return ok &&
           (self->blas_status == CUBLAS_STATUS_SUCCESS ||
            pb_fail(error, "cannot start cuBLAS: %s", cublasGetStatusString(self->blas_status)));
}

bool cal_staged_load(void *state, const cal_sample *samples, [[maybe_unused]] const int32_t *order,
                     size_t count, pb_error *error) {
    cal_staged_state *self = state;
    if (!index_on_host(self, samples, count, error))
        return false;
    self->copies = pb_extend_array(self->copies, &self->copy_capacity, count, sizeof *self->copies);
    self->row_capacity = 0;
    for (size_t i = 0; i < count; i++) {
        if (!upload_sample(self, &samples[i], i))
            return pb_fail_out_of_memory(error);
        if (samples[i].target.rows >= self->row_capacity)
            self->row_capacity = samples[i].target.rows + 1;
    }
    if (!reserve_host_scratch(self))
        return pb_fail_out_of_memory(error);
    return pb_gpu_check(self->gpu, error);
}

bool cal_staged_compute_median(void *state, const int32_t *samples, size_t count, double *median,
                               pb_error *error) {
    return cal_store_compute_median(&((cal_staged_state *)state)->store, samples, count, median,
                                    error);
}

void cal_staged_record_counters(const void *state, pb_worker *worker) {
    const cal_staged_state *self = state;
    pb_worker_record_counter(worker, "query_repairs", self->query_repairs);
    pb_worker_record_counter(worker, "normal_repairs", self->normal_repairs);
}

void cal_staged_destroy(void *state) {
    cal_staged_state *self = state;
    if (self->blas)
        cublasDestroy(self->blas);
    for (size_t i = 0; i < self->copy_capacity; i++)
        free(self->copies[i].normal_states.data);
    pb_buffer *buffers[] = {&self->rows, &self->point_indices, &self->new_states, &self->repaired,
                            &self->values};
    for (size_t i = 0; i < PB_COUNT(buffers); i++)
        free(buffers[i]->data);
    free(self->copies);
    cal_store_free(&self->store);
    free(self);
}
