/* Prepares every arm of a specification to run: binds the inputs, snapshots and builds the sources,
 * and gives each arm a private copy of its build.
 *
 * Call the functions in the order in which they are declared. All memory belongs to the pool, and
 * all files are in the system's scratch directory, so there is nothing to close. */
#ifndef PB_WORKSPACE_WORKSPACE_SET_H
#define PB_WORKSPACE_WORKSPACE_SET_H

#include "harness/archive/audit/audit.h"
#include "harness/model/specification.h"
#include "harness/workspace/build_cache.h"
#include "harness/workspace/isolation.h"

/* An executable in a workspace. */
typedef struct {
    const char *path;
    pb_build_digests *digests; /* the digests of it, its kernels and its sources */
    pb_watch_list files;       /* it and its kernels, which must not change */
} pb_program_record;

/* One arm's private copy of a build. Cells that have the same build share it. */
typedef struct {
    size_t arm;
    const pb_build *build;
    pb_workspace_directory location;
    pb_watch_list sources;           /* must not change */
    pb_build_digests source_digests; /* the part of the digests that all of its programs share */
    PB_LIST(pb_program_record *) programs;
} pb_workspace;

/* One arm in one cell. */
typedef struct {
    pb_workspace *workspace;    /* set by pb_build_arms */
    pb_program_record *program; /* set by pb_record_setups */
} pb_prepared_arm;

/* Must not be moved once it is open, since `isolation` points to `view`. */
typedef struct {
    pb_pool *pool;
    const pb_specification *spec;
    const pb_manifest *manifest; /* that of `spec` */
    pb_build_cache *build_cache; /* may be nullptr */
    pb_view view;
    pb_isolation isolation;
    const char *untraced_reason; /* nullptr if builds and inspections are traced */
    const pb_snapshot *snapshots[PB_MAX_ARMS];
    pb_prepared_arm *prepared_arms; /* [cells][arms] */
    const char *run_layers;         /* receives the next commands' writes to shared directories */
} pb_workspace_set;

/* Initializes `set`. `spec` and `build_cache` must outlive it. With a `build_cache`, builds are
 * kept for the next set. Fails if the scratch directory cannot be created. */
[[nodiscard]] bool pb_open_workspace_set(pb_workspace_set *set, pb_system *system, pb_pool *pool,
                                         const pb_specification *spec, pb_build_cache *build_cache,
                                         pb_error *error);

/* Hashes the inputs that the manifest names, protects them, and adds their digests to `protocol`
 * and its cells. Fails if one cannot be read. */
[[nodiscard]] bool pb_bind_named_inputs(pb_workspace_set *set, pb_protocol *protocol,
                                        pb_error *error);

/* Fills in `snapshots`: from the source archives of `original` if that is not nullptr, and
 * otherwise from each arm's revision, leaving out `archive_directory`. Every snapshot is taken
 * before any build, so that all arms see the same working tree. */
[[nodiscard]] bool pb_snapshot_arms(pb_workspace_set *set, const pb_audit *original,
                                    const char *archive_directory, pb_error *error);

/* Builds each distinct combination of snapshot, command and variables once, and creates the
 * workspaces. Fails, naming the arm, if a build fails or breaks the arms' isolation. */
[[nodiscard]] bool pb_build_arms(pb_workspace_set *set, pb_error *error);

/* Runs the manifest's `prepare` command, if it has one, and binds the inputs that it lists as
 * pb_bind_named_inputs does. */
[[nodiscard]] bool pb_bind_prepared_inputs(pb_workspace_set *set, pb_protocol *protocol,
                                           pb_error *error);

/* Hashes each arm's program in each cell, watches it from then on, and appends its setup to
 * `invocation`. Fails, naming the arm, if a program does not exist. */
[[nodiscard]] bool pb_record_setups(pb_workspace_set *set, pb_invocation *invocation,
                                    pb_error *error);

/* For a resumption. Fails if a program that was not built here, or the toolchain of one that was,
 * differs between the invocations `first` and `latest`. */
[[nodiscard]] bool pb_check_same_programs(const pb_workspace_set *set, const pb_invocation *first,
                                          const pb_invocation *latest, pb_error *error);

/* Call after each run of an arm. Fails, naming the file, if an input, a source, a program or
 * another file that the arm uses has changed. A changed input is restored first. `run_succeeded` is
 * the outcome of the run: if it is false, `error` holds the cause, and the result is false too. */
[[nodiscard]] bool pb_check_files_unchanged(pb_workspace_set *set, size_t cell, size_t arm,
                                            bool run_succeeded, pb_error *error);

static inline pb_prepared_arm *pb_get_prepared_arm(const pb_workspace_set *set, size_t cell,
                                                   size_t arm) {
    return &set->prepared_arms[cell * set->spec->protocol.arms.count + arm];
}

/* Fails if the archive at `target`, or an output file of `spec`, would be written inside an input.
 * This needs no set, so that it can be checked before anything is written. */
[[nodiscard]] bool pb_check_outputs_outside_inputs(const pb_specification *spec, const char *target,
                                                   pb_error *error);

/* For pb_build_arms: records and watches the sources of a new workspace, whose build is complete.
 */
[[nodiscard]] bool pb_record_sources(pb_workspace_set *set, pb_workspace *workspace,
                                     pb_error *error);

#endif
