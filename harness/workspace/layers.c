#include "harness/workspace/layers.h"

#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"
#include "harness/workspace/selection.h"

#include <string.h>
#include <unistd.h>

static constexpr int LAYER_NAME_DIGITS = 16;

/* Prints the directories that `pip install` and `pip install --user` write to. */
#define INSTALL_DIRECTORIES_SCRIPT                                                                 \
    "import site, sysconfig\n"                                                                     \
    "print(*map(sysconfig.get_path, ('purelib', 'platlib', 'scripts')), site.USER_SITE, "          \
    "sep='\\n')"

const pb_shared_directory *pb_find_shared_directory(const pb_view *view, const char *path) {
    PB_EACH (shared, view->shared_directories)
        if (pb_get_relative_path(path, shared->path))
            return shared;
    return nullptr;
}

/* The name depends only on `path`, since a bisection reuses a build's layers in later views. */
static const char *get_layer_path(pb_pool *pool, const char *layers, const char *path) {
    return pb_pool_sprintf(pool, "%s/%.*s", layers, LAYER_NAME_DIGITS,
                           pb_compute_sha256(path, strlen(path)).hex);
}

/* The kernel refuses an overlay if TMPDIR is itself on one, among other cases. */
static bool can_overlay(const pb_view *view, const char *path) {
    pb_error ignored;
    const char *layer =
        get_layer_path(view->pool, pb_join_path(view->pool, view->scratch, "layer-trials"), path);
    return pb_create_layer(layer, &ignored) &&
           pb_try_mount(view->system,
                        (pb_mount){.source = path, .target = path, .upper_layer = layer});
}

void pb_add_shared_directory(pb_view *view, const char *path) {
    /* A layer cannot lie inside the directory that it covers. */
    if (!pb_is_directory(path) || pb_find_shared_directory(view, path) ||
        pb_get_relative_path(view->scratch, path))
        return;
    /* Remove the shared directories that are inside the new one. */
    size_t kept_count = 0;
    PB_EACH (shared, view->shared_directories)
        if (!pb_get_relative_path(shared->path, path))
            view->shared_directories.items[kept_count++] = *shared;
    view->shared_directories.count = kept_count;
    pb_push(view->pool, view->shared_directories,
            {.path = path, .has_overlay = view->has_mounts && can_overlay(view, path)});
}

static void add_if_writable(pb_view *view, const char *path) {
    const char *real_path = pb_get_real_path(view->pool, path);
    if (!pb_get_relative_path(real_path, view->root) &&
        !pb_get_relative_path(view->root, real_path) && access(real_path, W_OK) == 0)
        pb_add_shared_directory(view, real_path);
}

static void add_enclosing_environment(pb_view *view, const char *path) {
    for (path = pb_resolve_path(view->pool, view->root, path); !pb_strings_equal(path, "/");
         path = pb_resolve_path(view->pool, path, ".."))
        if (pb_is_environment(path)) {
            add_if_writable(view, path);
            return;
        }
}

static void add_install_directories(pb_view *view, const pb_command *build) {
    pb_strings candidates =
        pb_list_program_paths(view->pool, "python3", pb_get_variable(build->environment, "PATH"));
    PB_EACH (python, candidates) {
        if (!pb_is_executable_file(*python))
            continue;
        pb_error ignored;
        pb_command query = {.arguments =
                                PB_STRINGS(*python, "-E", "-c", INSTALL_DIRECTORIES_SCRIPT),
                            .directory = view->scratch};
        pb_strings directories = pb_split_string(
            view->pool, pb_capture_output(view->system, view->pool, query, &ignored), "\n");
        PB_EACH (directory, directories)
            if (**directory == '/')
                add_if_writable(view, *directory);
        return;
    }
}

static void add_environments_in_text(pb_view *view, const char *text, const char *separators) {
    pb_strings paths = pb_split_string(view->pool, text, separators);
    PB_EACH (path, paths)
        if (pb_starts_with(*path, "~/"))
            add_enclosing_environment(view, pb_get_absolute_path(view->pool, *path));
        else if (strchr(*path, '/'))
            add_enclosing_environment(view, *path);
}

void pb_add_external_environments(pb_view *view, const pb_command *build) {
    pb_strings names = PB_STRINGS("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT");
    PB_EACH (name, names)
        add_environments_in_text(view, pb_get_variable(build->environment, *name), ":");
    add_environments_in_text(view, pb_join_strings(view->pool, build->arguments, " "), " =;&'\"");
    add_install_directories(view, build);
}

const char *pb_get_build_layer_files(pb_pool *pool, const pb_workspace_directory *location,
                                     const pb_shared_directory *shared) {
    return pb_join_path(pool, get_layer_path(pool, location->build_layers, shared->path),
                        PB_LAYER_FILES);
}

const char *pb_resolve_layers(pb_pool *pool, const pb_view *view,
                              const pb_workspace_directory *location, const char *path) {
    const pb_shared_directory *shared = pb_find_shared_directory(view, path);
    if (!shared || !shared->has_overlay)
        return path;
    const char *layer_path = pb_join_path(pool, pb_get_build_layer_files(pool, location, shared),
                                          pb_get_relative_path(path, shared->path));
    return pb_path_exists(layer_path) ? layer_path : path;
}

bool pb_add_layer_mounts(const pb_view *view, const pb_workspace_directory *location,
                         const char *run_layers, pb_mounts *mounts, pb_error *error) {
    PB_EACH (shared, view->shared_directories) {
        pb_mount *mount =
            pb_push(view->pool, *mounts, {.source = shared->path, .target = shared->path});
        if (!shared->has_overlay)
            continue;
        const char *build_layer = get_layer_path(view->pool, location->build_layers, shared->path);
        mount->lower_layer = run_layers ? build_layer : nullptr;
        mount->upper_layer =
            run_layers ? get_layer_path(view->pool, run_layers, shared->path) : build_layer;
        if (!pb_create_layer(build_layer, error) || !pb_create_layer(mount->upper_layer, error))
            return false;
    }
    return true;
}

const char *pb_list_protected_directories(const pb_view *view) {
    pb_strings paths = {0};
    PB_EACH (shared, view->shared_directories)
        pb_push(view->pool, paths, shared->path);
    return pb_join_strings(view->pool, paths, "\n");
}
