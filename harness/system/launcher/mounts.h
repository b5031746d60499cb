/* The launcher's mounts, which the commands that it starts inherit. They change between commands,
 * so the cost of mounting and of destroying a namespace is outside the measured times. */
#ifndef PB_SYSTEM_LAUNCHER_MOUNTS_H
#define PB_SYSTEM_LAUNCHER_MOUNTS_H

#include <stddef.h>

/* Mounts and unmounts until exactly the `count` mounts in `strings` exist. Each has
 * PB_STRINGS_PER_MOUNT strings; see protocol.h. The first call with a mount permanently enters a
 * mount namespace. Returns nullptr on success. Otherwise it sets errno and returns the path that
 * failed, or a description of the namespace, which the caller must not free. */
const char *pb_set_mounts(char *const *strings, size_t count);

#endif
