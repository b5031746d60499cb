/* The directory in a staging archive through which a submitter and its jobs communicate. Files are
 * created atomically and nothing is locked, so it may be on a network file system.
 *
 *   order.json        the job settings
 *   plan/             the protocol, the manifest and each arm's sources
 *   claims/ROUND/CELL created exclusively by the job that runs the cell; contains its Slurm job ID
 *   lost/ROUND/CELL   why that job did not complete the cell
 *   done/CELL         the cell's archive, packed
 *   failed/           the first failure of the benchmarked program itself
 *
 * Logs may contain secrets, so they are in the settings' log_directory, outside the archive. */
#ifndef PB_RUNNER_DISTRIBUTED_JOB_DIRECTORY_H
#define PB_RUNNER_DISTRIBUTED_JOB_DIRECTORY_H

#include "harness/runner/distributed/distributed.h"

/* What jobs need besides the protocol. */
typedef struct {
    const char *job_name;          /* unique to this experiment */
    const char *working_directory; /* the submitter's */
    const char *workload_root;
    pb_distribution_options distribution;
    pb_entries options;    /* the workload's, with the paths that an archived protocol omits */
    double budget_seconds; /* this and the next three are as in pb_specification */
    bool reach_interval, no_namespace, no_trace;
    const char *log_directory; /* has a file for each job, and one for each posted failure */
    const char *origin_tag;    /* of the other settings and the plan; may be nullptr */
} pb_job_settings;

typedef struct {
    pb_pool *pool;    /* that of plan.experiment; it owns all members */
    const char *path; /* absolute */
    pb_job_settings settings;
    /* Its experiment has the protocol, the manifest, and one invocation with the source digests. */
    pb_audit plan;
    size_t cell_count;
} pb_job_directory;

/* Creates the job directory in `staging`, with a snapshot of the sources of `plan`. */
[[nodiscard]] bool pb_create_job_directory(const pb_plan *plan,
                                           pb_distribution_options distribution,
                                           const pb_staging_archive *staging, pb_error *error);

/* Reads the settings and the plan in `staging_directory`. Close `directory` even if this fails. */
[[nodiscard]] bool pb_open_job_directory(pb_job_directory *directory, const char *staging_directory,
                                         pb_error *error);
void pb_close_job_directory(pb_job_directory *directory);

/* Formats a path, and resolves a relative one in `directory`. The caller frees the result. */
char *pb_format_job_path(const pb_job_directory *directory, const char *format, ...) PB_PRINTF(2);

/* Returns the text of the file at such a path, in the pool; or nullptr if it cannot be read or is
 * larger than 64 KiB. */
const char *pb_read_job_file(const pb_job_directory *directory, const char *format, ...)
    PB_PRINTF(2);

bool pb_is_cell_done(const pb_job_directory *directory, size_t cell);
size_t pb_count_done_cells(const pb_job_directory *directory);
/* Returns the number of rounds of jobs that have been started. */
size_t pb_count_rounds(const pb_job_directory *directory);

/* Records `error` for the submitter, unless another job has recorded one. `incomplete_archive` is
 * copied with it, and may be nullptr. Errors while writing are ignored. */
void pb_post_failure(const pb_job_directory *directory, const char *incomplete_archive,
                     const pb_error *error);

/* Fails with the posted error, if there is one. */
[[nodiscard]] bool pb_check_no_failure(const pb_job_directory *directory, pb_error *error);

/* merge.c. Writes the archive of all cells, which must be done, to `path`. It is a .tar.gz with the
 * top directory `packed_root`, or a directory if that is nullptr. Modifies directory->plan. */
[[nodiscard]] bool pb_merge_cells(pb_job_directory *directory, const char *path,
                                  const char *packed_root, pb_error *error);

#endif
