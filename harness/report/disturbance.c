/* Detects disturbance from the CPU and GPU readings that were taken between the runs. */
#include "harness/report/derived.h"

#include <stdint.h>

/* NVML's bits for the power cap, hardware slowdown, the two thermal ones and the power brake. */
enum { THROTTLE_MASK = 0x04 | 0x08 | 0x20 | 0x40 | 0x80 };

/* Other CPU load is a disturbance if it exceeds both limits. */
constexpr double MAX_OTHER_CORES = 0.25;
constexpr double MAX_OTHER_CORE_FRACTION = 0.1;
/* The kernel counts CPU time in ticks, so a reading can be wrong by this much. */
constexpr double TICK_SECONDS = 0.05;
/* Less than any CUDA context takes. */
constexpr double MAX_IDLE_BYTES = 256.0 * 1024 * 1024;

typedef struct {
    double seconds, other_cpu_seconds;
    bool has_gpu_reading, is_throttling_unknown, is_sharing_unknown;
} condition_totals;

/* A reading that could not be taken is NaN, which fmin and fmax ignore. */
static void add_run(const pb_experiment *experiment, const pb_run *run, condition_totals *totals,
                    pb_disturbance *disturbance) {
    totals->seconds += run->conditions.seconds;
    totals->other_cpu_seconds += run->conditions.other_cpu_seconds;
    disturbance->load_average = fmax(disturbance->load_average, run->conditions.load_average);
    bool is_throttled = false, is_shared = false;
    PB_EACH (gpu, run->conditions.gpus) {
        if (!pb_uses_device(experiment, (size_t)run->cell, (size_t)gpu->device))
            continue;
        disturbance->min_mhz = fmin(disturbance->min_mhz, gpu->sm_mhz);
        disturbance->max_mhz = fmax(disturbance->max_mhz, gpu->sm_mhz);
        is_throttled |= (uint64_t)fmin(fmax(gpu->throttle_reasons, 0), 0x1p62) & THROTTLE_MASK;
        is_shared |= gpu->other_process_count > 0;
        totals->has_gpu_reading = true;
        totals->is_throttling_unknown |= isnan(gpu->throttle_reasons);
        /* A container hides other processes, but not their memory. */
        totals->is_sharing_unknown |=
            isnan(gpu->other_process_count) || gpu->used_bytes > MAX_IDLE_BYTES;
    }
    disturbance->throttled_run_count += is_throttled;
    disturbance->shared_run_count += is_shared;
}

static void record_cause(pb_pool *pool, pb_disturbance *disturbance, const char *cause,
                         bool is_detected, bool is_unknown) {
    if (is_detected || is_unknown)
        pb_push(pool, *(is_detected ? &disturbance->causes : &disturbance->unknown), cause);
}

pb_disturbance pb_find_disturbance(pb_slice slice) {
    pb_disturbance disturbance = {.load_average = NAN, .min_mhz = NAN, .max_mhz = NAN};
    condition_totals totals = {0};
    PB_EACH (run, slice.experiment->runs)
        add_run(slice.experiment, *run, &totals, &disturbance);
    bool uses_gpu = false;
    for (size_t arm = 0; arm < slice.experiment->protocol.arms.count; arm++)
        uses_gpu |= pb_may_use_gpu(slice.experiment, arm);
    disturbance.other_cores =
        totals.other_cpu_seconds < 0 ? 0 : totals.other_cpu_seconds / totals.seconds;
    if (TICK_SECONDS > MAX_OTHER_CORES * totals.seconds)
        disturbance.other_cores = NAN;
    double max_other_cores =
        fmax(MAX_OTHER_CORES,
             MAX_OTHER_CORE_FRACTION * (double)slice.experiment->protocol.machine.core_count);
    record_cause(slice.pool, &disturbance, "other CPU load",
                 totals.other_cpu_seconds > max_other_cores * totals.seconds + TICK_SECONDS,
                 isnan(disturbance.other_cores));
    record_cause(slice.pool, &disturbance, "GPU throttling", disturbance.throttled_run_count,
                 uses_gpu && (!totals.has_gpu_reading || totals.is_throttling_unknown));
    record_cause(slice.pool, &disturbance, "other GPU users", disturbance.shared_run_count,
                 uses_gpu && (!totals.has_gpu_reading || totals.is_sharing_unknown));
    return disturbance;
}
