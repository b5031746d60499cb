#include "harness/runtime/step/calls.h"

#include "harness/base/clock.h"
#include "harness/base/select.h"
#include "harness/runtime/step/activity.h"
#include "harness/runtime/step/checksum.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>

/* The negative control tries this many seeds, for about this long, to get other outputs. */
enum { MIN_CONTROL_SEEDS = 2, MAX_CONTROL_SEEDS = 16 };
constexpr double CONTROL_SECONDS = 1;

bool pb_wait_until_idle(const pb_step_context *context, pb_error *error) {
    if (!context->hooks.release_lock || !pb_has_devices())
        return pb_wait_for_devices(error);
    void *lock_state = context->hooks.release_lock();
    bool ok = pb_wait_for_devices(error);
    context->hooks.acquire_lock(lock_state);
    return ok;
}

/* The second collection finds nothing, so its time is the cost of visiting the live objects, which
 * is subtracted. */
void pb_collect_garbage(pb_step_context *context) {
    int64_t start_ns = pb_get_monotonic_ns();
    if (!context->hooks.collect_garbage || !context->hooks.collect_garbage())
        return;
    int64_t middle_ns = pb_get_monotonic_ns();
    context->hooks.collect_garbage();
    int64_t excess_ns = (middle_ns - start_ns) - (pb_get_monotonic_ns() - middle_ns);
    context->collection_seconds += fmax(pb_convert_to_seconds(excess_ns), 0);
}

/* The outputs of a call immediately after its timer stopped. A later difference shows that the
 * program was still writing them. */
typedef struct {
    pb_pool *pool;          /* set by the caller; owns `outputs` */
    pb_step_arrays outputs; /* with the changed inputs; each has a sampled checksum */
    double lag_seconds;     /* as in pb_step_reply */
    int64_t launch_count;
} call_observation;

static bool list_outputs(pb_step_context *context, pb_pool *pool, pb_step_arrays *outputs,
                         pb_error *error) {
    if (!pb_list_arrays(pool, context->program.outputs, context->self, outputs, error))
        return false;
    pb_step_arrays inputs = {0};
    if (context->changed_names.count &&
        !pb_list_arrays(pool, context->program.inputs, context->self, &inputs, error))
        return false;
    PB_EACH (input, inputs)
        if (pb_binary_search(context->changed_names, input->name))
            pb_push(pool, *outputs, *input);
    return pb_wait_until_idle(context, error);
}

/* Calls the step once, on inputs that have been restored. `*seconds` is the devices' busy time if
 * `on_device`, and otherwise the wall time until they are idle. `observation` may be nullptr. */
static bool time_call(pb_step_context *context, bool on_device, call_observation *observation,
                      double *seconds, pb_error *error) {
    pb_device_activity activity = {0};
    if (on_device && !pb_flush_l2_caches(error))
        return false;
    /* Discards the activity before the call. */
    if (on_device && !pb_collect_activity(&activity, error))
        return false;

    /* Any work between the two clock readings counts as the program's time. */
    int64_t start_ns = pb_get_monotonic_ns();
    const char *failure = context->program.step(context->self);
    bool is_idle = !failure && pb_wait_until_idle(context, error);
    int64_t stop_ns = pb_get_monotonic_ns();

    if (!pb_check_callback_result(failure, error) || !is_idle)
        return false;
    if (observation && !list_outputs(context, observation->pool, &observation->outputs, error))
        return false;
    if (on_device && !pb_collect_activity(&activity, error))
        return false;
    *seconds = on_device ? activity.seconds : pb_convert_to_seconds(stop_ns - start_ns);
    if (!observation)
        return true;
    PB_EACH (output, observation->outputs)
        if (!pb_compute_sampled_checksum(output->span, &output->checksum, error))
            return false;
    observation->lag_seconds = pb_convert_to_seconds(pb_get_monotonic_ns() - stop_ns);
    observation->launch_count = activity.launch_count;
    return true;
}

bool pb_make_first_call(pb_step_context *context, pb_step_reply *reply, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_step_arrays outputs, changed = {0}, unchanged = {0};
    if (!pb_restore_inputs(context, error))
        return false;
    if (!time_call(context, false, nullptr, &reply->first_call_seconds, error))
        return false;
    /* The call may have started CUDA, on devices that time_call did not wait for. */
    int64_t return_ns = pb_get_monotonic_ns();
    if (pb_find_devices() && !pb_wait_until_idle(context, error))
        return false;
    reply->first_call_seconds += pb_convert_to_seconds(pb_get_monotonic_ns() - return_ns);
    if (!pb_list_arrays(pool, context->program.outputs, context->self, &outputs, error))
        return false;
    if (!pb_partition_inputs(context, pool, &changed, &unchanged, error))
        return false;
    pb_extend(pool, outputs, changed);
    PB_EACH (output, outputs)
        reply->output_bytes += (int64_t)output->span.size;
    return true;
}

static uint64_t combine_checksums(pb_step_arrays arrays) {
    uint64_t combined = 0;
    PB_EACH (array, arrays)
        combined = pb_mix_word(combined, array->checksum + array->signature);
    return combined;
}

/* Lists the last call's outputs and the inputs that it changed, without copying them. */
static bool list_call_results(pb_step_context *context, pb_pool *pool, pb_kept_call *call,
                              pb_error *error) {
    pb_step_arrays changed = {0};
    if (!pb_partition_inputs(context, pool, &changed, &call->unchanged_inputs, error))
        return false;
    if (!pb_list_arrays(pool, context->program.outputs, context->self, &call->outputs, error))
        return false;
    if (!pb_wait_until_idle(context, error))
        return false;
    pb_annotate_layouts(pool, call->outputs, context->inputs);
    if (!pb_compute_checksums(call->outputs, error))
        return false;
    pb_extend(pool, call->outputs, changed);
    size_t listed_count = call->outputs.count;
    if (pb_sort_unique(call->outputs) != listed_count)
        return pb_fail(error, "lists an output with the name of an input that it changes; give "
                              "each a unique name");
    call->input_checksum = combine_checksums(context->inputs);
    call->output_checksum = combine_checksums(call->outputs);
    return true;
}

/* Copies the last call's outputs into `kept`, and compares the copies with `observed_outputs`. */
static bool keep_call(pb_step_context *context, pb_step_arrays observed_outputs, pb_kept_call *kept,
                      pb_error *error) {
    pb_kept_call call = {0};
    if (!list_call_results(context, context->pool, &call, error))
        return false;
    *kept = call;
    /* The kept spans are freed at the end, so even after a failure none may remain the program's.
     */
    bool ok = true;
    PB_EACH (output, kept->outputs) {
        pb_span original = output->span;
        output->span = (pb_span){0};
        if (ok)
            ok = pb_duplicate_span(original, &output->span, error);
    }
    if (!ok)
        return false;
    PB_EACH (observed, observed_outputs) {
        const pb_step_array *copy = pb_binary_search(kept->outputs, observed->name);
        if (!copy)
            continue;
        /* The sampled checksum of a device array covers all of it, but its copy may be on the host.
         */
        auto compute_checksum =
            observed->span.device ? pb_compute_checksum : pb_compute_sampled_checksum;
        uint64_t checksum;
        if (!compute_checksum(copy->span, &checksum, error))
            return false;
        if (checksum != observed->checksum)
            return pb_fail(error, "was still writing %s after its call had returned",
                           observed->name);
    }
    return true;
}

/* Moves this thread to `core`, and then restores its affinity mask, which any thread that a step
 * starts would inherit. */
static void migrate_to_core(int core) {
    cpu_set_t allowed, target;
    if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    CPU_ZERO(&target);
    CPU_SET(core, &target);
    if (CPU_ISSET(core, &allowed) && sched_setaffinity(0, sizeof target, &target) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static bool make_first_batch_call(pb_step_context *context, const pb_step_request *request,
                                  pb_step_reply *reply, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    call_observation observation = {.pool = pool};
    pb_step_arrays changed = {0}, unchanged = {0};
    /* Reading the inputs wakes the device and fills the caches, equally for new and repeated
     * inputs. */
    if (!pb_partition_inputs(context, pool, &changed, &unchanged, error))
        return false;
    if (!pb_restore_inputs(context, error))
        return false;
    if (!time_call(context, request->on_device, &observation, &reply->first_call_seconds, error))
        return false;
    reply->lag_seconds = observation.lag_seconds;
    reply->launch_count = observation.launch_count;
    pb_extend(pool, unchanged, observation.outputs);
    PB_EACH (array, unchanged)
        reply->checksum = pb_mix_word(reply->checksum, array->checksum);
    if (request->keep_first_call)
        return keep_call(context, observation.outputs, &context->kept[PB_NEW_INPUT], error);
    /* Whether a step changes its inputs can depend on their values. */
    if (request->has_new_inputs)
        return pb_partition_inputs(context, pool, &changed, &unchanged, error);
    return true;
}

bool pb_run_batch(pb_step_context *context, const pb_step_request *request, pb_step_reply *reply,
                  pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    double *seconds = pb_pool_allocate(pool, (size_t)request->call_count, sizeof *seconds);
    migrate_to_core(request->core);
    context->collection_seconds = 0;
    if (!pb_find_devices() && request->on_device)
        return pb_fail(error, "uses no GPU, so it has no kernel time; give --judge step");
    if (!make_first_batch_call(context, request, reply, error))
        return false;
    for (int64_t i = 0; i < request->call_count; i++) {
        call_observation *observation =
            i + 1 == request->kept_call_number ? &(call_observation){.pool = pool} : nullptr;
        int64_t start_ns = pb_get_monotonic_ns();
        if (!pb_restore_inputs(context, error))
            return false;
        reply->restore_seconds +=
            pb_convert_to_seconds(pb_get_monotonic_ns() - start_ns) / (double)request->call_count;
        if (!time_call(context, request->on_device, observation, &seconds[i], error))
            return false;
        if (observation &&
            !keep_call(context, observation->outputs, &context->kept[PB_REPEATED_INPUT], error))
            return false;
        reply->mean_seconds += seconds[i] / (double)request->call_count;
    }
    reply->median_seconds = pb_compute_median(seconds, (size_t)request->call_count);
    pb_collect_garbage(context);
    reply->collection_seconds = request->on_device ? 0 : context->collection_seconds;
    return true;
}

/* Outputs with few possible values, such as a class index, can be equal for two seeds by chance. */
bool pb_save_control(pb_step_context *context, const char *directory, pb_step_reply *reply,
                     pb_error *error) {
    const pb_kept_call *compared = &context->kept[PB_NEW_INPUT];
    int64_t start_ns = pb_get_monotonic_ns();
    for (int seed_count = 1;; seed_count++) {
        PB_AUTO_POOL *pool = pb_pool_new();
        pb_kept_call control = {0};
        if (!pb_prepare_inputs(context, error))
            return false;
        if (!pb_restore_inputs(context, error))
            return false;
        if (!time_call(context, false, nullptr, &(double){0}, error))
            return false;
        if (!list_call_results(context, pool, &control, error))
            return false;
        reply->control_inputs_differ |= control.input_checksum != compared->input_checksum;
        bool has_timed_out =
            seed_count >= MIN_CONTROL_SEEDS &&
            pb_convert_to_seconds(pb_get_monotonic_ns() - start_ns) > CONTROL_SECONDS;
        if (control.output_checksum != compared->output_checksum ||
            seed_count == MAX_CONTROL_SEEDS || has_timed_out)
            return pb_save_arrays(pb_pool_sprintf(pool, "%s/" PB_CONTROL_OUTPUTS, directory),
                                  control.outputs, error);
        context->seed = (context->seed + 1) & INT32_MAX;
    }
}

static bool save_checksums(const char *path, pb_step_arrays inputs, pb_error *error) {
    FILE *file = fopen(path, "we");
    if (!file)
        return pb_fail(error, "cannot create %s: %m", path);
    PB_EACH (input, inputs)
        fprintf(file, "%016" PRIx64 " %s\n", input->checksum, input->name);
    bool has_write_error = ferror(file);
    if (fclose(file) != 0 || has_write_error)
        return pb_fail(error, "cannot write %s: %m", path);
    return true;
}

bool pb_save_kept_calls(const pb_step_context *context, const char *directory, pb_error *error) {
    const char *const names[] = {[PB_NEW_INPUT] = PB_NEW_OUTPUTS,
                                 [PB_REPEATED_INPUT] = PB_REPEATED_OUTPUTS};
    for (int i = 0; i < PB_KEPT_CALL_COUNT; i++)
        if (!pb_save_arrays(pb_pool_sprintf(context->pool, "%s/%s", directory, names[i]),
                            context->kept[i].outputs, error))
            return false;
    return save_checksums(pb_pool_sprintf(context->pool, "%s/" PB_UNCHANGED_FILE, directory),
                          context->kept[PB_REPEATED_INPUT].unchanged_inputs, error);
}
