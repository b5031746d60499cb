/* The observations of a step worker: a process that stays alive and calls one function repeatedly.
 * Times are in seconds.
 *
 * A worker runs batches of calls. The first call of each batch is recorded separately. The worker
 * gets new inputs every few batches, so a first call has either new inputs or reused ones. */
#ifndef PB_MODEL_STEPS_H
#define PB_MODEL_STEPS_H

#include "harness/base/codec.h"
#include "harness/model/method.h"

typedef PB_LIST(double) pb_reals;

typedef enum {
    PB_SHORT_BATCHES,     /* about a millisecond long, timed on the host */
    PB_SUSTAINED_BATCHES, /* over a second long, timed on the host */
    PB_DEVICE_BATCHES,    /* timed on the device, with a cold L2 cache */
    PB_BATCH_KIND_COUNT
} pb_batch_kind;

/* All of a worker's batches of one kind. The lists are empty if there were none. */
typedef struct {
    int64_t calls_per_batch; /* per batch, excluding its first call */
    pb_reals medians, means; /* the call time in each batch, excluding its first call */
    pb_reals new_input_first_calls,
        reused_input_first_calls; /* the times of the batches' first calls */
    /* The actual number of calls in each batch, from format 3 on. Odd batches have one more than
     * `calls_per_batch`, so that a periodic cost cannot always fall on the first call. */
    pb_reals call_counts;
    double collection_seconds; /* spent collecting the cyclic garbage that these batches left */
} pb_batches;

typedef struct {
    int64_t seed;              /* of the inputs whose outputs were compared */
    double first_call_seconds; /* the worker's very first call, which includes any compilation */
    bool has_started_alone;    /* no other worker started with it, so `first_call_seconds` is
                                  comparable */
    pb_batches batches[PB_BATCH_KIND_COUNT];
    pb_reals output_lags; /* per short batch: from the end of its first call until the outputs were
                             read */
    double joules;        /* per call, in sustained batches; NaN if not measured */
    double launch_count;  /* per call, in device batches; NaN if not measured */
    bool changes_inputs;  /* a call modifies its inputs, which are restored before each call */
    bool has_constant_inputs; /* every seed gave the same outputs, so the inputs appear constant */
    bool is_deterministic;    /* the same inputs gave bit-identical outputs */
    pb_entries unchanged_inputs; /* by name, the checksums of the inputs that no call modified */
    /* By output name: properties that are reported but not compared, such as strides, aliasing and
     * requires_grad. An output with only default properties has no entry. */
    pb_entries properties;
    pb_strings gpu_uuids; /* the UUIDs of the GPUs that were used */
    bool group_continues; /* the next block belongs to the same worker group */
} pb_steps;

extern const pb_type_descriptor pb_steps_descriptor;

/* Returns the median of `values` without reordering them, or NaN if the list is empty. */
double pb_get_median(pb_reals values);
/* Returns the mean time of all calls in `batches`, including the first calls and the garbage
 * collection that they caused. The cost of waking a worker and one short preemption are excluded.
 * `batches` must have call_counts. */
double pb_get_mean_call_seconds(const pb_batches *batches);
/* Returns the time of one call: the median of the batches' medians, or the mean if that is more
 * than 10% higher, as it is when only some calls have a cost. */
double pb_get_call_seconds(const pb_method *method, const pb_batches *batches);

#endif
