/* Turns SIGINT, SIGTERM and SIGHUP into an ordinary failure, so that cleanup code runs.
 *
 * Signal dispositions belong to the process, so this module is the one in the parent that has
 * global state. */
#ifndef PB_BASE_INTERRUPT_H
#define PB_BASE_INTERRUPT_H

#include "harness/base/error.h"

/* Installs the handlers. Each signal calls `callback(context)`, which must be async-signal-safe,
 * and makes pb_check_not_interrupted fail from then on. `context` must outlive the handlers. */
void pb_catch_interrupts(void (*callback)(void *context), void *context);
/* Fails, naming the signal, if one has arrived. */
[[nodiscard]] bool pb_check_not_interrupted(pb_error *error);

/* Installs handlers that record SIGTSTP and SIGCONT. Slurm sends them around a job's suspension. */
void pb_catch_suspensions(void);
/* Returns true if one of those has arrived since the previous call. */
bool pb_consume_suspension(void);

#endif
