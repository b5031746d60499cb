/* The client side of pb-launcher, for use inside harness/system. A result belongs to the system,
 * and is valid until the next command ends. */
#ifndef PB_SYSTEM_LAUNCHER_H
#define PB_SYSTEM_LAUNCHER_H

#include "harness/system/children.h"

/* Runs `command`, whose program and directory must be set, to its end. If `capture`, its standard
 * output is kept. Returns nullptr after an interrupt, or if the launcher fails; a command that
 * fails still has a result. */
const pb_launch_result *pb_launch_and_wait(pb_system *system, pb_command command, bool capture,
                                           pb_error *error);
const pb_launch_result *pb_get_last_launch_result(const pb_system *system);
/* Waits for `child` to end, and then kills its launcher. Returns nullptr if the launcher died
 * first. */
const pb_launch_result *pb_wait_for_child(pb_system *system, pb_child *child);

#endif
