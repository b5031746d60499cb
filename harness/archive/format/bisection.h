/* The archive of a bisection: its protocol, its claims, and the payload of each test. */
#ifndef PB_ARCHIVE_FORMAT_BISECTION_H
#define PB_ARCHIVE_FORMAT_BISECTION_H

#include "harness/archive/bag.h"
#include "harness/model/bisection.h"

/* Takes the index of a test. */
#define PB_TEST_DIRECTORY "data/tests/%03zu"

/* Writes the protocol and the claims below `directory`. The caller writes the tests' payloads. */
[[nodiscard]] bool pb_save_bisection(const pb_bisection *bisection, const char *directory,
                                     pb_error *error);
/* Audits each test's experiment, replays the search, and compares its outcome with the claims.
 * Fills `bisection` from `pool`; it is complete only if no diagnostic was added. */
void pb_read_bisection(pb_bag *bag, pb_pool *pool, pb_bisection *bisection,
                       pb_diagnostics *diagnostics);

#endif
