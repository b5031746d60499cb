/* Files that an arm needed and its copy lacks: ignored files and modules, and Git LFS objects. */
#include "harness/base/paths.h"
#include "harness/workspace/git.h"
#include "harness/workspace/isolation.h"

#include <string.h>

#define LFS_POINTER_START "version https://git-lfs.github.com/spec/v1\n"
#define MODULE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."
/* The limit that the LFS specification sets for a pointer file. */
static constexpr size_t MAX_LFS_POINTER_BYTES = 1024;

static bool is_lfs_pointer(const char *path) {
    pb_error ignored;
    PB_AUTO_BYTES text = {0};
    return pb_read_file(path, MAX_LFS_POINTER_BYTES, &text, &ignored) &&
           pb_starts_with(text.data, LFS_POINTER_START);
}

/* A build may read every file, as git status does, so for a build only the files that differ
 * between the snapshots are checked. */
bool pb_check_lfs_pointers(pb_traced_command traced, pb_error *error) {
    const pb_view *view = traced.isolation->view;
    PB_EACH (file, traced.files) {
        const char *name = nullptr;
        bool is_own = pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM;
        if (!pb_was_read(file) || !(is_own || pb_find_containing_input(&view->inputs, file->path)))
            continue;
        if (!traced.arm && !(is_own && pb_binary_search(traced.isolation->changed_sources, name)))
            continue;
        const char *path = is_own && view->has_snapshots
                               ? pb_join_path(view->pool, traced.location->directory, name)
                               : file->path;
        if (is_lfs_pointer(path))
            return pb_fail_invalid_input(
                error,
                "%s read %s, which is a Git LFS pointer instead of its data; run git "
                "lfs install and git lfs fetch --all, and unset GIT_LFS_SKIP_SMUDGE",
                traced.arm ? "it" : "its build", is_own ? name : path);
    }
    return true;
}

static bool is_omitted_from_snapshot(pb_traced_command traced, const char *name) {
    const pb_view *view = traced.isolation->view;
    const char *path = pb_join_path(view->pool, view->root, name);
    return !strstr(name, "__pycache__/") && !pb_get_relative_path(name, ".git") &&
           !pb_binary_search(traced.isolation->changed_sources, name) && pb_path_exists(path) &&
           !pb_is_directory(path) && !pb_is_exposed(traced.location, name) &&
           !pb_path_exists(pb_join_path(view->pool, traced.location->directory, name));
}

static const char *find_opened_file(pb_traced_command traced) {
    PB_EACH (file, traced.files) {
        const char *name;
        if ((file->flags & (PB_ACCESS_MISSING | PB_ACCESS_WRITE)) == PB_ACCESS_MISSING &&
            pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM &&
            is_omitted_from_snapshot(traced, name))
            return name;
    }
    return nullptr;
}

/* Returns the path, without a suffix, of the module that an ImportError in `log` names. */
static const char *find_module_path(pb_pool *pool, const char *log) {
    pb_strings phrases = PB_STRINGS("No module named '", "cannot import name '");
    PB_EACH (phrase, phrases) {
        const char *start = strstr(log, *phrase);
        if (!start)
            continue;
        start += strlen(*phrase);
        const char *name =
            pb_pool_sprintf(pool, "%.*s", (int)strspn(start, MODULE_CHARACTERS), start);
        return pb_join_strings(pool, pb_split_string(pool, name, "."), "/");
    }
    return nullptr;
}

/* Python finds a module by listing directories, so the trace lacks the missing file's name. */
static const char *find_imported_file(pb_traced_command traced, const char *log) {
    pb_pool *pool = traced.isolation->view->pool;
    const char *module = find_module_path(pool, log);
    pb_strings names = {0};
    pb_error ignored;
    if (module)
        (void)pb_git_capture_list(
            pb_make_git(traced.isolation->view->system, pool, traced.isolation->view->root),
            PB_STRINGS("ls-files", "-z", "--others", "--",
                       pb_pool_sprintf(pool, ":(glob)**/%s.py", module),
                       pb_pool_sprintf(pool, ":(glob)**/%s.*so", module),
                       pb_pool_sprintf(pool, ":(glob)**/%s/__init__.py", module)),
            &names, &ignored);
    PB_EACH (name, names)
        if (!strstr(*name, "-packages/") && is_omitted_from_snapshot(traced, *name))
            return *name;
    return nullptr;
}

void pb_add_missing_file_hint(pb_traced_command traced, pb_error *error) {
    pb_error pointer_error;
    if (!traced.isolation->view->has_snapshots)
        return;
    if (!pb_check_lfs_pointers(traced, &pointer_error)) {
        pb_error_add_private(error, "\nThe cause may be that %s.", pointer_error.text);
        return;
    }
    const char *name = find_imported_file(traced, error->private_text);
    name = name ? name : find_opened_file(traced);
    if (name)
        pb_error_add_private(
            error,
            "\nIt looked for %s, which is in your directory but not in the snapshot. If it "
            "needs that, name it with --input, or have --build make it.",
            name);
}
