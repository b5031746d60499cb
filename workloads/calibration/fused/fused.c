/* The `fused` variant: three kernels for each pass, between which the host compacts the rows. A
 * pass needs the host only once, so the projection kernel of the next pass runs meanwhile. */
#include "kernels/calibration/fused/jobs.h"
#include "workloads/calibration/staged/staged.h"

#include <endian.h>

static const pb_kernel kernels[] = {
    CAL_STAGED_KERNELS,
    CAL_SINGLE_KERNEL_MODULE("fused_project"),
    CAL_SINGLE_KERNEL_MODULE("fused_gather"),
    CAL_SINGLE_KERNEL_MODULE("fused_jacobian"),
    {0},
};

enum { PROJECT_BLOCK_THREADS = 128, WORD_SIZE = sizeof(uint64_t) };

#define BYTE_LOW_BITS 0x0101010101010101U

/* For each byte value, the indices of its set bits and their count. create_state fills both. */
static int32_t set_bit_indices[256][WORD_SIZE];
static uint8_t set_bit_counts[256];

/* Fills `rows` with the rows that have any flag of `flag_mask`, and returns their count. It tests
 * the flag bytes of WORD_SIZE rows at a time. */
static int32_t list_rows(const cal_fused_job *job, uint8_t flag_mask, int32_t *restrict rows) {
    int32_t count = 0, row = 0;
    for (int32_t end = job->sample.target_count; row + WORD_SIZE <= end; row += WORD_SIZE) {
        uint64_t flags;
        memcpy(&flags, job->flags + row, WORD_SIZE);
        /* Reduce each byte to 0 or 1, then pack those eight bits into one byte. */
        uint64_t selected =
            ((flags & flag_mask * BYTE_LOW_BITS) + 0x7f * BYTE_LOW_BITS) >> 7 & BYTE_LOW_BITS;
        size_t bits = le64toh(selected) * 0x0102040810204080U >> 56;
#pragma omp simd
        for (int k = 0; k < WORD_SIZE; k++)
            rows[count + k] = row + set_bit_indices[bits][k];
        count += set_bit_counts[bits];
    }
    for (; row < job->sample.target_count; row++)
        if (job->flags[row] & flag_mask)
            rows[count++] = row;
    return count;
}

/* Repeats on the host the searches that were near-ties on the device. */
static void repair_rows(cal_pass_context *context, const cal_fused_job *job) {
    int32_t count = list_rows(job, CAL_ROW_UNCERTAIN, context->host_rows);
    cal_staged_repair_matches(context, context->host_rows, count, context->host_point_indices);
    for (int32_t i = 0; i < count; i++) {
        int32_t row = context->host_rows[i];
        job->point_indices[row] = context->host_point_indices[i];
        job->flags[row] = job->point_indices[row] == CAL_NO_POINT ? 0 : CAL_ROW_PENDING;
    }
}

/* Computes the missing normals, and marks as valid the pending rows whose match is planar. */
static void resolve_pending_rows(cal_pass_context *context, const cal_fused_job *job) {
    const int32_t *rows = context->host_rows;
    int32_t count = list_rows(job, CAL_ROW_PENDING, context->host_rows);
    for (int32_t i = 0; i < count; i++)
        context->host_point_indices[i] = job->point_indices[rows[i]];
    cal_staged_cache_normals(context, context->host_point_indices, count);
    const cal_fused_job local_job = *job;
    const uint8_t *normal_states = context->normal_states;
    for (int32_t i = 0; i < count; i++)
        local_job.flags[rows[i]] =
            normal_states[local_job.point_indices[rows[i]]] == CAL_PLANAR ? CAL_ROW_VALID : 0;
}

/* Returns the kernels' parameter. Its pinned arrays are NULL after a failure. */
static cal_fused_job make_job(cal_pass_context *context) {
    cal_fused_job job = {
        .sample = context->sample,
        .pass = *context->pass,
        .margin = context->margin,
        .residuals = context->residuals,
        .equations = context->equations,
        .weighted = context->weighted,
    };
    size_t row_size = sizeof *job.point_indices + sizeof *job.rows + sizeof *job.flags;
    job.point_indices = pb_gpu_reserve(context->gpu, &context->slot->pinned,
                                       context->row_capacity * row_size, PB_MEMORY_PINNED);
    if (job.point_indices) {
        job.rows = job.point_indices + context->row_capacity;
        job.flags = (uint8_t *)(job.rows + context->row_capacity);
    }
    return job;
}

static void begin_pass(cal_pass_context *context) {
    cal_pass_slot *slot = context->slot;
    if (!slot->stream)
        slot->stream = pb_gpu_create_stream(context->gpu, false);
    /* The default stream may still be writing the sample's normals, or reading this slot. */
    pb_gpu_synchronize(context->gpu, nullptr);
    cal_fused_job job = make_job(context);
    pb_launch_config launch = {
        .rows = job.sample.target_count, .threads = PROJECT_BLOCK_THREADS, .stream = slot->stream};
    pb_gpu_launch(context->gpu, "fused_project", launch, &job);
}

static int32_t finish_pass(cal_pass_context *context) {
    pb_gpu_synchronize(context->gpu, context->slot->stream);
    cal_fused_job job = make_job(context);
    if (!job.point_indices)
        return 0;
    repair_rows(context, &job);
    resolve_pending_rows(context, &job);
    job.count = list_rows(&job, CAL_ROW_VALID, job.rows);
    CAL_RESERVE_SCRATCH(context, job.matches);
    cal_staged_launch_kernel(context, "fused_gather", job.count, &job);
    if (job.pass.output_flags & CAL_OUTPUT_SYSTEM)
        cal_staged_launch_kernel(context, "fused_jacobian", job.count, &job);
    return job.count;
}

static void *create_state(int thread_count, pb_gpu *gpu) {
    for (int bits = 0; bits < 256; bits++) {
        set_bit_counts[bits] = 0;
        for (int k = 0; k < WORD_SIZE; k++)
            if (bits >> k & 1)
                set_bit_indices[bits][set_bit_counts[bits]++] = k;
    }
    return cal_staged_create(thread_count, gpu,
                             (cal_dispatch){.begin = begin_pass, .finish = finish_pass});
}

const cal_backend cal_fused = {
    .name = "fused", .kernels = kernels, .create = create_state, CAL_STAGED_METHODS};
