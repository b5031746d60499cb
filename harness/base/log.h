/* Progress and debug messages. Library code never prints: it writes to the log that main set up. */
#ifndef PB_BASE_LOG_H
#define PB_BASE_LOG_H

#include "harness/base/error.h"

#include <stdint.h>
#include <stdio.h>

typedef enum {
    PB_LOG_INFO, /* progress and notices, which are always shown */
    PB_LOG_DEBUG /* what --verbose adds */
} pb_log_level;

typedef struct {
    FILE *stream;           /* not owned; nullptr discards every message */
    pb_log_level max_level; /* messages of a higher level are discarded */
    int64_t start_ns;       /* monotonic time from which debug messages are stamped */
} pb_log;

/* Writes one line and appends the newline. Control characters are replaced, so the arguments may be
 * untrusted text. Never pass the value of an environment variable, which may be a secret. */
void pb_write_log(const pb_log *log, pb_log_level level, const char *format, ...) PB_PRINTF(3);

#define pb_log_info(log, ...) pb_write_log(log, PB_LOG_INFO, __VA_ARGS__)
/* The arguments are evaluated only if the message will be shown. */
#define pb_log_debug(log, ...)                                                                     \
    ((log)->max_level >= PB_LOG_DEBUG ? pb_write_log(log, PB_LOG_DEBUG, __VA_ARGS__) : (void)0)

#endif
