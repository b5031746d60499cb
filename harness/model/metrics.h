/* The quantities on which arms are compared. The statistics, the gates and the reports see a run
 * only as samples of these, whichever executor produced it.
 *
 * docs/architecture.md says how to add one. */
#ifndef PB_MODEL_METRICS_H
#define PB_MODEL_METRICS_H

#include "harness/model/experiment.h"
#include "harness/model/units.h"

#define PB_KERNEL_PREFIX "kernel:"
#define PB_RANGE_PREFIX "range:"

/* What an executor must switch on for a metric to be measured. */
typedef enum {
    PB_FROM_PROCESS,   /* nothing, and the process must not be slowed by the CUPTI collector */
    PB_FROM_COLLECTOR, /* the CUPTI collector */
    PB_FROM_NVML,      /* the GPU's energy counter */
    PB_FROM_STEPS      /* the batches of a step worker */
} pb_metric_source;

/* What a metric's function reads from. */
typedef struct {
    const pb_experiment *experiment;
    const pb_run *run;
    const char *key; /* the rest of the name, for a row whose name is a prefix */
} pb_sample_query;

/* How a metric is read from one kind of run: a whole process, or a step worker. */
typedef struct {
    double (*read)(pb_sample_query query); /* returns NaN if the run lacks the metric */
    /* The mean over the run's calls, where `read` gives a typical call; otherwise nullptr. */
    double (*read_mean)(pb_sample_query query);
    pb_metric_source source;
    bool needs_gpu;
    const char *missing_reason; /* completes "its LABEL is unknown: " when `read` returns NaN */
} pb_metric_reader;

/* A metric as it applies to one experiment. Its strings live as long as the name that was looked
 * up. */
typedef struct {
    const char *name;  /* as --judge takes it */
    const char *label; /* a singular noun phrase, as in "its LABEL is unknown" */
    const char *unit;
    pb_metric_direction better;
    const char *key; /* see pb_sample_query */
    pb_metric_reader reader;
} pb_metric;

/* One run's result for one metric. Both members are NaN if the run lacks it. */
typedef struct {
    double value; /* for medians */
    double mean;  /* for totals */
} pb_sample;

/* Never fails. A name that is not in the table is a metric or a phase that the programs report, and
 * takes its unit and direction from the experiment's first run. */
pb_metric pb_get_metric(const pb_experiment *experiment, const char *name);

/* Returns the `value` of the sample alone. */
double pb_get_metric_value(const pb_experiment *experiment, const pb_metric *metric,
                           const pb_run *run);
pb_sample pb_get_sample(const pb_experiment *experiment, const pb_metric *metric,
                        const pb_run *run);

/* Returns true if `metric` is a duration, so that its verdicts are "faster" and "slower". */
static inline bool pb_is_time(const pb_metric *metric) {
    return pb_strings_equal(metric->unit, PB_SECONDS) && metric->better == PB_LOWER_IS_BETTER;
}

/* Lists the judged metric, followed by the other gated ones. */
pb_strings pb_list_compared_metrics(pb_pool *pool, const pb_protocol *protocol);

/* Returns true if the metric `name` is judged or gated. */
static inline bool pb_compares_metric(const pb_protocol *protocol, const char *name) {
    return pb_strings_equal(protocol->judged_metric, name) || pb_lookup(protocol->gates, name);
}

/* Returns true if a judged or gated metric comes from `source`. */
bool pb_compares_metric_source(const pb_experiment *experiment, pb_metric_source source);

/* Lists the names in the table that apply to steps, or else to whole processes. */
pb_strings pb_list_metrics(pb_pool *pool, bool for_steps);

#endif
