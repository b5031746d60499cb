#include "harness/base/cgroups.h"

#include "harness/base/files.h"
#include "harness/base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

bool pb_read_first_line(const char *directory, const char *name, char *line, int size) {
    PB_AUTO char *path = pb_heap_join_path(directory, name);
    FILE *file = fopen(path, "re");
    bool ok = file && fgets(line, size, file);
    return file && fclose(file) == 0 && ok;
}

/* Any ancestor of `group` can impose a limit. Modifies `group`. */
static double get_min_ancestor_limit(const char *mount_point, char *group,
                                     double (*read_limit)(const char *directory)) {
    double minimum = INFINITY;
    for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        PB_AUTO char *directory = pb_heap_sprintf("%s%s", mount_point, group);
        minimum = fmin(minimum, read_limit(directory));
    }
    return minimum;
}

double pb_get_min_cgroup_limit(const char *controller,
                               double (*read_limit)(const char *directory)) {
    PB_AUTO char *pattern = pb_heap_sprintf(",%s,", controller);
    PB_AUTO char *version1_root = pb_heap_sprintf(CGROUP_ROOT "/%s", controller);
    double minimum = INFINITY;
    FILE *file = fopen("/proc/self/cgroup", "re");
    for (char line[4096]; file && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        const char *names = strsep(&rest, ":");
        PB_AUTO char *controllers = pb_heap_sprintf(",%s,", names ? names : "");
        if (!names || !rest)
            continue;
        /* The line of version 2 names no controller. */
        bool is_version2 = !*names;
        if (is_version2 || strstr(controllers, pattern))
            minimum =
                fmin(minimum, get_min_ancestor_limit(is_version2 ? CGROUP_ROOT : version1_root,
                                                     strsep(&rest, "\n"), read_limit));
    }
    if (file)
        fclose(file);
    return minimum;
}
