/* Formats quantities with their units for reports. */
#ifndef PB_MODEL_UNITS_H
#define PB_MODEL_UNITS_H

#include <stddef.h>

/* The units that get special formatting. PB_COUNT_UNIT is that of a dimensionless count. */
#define PB_SECONDS "seconds"
#define PB_BYTES "bytes"
#define PB_COUNT_UNIT "count"

/* A string that is returned by value, for use as a format argument. */
typedef struct {
    char text[64];
} pb_short_text;

/* Formats `value` to about four significant digits. Seconds and bytes are scaled, as in "1.250
 * ms". A unit that a program defines is sanitized and truncated. */
pb_short_text pb_format_quantity(double value, const char *unit);
/* Formats `value` as pb_format_quantity does, without trailing zeros, for a chart's axis. */
pb_short_text pb_format_round_quantity(double value, const char *unit);

static inline const char *pb_get_plural_suffix(size_t count) {
    return count == 1 ? "" : "s";
}

#endif
