#include "harness/workspace/selection.h"

#include "harness/archive/bag.h"
#include "harness/archive/staging_archive.h"
#include "harness/base/paths.h"

#include <fnmatch.h>
#include <string.h>

static const char *strip_dot_prefix(const char *path) {
    while (pb_starts_with(path, "./"))
        path += 2;
    return path;
}

static bool is_catch_all_pattern(const char *pattern) {
    return !pattern[strspn(pattern, "./*")];
}

bool pb_matches_source_pattern(const char *pattern, const char *name) {
    pattern = strip_dot_prefix(pattern);
    size_t length = strlen(pattern) - pb_ends_with(pattern, "/");
    return !length || pb_strings_equal(pattern, ".") ||
           (strncmp(name, pattern, length) == 0 && (!name[length] || name[length] == '/')) ||
           fnmatch(pattern, name, FNM_LEADING_DIR) == 0;
}

/* Python validates bytecode by the time and size of its source, which a copy does not preserve,
 * so __pycache__ is never selected. */
bool pb_is_selected(const void *context, const char *name) {
    const pb_selection *selection = context;
    if (pb_is_below_any(name, selection->excluded) || strstr(name, "__pycache__/"))
        return false;
    PB_EACH (pattern, selection->patterns)
        if (pb_matches_source_pattern(*pattern, name))
            return true;
    return false;
}

bool pb_is_environment(const char *directory) {
    PB_AUTO char *venv_config = pb_heap_join_path(directory, "pyvenv.cfg");
    PB_AUTO char *conda_metadata = pb_heap_join_path(directory, "conda-meta");
    return pb_path_exists(venv_config) || pb_is_directory(conda_metadata);
}

static bool is_non_source_directory(pb_pool *pool, const char *directory) {
    return pb_is_environment(directory) || *pb_read_root_digest(directory).hex ||
           pb_load_failure(pool, directory, &(pb_failure){0}) ||
           fnmatch("*." PB_INCOMPLETE_SUFFIX "-????????T*", pb_get_file_name(directory), 0) == 0;
}

pb_strings pb_list_non_source_directories(const pb_file_listing *listing) {
    pb_pool *pool = listing->pool;
    /* An archive is recognized by any of several files, since a .gitignore may hide some. */
    pb_strings markers =
        PB_STRINGS("/" PB_BAG_DECLARATION, "/" PB_PROTOCOL_FILE, "/" PB_FAILURE_FILE,
                   "/" PB_INCOMPLETE_FILE, "/pyvenv.cfg", "/conda-meta/history");
    pb_strings directories = {0};
    PB_EACH (file, listing->files)
        PB_EACH (marker, markers) {
            if (!pb_ends_with(file->name, *marker))
                continue;
            size_t marker_length = strlen(*marker);
            if (is_non_source_directory(
                    pool, pb_pool_sprintf(pool, "%.*s", (int)(strlen(file->path) - marker_length),
                                          file->path)))
                pb_push(pool, directories,
                        pb_pool_sprintf(pool, "%.*s", (int)(strlen(file->name) - marker_length),
                                        file->name));
        }
    return directories;
}

static size_t count_hidden_components(const char *path) {
    size_t count = 0;
    for (const char *cursor = path; *cursor; cursor++)
        count += *cursor == '.' && (cursor == path || cursor[-1] == '/') && cursor[1] &&
                 cursor[1] != '/';
    return count;
}

typedef struct {
    bool is_named;                /* a pattern other than a catch-all, such as ".", matches it */
    bool names_hidden_components; /* one of those has at least as many dot-components */
    bool is_exact;
} pattern_match;

static pattern_match match_patterns(const pb_selection *selection, const char *name) {
    pattern_match match = {.is_named = false};
    PB_EACH (pattern, selection->patterns) {
        bool matches = !is_catch_all_pattern(*pattern) && pb_matches_source_pattern(*pattern, name);
        match.is_named |= matches;
        match.names_hidden_components |=
            matches && count_hidden_components(*pattern) >= count_hidden_components(name);
        match.is_exact |= pb_strings_equal(strip_dot_prefix(*pattern), name);
    }
    return match;
}

/* Returns true if only the owner can read the file, unless the umask makes every file so. */
static bool is_private(const struct stat *status) {
    const mode_t others = S_IRGRP | S_IROTH;
    mode_t mask = umask(0);
    umask(mask);
    return !(status->st_mode & others) && (mask & others) != others;
}

static bool is_packed_archive(const pb_listed_file *file) {
    return fnmatch("*.@(tar.gz|tgz|zip)?(." PB_REPLACED_SUFFIX "-*)", file->name, FNM_EXTMATCH) ==
               0 &&
           *pb_read_root_digest(file->path).hex;
}

pb_source_policy pb_classify_source(const pb_selection *selection,
                                    pb_strings non_source_directories, const pb_listed_file *file,
                                    const struct stat *status) {
    pattern_match match = match_patterns(selection, file->name);
    if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode))
        return PB_SOURCE_EXCLUDED;
    if (match.is_exact)
        return PB_SOURCE_ARCHIVED;
    if (pb_is_below_any(file->name, non_source_directories) || is_packed_archive(file))
        return PB_SOURCE_EXCLUDED;
    if (file->is_tracked) {
        /* A file from a commit has no mode of its own, so the working tree's decides. */
        PB_AUTO char *working_path = pb_heap_join_path(selection->root, file->name);
        struct stat working_status;
        bool is_owner_only =
            stat(working_path, &working_status) == 0 && is_private(&working_status);
        return is_owner_only || file->is_filtered || file->has_hidden_changes ? PB_SOURCE_WITHHELD
                                                                              : PB_SOURCE_ARCHIVED;
    }
    if (is_private(status) ||
        (count_hidden_components(file->name) && !match.names_hidden_components))
        return PB_SOURCE_EXCLUDED;
    return match.is_named && !file->is_filtered ? PB_SOURCE_ARCHIVED : PB_SOURCE_WITHHELD;
}
