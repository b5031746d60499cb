/* Describes the machine for an archive, without user names, host names or private directories.
 * The results belong to `pool`. */
#ifndef PB_SYSTEM_MACHINE_H
#define PB_SYSTEM_MACHINE_H

#include "harness/model/protocol.h"
#include "harness/system/system.h"

/* Returns the current date and time in UTC, in RFC 3339 format. */
const char *pb_format_current_date(pb_pool *pool);
pb_machine pb_describe_machine(pb_system *system, pb_pool *pool);
/* Returns those of a fixed list of CUDA and OpenMP variables that are set. */
pb_entries pb_describe_environment(pb_pool *pool);
/* Sets or unsets those variables in this process to match `recorded`, except the ones that select a
 * GPU. */
void pb_restore_environment(pb_entries recorded);

#endif
