#include "harness/executor/outputs.h"

#include "harness/archive/format/layout.h"
#include "harness/base/paths.h"
#include "harness/parity/lenient_json.h"

#include <string.h>
#include <unistd.h>

/* A larger output is taken not to be blank, without reading it. */
enum { MAX_BLANK_SIZE = 4096 };

static json_t *describe_bytes(pb_execution *execution, const char *path, pb_error *error) {
    if (!execution->has_nonblank_output) {
        PB_AUTO_BYTES text = {0};
        execution->has_nonblank_output = !pb_read_file(path, MAX_BLANK_SIZE, &text, error) ||
                                         strspn(text.data, " \t\r\n") < text.size;
    }
    pb_digest digest;
    return pb_compute_file_sha256(path, &digest, error) ? json_pack("{ss}", "sha256", digest.hex)
                                                        : nullptr;
}

/* Keeps a small output at `destination` for pb_save_latest_outputs. */
static bool retain_output(const pb_manifest *manifest, const char *path, const char *destination) {
    pb_error ignored;
    if (!pb_has_private_outputs(manifest))
        return pb_copy_file(path, destination, PB_MAX_JSON_BYTES, &ignored);
    /* A private output is never rewritten, so a hard link is enough. */
    PB_AUTO char *directory = pb_get_parent_directory(destination);
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size > PB_MAX_JSON_BYTES)
        return false;
    return pb_make_directory(directory, &ignored) && link(path, destination) == 0;
}

/* Adds an output to `result`: the JSON document, the hash of its bytes, or its tensors' types. */
static bool add_output(pb_execution *execution, const pb_run_context *context, json_t *result,
                       pb_entry output, pb_parity_format form, pb_error *error) {
    PB_AUTO char *retained =
        pb_heap_sprintf("%s/outputs/%zu-%s", context->directory, json_object_size(result),
                        pb_get_file_name(output.name));
    if (!retain_output(execution->workspaces->manifest, output.text, retained))
        unlink(retained);
    json_t *value;
    if (form == PB_COMPARE_JSON)
        value = pb_load_lenient_json(output.text, output.name, error);
    else if (form == PB_COMPARE_BYTES)
        value = describe_bytes(execution, output.text, error);
    else
        value = pb_describe_tensors(execution, output.text, error);
    if (!value && form == PB_COMPARE_TENSORS)
        return pb_add_error_context(error, "%s", output.name);
    return json_object_set_new(result, output.name, value) == 0;
}

/* Tensors are compared after the block, so a file that a later arm will overwrite is copied. */
static bool preserve_tensor_file(pb_execution *execution, const pb_run *run, size_t arm,
                                 size_t file_index, pb_error *error) {
    const pb_experiment *experiment = execution->experiment;
    pb_run_context *context = &execution->run_contexts[arm];
    const char *path = context->outputs.items[file_index].text;
    context->tensors.items[file_index] = path;
    if (pb_has_private_outputs(execution->workspaces->manifest))
        return true;
    for (size_t other = 0; other < experiment->protocol.arms.count; other++) {
        bool runs_later =
            other != arm &&
            !pb_get_run(experiment, (size_t)run->cell, (size_t)run->block, other)->end_ns;
        if (!runs_later ||
            !pb_strings_equal(execution->run_contexts[other].outputs.items[file_index].text, path))
            continue;
        context->tensors.items[file_index] =
            pb_pool_sprintf(experiment->pool, "%s/tensors-%zu", context->directory, file_index);
        return pb_copy_file(path, context->tensors.items[file_index], SIZE_MAX, error);
    }
    return true;
}

static json_t *read_result(pb_execution *execution, const pb_run *run, size_t arm,
                           const pb_file_stamp *stamps, pb_error *error) {
    const pb_run_context *context = &execution->run_contexts[arm];
    if (execution->workspaces->manifest->is_self_verifying) {
        PB_AUTO char *path = pb_heap_join_path(context->directory, PB_RESULT_NAME);
        return pb_load_lenient_json(path, "its result", error);
    }
    const pb_parity *parity = &execution->workspaces->manifest->parity;
    json_auto_t *result = json_object();
    PB_AUTO char *captured = pb_get_captured_output_path(execution->system);
    if (parity->stdout_format &&
        !add_output(execution, context, result, (pb_entry){"stdout", captured},
                    parity->stdout_format, error))
        return nullptr;
    for (size_t i = 0; i < context->outputs.count; i++) {
        pb_entry output = context->outputs.items[i];
        pb_parity_format form = parity->files.items[i].format;
        if (!pb_was_written(output.text, stamps[i])) {
            pb_error_set(error, PB_FAILED, "it did not write %s", output.name);
            return nullptr;
        }
        if (!add_output(execution, context, result, output, form, error))
            return nullptr;
        if (form == PB_COMPARE_TENSORS && !preserve_tensor_file(execution, run, arm, i, error))
            return nullptr;
    }
    return json_incref(result);
}

static bool read_outputs(pb_execution *execution, pb_run *run, const pb_file_stamp *stamps,
                         pb_error *error) {
    const pb_manifest *manifest = execution->workspaces->manifest;
    size_t arm = pb_get_arm_index(execution->experiment, run->arm);
    if (pb_has_results(manifest)) {
        run->result = read_result(execution, run, arm, stamps, error);
        if (!run->result)
            return pb_add_error_context(error, "it left no usable result");
    }
    /* Only a self-verifying program must write a measurement. */
    PB_AUTO char *path =
        pb_heap_join_path(execution->run_contexts[arm].directory, PB_MEASUREMENT_NAME);
    json_auto_t *measurement = manifest->is_self_verifying || pb_path_exists(path)
                                   ? pb_json_load(path, error)
                                   : json_object();
    if (!measurement ||
        !pb_decode_or_fail(&pb_measurement_descriptor, measurement, &run->measurement,
                           execution->experiment->pool, "the file", error))
        return pb_add_error_context(error, "it left no usable measurement");
    return true;
}

bool pb_collect_outputs(pb_execution *execution, pb_run *run, const pb_file_stamp *stamps,
                        pb_error *error) {
    if (read_outputs(execution, run, stamps, error))
        return true;
    error->status = PB_FAILED;
    return pb_attach_log(execution->system, error);
}

void pb_save_latest_outputs(const pb_execution *execution, const char *directory) {
    PB_AUTO_POOL *pool = pb_pool_new();
    for (size_t arm = 0; arm < execution->experiment->protocol.arms.count; arm++) {
        const char *source = pb_join_path(pool, execution->run_contexts[arm].directory, "outputs");
        const char *destination =
            pb_pool_sprintf(pool, "%s/%s-outputs", directory, pb_get_arm_directory(pool, arm));
        pb_error ignored;
        (void)pb_copy_tree(source, destination, false, &ignored);
    }
}
