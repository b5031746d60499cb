/* The logical CPUs that this process may run on. */
#ifndef PB_BASE_CORES_H
#define PB_BASE_CORES_H

#include "harness/base/pool.h"

/* Returns the number of CPUs in the affinity mask, or the cgroup's CPU quota if that is lower. */
int pb_count_cores(void);
/* Splits the affinity mask into `partition_count` lists of equal length, such as "0,1,8,9", with
 * the hardware threads of a core adjacent. With too few CPUs, some lists are identical. */
pb_strings pb_partition_cores(pb_pool *pool, size_t partition_count);
/* Restricts this process to the comma-separated CPU numbers in `list`. Fails if `list` is
 * malformed or the kernel rejects it. */
[[nodiscard]] bool pb_set_core_affinity(const char *list, pb_error *error);

#endif
