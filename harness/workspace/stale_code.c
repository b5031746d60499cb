/* Detects a run that misses the changes in its own snapshot without using another arm's files. */
#include "harness/workspace/isolation.h"

#include "harness/base/paths.h"
#include "harness/workspace/materialize.h"

#include <fnmatch.h>
#include <string.h>

#define COMPILED_SOURCE "*.@(c|cc|cpp|cxx|cu|h|hh|hpp|cuh|inl|hip|f|f90|rs|go|pyx|zig)"

/* Returns the sorted names of those of `files` that were read and belong to the arm. */
static pb_strings list_own_files_read(pb_traced_command traced, pb_traced_files files) {
    pb_strings names = {0};
    PB_EACH (file, files) {
        const char *name;
        if (pb_was_read(file) && pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM)
            pb_push(traced.isolation->view->pool, names, name);
    }
    pb_sort_unique(names);
    return names;
}

/* Returns the file name of `path`, without the version that follows ".so". */
static const char *get_unversioned_name(pb_pool *pool, const char *path) {
    const char *name = pb_get_file_name(path);
    const char *version = strstr(name, ".so.");
    return version ? pb_pool_sprintf(pool, "%.*s.so", (int)(version - name), name) : name;
}

/* Returns true if `path` is an installed copy of the source `name`: it has that name in a
 * package directory, or the contents of that source in any snapshot. */
static bool is_version_of(pb_traced_command traced, const char *path, const char *name) {
    const char *package = strstr(path, "-packages/");
    PB_AUTO char *rooted = pb_heap_sprintf("/%s", name);
    struct stat status;
    if (package && pb_ends_with(rooted, package + strlen("-packages")))
        return true;
    const char *digest =
        stat(path, &status) == 0 && status.st_size ? pb_hash_traced_file(traced, path) : nullptr;
    PB_EACH (snapshot, traced.isolation->snapshots) {
        const pb_source *source = pb_binary_search((*snapshot)->files, name);
        if (source && pb_strings_equal(source->digest, digest))
            return true;
    }
    return false;
}

/* Returns true if the external `file` was used instead of the arm's own file `name`. */
static bool is_substitute(pb_traced_command traced, const pb_traced_file *file, const char *name) {
    const pb_source *source = pb_binary_search(traced.build->snapshot->files, name);
    bool is_code = file->flags & PB_ACCESS_EXECUTE || strstr(pb_get_file_name(name), ".so");
    bool is_runnable =
        pb_binary_search(traced.build->products, name) || (source && source->is_executable);
    return (is_code && is_runnable) || (source && is_version_of(traced, file->path, name));
}

/* Returns the input that `path` is in, or whose copy it is in, or nullptr. */
static const pb_input *find_input(const pb_view *view, const char *path) {
    PB_EACH (input, view->inputs.all)
        if (pb_get_relative_path(path, input->path) ||
            (input->copy_path && pb_get_relative_path(path, input->copy_path)))
            return input;
    return nullptr;
}

static bool check_installed_copies(pb_traced_command traced, pb_strings read_names,
                                   pb_error *error) {
    pb_pool *pool = traced.isolation->view->pool;
    pb_strings read_stems = {0};
    PB_EACH (name, read_names)
        pb_push(pool, read_stems, get_unversioned_name(pool, *name));
    pb_sort_unique(read_stems);
    pb_strings names = {0};
    pb_extend(pool, names, traced.isolation->changed_sources);
    pb_extend(pool, names, traced.build->products);
    pb_entries unused = {0};
    PB_EACH (name, names)
        if (!pb_binary_search(read_names, *name) &&
            !(pb_binary_search(traced.build->products, *name) &&
              pb_binary_search(read_stems, get_unversioned_name(pool, *name))))
            pb_push(pool, unused, {get_unversioned_name(pool, *name), *name});
    PB_EACH (file, traced.files) {
        const char *ignored;
        pb_file_owner owner = pb_get_file_owner(traced, file->path, &ignored);
        if (!pb_was_read(file) || owner == PB_OWNER_ARM ||
            (owner == PB_OWNER_HARNESS && !find_input(traced.isolation->view, file->path)) ||
            pb_binary_search(traced.build->installed, file->path))
            continue;
        const char *stem = get_unversioned_name(pool, file->path);
        PB_EACH (own, unused)
            if (pb_strings_equal(own->name, stem) && is_substitute(traced, file, own->text))
                return pb_fail_invalid_input(
                    error,
                    "it used %s in place of its own %s, so the arms would run the same "
                    "code; uninstall that copy, install with pip install -e, or put "
                    "the project first on PATH, PYTHONPATH or LD_LIBRARY_PATH",
                    file->path, own->text);
    }
    return true;
}

/* Returns the name of a binary that the run used from the project or an input, that no build
 * made, and that is the same for all arms. Returns nullptr if there is none. */
static const char *find_prebuilt_binary(pb_traced_command traced) {
    const pb_view *view = traced.isolation->view;
    PB_EACH (file, traced.files) {
        const char *name;
        pb_file_owner owner = pb_get_file_owner(traced, file->path, &name);
        const pb_input *input = owner == PB_OWNER_HARNESS ? find_input(view, file->path) : nullptr;
        if (input && pb_was_read(file) && pb_is_binary(file->path))
            return pb_pool_sprintf(view->pool, "the input %s", pb_get_file_name(file->path));
        if (!pb_was_read(file) || owner == PB_OWNER_HARNESS || !name || strstr(name, "-packages/"))
            continue;
        const pb_source *source =
            owner == PB_OWNER_ARM ? pb_binary_search(traced.build->snapshot->files, name) : nullptr;
        const pb_exposed_path *exposed = nullptr;
        PB_EACH (candidate, traced.location->exposed_paths)
            if (pb_get_relative_path(name, candidate->name))
                exposed = candidate;
        bool differs_between_arms = source && source->is_tracked &&
                                    pb_binary_search(traced.isolation->changed_sources, name);
        bool is_prebuilt = !exposed || !exposed->is_writable;
        if (owner == PB_OWNER_ARM)
            is_prebuilt =
                source && !differs_between_arms && !pb_binary_search(traced.build->products, name);
        if (!is_prebuilt)
            continue;
        if (pb_is_binary(source ? pb_join_path(view->pool, traced.location->directory, name)
                                : file->path))
            return name;
    }
    return nullptr;
}

static bool check_changes_compiled(pb_traced_command traced, pb_strings read_names,
                                   pb_error *error) {
    const char *binary = find_prebuilt_binary(traced);
    pb_strings compiled_names = list_own_files_read(traced, traced.build->traced_files);
    PB_EACH (name, traced.isolation->changed_sources)
        if (binary && fnmatch(COMPILED_SOURCE, *name, FNM_EXTMATCH) == 0 &&
            pb_binary_search(traced.build->snapshot->files, *name) &&
            !pb_binary_search(read_names, *name) && !pb_binary_search(compiled_names, *name))
            return pb_fail_invalid_input(
                error,
                "%s differs between the arms, but nothing compiled it, and %s was "
                "built beforehand; give a --build that makes it, or leave %s out with "
                "--source",
                *name, binary, *name);
    return true;
}

static bool check_binary_not_omitted(pb_traced_command traced, const char *name, pb_error *error) {
    pb_pool *pool = traced.isolation->view->pool;
    if (pb_path_exists(pb_join_path(pool, traced.location->directory, name)) ||
        pb_binary_search(traced.isolation->changed_sources, name) ||
        !pb_is_binary(pb_join_path(pool, traced.isolation->view->root, name)))
        return true;
    return pb_fail_invalid_input(
        error,
        "%s is in your directory but not in its copy, so it may have fallen back on other "
        "code; give a --build that makes it, or name it with --input if all arms may share "
        "it",
        name);
}

/* Returns true if the arm's `package` has the extension module `file` under any ABI suffix. The
 * working tree may hold builds for several Python versions. */
static bool has_module(pb_traced_command traced, const char *package, const char *file) {
    pb_pool *pool = traced.isolation->view->pool;
    const char *pattern = pb_pool_sprintf(pool, "%.*s.*so", (int)strcspn(file, "."), file);
    pb_strings entries =
        pb_list_directory(pool, pb_join_path(pool, traced.location->directory, package));
    PB_EACH (entry, entries)
        if (fnmatch(pattern, *entry, 0) == 0)
            return true;
    return false;
}

/* Fails if the arm lacks a binary that the working tree has and that the run looked for, since a
 * program may silently fall back on other code. Python finds an extension module by listing its
 * package's directory, so every module of an imported package counts. */
static bool check_extensions(pb_traced_command traced, pb_strings read_names, pb_error *error) {
    pb_pool *pool = traced.isolation->view->pool;
    pb_strings names = {0};
    PB_EACH (file, traced.files) {
        const char *name;
        if ((file->flags & (PB_ACCESS_MISSING | PB_ACCESS_WRITE)) == PB_ACCESS_MISSING &&
            pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM)
            pb_push(pool, names, name);
    }
    PB_EACH (name, read_names) {
        if (!pb_strings_equal(pb_get_file_name(*name), "__init__.py"))
            continue;
        const char *package =
            pb_pool_sprintf(pool, "%.*s", (int)(pb_get_file_name(*name) - *name), *name);
        pb_strings entries =
            pb_list_directory(pool, pb_join_path(pool, traced.isolation->view->root, package));
        PB_EACH (entry, entries)
            if (pb_ends_with(*entry, ".so") && !has_module(traced, package, *entry))
                pb_push(pool, names, pb_pool_sprintf(pool, "%s%s", package, *entry));
    }
    PB_EACH (name, names)
        if (!check_binary_not_omitted(traced, *name, error))
            return false;
    return true;
}

bool pb_check_stale_code(pb_traced_command traced, pb_error *error) {
    if (!traced.isolation->changed_sources.count)
        return true;
    pb_strings read_names = list_own_files_read(traced, traced.files);
    if (!check_installed_copies(traced, read_names, error) ||
        !check_changes_compiled(traced, read_names, error) ||
        !check_extensions(traced, read_names, error))
        return false;
    bool uses_snapshot = read_names.count;
    PB_EACH (file, traced.files)
        uses_snapshot |= pb_binary_search(traced.build->installed, file->path) != nullptr;
    if (uses_snapshot || !traced.is_same_command)
        return true;
    return pb_fail_invalid_input(
        error,
        "it used no file of its own tree, so the change to %s is not measured; run the "
        "project's own program, as ./PROGRAM, and build it with --build",
        *traced.isolation->changed_sources.items);
}
