/* Measures the CPU load from processes other than pairbench and its commands. */
#ifndef PB_SYSTEM_CONDITIONS_H
#define PB_SYSTEM_CONDITIONS_H

#include "harness/model/run.h"
#include "harness/system/system.h"

#include <stdint.h>

typedef struct {
    int64_t time_ns;          /* monotonic */
    double other_cpu_seconds; /* cumulative, from an arbitrary origin; NaN if unknown */
} pb_cpu_load_sample;

pb_cpu_load_sample pb_sample_cpu_load(const pb_system *system);
/* Returns the host's conditions since the sample `last`, without GPUs, and updates `last` to now.
 */
pb_conditions pb_read_conditions(const pb_system *system, pb_cpu_load_sample *last);

#endif
