/* Commands that run concurrently with this process and each other, each under its own launcher. */
#ifndef PB_SYSTEM_CHILDREN_H
#define PB_SYSTEM_CHILDREN_H

#include "harness/system/process.h"

#include <sys/types.h>

/* Initialize to zero. */
typedef struct {
    pid_t launcher; /* 0 unless the command is running or has not been reaped */
    int socket;     /* becomes readable when the command ends */
    pb_command command;
} pb_child;

/* Starts `command`, whose program and directory must be set, and whose memory must outlive `child`.
 * Its timeout is ignored. Fails if the launcher cannot be started. */
[[nodiscard]] bool pb_spawn_child(pb_system *system, pb_child *child, pb_command command,
                                  pb_error *error);
/* Waits for `child` to end, sets `usage`, and fails as pb_time_command does. `child` then counts as
 * the last command. */
[[nodiscard]] bool pb_reap_child(pb_system *system, pb_child *child, pb_usage *usage,
                                 pb_error *error);
/* Kills `child` and its descendants, if it is running. The caller must still reap it. */
void pb_stop_child(const pb_child *child);
/* Returns true if `process` belongs to `child`, and so is safe to signal. */
bool pb_child_has_descendant(const pb_child *child, pid_t process);

#endif
