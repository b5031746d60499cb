#include "harness/workspace/exposed_paths.h"

#include "harness/base/paths.h"
#include "harness/workspace/layers.h"

#include <string.h>

/* Exposes `source` as `name` in `location`: creates a mount point, or a symbolic link if the
 * root is not overmounted. Does nothing if `name` already exists there. */
static bool expose_path(pb_view *view, pb_workspace_directory *location, const char *name,
                        const char *source, bool writable, pb_error *error) {
    pb_pool *pool = view->pool;
    const char *path = pb_join_path(pool, location->directory, name);
    if (pb_is_exposed(location, name) || pb_path_exists(path))
        return true;
    pb_push(pool, location->exposed_paths, {.name = name, .is_writable = writable});
    if (!view->mounts_over_root)
        return pb_make_link(source, path, error);
    return pb_is_directory(source) ? pb_make_directory(path, error)
                                   : pb_write_file(path, "", 0, error);
}

static bool expose_input(pb_view *view, pb_workspace_directory *location, const char *input_path,
                         pb_error *error) {
    pb_pool *pool = view->pool;
    const char *path = pb_resolve_path(pool, view->root, input_path);
    const char *real_path = pb_get_real_path(pool, path);
    const char *name = pb_get_relative_path(path, view->root);
    const char *real_name = pb_get_relative_path(real_path, view->root);
    if (pb_get_relative_path(view->root, real_path))
        return pb_fail_invalid_input(
            error, "the input %s holds all of the sources, so no arm would have its own",
            input_path);
    if (!name && *input_path != '/' && !view->mounts_over_root)
        return pb_fail_invalid_input(error,
                                     "the input %s is outside the project directory; give its "
                                     "absolute path, in the command too",
                                     input_path);
    const pb_input *input = pb_find_containing_input(&view->inputs, real_path);
    const char *source =
        input && input->copy_path ? pb_get_input_copy_path(pool, input, real_path) : real_path;
    if (real_name && !expose_path(view, location, real_name, source, false, error))
        return false;
    if (!name)
        return true;
    const char *link_path = pb_join_path(pool, location->directory, name);
    return pb_path_exists(link_path) || pb_is_exposed(location, name) ||
           pb_make_link(source, link_path, error);
}

bool pb_expose_inputs(pb_view *view, pb_workspace_directory *location, pb_error *error) {
    PB_EACH (input_path, view->input_paths)
        if (!expose_input(view, location, *input_path, error))
            return false;
    return true;
}

static bool expose_if_exists(pb_view *view, pb_workspace_directory *location, const char *name,
                             bool writable, pb_error *error) {
    const char *path = pb_join_path(view->pool, view->root, name);
    struct stat status;
    return stat(path, &status) != 0 || expose_path(view, location, name, path, writable, error);
}

/* Exposes each Python environment, and optionally each dot-directory, that is `name` or one of
 * its ancestors. These hold tools or caches, so every arm sees them, under a private layer. */
static bool expose_shared_ancestors(pb_view *view, pb_workspace_directory *location,
                                    const char *name, bool include_dot_directories,
                                    pb_error *error) {
    pb_pool *pool = view->pool;
    bool is_dot_path =
        include_dot_directories && *name == '.' && !pb_get_relative_path(name, ".git");
    for (size_t end = 0; end < strlen(name);) {
        end += strcspn(name + end + 1, "/") + 1;
        const char *part = pb_pool_sprintf(pool, "%.*s", (int)end, name);
        const char *path = pb_join_path(pool, view->root, part);
        if (!(is_dot_path && pb_is_directory(path)) && !pb_is_environment(path))
            continue;
        if (!expose_if_exists(view, location, part, true, error))
            return false;
        if (pb_is_exposed(location, part))
            pb_add_shared_directory(view, pb_get_real_path(pool, path));
    }
    return true;
}

/* Exposes the project paths in the value of `variable`. A build sees only shared directories and
 * tool locations, since any other path may be one that it is about to create. */
static bool expose_variable_paths(pb_view *view, pb_workspace_directory *location,
                                  const pb_entry *variable, bool is_build, pb_error *error) {
    bool is_tool = pb_lookup(PB_STRINGS("CC", "CXX", "NVCC", "CUDACXX", "CUDA_HOME", "CUDA_PATH",
                                        "JAVA_HOME", "VCPKG_ROOT"),
                             variable->name);
    pb_strings parts = pb_split_string(view->pool, variable->text, ":;");
    PB_EACH (part, parts) {
        if (**part != '/')
            continue;
        const char *name =
            pb_get_relative_path(pb_resolve_path(view->pool, "/", *part), view->root);
        if (!name)
            continue;
        if (!expose_shared_ancestors(view, location, name, true, error))
            return false;
        if ((is_tool || !is_build) && !expose_if_exists(view, location, name, false, error))
            return false;
    }
    return true;
}

static bool expose_python_environments(pb_view *view, pb_workspace_directory *location,
                                       pb_strings arguments, pb_error *error) {
    pb_pool *pool = view->pool;
    pb_strings names = pb_list_directory(pool, view->root);
    PB_EACH (argument, arguments) {
        pb_strings parts = pb_split_string(pool, *argument, " =");
        pb_extend(pool, names, parts);
    }
    PB_EACH (candidate, names) {
        const char *name =
            pb_get_relative_path(pb_resolve_path(pool, view->root, *candidate), view->root);
        if (name && !expose_shared_ancestors(view, location, name, false, error))
            return false;
    }
    return true;
}

bool pb_expose_environment(pb_view *view, pb_workspace_directory *location, pb_strings arguments,
                           pb_entries variables, bool is_build, pb_error *error) {
    const char *scratch = pb_get_relative_path(view->scratch, view->root);
    if (scratch && view->mounts_over_root &&
        !expose_if_exists(view, location, scratch, true, error))
        return false;
    if (!expose_python_environments(view, location, arguments, error))
        return false;
    PB_EACH (variable, variables)
        if (!pb_get_relative_path(variable->text, view->scratch) &&
            !pb_get_relative_path(view->scratch, variable->text) &&
            !expose_variable_paths(view, location, variable, is_build, error))
            return false;
    return true;
}
