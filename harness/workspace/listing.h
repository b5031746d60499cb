/* Lists the files of a working tree or a commit, with submodules and without ignored files. */
#ifndef PB_WORKSPACE_LISTING_H
#define PB_WORKSPACE_LISTING_H

#include "harness/system/system.h"
#include "harness/workspace/git.h"

typedef struct {
    const char *name; /* relative to the root */
    const char *path; /* where its contents can be read */
    bool is_tracked;
    bool is_filtered;        /* git stores it through a filter, which may encrypt it */
    bool has_hidden_changes; /* possibly: it is marked skip-worktree or assume-unchanged */
} pb_listed_file;

/* The root repository or a nested one, with the commit that was listed. */
typedef struct {
    const char *name; /* its directory relative to the root: "" or ending in a slash */
    const char *commit;
} pb_checkout;
typedef PB_LIST(pb_checkout) pb_checkouts;

/* The caller sets the members from `pool` to `context`, and zeroes the others. */
typedef struct {
    pb_pool *pool;
    pb_system *system;
    const char *root;
    const char *temporary_directory; /* for checked-out files; the caller creates and removes it */
    bool (*filter)(const void *context, const char *name); /* returns true to list the file */
    const void *context;

    PB_LIST(pb_listed_file) files;
    pb_checkouts checkouts;
    int temporary_count; /* names the next entry of `temporary_directory` */
} pb_file_listing;

/* Adds the working tree to `listing`. Unless `in_repository`, all files are untracked. Fails if git
 * does. */
[[nodiscard]] bool pb_list_working_tree(pb_file_listing *listing, bool in_repository,
                                        pb_error *error);
/* Checks `commit` out into the temporary directory, and adds it to `listing`. Fails if git does. */
[[nodiscard]] bool pb_list_commit(pb_file_listing *listing, const char *commit, pb_error *error);

#endif
