#include "harness/archive/staging_archive.h"

#include "harness/archive/bag.h"
#include "harness/archive/bag_writer.h"
#include "harness/archive/tar.h"
#include "harness/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define PACKED_EXTENSION ".tar.gz"

/* With this visitor, pb_walk_directory succeeds only if the tree has no files. */
static bool reject_any_file(void *, const char *, const char *, const struct stat *, pb_error *) {
    return false;
}

static bool is_pairbench_protocol(const pb_bytes *text) {
    pb_error ignored;
    json_auto_t *protocol = text ? pb_json_parse("", text->data, text->size, &ignored) : nullptr;
    return pb_strings_equal(json_string_value(json_object_get(protocol, "tool")), "pairbench");
}

pb_digest pb_read_root_digest(const char *path) {
    pb_error ignored;
    pb_digest root = {""};
    PB_AUTO char *protocol = pb_heap_join_path(path, PB_PROTOCOL_FILE);
    PB_AUTO char *manifest = pb_heap_join_path(path, PB_BAG_MANIFEST);
    PB_AUTO_BYTES text = {0};
    pb_bag *bag = pb_is_directory(path) ? nullptr : pb_bag_read(path, &ignored);
    if (bag && is_pairbench_protocol(pb_bag_get_file(bag, PB_PROTOCOL_FILE)))
        snprintf(root.hex, sizeof root.hex, "%s", pb_bag_get_digest(bag, PB_BAG_MANIFEST));
    else if (pb_read_file(protocol, PB_MAX_JSON_BYTES, &text, &ignored) &&
             is_pairbench_protocol(&text))
        (void)pb_compute_file_sha256(manifest, &root, &ignored);
    pb_bag_free(bag);
    return root;
}

/* Fails unless the target may be replaced. Records the root digest of an archive that is there. */
static bool check_target(pb_staging_archive *staging, pb_error *error) {
    const char *target = staging->target;
    struct stat status;
    if (lstat(target, &status) != 0)
        return errno == ENOENT ||
               pb_fail_invalid_input(error, "cannot write an archive to %s: %m", target);
    bool is_empty = pb_is_directory(target)
                        ? pb_walk_directory(target, reject_any_file, nullptr, error)
                        : S_ISREG(status.st_mode) && status.st_size == 0;
    if (is_empty)
        return true;
    staging->previous_root_digest = pb_read_root_digest(target);
    return *staging->previous_root_digest.hex ||
           pb_fail_invalid_input(
               error,
               "%s exists and is not a pairbench archive; choose another path with --out "
               "(ARCHIVE= for make)",
               target);
}

char *pb_make_dated_name(const char *stem, const char *extension) {
    char date[32];
    struct tm utc_time;
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(nullptr)}, &utc_time));
    char *name = pb_heap_sprintf("%s-%s%s", stem, date, extension);
    for (int number = 2; access(name, F_OK) == 0; number++) {
        free(name);
        name = pb_heap_sprintf("%s-%s-%d%s", stem, date, number, extension);
    }
    return name;
}

static char *make_sibling_name(const char *target, const char *suffix) {
    PB_AUTO char *stem = pb_heap_sprintf("%s.%s", target, suffix);
    return pb_make_dated_name(stem, "");
}

/* Serializes the choice and renaming of paths in the target's parent directory among processes.
 * Returns a file descriptor; closing it releases the lock. */
static int lock_parent_directory(const pb_staging_archive *staging) {
    PB_AUTO char *parent = pb_get_parent_directory(staging->target);
    int lock = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    return lock;
}

static char *resolve_target(const char *target) {
    char *name = realpath(target, nullptr);
    if (!name)
        name = pb_heap_sprintf("%s", target);
    for (size_t end = strlen(name); end > 1 && name[end - 1] == '/'; end--)
        name[end - 1] = '\0';
    return name;
}

/* A killed process cannot record its failure, so the record is written in advance. */
static void mark_running(const pb_staging_archive *staging) {
    pb_staging_archive_abandon(staging, (pb_failure){.cause = "it is still running, or was killed",
                                                     .is_interrupted = true});
}

static bool create_staging_directory(pb_staging_archive *staging, const char *path,
                                     pb_error *error) {
    if (mkdir(path, 0777) == 0)
        staging->directory = realpath(path, nullptr);
    return staging->directory ||
           pb_fail_invalid_input(error, "cannot create the directory %s: %m", path);
}

bool pb_staging_archive_open(pb_staging_archive *staging, const char *target, pb_error *error) {
    *staging = (pb_staging_archive){.target = resolve_target(target)};
    PB_AUTO char *parent = pb_get_parent_directory(staging->target);
    if (!pb_make_directory(parent, error))
        return false;
    int lock = lock_parent_directory(staging);
    PB_AUTO char *directory = make_sibling_name(staging->target, PB_INCOMPLETE_SUFFIX);
    bool ok = check_target(staging, error) && create_staging_directory(staging, directory, error);
    close(lock);
    if (!ok)
        return false;
    staging->lock_fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(staging->lock_fd, LOCK_EX);
    mark_running(staging);
    return true;
}

bool pb_staging_archive_reopen(pb_staging_archive *staging, const char *directory,
                               const char *target, pb_error *error) {
    *staging = (pb_staging_archive){.target = resolve_target(target)};
    if (!check_target(staging, error))
        return false;
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return pb_fail_invalid_input(error, "the experiment in %s is still running", directory);
    }
    staging->lock_fd = lock;
    staging->directory = realpath(directory, nullptr);
    if (!staging->directory)
        return pb_fail_invalid_input(error, "cannot open %s: %m", directory);
    mark_running(staging);
    return true;
}

void pb_staging_archive_close(pb_staging_archive *staging) {
    if (staging->directory)
        close(staging->lock_fd);
    free(staging->target);
    free(staging->directory);
    free(staging->replaced_path);
}

char *pb_staging_archive_format_path(const pb_staging_archive *staging, const char *format, ...) {
    char name[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return pb_heap_sprintf("%s/%s", staging->directory, name);
}

bool pb_staging_archive_finalize(pb_staging_archive *staging, pb_error *error) {
    pb_remove_failure(staging->directory);
    return pb_bag_write_tag_files(staging->directory, error);
}

static bool rename_path(const char *from, const char *to, pb_error *error) {
    return rename(from, to) == 0 || pb_fail(error, "cannot rename %s to %s: %m", from, to);
}

static bool move_previous_archive(pb_staging_archive *staging, pb_error *error) {
    if (access(staging->target, F_OK) != 0 || rmdir(staging->target) == 0)
        return true;
    PB_AUTO char *new_path = make_sibling_name(staging->target, PB_REPLACED_SUFFIX);
    if (!rename_path(staging->target, new_path, error))
        return false;
    staging->replaced_path = pb_heap_sprintf("%s", new_path);
    return true;
}

bool pb_staging_archive_publish_finished(pb_staging_archive *staging, const char *finished_path,
                                         pb_error *error) {
    int lock = lock_parent_directory(staging);
    bool ok = check_target(staging, error) && move_previous_archive(staging, error) &&
              rename_path(finished_path, staging->target, error);
    close(lock);
    return ok;
}

char *pb_staging_archive_get_tar_prefix(const pb_staging_archive *staging) {
    const char *extension = pb_ends_with(staging->target, ".tgz") ? ".tgz" : PACKED_EXTENSION;
    if (!pb_ends_with(staging->target, extension))
        return nullptr;
    const char *name = basename(staging->target);
    int stem_length = (int)(strlen(name) - strlen(extension));
    return stem_length ? pb_heap_sprintf("%.*s/", stem_length, name) : pb_heap_sprintf("archive/");
}

bool pb_staging_archive_publish(pb_staging_archive *staging, pb_error *error) {
    PB_AUTO char *prefix = pb_staging_archive_get_tar_prefix(staging);
    if (!prefix)
        return pb_staging_archive_publish_finished(staging, staging->directory, error);
    PB_AUTO char *packed = pb_heap_sprintf("%s" PACKED_EXTENSION, staging->directory);
    if (!pb_tar_pack(staging->directory, prefix, packed, error) ||
        !pb_staging_archive_publish_finished(staging, packed, error)) {
        unlink(packed);
        return false;
    }
    pb_remove_tree(staging->directory);
    return true;
}

void pb_staging_archive_abandon(const pb_staging_archive *staging, pb_failure failure) {
    failure.previous_root_digest = staging->previous_root_digest.hex;
    pb_save_failure(staging->directory, failure);
}
