/* The file names and type descriptors of formats 2 and 3. docs/archive.md describes the files.
 *
 * Format 3 only adds optional keys. The protocol's method decides how the values are checked.
 * Released archives fix the file names and JSON keys, so some differ from the terms in the code:
 * "sitting" is an invocation, "seal" the build digests, "capsule" a source archive, "census" a GPU
 * profile, and "side" an arm. */
#ifndef PB_ARCHIVE_FORMAT_LAYOUT_H
#define PB_ARCHIVE_FORMAT_LAYOUT_H

#include "harness/model/experiment.h"

/* The format that is written, and the oldest one with this layout. */
enum { PB_FORMAT = 3, PB_OLDEST_FORMAT = 2 };

#define PB_MANIFEST_FILE "data/manifest.json"
#define PB_SUMMARY_FILE "data/summary.json"
#define PB_SCHEMA_FILE "data/schemas/%s.json"
#define PB_INVOCATION_FILE "data/sittings/%zu/sitting.json"
/* These take an index into experiment->runs. */
#define PB_OBSERVATION_FILE "data/workers/%05zu/observation.json"
#define PB_RESULT_FILE "data/workers/%05zu/result.json"

/* These return paths from `pool`. An arm's directory is named by its index, because the arm's name
 * is arbitrary user input. The other paths are relative to the root of the bag. */
char *pb_get_arm_directory(pb_pool *pool, size_t arm);
char *pb_get_source_archive_path(pb_pool *pool, size_t arm);
char *pb_get_build_digests_path(pb_pool *pool, size_t invocation, size_t cell, size_t arm);
char *pb_get_inspection_path(pb_pool *pool, size_t cell, size_t arm);

extern const pb_type_descriptor pb_protocol_descriptor, pb_invocation_descriptor,
    pb_build_digests_descriptor, pb_run_descriptor, pb_inspection_descriptor, pb_claims_descriptor;

#endif
