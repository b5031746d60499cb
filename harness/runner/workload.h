/* Loads a pb_workload. The caller sets its pool, zeroes the other members, and always closes it. */
#ifndef PB_RUNNER_WORKLOAD_H
#define PB_RUNNER_WORKLOAD_H

#include "harness/model/experiment.h"
#include "harness/model/specification.h"
#include "harness/system/process.h"

/* Returns the root of the checkout or the installed tree that contains this executable. */
const char *pb_get_install_root(pb_pool *pool);
/* Sets `names` to the sorted names of the built-in workloads. Fails if their manifest directory
 * cannot be read. */
[[nodiscard]] bool pb_list_built_in_workloads(pb_pool *pool, pb_strings *names, pb_error *error);

/* Loads the built-in workload `name`, or the manifest at that path. The caller must still call
 * pb_resolve_manifest. Fails if the manifest is missing or invalid. */
[[nodiscard]] bool pb_workload_open(pb_workload *workload, const char *name, pb_error *error);
/* Finds the root and loads the result schema of workload->manifest, as if that had been read from
 * `manifest_path`. Fails if either is missing. */
[[nodiscard]] bool pb_workload_resolve_paths(pb_workload *workload, const char *manifest_path,
                                             pb_error *error);
/* Loads the manifest of an archived `experiment`, expands its placeholders to this user's
 * directories, and calls pb_resolve_manifest. Fails if it is invalid or `root` is not a directory.
 */
[[nodiscard]] bool pb_workload_restore(pb_workload *workload, const pb_experiment *experiment,
                                       const char *root, pb_error *error);
/* Releases the result schema. Everything else belongs to the pool. */
void pb_workload_close(pb_workload *workload);

/* Returns the variant called `name`, or nullptr with an error that lists the variants. */
const pb_variant *pb_workload_get_variant(const pb_workload *workload, const char *name,
                                          pb_error *error);
/* Fails with PB_INVALID_INPUT unless a GPU is visible and the manifest's gpu_check command
 * succeeds. */
[[nodiscard]] bool pb_workload_check_gpu(pb_system *system, const pb_workload *workload,
                                         pb_error *error);

#endif
