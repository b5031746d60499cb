/* Receives CUPTI's activity records in a user's process, and detects when they are incomplete. It
 * is compiled into two libraries, each with its own consumer: gpu_profile.c counts a whole process,
 * and
 * ../step/activity.c times single calls. CUPTI accepts one subscriber in a process, and its buffer
 * callbacks take no context, so the state is global. */
#ifndef PB_RUNTIME_CUPTI_COLLECTOR_H
#define PB_RUNTIME_CUPTI_COLLECTOR_H

#include "harness/runtime/step/driver.h"

/* The step library fills this in with dlsym, since it does not link CUPTI. */
typedef struct {
    PB_CUPTI_FUNCTIONS(PB_DECLARE_POINTER)
    unsigned (*cuptiActivityGetNextRecord)(uint8_t *, size_t, pb_cupti_activity **);
} pb_cupti_table;

typedef struct {
    pb_cupti_table cupti;
    size_t buffer_size; /* in bytes */
    /* Called with the collector's lock held, possibly on one of CUPTI's threads. `record` is valid
     * only during the call. Returns false if it is damaged or cannot be stored. */
    bool (*consume_record)(const pb_cupti_activity *record);
} pb_record_consumer;

/* Why the records that were consumed so far do not describe all of the GPU's work. */
typedef struct {
    const char *untraceable_work; /* see pb_find_untraceable_work; or nullptr */
    bool has_lost_records;
} pb_collector_status;

/* Copies `consumer` and subscribes to CUPTI. Call it once, before CUDA loads a module. This and the
 * next function return 0 or CUPTI's error code. */
unsigned pb_subscribe_collector(const pb_record_consumer *consumer);

/* Starts recording kernels, copies and memsets, unless that has been done. Recording slows every
 * launch. It starts by itself when the program creates a conditional graph node. */
unsigned pb_start_recording(void);

/* Passes all pending records to the consumer. Returns false if CUPTI fails. */
bool pb_flush_collector(void);

/* Keeps consume_record from running until pb_unlock_collector is called. */
pb_collector_status pb_lock_collector(void);
void pb_unlock_collector(void);

#endif
