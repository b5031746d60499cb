/* A preloaded library that replaces CLOCK_MONOTONIC with a counter, for tests of steps, which the
 * mock executor cannot run. Reading the clock advances it by one tick, and sleeping advances it by
 * the requested time and returns at once. pairbench checks a worker's timestamps against its own,
 * so all processes share the counter: it is in the System V shared memory segment whose
 * identifier is SIMULATED_CLOCK_SEGMENT. A shared file would fail the isolation check. */
#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORT [[gnu::visibility("default")]]

constexpr int64_t NS_PER_SECOND = 1000000000;
constexpr int64_t TICK_NS = 10000;

static _Atomic int64_t *clock_ns;

[[gnu::constructor]] static void map_clock(void) {
    const char *segment = getenv("SIMULATED_CLOCK_SEGMENT");
    if (!segment)
        abort();
    clock_ns = shmat((int)strtol(segment, nullptr, 10), nullptr, 0);
    if ((intptr_t)clock_ns == -1)
        abort();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
EXPORT int clock_gettime(clockid_t clock, struct timespec *now) {
    /* The sanitizers read the clock before any constructor has run. */
    if (clock != CLOCK_MONOTONIC || !clock_ns)
        return (int)syscall(SYS_clock_gettime, clock, now);
    int64_t now_ns = *clock_ns += TICK_NS;
    *now = (struct timespec){.tv_sec = now_ns / NS_PER_SECOND, .tv_nsec = now_ns % NS_PER_SECOND};
    return 0;
}

EXPORT int clock_nanosleep([[maybe_unused]] clockid_t clock, int flags, const struct timespec *time,
                           [[maybe_unused]] struct timespec *remaining) {
    int64_t duration_ns = time->tv_sec * NS_PER_SECOND + time->tv_nsec;
    if (flags & TIMER_ABSTIME)
        duration_ns -= *clock_ns;
    if (duration_ns > 0)
        *clock_ns += duration_ns;
    return 0;
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *remaining) {
    return clock_nanosleep(CLOCK_MONOTONIC, 0, duration, remaining);
}

/* pairbench itself calls this to wait for the kernel, which takes real time. */
EXPORT int usleep(useconds_t microseconds) {
    struct timespec duration = {.tv_sec = microseconds / 1000000,
                                .tv_nsec = microseconds % 1000000 * 1000L};
    if (strcmp(program_invocation_short_name, "pairbench") == 0)
        return (int)syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &duration, nullptr);
    return nanosleep(&duration, nullptr);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
