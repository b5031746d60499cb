/* Hashes the programs and libraries that a run loaded. A framework's libraries total gigabytes,
 * so they are hashed in parallel, and only once. */
#include "harness/archive/placeholders.h"
#include "harness/base/cores.h"
#include "harness/base/parallel.h"
#include "harness/base/paths.h"
#include "harness/workspace/isolation.h"
#include "harness/workspace/layers.h"

#include <fnmatch.h>

typedef struct {
    const char *path;
    pb_digest digest; /* empty if it cannot be read */
} hash_job;

static void hash_file(void *item) {
    hash_job *file = item;
    pb_error ignored;
    (void)pb_compute_file_sha256(file->path, &file->digest, &ignored);
}

/* Returns the name under which the archive lists `file`, and the path at which to read it. An
 * external file is named by the last two components of its path, which reveal nothing about the
 * machine. */
static pb_entry get_name_and_path(pb_traced_command traced, const pb_traced_file *file) {
    const pb_view *view = traced.isolation->view;
    pb_pool *pool = view->pool;
    const char *name;
    if (pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM)
        return (pb_entry){name, view->has_snapshots
                                    ? pb_join_path(pool, traced.location->directory, name)
                                    : file->path};
    name = pb_insert_placeholders(pool, file->path);
    pb_strings parts = pb_split_string(pool, name, "/");
    if (parts.count > 2)
        name = pb_join_strings(
            pool, (pb_strings){.items = parts.items + parts.count - 2, .count = 2}, "/");
    return (pb_entry){name, pb_resolve_layers(pool, view, traced.location, file->path)};
}

pb_entries pb_list_loaded_files(pb_traced_command traced) {
    pb_isolation *isolation = traced.isolation;
    pb_pool *pool = isolation->view->pool;
    const char *run_directories = pb_join_path(pool, isolation->view->scratch, "arms");
    pb_entries files = {0}, loaded = {0};
    PB_LIST(hash_job) jobs = {0};
    PB_EACH (file, traced.files) {
        bool is_library = fnmatch("*.so?(.[0-9]*)", file->path, FNM_EXTMATCH) == 0;
        if (!pb_was_read(file) || !(file->flags & PB_ACCESS_EXECUTE || is_library) ||
            pb_get_relative_path(file->path, run_directories))
            continue;
        const char *path = pb_push(pool, files, get_name_and_path(traced, file))->text;
        if (!pb_lookup(isolation->digests, path))
            pb_push(pool, jobs, {.path = path});
    }
    pb_for_each_in_parallel(jobs.items, jobs.count, sizeof *jobs.items, hash_file,
                            pb_count_cores());
    PB_EACH (file, jobs)
        pb_push(pool, isolation->digests, {file->path, pb_pool_strdup(pool, file->digest.hex)});
    PB_EACH (file, files) {
        const char *digest = pb_get_entry_text(isolation->digests, file->text);
        if (*digest && pb_is_utf8(file->name))
            pb_push(pool, loaded, {file->name, digest});
    }
    pb_sort_unique(loaded);
    return loaded;
}
