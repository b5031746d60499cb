/* Writes the payload of an archive incrementally, and stores each file's digest in the experiment.
 * A pb_save function fails if a file cannot be written, or a document exceeds PB_MAX_JSON_BYTES. */
#ifndef PB_ARCHIVE_FORMAT_WRITE_H
#define PB_ARCHIVE_FORMAT_WRITE_H

#include "harness/archive/bag_writer.h"
#include "harness/archive/format/layout.h"

/* The caller sets `experiment` and either `directory` or `bag_writer`, all borrowed, and zeroes the
 * other members. */
typedef struct {
    pb_experiment *experiment;
    const char *directory;
    pb_bag_writer *bag_writer; /* a stream, so no file may be saved twice */
    json_t *saved_digests;     /* the set of digests of the saved files, for deduplication */
    size_t total_weight;       /* in bytes, of the saved files; see pb_get_file_weight */
} pb_archiver;

/* Frees the memory that `archiver` owns. Writes nothing. */
void pb_archiver_close(pb_archiver *archiver);

/* Saves the protocol, the manifest, the schemas, and the file at source_archives[arm] for each arm.
 * Sets `*digest` to the protocol's SHA-256, which the experiment's pool owns. */
[[nodiscard]] bool pb_save_protocol(pb_archiver *archiver, pb_strings source_archives,
                                    const char **digest, pb_error *error);
/* Saves the experiment's latest invocation and its build digests. */
[[nodiscard]] bool pb_save_invocation(pb_archiver *archiver, pb_error *error);
/* Saves the observation of the run at `run_index`, and its result unless that has a digest already.
 * In a directory, a run may be saved again after it has changed. */
[[nodiscard]] bool pb_save_run(pb_archiver *archiver, size_t run_index, pb_error *error);
/* Saves `text` as the result of the run at `run_index`, unless an identical file was saved. The run
 * must refer to it by result_sha256. */
[[nodiscard]] bool pb_save_result_once(pb_archiver *archiver, size_t run_index, const char *text,
                                       pb_error *error);
/* Saves the inspection of `arm` in `cell`. */
[[nodiscard]] bool pb_save_inspection(pb_archiver *archiver, size_t cell, size_t arm,
                                      pb_error *error);
/* Saves the experiment's claims as the summary. */
[[nodiscard]] bool pb_save_claims(pb_archiver *archiver, pb_error *error);

/* Returns the JSON text of the struct `value`, exactly as it is archived. The caller frees it. */
char *pb_serialize_document(const pb_type_descriptor *descriptor, const void *value);

#endif
