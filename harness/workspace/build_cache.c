#include "harness/workspace/build_cache.h"

#include "harness/base/paths.h"
#include "harness/base/sha256.h"
#include "harness/workspace/layers.h"

#include <string.h>

void pb_reopen_view(const pb_build_cache *build_cache, pb_view *view) {
    pb_strings stale_names = PB_STRINGS("arms", "trees", "stepper", "inputs");
    pb_strings names = pb_list_directory(view->pool, view->scratch);
    PB_EACH (name, names)
        if (pb_lookup(stale_names, *name) || pb_starts_with(*name, "snapshot-"))
            pb_remove_tree(pb_join_path(view->pool, view->scratch, *name));
    pb_extend(view->pool, view->bind_mounts, build_cache->bind_mounts);
    PB_EACH (path, build_cache->shared_directories)
        pb_add_shared_directory(view, *path);
}

static void hash_string(pb_hasher *hasher, const char *text) {
    pb_hasher_add(hasher, text ? text : "", text ? strlen(text) + 1 : 1);
}

static void hash_entries(pb_hasher *hasher, pb_entries entries) {
    PB_EACH (entry, entries) {
        hash_string(hasher, entry->name);
        hash_string(hasher, entry->text);
    }
}

static pb_digest compute_cache_key(const pb_build *build) {
    pb_hasher *hasher = pb_hasher_start();
    hash_string(hasher, build->snapshot->commit);
    PB_EACH (file, build->snapshot->files) {
        hash_string(hasher, file->name);
        hash_string(hasher, file->digest);
        hash_string(hasher, file->is_executable ? "executable" : "");
    }
    PB_EACH (argument, build->command)
        hash_string(hasher, *argument);
    hash_entries(hasher, build->snapshot->links);
    hash_entries(hasher, build->variables);
    return pb_hasher_finish(hasher);
}

/* Returns false if another build has overwritten a file that `build` installed. */
static bool is_still_installed(const pb_build *build) {
    pb_error ignored;
    PB_EACH (file, build->installed)
        if (file->text && !pb_verify_file_sha256(file->name, file->text, &ignored))
            return false;
    return true;
}

static pb_strings copy_strings(pb_pool *pool, pb_strings texts) {
    pb_strings copy = {0};
    PB_EACH (text, texts)
        pb_push(pool, copy, pb_pool_strdup(pool, *text));
    return copy;
}

static void copy_build_result(pb_pool *pool, const pb_build *from, pb_build *to) {
    to->location =
        (pb_workspace_directory){.directory = pb_pool_strdup(pool, from->location.directory),
                                 .build_layers = pb_pool_strdup(pool, from->location.build_layers)};
    PB_EACH (exposed, from->location.exposed_paths)
        pb_push(pool, to->location.exposed_paths,
                {pb_pool_strdup(pool, exposed->name), exposed->is_writable});
    PB_EACH (file, from->traced_files)
        pb_push(pool, to->traced_files,
                {pb_pool_strdup(pool, file->path), file->ctime_ns, file->flags});
    PB_EACH (file, from->installed)
        pb_push(pool, to->installed,
                {pb_pool_strdup(pool, file->name), pb_pool_strdup(pool, file->text)});
    to->products = copy_strings(pool, from->products);
    to->toolchain = copy_strings(pool, from->toolchain);
}

bool pb_load_cached_build(const pb_build_cache *build_cache, pb_pool *pool, pb_build *build) {
    pb_digest key = compute_cache_key(build);
    PB_EACH (cached_build, build_cache->builds)
        if (pb_strings_equal(cached_build->key, key.hex) &&
            is_still_installed(&cached_build->build)) {
            copy_build_result(pool, &cached_build->build, build);
            return true;
        }
    return false;
}

/* A build's repository reads the user's git objects through a bind mount, so the mounts are
 * cached with it. */
void pb_cache_build(pb_build_cache *build_cache, const pb_view *view, const pb_build *build) {
    pb_pool *pool = build_cache->pool;
    const char *key = pb_pool_strdup(pool, compute_cache_key(build).hex);
    pb_cached_build *cached = pb_push(pool, build_cache->builds, {.key = key});
    copy_build_result(pool, build, &cached->build);
    PB_EACH (shared, view->shared_directories)
        if (!pb_lookup(build_cache->shared_directories, shared->path))
            pb_push(pool, build_cache->shared_directories, pb_pool_strdup(pool, shared->path));
    for (size_t i = build_cache->bind_mounts.count; i < view->bind_mounts.count; i++) {
        pb_mount mount = view->bind_mounts.items[i];
        pb_push(pool, build_cache->bind_mounts,
                {.source = pb_pool_strdup(pool, mount.source),
                 .target = pb_pool_strdup(pool, mount.target),
                 .is_writable = mount.is_writable});
    }
}
