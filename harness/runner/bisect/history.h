/* Reads the chains of commits that a bisection searches from git. Results are in git.pool. */
#ifndef PB_RUNNER_BISECT_HISTORY_H
#define PB_RUNNER_BISECT_HISTORY_H

#include "harness/model/bisection.h"
#include "harness/workspace/git.h"

/* Adds the chain from the revision `good` to the revision `bad` to `bisection`, and sets the number
 * of tests that share its error rate. Fails unless `good` is a proper ancestor of `bad`. */
[[nodiscard]] bool pb_add_main_chain(pb_git git, const char *good, const char *bad,
                                     pb_bisection *bisection, pb_error *error);
/* For each parent of `commit` other than `parent`, adds the chain that leads to it from their merge
 * base. Fails if git cannot list the commits, or if there are too many. */
[[nodiscard]] bool pb_add_branch_chains(pb_git git, const char *commit, const char *parent,
                                        pb_commit_chains *chains, pb_error *error);
/* Returns the subject line of `commit`, truncated and sanitized for an archive, or "" on failure.
 */
const char *pb_get_commit_subject(pb_git git, const char *commit);

#endif
