/* The files that a traced command has accessed, indexed by real path. */
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/system/launcher/protocol.h"
#include "harness/system/launcher/trace.h"

#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    char *path;
    pb_file_access access;
} access_entry;

static void *entries; /* a tsearch tree of access_entry */

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const access_entry *)a)->path, ((const access_entry *)b)->path);
}

/* Returns the real path, which the caller frees, and fills `status`. Returns nullptr if `path` does
 * not exist. */
static char *resolve_existing_path(const char *path, bool follow_link, struct stat *status) {
    int file = open(path, O_PATH | O_CLOEXEC | (follow_link ? 0 : O_NOFOLLOW));
    if (file < 0)
        return nullptr;
    PB_AUTO char *link = pb_heap_sprintf("/proc/self/fd/%d", file);
    char *real_path = fstat(file, status) == 0 ? pb_read_link(link) : nullptr;
    close(file);
    return real_path;
}

/* Resolves the longest prefix of `path` that exists, and appends the rest. The caller frees the
 * result. */
static char *resolve_missing_path(const char *path) {
    PB_AUTO char *directory = pb_get_parent_directory(path);
    PB_AUTO char *real_path = resolve_existing_path(directory, true, &(struct stat){0});
    if (!real_path && !pb_strings_equal(directory, path))
        real_path = resolve_missing_path(directory);
    return pb_heap_sprintf("%s/%s", real_path && real_path[1] ? real_path : "", basename(path));
}

/* Such a path is not a regular file, or would resolve to the tracer's own entry. */
static bool is_special(const char *path) {
    return pb_starts_with(path, "/proc/") || pb_starts_with(path, "/sys/") ||
           (pb_starts_with(path, "/dev/") && !pb_starts_with(path, "/dev/shm/"));
}

/* Returns a path through /proc by which the tracer reaches the same file. The caller frees it. */
static char *get_process_path(pid_t pid, int directory, const char *path) {
    PB_AUTO char *base = directory == AT_FDCWD ? pb_heap_sprintf("/proc/%d/cwd", pid)
                                               : pb_heap_sprintf("/proc/%d/fd/%d", pid, directory);
    return pb_heap_join_path(base, path);
}

/* __pycache__ is exempt: Python only adds bytecode there, which it validates against the source. */
static bool is_protected(const char *directories, const char *path) {
    if (strstr(path, "/__pycache__"))
        return false;
    for (size_t length; *directories; directories += length + (directories[length] == '\n')) {
        length = strcspn(directories, "\n");
        if (strncmp(path, directories, length) == 0 && (!path[length] || path[length] == '/'))
            return true;
    }
    return false;
}

/* Returns the record of `path`, which is created from `initial` if it is new. Returns nullptr if
 * the tree cannot grow. */
static pb_file_access *find_or_add_access(const char *path, pb_file_access initial) {
    access_entry *entry = pb_allocate_zeroed(1, sizeof *entry);
    *entry = (access_entry){.path = pb_heap_sprintf("%s", path), .access = initial};
    access_entry **found = tsearch(entry, &entries, compare_paths);
    if (!found || *found != entry) {
        free(entry->path);
        free(entry);
    }
    return found ? &(*found)->access : nullptr;
}

bool pb_block_protected_write(pid_t pid, int directory, const char *path, uint64_t flags,
                              bool follow_link) {
    const char *directories = getenv(PB_ENV_PROTECTED);
    if (!directories || !*path)
        return false;
    PB_AUTO char *full_path = get_process_path(pid, directory, path);
    struct stat status = {0};
    PB_AUTO char *real_path = resolve_existing_path(full_path, follow_link, &status);
    if (real_path && flags & PB_ACCESS_MISSING)
        return false;
    if (!real_path)
        real_path = resolve_missing_path(full_path);
    if (!is_protected(directories, real_path))
        return false;
    pb_file_access *access = find_or_add_access(real_path, (pb_file_access){0});
    if (access)
        access->flags |= PB_ACCESS_BLOCKED;
    return true;
}

void pb_record_access(pid_t pid, int directory, const char *path, uint64_t flags,
                      bool follow_link) {
    if (!*path || is_special(path))
        return;
    PB_AUTO char *full_path = get_process_path(pid, directory, path);
    struct stat status = {0};
    PB_AUTO char *real_path = resolve_existing_path(full_path, follow_link, &status);
    if (real_path && !S_ISREG(status.st_mode))
        return;
    pb_file_access initial = {.ctime_ns =
                                  status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec,
                              .flags = real_path ? 0 : PB_ACCESS_MISSING};
    if (!real_path)
        real_path = resolve_missing_path(full_path);
    pb_file_access *access =
        is_special(real_path) ? nullptr : find_or_add_access(real_path, initial);
    if (!access)
        return;
    /* Once it has replaced a file, the command reads only what it wrote itself. */
    bool is_replaced = (access->flags | flags) & PB_ACCESS_REPLACE;
    access->flags |= is_replaced ? flags & ~(uint64_t)PB_ACCESS_READ : flags;
}

static void write_entry(const void *node, VISIT visit, void *file) {
    const access_entry *entry = *(access_entry *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    fwrite(&entry->access, sizeof entry->access, 1, file);
    fwrite(entry->path, strlen(entry->path) + 1, 1, file);
}

bool pb_save_accesses(const char *output_path) {
    FILE *file = fopen(output_path, "we");
    if (!file)
        return false;
    twalk_r(entries, write_entry, file);
    bool is_written = !ferror(file);
    return fclose(file) == 0 && is_written;
}
