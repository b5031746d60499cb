/* Binds an experiment to its input files by their hashes. */
#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"
#include "harness/model/sweep.h"
#include "harness/workspace/run_context.h"

static pb_strings list_named_inputs(pb_pool *pool, const pb_manifest *manifest) {
    pb_strings names = {0};
    pb_extend(pool, names, manifest->inputs);
    if (manifest->standard_input)
        pb_push(pool, names, manifest->standard_input);
    return names;
}

static const char *resolve_in_cell(const pb_workload *workload, const char *name,
                                   const pb_cell *cell) {
    pb_pool *pool = workload->pool;
    const char *substituted = pb_substitute_parameters(pool, name, cell->parameters);
    return pb_get_real_path(pool, pb_join_path(pool, workload->root, substituted));
}

static bool check_outside_inputs(const char *output, pb_strings inputs, pb_error *error) {
    PB_EACH (input, inputs)
        if (pb_get_relative_path(output, *input) || pb_is_same_file(output, *input))
            return pb_fail_invalid_input(
                error, "%s would be written, and is or lies in the input %s", output, *input);
    return true;
}

bool pb_check_outputs_outside_inputs(const pb_specification *spec, const char *target,
                                     pb_error *error) {
    const pb_workload *workload = spec->workload;
    pb_pool *pool = workload->pool;
    pb_strings names = list_named_inputs(pool, &workload->manifest);
    PB_EACH (cell, spec->protocol.cells) {
        pb_strings inputs = {0};
        PB_EACH (name, names)
            pb_push(pool, inputs, resolve_in_cell(workload, *name, cell));
        if (!check_outside_inputs(pb_get_real_path(pool, target), inputs, error))
            return false;
        if (pb_has_private_outputs(&workload->manifest))
            continue;
        PB_EACH (file, workload->manifest.parity.files)
            if (!check_outside_inputs(resolve_in_cell(workload, file->name, cell), inputs, error))
                return false;
    }
    return true;
}

bool pb_bind_named_inputs(pb_workspace_set *set, pb_protocol *protocol, pb_error *error) {
    pb_pool *pool = set->pool;
    pb_strings patterns = list_named_inputs(pool, set->manifest);
    PB_EACH (pattern, patterns)
        for (size_t cell = 0; cell < protocol->cells.count; cell++) {
            const char *name =
                pb_substitute_parameters(pool, *pattern, pb_get_cell_parameters(set->spec, cell));
            bool is_shared = pb_strings_equal(name, *pattern);
            pb_entries *digests =
                is_shared ? &protocol->inputs : &protocol->cells.items[cell].inputs;
            pb_push(pool, set->view.input_paths, name);
            if (!pb_bind_input(&set->view.inputs, pb_insert_placeholders(pool, name),
                               pb_join_path(pool, set->view.root, name), digests, error))
                return false;
            if (is_shared)
                break;
        }
    pb_sort_unique(set->view.input_paths);
    pb_sort_unique(protocol->inputs);
    PB_EACH (cell, protocol->cells)
        pb_sort_unique(cell->inputs);
    return true;
}

/* The prepare command checks a cell's inputs, and prints a JSON object of their names and paths. */
static bool bind_listed_inputs(pb_workspace_set *set, size_t cell, pb_entries *digests,
                               pb_error *error) {
    pb_command command;
    if (!pb_build_arm_command(set, cell, PB_CURRENT, set->manifest->prepare, &command, error))
        return false;
    command.timeout_seconds = 0;
    PB_AUTO_BYTES output = {0};
    if (!pb_execute_tool(set->view.system, command, &output, error))
        return pb_add_error_context(error, "checking the inputs");

    json_auto_t *document = pb_json_parse("the list of inputs", output.data, output.size, error);
    pb_entries inputs;
    if (!document || !pb_decode_or_fail(&pb_as_entries, document, &inputs, set->pool,
                                        "the list of inputs", error))
        return false;
    const pb_workspace_directory *location =
        &pb_get_prepared_arm(set, cell, PB_CURRENT)->workspace->location;
    PB_EACH (input, inputs) {
        const char *path = pb_resolve_view_path(set->pool, &set->view, location, input->text);
        if (!pb_bind_input(&set->view.inputs, input->name, path, digests, error))
            return false;
    }
    pb_sort_unique(*digests);
    return true;
}

bool pb_bind_prepared_inputs(pb_workspace_set *set, pb_protocol *protocol, pb_error *error) {
    if (!set->manifest->prepare.count)
        return true;
    for (size_t cell = 0; cell < protocol->cells.count; cell++) {
        pb_entries *digests =
            protocol->cells.count == 1 ? &protocol->inputs : &protocol->cells.items[cell].inputs;
        if (!bind_listed_inputs(set, cell, digests, error))
            return false;
    }
    return true;
}
