/* Writes a BagIt bag: the payload, then the declaration and the manifest of hashes. */
#ifndef PB_ARCHIVE_BAG_WRITER_H
#define PB_ARCHIVE_BAG_WRITER_H

#include "harness/base/files.h"

/* Writes the declaration and the manifest into `directory`, whose data/ must be complete. */
[[nodiscard]] bool pb_bag_write_tag_files(const char *directory, pb_error *error);

/* Valid only during the callback that receives it. */
typedef struct pb_bag_writer pb_bag_writer;
/* Calls pb_bag_add_file once for each payload file. */
typedef bool pb_payload_callback(void *context, pb_bag_writer *writer, pb_error *error);

/* Streams a bag into the .tar.gz file `destination`, with `prefix` before each name. Fails if
 * `write_payload` or a write fails, and may then leave a partial file. */
[[nodiscard]] bool pb_bag_pack(const char *prefix, const char *destination,
                               pb_payload_callback *write_payload, void *context, pb_error *error);
/* Appends the payload file `name`, which starts with "data/". */
[[nodiscard]] bool pb_bag_add_file(pb_bag_writer *writer, const char *name, const pb_bytes *bytes,
                                   pb_error *error);

#endif
