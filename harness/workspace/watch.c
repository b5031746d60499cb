#include "harness/workspace/watch.h"

#include <time.h>
#include <unistd.h>

/* Uses the status change time, which, unlike the modification time, no program can set. */
static pb_file_stamp read_stamp(const char *path) {
    struct stat status;
    return stat(path, &status) == 0
               ? (pb_file_stamp){.inode = status.st_ino, .ctime = status.st_ctim}
               : (pb_file_stamp){0};
}

/* File timestamps advance every few milliseconds, or every two seconds on file systems that
 * store no nanoseconds. A file server's clock may be ahead by any amount, so the wait has a
 * timeout. */
pb_file_stamp pb_read_file_stamp(const char *path) {
    pb_file_stamp stamp = read_stamp(path);
    struct timespec deadline = stamp.ctime;
    deadline.tv_sec += deadline.tv_nsec ? 0 : 2;
    int timeout_ms = deadline.tv_nsec ? 20 : 2000;
    for (int waited_ms = 0; waited_ms < timeout_ms; waited_ms++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (now.tv_sec > deadline.tv_sec ||
            (now.tv_sec == deadline.tv_sec && now.tv_nsec > deadline.tv_nsec))
            break;
        usleep(1000);
    }
    return stamp;
}

bool pb_was_written(const char *path, pb_file_stamp stamp) {
    pb_file_stamp now = read_stamp(path);
    return now.inode != stamp.inode || now.ctime.tv_sec != stamp.ctime.tv_sec ||
           now.ctime.tv_nsec != stamp.ctime.tv_nsec;
}

const char *pb_watch_file(pb_pool *pool, pb_watch_list *list, const char *path,
                          const char *known_digest, pb_error *error) {
    pb_file_stamp stamp = pb_read_file_stamp(path);
    pb_digest digest;
    if (!known_digest && !pb_compute_file_sha256(path, &digest, error))
        return nullptr;
    const char *hex = known_digest ? known_digest : pb_pool_strdup(pool, digest.hex);
    pb_push(pool, *list, {.path = pb_pool_strdup(pool, path), .digest = hex, .stamp = stamp});
    return hex;
}

bool pb_check_watched_file(pb_watched_file *file, pb_error *error) {
    if (!pb_was_written(file->path, file->stamp))
        return true;
    pb_file_stamp stamp = pb_read_file_stamp(file->path);
    if (!pb_verify_file_sha256(file->path, file->digest, error))
        return false;
    file->stamp = stamp;
    return true;
}

bool pb_check_watch_list(pb_watch_list list, pb_error *error) {
    PB_EACH (file, list)
        if (!pb_check_watched_file(file, error))
            return false;
    return true;
}
