/* Audits an archive of any format. An audit recomputes every derived value, and neither runs nor
 * extracts anything from the archive. */
#ifndef PB_ARCHIVE_AUDIT_AUDIT_H
#define PB_ARCHIVE_AUDIT_AUDIT_H

#include "harness/archive/bag.h"
#include "harness/model/bisection.h"
#include "harness/model/experiment.h"

typedef struct {
    pb_bag *bag;              /* the bytes that were checked, so no file needs to be read again */
    pb_experiment experiment; /* for a bisection, empty except for the pool that holds it */
    pb_bisection *bisection;  /* nullptr for an experiment */
    pb_digest root_digest;    /* the SHA-256 of the bag's manifest, which covers the payload */
} pb_audit;

/* Reads and checks the archive at `path`. If a check fails, the error lists the diagnostics. Call
 * pb_audit_free afterwards, even on failure. */
[[nodiscard]] bool pb_audit_archive(const char *path, pb_audit *audit, pb_error *error);
/* Like pb_audit_archive, but fails with PB_INVALID_INPUT if the archive is of a bisection. */
[[nodiscard]] bool pb_audit_experiment(const char *path, pb_audit *audit, pb_error *error);
/* Like pb_audit_archive, for the completed blocks of an interrupted experiment. The result has no
 * claims and no root digest. */
[[nodiscard]] bool pb_audit_unfinished(const char *path, pb_audit *audit, pb_error *error);
/* Frees the bag and the experiment, but not `audit` itself. */
void pb_audit_free(pb_audit *audit);

/* Returns the source archive of the arm at index `arm`. `audit` must have passed, and owns it. */
const pb_bytes *pb_get_source_archive(const pb_audit *audit, size_t arm);

#endif
