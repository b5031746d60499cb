#include "harness/runner/distributed/job_directory.h"

#include "harness/archive/format/read.h"
#include "harness/archive/format/write.h"
#include "harness/archive/origin.h"
#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"

#include <stdarg.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define JOB_DIRECTORY "jobs"
#define SETTINGS_FILE "order.json"
#define SOURCES_FILE "data/sources-%zu.json"

constexpr size_t MAX_JOB_FILE_BYTES = 1 << 16;

#define PB_STRUCT pb_job_settings
static const pb_type_descriptor settings_descriptor =
    PB_RECORD_OF(PB_REQUIRED("name", job_name, pb_as_string),
                 PB_REQUIRED("folder", working_directory, pb_as_string),
                 PB_REQUIRED("root", workload_root, pb_as_string),
                 PB_OPTIONAL("gpus", distribution.gpus, pb_as_string),
                 PB_OPTIONAL("slurm", distribution.slurm, pb_as_string),
                 PB_REQUIRED("options", options, pb_as_entries),
                 PB_OPTIONAL("budget_seconds", budget_seconds, pb_as_nonnegative),
                 PB_OPTIONAL("reach_interval", reach_interval, pb_as_boolean),
                 PB_OPTIONAL("no_namespace", no_namespace, pb_as_boolean),
                 PB_OPTIONAL("no_trace", no_trace, pb_as_boolean),
                 PB_REQUIRED("log_directory", log_directory, pb_as_string),
                 PB_OPTIONAL("origin_tag", origin_tag, pb_as_digest));
#undef PB_STRUCT

#define PB_STRUCT pb_build_digests
static const pb_type_descriptor sources_descriptor = PB_RECORD_OF(
    PB_REQUIRED("sources", sources, pb_as_digests), PB_OPTIONAL("links", links, pb_as_entries),
    PB_OPTIONAL("withheld", omitted_sources, PB_LIST_OF(pb_as_string, .is_sorted = true)));
#undef PB_STRUCT

/* The contents of failed/cause.json. */
typedef struct {
    bool is_invalid_input;
    const char *text;
    const char *log_name; /* of the file in log_directory that has the private text */
} job_failure;

#define PB_STRUCT job_failure
static const pb_type_descriptor failure_descriptor = PB_RECORD_OF(
    PB_OPTIONAL("invalid_input", is_invalid_input, pb_as_boolean),
    PB_REQUIRED("text", text, pb_as_string), PB_REQUIRED("log_name", log_name, pb_as_string));

static bool save_document(const pb_type_descriptor *descriptor, const void *value, const char *path,
                          pb_error *error) {
    json_auto_t *document = pb_encode(descriptor, value);
    PB_AUTO char *text = pb_json_serialize(document);
    return pb_write_file_atomically(path, text, strlen(text), error);
}

static bool save_source_digests(pb_pool *pool, const pb_snapshot *snapshot, const char *path,
                                pb_error *error) {
    pb_build_digests digests = {
        .links = pb_transform_entries(pool, snapshot->links, pb_insert_placeholders),
        .omitted_sources = snapshot->withheld};
    PB_EACH (file, snapshot->files)
        pb_push(pool, digests.sources, {file->name, file->digest});
    return save_document(&sources_descriptor, &digests, path, error);
}

/* Returns the text that the origin tag covers. The protocol binds the manifest and the sources. */
static const char *format_signed_text(pb_pool *pool, pb_job_settings settings,
                                      const char *directory_path) {
    pb_digest protocol_digest = {""};
    pb_error ignored;
    (void)pb_compute_file_sha256(pb_join_path(pool, directory_path, "plan/" PB_PROTOCOL_FILE),
                                 &protocol_digest, &ignored);
    settings.origin_tag = nullptr;
    PB_AUTO char *settings_text = pb_serialize_document(&settings_descriptor, &settings);
    return pb_pool_sprintf(pool, "%s%s", protocol_digest.hex, settings_text);
}

bool pb_are_own_jobs(const char *staging_directory) {
    pb_job_directory directory;
    pb_error ignored;
    bool is_own = pb_open_job_directory(&directory, staging_directory, &ignored) &&
                  pb_is_own_origin_tag(
                      directory.settings.origin_tag,
                      format_signed_text(directory.pool, directory.settings, directory.path));
    pb_close_job_directory(&directory);
    return is_own;
}

/* The settings are written last, so that a job directory that has them is complete. */
bool pb_create_job_directory(const pb_plan *plan, pb_distribution_options distribution,
                             const pb_staging_archive *staging, pb_error *error) {
    const pb_specification *spec = &plan->spec;
    pb_pool *pool = spec->workload->pool;
    const char *path = pb_join_path(pool, staging->directory, JOB_DIRECTORY);
    const char *plan_path = pb_join_path(pool, path, "plan");
    uint64_t random_id;
    if (getentropy(&random_id, sizeof random_id) != 0)
        return pb_fail(error, "cannot generate a random job name: %m");

    const pb_snapshot *snapshots[PB_MAX_ARMS];
    if (!pb_save_plan(plan, staging, plan_path, snapshots, error))
        return false;
    for (size_t arm = 0; arm < spec->protocol.arms.count; arm++)
        if (!save_source_digests(pool, snapshots[arm],
                                 pb_pool_sprintf(pool, "%s/" SOURCES_FILE, plan_path, arm), error))
            return false;

    pb_job_settings settings = {.job_name = pb_pool_sprintf(pool, "pairbench-%016lx", random_id),
                                .working_directory = pb_get_absolute_path(pool, "."),
                                .workload_root = spec->workload->root,
                                .distribution = distribution,
                                .options = spec->protocol.options,
                                .budget_seconds = spec->budget_seconds,
                                .reach_interval = spec->reach_interval,
                                .no_namespace = spec->no_namespace,
                                .no_trace = spec->no_trace};
    settings.log_directory = pb_get_state_path(pool, settings.job_name, error);
    if (!settings.log_directory)
        return false;
    settings.origin_tag = pb_create_origin_tag(pool, format_signed_text(pool, settings, path));
    return pb_make_directory(pb_join_path(pool, path, "done"), error) &&
           pb_make_directory(settings.log_directory, error) &&
           save_document(&settings_descriptor, &settings, pb_join_path(pool, path, SETTINGS_FILE),
                         error);
}

bool pb_has_jobs(const char *staging_directory) {
    PB_AUTO char *path = pb_heap_join_path(staging_directory, JOB_DIRECTORY "/" SETTINGS_FILE);
    return pb_path_exists(path);
}

static bool read_plan(pb_job_directory *directory, pb_error *error) {
    pb_pool *pool = directory->pool;
    pb_experiment *experiment = &directory->plan.experiment;
    pb_bag *bag = directory->plan.bag =
        pb_bag_read(pb_join_path(pool, directory->path, "plan"), error);
    if (!bag)
        return false;
    pb_invocation *invocation = pb_push(pool, experiment->invocations,
                                        {.budget_seconds = directory->settings.budget_seconds,
                                         .reach_interval = directory->settings.reach_interval});
    pb_diagnostics diagnostics = {0};
    bool has_definitions = pb_read_definitions(bag, experiment, &diagnostics);
    directory->cell_count = experiment->protocol.cells.count;
    for (size_t arm = 0; has_definitions && arm < experiment->protocol.arms.count; arm++) {
        pb_build_digests *digests = pb_pool_allocate(pool, 1, sizeof *digests);
        pb_read_document(bag, pb_pool_sprintf(pool, SOURCES_FILE, arm), &sources_descriptor,
                         digests, pool, &diagnostics);
        pb_push(pool, invocation->setups, {.build_digests = digests});
        if (!pb_get_source_archive(&directory->plan, arm))
            pb_add_diagnostic(&diagnostics, "the source archive of the arm %s is missing",
                              experiment->protocol.arms.items[arm].name);
    }
    return pb_close_diagnostics(&diagnostics, PB_INVALID_INPUT,
                                "cannot read the plan in " JOB_DIRECTORY "/plan", error);
}

bool pb_open_job_directory(pb_job_directory *directory, const char *staging_directory,
                           pb_error *error) {
    *directory = (pb_job_directory){.plan = {.experiment = pb_new_experiment()}};
    pb_pool *pool = directory->pool = directory->plan.experiment.pool;
    directory->path =
        pb_join_path(pool, pb_get_absolute_path(pool, staging_directory), JOB_DIRECTORY);
    const char *settings_path = pb_join_path(pool, directory->path, SETTINGS_FILE);
    json_auto_t *document = pb_json_load(settings_path, error);
    return document &&
           pb_decode_or_fail(&settings_descriptor, document, &directory->settings, pool,
                             settings_path, error) &&
           read_plan(directory, error);
}

void pb_close_job_directory(pb_job_directory *directory) {
    pb_audit_free(&directory->plan);
}

static char *vformat_job_path(const pb_job_directory *directory, const char *format,
                              va_list arguments) {
    PB_AUTO char *name = pb_heap_vsprintf(format, arguments);
    return pb_heap_join_path(directory->path, name);
}

char *pb_format_job_path(const pb_job_directory *directory, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *path = vformat_job_path(directory, format, arguments);
    va_end(arguments);
    return path;
}

const char *pb_read_job_file(const pb_job_directory *directory, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PB_AUTO char *path = vformat_job_path(directory, format, arguments);
    va_end(arguments);
    pb_error ignored;
    pb_bytes text = {0};
    if (!pb_read_file(path, MAX_JOB_FILE_BYTES, &text, &ignored))
        return nullptr;
    return pb_pool_adopt(directory->pool, text.data);
}

bool pb_is_cell_done(const pb_job_directory *directory, size_t cell) {
    PB_AUTO char *path = pb_format_job_path(directory, "done/%zu", cell);
    return pb_path_exists(path);
}

/* Counts only names that consist of digits. A file that is still being written has a suffix. */
static size_t count_numbered_entries(const pb_job_directory *directory, const char *subdirectory) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings names = pb_list_directory(pool, pb_join_path(pool, directory->path, subdirectory));
    size_t count = 0;
    PB_EACH (name, names)
        count += strspn(*name, "0123456789") == strlen(*name);
    return count;
}

size_t pb_count_done_cells(const pb_job_directory *directory) {
    return count_numbered_entries(directory, "done");
}

size_t pb_count_rounds(const pb_job_directory *directory) {
    return count_numbered_entries(directory, "claims");
}

/* Each job fills a temporary directory and renames it to failed/; only the first succeeds. */
void pb_post_failure(const pb_job_directory *directory, const char *incomplete_archive,
                     const pb_error *error) {
    pb_pool *pool = directory->pool;
    char *temporary_path = pb_pool_sprintf(pool, "%s/failing-XXXXXX", directory->path);
    pb_error ignored;
    if (!mkdtemp(temporary_path))
        return;
    if (incomplete_archive)
        (void)pb_copy_tree(incomplete_archive, pb_join_path(pool, temporary_path, "cell"), false,
                           &ignored);
    /* The log has the same unique name, so that concurrent failures cannot overwrite it. */
    const char *log_name = pb_get_file_name(temporary_path);
    (void)pb_write_file(pb_join_path(pool, directory->settings.log_directory, log_name),
                        error->private_text, strlen(error->private_text), &ignored);
    job_failure failure = {.is_invalid_input = error->status == PB_INVALID_INPUT,
                           .text = pb_pool_adopt(pool, pb_sanitize_copy(error->text, "\n\t")),
                           .log_name = log_name};
    if (!save_document(&failure_descriptor, &failure,
                       pb_join_path(pool, temporary_path, "cause.json"), &ignored) ||
        rename(temporary_path, pb_join_path(pool, directory->path, "failed")) != 0)
        pb_remove_tree(temporary_path);
}

bool pb_check_no_failure(const pb_job_directory *directory, pb_error *error) {
    PB_AUTO char *path = pb_heap_join_path(directory->path, "failed/cause.json");
    if (!pb_path_exists(path))
        return true;
    json_auto_t *document = pb_json_load(path, error);
    job_failure failure;
    if (!document ||
        !pb_decode_or_fail(&failure_descriptor, document, &failure, directory->pool, path, error))
        return false;
    const char *log = pb_read_job_file(directory, "%s/%s", directory->settings.log_directory,
                                       pb_get_file_name(failure.log_name));
    pb_error_set(error, failure.is_invalid_input ? PB_INVALID_INPUT : PB_FAILED, "%s",
                 failure.text);
    pb_error_add_private(error, "%s", log ? log : "");
    return false;
}
