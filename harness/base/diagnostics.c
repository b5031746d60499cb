#include "harness/base/diagnostics.h"

#include "harness/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

constexpr size_t MAX_LISTED_COUNT = 30;
constexpr size_t MAX_LINE_BYTES = 400;

void pb_set_diagnostic_subject(pb_diagnostics *diagnostics, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostics->subject, sizeof diagnostics->subject, format, arguments);
    va_end(arguments);
}

void pb_add_diagnostic(pb_diagnostics *diagnostics, const char *format, ...) {
    if (diagnostics->count++ >= MAX_LISTED_COUNT)
        return;
    char line[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    PB_AUTO char *diagnostic =
        pb_heap_sprintf("%s%s%s", diagnostics->subject, *diagnostics->subject ? ": " : "",
                        pb_sanitize_text(line).text);
    if (diagnostics->count == 1)
        snprintf(diagnostics->first, sizeof diagnostics->first, "%s", diagnostic);
    pb_append_format(&diagnostics->text, "\n  %s", diagnostic);
}

bool pb_close_diagnostics(pb_diagnostics *diagnostics, pb_status status, const char *heading,
                          pb_error *error) {
    if (diagnostics->count > MAX_LISTED_COUNT)
        pb_append_format(&diagnostics->text, "\n  and %zu more",
                         diagnostics->count - MAX_LISTED_COUNT);
    if (diagnostics->count) {
        pb_error_set(error, status, "%s:%s", heading, diagnostics->text);
        snprintf(error->first_diagnostic, sizeof error->first_diagnostic, "%s", diagnostics->first);
    }
    free(diagnostics->text);
    diagnostics->text = nullptr;
    return diagnostics->count == 0;
}
