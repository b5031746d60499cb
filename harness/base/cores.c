#include "harness/base/cores.h"

#include "harness/base/cgroups.h"
#include "harness/base/select.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

/* Returns the quota in CPUs. cgroup version 2 has "QUOTA PERIOD" in one file, and version 1 has
 * two files. An unlimited quota is "max" or -1. */
static double read_cpu_quota(const char *directory) {
    char line[64] = "";
    char period[64] = "";
    if (!pb_read_first_line(directory, "cpu.max", line, sizeof line) &&
        pb_read_first_line(directory, "cpu.cfs_quota_us", line, sizeof line))
        pb_read_first_line(directory, "cpu.cfs_period_us", period, sizeof period);
    char *rest;
    double quota = strtod(line, &rest);
    return quota > 0 ? quota / strtod(*period ? period : rest, nullptr) : INFINITY;
}

int pb_count_cores(void) {
    cpu_set_t allowed;
    int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return (int)fmin(count, ceil(pb_get_min_cgroup_limit("cpu", read_cpu_quota)));
}

/* Returns the lowest CPU number among the hardware threads of the core that `cpu` belongs to. */
static long get_first_sibling(int cpu) {
    char line[64] = "";
    PB_AUTO char *directory = pb_heap_sprintf("/sys/devices/system/cpu/cpu%d/topology", cpu);
    return pb_read_first_line(directory, "thread_siblings_list", line, sizeof line)
               ? strtol(line, nullptr, 10)
               : cpu;
}

pb_strings pb_partition_cores(pb_pool *pool, size_t partition_count) {
    cpu_set_t allowed;
    PB_LIST(int64_t) cpus = {0}; /* sort keys: by core, then by CPU number */
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            pb_push(pool, cpus, get_first_sibling(cpu) * CPU_SETSIZE + cpu);
    pb_strings lists = {0};
    if (!cpus.items)
        return lists;
    qsort(cpus.items, cpus.count, sizeof *cpus.items, pb_compare_int64);
    size_t partition_size = cpus.count > partition_count ? cpus.count / partition_count : 1;
    for (size_t partition = 0; partition < partition_count; partition++) {
        char *list = nullptr;
        for (size_t i = 0; i < partition_size; i++)
            pb_append_format(&list, "%s%ld", i ? "," : "",
                             cpus.items[(partition * partition_size + i) % cpus.count] %
                                 CPU_SETSIZE);
        pb_push(pool, lists, pb_pool_adopt(pool, list));
    }
    return lists;
}

bool pb_set_core_affinity(const char *list, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings numbers = pb_split_string(pool, list, ",");
    cpu_set_t mask;
    CPU_ZERO(&mask);
    PB_EACH (number, numbers) {
        long core;
        if (!pb_parse_integer(*number, 0, CPU_SETSIZE - 1, &core))
            return pb_fail_invalid_input(error, "'%s' is not a comma-separated list of CPU numbers",
                                         list);
        CPU_SET(core, &mask);
    }
    return sched_setaffinity(0, sizeof mask, &mask) == 0 ||
           pb_fail(error, "cannot set the CPU affinity to %s: %m", list);
}
