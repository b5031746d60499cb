/* Sends requests to a group's workers, and records their replies. */
#include "harness/archive/audit/control.h"
#include "harness/base/clock.h"
#include "harness/executor/steps/worker_group.h"
#include "harness/system/nvml.h"

#include <sched.h>

/* The GPU's energy counter is updated about ten times a second. */
constexpr double MIN_ENERGY_BATCH_SECONDS = 1;
/* One control that fails the comparison is enough, so only the first blocks of a group run one. */
enum { MAX_CONTROLS_PER_GROUP = 4 };
enum { ANY_CORE = -1, UNCOMPARED_INPUT_SET = -1 };

/* One batch of the plan, which every worker runs in turn. */
typedef struct {
    pb_batch_kind kind;
    int input_set, index; /* the index is within the input set */
    bool has_new_inputs;
} planned_batch;

static double get_request_seconds(const pb_step_worker *worker) {
    return pb_convert_to_seconds(worker->reply.end_ns - worker->reply.begin_ns);
}

static pb_call_position get_compared_call(const pb_step_cell *cell, const pb_step_worker *worker) {
    return pb_choose_compared_call(&cell->plan, cell->secret, (size_t)worker->block);
}

pb_step_worker *pb_get_worker_at_position(const pb_worker_group *group, pb_step_workers workers,
                                          size_t position) {
    size_t arm_count = group->protocol->arms.count;
    if (workers.count < arm_count)
        return &workers.items[position];
    size_t block = position / arm_count;
    size_t arm =
        pb_get_arm_at_position(group->protocol, group->first_block + block, position % arm_count);
    return &workers.items[block * arm_count + arm];
}

/* Sends `request` to all `workers`, which handle it concurrently, and waits for their replies. */
static bool broadcast_request(pb_worker_group *group, pb_step_workers workers,
                              pb_step_request request, pb_error *error) {
    for (size_t position = 0; position < workers.count; position++)
        pb_send_request(pb_get_worker_at_position(group, workers, position), request);
    return pb_await_workers(&group->poll_state, workers, error);
}

/* `input_set` is an index in the compared stage, or UNCOMPARED_INPUT_SET. The seed of the inputs
 * that a block compares is derived from the protocol's, so that a rerun repeats it. No other seed
 * is ever used again. */
static bool prepare_inputs(pb_worker_group *group, pb_step_workers workers, int input_set,
                           pb_error *error) {
    group->input_set_count++;
    for (size_t position = 0; position < workers.count; position++) {
        pb_step_worker *worker = pb_get_worker_at_position(group, workers, position);
        pb_step_request request = {.opcode = PB_OP_PREPARE, .release_first = group->is_sequential};
        if (input_set != UNCOMPARED_INPUT_SET &&
            input_set == get_compared_call(group->cell, worker).input_set) {
            request.seed = pb_derive_seed((uint64_t)group->protocol->steps->seed, worker->block, 0);
            worker->steps->seed = request.seed;
        } else {
            request.seed =
                pb_derive_seed(group->cell->secret, worker->block, group->input_set_count);
        }
        pb_send_request(worker, request);
    }
    return pb_await_workers(&group->poll_state, workers, error);
}

bool pb_make_first_calls(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    group->input_set_count = 0;
    if (!pb_await_workers(&group->poll_state, workers, error) ||
        !prepare_inputs(group, workers, UNCOMPARED_INPUT_SET, error) ||
        !broadcast_request(group, workers, (pb_step_request){.opcode = PB_OP_FIRST_CALL}, error))
        return false;
    PB_EACH (worker, workers) {
        worker->steps->first_call_seconds = worker->reply.first_call_seconds;
        worker->steps->has_started_alone = workers.count == 1;
        worker->output_bytes = worker->reply.output_bytes;
    }
    return true;
}

/* Some frameworks record a graph only at the third call. */
bool pb_warm_up_workers(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    if (!prepare_inputs(group, workers, UNCOMPARED_INPUT_SET, error))
        return false;
    PB_EACH (worker, workers)
        group->trial.prepare_seconds =
            fmax(group->trial.prepare_seconds, get_request_seconds(worker));
    pb_step_request request = {.opcode = PB_OP_RUN_BATCH,
                               .call_count = PB_TRIAL_CALL_COUNT,
                               .core = ANY_CORE,
                               .has_new_inputs = true};
    return broadcast_request(group, workers, request, error);
}

/* Returns the last allowed core, since interrupts tend to go to the first; or ANY_CORE. */
static int choose_timing_core(void) {
    cpu_set_t allowed;
    int core = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_SETSIZE - 1 : ANY_CORE;
    while (core >= 0 && !CPU_ISSET(core, &allowed))
        core--;
    return core;
}

/* Runs the batch that `request` describes on the timing core, and then pauses `worker`. */
static bool run_timed_batch(pb_worker_group *group, pb_step_worker *worker, pb_step_request request,
                            pb_error *error) {
    request.opcode = PB_OP_RUN_BATCH;
    request.core = choose_timing_core();
    pb_send_request(worker, request);
    if (!pb_await_workers(&group->poll_state, pb_make_worker_list(worker), error))
        return false;
    pb_pause_worker(worker);
    return true;
}

static void pause_workers(pb_step_workers workers) {
    PB_EACH (worker, workers)
        pb_pause_worker(worker);
}

bool pb_run_trial_batches(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    pb_trial_times *trial = &group->trial;
    pause_workers(group->workers);
    PB_EACH (worker, workers) {
        if (!run_timed_batch(group, worker, (pb_step_request){.call_count = PB_TRIAL_CALL_COUNT},
                             error))
            return false;
        const pb_step_reply *reply = &worker->reply;
        double call_seconds = fmax(reply->median_seconds, 1e-9);
        double counted_seconds =
            PB_TRIAL_CALL_COUNT * (reply->mean_seconds + reply->restore_seconds);
        if (trial->min_call_seconds == 0 || call_seconds < trial->min_call_seconds)
            trial->min_call_seconds = call_seconds;
        trial->max_call_seconds = fmax(trial->max_call_seconds, call_seconds);
        trial->restore_seconds = fmax(trial->restore_seconds, reply->restore_seconds);
        trial->overhead_seconds =
            fmax(trial->overhead_seconds, get_request_seconds(worker) - counted_seconds);
    }
    return true;
}

/* Appends the UUIDs of the GPUs that are new in `reply`, in NVML's format: "GPU", and groups of 4,
 * 2, 2, 2 and 6 bytes. */
static void record_gpu_uuids(pb_pool *pool, const pb_step_reply *reply, pb_strings *uuids) {
    for (int i = (int)uuids->count; i < reply->gpu_count && i < PB_MAX_STEP_GPUS; i++) {
        char *uuid = pb_heap_sprintf("GPU");
        for (size_t byte = 0; byte < sizeof *reply->gpu_uuids; byte++) {
            bool starts_group = byte % 2 == 0 && byte != 2 && byte <= 10;
            pb_append_format(&uuid, starts_group ? "-%02x" : "%02x", reply->gpu_uuids[i][byte]);
        }
        pb_push(pool, *uuids, pb_pool_adopt(pool, uuid));
    }
}

/* Returns the sum of the energy counters of the worker's GPUs, or NaN if one has no counter. */
static double read_joules(const pb_worker_group *group, const pb_step_worker *worker) {
    pb_gpus devices = group->protocol->machine.devices;
    double joules = 0;
    for (size_t i = 0; i < devices.count; i++)
        if (devices.items[i].uuid && pb_lookup(worker->steps->gpu_uuids, devices.items[i].uuid))
            joules += pb_read_joules(group->execution->system, i);
    return joules;
}

/* Tracks whether the checksum changes between input sets, and between batches on one set. */
static void record_checksum(pb_step_worker *worker, planned_batch batch) {
    pb_steps *steps = worker->steps;
    uint64_t checksum = worker->reply.checksum;
    if (!batch.has_new_inputs) {
        steps->is_deterministic &= checksum == worker->current_set_checksum;
        return;
    }
    if (batch.input_set == 0) {
        worker->first_set_checksum = checksum;
        steps->has_constant_inputs = steps->is_deterministic = true;
    }
    worker->current_set_checksum = checksum;
    steps->has_constant_inputs &= checksum == worker->first_set_checksum;
}

static void record_batch(pb_pool *pool, pb_step_worker *worker, planned_batch batch) {
    const pb_step_reply *reply = &worker->reply;
    pb_steps *steps = worker->steps;
    pb_batches *batches = &steps->batches[batch.kind];
    pb_reals *first_calls =
        batch.has_new_inputs ? &batches->new_input_first_calls : &batches->reused_input_first_calls;
    pb_push(pool, batches->medians, reply->median_seconds);
    pb_push(pool, batches->means, reply->mean_seconds);
    pb_push(pool, *first_calls, reply->first_call_seconds);
    batches->collection_seconds += reply->collection_seconds;
    steps->changes_inputs = reply->changes_inputs;
    record_gpu_uuids(pool, reply, &steps->gpu_uuids);
    if (batch.kind == PB_DEVICE_BATCHES)
        steps->launch_count = (double)reply->launch_count;
    if (batch.kind == PB_SHORT_BATCHES) {
        pb_push(pool, steps->output_lags, reply->lag_seconds);
        record_checksum(worker, batch);
    }
}

/* Adds a sustained batch to the running mean of the energy of one call. */
static void record_energy(pb_step_worker *worker, double batch_joules, int64_t call_count) {
    pb_steps *steps = worker->steps;
    double count = (double)steps->batches[PB_SUSTAINED_BATCHES].medians.count;
    bool is_valid = batch_joules > 0 && get_request_seconds(worker) >= MIN_ENERGY_BATCH_SECONDS;
    double joules = is_valid ? batch_joules / (double)call_count : NAN;
    steps->joules = count > 1 ? (steps->joules * (count - 1) + joules) / count : joules;
}

static bool run_planned_batch(pb_worker_group *group, pb_step_worker *worker, planned_batch batch,
                              pb_error *error) {
    const pb_batch_plan *plan = &group->cell->plan;
    pb_step_request request = {.call_count =
                                   pb_count_batch_calls(plan->stages[batch.kind], batch.index),
                               .has_new_inputs = batch.has_new_inputs,
                               .on_device = batch.kind == PB_DEVICE_BATCHES};
    pb_call_position compared = get_compared_call(group->cell, worker);
    if (batch.kind == plan->compared_kind && batch.input_set == compared.input_set) {
        request.keep_first_call = batch.index == 0;
        request.kept_call_number = batch.index == compared.batch ? compared.call_number : 0;
    }
    bool is_sustained = batch.kind == PB_SUSTAINED_BATCHES;
    double initial_joules = is_sustained ? read_joules(group, worker) : 0;
    pb_batches *batches = &worker->steps->batches[batch.kind];
    batches->calls_per_batch = plan->stages[batch.kind].call_count;
    pb_push(group->pool, batches->call_counts, (double)request.call_count);
    if (!run_timed_batch(group, worker, request, error))
        return false;
    record_batch(group->pool, worker, batch);
    if (is_sustained)
        record_energy(worker, read_joules(group, worker) - initial_joules, request.call_count + 1);
    return true;
}

/* Has each worker run `batch`, block by block. The order of the arms rotates between batches. */
static bool run_round(pb_worker_group *group, pb_step_workers workers, planned_batch batch,
                      pb_error *error) {
    if (group->is_sequential)
        return run_planned_batch(group, workers.items, batch, error);
    size_t arm_count = group->protocol->arms.count;
    for (size_t i = 0; i < workers.count; i++) {
        pb_step_worker *block_workers = &workers.items[i - i % arm_count];
        size_t rotation = (size_t)(block_workers->block + batch.input_set + batch.index);
        size_t arm = pb_get_arm_at_position(group->protocol, rotation, i % arm_count);
        if (!run_planned_batch(group, &block_workers[arm], batch, error))
            return false;
    }
    return true;
}

static bool run_stage(pb_worker_group *group, pb_step_workers workers, pb_batch_kind kind,
                      pb_error *error) {
    const pb_batch_plan *plan = &group->cell->plan;
    pb_batch_stage stage = plan->stages[kind];
    if (kind == PB_DEVICE_BATCHES && stage.input_set_count) {
        /* An untimed batch starts CUPTI. Doing that earlier would slow the other stages down. */
        pb_step_request request = {
            .opcode = PB_OP_RUN_BATCH, .call_count = 1, .core = ANY_CORE, .on_device = true};
        if (!broadcast_request(group, workers, request, error))
            return false;
    }
    /* Sustained batches reuse the last inputs of the short ones. */
    bool needs_inputs = kind != PB_SUSTAINED_BATCHES;
    for (int set = 0; set < stage.input_set_count; set++) {
        int compared_set = kind == plan->compared_kind ? set : UNCOMPARED_INPUT_SET;
        if (needs_inputs && !prepare_inputs(group, workers, compared_set, error))
            return false;
        pause_workers(workers);
        for (int index = 0; index < stage.batches_per_set; index++) {
            planned_batch batch = {.kind = kind,
                                   .input_set = set,
                                   .index = index,
                                   .has_new_inputs = needs_inputs && index == 0};
            if (!run_round(group, workers, batch, error))
                return false;
        }
    }
    return true;
}

bool pb_run_batch_plan(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    for (pb_batch_kind kind = 0; kind < PB_BATCH_KIND_COUNT; kind++)
        if (!run_stage(group, workers, kind, error))
            return false;
    return true;
}

bool pb_save_controls(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    if (!pb_needs_control(group->execution->experiment) || group->cell->is_control_detected)
        return true;
    PB_EACH (worker, workers) {
        worker->has_control = worker->arm == PB_BASELINE &&
                              (size_t)worker->block < group->first_block + MAX_CONTROLS_PER_GROUP;
        uint32_t seed = pb_derive_seed(group->cell->secret, worker->block, -1);
        if (worker->has_control)
            pb_send_request(worker, (pb_step_request){.opcode = PB_OP_SAVE_CONTROL, .seed = seed});
    }
    if (!pb_await_workers(&group->poll_state, workers, error))
        return false;
    PB_EACH (worker, workers)
        worker->control_inputs_differ = worker->reply.control_inputs_differ;
    return true;
}

bool pb_save_outputs(pb_worker_group *group, pb_step_workers workers, pb_error *error) {
    if (!broadcast_request(group, workers, (pb_step_request){.opcode = PB_OP_SAVE}, error))
        return false;
    PB_EACH (worker, workers)
        worker->state = PB_WORKER_AWAITING_EXIT;
    return true;
}
