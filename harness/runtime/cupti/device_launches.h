/* Recognizes GPU work that CUPTI's activity records omit: kernels and graphs that are launched from
 * the device. The collector uses it, so that such a program's kernel
 * time is unknown instead of too low. */
#ifndef PB_RUNTIME_CUPTI_DEVICE_LAUNCHES_H
#define PB_RUNTIME_CUPTI_DEVICE_LAUNCHES_H

#include "harness/runtime/step/driver.h"

typedef struct {
    unsigned domain;
    uint32_t id;
} pb_callback_id;

/* The callbacks that a subscriber must enable before CUDA loads a module or builds a graph. */
enum { PB_LAUNCH_CALLBACK_COUNT = 5 };
extern const pb_callback_id pb_launch_callbacks[PB_LAUNCH_CALLBACK_COUNT];

/* Returns true if `callback`, with the `data` that CUPTI passed to it, announces a conditional
 * graph node. The node's body is traced completely only if kernel records are enabled before the
 * graph is instantiated. */
bool pb_is_conditional_node(pb_callback_id callback, const void *data);

/* Returns why the work that the callback announces cannot be timed, or NULL if it can.
 * `cupti_version` is the result of cuptiGetVersion. The text is static. */
const char *pb_find_untraceable_work(pb_callback_id callback, const void *data,
                                     uint32_t cupti_version);

#endif
