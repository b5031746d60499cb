#ifndef PB_SYSTEM_MEMORY_H
#define PB_SYSTEM_MEMORY_H

/* Returns the bytes of host memory that are available without swapping, within the cgroup's
 * limit. */
double pb_get_free_memory(void);

#endif
