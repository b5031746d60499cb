#include "harness/model/experiment.h"

#include <assert.h>

const char *const pb_cache_names[] = {"cold", "retained", nullptr};
const char *const pb_verdict_names[] = {"inconclusive", "equivalent", "faster", "slower",
                                        "better",       "worse",      "mixed",  nullptr};
const char *const pb_gate_names[] = {nullptr,     "clear",      "undecided",
                                     "suspected", "regression", nullptr};
const char *const pb_stop_reason_names[] = {nullptr, "verdict", "pairs", "size", "budget", nullptr};

pb_experiment pb_new_experiment(void) {
    return (pb_experiment){.pool = pb_pool_new()};
}

void pb_experiment_free(pb_experiment *experiment) {
    PB_EACH (run, experiment->runs)
        json_decref((*run)->result);
    json_decref(experiment->result_schema);
    json_decref(experiment->archived_report_members);
    pb_pool_free(&experiment->pool);
    *experiment = (pb_experiment){0};
}

void pb_allocate_cells(pb_experiment *experiment) {
    experiment->cells = pb_pool_allocate(experiment->pool, experiment->protocol.cells.count,
                                         sizeof *experiment->cells);
}

/* Every other block mirrors the one before, so that two together cancel any steady drift. Among
 * more than two arms, the order also rotates, so that each arm comes to every position. The first
 * process on a GPU starts more slowly, so the seed selects the arm that pays that cost. */
size_t pb_get_arm_at_position(const pb_protocol *protocol, size_t block, size_t position) {
    size_t arm_count = protocol->arms.count;
    size_t mirrored = block % 2 ? arm_count - 1 - position : position;
    size_t rotation = arm_count > PB_ARMS_PER_PAIR ? block / 2 : 0;
    return (mirrored + rotation + (size_t)protocol->seed) % arm_count;
}

pb_run **pb_add_block(pb_experiment *experiment, size_t cell) {
    assert(experiment->invocations.count > 0);
    size_t arm_count = experiment->protocol.arms.count;
    size_t block = pb_count_blocks(experiment, cell);
    int64_t invocation = (int64_t)experiment->invocations.count - 1;
    bool is_first =
        !block || pb_get_run(experiment, cell, block - 1, PB_BASELINE)->invocation != invocation;
    pb_run *runs = pb_pool_allocate(experiment->pool, arm_count, sizeof *runs);
    for (size_t arm = 0; arm < arm_count; arm++) {
        runs[arm] = (pb_run){.cell = (int64_t)cell,
                             .block = (int64_t)block,
                             .invocation = invocation,
                             .arm = experiment->protocol.arms.items[arm].name,
                             .invocation_sha256 = experiment->invocations.items[invocation].digest,
                             .is_first_in_invocation = is_first};
        pb_push(experiment->pool, experiment->cells[cell].runs, &runs[arm]);
        pb_push(experiment->pool, experiment->runs,
                &runs[pb_get_arm_at_position(&experiment->protocol, block, arm)]);
    }
    return experiment->runs.items + experiment->runs.count - arm_count;
}

double pb_sum_budgets(const pb_experiment *experiment) {
    double seconds = 0;
    PB_EACH (invocation, experiment->invocations)
        seconds += invocation->budget_seconds;
    return seconds;
}

size_t pb_get_arm_index(const pb_experiment *experiment, const char *name) {
    return (size_t)(pb_lookup(experiment->protocol.arms, name) - experiment->protocol.arms.items);
}

const pb_variant *pb_get_variant(const pb_experiment *experiment, size_t arm) {
    return pb_lookup(experiment->manifest.variants, experiment->protocol.arms.items[arm].variant);
}

const pb_build_record *pb_get_build_record(const pb_experiment *experiment, size_t invocation,
                                           size_t cell, size_t arm) {
    return &experiment->invocations.items[invocation]
                .setups.items[cell * experiment->protocol.arms.count + arm];
}

const pb_gpu_profile *pb_get_gpu_profile(const pb_experiment *experiment, size_t cell, size_t arm) {
    const pb_cell_state *state = &experiment->cells[cell];
    return arm < state->inspections.count ? state->inspections.items[arm].gpu_profile : nullptr;
}

bool pb_may_use_gpu(const pb_experiment *experiment, size_t arm) {
    const pb_variant *variant = pb_get_variant(experiment, arm);
    if (variant->needs_gpu || experiment->manifest.is_self_verifying)
        return pb_needs_gpu(variant);
    PB_EACH (gpu, experiment->protocol.machine.devices)
        if (gpu->is_visible)
            return true;
    return false;
}

/* Lists the UUIDs of the GPUs that `arm` was observed to use in `cell`. */
static pb_strings list_used_gpus(const pb_experiment *experiment, size_t cell, size_t arm) {
    if (pb_count_blocks(experiment, cell) && pb_get_run(experiment, cell, 0, arm)->steps)
        return pb_get_run(experiment, cell, 0, arm)->steps->gpu_uuids;
    const pb_gpu_profile *gpu_profile = pb_get_gpu_profile(experiment, cell, arm);
    return gpu_profile ? gpu_profile->gpu_uuids : (pb_strings){0};
}

bool pb_uses_device(const pb_experiment *experiment, size_t cell, size_t device) {
    const pb_gpus *devices = &experiment->protocol.machine.devices;
    bool uses_other_device = false;
    for (size_t arm = 0; arm < experiment->protocol.arms.count; arm++) {
        pb_strings used = list_used_gpus(experiment, cell, arm);
        for (size_t i = 0; used.count && i < devices->count; i++) {
            if (!devices->items[i].uuid || !pb_lookup(used, devices->items[i].uuid))
                continue;
            if (i == device)
                return true;
            uses_other_device = true;
        }
    }
    if (uses_other_device)
        return false;
    const pb_host *host = experiment->protocol.cells.items[cell].host;
    if (!host)
        return device < devices->count && devices->items[device].is_visible;
    PB_EACH (index, host->devices)
        if ((size_t)*index == device)
            return true;
    return false;
}

pb_entries pb_list_input_digests(pb_pool *pool, const pb_experiment *experiment, size_t cell) {
    pb_entries inputs = {0};
    pb_extend(pool, inputs, experiment->protocol.inputs);
    pb_extend(pool, inputs, experiment->protocol.cells.items[cell].inputs);
    pb_sort_unique(inputs);
    return inputs;
}

pb_strings pb_list_parity_counters(pb_pool *pool, const pb_experiment *experiment, size_t arm) {
    pb_strings names = {0};
    pb_extend(pool, names, experiment->manifest.parity.counters);
    PB_EACH (name, pb_get_variant(experiment, arm)->counters)
        if (pb_lookup(pb_get_variant(experiment, PB_BASELINE)->counters, *name))
            pb_push(pool, names, *name);
    return names;
}

size_t pb_count_inputs(const pb_protocol *protocol) {
    size_t count = protocol->inputs.count;
    PB_EACH (cell, protocol->cells)
        count += cell->inputs.count;
    return count;
}
