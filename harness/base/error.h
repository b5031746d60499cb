/* Error handling. A function that can fail takes a caller-owned `pb_error *` as its last
 * parameter, and returns false or nullptr after filling it in. After a success the struct's
 * contents are unspecified. Only main functions print errors. */
#ifndef PB_BASE_ERROR_H
#define PB_BASE_ERROR_H

#include <stdio.h>

/* Marks a printf-style function whose format is parameter number `position`, counted from 1. */
#define PB_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define PB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These are also the exit statuses of pairbench and its workers. */
typedef enum {
    PB_OK = 0,
    PB_FAILED = 1,        /* a run, a check or a system call failed */
    PB_INVALID_INPUT = 2, /* an invalid option, manifest or file */
    PB_REGRESSED = 3,     /* a gate found a regression, or a rerun did not reproduce the verdict */
    PB_UNCONFIRMED = 4    /* a gate or a bisection ended without a definite result */
} pb_status;

/* The causes that callers act on. pb_error_set clears the code, and pb_error_prefix keeps it. */
typedef enum {
    PB_NO_CODE,
    PB_TIMEOUT,          /* a run exceeded --timeout */
    PB_CANDIDATE_TIMEOUT /* a run of an arm other than the baseline exceeded --timeout */
} pb_error_code;

typedef struct {
    pb_status status;
    pb_error_code code;
    char text[16384];
    /* The first diagnostic if `text` lists any; otherwise empty. */
    char first_diagnostic[512];
    /* Printed after `text` on the terminal and never stored, because it may quote a secret from
     * a log. */
    char private_text[8192];
} pb_error;

/* Overwrites every member of `error`. No format argument may point into `error`. */
void pb_error_set(pb_error *error, pb_status status, const char *format, ...) PB_PRINTF(3);
/* Appends to `private_text`. */
void pb_error_add_private(pb_error *error, const char *format, ...) PB_PRINTF(2);
/* Inserts "CONTEXT: " before `text`, where CONTEXT is the formatted string. */
void pb_error_prefix(pb_error *error, const char *format, ...) PB_PRINTF(2);

/* Each macro evaluates to false, so that a function can end with `return pb_fail(...)`. */
#define pb_fail(error, ...) (pb_error_set(error, PB_FAILED, __VA_ARGS__), false)
#define pb_fail_invalid_input(error, ...)                                                          \
    (pb_error_set(error, PB_INVALID_INPUT, __VA_ARGS__), false)
#define pb_add_error_context(error, ...) (pb_error_prefix(error, __VA_ARGS__), false)

/* Writes "PROGRAM: TEXT" and the private text to `stream`, and returns the exit status. */
int pb_error_report(FILE *stream, const char *program, const pb_error *error);

#endif
