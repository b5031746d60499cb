#include "harness/base/error.h"

#include "harness/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pb_error_set(pb_error *error, pb_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    error->status = status;
    error->code = PB_NO_CODE;
    *error->first_diagnostic = '\0';
    *error->private_text = '\0';
}

void pb_error_add_private(pb_error *error, const char *format, ...) {
    size_t used = strlen(error->private_text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->private_text + used, sizeof error->private_text - used, format, arguments);
    va_end(arguments);
}

void pb_error_prefix(pb_error *error, const char *format, ...) {
    char context[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    PB_AUTO char *text = pb_heap_sprintf("%s: %s", context, error->text);
    snprintf(error->text, sizeof error->text, "%s", text);
}

int pb_error_report(FILE *stream, const char *program, const pb_error *error) {
    PB_AUTO char *shown = pb_heap_sprintf("%s%s", error->text, error->private_text);
    pb_sanitize_in_place(shown, strlen(shown), "\n\t");
    fprintf(stream, "%s: %s\n", program, shown);
    return (int)error->status;
}
