#include "harness/system/memory.h"

#include "harness/base/cgroups.h"
#include "harness/base/files.h"
#include "harness/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns the number on the first line of the file that begins with `key`, or NaN. */
static double read_keyed_number(const char *directory, const char *name, const char *key) {
    PB_AUTO char *path = pb_heap_join_path(directory, name);
    FILE *file = fopen(path, "re");
    double value = NAN;
    for (char line[256]; file && isnan(value) && fgets(line, sizeof line, file);)
        if (pb_starts_with(line, key))
            value = strtod(line + strlen(key), nullptr);
    if (file)
        fclose(file);
    return value;
}

/* The page cache counts against the limit too, but is reclaimable, so only anonymous memory is
 * subtracted. An unlimited cgroup has "max" in version 2, and a huge number in version 1. */
static double read_cgroup_free_bytes(const char *directory) {
    char line[64] = "";
    bool is_cgroup_v2 = pb_read_first_line(directory, "memory.max", line, sizeof line);
    if (!is_cgroup_v2)
        pb_read_first_line(directory, "memory.limit_in_bytes", line, sizeof line);
    double limit = strtod(line, nullptr);
    const char *key = is_cgroup_v2 ? "anon " : "total_rss ";
    return limit > 0 ? limit - read_keyed_number(directory, "memory.stat", key) : INFINITY;
}

double pb_get_free_memory(void) {
    return fmin(1024 * read_keyed_number("/proc", "meminfo", "MemAvailable:"),
                pb_get_min_cgroup_limit("memory", read_cgroup_free_bytes));
}
