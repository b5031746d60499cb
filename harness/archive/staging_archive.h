/* The directory in which an archive is written, TARGET.incomplete-DATE. It is renamed to TARGET
 * only when it is complete, so a failed experiment keeps its observations and replaces nothing.
 *
 * Call order: open or reopen; write; finalize and publish, or abandon; close. */
#ifndef PB_ARCHIVE_STAGING_ARCHIVE_H
#define PB_ARCHIVE_STAGING_ARCHIVE_H

#include "harness/archive/failure.h"
#include "harness/base/sha256.h"

/* The values of SUFFIX in the names TARGET.SUFFIX-DATE. */
#define PB_INCOMPLETE_SUFFIX "incomplete"
#define PB_REPLACED_SUFFIX "replaced"

/* Owns its strings. */
typedef struct {
    char *target;        /* the path to publish at */
    char *directory;     /* the absolute path of the staging directory; nullptr until it is open */
    char *replaced_path; /* where publishing moved the previous archive, or nullptr */
    pb_digest previous_root_digest; /* the root digest of the previous archive at `target`, or "" */
    int lock_fd; /* an flock on `directory`, which shows that the experiment is running */
} pb_staging_archive;

/* Returns the unused path STEM-DATE[-NUMBER]EXTENSION, with DATE in UTC. The caller frees it. */
char *pb_make_dated_name(const char *stem, const char *extension);

/* Creates and locks a staging directory for `target`. Fails with PB_INVALID_INPUT if it cannot, or
 * unless `target` is absent, empty or a pairbench archive. */
[[nodiscard]] bool pb_staging_archive_open(pb_staging_archive *staging, const char *target,
                                           pb_error *error);
/* Locks the existing staging directory `directory`, which may have been created for another target.
 * Fails as pb_staging_archive_open does, or if its experiment is still running. */
[[nodiscard]] bool pb_staging_archive_reopen(pb_staging_archive *staging, const char *directory,
                                             const char *target, pb_error *error);
/* Releases the lock and the strings. Call it after a failed open too. */
void pb_staging_archive_close(pb_staging_archive *staging);

/* Returns the path of a formatted name inside the staging directory. The caller frees it. */
char *pb_staging_archive_format_path(const pb_staging_archive *staging, const char *format, ...)
    PB_PRINTF(2);
/* Returns the directory prefix of the entries if the target ends in .tar.gz or .tgz, and otherwise
 * nullptr. The caller frees it. */
char *pb_staging_archive_get_tar_prefix(const pb_staging_archive *staging);

/* Removes the failure record and writes the tag files, so that the directory can be audited. */
[[nodiscard]] bool pb_staging_archive_finalize(pb_staging_archive *staging, pb_error *error);
/* Moves the archive to the target, packed if that ends in .tar.gz or .tgz. A previous archive moves
 * to TARGET.replaced-DATE. On failure, the staging directory remains. */
[[nodiscard]] bool pb_staging_archive_publish(pb_staging_archive *staging, pb_error *error);
/* Publishes the complete archive at `finished_path` instead, and keeps the staging directory. That
 * archive must already be packed if the target is. */
[[nodiscard]] bool pb_staging_archive_publish_finished(pb_staging_archive *staging,
                                                       const char *finished_path, pb_error *error);
/* Saves `failure` in the staging directory, with its previous_root_digest filled in. */
void pb_staging_archive_abandon(const pb_staging_archive *staging, pb_failure failure);

/* Returns the root digest of the pairbench archive at `path`, unaudited, or "" if there is none. */
pb_digest pb_read_root_digest(const char *path);

#endif
