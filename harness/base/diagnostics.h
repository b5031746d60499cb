/* A list of validation failures. A check continues after each one, so that a single pass reports
 * them all. */
#ifndef PB_BASE_DIAGNOSTICS_H
#define PB_BASE_DIAGNOSTICS_H

#include "harness/base/error.h"

#include <stddef.h>

/* Initialize with zeros, and finish with pb_close_diagnostics, or else free `text`. */
typedef struct {
    size_t count;     /* includes those that `text` omits */
    char subject[64]; /* the prefix of subsequent diagnostics */
    char first[512];  /* the first diagnostic, with its subject */
    char *text;       /* the first 30 diagnostics, one per line */
} pb_diagnostics;

void pb_set_diagnostic_subject(pb_diagnostics *diagnostics, const char *format, ...) PB_PRINTF(2);
/* Formats, truncates and sanitizes a message, and adds it with the current subject. */
void pb_add_diagnostic(pb_diagnostics *diagnostics, const char *format, ...) PB_PRINTF(2);
/* Frees `text`, and returns true if there are no diagnostics. Otherwise sets `error` to
 * `status`, with `heading` followed by the list. */
[[nodiscard]] bool pb_close_diagnostics(pb_diagnostics *diagnostics, pb_status status,
                                        const char *heading, pb_error *error);

#endif
