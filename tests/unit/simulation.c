#include "tests/unit/simulation.h"

#include "harness/stats/comparisons.h"
#include "harness/stats/schedule.h"

typedef struct {
    simulation_config config;
    cal_random random;
    double level; /* the logarithm of the current slowdown */
} simulated_machine;

/* Returns the factor by which noise multiplies the time of `run`. */
static double draw_slowdown(simulated_machine *machine, const pb_run *run, size_t position) {
    double log_noise = machine->config.noise_std * cal_draw_normal(&machine->random);
    double chance = cal_draw_uniform(&machine->random, 0, 1);
    size_t position_in_block = position % machine->config.arm_count;
    if (machine->config.noise == NOISE_HEAVY_TAILS)
        log_noise = fmax(fmin(log_noise / fabs(cal_draw_normal(&machine->random)), 3), -3);
    if (machine->config.noise == NOISE_DRIFT)
        machine->level =
            0.01 * (double)((size_t)run->block * machine->config.arm_count + position_in_block);
    if (machine->config.noise == NOISE_RANDOM_WALK)
        machine->level += 0.03 * cal_draw_normal(&machine->random);
    if (machine->config.noise == NOISE_BURSTS && chance < 0.1)
        machine->level = 0.7 - machine->level;
    if (machine->config.noise == NOISE_ORDER_EFFECT)
        machine->level = position_in_block ? -machine->config.order_effect : 0;
    if (machine->config.noise == NOISE_SLOW_START)
        machine->level = run->block == 0 && position_in_block == 0 ? log(1.4) : 0;
    return exp(machine->level + log_noise);
}

static bool simulate_run(void *context, pb_run *run, size_t position,
                         [[maybe_unused]] pb_error *error) {
    simulated_machine *machine = context;
    bool is_baseline = pb_strings_equal(run->arm, "0");
    int64_t block_number = run->block + 1 + is_baseline;
    bool stalls =
        (!is_baseline || machine->config.baseline_stalls) &&
        (block_number == machine->config.stall_block ||
         (machine->config.stall_period && block_number % machine->config.stall_period == 0));
    run->whole_seconds = draw_slowdown(machine, run, position) *
                         (is_baseline ? 1 : 1 + machine->config.change) *
                         (stalls ? machine->config.stall_factor : 1);
    run->start_ns = (int64_t)(position / machine->config.arm_count) * 1000000000;
    run->end_ns = run->start_ns + 1000000000;
    return true;
}

static pb_experiment create_experiment(simulation_config config) {
    pb_experiment experiment = pb_new_experiment();
    pb_protocol *protocol = &experiment.protocol;
    *protocol = (pb_protocol){.method = config.method,
                              .pair_count = config.pair_count,
                              .margin_percent = config.margin_percent,
                              .judged_metric = "whole"};
    for (size_t arm = 0; arm < config.arm_count; arm++)
        pb_push(experiment.pool, protocol->arms,
                {.name = pb_pool_sprintf(experiment.pool, "%zu", arm)});
    for (size_t cell = 0; cell < config.cell_count; cell++)
        pb_push(experiment.pool, protocol->cells, {.parameters = {0}});
    if (config.gate_percent > 0)
        pb_push(experiment.pool, protocol->gates, {"whole", config.gate_percent});
    pb_push(experiment.pool, experiment.invocations,
            {.budget_seconds =
                 config.pair_count ? NAN : config.budget_seconds * (double)config.cell_count,
             .reach_interval = true});
    pb_allocate_cells(&experiment);
    return experiment;
}

simulation_result simulate_experiments(simulation_config config, int trial_count) {
    config.arm_count = config.arm_count ? config.arm_count : 2;
    config.cell_count = config.cell_count ? config.cell_count : 1;
    config.stall_factor = config.stall_factor > 0 ? config.stall_factor : 10;
    config.order_effect = config.order_effect > 0 ? config.order_effect : 0.04;
    config.method = config.method ? config.method : pb_get_current_method()->name;
    simulated_machine machine = {.config = config, .random = cal_create_generator(config.noise)};
    simulation_result result = {0};
    for (int i = 0; i < trial_count; i++) {
        pb_experiment experiment = create_experiment(config);
        pb_error error;
        machine.level = 0;
        experiment.protocol.seed = i;
        (void)pb_run_schedule(&experiment,
                              (pb_run_source){.context = &machine, .fill_run = simulate_run},
                              SIZE_MAX, &error);
        pb_compute_claims(&experiment);
        bool has_verdict[PB_MIXED] = {false};
        PB_EACH (comparison, experiment.claims.comparisons)
            has_verdict[comparison->verdict] = true;
        result.faster += has_verdict[PB_FASTER] / (double)trial_count;
        result.slower += has_verdict[PB_SLOWER] / (double)trial_count;
        result.changed += (has_verdict[PB_FASTER] || has_verdict[PB_SLOWER]) / (double)trial_count;
        result.equivalent += has_verdict[PB_EQUIVALENT] / (double)trial_count;
        result.gates[experiment.claims.conclusion.gate] += 1.0 / trial_count;
        result.mean_pair_count += (double)experiment.claims.pair_count / trial_count;
        pb_experiment_free(&experiment);
    }
    return result;
}
