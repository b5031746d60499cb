/* Keeps builds after their experiment, so that the next experiment of this process can reuse them.
 */
#ifndef PB_WORKSPACE_BUILD_CACHE_H
#define PB_WORKSPACE_BUILD_CACHE_H

#include "harness/workspace/build.h"

typedef struct {
    const char *key; /* a digest of the snapshot, command and variables */
    pb_build build;  /* only the result members are set */
} pb_cached_build;

/* The caller sets `pool`, which owns the cached data, and zeroes the other members. */
typedef struct {
    pb_pool *pool;
    PB_LIST(pb_cached_build) builds;
    pb_mounts bind_mounts;         /* through which the builds' repositories read git objects */
    pb_strings shared_directories; /* over which the builds have layers */
    /* Numbers the directories. None is reused, since a launcher may still have it mounted. */
    size_t directory_count;
} pb_build_cache;

/* Deletes the previous experiment's files, except its builds, from the scratch directory of `view`,
 * and adds the cached mounts and shared directories to `view`. */
void pb_reopen_view(const pb_build_cache *build_cache, pb_view *view);
/* Looks for a build with the snapshot, command and variables of `build` whose installed files are
 * intact, and copies its result into `build`, using `pool`. Returns false if there is none. */
bool pb_load_cached_build(const pb_build_cache *build_cache, pb_pool *pool, pb_build *build);
/* Copies the result of `build`, and the mounts and shared directories of `view`, into the cache. */
void pb_cache_build(pb_build_cache *build_cache, const pb_view *view, const pb_build *build);

#endif
