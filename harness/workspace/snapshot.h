/* A snapshot is a private copy of a project's sources, from the working tree, a commit or an
 * archive. Its memory belongs to the pool that the functions are given. */
#ifndef PB_WORKSPACE_SNAPSHOT_H
#define PB_WORKSPACE_SNAPSHOT_H

#include "harness/model/protocol.h"
#include "harness/workspace/selection.h"

typedef struct {
    const char *name; /* relative to the project root */
    const char *digest;
    bool is_tracked, is_executable;
    struct timespec modified; /* in the working tree */
} pb_source;

/* The caller sets `directory` and optionally `revision`, and zeroes the other members. */
typedef struct {
    const char *directory;    /* receives the files; must not exist yet */
    const char *revision;     /* nullptr for the working tree */
    const char *commit;       /* nullptr outside a repository */
    const char *description;  /* the output of git describe for `commit`, or nullptr */
    bool differs_from_commit; /* the sources differ from `commit` */
    PB_LIST(pb_source) files; /* sorted by name, as are `links` and `withheld` */
    /* Symbolic links, which pb_materialize_snapshot creates. A target is absolute only if it is
     * outside the project. */
    pb_entries links;
    pb_strings withheld; /* the files of which an archive gets only the digest */
    pb_checkouts checkouts;
    const char *source_archive; /* its path, once it has been written */
} pb_snapshot;

/* Copies the files of `selection` into `snapshot`. Fails if the revision is unknown or has no
 * sources, a pattern matches no file, or the sources exceed the size limits. */
[[nodiscard]] bool pb_create_snapshot(pb_system *system, pb_pool *pool,
                                      const pb_selection *selection, pb_snapshot *snapshot,
                                      pb_error *error);
/* Fills `snapshot` from `source_archive` and its `digests`. Withheld files come from the working
 * tree at `root`, or from snapshot->commit there. Fails if neither has a file with the right
 * digest. */
[[nodiscard]] bool pb_restore_snapshot(pb_system *system, pb_pool *pool, const char *root,
                                       const pb_bytes *source_archive,
                                       const pb_build_digests *digests, pb_snapshot *snapshot,
                                       pb_error *error);
/* Writes the files that are not withheld to DIRECTORY.tar.gz, and sets snapshot->source_archive. */
[[nodiscard]] bool pb_pack_snapshot(pb_pool *pool, pb_snapshot *snapshot, pb_error *error);

/* Appends the files and links that differ between `a` and `b` to `names`, unsorted and possibly
 * twice. */
void pb_add_differences(pb_pool *pool, const pb_snapshot *a, const pb_snapshot *b,
                        pb_strings *names);
/* Returns true if `a` and `b` have the same files and links. */
bool pb_snapshots_equal(pb_pool *pool, const pb_snapshot *a, const pb_snapshot *b);

#endif
