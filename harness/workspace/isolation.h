/* Compares the files that a build or run used with what the other arms contain and wrote, and fails
 * if an arm did not run its own code. Each error names the file and a remedy. docs/isolation.md
 * lists the checks. All memory belongs to the view's pool. */
#ifndef PB_WORKSPACE_ISOLATION_H
#define PB_WORKSPACE_ISOLATION_H

#include "harness/model/run.h"
#include "harness/workspace/build.h"
#include "harness/workspace/watch.h"

/* A period in which one build, or one arm's run, was the only command running. A file whose change
 * time is in the period is attributed to that command. */
typedef struct {
    int64_t start_ns, end_ns;
    const pb_build *build; /* nullptr for a run */
    const char *arm;
} pb_activity_interval;

/* An installed package with a changed requirement, which an arm loaded and did not install. */
typedef struct {
    const char *name; /* its metadata directory and the requirement's file */
    const char *arm;
    bool is_satisfied; /* the arm's build accepted the installed version */
} pb_shared_package;

/* The caller sets `view` and `snapshots`, and zeroes the other members. */
typedef struct {
    pb_view *view;
    PB_LIST(const pb_snapshot *) snapshots;
    pb_strings changed_sources;     /* the names that differ between any two snapshots, sorted */
    pb_strings changed_non_sources; /* the paths that differ between the revisions and are in no
                                       snapshot */
    PB_LIST(pb_activity_interval) intervals;
    pb_entries digests;       /* of the programs and libraries that have been hashed, by path */
    pb_watch_list used_files; /* see pb_watch_used_files */
    PB_LIST(pb_shared_package) shared_packages;
} pb_isolation;

/* Fills in `changed_sources` and `changed_non_sources`. Call once, after adding every snapshot.
 * Fails if git does. */
[[nodiscard]] bool pb_find_differences(pb_isolation *isolation, pb_error *error);

/* Returns the timestamp that a file written now would get, in nanoseconds. */
int64_t pb_get_file_clock_ns(void);
/* Starts an interval for `build`, or for a run of `arm` if `build` is nullptr. If `is_exact`, first
 * waits up to 20 ms for the file clock to pass the end of the previous interval. */
void pb_begin_activity(pb_isolation *isolation, const pb_build *build, const char *arm,
                       bool is_exact);
/* Ends the latest interval. */
void pb_end_activity(pb_isolation *isolation);

/* A build or run that has ended, with its trace. */
typedef struct {
    pb_isolation *isolation;
    const pb_build *build;
    const pb_workspace_directory *location;
    const char *arm; /* nullptr for the build itself */
    pb_traced_files files;
    bool is_same_command; /* all arms have this command, so only their snapshots distinguish them */
    int64_t start_ns;     /* of a run, from pb_get_file_clock_ns, before its --before command */
} pb_traced_command;

/* Fills in build->installed and build->products, and fails if the build broke isolation. */
[[nodiscard]] bool pb_check_build(pb_traced_command traced, pb_build *build, pb_error *error);
/* Fails if the run broke isolation. Otherwise fills `inspection` with the files that it loaded and
 * read, and with those that it reused from an earlier run. */
[[nodiscard]] bool pb_check_run(pb_traced_command traced, pb_inspection *inspection,
                                pb_error *error);
/* Fails if the tracer stopped the command before it wrote to a shared directory. */
[[nodiscard]] bool pb_check_blocked_writes(pb_traced_command traced, pb_error *error);
/* For a command that failed. If it looked for a file that only the working tree has, or read a Git
 * LFS pointer, says so in the private text of `error`. */
void pb_add_missing_file_hint(pb_traced_command traced, pb_error *error);
/* Fails, naming the file, if one that pb_watch_used_files watches has changed. */
[[nodiscard]] bool pb_check_used_files(const pb_isolation *isolation, pb_error *error);
/* Fails if a watched file differs from its entry in `recorded`, from an earlier invocation. */
[[nodiscard]] bool pb_check_recorded_files(const pb_isolation *isolation, pb_entries recorded,
                                           pb_error *error);

/* The parts of those checks. */

typedef enum {
    PB_OWNER_ARM,          /* in the arm's workspace, or in the project if commands run in place */
    PB_OWNER_WORKING_TREE, /* in the user's project directory, although the arm has its own copy */
    PB_OWNER_EXTERNAL,     /* outside the project, or exposed to every arm */
    PB_OWNER_HARNESS       /* an input, or elsewhere in the scratch directory */
} pb_file_owner;

/* Classifies `path`. Except for PB_OWNER_HARNESS, sets `name` to the path relative to the project
 * root, or to nullptr if it is outside the project. */
pb_file_owner pb_get_file_owner(pb_traced_command traced, const char *path, const char **name);
/* Returns the digest of the file that the command saw at `path`, or "" if it cannot be read. */
const char *pb_hash_traced_file(pb_traced_command traced, const char *path);
/* loaded_files.c: returns the digests of the programs and libraries that a run used, sorted by
 * name. */
pb_entries pb_list_loaded_files(pb_traced_command traced);
/* used_files.c: watches the files outside its snapshot that a run read and did not write, and adds
 * the new ones to inspection->used_files. Fails if one is code that changed between earlier runs.
 */
[[nodiscard]] bool pb_watch_used_files(pb_traced_command traced, pb_inspection *inspection,
                                       pb_error *error);
/* requirements.c: fails if the arms require different versions of a package but load the same one.
 */
[[nodiscard]] bool pb_check_requirements(pb_traced_command traced, pb_error *error);
/* missing_files.c: fails if a file that the command read is a Git LFS pointer instead of its data.
 */
[[nodiscard]] bool pb_check_lfs_pointers(pb_traced_command traced, pb_error *error);
/* stale_code.c: fails if the code that a run used cannot contain its arm's changes. */
[[nodiscard]] bool pb_check_stale_code(pb_traced_command traced, pb_error *error);

#endif
