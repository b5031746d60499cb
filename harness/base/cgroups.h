/* Resource limits from control groups, versions 1 and 2. */
#ifndef PB_BASE_CGROUPS_H
#define PB_BASE_CGROUPS_H

/* Calls `read_limit` on the directory of this process's cgroup for `controller`, and on each
 * ancestor. Returns the minimum, or infinity if there is no such cgroup. */
double pb_get_min_cgroup_limit(const char *controller, double (*read_limit)(const char *directory));
/* Reads the first line of the file `name` in `directory` into `line`, a buffer of `size` bytes.
 * Returns false if the file is unreadable or empty. */
bool pb_read_first_line(const char *directory, const char *name, char *line, int size);

#endif
