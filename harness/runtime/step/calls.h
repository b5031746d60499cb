/* Calls a program's step: prepares and restores its inputs, times the calls, and keeps their
 * outputs. Each function that takes `error` fails if a callback of the program or a device
 * operation does, with a message whose implied subject is the arm. */
#ifndef PB_RUNTIME_STEP_CALLS_H
#define PB_RUNTIME_STEP_CALLS_H

#include "harness/runtime/step/arrays.h"
#include "harness/runtime/step/binding.h"

/* The prepared contents of an input that steps overwrite. */
typedef struct {
    const char *name;
    pb_span copy;
} pb_input_backup;

/* The outputs of one call, and the checksums of the inputs that it did not change. */
typedef struct {
    pb_step_arrays outputs, unchanged_inputs;
    uint64_t input_checksum, output_checksum; /* of all prepared inputs, and of all outputs */
} pb_kept_call;

/* Initialize program, hooks, self and pool, and zero the other members. */
typedef struct {
    pairbench_program program;
    pb_binding_hooks hooks;
    void *self; /* the first argument of the program's callbacks */
    pb_pool *pool;

    /* Accumulated over the calls on all inputs so far. Both lists are sorted. */
    bool changes_inputs;
    pb_strings changed_names;     /* the inputs that a call changed or added */
    pb_strings overwritten_names; /* those of them that it wrote in place */

    /* The current inputs. */
    uint32_t seed;
    bool release_first;    /* as in pb_step_request */
    pb_pool *input_pool;   /* owns `inputs` and `backups`; nullptr until inputs are prepared */
    pb_step_arrays inputs; /* as they were prepared */
    PB_LIST(pb_input_backup) backups;

    double collection_seconds; /* of garbage collection, since the current batch began */
    pb_kept_call kept[PB_KEPT_CALL_COUNT]; /* each output's span is a copy that the context owns */
} pb_step_context;

/* inputs.c */

/* Has the program create the inputs for context->seed, and records their checksums and backups. */
bool pb_prepare_inputs(pb_step_context *context, pb_error *error);
/* Returns the inputs to their prepared state, and verifies that. If the verification fails, it
 * prepares them again. Fails, naming the input, if that does not restore them either. */
bool pb_restore_inputs(pb_step_context *context, pb_error *error);
/* Computes the current checksum of each input, and records in `context` those that differ from
 * their prepared state. Appends each input that any call has changed to `changed`, and the others,
 * except copies, to `unchanged`. `pool` owns both lists. */
bool pb_partition_inputs(pb_step_context *context, pb_pool *pool, pb_step_arrays *changed,
                         pb_step_arrays *unchanged, pb_error *error);
/* Frees the list and the backups of the current inputs. The inputs remain the program's. */
void pb_free_inputs(pb_step_context *context);

/* calls.c */

/* Waits for every stream of every device, with the interpreter's lock released. */
bool pb_wait_until_idle(const pb_step_context *context, pb_error *error);
/* Has the binding collect the steps' garbage, and adds the time to context->collection_seconds. */
void pb_collect_garbage(pb_step_context *context);
/* Handles PB_OP_FIRST_CALL, and sets the time and the output size in `reply`. */
bool pb_make_first_call(pb_step_context *context, pb_step_reply *reply, pb_error *error);
/* Handles PB_OP_RUN_BATCH, and sets the times and the checksum in `reply`, which must be zeroed.
 * Also fails if the outputs of a kept call change after the call has returned. */
bool pb_run_batch(pb_step_context *context, const pb_step_request *request, pb_step_reply *reply,
                  pb_error *error);
/* Calls the step on the inputs of successive seeds, from context->seed, until its outputs differ
 * from the kept ones or a limit is reached. Saves the last outputs in `directory`. */
bool pb_save_control(pb_step_context *context, const char *directory, pb_step_reply *reply,
                     pb_error *error);
/* Writes the outputs of both kept calls, and PB_UNCHANGED_FILE, in `directory`. */
bool pb_save_kept_calls(const pb_step_context *context, const char *directory, pb_error *error);

/* Fails with the message `failure`, which a callback returned, unless that is nullptr. */
static inline bool pb_check_callback_result(const char *failure, pb_error *error) {
    return !failure || pb_fail(error, "%s", failure);
}

#endif
