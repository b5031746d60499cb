/* Compares a block's tensors and arrays in full, before the next block overwrites their files. */
#include "harness/base/array.h"
#include "harness/base/paths.h"
#include "harness/base/step_protocol.h"
#include "harness/executor/outputs.h"
#include "harness/parity/parity.h"
#include "harness/parity/tensor_samples.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#define AUTO_TENSOR_FILE __attribute__((cleanup(pb_close_tensor_file))) pb_tensor_file

static bool open_tensor_file(const pb_execution *execution, pb_pool *pool, const char *path,
                             pb_tensor_file *file, pb_error *error) {
    return pb_open_tensor_file(pool, path, execution->workspaces->view.scratch, file, error);
}

json_t *pb_describe_tensors(const pb_execution *execution, const char *path, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    AUTO_TENSOR_FILE file = {};
    if (!open_tensor_file(execution, pool, path, &file, error))
        return nullptr;
    /* The one tensor of a .npy file has no name. */
    if (file.tensors.count && !file.tensors.items->name)
        return json_string(pb_format_tensor_type(pool, file.tensors.items));
    json_t *types = json_object();
    PB_EACH (tensor, file.tensors)
        json_object_set_new(types, tensor->name, json_string(pb_format_tensor_type(pool, tensor)));
    PB_EACH (entry, file.metadata)
        if (execution->workspaces->manifest->has_steps &&
            pb_starts_with(entry->name, PB_DESCRIPTION_PREFIX))
            json_object_set_new(types, entry->name + strlen(PB_DESCRIPTION_PREFIX),
                                json_string(entry->text));
    return types;
}

static bool have_same_type_and_shape(const pb_tensor *a, const pb_tensor *b) {
    if (a->type != b->type || a->column_count != b->column_count ||
        a->shape.count != b->shape.count)
        return false;
    return !a->shape.count ||
           memcmp(a->shape.items, b->shape.items, a->shape.count * sizeof *a->shape.items) == 0;
}

/* Returns the tensor of `baseline_file` with which `tensor` can be compared, or nullptr. A
 * difference in names, types or shapes is reported by the comparison of the runs' results. */
static const pb_tensor *find_baseline_tensor(const pb_tensor_file *baseline_file,
                                             const pb_tensor *tensor) {
    const pb_tensor *match = baseline_file->tensors.items;
    if (match && match->name)
        match = pb_binary_search(baseline_file->tensors, tensor->name);
    return match && have_same_type_and_shape(match, tensor) ? match : nullptr;
}

/* Appends a sample of each tensor of `file` that is not ignored. It includes a comparison with
 * `baseline_file`, unless that is the same file. `output_name` is nullptr for an array. */
static bool add_tensor_samples(pb_experiment *experiment, pb_tensor_samples *samples,
                               const char *output_name, const pb_tensor_file *file,
                               const pb_tensor_file *baseline_file, pb_error *error) {
    pb_pool *pool = experiment->pool;
    const pb_parity *parity = &experiment->manifest.parity;
    PB_EACH (tensor, file->tensors) {
        pb_tensor_sample sample = {.output = output_name,
                                   .name = pb_pool_strdup(pool, tensor->name)};
        if (pb_get_tensor_tolerance(parity, &sample)->is_ignored)
            continue;
        const pb_tensor *baseline =
            file == baseline_file ? nullptr : find_baseline_tensor(baseline_file, tensor);
        if (!pb_sample_tensor(pool, parity, tensor, baseline, &sample, error))
            return false;
        pb_push(pool, *samples, sample);
    }
    return true;
}

/* An array's file has no header, so its type and shape are read from the result of `run`. */
static bool open_array(pb_pool *pool, const pb_run *run, const char *name, const char *path,
                       pb_tensor_file *file, pb_error *error) {
    const char *type = "";
    json_int_t row_count = -1, column_count = 0;
    json_unpack(run->result, "{s{s{ss sI sI}}}", "arrays", name, "type", &type, "rows", &row_count,
                "columns", &column_count);
    pb_tensor array = {
        .name = name, .type = pb_find_element_type(type), .column_count = (size_t)column_count};
    if (!array.type || array.type->component_count != 1 || row_count < 0 || column_count < 1 ||
        column_count > PB_MAX_COLUMNS || strchr(name, '/'))
        return pb_fail(error, "the result has no array %s with a known type and 1 to %d columns",
                       name, PB_MAX_COLUMNS);
    pb_push(pool, array.shape, (size_t)row_count);
    return pb_open_raw_array(pool, path, array, file, error) ||
           pb_add_error_context(error, "the array %s", name);
}

/* Opens the array `name` of `run` as `file`, and adds its sample, with its digest, to the run. */
static bool sample_array(pb_experiment *experiment, pb_pool *pool, const pb_run_context *context,
                         pb_run *run, const char *name, pb_tensor_file *file,
                         const pb_tensor_file *baseline_file, pb_error *error) {
    const char *path = pb_pool_sprintf(
        pool, PB_ARRAY_PATH_FORMAT, pb_join_path(pool, context->directory, PB_RESULT_NAME), name);
    pb_digest digest;
    if (!open_array(pool, run, name, path, file, error) ||
        !add_tensor_samples(experiment, &run->arrays, nullptr, file, baseline_file, error) ||
        !pb_compute_file_sha256(path, &digest, error))
        return false;
    assert(run->arrays.count > 0); /* an array cannot be ignored */
    run->arrays.items[run->arrays.count - 1].sha256 = pb_pool_strdup(experiment->pool, digest.hex);
    return true;
}

/* Samples one output in each run of the cell's last block: the array `array_name`, or if that is
 * nullptr, the file at `file_index` of parity.files. */
static bool compare_output(pb_execution *execution, size_t cell, const char *array_name,
                           size_t file_index, pb_error *error) {
    pb_experiment *experiment = execution->experiment;
    PB_AUTO_POOL *pool = pb_pool_new();
    AUTO_TENSOR_FILE baseline_file = {};
    for (size_t arm = 0; arm < experiment->protocol.arms.count; arm++) {
        const pb_run_context *context = &execution->run_contexts[arm];
        pb_run *run = pb_get_run(experiment, cell, pb_count_blocks(experiment, cell) - 1, arm);
        AUTO_TENSOR_FILE candidate_file = {};
        pb_tensor_file *file = arm == PB_BASELINE ? &baseline_file : &candidate_file;
        bool succeeded;
        if (array_name)
            succeeded = sample_array(experiment, pool, context, run, array_name, file,
                                     &baseline_file, error);
        else
            succeeded = open_tensor_file(execution, pool, context->tensors.items[file_index], file,
                                         error) &&
                        add_tensor_samples(experiment, &run->arrays,
                                           context->outputs.items[file_index].name, file,
                                           &baseline_file, error);
        if (!succeeded) {
            error->status = PB_FAILED;
            return pb_add_error_context(error, "%s", run->arm);
        }
    }
    return true;
}

bool pb_compare_block_tensors(pb_execution *execution, size_t cell, pb_error *error) {
    const pb_manifest *manifest = execution->workspaces->manifest;
    const pb_parity *parity = &manifest->parity;
    const pb_experiment *experiment = execution->experiment;
    const pb_run *last_run = experiment->runs.items[experiment->runs.count - 1];
    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(last_run->result, "arrays"), name, unused)
        if (manifest->is_self_verifying && !pb_lookup(parity->arrays, name))
            return pb_fail(error, "the manifest's parity.arrays lacks the array %s", name);
    PB_EACH (array, parity->arrays)
        if (!compare_output(execution, cell, array->name, 0, error))
            return false;
    for (size_t i = 0; i < parity->files.count; i++)
        if (parity->files.items[i].format == PB_COMPARE_TENSORS &&
            !compare_output(execution, cell, nullptr, i, error))
            return false;
    return true;
}

bool pb_read_output_properties(const pb_execution *execution, const char *path,
                               pb_entries *properties, pb_error *error) {
    pb_pool *pool = execution->experiment->pool;
    PB_AUTO_POOL *file_pool = pb_pool_new();
    AUTO_TENSOR_FILE file = {};
    if (!open_tensor_file(execution, file_pool, path, &file, error))
        return false;
    PB_EACH (entry, file.metadata)
        if (pb_starts_with(entry->name, PB_PROPERTY_PREFIX))
            pb_push(pool, *properties,
                    {pb_pool_strdup(pool, entry->name + strlen(PB_PROPERTY_PREFIX)),
                     pb_pool_strdup(pool, entry->text)});
    pb_sort_unique(*properties);
    return true;
}

bool pb_compare_control(pb_execution *execution, const pb_run *run, pb_negative_control *control,
                        pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    const char *directory = execution->run_contexts[PB_BASELINE].directory;
    const char *control_path = pb_join_path(pool, directory, PB_CONTROL_OUTPUTS);
    json_auto_t *control_result =
        json_pack("{so}", PB_NEW_OUTPUTS, pb_describe_tensors(execution, control_path, error));
    if (!control_result)
        return false;
    json_auto_t *baseline_result =
        json_pack("{sO}", PB_NEW_OUTPUTS, json_object_get(run->result, PB_NEW_OUTPUTS));
    /* Only the count of differences is used, so they need no labels. */
    pb_diff_options options = {.label = "",
                               .first_name = "",
                               .second_name = "",
                               .parity = &execution->experiment->manifest.parity};
    pb_diagnostics differences = {0};
    pb_compare_json(options, baseline_result, control_result, &differences);
    free(differences.text);
    control->types_differ = differences.count > 0;
    if (control->types_differ)
        return true;

    AUTO_TENSOR_FILE baseline_file = {};
    AUTO_TENSOR_FILE control_file = {};
    return open_tensor_file(execution, pool, pb_join_path(pool, directory, PB_NEW_OUTPUTS),
                            &baseline_file, error) &&
           open_tensor_file(execution, pool, control_path, &control_file, error) &&
           add_tensor_samples(execution->experiment, &control->tensors, PB_NEW_OUTPUTS,
                              &control_file, &baseline_file, error);
}
