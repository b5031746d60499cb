#include "harness/system/conditions.h"

#include "harness/base/clock.h"
#include "harness/system/process.h"

#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The columns of /proc/stat. The guest columns that follow are already included in USER. */
enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, STEAL, COLUMN_COUNT };

/* Returns the non-idle time of the cores that this process may run on, or NaN if unknown. */
static double read_busy_seconds(void) {
    cpu_set_t allowed;
    FILE *file =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? fopen("/proc/stat", "re") : nullptr;
    if (!file)
        return NAN;
    double ticks = 0;
    for (char line[256]; fgets(line, sizeof line, file) && pb_starts_with(line, "cpu");) {
        char *cursor = line + strlen("cpu");
        if (!isdigit((unsigned char)*cursor))
            continue;
        size_t core = strtoul(cursor, &cursor, 10);
        for (int column = 0; column < COLUMN_COUNT && CPU_ISSET(core, &allowed); column++)
            ticks += strtod(cursor, &cursor) * (column != IDLE && column != IO_WAIT);
    }
    fclose(file);
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

pb_cpu_load_sample pb_sample_cpu_load(const pb_system *system) {
    return (pb_cpu_load_sample){.time_ns = pb_get_monotonic_ns(),
                                .other_cpu_seconds =
                                    read_busy_seconds() - pb_get_own_cpu_seconds(system)};
}

pb_conditions pb_read_conditions(const pb_system *system, pb_cpu_load_sample *last) {
    double load = NAN;
    getloadavg(&load, 1);
    pb_cpu_load_sample previous = *last;
    *last = pb_sample_cpu_load(system);
    return (pb_conditions){.seconds = pb_convert_to_seconds(last->time_ns - previous.time_ns),
                           .other_cpu_seconds =
                               last->other_cpu_seconds - previous.other_cpu_seconds,
                           .load_average = load};
}
