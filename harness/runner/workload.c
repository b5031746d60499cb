#include "harness/runner/workload.h"

#include "harness/archive/placeholders.h"
#include "harness/base/cores.h"
#include "harness/base/paths.h"
#include "harness/system/nvml.h"
#include "harness/workspace/run_context.h"

#include <stdlib.h>
#include <string.h>

const char *pb_get_install_root(pb_pool *pool) {
    return pb_resolve_path(pool, pb_pool_adopt(pool, pb_get_executable_directory()), "../..");
}

typedef struct {
    pb_pool *pool;
    pb_strings *names;
} name_collector;

static bool collect_manifest_name(void *context, [[maybe_unused]] const char *path,
                                  const char *name, [[maybe_unused]] const struct stat *status,
                                  [[maybe_unused]] pb_error *error) {
    const name_collector *collector = context;
    if (!strchr(name, '/') && pb_ends_with(name, ".json"))
        pb_push(
            collector->pool, *collector->names,
            pb_pool_sprintf(collector->pool, "%.*s", (int)(strlen(name) - strlen(".json")), name));
    return true;
}

bool pb_list_built_in_workloads(pb_pool *pool, pb_strings *names, pb_error *error) {
    *names = (pb_strings){0};
    return pb_walk_directory(pb_join_path(pool, pb_get_install_root(pool), "manifests"),
                             collect_manifest_name, &(name_collector){pool, names}, error);
}

bool pb_workload_resolve_paths(pb_workload *workload, const char *manifest_path, pb_error *error) {
    pb_pool *pool = workload->pool;
    const pb_manifest *manifest = &workload->manifest;
    const char *directory = pb_pool_adopt(pool, pb_get_parent_directory(manifest_path));
    const char *root = pb_join_path(pool, directory, manifest->root ? manifest->root : "");
    workload->root = pb_pool_adopt(pool, realpath(root, nullptr));
    if (!workload->root)
        return pb_fail_invalid_input(error, "%s: cannot find its root, %s: %m", manifest_path,
                                     root);
    workload->is_installed =
        pb_path_exists(pb_join_path(pool, workload->root, ".pairbench-installed"));
    if (!manifest->result_schema)
        return true;
    workload->result_schema =
        pb_json_load(pb_join_path(pool, directory, manifest->result_schema), error);
    return workload->result_schema != nullptr;
}

bool pb_workload_open(pb_workload *workload, const char *name, pb_error *error) {
    pb_pool *pool = workload->pool;
    bool is_built_in = !strchr(name, '/') && !pb_ends_with(name, ".json");
    const char *path =
        is_built_in ? pb_pool_sprintf(pool, "%s/manifests/%s.json", pb_get_install_root(pool), name)
                    : name;
    if (is_built_in && !pb_path_exists(path))
        return pb_fail_invalid_input(
            error,
            "there is no workload named %s; give one that pairbench list shows, or a "
            "manifest's path",
            name);
    json_auto_t *document = pb_json_load(path, error);
    return document &&
           pb_decode_or_fail(&pb_manifest_descriptor, document, &workload->manifest, pool, path,
                             error) &&
           pb_workload_resolve_paths(workload, path, error);
}

bool pb_workload_restore(pb_workload *workload, const pb_experiment *experiment, const char *root,
                         pb_error *error) {
    json_auto_t *archived = pb_encode(&pb_manifest_descriptor, &experiment->manifest);
    json_auto_t *expanded = pb_expand_document_placeholders(archived);
    workload->result_schema = json_incref(experiment->result_schema);
    const char *label = "the archive's manifest";
    if (!pb_check_script_placeholders(archived, error) ||
        !pb_decode_or_fail(&pb_manifest_descriptor, expanded, &workload->manifest, workload->pool,
                           label, error) ||
        !pb_resolve_manifest(workload->pool, &workload->manifest, label, error))
        return false;
    workload->root = pb_pool_adopt(workload->pool, realpath(root, nullptr));
    return (workload->root && pb_is_directory(root)) ||
           pb_fail_invalid_input(error, "--root %s is not a directory", root);
}

void pb_workload_close(pb_workload *workload) {
    json_decref(workload->result_schema);
}

const pb_variant *pb_workload_get_variant(const pb_workload *workload, const char *name,
                                          pb_error *error) {
    const pb_variant *found = pb_lookup(workload->manifest.variants, name);
    if (found)
        return found;
    pb_strings names = {0};
    PB_EACH (variant, workload->manifest.variants)
        pb_push(workload->pool, names, variant->name);
    pb_error_set(error, PB_INVALID_INPUT, "%s has no variant '%s'; it has %s",
                 workload->manifest.name, name ? name : "",
                 names.count ? pb_join_strings(workload->pool, names, ", ") : "none");
    return nullptr;
}

bool pb_workload_check_gpu(pb_system *system, const pb_workload *workload, pb_error *error) {
    pb_strings check_argv = workload->manifest.gpu_check.argv;
    if (!pb_check_gpu_visible(system, pb_list_gpus(system, workload->pool), error))
        return false;
    if (!check_argv.count ||
        pb_execute_tool(system, pb_build_tool_command(workload->pool, check_argv, workload->root),
                        nullptr, error))
        return true;
    error->status = PB_INVALID_INPUT;
    return false;
}
