#include "harness/system/launcher/mounts.h"

#include "harness/base/text.h"
#include "harness/system/launcher/protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

static struct {
    bool has_namespace;
    char *(*mounts)[PB_STRINGS_PER_MOUNT]; /* oldest first */
    size_t count, capacity;
} mount_table;

static bool write_setting(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_written = write(file, text, strlen(text)) >= 0;
    return close(file) == 0 && is_written;
}

/* The user and group IDs map to themselves, so a command sees the same user and gains no
 * privileges. */
static bool enter_user_namespace(void) {
    PB_AUTO char *uid_map = pb_heap_sprintf("%u %u 1", geteuid(), geteuid());
    PB_AUTO char *gid_map = pb_heap_sprintf("%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
        return false;
    if (!write_setting("/proc/self/setgroups", "deny"))
        return false;
    if (!write_setting("/proc/self/uid_map", uid_map))
        return false;
    return write_setting("/proc/self/gid_map", gid_map);
}

/* Root needs no user namespace, and in one would lose its access to other users' files. With
 * MS_SLAVE, the namespace still receives what the system mounts on demand, such as home
 * directories. */
static bool enter_mount_namespace(void) {
    if (unshare(CLONE_NEWNS) != 0 && !enter_user_namespace())
        return false;
    return mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0;
}

/* A user namespace may add restrictions to a mount, but must repeat those that it has. */
static bool make_read_only(const char *target) {
    struct statvfs status;
    if (statvfs(target, &status) != 0)
        return false;
    unsigned long existing_flags = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(nullptr, target, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | existing_flags,
                 nullptr) == 0;
}

static int open_directory(const char *parent, const char *name) {
    PB_AUTO char *path = pb_heap_sprintf("%s/%s", parent, name);
    return *parent ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

/* The directories are named by descriptor, since a comma or a colon in a path would split the
 * options. With userxattr, an overlay also works in a user namespace. */
static bool mount_overlay(char *const *fields) {
    int source = open_directory(fields[PB_MOUNT_SOURCE], ".");
    int lower = open_directory(fields[PB_MOUNT_LOWER_LAYER], PB_LAYER_FILES);
    int upper = open_directory(fields[PB_MOUNT_UPPER_LAYER], PB_LAYER_FILES);
    int work = open_directory(fields[PB_MOUNT_UPPER_LAYER], PB_LAYER_WORK);
    PB_AUTO char *options = pb_heap_sprintf(
        "userxattr,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d,lowerdir=", upper, work);
    if (*fields[PB_MOUNT_LOWER_LAYER])
        pb_append_format(&options, "/proc/self/fd/%d:", lower);
    pb_append_format(&options, "/proc/self/fd/%d", source);
    bool ok = mount("overlay", fields[PB_MOUNT_TARGET], "overlay", 0, options) == 0;
    int mount_errno = errno;
    const int descriptors[] = {source, lower, upper, work};
    for (size_t i = 0; i < PB_COUNT(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    errno = mount_errno;
    return ok;
}

static bool add_mount(char *const *fields) {
    bool ok = pb_strings_equal(fields[PB_MOUNT_MODE], PB_OVERLAY)
                  ? mount_overlay(fields)
                  : mount(fields[PB_MOUNT_SOURCE], fields[PB_MOUNT_TARGET], nullptr,
                          MS_BIND | MS_REC, nullptr) == 0;
    if (!ok)
        return false;
    mount_table.mounts = pb_grow_array(mount_table.mounts, &mount_table.capacity, mount_table.count,
                                       sizeof *mount_table.mounts);
    for (int i = 0; i < PB_STRINGS_PER_MOUNT; i++)
        mount_table.mounts[mount_table.count][i] = pb_heap_sprintf("%s", fields[i]);
    mount_table.count++;
    if (pb_strings_equal(fields[PB_MOUNT_MODE], PB_READ_ONLY))
        return make_read_only(fields[PB_MOUNT_TARGET]);
    return true;
}

static bool is_mounted(size_t index, char *const *fields) {
    bool same = index < mount_table.count;
    for (int i = 0; same && i < PB_STRINGS_PER_MOUNT; i++)
        same = pb_strings_equal(mount_table.mounts[index][i], fields[i]);
    return same;
}

const char *pb_set_mounts(char *const *strings, size_t count) {
    if (count && !mount_table.has_namespace) {
        if (!enter_mount_namespace())
            return "a namespace";
        mount_table.has_namespace = true;
    }
    /* A mount can depend on earlier ones, so only a common prefix is reused. */
    size_t matching_count = 0;
    while (matching_count < count &&
           is_mounted(matching_count, strings + PB_STRINGS_PER_MOUNT * matching_count))
        matching_count++;
    for (; mount_table.count > matching_count; mount_table.count--) {
        char **last = mount_table.mounts[mount_table.count - 1];
        if (umount2(last[PB_MOUNT_TARGET], MNT_DETACH) != 0)
            return last[PB_MOUNT_TARGET];
        for (int i = 0; i < PB_STRINGS_PER_MOUNT; i++)
            free(last[i]);
    }
    for (; matching_count < count; matching_count++)
        if (!add_mount(strings + PB_STRINGS_PER_MOUNT * matching_count))
            return strings[PB_STRINGS_PER_MOUNT * matching_count + PB_MOUNT_SOURCE];
    return nullptr;
}
