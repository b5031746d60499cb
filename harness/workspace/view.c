#include "harness/workspace/view.h"

#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/workspace/exposed_paths.h"
#include "harness/workspace/layers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROJECT_ALIAS "project"

/* Mounting over a home directory would hide every tool and setting in it. */
static bool contains_home_directory(pb_pool *pool, const char *root) {
    const char *home_variable = getenv("HOME");
    const char *home =
        home_variable ? pb_pool_adopt(pool, realpath(home_variable, nullptr)) : nullptr;
    return pb_strings_equal(root, "/") || (home && pb_get_relative_path(home, root));
}

pb_view pb_open_view(pb_system *system, pb_pool *pool, const char *root, const char *scratch,
                     bool has_snapshots, bool may_mount) {
    bool has_mounts = may_mount && pb_can_mount(system);
    const char *copy_directory = has_mounts ? nullptr : pb_join_path(pool, scratch, "inputs");
    return (pb_view){.pool = pool,
                     .system = system,
                     .root = root,
                     .scratch = scratch,
                     .has_snapshots = has_snapshots,
                     .has_mounts = has_mounts,
                     .mounts_over_root =
                         has_snapshots && has_mounts && !contains_home_directory(pool, root),
                     .inputs = {.pool = pool, .copy_directory = copy_directory}};
}

static const char *bind_mount(pb_view *view, const char *directory, const char *name, bool writable,
                              pb_error *error) {
    const pb_mount *existing = pb_lookup(view->bind_mounts, directory);
    if (existing)
        return existing->target;
    const char *target = pb_join_path(view->pool, view->scratch, name);
    pb_push(view->pool, view->bind_mounts,
            {.source = directory, .target = target, .is_writable = writable});
    return pb_make_directory(target, error) ? target : nullptr;
}

const char *pb_bind_mount_directory(pb_view *view, const char *directory, pb_error *error) {
    if (!view->mounts_over_root)
        return directory;
    const char *name = pb_pool_sprintf(view->pool, "mount-%zu", view->bind_mounts.count);
    return bind_mount(view, directory, name, false, error);
}

const char *pb_bind_mount_path(pb_view *view, const char *path, pb_error *error) {
    const char *real_path = pb_get_real_path(view->pool, path);
    const char *relative_path = pb_get_relative_path(real_path, view->root);
    if (!view->has_snapshots)
        return path;
    /* `path` may leave the project through a symbolic link that is not in the snapshot. */
    if (!relative_path)
        return pb_get_relative_path(path, view->root) ? real_path : path;
    const char *alias = pb_join_path(view->pool, view->scratch, PROJECT_ALIAS);
    bool ok = view->mounts_over_root
                  ? bind_mount(view, view->root, PROJECT_ALIAS, true, error) != nullptr
                  : pb_path_exists(alias) || pb_make_link(view->root, alias, error);
    return ok ? pb_join_path(view->pool, alias, relative_path) : nullptr;
}

bool pb_is_exposed(const pb_workspace_directory *location, const char *name) {
    PB_EACH (exposed, location->exposed_paths)
        if (pb_get_relative_path(name, exposed->name))
            return true;
    return false;
}

/* Translates a path under the overmounted root to the file in `location`. Others are unchanged. */
static const char *map_to_workspace(pb_pool *pool, const pb_view *view,
                                    const pb_workspace_directory *location, const char *path) {
    const char *name = pb_get_relative_path(path, view->root);
    bool is_own = view->mounts_over_root && name && !pb_is_exposed(location, name) &&
                  !pb_get_relative_path(path, view->scratch);
    return is_own ? pb_join_path(pool, location->directory, name) : path;
}

static const char *resolve_links(pb_pool *pool, const pb_view *view,
                                 const pb_workspace_directory *location, const char *path) {
    return pb_get_real_path(pool,
                            pb_resolve_layers(pool, view, location, pb_get_real_path(pool, path)));
}

const char *pb_resolve_view_path(pb_pool *pool, const pb_view *view,
                                 const pb_workspace_directory *location, const char *path) {
    bool runs_in_copy = view->has_snapshots && !view->mounts_over_root;
    path = pb_resolve_path(pool, runs_in_copy ? location->directory : view->root, path);
    const char *aliased =
        pb_get_relative_path(path, pb_join_path(pool, view->scratch, PROJECT_ALIAS));
    if (aliased)
        return pb_join_path(pool, view->root, aliased);
    if (!view->mounts_over_root)
        return view->has_snapshots && view->has_mounts ? resolve_links(pool, view, location, path)
                                                       : path;
    /* A link may lead into the project from anywhere. */
    return map_to_workspace(
        pool, view, location,
        resolve_links(pool, view, location, map_to_workspace(pool, view, location, path)));
}

/* Replaces the project root in `text` with the directory of `location`, wherever it is a whole
 * path or a path prefix. Paths in the scratch directory, which may be inside the root, are kept.
 * Returns `text` itself if nothing is replaced. */
static const char *replace_root(const pb_view *view, const pb_workspace_directory *location,
                                const char *text) {
    size_t length = strlen(view->root);
    for (const char *match = text; (match = strstr(match, view->root)); match += length) {
        bool is_whole_component = !match[length] || strchr("/: '\"", match[length]);
        if (is_whole_component && !pb_starts_with(match, view->scratch))
            return pb_pool_sprintf(view->pool, "%.*s%s%s", (int)(match - text), text,
                                   location->directory,
                                   replace_root(view, location, match + length));
    }
    return text;
}

static void redirect_command(pb_view *view, const pb_workspace_directory *location,
                             pb_entries variables, pb_command *command) {
    pb_strings arguments = {0};
    PB_EACH (argument, command->arguments)
        pb_push(view->pool, arguments, replace_root(view, location, *argument));
    command->arguments = arguments;
    PB_EACH (variable, variables) {
        const char *text = replace_root(view, location, variable->text);
        if (text != variable->text)
            pb_push(view->pool, command->environment, {variable->name, text});
    }
}

static pb_entries list_effective_variables(pb_pool *pool, pb_entries changes) {
    pb_entries all = {0};
    for (char **entry = environ; *entry; entry++)
        pb_push(pool, all,
                {.name = pb_pool_sprintf(pool, "%.*s", (int)strcspn(*entry, "="), *entry)});
    pb_extend(pool, all, changes);
    pb_sort_unique(all);
    pb_entries defined = {0};
    PB_EACH (variable, all) {
        variable->text = pb_get_variable(changes, variable->name);
        if (variable->text && !pb_lookup(PB_STRINGS("PWD", "OLDPWD", "_"), variable->name))
            pb_push(pool, defined, *variable);
    }
    return defined;
}

/* The mounts that all arms share come first, since the launcher keeps a common prefix mounted. */
static bool list_mounts(const pb_view *view, const pb_workspace_directory *location,
                        const char *run_layers, pb_mounts *mounts, pb_error *error) {
    pb_pool *pool = view->pool;
    *mounts = (pb_mounts){0};
    PB_EACH (input, view->inputs.all)
        pb_push(pool, *mounts, {.source = input->path, .target = input->path});
    pb_extend(pool, *mounts, view->bind_mounts);
    if (!pb_add_layer_mounts(view, location, run_layers, mounts, error))
        return false;
    if (!view->mounts_over_root)
        return true;
    PB_EACH (exposed, location->exposed_paths)
        pb_push(pool, *mounts,
                {.source = pb_join_path(pool, view->root, exposed->name),
                 .target = pb_join_path(pool, location->directory, exposed->name),
                 .is_writable = exposed->is_writable});
    pb_push(pool, *mounts,
            {.source = location->directory, .target = view->root, .is_writable = true});
    return true;
}

const char *pb_find_program_in_view(const pb_view *view, const pb_workspace_directory *location,
                                    const pb_command *command, size_t index) {
    const char *name = command->arguments.items[index];
    const char *search_path = pb_get_variable(command->environment, "PATH");
    for (size_t i = 1; i < index; i++)
        if (pb_starts_with(command->arguments.items[i], "PATH="))
            search_path = command->arguments.items[i] + strlen("PATH=");
    pb_strings candidates =
        strchr(name, '/') ? PB_STRINGS(name) : pb_list_program_paths(view->pool, name, search_path);
    PB_EACH (path, candidates)
        if (pb_is_executable_file(pb_resolve_view_path(view->pool, view, location, *path)))
            return *path;
    return nullptr;
}

bool pb_enter_view(pb_view *view, pb_workspace_directory *location, const char *run_layers,
                   pb_command *command, pb_error *error) {
    pb_pool *pool = view->pool;
    command->directory =
        view->has_snapshots && !view->mounts_over_root ? location->directory : view->root;
    if (view->has_snapshots) {
        pb_unset_git_variables(pool, &command->environment);
        pb_entries variables = list_effective_variables(pool, command->environment);
        bool is_dedicated_root = !contains_home_directory(pool, view->root);
        if (!pb_expose_inputs(view, location, error) ||
            !pb_expose_environment(view, location, command->arguments,
                                   is_dedicated_root ? variables : (pb_entries){0}, !run_layers,
                                   error))
            return false;
        if (!view->has_mounts)
            pb_push(pool, command->environment,
                    {PB_ENV_PROTECTED, pb_list_protected_directories(view)});
        if (!view->mounts_over_root && is_dedicated_root)
            redirect_command(view, location, variables, command);
    }
    pb_push(pool, command->environment, {"PWD", command->directory});
    if (view->has_mounts && !list_mounts(view, location, run_layers, &command->mounts, error))
        return false;
    const char *name = *command->arguments.items;
    command->program =
        strchr(name, '/') ? name : pb_find_program_in_view(view, location, command, 0);
    return command->program ||
           pb_fail_invalid_input(error, "cannot run %s: there is no such program on the PATH",
                                 name);
}
