#include "harness/workspace/isolation.h"

#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"
#include "harness/workspace/layers.h"
#include "harness/workspace/materialize.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static constexpr size_t MAX_STATE_FILES = 20;

/* Records the files that differ between the revisions of `a` and `b` but are not sources. */
static bool list_changed_non_sources(pb_isolation *isolation, const pb_snapshot *a,
                                     const pb_snapshot *b, pb_error *error) {
    pb_pool *pool = isolation->view->pool;
    pb_git git = pb_make_git(isolation->view->system, pool, isolation->view->root);
    pb_strings arguments = {0};
    pb_extend(pool, arguments,
              PB_STRINGS("diff", "--name-only", "--no-renames", "--no-relative", "-z"));
    if (b->revision)
        pb_push(pool, arguments, b->commit);
    if (a->revision)
        pb_push(pool, arguments, a->commit);
    pb_push(pool, arguments, "--");
    const char *top = pb_git_capture_output(git, PB_STRINGS("rev-parse", "--show-toplevel"), error);
    pb_strings names;
    if (!top || !pb_git_capture_list(git, arguments, &names, error))
        return false;
    PB_EACH (name, names) {
        const char *path = pb_join_path(pool, top, *name);
        if (!pb_binary_search(isolation->changed_sources,
                              pb_get_relative_path(path, isolation->view->root)))
            pb_push(pool, isolation->changed_non_sources, path);
    }
    return true;
}

bool pb_find_differences(pb_isolation *isolation, pb_error *error) {
    const pb_snapshot *first = *isolation->snapshots.items;
    PB_EACH (snapshot, isolation->snapshots)
        pb_add_differences(isolation->view->pool, first, *snapshot, &isolation->changed_sources);
    pb_sort_unique(isolation->changed_sources);
    PB_EACH (snapshot, isolation->snapshots)
        if (*snapshot != first && (first->revision || (*snapshot)->revision) &&
            !list_changed_non_sources(isolation, first, *snapshot, error))
            return false;
    return true;
}

static int64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t pb_get_file_clock_ns(void) {
    return read_clock_ns(CLOCK_REALTIME_COARSE);
}

/* File timestamps come from the coarse clock, which may lag by a few milliseconds. */
void pb_begin_activity(pb_isolation *isolation, const pb_build *build, const char *arm,
                       bool is_exact) {
    int64_t now = read_clock_ns(CLOCK_REALTIME);
    for (int wait_count = 0;
         is_exact && wait_count < 40 && read_clock_ns(CLOCK_REALTIME_COARSE) <= now; wait_count++)
        usleep(500);
    pb_push(isolation->view->pool, isolation->intervals,
            {.start_ns = read_clock_ns(CLOCK_REALTIME_COARSE),
             .end_ns = INT64_MAX,
             .build = build,
             .arm = arm});
}

void pb_end_activity(pb_isolation *isolation) {
    isolation->intervals.items[isolation->intervals.count - 1].end_ns =
        read_clock_ns(CLOCK_REALTIME);
}

pb_file_owner pb_get_file_owner(pb_traced_command traced, const char *path, const char **name) {
    const pb_view *view = traced.isolation->view;
    if (view->has_snapshots) {
        *name = pb_get_relative_path(path, traced.location->directory);
        if (!*name)
            *name = pb_get_relative_path(path, traced.build->location.directory);
        if (*name)
            return PB_OWNER_ARM;
    }
    if (pb_get_relative_path(path, view->scratch) || pb_find_containing_input(&view->inputs, path))
        return PB_OWNER_HARNESS;
    *name = pb_get_relative_path(path, view->root);
    if (!*name || pb_is_exposed(traced.location, *name))
        return PB_OWNER_EXTERNAL;
    return view->has_snapshots && !view->mounts_over_root ? PB_OWNER_WORKING_TREE : PB_OWNER_ARM;
}

const char *pb_hash_traced_file(pb_traced_command traced, const char *path) {
    pb_pool *pool = traced.isolation->view->pool;
    pb_digest digest = {""};
    pb_error ignored;
    (void)pb_compute_file_sha256(
        pb_resolve_layers(pool, traced.isolation->view, traced.location, path), &digest, &ignored);
    return pb_pool_strdup(pool, digest.hex);
}

/* Returns the subject of an error message. The caller prefixes the message with the arm's name. */
static const char *get_subject(pb_traced_command traced) {
    return traced.arm ? "it" : "its build";
}

static bool check_working_tree_read(pb_traced_command traced, const pb_traced_file *file,
                                    const char *name, pb_error *error) {
    const char *own_path =
        pb_join_path(traced.isolation->view->pool, traced.location->directory, name);
    bool is_equivalent = pb_path_exists(own_path)
                             ? pb_strings_equal(pb_hash_traced_file(traced, own_path),
                                                pb_hash_traced_file(traced, file->path))
                             : !pb_binary_search(traced.isolation->changed_sources, name);
    if (is_equivalent)
        return true;
    return pb_fail_invalid_input(
        error,
        "%s used %s from your working tree, in place of its own %s. Its copy could not "
        "be mounted at the project's path here, so reach the file by a relative path, "
        "as with --env PYTHONPATH=src in place of an editable install",
        get_subject(traced), file->path, name);
}

/* Returns the activity interval in which `file` last changed, or nullptr. If several contain
 * that time, one of the traced command's own build or arm is preferred, and `is_own` is then
 * set. */
static const pb_activity_interval *find_last_writer(pb_traced_command traced,
                                                    const pb_traced_file *file, bool *is_own) {
    const pb_activity_interval *found = nullptr;
    *is_own = false;
    if (!traced.isolation->intervals.count ||
        file->ctime_ns < traced.isolation->intervals.items->start_ns)
        return nullptr;
    PB_EACH (interval, traced.isolation->intervals)
        if (interval->start_ns <= file->ctime_ns && file->ctime_ns <= interval->end_ns &&
            !*is_own) {
            found = interval;
            *is_own = interval->build ? interval->build == traced.build
                                      : pb_strings_equal(interval->arm, traced.arm);
        }
    return found;
}

/* These directories are keyed by content or by version, so builds may share them. */
static bool is_in_tool_cache(const pb_build *build, const char *path) {
    const char *ccache_directory = pb_get_variable(build->variables, "CCACHE_DIR");
    PB_AUTO char *real_directory = ccache_directory ? realpath(ccache_directory, nullptr) : nullptr;
    const char *name = real_directory ? pb_get_relative_path(path, real_directory) : nullptr;
    /* Only ccache's own subdirectories count, since CCACHE_DIR may also hold a build's products. */
    if (name && fnmatch("@([0-9a-f]|lock)/*", name, FNM_EXTMATCH) == 0)
        return true;
    return fnmatch("*@(/.cache/|ccache|/.cargo/|/.rustup/|/go/pkg/|/.npm/|/.m2/|/.conan|/.nv/|"
                   "/.cmake/|-packages/|/.config/)*",
                   path, FNM_EXTMATCH) == 0;
}

/* Python validates bytecode against its source, and uv validates its cached interpreter metadata
 * against the interpreter. An empty file that is opened for writing is a lock file. */
static bool is_safe_to_share(pb_traced_command traced, const pb_traced_file *file) {
    struct stat status;
    return strstr(file->path, "/__pycache__/") ||
           fnmatch("*/interpreter-v*/*.msgpack", file->path, 0) == 0 ||
           (!traced.arm && is_in_tool_cache(traced.build, file->path)) ||
           (file->flags & PB_ACCESS_WRITE && stat(file->path, &status) == 0 && !status.st_size);
}

/* Fails if `file` was written by another arm or another build. If an earlier run of the same arm
 * wrote it, appends it to `state_files`. */
static bool check_shared_file(pb_traced_command traced, const pb_traced_file *file,
                              pb_strings *state_files, pb_error *error) {
    bool is_own;
    const pb_activity_interval *writer =
        pb_is_dependency(file) ? find_last_writer(traced, file, &is_own) : nullptr;
    const pb_activity_interval *current =
        &traced.isolation->intervals.items[traced.isolation->intervals.count - 1];
    if (!writer || writer == current || is_safe_to_share(traced, file))
        return true;
    pb_pool *pool = traced.isolation->view->pool;
    if (is_own && !writer->build && state_files->count < MAX_STATE_FILES)
        pb_push(pool, *state_files, pb_insert_placeholders(pool, file->path));
    const pb_entry *installed = pb_binary_search(traced.build->installed, file->path);
    if (is_own ||
        (installed && (!installed->text ||
                       pb_strings_equal(installed->text, pb_hash_traced_file(traced, file->path)))))
        return true;
    if (writer->build)
        return pb_fail_invalid_input(
            error,
            "%s used %s, which the build of %s wrote. Have the build put its products "
            "inside the project, as with a prefix of ./install, and run them from there",
            get_subject(traced), file->path, writer->arm);
    return pb_fail_invalid_input(
        error,
        "it used %s, which a run of %s left. Keep that file in $TMPDIR, or remove it "
        "with --before; if it is made only once, run the program once first",
        file->path, writer->arm);
}

/* These clients delegate their work to a server, which runs outside the mount namespace and so
 * sees the working tree. */
static bool check_not_server_client(pb_traced_command traced, const pb_traced_file *file,
                                    pb_error *error) {
    pb_strings clients =
        PB_STRINGS("docker", "podman-remote", "srun", "sbatch", "bazel", "bazelisk", "buck2",
                   "sccache", "gradle", "gradlew", "systemd-run");
    bool was_executed = file->flags & PB_ACCESS_EXECUTE && !(file->flags & PB_ACCESS_MISSING);
    if (!was_executed || !traced.isolation->view->mounts_over_root ||
        !traced.isolation->changed_sources.count ||
        !pb_lookup(clients, pb_get_file_name(file->path)))
        return true;
    return pb_fail_invalid_input(
        error,
        "%s ran %s, whose server would see your working tree for every arm; give "
        "--no-namespace, so that each arm has a path of its own",
        get_subject(traced), file->path);
}

static bool check_traced_files(pb_traced_command traced, pb_strings *state_files, pb_error *error) {
    PB_EACH (file, traced.files) {
        const char *name;
        pb_file_owner owner = pb_get_file_owner(traced, file->path, &name);
        if (!check_not_server_client(traced, file, error))
            return false;
        if (owner == PB_OWNER_ARM || owner == PB_OWNER_HARNESS)
            continue;
        if (pb_was_read(file) && pb_is_below_any(file->path, traced.isolation->changed_non_sources))
            return pb_fail_invalid_input(
                error,
                "%s used %s, which differs between the revisions and is not among the "
                "sources; run from a directory that holds it, and leave it in --source",
                get_subject(traced), file->path);
        if (owner == PB_OWNER_WORKING_TREE && pb_was_read(file) &&
            !check_working_tree_read(traced, file, name, error))
            return false;
        if (!check_shared_file(traced, file, state_files, error))
            return false;
    }
    return true;
}

bool pb_check_blocked_writes(pb_traced_command traced, pb_error *error) {
    PB_EACH (file, traced.files)
        if (file->flags & PB_ACCESS_BLOCKED)
            return pb_fail_invalid_input(
                error,
                "%s was stopped before it could change %s, since without mounts no "
                "arm has a private layer over that directory; allow mounts, or have "
                "it write inside the project, as pip install --target does",
                get_subject(traced), file->path);
    return true;
}

typedef struct {
    pb_pool *pool;
    const char *shared_path;
    pb_entries *installed;
} layer_listing;

static bool add_layer_file(void *context, [[maybe_unused]] const char *path, const char *name,
                           [[maybe_unused]] const struct stat *status,
                           [[maybe_unused]] pb_error *error) {
    const layer_listing *listing = context;
    pb_push(listing->pool, *listing->installed,
            {.name = pb_join_path(listing->pool, listing->shared_path, name)});
    return true;
}

bool pb_check_build(pb_traced_command traced, pb_build *build, pb_error *error) {
    pb_pool *pool = traced.isolation->view->pool;
    PB_EACH (file, traced.files) {
        const char *name;
        pb_file_owner owner = pb_get_file_owner(traced, file->path, &name);
        const char *path = owner == PB_OWNER_ARM
                               ? pb_join_path(pool, traced.location->directory, name)
                               : file->path;
        if (!(file->flags & PB_ACCESS_WRITE) || owner == PB_OWNER_HARNESS ||
            !pb_path_exists(path) || pb_find_shared_directory(traced.isolation->view, path))
            continue;
        if (owner != PB_OWNER_ARM)
            pb_push(pool, build->installed, {path, pb_hash_traced_file(traced, path)});
        else if (pb_is_binary(path) || access(path, X_OK) == 0)
            pb_push(pool, build->products, name);
    }
    PB_EACH (shared, traced.isolation->view->shared_directories)
        if (shared->has_overlay &&
            !pb_walk_directory(
                pb_get_build_layer_files(pool, traced.location, shared), add_layer_file,
                &(layer_listing){
                    .pool = pool, .shared_path = shared->path, .installed = &build->installed},
                error))
            return false;
    pb_sort_unique(build->installed);
    pb_sort_unique(build->products);
    return check_traced_files(traced, &(pb_strings){0}, error) &&
           pb_check_lfs_pointers(traced, error);
}

bool pb_check_run(pb_traced_command traced, pb_inspection *inspection, pb_error *error) {
    if (!check_traced_files(traced, &inspection->persistent_files, error) ||
        !pb_check_lfs_pointers(traced, error) || !pb_check_stale_code(traced, error) ||
        !pb_check_requirements(traced, error))
        return false;
    inspection->loaded_files = pb_list_loaded_files(traced);
    return pb_watch_used_files(traced, inspection, error);
}
