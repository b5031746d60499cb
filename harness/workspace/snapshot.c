#include "harness/workspace/snapshot.h"

#include "harness/archive/placeholders.h"
#include "harness/archive/tar.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"

#include <string.h>
#include <time.h>

/* Returns a target for the link `name` that resolves to the same file wherever the snapshot is
 * copied: relative if that file is inside `root`, and absolute otherwise. */
static const char *make_portable_link_target(pb_pool *pool, const char *root, const char *name,
                                             const char *target) {
    const char *directory =
        pb_pool_adopt(pool, pb_get_parent_directory(pb_join_path(pool, root, name)));
    const char *resolved = pb_resolve_path(pool, directory, target);
    const char *target_name = pb_get_relative_path(resolved, root);
    if (!target_name)
        return resolved;
    if (*target != '/')
        return target;
    const char *relative = *target_name ? target_name : ".";
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        relative = pb_pool_sprintf(pool, "../%s", relative);
    return relative;
}

static bool add_source(pb_pool *pool, pb_snapshot *snapshot, pb_source source, pb_error *error) {
    pb_digest digest;
    const char *path = pb_join_path(pool, snapshot->directory, source.name);
    if (!pb_check_not_interrupted(error) || !pb_set_executable(path, source.is_executable, error) ||
        !pb_compute_file_sha256(path, &digest, error))
        return false;
    source.digest = pb_pool_strdup(pool, digest.hex);
    pb_push(pool, snapshot->files, source);
    return true;
}

static bool copy_source(pb_pool *pool, const char *root, const pb_listed_file *file,
                        struct stat status, pb_snapshot *snapshot, pb_error *error) {
    if (!pb_is_utf8(file->name))
        return pb_fail_invalid_input(
            error, "the name of %s is not UTF-8; rename it, or have git ignore it",
            pb_sanitize_text(file->name).text);
    if (S_ISLNK(status.st_mode)) {
        const char *target = pb_pool_adopt(pool, pb_read_link(file->path));
        pb_push(
            pool, snapshot->links,
            {file->name, make_portable_link_target(pool, root, file->name, target ? target : "")});
        return true;
    }
    pb_source source = {.name = file->name,
                        .is_tracked = file->is_tracked,
                        .is_executable = status.st_mode & S_IXUSR};
    stat(pb_join_path(pool, root, file->name), &status);
    source.modified = status.st_mtim;
    return pb_copy_file(file->path, pb_join_path(pool, snapshot->directory, file->name),
                        PB_MAX_ARCHIVE_BYTES, error) &&
           add_source(pool, snapshot, source, error);
}

static bool copy_listed_files(const pb_selection *selection, pb_file_listing *listing,
                              pb_snapshot *snapshot, pb_error *error) {
    pb_pool *pool = listing->pool;
    pb_sort_unique(listing->files);
    pb_strings non_source_directories = pb_list_non_source_directories(listing);
    size_t total_bytes = 0;
    PB_EACH (file, listing->files) {
        struct stat status = {0};
        lstat(file->path, &status);
        pb_source_policy policy =
            pb_classify_source(selection, non_source_directories, file, &status);
        if (policy == PB_SOURCE_EXCLUDED)
            continue;
        total_bytes += (size_t)status.st_size;
        if (snapshot->files.count >= PB_MAX_ARCHIVE_FILES || total_bytes > PB_MAX_ARCHIVE_BYTES)
            return pb_fail_invalid_input(
                error,
                "the sources exceed %d files or %d bytes, at %s; name fewer with "
                "--source, or name data as inputs",
                PB_MAX_ARCHIVE_FILES, PB_MAX_ARCHIVE_BYTES, file->name);
        if (!copy_source(pool, selection->root, file, status, snapshot, error))
            return false;
        if (policy == PB_SOURCE_WITHHELD && S_ISREG(status.st_mode))
            pb_push(pool, snapshot->withheld, file->name);
    }
    return true;
}

static bool check_patterns(const pb_selection *selection, const pb_file_listing *listing,
                           pb_error *error) {
    PB_EACH (pattern, selection->patterns) {
        bool has_match =
            pb_matches_source_pattern(*pattern, "") || pb_lookup(selection->excluded, *pattern);
        PB_EACH (file, listing->files)
            has_match = has_match || pb_matches_source_pattern(*pattern, file->name);
        if (!has_match)
            return pb_fail_invalid_input(
                error, "the source pattern %s matches no file in %s that git does not ignore",
                *pattern, selection->root);
    }
    return true;
}

static bool detect_uncommitted_changes(pb_git git, const pb_selection *selection,
                                       pb_snapshot *snapshot, pb_error *error) {
    const char *prefix =
        pb_git_capture_output(git, PB_STRINGS("rev-parse", "--show-prefix"), error);
    pb_strings changes;
    if (!prefix || !pb_git_capture_list(
                       git, PB_STRINGS("status", "--porcelain", "-z", "-uall", "--no-renames", "."),
                       &changes, error))
        return false;
    /* An entry is "XY NAME", with NAME relative to the top of the repository. */
    PB_EACH (entry, changes) {
        const char *name = *entry + strlen("XY ") + strlen(prefix);
        snapshot->differs_from_commit |=
            **entry == '?'
                ? pb_binary_search(snapshot->files, name) || pb_binary_search(snapshot->links, name)
                : pb_is_selected(selection, name);
    }
    return true;
}

static bool list_files(const pb_selection *selection, pb_file_listing *listing,
                       pb_snapshot *snapshot, pb_error *error) {
    pb_git git = pb_make_git(listing->system, listing->pool, selection->root);
    bool in_repository = false;
    if (selection->is_installed && snapshot->revision)
        return pb_fail_invalid_input(
            error, "an installed workload has no git history; compare revisions from a checkout");
    if (!selection->is_installed && !pb_find_repository(git, &in_repository, error))
        return false;
    if (snapshot->revision) {
        snapshot->commit = pb_find_commit(git, snapshot->revision, error);
        if (!snapshot->commit || !pb_list_commit(listing, snapshot->commit, error))
            return false;
        return listing->files.count ||
               pb_fail_invalid_input(error, "commit %s has none of the sources", snapshot->commit);
    }
    snapshot->commit = in_repository ? pb_find_commit(git, "HEAD", error) : nullptr;
    return pb_list_working_tree(listing, in_repository, error) &&
           check_patterns(selection, listing, error);
}

bool pb_create_snapshot(pb_system *system, pb_pool *pool, const pb_selection *selection,
                        pb_snapshot *snapshot, pb_error *error) {
    pb_git git = pb_make_git(system, pool, selection->root);
    pb_file_listing listing = {.pool = pool,
                               .system = system,
                               .root = selection->root,
                               .temporary_directory =
                                   pb_pool_sprintf(pool, "%s.temporary", snapshot->directory),
                               .filter = pb_is_selected,
                               .context = selection};
    bool ok = pb_make_directory(snapshot->directory, error) &&
              pb_make_directory(listing.temporary_directory, error) &&
              list_files(selection, &listing, snapshot, error) &&
              copy_listed_files(selection, &listing, snapshot, error);
    if (ok && snapshot->commit && !snapshot->revision)
        ok = detect_uncommitted_changes(git, selection, snapshot, error);
    snapshot->checkouts = listing.checkouts;
    if (ok && snapshot->commit) {
        pb_error ignored;
        snapshot->description = pb_git_capture_output(
            git, PB_STRINGS("describe", "--tags", snapshot->commit), &ignored);
    }
    pb_remove_tree(listing.temporary_directory);
    return ok;
}

/* Copies the file with the name and digest in `source` from the working tree at `root`, or else
 * from the snapshot's commit. */
static bool restore_withheld_file(pb_system *system, pb_pool *pool, const char *root,
                                  const pb_entry *source, const pb_snapshot *snapshot,
                                  pb_error *error) {
    const char *working_path = pb_join_path(pool, root, source->name);
    const char *copy = pb_join_path(pool, snapshot->directory, source->name);
    struct stat status = {0};
    stat(working_path, &status);
    bool found = pb_verify_file_sha256(working_path, source->text, error) &&
                 pb_copy_file(working_path, copy, PB_MAX_ARCHIVE_BYTES, error);
    PB_AUTO_BYTES stored = {0};
    const char *object = pb_pool_sprintf(
        pool, "%s:./%s", snapshot->commit ? snapshot->commit : "HEAD", source->name);
    pb_command cat_file = {
        .arguments = PB_STRINGS("git", "cat-file", "--filters", "--end-of-options", object),
        .directory = root};
    if (!found)
        found = pb_execute_tool(system, cat_file, &stored, error) &&
                pb_strings_equal(pb_compute_sha256(stored.data, stored.size).hex, source->text) &&
                pb_write_file(copy, stored.data, stored.size, error);
    if (found)
        return pb_set_executable(copy, status.st_mode & S_IXUSR, error);
    return pb_fail_invalid_input(
        error,
        "the archive holds only the hash of %s, which was untracked, private "
        "or encrypted; put an identical file in %s, or name its directory with --root",
        source->name, root);
}

bool pb_restore_snapshot(pb_system *system, pb_pool *pool, const char *root,
                         const pb_bytes *source_archive, const pb_build_digests *digests,
                         pb_snapshot *snapshot, pb_error *error) {
    pb_entries sources = {0};
    pb_extend(pool, sources, digests->sources);
    pb_extend(pool, sources, digests->rewritten_sources);
    pb_sort_unique(sources);
    snapshot->withheld = digests->omitted_sources;
    snapshot->links = pb_transform_entries(pool, digests->links, pb_expand_placeholders);
    pb_sort_unique(snapshot->links);
    snapshot->source_archive = pb_pool_sprintf(pool, "%s.tar.gz", snapshot->directory);
    if (!pb_make_directory(snapshot->directory, error) ||
        !pb_tar_unpack(source_archive, snapshot->directory, error) ||
        !pb_write_file(snapshot->source_archive, source_archive->data, source_archive->size, error))
        return false;
    PB_EACH (source, sources) {
        bool is_withheld = pb_binary_search(digests->omitted_sources, source->name);
        if (pb_path_may_escape(source->name))
            return pb_fail_invalid_input(error, "%s is outside the tree", source->name);
        if (is_withheld && !restore_withheld_file(system, pool, root, source, snapshot, error))
            return false;
        struct stat status = {0};
        stat(pb_join_path(pool, snapshot->directory, source->name), &status);
        pb_source restored = {.name = source->name,
                              .is_tracked = !is_withheld,
                              .is_executable = status.st_mode & S_IXUSR,
                              .modified = {.tv_sec = time(nullptr)}};
        if (!add_source(pool, snapshot, restored, error))
            return false;
    }
    if (snapshot->commit &&
        pb_find_commit(pb_make_git(system, pool, root), snapshot->commit, error))
        pb_push(pool, snapshot->checkouts, {.name = "", .commit = snapshot->commit});
    return true;
}

bool pb_pack_snapshot(pb_pool *pool, pb_snapshot *snapshot, pb_error *error) {
    pb_entries files = {0};
    PB_EACH (file, snapshot->files)
        if (!pb_binary_search(snapshot->withheld, file->name))
            pb_push(pool, files, {file->name, file->digest});
    snapshot->source_archive = pb_pool_sprintf(pool, "%s.tar.gz", snapshot->directory);
    return pb_tar_pack_files(snapshot->directory, files, snapshot->source_archive, error);
}

static void add_unmatched_names(pb_pool *pool, const pb_snapshot *a, const pb_snapshot *b,
                                pb_strings *names) {
    PB_EACH (file, a->files) {
        const pb_source *other = pb_binary_search(b->files, file->name);
        if (!other || !pb_strings_equal(other->digest, file->digest) ||
            other->is_executable != file->is_executable)
            pb_push(pool, *names, file->name);
    }
    PB_EACH (link, a->links) {
        const pb_entry *other = pb_binary_search(b->links, link->name);
        if (!other || !pb_strings_equal(other->text, link->text))
            pb_push(pool, *names, link->name);
    }
}

void pb_add_differences(pb_pool *pool, const pb_snapshot *a, const pb_snapshot *b,
                        pb_strings *names) {
    add_unmatched_names(pool, a, b, names);
    add_unmatched_names(pool, b, a, names);
}

bool pb_snapshots_equal(pb_pool *pool, const pb_snapshot *a, const pb_snapshot *b) {
    pb_strings differences = {0};
    pb_add_differences(pool, a, b, &differences);
    return !differences.count;
}
