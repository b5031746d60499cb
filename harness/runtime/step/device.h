/* The GPUs that the timed program uses, accessed through the CUDA driver that it has loaded. The
 * step library never initializes CUDA itself, so a program without CUDA has no devices. */
#ifndef PB_RUNTIME_STEP_DEVICE_H
#define PB_RUNTIME_STEP_DEVICE_H

#include "harness/base/error.h"
#include "harness/base/step_protocol.h"

#include <stddef.h>

/* One CUDA context. It is valid until the process exits. */
typedef struct pb_device pb_device;

/* Adds any contexts that are new since the last call, because a program may start CUDA at any time.
 * Returns the number of known devices. */
int pb_find_devices(void);
/* Returns true if pb_find_devices has found any. */
bool pb_has_devices(void);
/* Appends the UUID of each known device to `reply`. */
void pb_get_device_uuids(pb_step_reply *reply);
/* Waits for every stream of every device. Fails with any error of the work that was pending. */
bool pb_wait_for_devices(pb_error *error);
/* Evicts the program's data from the L2 cache of every device, and waits for that to finish. */
bool pb_flush_l2_caches(pb_error *error);

/* Returns the device that `address` belongs to, or nullptr for host memory. */
pb_device *pb_find_owning_device(const void *address);
/* Returns `size` bytes of device memory, or nullptr. The caller frees it with pb_device_free. */
void *pb_device_allocate(pb_device *device, size_t size);
void pb_device_free(pb_device *device, void *memory);
/* Copies `size` bytes synchronously. Either of `to` and `from` may be host memory. */
bool pb_device_copy(pb_device *device, void *to, const void *from, size_t size, pb_error *error);
/* Sets `*sum` to the checksum (see checksum.h) of `size` bytes of device memory at `data`. Returns
 * false if the kernel was not built or this driver cannot run it. */
bool pb_device_compute_checksum(pb_device *device, const void *data, size_t size, uint64_t *sum);

#endif
