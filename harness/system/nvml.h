/* Queries the GPUs through NVIDIA's management library, which is loaded on first use and creates no
 * CUDA context. A `device` is an index into the result of pb_list_gpus, which must be called first.
 */
#ifndef PB_SYSTEM_NVML_H
#define PB_SYSTEM_NVML_H

#include "harness/model/protocol.h"
#include "harness/model/run.h"
#include "harness/system/system.h"

/* Returns all GPUs, including those that are hidden from CUDA. Returns none if NVML does not load.
 */
pb_gpus pb_list_gpus(pb_system *system, pb_pool *pool);
/* Returns what pb_list_gpus would if CUDA_VISIBLE_DEVICES were `visible_devices`; nullptr means
 * unset. */
pb_gpus pb_list_gpus_with_visibility(pb_system *system, pb_pool *pool, const char *visible_devices);
/* Fails, with the reason, unless one of `gpus` is visible to CUDA. */
[[nodiscard]] bool pb_check_gpu_visible(const pb_system *system, pb_gpus gpus, pb_error *error);

/* Sets the clocks, temperature and throttle reasons of reading->device; NaN for an unknown value.
 */
void pb_read_clocks(const pb_system *system, pb_gpu_reading *reading);
/* Sets the process count and used memory of reading->device; NaN for an unknown value. */
void pb_read_gpu_usage(const pb_system *system, pb_gpu_reading *reading);
/* Returns the fraction of the memory of `device` that is in use, or NaN if unknown. */
double pb_read_used_memory_fraction(const pb_system *system, size_t device);
/* Returns true if the compute mode of `device` admits only one process at a time. */
bool pb_is_exclusive_process(const pb_system *system, size_t device);
/* Returns the energy that `device` has used since the driver was loaded, or NaN if unknown. */
double pb_read_joules(const pb_system *system, size_t device);

/* Both return a version as 1000 * MAJOR + MINOR, or 0 if unknown. */
long pb_get_compute_capability(const pb_system *system, size_t device);
long pb_get_driver_cuda_release(pb_system *system);

#endif
