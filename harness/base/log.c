#include "harness/base/log.h"

#include "harness/base/clock.h"
#include "harness/base/text.h"

#include <string.h>

void pb_write_log(const pb_log *log, pb_log_level level, const char *format, ...) {
    if (!log->stream || level > log->max_level)
        return;
    va_list arguments;
    va_start(arguments, format);
    PB_AUTO char *line = pb_heap_vsprintf(format, arguments);
    va_end(arguments);
    pb_sanitize_in_place(line, strlen(line), "");
    if (level == PB_LOG_DEBUG)
        fprintf(log->stream, "debug %8.3f %s\n",
                pb_convert_to_seconds(pb_get_monotonic_ns() - log->start_ns), line);
    else
        fprintf(log->stream, "%s\n", line);
}
