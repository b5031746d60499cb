/* The record, in an incomplete archive, of why its experiment did not finish. It contains no log
 * output, which could hold a secret. */
#ifndef PB_ARCHIVE_FAILURE_H
#define PB_ARCHIVE_FAILURE_H

#include "harness/base/codec.h"

#define PB_INCOMPLETE_FILE "INCOMPLETE.txt"
#define PB_FAILURE_FILE "failure.json"

typedef struct {
    const char *cause;
    bool is_interrupted;              /* no check failed, so the experiment can be resumed */
    const char *previous_root_digest; /* the root digest of the archive that was at the target path,
                                         or "" */
} pb_failure;

/* Writes both files into `directory`. Ignores write errors, which would hide the failure itself. */
void pb_save_failure(const char *directory, pb_failure failure);
/* Removes both files from `directory`, if they exist. */
void pb_remove_failure(const char *directory);
/* Fills `failure` with strings from `pool`. Returns false if `directory` has no valid record. */
bool pb_load_failure(pb_pool *pool, const char *directory, pb_failure *failure);
/* Returns `target` if it is an incomplete archive. Otherwise returns the latest incomplete archive
 * that was started for `target` since an archive was last published there, or nullptr if there is
 * none. Loads the returned directory's record into `failure`. */
const char *pb_find_failure(pb_pool *pool, const char *target, pb_failure *failure);

#endif
