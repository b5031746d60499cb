/* A job claims cells, and runs each as a separate experiment. */
#include "harness/archive/format/layout.h"
#include "harness/archive/tar.h"
#include "harness/base/clock.h"
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/runner/distributed/job_directory.h"
#include "harness/runner/rerun/restore_plan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* For this long after its start, a job also claims cells beyond its quota. That saves a wait in the
 * queue for each quick cell, and uses little of a time limit that is meant for one slow cell. */
constexpr double EXTRA_CLAIM_SECONDS = 20;
/* A scheduler signals all of a job's processes, and the workload may get its signal first. A job
 * waits this long for its own signal before it blames the workload for a failure. */
enum { SIGNAL_GRACE_SECONDS = 1 };

typedef struct {
    pb_job_assignment assignment;
    pb_job_directory directory;
    pb_workload workload;
    pb_plan plan; /* of all the cells */
    pb_build_cache build_cache;
} job_context;

static bool open_job(pb_system *system, job_context *job, const char *staging_directory,
                     pb_error *error) {
    if (!pb_open_job_directory(&job->directory, staging_directory, error))
        return false;
    const pb_job_settings *settings = &job->directory.settings;
    job->workload.pool = job->build_cache.pool = job->directory.pool;
    job->plan = (pb_plan){.system = system,
                          .spec = {.workload = &job->workload,
                                   .protocol = {.options = settings->options},
                                   .no_namespace = settings->no_namespace,
                                   .no_trace = settings->no_trace},
                          .original = &job->directory.plan,
                          .is_nested = true,
                          .build_cache = &job->build_cache,
                          .is_part = true};
    const char *path = settings->working_directory;
    if (chdir(path) != 0 || setenv("PWD", path, 1) != 0)
        return pb_fail(error, "cannot enter %s, which every node must share: %m", path);
    return pb_get_scratch_directory(system, error) &&
           pb_workload_restore(&job->workload, &job->directory.plan.experiment,
                               settings->workload_root, error) &&
           pb_restore_plan(&job->plan, error);
}

/* Marks `cell` as done. The sources and the schemas are left out, since the plan has them. */
static bool store_cell_archive(const job_context *job, size_t cell, const char *archive_path,
                               pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_remove_tree(pb_join_path(pool, archive_path, "data/schemas"));
    for (size_t arm = 0; arm < job->plan.spec.protocol.arms.count; arm++)
        unlink(pb_join_path(pool, archive_path, pb_get_source_archive_path(pool, arm)));
    const char *packed_path = pb_pool_sprintf(pool, "%s.tar.gz", archive_path);
    PB_AUTO_BYTES bytes = {0};
    PB_AUTO char *done_path = pb_format_job_path(&job->directory, "done/%zu", cell);
    return pb_tar_pack(archive_path, "", packed_path, error) &&
           pb_read_file(packed_path, PB_MAX_ARCHIVE_BYTES, &bytes, error) &&
           pb_write_file_atomically(done_path, bytes.data, bytes.size, error);
}

/* Posts `error` with the cell's parameters, unless the job itself is being stopped. */
static void report_failure(const job_context *job, size_t cell, const char *incomplete_archive,
                           pb_error *error) {
    if (pb_check_not_interrupted(error))
        sleep(SIGNAL_GRACE_SECONDS);
    if (!pb_check_not_interrupted(error))
        return;
    const char *parameters = pb_join_entries(
        job->directory.pool, job->plan.spec.protocol.cells.items[cell].parameters, ", ");
    if (parameters && !strstr(error->text, parameters))
        pb_error_prefix(error, "%s", parameters);
    pb_post_failure(&job->directory, incomplete_archive, error);
}

/* The cell stays claimed in this round, so the submitter runs it again in the next. */
static bool report_suspension(const job_context *job, size_t cell, pb_error *error) {
    const char reason[] = "its job was suspended while the cell ran";
    PB_AUTO char *path =
        pb_format_job_path(&job->directory, "lost/%ld/%zu", job->assignment.round, cell);
    return pb_write_file_atomically(path, reason, strlen(reason), error);
}

static bool run_cell(const job_context *job, size_t cell, pb_error *error) {
    pb_pool *pool = job->directory.pool;
    const char *cell_directory =
        pb_join_path(pool, pb_get_scratch_directory(job->plan.system, error), "cell");
    /* Shallow copies that have only this cell, and its share of the budget. */
    pb_audit original = job->directory.plan;
    original.experiment.protocol.cells.items += cell;
    original.experiment.protocol.cells.count = 1;
    pb_plan plan = job->plan;
    plan.original = &original;
    plan.spec.protocol.cells.items += cell;
    plan.spec.protocol.cells.count = 1;
    plan.spec.protocol.family_size = (int64_t)job->directory.cell_count;
    plan.spec.budget_seconds /= (double)job->directory.cell_count;
    plan.is_later_cell = cell > 0;
    plan.target = pb_join_path(pool, cell_directory, "archive");

    /* The clock keeps running during a suspension, so a cell that had one is discarded. */
    pb_consume_suspension();
    pb_plan_result result = {0};
    bool succeeded =
        pb_check_gpu_available(&plan, error) && pb_run_experiment(&plan, &result, error);
    if (pb_consume_suspension() && pb_check_not_interrupted(error))
        succeeded = report_suspension(job, cell, error);
    else if (succeeded)
        succeeded = store_cell_archive(job, cell, plan.target, error);
    else
        report_failure(job, cell, result.incomplete, error);
    pb_audit_free(&result.audit);
    pb_remove_tree(cell_directory);
    return succeeded;
}

/* Returns false if `cell` is done, or another job has claimed it in this round. */
static bool claim_cell(const job_context *job, size_t cell) {
    if (pb_is_cell_done(&job->directory, cell))
        return false;
    PB_AUTO char *path =
        pb_format_job_path(&job->directory, "claims/%ld/%zu", job->assignment.round, cell);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    const char *array_id = getenv("SLURM_ARRAY_JOB_ID"), *task_id = getenv("SLURM_ARRAY_TASK_ID");
    if (array_id && task_id)
        dprintf(fd, "%s_%s", array_id, task_id);
    return close(fd) == 0;
}

static bool claim_and_run_cells(const job_context *job, pb_error *error) {
    int64_t start_ns = pb_get_monotonic_ns();
    long claimed_count = 0;
    for (size_t cell = 0; cell < job->directory.cell_count; cell++) {
        if (claimed_count >= job->assignment.quota &&
            pb_convert_to_seconds(pb_get_monotonic_ns() - start_ns) > EXTRA_CLAIM_SECONDS)
            break;
        if (!pb_check_not_interrupted(error))
            return false;
        if (!claim_cell(job, cell))
            continue;
        claimed_count++;
        if (!pb_check_no_failure(&job->directory, error) || !run_cell(job, cell, error))
            return false;
    }
    return true;
}

bool pb_run_job(pb_system *system, const char *staging_directory, pb_job_assignment assignment,
                pb_error *error) {
    pb_stop_commands_on_interrupt(system);
    pb_catch_suspensions();
    if (assignment.cores && !pb_set_core_affinity(assignment.cores, error))
        return false;
    job_context job = {.assignment = assignment};
    bool succeeded =
        open_job(system, &job, staging_directory, error) && claim_and_run_cells(&job, error);
    pb_workload_close(&job.workload);
    pb_close_job_directory(&job.directory);
    return succeeded;
}
