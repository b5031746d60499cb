/* The monotonic clock, which all processes on a machine share. */
#ifndef PB_BASE_CLOCK_H
#define PB_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t pb_get_monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double pb_convert_to_seconds(int64_t nanoseconds) {
    return (double)nanoseconds / 1e9;
}

#endif
