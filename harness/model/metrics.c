#include "harness/model/metrics.h"

#include "harness/base/variables.h"

#include <string.h>

/* The energy counter is updated about ten times a second. */
constexpr double MIN_ENERGY_SECONDS = 1.0;

static double read_whole_time(pb_sample_query query) {
    return query.run->whole_seconds;
}

static double read_api_time(pb_sample_query query) {
    return query.run->measurement.api_seconds;
}

static double read_cpu_time(pb_sample_query query) {
    return query.run->cpu_seconds;
}

static double read_peak_memory(pb_sample_query query) {
    return (double)query.run->peak_memory_bytes;
}

static double read_total_kernel_time(pb_sample_query query) {
    if (!pb_is_gpu_profile_known(query.run->gpu_profile))
        return NAN;
    double nanoseconds = 0;
    PB_EACH (kernel, query.run->gpu_profile->kernels)
        nanoseconds += (double)kernel->device_ns;
    return nanoseconds / 1e9;
}

static double find_device_seconds(pb_kernel_totals works, const char *name) {
    const pb_kernel_total *work = pb_binary_search(works, name);
    return work ? (double)work->device_ns / 1e9 : NAN;
}

static double read_kernel_time(pb_sample_query query) {
    const pb_gpu_profile *profile = query.run->gpu_profile;
    return profile ? find_device_seconds(profile->kernels, query.key) : NAN;
}

static double read_range_time(pb_sample_query query) {
    const pb_gpu_profile *profile = query.run->gpu_profile;
    return profile ? find_device_seconds(profile->ranges, query.key) : NAN;
}

static double read_device_memory(pb_sample_query query) {
    const pb_gpu_profile *profile = query.run->gpu_profile;
    return pb_is_gpu_profile_known(profile) ? profile->peak_device_bytes : NAN;
}

static double read_energy(pb_sample_query query) {
    double joules = 0;
    PB_EACH (gpu, query.run->conditions.gpus)
        if (pb_uses_device(query.experiment, (size_t)query.run->cell, (size_t)gpu->device))
            joules += gpu->joules;
    return joules > 0 && query.run->whole_seconds >= MIN_ENERGY_SECONDS ? joules : NAN;
}

static double read_phase(pb_sample_query query) {
    const pb_phase *phase = pb_lookup(query.run->measurement.phases, query.key);
    return phase ? phase->seconds : NAN;
}

static double read_reported_metric(pb_sample_query query) {
    const pb_custom_metric *reported = pb_lookup(query.run->measurement.metrics, query.key);
    return reported ? reported->value : NAN;
}

/* The functions for steps are called only for a run that has `steps`. */
static const pb_batches *get_host_batches(pb_sample_query query) {
    bool is_sustained = query.experiment->protocol.steps->is_sustained;
    return &query.run->steps->batches[is_sustained ? PB_SUSTAINED_BATCHES : PB_SHORT_BATCHES];
}

static double read_step_time(pb_sample_query query) {
    return pb_get_call_seconds(pb_get_method(&query.experiment->protocol), get_host_batches(query));
}

static double read_mean_step_time(pb_sample_query query) {
    return pb_get_mean_call_seconds(get_host_batches(query));
}

static double read_step_kernel_time(pb_sample_query query) {
    return pb_get_call_seconds(pb_get_method(&query.experiment->protocol),
                               &query.run->steps->batches[PB_DEVICE_BATCHES]);
}

static double read_mean_step_kernel_time(pb_sample_query query) {
    return pb_get_mean_call_seconds(&query.run->steps->batches[PB_DEVICE_BATCHES]);
}

static double read_first_step_time(pb_sample_query query) {
    return query.run->steps->has_started_alone ? query.run->steps->first_call_seconds : NAN;
}

static double read_step_energy(pb_sample_query query) {
    return query.run->steps->joules;
}

#define IN_MEASUREMENT " to the file that " PB_ENV_MEASUREMENT " names"
#define PROFILE_READER(function, reason)                                                           \
    {.read = (function), .source = PB_FROM_COLLECTOR, .needs_gpu = true, .missing_reason = (reason)}

typedef struct {
    const char *name; /* without a label, a prefix that a key follows */
    const char *label;
    const char *unit;
    pb_metric_direction better; /* PB_LOWER_IS_BETTER by default */
    pb_metric_reader process,
        step; /* without `read`, the metric does not apply to that kind of run */
    /* For a new row, the current PB_FORMAT. In an older archive, its name may be that of a metric
     * that the programs reported themselves, and must keep that meaning. */
    int64_t first_format;
} metric_row;

static const metric_row metric_table[] = {
    {.name = "whole",
     .label = "whole time",
     .unit = PB_SECONDS,
     .process = {.read = read_whole_time}},
    {.name = "api",
     .label = "API time",
     .unit = PB_SECONDS,
     .process = {.read = read_api_time,
                 .missing_reason = "it wrote no api_seconds" IN_MEASUREMENT}},
    {.name = "cpu", .label = "CPU time", .unit = PB_SECONDS, .process = {.read = read_cpu_time}},
    {.name = "memory",
     .label = "peak memory",
     .unit = PB_BYTES,
     .process = {.read = read_peak_memory}},
    {.name = "step",
     .label = "step time",
     .unit = PB_SECONDS,
     .step = {.read = read_step_time,
              .read_mean = read_mean_step_time,
              .source = PB_FROM_STEPS,
              .missing_reason = "it ran no batches"}},
    {.name = "kernel",
     .label = "kernel time",
     .unit = PB_SECONDS,
     .process = PROFILE_READER(read_total_kernel_time, "the CUPTI collector could not count it"),
     .step = {.read = read_step_kernel_time,
              .read_mean = read_mean_step_kernel_time,
              .source = PB_FROM_STEPS,
              .needs_gpu = true,
              .missing_reason = "it ran no batches on the device"}},
    {.name = "first-step",
     .label = "first step",
     .unit = PB_SECONDS,
     .step = {.read = read_first_step_time,
              .source = PB_FROM_STEPS,
              .missing_reason = "it did not start alone"}},
    {.name = "device-memory",
     .label = "peak device memory",
     .unit = PB_BYTES,
     .process = PROFILE_READER(read_device_memory, "the CUPTI collector could not count it")},
    {.name = "energy",
     .label = "GPU energy",
     .unit = "joules",
     .process = {.read = read_energy,
                 .source = PB_FROM_NVML,
                 .needs_gpu = true,
                 .missing_reason =
                     "it takes a GPU with an energy counter, and runs of a second or more"},
     .step = {.read = read_step_energy,
              .source = PB_FROM_NVML,
              .needs_gpu = true,
              .missing_reason =
                  "it takes a GPU with an energy counter, and batches of a second or more"}},
    {.name = "phase:",
     .unit = PB_SECONDS,
     .process = {.read = read_phase, .missing_reason = "it wrote no such phase" IN_MEASUREMENT}},
    {.name = PB_KERNEL_PREFIX,
     .unit = PB_SECONDS,
     .process = PROFILE_READER(read_kernel_time, "it launched no kernel of that name")},
    {.name = PB_RANGE_PREFIX,
     .unit = PB_SECONDS,
     .process =
         PROFILE_READER(read_range_time, "it launched nothing in an NVTX range of that name")},
};

static pb_metric get_reported_metric(const pb_experiment *experiment, const char *name) {
    pb_metric metric = {.name = name, .label = name, .unit = PB_SECONDS, .key = name};
    /* A step worker waits between its batches, so nothing else that it reports is meaningful. */
    if (experiment->protocol.steps) {
        metric.reader.missing_reason = "steps have no such metric";
        return metric;
    }
    metric.reader = (pb_metric_reader){
        .read = read_phase, .missing_reason = "it wrote no such metric or phase" IN_MEASUREMENT};
    const pb_custom_metric *reported =
        experiment->runs.count ? pb_lookup(experiment->runs.items[0]->measurement.metrics, name)
                               : nullptr;
    if (reported) {
        metric.unit = reported->unit;
        metric.better = reported->better;
        metric.reader.read = read_reported_metric;
    }
    return metric;
}

pb_metric pb_get_metric(const pb_experiment *experiment, const char *name) {
    for (size_t i = 0; i < PB_COUNT(metric_table); i++) {
        const metric_row *row = &metric_table[i];
        const pb_metric_reader *reader = experiment->protocol.steps ? &row->step : &row->process;
        bool matches =
            row->label ? pb_strings_equal(name, row->name) : pb_starts_with(name, row->name);
        /* A specification has no format yet. */
        int64_t format = experiment->protocol.format;
        bool exists = format == 0 || format >= row->first_format;
        if (matches && exists && reader->read)
            return (pb_metric){.name = name,
                               .label = row->label ? row->label : name,
                               .unit = row->unit,
                               .better = row->better,
                               .key = name + strlen(row->name),
                               .reader = *reader};
    }
    return get_reported_metric(experiment, name);
}

double pb_get_metric_value(const pb_experiment *experiment, const pb_metric *metric,
                           const pb_run *run) {
    /* The run of a damaged archive may lack the steps that its protocol calls for. */
    if (!metric->reader.read || (experiment->protocol.steps && !run->steps))
        return NAN;
    return metric->reader.read((pb_sample_query){experiment, run, metric->key});
}

pb_sample pb_get_sample(const pb_experiment *experiment, const pb_metric *metric,
                        const pb_run *run) {
    double value = pb_get_metric_value(experiment, metric, run);
    if (isnan(value) || !metric->reader.read_mean)
        return (pb_sample){.value = value, .mean = value};
    return (pb_sample){
        .value = value,
        .mean = metric->reader.read_mean((pb_sample_query){experiment, run, metric->key})};
}

pb_strings pb_list_compared_metrics(pb_pool *pool, const pb_protocol *protocol) {
    pb_strings names = {0};
    pb_push(pool, names, protocol->judged_metric);
    PB_EACH (gate, protocol->gates)
        if (!pb_strings_equal(gate->metric, protocol->judged_metric))
            pb_push(pool, names, gate->metric);
    return names;
}

bool pb_compares_metric_source(const pb_experiment *experiment, pb_metric_source source) {
    PB_EACH (gate, experiment->protocol.gates)
        if (pb_get_metric(experiment, gate->metric).reader.source == source)
            return true;
    return pb_get_metric(experiment, experiment->protocol.judged_metric).reader.source == source;
}

pb_strings pb_list_metrics(pb_pool *pool, bool for_steps) {
    pb_strings names = {0};
    for (size_t i = 0; i < PB_COUNT(metric_table); i++) {
        const metric_row *row = &metric_table[i];
        if (row->label && (for_steps ? row->step.read : row->process.read))
            pb_push(pool, names, row->name);
    }
    return names;
}
