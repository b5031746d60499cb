#include "harness/executor/steps/batch_plan.h"

#include "harness/base/random.h"

/* A batch is short, so that consecutive batches run at the same clock rates and temperature. */
constexpr double SHORT_BATCH_SECONDS = 1e-3;
/* The GPU's energy counter is updated about ten times a second. */
constexpr double SUSTAINED_BATCH_SECONDS = 1.25;
constexpr double MAX_SUSTAINED_BATCH_SECONDS = 10;
/* The budget for one worker's short batches. More batches do not remove the bias of a process, so
 * further time is better spent on more workers. */
constexpr double WORKER_BUDGET_SECONDS = 0.15;
/* The budgets for untimed work: a worker's input sets, and the restores in one short batch. */
constexpr double PREPARE_BUDGET_SECONDS = 1;
constexpr double RESTORE_BUDGET_SECONDS = 0.02;
constexpr double SLOW_CALL_SECONDS = 0.2;
enum { MAX_SHORT_CALLS = 200, MAX_DEVICE_CALLS = 5, MAX_SUSTAINED_CALLS = 10000000 };
enum { MAX_BATCHES = 32, MAX_INPUT_SETS = 8 };

/* Every worker makes at least MIN_WORKER_CALLS consecutive calls, so that a cost that occurs on
 * every twentieth call is measured. With a gate it makes up to GATE_WORKER_CALLS, if they fit in
 * GATE_BUDGET_SECONDS. */
enum { MIN_WORKER_CALLS = 24, GATE_WORKER_CALLS = 128 };
constexpr double GATE_BUDGET_SECONDS = 2.5;

static int64_t clamp_to_integer(double value, int64_t minimum, int64_t maximum) {
    return (int64_t)fmin(fmax(value, (double)minimum), (double)maximum);
}

static pb_batch_stage plan_short_stage(pb_trial_times trial, bool has_fixed_inputs) {
    double call_seconds = trial.max_call_seconds;
    int64_t min_calls = call_seconds < SHORT_BATCH_SECONDS ? 5 : 1;
    int64_t call_count =
        clamp_to_integer(ceil(SHORT_BATCH_SECONDS / call_seconds), min_calls, MAX_SHORT_CALLS);
    if (trial.restore_seconds > 0)
        call_count =
            clamp_to_integer(RESTORE_BUDGET_SECONDS / trial.restore_seconds, 1, call_count);

    double batch_seconds =
        trial.overhead_seconds + (double)call_count * (call_seconds + trial.restore_seconds);
    double batch_count =
        (double)clamp_to_integer(WORKER_BUDGET_SECONDS / batch_seconds, 4, MAX_BATCHES);
    double affordable_sets = fmin(PREPARE_BUDGET_SECONDS / trial.prepare_seconds, batch_count / 2);
    int min_sets = call_seconds > SLOW_CALL_SECONDS ? 2 : 3;
    int set_count =
        has_fixed_inputs ? 1 : (int)clamp_to_integer(affordable_sets, min_sets, MAX_INPUT_SETS);
    /* An even count, so that each set has as many batches of both lengths. */
    int batches_per_set = 2 * (int)clamp_to_integer(batch_count / set_count / 2, 1, MAX_BATCHES);
    return (pb_batch_stage){
        .call_count = call_count, .input_set_count = set_count, .batches_per_set = batches_per_set};
}

/* Raises stage->call_count until the stage has the minimum number of calls for a worker. */
static void lengthen_batches(const pb_protocol *protocol, pb_trial_times trial,
                             pb_batch_stage *stage) {
    int64_t min_calls = MIN_WORKER_CALLS;
    if (protocol->gates.count)
        min_calls =
            clamp_to_integer(GATE_BUDGET_SECONDS / (trial.max_call_seconds + trial.restore_seconds),
                             MIN_WORKER_CALLS, GATE_WORKER_CALLS);
    /* A batch also has its first call, and every second batch has one more. */
    double call_count =
        ceil((double)min_calls / (stage->input_set_count * stage->batches_per_set) - 1.5);
    stage->call_count = clamp_to_integer(call_count, stage->call_count, MAX_SUSTAINED_CALLS);
}

pb_batch_plan pb_create_batch_plan(const pb_experiment *experiment, pb_trial_times trial) {
    const pb_protocol *protocol = &experiment->protocol;
    bool compares_step = pb_compares_metric(protocol, "step");
    pb_batch_plan plan = {.compared_kind = PB_SHORT_BATCHES};
    pb_batch_stage *short_stage = &plan.stages[PB_SHORT_BATCHES];
    pb_batch_stage *sustained_stage = &plan.stages[PB_SUSTAINED_BATCHES];
    pb_batch_stage *device_stage = &plan.stages[PB_DEVICE_BATCHES];

    *short_stage = plan_short_stage(trial, experiment->manifest.has_fixed_inputs);
    if (protocol->steps->is_sustained) {
        double call_count =
            fmin(SUSTAINED_BATCH_SECONDS / trial.min_call_seconds,
                 MAX_SUSTAINED_BATCH_SECONDS / (trial.max_call_seconds + trial.restore_seconds));
        *sustained_stage = (pb_batch_stage){
            .call_count = clamp_to_integer(ceil(call_count), 1, MAX_SUSTAINED_CALLS),
            .input_set_count = 1,
            .batches_per_set = 2};
    }
    if (pb_compares_metric(protocol, "kernel")) {
        plan.compared_kind = PB_DEVICE_BATCHES;
        *device_stage = *short_stage;
        /* Each of these calls also costs a flush of the L2 cache and two CUPTI records. */
        if (device_stage->call_count > MAX_DEVICE_CALLS)
            device_stage->call_count = MAX_DEVICE_CALLS;
        if (!compares_step && short_stage->input_set_count > 2)
            short_stage->input_set_count = 2;
        lengthen_batches(protocol, trial, device_stage);
    }
    if (compares_step)
        lengthen_batches(protocol, trial,
                         protocol->steps->is_sustained ? sustained_stage : short_stage);
    return plan;
}

pb_call_position pb_choose_compared_call(const pb_batch_plan *plan, uint64_t secret, size_t block) {
    pb_batch_stage stage = plan->stages[plan->compared_kind];
    pb_call_position position = {.input_set = stage.input_set_count - 1,
                                 .batch = stage.batches_per_set - 1};
    position.call_number = pb_count_batch_calls(stage, position.batch);
    if (block % 2 == 0)
        return position;
    pb_random random = pb_create_random_stream(0, secret + block);
    position.input_set = (int)(pb_draw_bits(&random) % (uint64_t)stage.input_set_count);
    position.batch = (int)(pb_draw_bits(&random) % (uint64_t)stage.batches_per_set);
    position.call_number = 1 + (int64_t)(pb_draw_bits(&random) % (uint64_t)stage.call_count);
    return position;
}

uint32_t pb_derive_seed(uint64_t base_seed, int64_t block, int64_t sequence_number) {
    pb_random random = {.state = base_seed};
    random.state = pb_draw_bits(&random) ^ (uint64_t)block;
    random.state = pb_draw_bits(&random) ^ (uint64_t)sequence_number;
    return (uint32_t)(pb_draw_bits(&random) >> 33);
}
