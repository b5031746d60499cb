/* pairbench resume: continues an experiment that was interrupted or exhausted its budget. */
#include "harness/archive/format/layout.h"
#include "harness/archive/origin.h"
#include "harness/archive/staging_archive.h"
#include "harness/base/paths.h"
#include "harness/cli/commands.h"
#include "harness/cli/present.h"
#include "harness/cli/run_plan.h"
#include "harness/report/rerun.h"
#include "harness/report/table.h"
#include "harness/runner/rerun/restore_plan.h"
#include "harness/stats/schedule.h"
#include "harness/system/machine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static bool is_running(const char *directory) {
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0;
    if (fd >= 0)
        close(fd);
    return is_locked;
}

/* Opens the latest experiment that was written to `path`, finished or not. An unfinished
 * distributed experiment has nothing to audit yet, so it sets `*job_directory` instead of `audit`.
 */
static bool open_latest_experiment(pb_pool *pool, const char *path, pb_audit *audit,
                                   const char **job_directory, pb_error *error) {
    pb_failure failure;
    const char *incomplete = pb_find_failure(pool, path, &failure);
    if (!incomplete)
        return pb_audit_experiment(path, audit, error);
    if (is_running(incomplete))
        return pb_fail_invalid_input(error, "the experiment in %s is still running", incomplete);
    if (!failure.is_interrupted)
        return pb_fail_invalid_input(
            error, "the experiment in %s failed, and more pairs would not undo that: %s",
            incomplete, failure.cause);
    if (pb_has_jobs(incomplete)) {
        *job_directory = incomplete;
        return true;
    }
    if (pb_audit_unfinished(incomplete, audit, error))
        return true;
    error->status = PB_INVALID_INPUT;
    return pb_add_error_context(error, "%s cannot be resumed, so start a new experiment",
                                incomplete);
}

static bool check_resumable(const pb_experiment *experiment, pb_error *error) {
    if (experiment->protocol.format != PB_FORMAT)
        return pb_fail_invalid_input(error, "an archive in format %ld cannot be resumed; rerun it",
                                     experiment->protocol.format);
    if (experiment->protocol.cells.items->host)
        return pb_fail_invalid_input(
            error, "the experiment's cells were distributed over GPUs or jobs, and cannot be "
                   "assigned to the same ones again; start a new experiment");
    for (size_t cell = 0; cell < experiment->protocol.cells.count; cell++)
        if (pb_can_continue(&experiment->cells[cell]))
            return true;
    if (experiment->protocol.pair_count)
        return pb_fail_invalid_input(
            error,
            "the experiment has run its %ld pairs, and adding to a fixed count would make the "
            "interval "
            "invalid; start a new experiment, with --budget if it is to be continued",
            experiment->protocol.pair_count);
    return pb_fail_invalid_input(error, "there is nothing to resume: %s",
                                 experiment->claims.conclusion.stop_reason == PB_STOP_DECIDED
                                     ? "the experiment has its verdict"
                                     : "the experiment has reached an archive's limits");
}

/* Pairs from different machines are not samples of one population. */
static bool check_same_machine(pb_system *system, pb_pool *pool, const pb_machine *recorded,
                               pb_error *error) {
    pb_machine current = pb_describe_machine(system, pool);
    bool is_same = pb_strings_equal(recorded->cpu, current.cpu) &&
                   recorded->core_count == current.core_count &&
                   pb_strings_equal(recorded->system, current.system) &&
                   recorded->devices.count == current.devices.count;
    for (size_t i = 0; is_same && i < current.devices.count; i++) {
        pb_gpu recorded_gpu = recorded->devices.items[i], current_gpu = current.devices.items[i];
        is_same = pb_strings_equal(recorded_gpu.uuid, current_gpu.uuid) &&
                  pb_strings_equal(recorded_gpu.description, current_gpu.description) &&
                  recorded_gpu.is_visible == current_gpu.is_visible;
    }
    return is_same ||
           pb_fail_invalid_input(
               error,
               "the experiment ran on other cores or GPUs, or with another driver, so it cannot "
               "be continued here; rerun it");
}

/* If `path` is an incomplete archive, returns the path of the finished one; otherwise `path`. */
static const char *strip_incomplete_suffix(pb_pool *pool, const char *path) {
    const char *suffix = nullptr;
    for (const char *match = path; (match = strstr(match, "." PB_INCOMPLETE_SUFFIX "-")); match++)
        suffix = match;
    return suffix && pb_load_failure(pool, path, &(pb_failure){0})
               ? pb_pool_sprintf(pool, "%.*s", (int)(suffix - path), path)
               : path;
}

static bool resume_experiment(pb_experiment_options *options, pb_request *request, const char *root,
                              bool is_confirmed, pb_error *error) {
    pb_plan *plan = &options->plan;
    const pb_experiment *experiment = &plan->original->experiment;
    double budget_seconds = plan->spec.budget_seconds;
    plan->spec.protocol.options = request->workload_options;
    if (!plan->target)
        plan->target = strip_incomplete_suffix(request->pool, *request->operands.items);
    if (experiment->protocol.pair_count && budget_seconds > 0)
        return pb_fail_invalid_input(
            error, "the experiment has a fixed count of pairs, %ld, and takes no --budget",
            experiment->protocol.pair_count);
    if (!check_resumable(experiment, error) ||
        !check_same_machine(request->system, request->pool, &experiment->protocol.machine, error) ||
        !pb_workload_restore(&request->workload, experiment, root, error) ||
        !pb_restore_plan(plan, error))
        return false;
    const pb_invocation *last = &experiment->invocations.items[experiment->invocations.count - 1];
    if (!is_confirmed && !pb_is_own_origin_tag(last->origin_tag, last->protocol_sha256)) {
        fputs("You did not make this archive on this machine.\n", stderr);
        pb_print_rows(stderr, pb_list_plan_rows(plan));
        if (!pb_confirm_run(error))
            return false;
    }
    plan->spec.reach_interval = !experiment->protocol.pair_count &&
                                (budget_seconds == 0 || experiment->protocol.gates.count);
    /* The default budget is the sum of the earlier ones. */
    if (budget_seconds > 0)
        plan->spec.budget_seconds = budget_seconds;
    fprintf(stderr, "resuming after %zu runs\n", experiment->runs.count);
    return pb_run_and_print_plan(options, error);
}

static bool resume_jobs(pb_experiment_options *options, pb_request *request,
                        const char *job_directory, bool is_confirmed, pb_error *error) {
    const pb_plan *plan = &options->plan;
    const char *display_path =
        plan->target ? plan->target
                     : strip_incomplete_suffix(request->pool, *request->operands.items);
    if (plan->spec.budget_seconds > 0 || plan->spec.protocol.timeout_seconds > 0 ||
        plan->spec.no_trace || plan->spec.no_namespace)
        return pb_fail_invalid_input(
            error, "the jobs keep the options that they were given, so resume takes only "
                   "--out, --json and --yes");
    if (!is_confirmed && !pb_are_own_jobs(job_directory)) {
        fprintf(stderr,
                "You did not submit these jobs on this machine. Their commands are in "
                "%s/jobs/plan/data/manifest.json, and sbatch's options in %s/jobs/order.json.\n",
                job_directory, job_directory);
        if (!pb_confirm_run(error))
            return false;
    }
    pb_plan resumption = {.system = plan->system,
                          .spec = plan->spec,
                          .target = pb_get_absolute_path(request->pool, display_path),
                          .staging_directory = job_directory};
    pb_plan_result result;
    bool ok = pb_resume_distributed(&resumption, &result, error) &&
              pb_print_audit(display_path, &result.audit, options->prints_json, error) &&
              pb_check_gate(&result.audit, error);
    pb_audit_free(&result.audit);
    return ok;
}

bool pb_handle_resume(pb_system *system, char **arguments, pb_error *error) {
    PB_AUTO_REQUEST request =
        pb_request_create(system, "resume ARCHIVE [OPTION...]", "resume results --budget 600", 1);
    pb_audit original = {0};
    pb_experiment_options options = {.plan = {.spec = {.workload = &request.workload},
                                              .original = &original,
                                              .is_resumption = true}};
    const char *root = ".";
    bool is_confirmed = false;
    const pb_option table[] = {
        {"yes", nullptr, "do not ask before running an archive from another user or machine",
         .flag = &is_confirmed},
        {"budget", "SECONDS", "continue for at most this long (default: the total budget so far)",
         .real = &options.plan.spec.budget_seconds, .minimum = 0.001,
         .maximum = PB_MAX_OPTION_SECONDS},
        {"root", "DIR", "base directory for the manifest's inputs and paths (default: .)",
         .text = &root},
    };
    pb_request_add_options(&request, table, PB_COUNT(table));
    pb_add_invocation_options(&options, &request);
    const char *path = pb_request_peek_operand(&request, arguments);
    const char *job_directory = nullptr;
    bool ok =
        (!path || open_latest_experiment(request.pool, path, &original, &job_directory, error)) &&
        pb_request_parse_with_options(
            &request, pb_list_path_options(request.pool, &original.experiment), arguments, error);
    if (ok && !request.has_printed_help) {
        if (!path)
            ok = pb_fail_invalid_input(error, "name an archive: pairbench %s", request.usage);
        else if (job_directory)
            ok = resume_jobs(&options, &request, job_directory, is_confirmed, error);
        else
            ok = resume_experiment(&options, &request, root, is_confirmed, error);
    }
    pb_audit_free(&original);
    return ok;
}
