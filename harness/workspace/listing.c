#include "harness/workspace/listing.h"

#include "harness/base/paths.h"

#include <ctype.h>
#include <string.h>

#define SUBMODULE_MODE "160000 "

/* The root repository, a submodule, or an untracked repository inside one of those. */
typedef struct {
    pb_file_listing *listing;
    pb_git git;
    const char *prefix; /* its directory relative to the root: "" or ending in a slash */
} repository;

static const char *allocate_temporary_path(pb_file_listing *listing) {
    return pb_pool_sprintf(listing->pool, "%s/%d", listing->temporary_directory,
                           listing->temporary_count++);
}

/* In the output of git ls-files, a tab precedes the name. */
static const char *get_entry_name(const char *entry) {
    return entry + strcspn(entry, "\t") + 1;
}

/* `entry` is "MODE OBJECT STAGE\tNAME". */
static const char *get_entry_object(pb_pool *pool, const char *entry) {
    const char *object = strchr(entry, ' ') + 1;
    return pb_pool_sprintf(pool, "%.*s", (int)strcspn(object, " "), object);
}

static bool passes_filter(repository repo, const char *name) {
    PB_AUTO char *full_name = pb_heap_sprintf("%s%s", repo.prefix, name);
    return repo.listing->filter(repo.listing->context, full_name);
}

static repository get_root_repository(pb_file_listing *listing) {
    return (repository){.listing = listing,
                        .git = pb_make_git(listing->system, listing->pool, listing->root),
                        .prefix = ""};
}

static repository get_nested_repository(repository repo, const char *name) {
    pb_pool *pool = repo.listing->pool;
    return (repository){
        .listing = repo.listing,
        .git = pb_make_git(repo.git.system, pool, pb_resolve_path(pool, repo.git.directory, name)),
        .prefix =
            pb_pool_sprintf(pool, "%s%s%s", repo.prefix, name, pb_ends_with(name, "/") ? "" : "/")};
}

static bool is_checked_out(repository repo) {
    return pb_path_exists(pb_join_path(repo.listing->pool, repo.git.directory, ".git"));
}

/* git check-attr prints three fields for each file: its name, the attribute and the value. The
 * second "-z" below is a no-op that fills the position of "--cached". */
static bool add_tracked_files(repository repo, pb_strings names, const char *directory,
                              bool use_index, pb_error *error) {
    pb_file_listing *listing = repo.listing;
    pb_strings fields;
    if (!pb_git_set_input(&repo.git, names, allocate_temporary_path(listing), error) ||
        !pb_git_capture_list(
            repo.git,
            PB_STRINGS("check-attr", "-z", "--stdin", use_index ? "--cached" : "-z", "filter"),
            &fields, error))
        return false;
    for (size_t i = 0; i + 2 < fields.count; i += 3)
        pb_push(listing->pool, listing->files,
                {.name = pb_pool_sprintf(listing->pool, "%s%s", repo.prefix, fields.items[i]),
                 .path = pb_join_path(listing->pool, directory, fields.items[i]),
                 .is_tracked = true,
                 .is_filtered =
                     !pb_lookup(PB_STRINGS("unspecified", "unset", "lfs"), fields.items[i + 2])});
    return true;
}

static bool check_out_files(repository repo, pb_strings names, const char *output_prefix,
                            const char *setting, pb_error *error) {
    if (!names.count)
        return true;
    return pb_git_set_input(&repo.git, names, allocate_temporary_path(repo.listing), error) &&
           pb_git_capture_output(repo.git,
                                 PB_STRINGS("-c", setting, "checkout-index", "--force", "-z",
                                            "--stdin", "--prefix", output_prefix),
                                 error);
}

/* With core.autocrlf, a file that was created locally keeps LF endings until git checks it out
 * again. Its earlier version must have LF too, or the two would differ in every line, and a script
 * would not run. */
static bool match_line_endings(repository repo, const char *output_prefix, pb_error *error) {
    const char *autocrlf = pb_git_capture_output(
        repo.git, PB_STRINGS("config", "--type=bool-or-str", "--default=false", "core.autocrlf"),
        error);
    pb_strings entries = {0};
    pb_strings names = {0};
    if (pb_strings_equal(autocrlf, "true") &&
        !pb_git_capture_list(repo.git, PB_STRINGS("ls-files", "-z", "--eol"), &entries, error))
        return false;
    PB_EACH (entry, entries)
        if (pb_starts_with(*entry, "i/lf    w/lf ") && passes_filter(repo, get_entry_name(*entry)))
            pb_push(repo.git.pool, names, get_entry_name(*entry));
    return check_out_files(repo, names, output_prefix, "core.autocrlf=false", error);
}

static bool list_commit(repository repo, const char *commit, const pb_strings *only_names,
                        pb_error *error);

/* A submodule that is not checked out stays empty, as in the working tree. One that was removed
 * after the commit is read from .git/modules. */
static bool list_submodule(repository repo, const char *entry, pb_error *error) {
    pb_pool *pool = repo.git.pool;
    repository submodule = get_nested_repository(repo, get_entry_name(entry));
    const char *commit = get_entry_object(pool, entry);
    if (!is_checked_out(submodule)) {
        const char *git_directory = pb_pool_sprintf(pool, "modules/%s", get_entry_name(entry));
        git_directory = pb_git_capture_output(
            repo.git, PB_STRINGS("rev-parse", "--git-path", git_directory), error);
        if (!git_directory)
            return false;
        git_directory = pb_resolve_path(pool, repo.git.directory, git_directory);
        if (pb_path_exists(submodule.git.directory) || !pb_is_directory(git_directory))
            return true;
        submodule.git.directory = repo.listing->temporary_directory;
        pb_push(pool, submodule.git.environment, {"GIT_DIR", git_directory});
        pb_push(pool, submodule.git.environment, {"GIT_WORK_TREE", submodule.git.directory});
    }
    return list_commit(submodule, commit, nullptr, error) ||
           pb_add_error_context(
               error, "cannot read the submodule %s at commit %s; git fetch in it may help",
               submodule.prefix, commit);
}

/* Checks `commit` out through a temporary index, which applies the repository's filters without
 * modifying it. If `only_names` is not nullptr, other files are skipped. */
static bool list_commit(repository repo, const char *commit, const pb_strings *only_names,
                        pb_error *error) {
    pb_file_listing *listing = repo.listing;
    const char *output_prefix =
        pb_pool_sprintf(listing->pool, "%s/", allocate_temporary_path(listing));
    const char *subdirectory =
        pb_git_capture_output(repo.git, PB_STRINGS("rev-parse", "--show-prefix"), error);
    pb_strings entries;
    pb_strings names = {0}, objects = {0};
    if (!subdirectory ||
        !pb_git_read_tree(&repo.git, commit, allocate_temporary_path(listing), error) ||
        !pb_git_capture_list(repo.git, PB_STRINGS("ls-files", "-z", "--stage"), &entries, error))
        return false;
    if (!only_names)
        pb_push(listing->pool, listing->checkouts, {repo.prefix, commit});
    PB_EACH (entry, entries) {
        const char *name = get_entry_name(*entry);
        if (only_names && !pb_binary_search(*only_names, name))
            continue;
        if (pb_starts_with(*entry, SUBMODULE_MODE)) {
            if (!list_submodule(repo, *entry, error))
                return false;
        } else if (passes_filter(repo, name)) {
            pb_push(listing->pool, names, name);
            pb_push(listing->pool, objects, get_entry_object(listing->pool, *entry));
        }
    }
    pb_prefetch_objects(repo.git, objects, allocate_temporary_path(listing));
    return check_out_files(repo, names, output_prefix, "core.symlinks=true", error) &&
           match_line_endings(repo, output_prefix, error) &&
           add_tracked_files(repo, names,
                             pb_pool_sprintf(listing->pool, "%s%s.", output_prefix, subdirectory),
                             true, error);
}

bool pb_list_commit(pb_file_listing *listing, const char *commit, pb_error *error) {
    return list_commit(get_root_repository(listing), commit, nullptr, error);
}

static bool list_working_tree(repository repo, pb_error *error);

/* git lists a nested repository that is not a submodule as one entry that ends in a slash. All
 * of its files count as untracked. */
static bool list_untracked(repository repo, pb_error *error) {
    pb_file_listing *listing = repo.listing;
    pb_strings names;
    if (!pb_git_capture_list(repo.git,
                             PB_STRINGS("ls-files", "-z", "--others", "--exclude-standard"), &names,
                             error))
        return false;
    PB_EACH (name, names) {
        size_t first = listing->files.count;
        if (!pb_ends_with(*name, "/") && passes_filter(repo, *name))
            pb_push(listing->pool, listing->files,
                    {.name = pb_pool_sprintf(listing->pool, "%s%s", repo.prefix, *name),
                     .path = pb_join_path(listing->pool, repo.git.directory, *name)});
        if (pb_ends_with(*name, "/") && **name != '.' &&
            !list_working_tree(get_nested_repository(repo, *name), error))
            return false;
        for (size_t i = first; i < listing->files.count; i++)
            listing->files.items[i].is_tracked = false;
    }
    return true;
}

/* An entry is "TAG MODE OBJECT STAGE\tNAME". The files that a sparse checkout omits have the tag
 * S. They are read from HEAD, since the snapshot of any commit includes them too. */
static bool list_working_tree(repository repo, pb_error *error) {
    pb_pool *pool = repo.git.pool;
    pb_strings entries;
    pb_strings present = {0};
    pb_strings sparse_names = {0};
    pb_strings hidden_names = {0};
    if (!pb_git_capture_list(repo.git, PB_STRINGS("ls-files", "-z", "-v", "--stage"), &entries,
                             error))
        return false;
    const char *head = pb_find_commit(repo.git, "HEAD", error);
    if (head)
        pb_push(pool, repo.listing->checkouts, {repo.prefix, head});
    PB_EACH (entry, entries) {
        const char *name = get_entry_name(*entry);
        bool is_submodule = pb_starts_with(*entry + strlen("H "), SUBMODULE_MODE);
        if (is_submodule && is_checked_out(get_nested_repository(repo, name)) &&
            !list_working_tree(get_nested_repository(repo, name), error))
            return false;
        if (is_submodule || !passes_filter(repo, name))
            continue;
        /* A tag in lower case marks assume-unchanged. */
        bool is_skipped = toupper((unsigned char)**entry) == 'S';
        if (is_skipped || islower((unsigned char)**entry))
            pb_push(pool, hidden_names, pb_pool_sprintf(pool, "%s%s", repo.prefix, name));
        if (pb_path_exists(pb_join_path(pool, repo.git.directory, name)))
            pb_push(pool, present, name);
        else if (is_skipped && head)
            pb_push(pool, sparse_names, name);
    }
    pb_sort_unique(sparse_names);
    pb_sort_unique(hidden_names);
    if (!add_tracked_files(repo, present, repo.git.directory, false, error))
        return false;
    PB_EACH (file, repo.listing->files)
        file->has_hidden_changes |= pb_binary_search(hidden_names, file->name) != nullptr;
    if (sparse_names.count && !list_commit(repo, head, &sparse_names, error))
        return false;
    return list_untracked(repo, error);
}

bool pb_list_working_tree(pb_file_listing *listing, bool in_repository, pb_error *error) {
    repository repo = get_root_repository(listing);
    if (in_repository)
        return list_working_tree(repo, error);
    /* With an empty repository, git still applies the .gitignore files. */
    const char *empty_repository = allocate_temporary_path(listing);
    if (!pb_git_capture_output(
            repo.git, PB_STRINGS("init", "--quiet", "--bare", "--template=", empty_repository),
            error))
        return false;
    pb_push(listing->pool, repo.git.environment, {"GIT_DIR", empty_repository});
    pb_push(listing->pool, repo.git.environment, {"GIT_WORK_TREE", listing->root});
    return list_untracked(repo, error);
}
