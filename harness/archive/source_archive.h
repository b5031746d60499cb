/* Verifies the contents of a source archive. */
#ifndef PB_ARCHIVE_SOURCE_ARCHIVE_H
#define PB_ARCHIVE_SOURCE_ARCHIVE_H

#include "harness/base/diagnostics.h"
#include "harness/base/files.h"
#include "harness/base/pool.h"

/* Adds a diagnostic for each file in which `source_archive` differs from `sources`, a list of names
 * and SHA-256 digests, or one diagnostic if it cannot be read. Extracts nothing. */
void pb_check_source_archive(const pb_bytes *source_archive, pb_entries sources,
                             pb_diagnostics *diagnostics);

#endif
