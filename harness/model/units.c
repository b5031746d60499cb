#include "harness/model/units.h"

#include "harness/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static pb_short_text format_four_digits(double value, const char *unit) {
    int decimal_count = 1 + (value < 100) + (value < 10);
    pb_short_text formatted;
    snprintf(formatted.text, sizeof formatted.text, "%.*f %s", decimal_count, value, unit);
    return formatted;
}

static pb_short_text format_duration(double seconds) {
    static const char *const units[] = {"s", "ms", "µs", "ns"};
    size_t unit_index = 0;
    for (; seconds < 1 && seconds > 0 && unit_index + 1 < PB_COUNT(units); unit_index++)
        seconds *= 1000;
    return format_four_digits(seconds, units[unit_index]);
}

pb_short_text pb_format_quantity(double value, const char *unit) {
    static const char *const byte_units[] = {"KiB", "MiB", "GiB"};
    pb_short_text formatted;
    int unit_index = (value >= 0x1p20) + (value >= 0x1p34);
    if (pb_strings_equal(unit, PB_SECONDS))
        return format_duration(value);
    if (pb_strings_equal(unit, "joules"))
        return format_four_digits(value, "J");
    if (pb_strings_equal(unit, PB_BYTES))
        snprintf(formatted.text, sizeof formatted.text, "%.1f %s",
                 ldexp(value, -10 * (unit_index + 1)), byte_units[unit_index]);
    else if (pb_strings_equal(unit, PB_COUNT_UNIT))
        snprintf(formatted.text, sizeof formatted.text, "%.15g", value);
    else
        snprintf(formatted.text, sizeof formatted.text, "%.*g %.24s", value < 1e4 ? 4 : 6, value,
                 pb_sanitize_text(unit).text);
    return formatted;
}

pb_short_text pb_format_round_quantity(double value, const char *unit) {
    pb_short_text full = pb_format_quantity(value, unit);
    pb_short_text formatted;
    char *rest;
    double number = strtod(full.text, &rest);
    snprintf(formatted.text, sizeof formatted.text, "%g%.8s", number, rest);
    return formatted;
}
