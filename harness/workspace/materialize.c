#include "harness/workspace/materialize.h"

#include "harness/base/paths.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* 2 January 1980. A zip file, and so a Python wheel, cannot store a date before 1980. */
static constexpr time_t OLDEST_TIME = 315619200;
static constexpr time_t HOUR_SECONDS = 3600;

bool pb_is_binary(const char *path) {
    char magic[8] = "";
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    bool has_magic = read(file, magic, sizeof magic) == sizeof magic;
    close(file);
    return has_magic && (memcmp(magic, "\177ELF", 4) == 0 || memcmp(magic, "!<arch>\n", 8) == 0);
}

/* Makes compiled files older than all others, and tracked files that differ between arms newer.
 * The rest keep their relative order, so the build regenerates nothing that the user's build would
 * not. */
static bool set_modification_time(const pb_source *source, pb_strings changed, const char *path,
                                  pb_error *error) {
    time_t latest = time(nullptr) - HOUR_SECONDS;
    struct timespec modified = source->modified;
    modified.tv_sec =
        modified.tv_sec - HOUR_SECONDS > latest ? latest : modified.tv_sec - HOUR_SECONDS;
    if (modified.tv_sec <= OLDEST_TIME)
        modified.tv_sec = OLDEST_TIME + HOUR_SECONDS;
    if (pb_is_binary(path))
        modified = (struct timespec){.tv_sec = OLDEST_TIME};
    else if (source->is_tracked && pb_binary_search(changed, source->name))
        modified = (struct timespec){.tv_sec = latest + HOUR_SECONDS};
    return utimensat(AT_FDCWD, path, (struct timespec[]){modified, modified}, 0) == 0 ||
           pb_fail(error, "cannot set the modification time of %s: %m", path);
}

/* The names may come from an untrusted archive, so no link may be created outside `directory` or
 * through another link. */
static bool make_links(pb_pool *pool, const pb_snapshot *snapshot, const char *directory,
                       pb_error *error) {
    PB_EACH (link, snapshot->links) {
        bool escapes = pb_path_may_escape(link->name) ||
                       !pb_strings_equal(pb_resolve_path(pool, "/", link->name) + 1, link->name);
        for (const char *slash = link->name; (slash = strchr(slash, '/')); slash++)
            escapes |= pb_binary_search(snapshot->links,
                                        pb_pool_sprintf(pool, "%.*s", (int)(slash - link->name),
                                                        link->name)) != nullptr;
        if (escapes)
            return pb_fail_invalid_input(error, "the link %s would lie outside the tree",
                                         link->name);
        if (!pb_make_link(link->text, pb_join_path(pool, directory, link->name), error))
            return false;
    }
    return true;
}

static bool write_line(pb_pool *pool, const char *directory, const char *name, const char *text,
                       pb_error *error) {
    const char *line = pb_pool_sprintf(pool, "%s%s", text, *text ? "\n" : "");
    return pb_write_file(pb_join_path(pool, directory, name), line, strlen(line), error);
}

/* GIT_DEFAULT_REF_FORMAT would override the configuration, and packed-refs needs "files". */
static bool init_repository(pb_git git, const char *object_format, const char *directory,
                            pb_error *error) {
    pb_push(git.pool, git.environment, {"GIT_DEFAULT_REF_FORMAT", "files"});
    return pb_git_capture_output(
        git, PB_STRINGS("init", "--quiet", "--template=", object_format, directory), error);
}

/* Lets the copy of a partial clone fetch missing objects into its own object store. */
static bool copy_promisor_remote(pb_git original, const char *directory, pb_error *error) {
    pb_pool *pool = original.pool;
    const char *remote = pb_find_promisor_remote(original);
    if (!remote)
        return true;
    const char *url =
        pb_git_capture_output(original, PB_STRINGS("remote", "get-url", "--", remote), error);
    pb_git copy = pb_make_git(original.system, pool, directory);
    return url &&
           pb_git_capture_output(copy, PB_STRINGS("config", "--", "remote.origin.url", url),
                                 error) &&
           pb_git_capture_output(copy, PB_STRINGS("config", "remote.origin.promisor", "true"),
                                 error);
}

/* A rerun may lack the archive's repository. One commit of the sources, tagged with the recorded
 * description, then lets a build ask git for its version. */
static bool create_substitute_repository(pb_system *system, pb_pool *pool,
                                         const pb_snapshot *snapshot, const char *directory,
                                         pb_error *error) {
    pb_git git = pb_make_git(system, pool, directory);
    const pb_entry variables[] = {
        {"GIT_CONFIG_GLOBAL", "/dev/null"},  {"GIT_CONFIG_SYSTEM", "/dev/null"},
        {"GIT_AUTHOR_NAME", "pairbench"},    {"GIT_AUTHOR_EMAIL", ""},
        {"GIT_COMMITTER_NAME", "pairbench"}, {"GIT_COMMITTER_EMAIL", ""}};
    if (!init_repository(git, "--object-format=sha1", directory, error))
        return false;
    for (size_t i = 0; i < PB_COUNT(variables); i++)
        pb_push(pool, git.environment, variables[i]);
    pb_strings commit =
        PB_STRINGS("commit", "--quiet", "--allow-empty", "--message=Sources of an archive");
    if (!pb_git_capture_output(git, PB_STRINGS("add", "--all", "--force"), error) ||
        !pb_git_capture_output(git, commit, error))
        return false;
    return !snapshot->description ||
           pb_git_capture_output(
               git,
               PB_STRINGS("tag", "--message=Recorded description", "--", snapshot->description),
               error);
}

/* The new repository reads the user's objects as an alternate and has a copy of the references,
 * so no command can change the user's repository. */
static bool create_private_repository(pb_view *view, const pb_checkout *checkout, bool is_on_branch,
                                      const char *directory, pb_error *error) {
    pb_pool *pool = view->pool;
    pb_git git = pb_make_git(view->system, pool, pb_resolve_path(pool, view->root, checkout->name));
    if (!pb_is_directory(git.directory))
        return true;
    const char *output = pb_git_capture_output(
        git, PB_STRINGS("rev-parse", "--show-object-format", "--git-common-dir"), error);
    if (!output)
        return false;
    const char *references = pb_git_capture_output(
        git, PB_STRINGS("for-each-ref", "--format=%(objectname) %(refname)"), error);
    if (!references)
        return false;
    size_t format_length = strcspn(output, "\n");
    const char *format = pb_pool_sprintf(pool, "--object-format=%.*s", (int)format_length, output);
    const char *original = pb_resolve_path(pool, git.directory, output + format_length + 1);
    const char *branch = is_on_branch
                             ? pb_git_capture_output(git, PB_STRINGS("symbolic-ref", "HEAD"), error)
                             : nullptr;
    const char *head = branch ? pb_pool_sprintf(pool, "ref: %s", branch) : checkout->commit;
    const char *objects =
        pb_bind_mount_directory(view, pb_join_path(pool, original, "objects"), error);
    const char *work_tree = pb_join_path(pool, directory, checkout->name);
    if (!objects || !init_repository(git, format, work_tree, error) ||
        !copy_promisor_remote(git, work_tree, error))
        return false;

    const char *copy = pb_pool_sprintf(pool, "%s/%s.git", directory, checkout->name);
    if (!write_line(pool, copy, "objects/info/alternates", objects, error) ||
        !write_line(pool, copy, "packed-refs", references, error) ||
        !write_line(pool, copy, "HEAD", head, error))
        return false;
    const char *shallow = pb_join_path(pool, original, "shallow");
    if (pb_path_exists(shallow) &&
        !pb_copy_file(shallow, pb_join_path(pool, copy, "shallow"), SIZE_MAX, error))
        return false;
    return pb_git_read_tree(&git, checkout->commit, pb_join_path(pool, copy, "index"), error);
}

bool pb_materialize_snapshot(pb_view *view, const pb_snapshot *snapshot, pb_strings changed,
                             const char *directory, pb_error *error) {
    pb_pool *pool = view->pool;
    if (!pb_copy_tree(snapshot->directory, directory, false, error))
        return false;
    PB_EACH (source, snapshot->files)
        if (!set_modification_time(source, changed, pb_join_path(pool, directory, source->name),
                                   error))
            return false;
    PB_EACH (checkout, snapshot->checkouts) {
        bool has_files = pb_is_directory(pb_join_path(pool, directory, checkout->name));
        if (has_files &&
            !create_private_repository(view, checkout, !snapshot->revision, directory, error))
            return false;
    }
    if (!make_links(pool, snapshot, directory, error))
        return false;
    return !snapshot->commit || snapshot->checkouts.count ||
           create_substitute_repository(view->system, pool, snapshot, directory, error);
}
