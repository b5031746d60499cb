/* Prepares a program's inputs and restores them, so that every call starts from the same state. */
#include "harness/runtime/step/calls.h"

#include <string.h>

static bool list_with_checksums(pb_step_context *context, pb_pool *pool, pb_step_arrays *inputs,
                                pb_error *error) {
    if (!pb_list_arrays(pool, context->program.inputs, context->self, inputs, error))
        return false;
    return pb_compute_checksums(*inputs, error);
}

void pb_free_inputs(pb_step_context *context) {
    PB_EACH (backup, context->backups)
        pb_free_span(backup->copy);
    context->backups = (typeof(context->backups)){0};
    context->inputs = (pb_step_arrays){0};
    pb_pool_free(&context->input_pool);
}

bool pb_prepare_inputs(pb_step_context *context, pb_error *error) {
    const pairbench_program *program = &context->program;
    bool must_release = context->release_first && context->input_pool && program->release;
    pb_free_inputs(context);
    context->input_pool = pb_pool_new();
    if (must_release && !pb_check_callback_result(program->release(context->self), error))
        return false;
    if (!pb_check_callback_result(program->prepare(context->self, context->seed), error))
        return false;
    pb_find_devices();
    if (!pb_wait_until_idle(context, error))
        return false;
    if (!list_with_checksums(context, context->input_pool, &context->inputs, error))
        return false;
    PB_EACH (input, context->inputs) {
        if (!pb_binary_search(context->overwritten_names, input->name))
            continue;
        pb_input_backup *backup =
            pb_push(context->input_pool, context->backups, {.name = input->name});
        if (!pb_duplicate_span(input->span, &backup->copy, error))
            return false;
    }
    return true;
}

/* Inserts a copy of `name` into the sorted list `names`, unless it is already there. */
static void insert_name(pb_pool *pool, pb_strings *names, const char *name) {
    if (pb_binary_search(*names, name))
        return;
    size_t index = names->count;
    pb_push(pool, *names, nullptr);
    for (; index && strcmp(names->items[index - 1], name) > 0; index--)
        names->items[index] = names->items[index - 1];
    names->items[index] = pb_pool_strdup(pool, name);
}

/* `prepared` is nullptr for an input that a call added. The checksum of `input` must be current. */
static bool is_as_prepared(const pb_step_array *prepared, const pb_step_array *input) {
    return prepared && prepared->signature == input->signature &&
           prepared->checksum == input->checksum;
}

/* A step may have freed an array, so only one that is still listed at its address is written to. */
static bool is_in_place(const pb_step_array *prepared, const pb_step_array *input) {
    return prepared && !input->is_copy && prepared->signature == input->signature &&
           prepared->span.start == input->span.start;
}

static bool reset_program(pb_step_context *context, pb_error *error) {
    if (!context->program.reset)
        return true;
    if (!pb_check_callback_result(context->program.reset(context->self), error))
        return false;
    return pb_wait_until_idle(context, error);
}

/* Copies back the inputs that steps overwrite. `unrestored` receives the prepared state of each
 * input that still differs although it was restored as far as possible. `is_restored` is also false
 * if an input was added, or was overwritten for the first time. */
static bool restore_in_place(pb_step_context *context, pb_pool *pool, pb_step_arrays *unrestored,
                             bool *is_restored, pb_error *error) {
    pb_step_arrays current;
    if (!pb_list_arrays(pool, context->program.inputs, context->self, &current, error))
        return false;
    *is_restored = true;
    PB_EACH (input, current) {
        const pb_step_array *prepared = pb_binary_search(context->inputs, input->name);
        const pb_input_backup *backup = pb_binary_search(context->backups, input->name);
        bool in_place = is_in_place(prepared, input);
        if (in_place && backup && !pb_copy_span(input->span, backup->copy, error))
            return false;
        /* Inputs that no call has changed are verified once a batch, by pb_partition_inputs. */
        if (in_place && (backup || !pb_binary_search(context->changed_names, input->name)))
            continue;
        if (!pb_compute_checksum(input->span, &input->checksum, error))
            return false;
        if (is_as_prepared(prepared, input))
            continue;
        *is_restored = false;
        if (in_place)
            insert_name(context->pool, &context->overwritten_names, input->name);
        else if (prepared)
            pb_push(pool, *unrestored, *prepared)->name = input->name;
    }
    PB_EACH (prepared, context->inputs)
        if (!pb_binary_search(current, prepared->name)) {
            *is_restored = false;
            pb_push(pool, *unrestored, *prepared)->name = pb_pool_strdup(pool, prepared->name);
        }
    return true;
}

bool pb_restore_inputs(pb_step_context *context, pb_error *error) {
    if (!reset_program(context, error))
        return false;
    if (!context->changes_inputs)
        return true;
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_step_arrays unrestored = {0};
    bool is_restored;
    if (!restore_in_place(context, pool, &unrestored, &is_restored, error))
        return false;
    if (is_restored)
        return true;

    pb_collect_garbage(context);
    if (!pb_prepare_inputs(context, error))
        return false;
    PB_EACH (expected, unrestored) {
        const pb_step_array *input = pb_binary_search(context->inputs, expected->name);
        if (!input || !is_as_prepared(expected, input))
            return pb_fail(error,
                           "changes its input %s, which cannot be restored, and is different when "
                           "it is prepared again from the seed %u; make it from the seed alone",
                           expected->name, context->seed);
    }
    return reset_program(context, error);
}

bool pb_partition_inputs(pb_step_context *context, pb_pool *pool, pb_step_arrays *changed,
                         pb_step_arrays *unchanged, pb_error *error) {
    pb_step_arrays current;
    if (!list_with_checksums(context, pool, &current, error))
        return false;
    context->changes_inputs |= current.count != context->inputs.count;
    PB_EACH (input, current) {
        const pb_step_array *prepared = pb_binary_search(context->inputs, input->name);
        if (!is_as_prepared(prepared, input)) {
            context->changes_inputs = true;
            insert_name(context->pool, &context->changed_names, input->name);
            if (is_in_place(prepared, input))
                insert_name(context->pool, &context->overwritten_names, input->name);
        }
        if (input->description && *input->name == PB_INTERNAL_PREFIX)
            continue;
        if (pb_binary_search(context->changed_names, input->name))
            pb_push(pool, *changed, *input);
        else if (!input->is_copy)
            pb_push(pool, *unchanged, *input);
    }
    return true;
}
