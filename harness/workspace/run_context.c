#include "harness/workspace/run_context.h"

#include "harness/archive/format/layout.h"
#include "harness/archive/format/write.h"
#include "harness/archive/placeholders.h"
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/base/variables.h"
#include "harness/model/sweep.h"
#include "harness/workspace/compiler_caches.h"

#include <stdlib.h>
#include <string.h>

/* The path is new each time, since a launcher may still have the previous one mounted. */
void pb_reset_run_layers(pb_workspace_set *set) {
    set->run_layers = pb_pool_sprintf(set->pool, "%s/arms/layers-%08x%08x", set->view.scratch,
                                      arc4random(), arc4random());
}

/* Adds the arm's variables, working directory and mounts to `command`. */
static bool enter_workspace(pb_workspace_set *set, size_t cell, size_t arm, pb_command *command,
                            pb_error *error) {
    const pb_protocol *protocol = &set->spec->protocol;
    if (protocol->thread_count)
        pb_push(set->pool, command->environment,
                {PB_ENV_THREADS, pb_pool_sprintf(set->pool, "%ld", protocol->thread_count)});
    pb_entries variables = pb_substitute_in_entries(set->pool, protocol->arms.items[arm].variables,
                                                    pb_get_cell_parameters(set->spec, cell));
    pb_extend(set->pool, command->environment, variables);
    pb_workspace_directory *location = &pb_get_prepared_arm(set, cell, arm)->workspace->location;
    return pb_enter_view(&set->view, location, set->run_layers, command, error);
}

bool pb_build_arm_command(pb_workspace_set *set, size_t cell, size_t arm,
                          pb_strings extra_arguments, pb_command *command, pb_error *error) {
    pb_pool *pool = set->pool;
    const pb_manifest *manifest = set->manifest;
    pb_entries parameters = pb_get_cell_parameters(set->spec, cell);
    pb_entries options =
        pb_list_cell_options(pool, manifest, set->spec->protocol.options, parameters);
    PB_EACH (option, options) {
        const pb_declared_option *declared = pb_lookup(manifest->options, option->name);
        if (!declared || !declared->is_path)
            continue;
        option->text =
            pb_bind_mount_path(&set->view, pb_get_absolute_path(pool, option->text), error);
        if (!option->text)
            return false;
    }
    pb_strings arguments = pb_substitute_in_strings(
        pool, pb_get_specified_variant(set->spec, arm)->command.argv, parameters);
    *command = (pb_command){.arguments = pb_append_options(pool, arguments, options),
                            .timeout_seconds = set->spec->protocol.timeout_seconds};
    pb_extend(pool, command->arguments, extra_arguments);
    pb_extend(pool, command->accepted_statuses, manifest->accept_status);
    if (manifest->standard_input)
        command->input =
            pb_join_path(pool, set->view.root,
                         pb_substitute_parameters(pool, manifest->standard_input, parameters));
    return enter_workspace(set, cell, arm, command, error);
}

/* Tells the program where to write, and removes what a pairbench that started this one has set. */
static void add_protocol_variables(const pb_workspace_set *set, pb_run_context *context) {
    bool is_self_verifying = set->manifest->is_self_verifying;
    const pb_entry files[] = {{"CUDA_INJECTION64_PATH", nullptr},
                              {"NVTX_INJECTION64_PATH", nullptr},
                              {PB_ENV_GPU_PROFILE, nullptr},
                              {PB_ENV_MEASUREMENT, PB_MEASUREMENT_NAME},
                              {PB_ENV_RESULT, is_self_verifying ? PB_RESULT_NAME : nullptr},
                              {PB_ENV_BUILD_DIGESTS, is_self_verifying ? "seal.json" : nullptr},
                              {"PAIRBENCH_MOCK_SECONDS",
                               set->spec->protocol.is_simulated ? PB_MOCK_SECONDS_NAME : nullptr}};
    for (size_t i = 0; i < PB_COUNT(files); i++) {
        const char *path =
            files[i].text ? pb_join_path(set->pool, context->directory, files[i].text) : nullptr;
        pb_push(set->pool, context->command.environment, {files[i].name, path});
    }
}

static bool locate_outputs(pb_workspace_set *set, size_t cell, size_t arm, pb_run_context *context,
                           pb_error *error) {
    pb_pool *pool = set->pool;
    const pb_workspace_directory *location =
        &pb_get_prepared_arm(set, cell, arm)->workspace->location;
    PB_EACH (file, set->manifest->parity.files) {
        const char *name =
            pb_substitute_parameters(pool, file->name, pb_get_cell_parameters(set->spec, cell));
        const char *path = pb_has_private_outputs(set->manifest)
                               ? pb_join_path(pool, context->directory, name)
                               : pb_resolve_view_path(pool, &set->view, location, name);
        /* git tracks no empty directories, so the snapshot may lack one that the user's tree has.
         */
        PB_AUTO char *user_directory =
            pb_get_parent_directory(pb_join_path(pool, set->view.root, name));
        PB_AUTO char *directory = pb_get_parent_directory(path);
        if (pb_is_directory(user_directory) && !pb_make_directory(directory, error))
            return false;
        pb_push(pool, context->outputs, {pb_insert_placeholders(pool, name), path});
        pb_push(pool, context->tensors, path);
    }
    return true;
}

bool pb_open_run_context(pb_workspace_set *set, size_t cell, size_t arm, size_t slot,
                         pb_run_context *context, pb_error *error) {
    pb_pool *pool = set->pool;
    pb_strings before = pb_substitute_in_strings(pool, set->manifest->before.argv,
                                                 pb_get_cell_parameters(set->spec, cell));
    *context = (pb_run_context){.directory =
                                    pb_pool_sprintf(pool, "%s/arms/%02zu", set->view.scratch, slot),
                                .before = pb_build_tool_command(pool, before, nullptr)};
    pb_remove_tree(context->directory);
    pb_reset_run_layers(set);
    if (!pb_build_arm_command(set, cell, arm, (pb_strings){0}, &context->command, error))
        return false;
    if (before.count && !enter_workspace(set, cell, arm, &context->before, error))
        return false;
    if (!pb_empty_caches(pb_join_path(pool, context->directory, "cache"), error))
        return false;

    add_protocol_variables(set, context);
    const char *digests_path = pb_get_variable(context->command.environment, PB_ENV_BUILD_DIGESTS);
    if (digests_path) {
        PB_AUTO char *digests = pb_serialize_document(
            &pb_build_digests_descriptor, pb_get_prepared_arm(set, cell, arm)->program->digests);
        if (!pb_write_file(digests_path, digests, strlen(digests), error))
            return false;
    }
    return locate_outputs(set, cell, arm, context, error);
}

pb_command pb_add_cache_variables(pb_pool *pool, pb_command command, const char *cache_directory) {
    pb_entries environment = {0};
    pb_extend(pool, environment, command.environment);
    pb_redirect_caches(pool, cache_directory, &environment);
    command.environment = environment;
    return command;
}

bool pb_run_before_command(pb_system *system, const pb_run_context *context,
                           const char *cache_directory, pb_error *error) {
    if (!context->before.arguments.count)
        return true;
    PB_AUTO_POOL *pool = pb_pool_new();
    if (!pb_execute_tool(system, pb_add_cache_variables(pool, context->before, cache_directory),
                         nullptr, error))
        return pb_add_error_context(error, "before its run");
    return true;
}

/* A make that started us must not pass its goals, variables or job server to this one. */
pb_command pb_build_tool_command(pb_pool *pool, pb_strings arguments, const char *directory) {
    pb_command command = {arguments, .directory = directory};
    pb_push(pool, command.environment,
            {"MAKEFLAGS", pb_pool_sprintf(pool, "-j%d", pb_count_cores())});
    pb_push(pool, command.environment, {"MFLAGS", NULL});
    pb_push(pool, command.environment, {"MAKELEVEL", NULL});
    return command;
}

pb_strings pb_append_options(pb_pool *pool, pb_strings command, pb_entries options) {
    pb_strings arguments = {0};
    pb_extend(pool, arguments, command);
    PB_EACH (option, options) {
        pb_push(pool, arguments, pb_pool_sprintf(pool, "--%s", option->name));
        pb_push(pool, arguments, option->text);
    }
    return arguments;
}
