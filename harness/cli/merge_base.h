/* A gate tests what a branch changed. If the baseline has new commits since the branch forked,
 * their effect would be attributed to the branch, or would hide the branch's regression. */
#ifndef PB_CLI_MERGE_BASE_H
#define PB_CLI_MERGE_BASE_H

#include "harness/runner/plan.h"

/* If the baseline's revision is not an ancestor of the other arms' revision, replaces it in `plan`
 * with their merge base. The arms must be resolved. Fails with PB_INVALID_INPUT if git finds none.
 */
[[nodiscard]] bool pb_use_merge_base(pb_plan *plan, pb_error *error);

#endif
