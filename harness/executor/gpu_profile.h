/* Loads the CUPTI collector into a command, and adds up what it records in each process. */
#ifndef PB_EXECUTOR_GPU_PROFILE_H
#define PB_EXECUTOR_GPU_PROFILE_H

#include "harness/model/run.h"

/* Returns the path of the collector's library. The file exists only if CUDA was found at build
 * time. */
const char *pb_get_collector_path(pb_pool *pool);
/* Adds the variables that load the collector to `environment`, and creates `profile_directory`
 * empty for its output. Returns false if the collector is not built, or cannot be copied to
 * `scratch`. */
bool pb_inject_collector(pb_pool *pool, const char *scratch, const char *profile_directory,
                         pb_entries *environment);
/* Returns the sum of the profiles in `directory`. If one is unknown or unreadable, or there is
 * none, the result has only unknown_reason. */
const pb_gpu_profile *pb_read_gpu_profile(pb_pool *pool, const char *directory);
/* Returns a profile that has only unknown_reason, which is `reason`. */
const pb_gpu_profile *pb_create_unknown_gpu_profile(pb_pool *pool, const char *reason);

#endif
