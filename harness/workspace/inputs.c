#include "harness/workspace/inputs.h"

#include "harness/archive/staging_archive.h"
#include "harness/base/files.h"
#include "harness/base/interrupt.h"
#include "harness/base/paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    pb_inputs *inputs;
    pb_input input;
    pb_strings link_targets; /* the real paths of its symbolic links' targets */
    bool is_writable;
} input_binder;

static bool bind_file(void *context, [[maybe_unused]] const char *walk_path, const char *name,
                      const struct stat *status, pb_error *error) {
    input_binder *binder = context;
    pb_pool *pool = binder->inputs->pool;
    const char *path = *name ? pb_join_path(pool, binder->input.path, name) : binder->input.path;
    if (S_ISLNK(status->st_mode) && pb_is_directory(path))
        return pb_fail_invalid_input(
            error, "%s is a link to a directory; name that directory as an input of its own", path);
    if (!pb_is_utf8(name))
        return pb_fail_invalid_input(error, "the name of %s is not UTF-8",
                                     pb_sanitize_text(path).text);
    if (!pb_check_not_interrupted(error) ||
        !pb_watch_file(pool, &binder->input.files, path, nullptr, error))
        return false;
    if (S_ISLNK(status->st_mode)) {
        pb_push(pool, binder->link_targets, pb_pool_adopt(pool, realpath(path, nullptr)));
        pb_push(pool, binder->input.links, {path, pb_pool_adopt(pool, pb_read_link(path))});
    }
    binder->is_writable = binder->is_writable || access(path, W_OK) == 0 ||
                          access(pb_pool_adopt(pool, pb_get_parent_directory(path)), W_OK) == 0;
    return true;
}

const char *pb_get_input_copy_path(pb_pool *pool, const pb_input *input, const char *path) {
    return pb_pool_sprintf(pool, "%s%s", input->copy_path, path + strlen(input->path));
}

static bool copy_input(pb_inputs *inputs, pb_input *input, pb_error *error) {
    pb_pool *pool = inputs->pool;
    input->copy_path = pb_pool_sprintf(pool, "%s/%zu/%s", inputs->copy_directory, inputs->all.count,
                                       pb_get_file_name(input->path));
    if (!pb_copy_tree(input->path, input->copy_path, true, error))
        return pb_add_error_context(
            error,
            "this system allows no mounts, so %s is copied to keep it safe; make it "
            "read-only, or set TMPDIR to a larger disk",
            input->path);
    PB_EACH (file, input->files)
        pb_watch_file(pool, &input->copies, pb_get_input_copy_path(pool, input, file->path),
                      file->digest, error);
    return true;
}

const pb_input *pb_find_containing_input(const pb_inputs *inputs, const char *path) {
    PB_EACH (input, inputs->all)
        if (pb_get_relative_path(path, input->path))
            return input;
    return nullptr;
}

/* Returns the input that contains `real_path`. A new one is added first, followed by the targets
 * of its symbolic links. Returns nullptr on failure. */
static const pb_input *add_input(pb_inputs *inputs, const char *real_path, pb_error *error) {
    const pb_input *existing = pb_find_containing_input(inputs, real_path);
    if (existing)
        return existing;
    input_binder binder = {.inputs = inputs, .input = {.path = real_path}};
    bool ok = pb_is_directory(real_path)
                  ? pb_walk_directory(real_path, bind_file, &binder, error)
                  : bind_file(&binder, real_path, "", &(struct stat){0}, error);
    if (!ok)
        return nullptr;
    pb_sort_unique(binder.input.files);
    if (inputs->copy_directory && binder.is_writable && !copy_input(inputs, &binder.input, error))
        return nullptr;
    size_t index = inputs->all.count;
    pb_push(inputs->pool, inputs->all, binder.input);
    PB_EACH (target, binder.link_targets)
        if (*target && !add_input(inputs, *target, error))
            return nullptr;
    return &inputs->all.items[index];
}

bool pb_bind_input(pb_inputs *inputs, const char *name, const char *path, pb_entries *digests,
                   pb_error *error) {
    pb_pool *pool = inputs->pool;
    const char *real_path = pb_pool_adopt(pool, realpath(path, nullptr));
    if (!real_path)
        return pb_fail_invalid_input(error, "input: cannot read %s: %m", path);
    const pb_input *input = add_input(inputs, real_path, error);
    if (!input)
        return pb_add_error_context(error, "input");
    PB_EACH (file, input->files) {
        const char *relative_path = pb_get_relative_path(file->path, real_path);
        if (!relative_path)
            continue;
        const char *separator = !*relative_path || pb_ends_with(name, "/") ? "" : "/";
        pb_push(pool, *digests,
                {pb_pool_sprintf(pool, "%s%s%s", name, separator, relative_path), file->digest});
    }
    return true;
}

typedef struct {
    pb_pool *pool;
    const pb_input *input;
    pb_strings added;
} added_file_finder;

static bool record_if_added(void *context, [[maybe_unused]] const char *walk_path, const char *name,
                            [[maybe_unused]] const struct stat *status,
                            [[maybe_unused]] pb_error *error) {
    added_file_finder *finder = context;
    PB_AUTO char *path = pb_heap_join_path(finder->input->path, name);
    if (!pb_binary_search(finder->input->files, path))
        pb_push(finder->pool, finder->added, pb_pool_strdup(finder->pool, path));
    return true;
}

/* The user may have made the change deliberately, so the file is moved and never deleted. */
static bool move_to_backup(pb_pool *pool, const pb_input *input, const char *path,
                           const char *backup_path, pb_error *error) {
    const char *destination =
        pb_pool_sprintf(pool, "%s%s", backup_path, path + strlen(input->path));
    if (!pb_path_exists(path))
        return true;
    if (!pb_make_directory(pb_pool_adopt(pool, pb_get_parent_directory(destination)), error))
        return false;
    return rename(path, destination) == 0 ||
           pb_fail(error, "cannot move %s to %s: %m", path, destination);
}

/* Restores `file` from the input's copy, with its mode and times. This must also work after an
 * interrupt, so it cannot use pb_copy_tree. */
static bool restore_file(pb_pool *pool, const pb_input *input, const pb_watched_file *file,
                         pb_error *error) {
    const char *copy_path = pb_get_input_copy_path(pool, input, file->path);
    const char *target = pb_get_entry_text(input->links, file->path);
    struct stat status;
    if (target)
        return pb_make_link(target, file->path, error);
    if (!pb_verify_file_sha256(copy_path, file->digest, error) ||
        !pb_copy_file(copy_path, file->path, SIZE_MAX, error))
        return false;
    if (stat(copy_path, &status) != 0 || chmod(file->path, status.st_mode & ACCESSPERMS) != 0 ||
        utimensat(AT_FDCWD, file->path, (struct timespec[]){status.st_atim, status.st_mtim}, 0) !=
            0)
        return pb_fail(error, "cannot restore the mode and times of %s: %m", file->path);
    return true;
}

static bool check_and_restore_original(const pb_input *input, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    added_file_finder finder = {.pool = pool, .input = input};
    if (pb_is_directory(input->path))
        (void)pb_walk_directory(input->path, record_if_added, &finder, error);
    pb_watch_list changed = {0};
    PB_EACH (file, input->files)
        if (!pb_check_watched_file(file, error))
            pb_push(pool, changed, *file);
    if (!finder.added.count && !changed.count)
        return true;
    const char *backup_path = pb_pool_adopt(
        pool, pb_make_dated_name(pb_pool_sprintf(pool, "%s.changed", input->path), ""));
    bool restored = true;
    PB_EACH (path, finder.added)
        restored &= move_to_backup(pool, input, *path, backup_path, error);
    PB_EACH (file, changed)
        restored &= move_to_backup(pool, input, file->path, backup_path, error) &&
                    restore_file(pool, input, file, error);
    const char *first = changed.count ? changed.items->path : *finder.added.items;
    if (!restored)
        return pb_add_error_context(error, "%s has changed, and could not be restored", first);
    const char *hint = pb_path_exists(backup_path)
                           ? pb_pool_sprintf(pool, "; what was written is in %s", backup_path)
                           : "";
    return pb_fail(error, "%s has changed or been added, and the input has been restored%s", first,
                   hint);
}

static bool check_input(const pb_input *input, pb_error *error) {
    if (!input->copy_path)
        return pb_check_watch_list(input->files, error);
    if (!check_and_restore_original(input, error))
        return false;
    return pb_check_watch_list(input->copies, error) ||
           pb_add_error_context(error, "a command changed its copy of %s", input->path);
}

bool pb_check_inputs(const pb_inputs *inputs, pb_error *error) {
    bool ok = true;
    pb_error ignored;
    /* Every input is restored, and the first error is reported. The order is reversed because a
     * link's target follows the link in the list, and must be restored before it. */
    for (size_t i = inputs->all.count; i--;)
        ok &= check_input(&inputs->all.items[i], ok ? error : &ignored);
    return ok || pb_add_error_context(error, "input");
}
