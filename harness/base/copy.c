/* The copy and symbolic link functions of files.h. */
#include "harness/base/files.h"

#include "harness/base/interrupt.h"
#include "harness/base/text.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A large copy checks for an interrupt after each chunk. */
constexpr ssize_t CHUNK_BYTES = 64 << 20;

static bool copy_contents(int source_fd, int destination_fd, const char *destination,
                          pb_error *error) {
    for (ssize_t sent; (sent = sendfile(destination_fd, source_fd, nullptr, CHUNK_BYTES));) {
        if (sent < 0)
            return pb_fail(error, "cannot write %s: %m", destination);
        if (sent == CHUNK_BYTES && !pb_check_not_interrupted(error))
            return false;
    }
    return true;
}

static bool write_copy(int source_fd, const char *destination, pb_error *error) {
    PB_AUTO char *directory = pb_get_parent_directory(destination);
    if (!pb_make_directory(directory, error))
        return false;
    int destination_fd = open(destination, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (destination_fd < 0)
        return pb_fail(error, "cannot write %s: %m", destination);
    bool ok = copy_contents(source_fd, destination_fd, destination, error);
    return close(destination_fd) == 0 ? ok : pb_fail(error, "cannot write %s: %m", destination);
}

bool pb_copy_file(const char *source, const char *destination, size_t max_bytes, pb_error *error) {
    size_t size;
    int source_fd = pb_open_file(source, &size, error);
    if (source_fd < 0)
        return false;
    bool ok = size <= max_bytes ? write_copy(source_fd, destination, error)
                                : pb_fail_invalid_input(error, "%s has %zu bytes; the limit is %zu",
                                                        source, size, max_bytes);
    close(source_fd);
    return ok;
}

char *pb_read_link(const char *path) {
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? nullptr : pb_heap_sprintf("%.*s", (int)length, target);
}

bool pb_make_link(const char *target, const char *path, pb_error *error) {
    PB_AUTO char *directory = pb_get_parent_directory(path);
    return pb_make_directory(directory, error) &&
           (symlink(target, path) == 0 || pb_fail(error, "cannot create the link %s: %m", path));
}

static bool copy_mode_and_times(const struct stat *status, const char *destination,
                                pb_error *error) {
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    if (chmod(destination, status->st_mode & ACCESSPERMS) != 0 ||
        utimensat(AT_FDCWD, destination, times, 0) != 0)
        return pb_fail(error, "cannot set the mode and time of %s: %m", destination);
    return true;
}

static bool copy_entry(const FTSENT *entry, const char *destination, pb_error *error) {
    switch (entry->fts_info) {
    case FTS_D:
        return pb_make_directory(destination, error);
    case FTS_SL:
    case FTS_SLNONE: {
        PB_AUTO char *target = pb_read_link(entry->fts_path);
        return !target || pb_make_link(target, destination, error);
    }
    case FTS_F:
        return pb_copy_file(entry->fts_path, destination, SIZE_MAX, error) &&
               copy_mode_and_times(entry->fts_statp, destination, error);
    case FTS_DP: /* a directory, after its contents */
        return copy_mode_and_times(entry->fts_statp, destination, error);
    case FTS_DEFAULT: /* a device, pipe or socket */
        return true;
    default:
        return pb_fail_invalid_input(error, "cannot read %s: %s", entry->fts_path,
                                     strerror(entry->fts_errno));
    }
}

bool pb_copy_tree(const char *source, const char *destination, bool follow_links, pb_error *error) {
    FTS *walk = fts_open((char *[]){(char *)source, nullptr},
                         (follow_links ? FTS_LOGICAL : FTS_PHYSICAL) | FTS_NOCHDIR, nullptr);
    if (!walk)
        return pb_fail_invalid_input(error, "cannot list %s: %m", source);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        PB_AUTO char *copy = pb_heap_sprintf("%s%s", destination, entry->fts_path + strlen(source));
        ok = pb_check_not_interrupted(error) && copy_entry(entry, copy, error);
    }
    fts_close(walk);
    return ok;
}
