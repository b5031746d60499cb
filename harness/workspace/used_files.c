/* The files that the traced runs read. They must stay unchanged for the rest of the experiment,
 * or later pairs would measure other code or other data than earlier ones. */
#include "harness/archive/placeholders.h"
#include "harness/base/cores.h"
#include "harness/base/parallel.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"
#include "harness/workspace/isolation.h"
#include "harness/workspace/layers.h"

#include <fnmatch.h>
#include <string.h>

#define SOURCE_CODE "*.@(py|sh|so|so.*|ptx|cubin|cu|cl|jl|lua|pl|rb|js)"
/* A larger file is identified by its size and modification time instead of being hashed. */
static constexpr off_t MAX_HASHED_BYTES = 16 << 20;
/* An archive gets short hashes of each path and file. They show an accidental change, and are too
 * short to identify the contents of a private file. */
enum { PATH_HASH_DIGITS = 12, CONTENT_HASH_DIGITS = 8 };

typedef struct {
    const char *path;
    pb_file_stamp stamp;
    pb_digest digest; /* empty if the file cannot be read */
} file_identity;

static void identify_file(void *item) {
    file_identity *file = item;
    struct stat status;
    pb_error ignored;
    file->stamp = pb_read_file_stamp(file->path);
    if (stat(file->path, &status) != 0)
        return;
    if (status.st_size <= MAX_HASHED_BYTES) {
        (void)pb_compute_file_sha256(file->path, &file->digest, &ignored);
        return;
    }
    const int64_t metadata[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    file->digest = pb_compute_sha256(metadata, sizeof metadata);
}

static const char *hash_path(pb_pool *pool, const char *path) {
    const char *public_path = pb_insert_placeholders(pool, path);
    return pb_pool_sprintf(pool, "%.*s", PATH_HASH_DIGITS,
                           pb_compute_sha256(public_path, strlen(public_path)).hex);
}

/* Snapshots and inputs have their own checks, and the system updates its files at any time. */
static bool needs_watching(pb_traced_command traced, const pb_traced_file *file) {
    const pb_view *view = traced.isolation->view;
    const char *name;
    pb_file_owner owner = pb_get_file_owner(traced, file->path, &name);
    if (!pb_was_read(file) || file->flags & PB_ACCESS_WRITE || owner == PB_OWNER_HARNESS ||
        (owner == PB_OWNER_ARM && view->has_snapshots))
        return false;
    return !pb_is_below_any(file->path, PB_STRINGS("/etc", "/run")) &&
           !strstr(file->path, "/__pycache__/") && !strstr(file->path, "/.git/") &&
           pb_resolve_layers(view->pool, view, traced.location, file->path) == file->path;
}

/* Returns true if the file changed after the first timed run began, while no command was running.
 */
static bool changed_between_runs(const pb_isolation *isolation, const pb_traced_file *file) {
    bool follows_run = false;
    PB_EACH (interval, isolation->intervals) {
        if (interval->start_ns <= file->ctime_ns && file->ctime_ns <= interval->end_ns)
            return false;
        follows_run |= !interval->build && interval->start_ns <= file->ctime_ns;
    }
    return follows_run;
}

#define CHANGE_MESSAGE                                                                             \
    "%s changed during the experiment, and an arm reads it, so earlier and later pairs would "     \
    "measure different things"

bool pb_watch_used_files(pb_traced_command traced, pb_inspection *inspection, pb_error *error) {
    pb_isolation *isolation = traced.isolation;
    pb_pool *pool = isolation->view->pool;
    PB_LIST(file_identity) files = {0};
    PB_EACH (file, traced.files) {
        /* A file that changed after start_ns is one that --before writes for every run. */
        if (!needs_watching(traced, file) || file->ctime_ns >= traced.start_ns ||
            pb_binary_search(isolation->used_files, file->path))
            continue;
        bool is_code =
            file->flags & PB_ACCESS_EXECUTE || fnmatch(SOURCE_CODE, file->path, FNM_EXTMATCH) == 0;
        if (is_code && changed_between_runs(isolation, file))
            return pb_fail(error, CHANGE_MESSAGE, file->path);
        pb_push(pool, files, {.path = file->path});
    }
    pb_for_each_in_parallel(files.items, files.count, sizeof *files.items, identify_file,
                            pb_count_cores());
    PB_EACH (file, files) {
        if (!*file->digest.hex)
            continue;
        pb_push(pool, isolation->used_files,
                {.path = file->path,
                 .digest = pb_pool_strdup(pool, file->digest.hex),
                 .stamp = file->stamp});
        pb_push(pool, inspection->used_files,
                {hash_path(pool, file->path),
                 pb_pool_sprintf(pool, "%.*s", CONTENT_HASH_DIGITS, file->digest.hex)});
    }
    pb_sort_unique(isolation->used_files);
    pb_sort_unique(inspection->used_files);
    return true;
}

bool pb_check_used_files(const pb_isolation *isolation, pb_error *error) {
    PB_EACH (watched, isolation->used_files) {
        if (!pb_was_written(watched->path, watched->stamp))
            continue;
        file_identity file = {.path = watched->path};
        identify_file(&file);
        if (!pb_strings_equal(file.digest.hex, watched->digest))
            return pb_fail(error, CHANGE_MESSAGE, watched->path);
        watched->stamp = file.stamp;
    }
    return true;
}

bool pb_check_recorded_files(const pb_isolation *isolation, pb_entries recorded, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    PB_EACH (watched, isolation->used_files) {
        const pb_entry *entry = pb_binary_search(recorded, hash_path(pool, watched->path));
        if (entry && !pb_starts_with(watched->digest, entry->text))
            return pb_fail_invalid_input(
                error, "%s has changed since the experiment began, so it cannot be resumed",
                watched->path);
    }
    return true;
}
