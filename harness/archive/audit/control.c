#include "harness/archive/audit/control.h"

#include "harness/archive/audit/checks.h"
#include "harness/parity/tensor_samples.h"

constexpr size_t MAX_NAMED_OUTPUTS = 3;

bool pb_needs_control(const pb_experiment *experiment) {
    return pb_has_seeded_inputs(&experiment->manifest) &&
           pb_get_method(&experiment->protocol)->requires_negative_control;
}

static pb_control_outcome classify_control(const pb_parity *parity,
                                           const pb_negative_control *control) {
    if (!control)
        return PB_CONTROL_MISSING;
    if (control->types_differ)
        return PB_CONTROL_DETECTED;
    PB_EACH (tensor, control->tensors)
        if (pb_tensor_sample_disagrees(parity, tensor))
            return PB_CONTROL_DETECTED;
    return control->inputs_differ ? PB_CONTROL_UNDETECTED : PB_CONTROL_INAPPLICABLE;
}

pb_control_outcome pb_get_control_outcome(const pb_experiment *experiment, size_t cell) {
    pb_control_outcome highest = PB_CONTROL_MISSING;
    for (size_t block = 0;
         block < pb_count_blocks(experiment, cell) && highest != PB_CONTROL_DETECTED; block++) {
        const pb_run *run = pb_get_run(experiment, cell, block, PB_BASELINE);
        pb_control_outcome outcome = classify_control(&experiment->manifest.parity, run->control);
        highest = outcome > highest ? outcome : highest;
    }
    return highest;
}

pb_strings pb_list_insensitive_outputs(pb_pool *pool, const pb_experiment *experiment,
                                       size_t cell) {
    pb_strings passed = {0}, failed = {0}, insensitive = {0};
    for (size_t block = 0; block < pb_count_blocks(experiment, cell); block++) {
        const pb_negative_control *control =
            pb_get_run(experiment, cell, block, PB_BASELINE)->control;
        if (!control)
            continue;
        PB_EACH (tensor, control->tensors) {
            if (!tensor->name ||
                tensor->row_count < (pb_starts_with(tensor->name, "argument.") ? 2 : 1))
                continue;
            if (pb_tensor_sample_disagrees(&experiment->manifest.parity, tensor))
                pb_push(pool, failed, tensor->name);
            else
                pb_push(pool, passed, tensor->name);
        }
    }
    pb_sort_unique(passed);
    pb_sort_unique(failed);
    PB_EACH (name, passed)
        if (!pb_binary_search(failed, *name))
            pb_push(pool, insensitive, *name);
    return insensitive;
}

/* The control's tensors correspond, by index, to the run's first tensor samples: the outputs for
 * its new inputs. */
void pb_check_control_evidence(const pb_experiment *experiment, const pb_run *run,
                               pb_diagnostics *diagnostics) {
    if (!run->control)
        return;
    for (size_t i = 0; i < run->control->tensors.count; i++) {
        const pb_tensor_sample *tensor = &run->control->tensors.items[i];
        if (i >= run->arrays.count || !pb_strings_equal(tensor->name, run->arrays.items[i].name))
            pb_add_diagnostic(
                diagnostics, "negative control: tensor %zu is not one of the run's outputs", i + 1);
        else
            pb_check_tensor_sample_evidence(&experiment->manifest.parity, &run->arrays.items[i],
                                            tensor, diagnostics);
    }
}

void pb_check_controls(const pb_experiment *experiment, pb_diagnostics *diagnostics) {
    for (size_t cell = 0; pb_needs_control(experiment) && cell < experiment->protocol.cells.count;
         cell++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        PB_AUTO char *subject =
            pb_append_parameters(experiment, cell, pb_heap_sprintf("negative control"));
        pb_set_diagnostic_subject(diagnostics, "%s", subject);
        pb_control_outcome outcome = pb_get_control_outcome(experiment, cell);
        if (outcome == PB_CONTROL_MISSING)
            pb_add_diagnostic(diagnostics,
                              "no observation of the baseline has the key \"control\"");
        if (outcome != PB_CONTROL_UNDETECTED)
            continue;
        const char *names = pb_join_truncated(
            pool, pb_list_insensitive_outputs(pool, experiment, cell), MAX_NAMED_OUTPUTS);
        pb_add_diagnostic(
            diagnostics,
            "the baseline's outputs for other inputs pass the comparison (%s), so a constant would "
            "too; return values that depend on the inputs, in a precision that shows it, and check "
            "the inputs for zero weights and saturation",
            names ? names : "none is a number");
    }
}
