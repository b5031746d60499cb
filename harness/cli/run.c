/* pairbench run: runs one variant once, from the working tree. */
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"
#include "harness/base/variables.h"
#include "harness/cli/commands.h"
#include "harness/cli/request.h"
#include "harness/workspace/run_context.h"
#include "harness/workspace/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *variant_name, *measurement_path;
    long thread_count, repeat_count;
    bool prints_json;
} run_options;

/* Copies an installed workload's sources to a directory in the user's cache that is named by their
 * hash, unless it exists. Returns that directory, or nullptr on failure. */
static const char *create_writable_copy(pb_system *system, const pb_workload *workload,
                                        pb_error *error) {
    pb_pool *pool = workload->pool;
    const char *scratch_directory = pb_get_scratch_directory(system, error);
    if (!scratch_directory)
        return nullptr;
    const char *cache =
        pb_pool_adopt(pool, pb_get_user_directory("XDG_CACHE_HOME", ".cache", error));
    pb_snapshot copy = {.directory = pb_join_path(pool, scratch_directory, "copy")};
    pb_selection selection = {
        .root = workload->root, .is_installed = true, .patterns = workload->manifest.sources};
    if (!cache || !pb_create_snapshot(system, pool, &selection, &copy, error))
        return nullptr;
    pb_hasher *hasher = pb_hasher_start();
    PB_EACH (file, copy.files) {
        pb_hasher_add(hasher, file->name, strlen(file->name) + 1);
        pb_hasher_add(hasher, file->digest, PB_DIGEST_LENGTH);
    }
    const char *directory =
        pb_pool_sprintf(pool, "%s/builds/%s", cache, pb_hasher_finish(hasher).hex);
    const char *temporary_path = pb_pool_sprintf(pool, "%s.%d", directory, getpid());
    if (pb_is_directory(directory))
        return directory;
    bool ok = pb_copy_tree(copy.directory, temporary_path, false, error);
    /* Another process may have created the directory in the meantime. */
    if (ok && rename(temporary_path, directory) != 0 && !pb_is_directory(directory))
        ok = pb_fail(error, "cannot create %s: %m", directory);
    pb_remove_tree(temporary_path);
    return ok ? directory : nullptr;
}

static bool is_built(const char *directory, const pb_variant *variant) {
    PB_AUTO char *program = pb_heap_join_path(directory, *variant->command.argv.items);
    return access(program, F_OK) == 0;
}

static bool build_variant(pb_system *system, const pb_workload *workload, const pb_variant *variant,
                          const char *directory, pb_error *error) {
    if (pb_needs_gpu(variant) && !pb_workload_check_gpu(system, workload, error))
        return pb_add_error_context(error, "%s is a GPU variant", variant->name);
    fprintf(stderr, "building %s\n", variant->name);
    if (!variant->build.argv.count ||
        pb_execute_tool(system,
                        pb_build_tool_command(workload->pool, variant->build.argv, directory),
                        nullptr, error))
        return true;
    error->status = PB_FAILED;
    return pb_add_error_context(error, "the build failed");
}

static bool run_variant(pb_request *request, const run_options *options, pb_error *error) {
    pb_system *system = request->system;
    pb_pool *pool = request->pool;
    const pb_workload *workload = &request->workload;
    pb_manifest *manifest = &request->workload.manifest;
    if (!manifest->is_self_verifying)
        return pb_fail_invalid_input(
            error,
            "%s does not set \"worker\": true; run its command yourself, or use pairbench bench",
            manifest->name);
    const pb_variant *variant = pb_workload_get_variant(
        workload, options->variant_name ? options->variant_name : manifest->defaults.run, error);
    if (!variant || !pb_resolve_manifest(pool, manifest, *request->operands.items, error))
        return false;
    const char *directory = workload->root;
    if (workload->is_installed && !is_built(directory, variant))
        directory = create_writable_copy(system, workload, error);
    if (!directory)
        return false;
    if (!is_built(directory, variant) &&
        !build_variant(system, workload, variant, directory, error))
        return false;

    if (options->repeat_count)
        pb_push(pool, request->workload_options,
                {"repeat", pb_pool_sprintf(pool, "%ld", options->repeat_count)});
    pb_command command = {
        .arguments = pb_append_options(pool, variant->command.argv, request->workload_options),
        .directory = directory};
    if (options->prints_json)
        pb_push(pool, command.arguments, "--json");
    if (options->thread_count || !getenv(PB_ENV_THREADS))
        pb_push(pool, command.environment,
                {PB_ENV_THREADS, pb_pool_sprintf(pool, "%ld",
                                                 options->thread_count ? options->thread_count
                                                                       : pb_count_cores())});
    if (options->measurement_path)
        pb_push(pool, command.environment,
                {PB_ENV_MEASUREMENT, pb_get_absolute_path(pool, options->measurement_path)});
    pb_extend(pool, command.environment, manifest->env);
    pb_extend(pool, command.environment, variant->env);
    return pb_exec_command(system, command, error);
}

bool pb_handle_run(pb_system *system, char **arguments, pb_error *error) {
    run_options options = {0};
    const pb_option table[] = {
        {"variant", "VARIANT", "run this variant (default: set by the manifest)",
         .text = &options.variant_name},
        {"threads", "N", "number of host threads (default: one for each core)",
         .integer = &options.thread_count, .minimum = 1, .maximum = PB_MAX_THREADS},
        {"repeat", "N", "number of evaluations in the process (default: 1)",
         .integer = &options.repeat_count, .minimum = 1, .maximum = 100000},
        {"json", nullptr, "print the result as JSON", .flag = &options.prints_json},
        {"measurement", "FILE", "write times and counters to this file as JSON",
         .text = &options.measurement_path},
    };
    PB_AUTO_REQUEST request = pb_request_create(system, "run WORKLOAD [OPTION...]",
                                                "run calibration --variant cpu --json", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    return pb_request_parse_workload(&request, arguments, error) &&
           (request.has_printed_help || run_variant(&request, &options, error));
}
