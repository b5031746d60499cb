/* Reads and verifies the payload of an archive in format 2 or 3 by replaying its schedule.
 * `experiment` comes from pb_new_experiment, and its pool owns what is read. */
#ifndef PB_ARCHIVE_FORMAT_READ_H
#define PB_ARCHIVE_FORMAT_READ_H

#include "harness/archive/bag.h"
#include "harness/archive/format/layout.h"

/* Fills `experiment`, which is complete only if no diagnostic was added. With `is_unfinished`,
 * reads only the blocks that the runner is known to have checked, and no claims. */
void pb_read_experiment(pb_bag *bag, bool is_unfinished, pb_experiment *experiment,
                        pb_diagnostics *diagnostics);
/* Replays a failed experiment, and returns its first parity diagnostic. Returns nullptr if the
 * arms' results agree, or if the payload is invalid, which adds to `diagnostics`. */
const char *pb_read_parity_failure(pb_bag *bag, pb_experiment *experiment,
                                   pb_diagnostics *diagnostics);
/* Reads only the protocol, the manifest and the schemas. Returns false, with a diagnostic, if the
 * protocol or the manifest is unusable. */
bool pb_read_definitions(pb_bag *bag, pb_experiment *experiment, pb_diagnostics *diagnostics);
/* Decodes the JSON file `name` into `value`, allocating from `pool`. Returns false, with a
 * diagnostic, if the file is missing or does not match `descriptor`. */
bool pb_read_document(pb_bag *bag, const char *name, const pb_type_descriptor *descriptor,
                      void *value, pb_pool *pool, pb_diagnostics *diagnostics);

#endif
