/* cmocka, and the assertions that it lacks. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name([[maybe_unused]] void **state)

#define assert_near(actual, expected, tolerance)                                                   \
    check_near(actual, expected, tolerance, __FILE__, __LINE__)
#define assert_contains(text, substring) check_contains(text, substring, __FILE__, __LINE__)

/* A NaN matches only another NaN. */
static inline void check_near(double actual, double expected, double tolerance, const char *file,
                              int line) {
    if (fabs(actual - expected) <= tolerance || (isnan(actual) && isnan(expected)))
        return;
    print_error("%.17g is not within %g of %.17g\n", actual, tolerance, expected);
    _fail(file, line);
}

static inline void check_contains(const char *text, const char *substring, const char *file,
                                  int line) {
    if (text && strstr(text, substring))
        return;
    print_error("'%s' does not contain '%s'\n", text ? text : "", substring);
    _fail(file, line);
}

#endif
