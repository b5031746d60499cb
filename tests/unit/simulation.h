/* Simulated experiments: the real schedule and statistics, on run times from a noise model. */
#ifndef TESTS_SIMULATION_H
#define TESTS_SIMULATION_H

#include "harness/model/experiment.h"
#include "workloads/calibration/input/noise.h"

/* Each model includes independent log-normal noise. */
typedef enum {
    NOISE_NORMAL,
    NOISE_HEAVY_TAILS, /* the logarithm has a truncated Cauchy distribution */
    NOISE_DRIFT,       /* each run is 1% slower than the previous one */
    NOISE_RANDOM_WALK,
    NOISE_BURSTS,       /* the machine switches at random between full and half speed */
    NOISE_ORDER_EFFECT, /* the first run of each block is slower than the others */
    NOISE_SLOW_START,   /* the first run of each cell is 40% slower */
    NOISE_MODEL_COUNT
} noise_model;

/* A zero member selects the default, or disables the feature. A block uses one second of budget. */
typedef struct {
    size_t arm_count, cell_count; /* 2 and 1 by default */
    int64_t pair_count;
    double budget_seconds, margin_percent, gate_percent;
    double noise_std; /* the standard deviation of the logarithm of a run's time */
    double change;    /* the relative change in the time of every arm except the baseline */
    /* Those arms stall in block `stall_block`, counted from 1, or every `stall_period` blocks. */
    int64_t stall_block, stall_period;
    double stall_factor; /* multiplies the time of a stalled run; 10 by default */
    double order_effect; /* for NOISE_ORDER_EFFECT; 0.04 by default */
    const char *method;  /* the current method by default */
    noise_model noise;
    bool baseline_stalls; /* the baseline stalls equally often, one block earlier */
} simulation_config;

typedef struct {
    /* The fractions of experiments in which any comparison has the verdict. */
    double faster, slower, changed, equivalent;
    double gates[PB_GATE_REGRESSION + 1]; /* the fraction of experiments with each gate state */
    double mean_pair_count;
} simulation_result;

/* Runs `trial_count` experiments. The result is deterministic. */
simulation_result simulate_experiments(simulation_config config, int trial_count);

#endif
