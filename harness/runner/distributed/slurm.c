/* Runs jobs on a Slurm cluster, as one job array for each round. Jobs are identified by their name
 * alone, so a submitter that is killed at any moment can be replaced. */
#include "harness/base/clock.h"
#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/runner/distributed/scheduler.h"

#include <fnmatch.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The one form of --array that the user may give. */
#define THROTTLE_OPTION "--array=%"

/* The interval between calls of squeue is a tenth of the round's age, within these limits. */
constexpr double MIN_QUERY_INTERVAL_SECONDS = 2;
constexpr double MAX_QUERY_INTERVAL_SECONDS = 60;
enum { MAX_FAILED_QUERIES = 20, LOG_TAIL_BYTES = 2000 };

/* Sets `argv` to sbatch and the arguments in `option_value`, which is that of --slurm. */
static bool parse_sbatch_argv(pb_pool *pool, const char *option_value, pb_strings *argv,
                              pb_error *error) {
    return pb_split_command(pool, pb_pool_sprintf(pool, "sbatch %s", option_value), (pb_strings){0},
                            argv, error) ||
           pb_add_error_context(error, "--slurm");
}

/* Returns the option that `argument` sets if only pairbench may set it, or nullptr. sbatch also
 * accepts a prefix of a long option, and a short option that follows flags in one argument. */
static const char *find_reserved_option(pb_pool *pool, const char *argument) {
    if (*argument != '-' || pb_starts_with(argument, THROTTLE_OPTION))
        return nullptr;
    if (argument[1] != '-') {
        char letter = argument[1 + strspn(argument + 1, "HOQsv")];
        return letter && strchr("aJWM", letter) ? pb_pool_sprintf(pool, "-%c", letter) : nullptr;
    }
    const char *name = pb_pool_sprintf(pool, "%.*s", (int)strcspn(argument, "="), argument);
    pb_strings reserved = PB_STRINGS("--array", "--wrap", "--job-name", "--wait", "--requeue",
                                     "--clusters", "--test-only");
    PB_EACH (option, reserved)
        if (strlen(name) > strlen("--") && pb_starts_with(*option, name))
            return name;
    return nullptr;
}

/* Unsets the variables that would redirect a Slurm command to other jobs or another cluster, make
 * it block, or change its output. SLURM_CLUSTERS applies to all commands alike, so it is kept. */
static void clear_slurm_variables(const pb_log *log) {
    const char *pattern = "@(SCANCEL_*|SQUEUE_*|SBATCH_CLUSTERS|SBATCH_WAIT)=*";
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings names = {0};
    for (char **entry = environ; *entry; entry++)
        if (fnmatch(pattern, *entry, FNM_EXTMATCH) == 0)
            pb_push(pool, names, pb_pool_sprintf(pool, "%.*s", (int)strcspn(*entry, "="), *entry));
    if (pb_lookup(names, "SBATCH_CLUSTERS"))
        pb_log_info(log,
                    "SBATCH_CLUSTERS is ignored, since squeue and scancel would not follow it; set "
                    "SLURM_CLUSTERS instead");
    PB_EACH (name, names)
        unsetenv(*name);
}

/* Returns the command's output in the directory's pool, or nullptr if it fails. */
static char *run_slurm_command(const pb_job_set *jobs, pb_strings argv, pb_error *error) {
    clear_slurm_variables(&jobs->system->log);
    return pb_capture_output(jobs->system, jobs->directory->pool, (pb_command){.arguments = argv},
                             error);
}

static bool check_options(pb_system *system, pb_pool *pool, pb_distribution_options options,
                          pb_error *error) {
    pb_strings argv = {0};
    if (!parse_sbatch_argv(pool, options.slurm, &argv, error))
        return false;
    PB_EACH (argument, argv) {
        const char *name = find_reserved_option(pool, *argument);
        if (name)
            return pb_fail_invalid_input(
                error,
                "--slurm cannot take %s, since pairbench submits and follows the "
                "jobs; %sN runs N at a time",
                name, THROTTLE_OPTION);
    }
    return pb_execute_tool(system, (pb_command){.arguments = PB_STRINGS("sbatch", "--version")},
                           nullptr, error);
}

/* Returns `count`, or the value of `key` in `config` if that is positive and lower. */
static size_t apply_config_limit(const char *config, const char *key, size_t count) {
    const char *match = strstr(config, key);
    if (!match)
        return count;
    const char *value = match + strlen(key);
    size_t limit = strtoul(value + strspn(value, " ="), nullptr, 10);
    return limit && limit < count ? limit : count;
}

/* Returns the shell command of a job, which logs to a file that is named by its job ID. */
static const char *format_job_script(const pb_job_directory *directory, size_t round,
                                     size_t quota) {
    pb_pool *pool = directory->pool;
    pb_strings argv = pb_build_job_argv(directory, round);
    pb_extend(pool, argv, PB_STRINGS("--quota", pb_pool_sprintf(pool, "%zu", quota)));
    const char *quoted_logs = pb_join_command(pool, PB_STRINGS(directory->settings.log_directory));
    return pb_pool_sprintf(pool, "mkdir -p -m 700 %s && exec >>%s/\"$SLURM_JOB_ID\" 2>&1; exec %s",
                           quoted_logs, quoted_logs, pb_join_command(pool, argv));
}

/* Requeueing is off, since a job would restart unnoticed. The next round runs a lost cell again. */
static bool start_jobs(pb_job_set *jobs, size_t round, size_t cell_count, pb_error *error) {
    pb_pool *pool = jobs->directory->pool;
    const pb_job_settings *settings = &jobs->directory->settings;
    pb_strings user_argv = {0}, argv = {0};
    const char *config = run_slurm_command(jobs, PB_STRINGS("scontrol", "show", "config"), error);
    if (!config || !parse_sbatch_argv(pool, settings->distribution.slurm, &user_argv, error))
        return false;
    size_t task_count = apply_config_limit(config, "\nMaxArraySize", cell_count);
    task_count = apply_config_limit(config, "max_array_tasks", task_count);
    size_t quota = (cell_count + task_count - 1) / task_count;

    const char *throttle = "";
    PB_EACH (argument, user_argv)
        if (pb_starts_with(*argument, THROTTLE_OPTION))
            throttle = strchr(*argument, '%');
        else
            pb_push(pool, argv, *argument);
    pb_extend(pool, argv,
              PB_STRINGS("--parsable", "--no-requeue", "--output=/dev/null", "--job-name",
                         settings->job_name,
                         pb_pool_sprintf(pool, "--array=0-%zu%s", task_count - 1, throttle),
                         pb_pool_sprintf(pool, "--wrap=%s",
                                         format_job_script(jobs->directory, round, quota))));
    const char *job_id = run_slurm_command(jobs, argv, error);
    if (!job_id) {
        error->status = PB_INVALID_INPUT;
        return false;
    }
    pb_log_info(&jobs->system->log, "submitted job %s, an array of %zu",
                pb_sanitize_text(job_id).text, task_count);
    jobs->round_start_ns = jobs->last_query_ns = pb_get_monotonic_ns();
    return true;
}

/* A job on a lost node may stay COMPLETING indefinitely, and does no more work. */
static bool is_final_state(const char *state) {
    return pb_lookup(PB_STRINGS("BOOT_FAIL", "CANCELLED", "COMPLETED", "COMPLETING", "DEADLINE",
                                "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",
                                "TIMEOUT"),
                     state);
}

/* Sets jobs->last_error from the last log, for the case that no round completes a cell. */
static void record_last_log(pb_job_set *jobs) {
    const char *log_directory = jobs->directory->settings.log_directory;
    pb_strings names = pb_list_directory(jobs->directory->pool, log_directory);
    if (!names.count) {
        pb_error_set(
            &jobs->last_error, PB_FAILED,
            "no job wrote a log, so the nodes may not share your home directory or the archive's");
        return;
    }
    pb_error_set(&jobs->last_error, PB_FAILED, "see the last job's log");
    const char *log =
        pb_read_job_file(jobs->directory, "%s/%s", log_directory, names.items[names.count - 1]);
    if (!log || !*log)
        return;
    size_t length = strlen(log);
    PB_AUTO char *tail =
        pb_sanitize_copy(log + (length > LOG_TAIL_BYTES ? length - LOG_TAIL_BYTES : 0), "\n");
    pb_error_add_private(&jobs->last_error, ":\n%s", tail);
}

/* Logs each new reason for which a job is pending, and fails on one that is permanent. */
static bool check_pending_reason(pb_job_set *jobs, const char *job_id, const char *reason,
                                 pb_error *error) {
    const char *permanent_pattern =
        "@(Partition@(Config|NodeLimit|TimeLimit)|DependencyNeverSatisfied|BadConstraints|Invalid@("
        "Account|QOS)|@(Account|QOS)NotAllowed|@(Assoc|QOS)Max*Per@(Job|Node)*|QOSMin*)";
    if (fnmatch(permanent_pattern, reason, FNM_EXTMATCH) == 0)
        return pb_fail_invalid_input(
            error, "job %s can never start, for the reason %s; change the options of --slurm",
            pb_sanitize_text(job_id).text, pb_sanitize_text(reason).text);
    if (!pb_lookup(jobs->logged_reasons, reason) &&
        !pb_lookup(PB_STRINGS("None", "JobArrayTaskLimit"), reason)) {
        pb_push(jobs->directory->pool, jobs->logged_reasons, reason);
        pb_log_info(&jobs->system->log, "job %s is pending: %s", pb_sanitize_text(job_id).text,
                    pb_sanitize_text(reason).text);
    }
    return true;
}

/* Between queries, and after one that fails, the jobs are assumed to be running. */
static bool poll_jobs(pb_job_set *jobs, bool *is_running, pb_error *error) {
    int64_t now_ns = pb_get_monotonic_ns();
    if (!jobs->round_start_ns) /* the round of an earlier submitter */
        jobs->round_start_ns = now_ns;
    double round_seconds = pb_convert_to_seconds(now_ns - jobs->round_start_ns);
    double interval_seconds =
        fmin(fmax(round_seconds / 10, MIN_QUERY_INTERVAL_SECONDS), MAX_QUERY_INTERVAL_SECONDS);
    *is_running = true;
    if (jobs->last_query_ns &&
        pb_convert_to_seconds(now_ns - jobs->last_query_ns) < interval_seconds)
        return true;
    jobs->last_query_ns = now_ns;
    pb_strings argv = PB_STRINGS("squeue", "--all", "--noheader", "--states=all",
                                 "--format=%i %T %r", "--name", jobs->directory->settings.job_name);
    char *output = run_slurm_command(jobs, argv, error);
    if (!output)
        return ++jobs->failed_query_count < MAX_FAILED_QUERIES;

    jobs->failed_query_count = 0;
    jobs->states.count = 0;
    *is_running = false;
    for (char *line; (line = strsep(&output, "\n"));) {
        const char *job_id = strsep(&line, " ");
        const char *state = strsep(&line, " ");
        const char *reason = line;
        if (!state)
            continue;
        pb_push(jobs->directory->pool, jobs->states, {job_id, state});
        *is_running |= !is_final_state(state);
        if (reason && pb_strings_equal(state, "PENDING") &&
            !check_pending_reason(jobs, job_id, reason, error))
            return false;
    }
    if (!*is_running)
        record_last_log(jobs);
    return true;
}

static const char *get_loss_reason(const pb_job_set *jobs, const char *job_id) {
    const char *state = pb_get_entry_text(jobs->states, job_id);
    if (!state || pb_strings_equal(state, "COMPLETING"))
        return "its job was stopped before the cell ended";
    return pb_pool_sprintf(jobs->directory->pool, "its job ended as %s",
                           pb_sanitize_text(state).text);
}

/* Spawns scancel directly, since the launcher runs nothing after an interrupt. */
static void cancel_jobs(pb_job_set *jobs) {
    const char *job_name = jobs->directory->settings.job_name;
    char *argv[] = {"scancel", "--quiet", "--name", (char *)job_name, nullptr};
    pid_t pid;
    int status = 1;
    clear_slurm_variables(&jobs->system->log);
    if (posix_spawnp(&pid, *argv, nullptr, nullptr, argv, environ) != 0 ||
        waitpid(pid, &status, 0) < 0 || status)
        pb_log_info(&jobs->system->log, "its jobs may still be running; try scancel --name %s",
                    pb_sanitize_text(job_name).text);
}

const pb_scheduler pb_slurm_scheduler = {.check_options = check_options,
                                         .start_jobs = start_jobs,
                                         .poll_jobs = poll_jobs,
                                         .get_loss_reason = get_loss_reason,
                                         .cancel_jobs = cancel_jobs};
