#include "harness/base/files.h"

#include "harness/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void pb_bytes_free(pb_bytes *bytes) {
    free(bytes->data);
    *bytes = (pb_bytes){0};
}

int pb_open_file(const char *path, size_t *size, pb_error *error) {
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        pb_error_set(error, PB_INVALID_INPUT, "cannot read %s: %m", path);
        return -1;
    }
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(file);
        pb_error_set(error, PB_INVALID_INPUT, "%s is not a regular file", path);
        return -1;
    }
    *size = (size_t)status.st_size;
    return file;
}

static bool read_all(int file, const char *path, size_t size, pb_bytes *bytes, pb_error *error) {
    bytes->data = malloc(size + 1);
    if (!bytes->data)
        return pb_fail(error, "not enough memory to read %s", path);
    for (ssize_t read_count = 1; bytes->size < size && read_count > 0;
         bytes->size += (size_t)read_count) {
        read_count = read(file, bytes->data + bytes->size, size - bytes->size);
        if (read_count < 0)
            return pb_fail_invalid_input(error, "cannot read %s: %m", path);
    }
    bytes->data[bytes->size] = '\0';
    return true;
}

bool pb_read_file(const char *path, size_t max_bytes, pb_bytes *bytes, pb_error *error) {
    *bytes = (pb_bytes){0};
    size_t size;
    int file = pb_open_file(path, &size, error);
    if (file < 0)
        return false;
    bool ok = size <= max_bytes ? read_all(file, path, size, bytes, error)
                                : pb_fail_invalid_input(error, "%s has %zu bytes; the limit is %zu",
                                                        path, size, max_bytes);
    close(file);
    if (!ok)
        pb_bytes_free(bytes);
    return ok;
}

bool pb_write_file(const char *path, const void *data, size_t size, pb_error *error) {
    PB_AUTO char *directory = pb_get_parent_directory(path);
    if (!pb_make_directory(directory, error))
        return false;
    FILE *file = fopen(path, "we");
    if (!file)
        return pb_fail(error, "cannot write %s: %m", path);
    bool is_written = fwrite(data, 1, size, file) == size;
    return (fclose(file) == 0 && is_written) || pb_fail(error, "cannot write %s: %m", path);
}

bool pb_write_file_atomically(const char *path, const void *data, size_t size, pb_error *error) {
    PB_AUTO char *temporary_path = pb_heap_sprintf("%s.%ld.part", path, (long)gettid());
    bool ok = pb_write_file(temporary_path, data, size, error) &&
              (rename(temporary_path, path) == 0 || pb_fail(error, "cannot write %s: %m", path));
    if (!ok)
        unlink(temporary_path);
    return ok;
}

bool pb_set_executable(const char *path, bool is_executable, pb_error *error) {
    return chmod(path, is_executable ? 0755 : 0644) == 0 ||
           pb_fail(error, "cannot set the mode of %s: %m", path);
}

bool pb_path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool pb_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return pb_strings_equal(a, b);
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool pb_is_directory(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool pb_make_directory(const char *path, pb_error *error) {
    if (pb_is_directory(path))
        return true;
    PB_AUTO char *parent = pb_get_parent_directory(path);
    if (!pb_strings_equal(parent, path) && !pb_make_directory(parent, error))
        return false;
    if (mkdir(path, 0777) == 0)
        return true;
    /* Another process may have created it since the first check. */
    return (errno == EEXIST && pb_is_directory(path)) ||
           pb_fail(error, "cannot create the directory %s: %m", path);
}

void pb_remove_tree(const char *path) {
    FTS *walk = fts_open((char *[]){(char *)path, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR, nullptr);
    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_path, S_IRWXU); /* some builds leave read-only directories */
        else
            remove(entry->fts_path);
    if (walk)
        fts_close(walk);
}

char *pb_get_parent_directory(const char *path) {
    PB_AUTO char *copy = pb_heap_sprintf("%s", path);
    return pb_heap_sprintf("%s", dirname(copy));
}

char *pb_get_executable_directory(void) {
    PB_AUTO char *executable = realpath("/proc/self/exe", nullptr);
    return pb_get_parent_directory(executable ? executable : ".");
}

char *pb_heap_join_path(const char *directory, const char *path) {
    return *path == '/' ? pb_heap_sprintf("%s", path) : pb_heap_sprintf("%s/%s", directory, path);
}

char *pb_get_user_directory(const char *variable, const char *default_path, pb_error *error) {
    const char *configured = getenv(variable);
    const char *home = getenv("HOME");
    if (configured && *configured == '/')
        return pb_heap_sprintf("%s/pairbench", configured);
    if (home && *home == '/')
        return pb_heap_sprintf("%s/%s/pairbench", home, default_path);
    pb_error_set(error, PB_INVALID_INPUT,
                 "cannot locate the user directory; set HOME or %s to an absolute path", variable);
    return nullptr;
}

bool pb_path_may_escape(const char *path) {
    PB_AUTO char *enclosed = pb_heap_sprintf("/%s/", path);
    return *path == '/' || strstr(enclosed, "/../");
}

static int compare_entry_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool pb_walk_directory(const char *root, pb_file_visitor *visit, void *context, pb_error *error) {
    /* "/." follows a link at the root, and gives every path the same prefix. */
    PB_AUTO char *walk_root = pb_heap_sprintf("%s/.", root);
    FTS *walk =
        fts_open((char *[]){walk_root, nullptr}, FTS_PHYSICAL | FTS_NOCHDIR, compare_entry_names);
    if (!walk)
        return pb_fail_invalid_input(error, "cannot list %s: %m", root);
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
            ok = pb_fail_invalid_input(error, "cannot read %s: %s", entry->fts_path,
                                       strerror(entry->fts_errno));
        else if (!S_ISDIR(entry->fts_statp->st_mode))
            ok = visit(context, entry->fts_path, entry->fts_path + strlen(walk_root) + 1,
                       entry->fts_statp, error);
    }
    fts_close(walk);
    return ok;
}
