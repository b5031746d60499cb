/* Decides which of a project's files go into a snapshot, and which of those an archive may hold.
 * docs/isolation.md has the rules as a table. */
#ifndef PB_WORKSPACE_SELECTION_H
#define PB_WORKSPACE_SELECTION_H

#include "harness/workspace/listing.h"

typedef struct {
    const char *root;
    bool is_installed;   /* by `make install`, and so without a repository of its own */
    pb_strings patterns; /* the manifest's sources */
    pb_strings excluded; /* inputs, outputs and pairbench's directories, relative to `root` */
} pb_selection;

/* A filter for pb_file_listing, whose `context` is a pb_selection. Returns true if `name` matches a
 * pattern and is not excluded. */
bool pb_is_selected(const void *context, const char *name);
/* Returns true if `pattern`, a path or a glob, matches `name` or a directory that contains it. */
bool pb_matches_source_pattern(const char *pattern, const char *name);

typedef enum {
    PB_SOURCE_EXCLUDED, /* not in the snapshot */
    PB_SOURCE_WITHHELD, /* in the snapshot, but an archive gets only its digest */
    PB_SOURCE_ARCHIVED
} pb_source_policy;

/* Returns the directories in `listing` that are pairbench archives or Python environments. */
pb_strings pb_list_non_source_directories(const pb_file_listing *listing);
/* Returns the policy for `file`. `status` is from lstat of file->path. */
pb_source_policy pb_classify_source(const pb_selection *selection,
                                    pb_strings non_source_directories, const pb_listed_file *file,
                                    const struct stat *status);

/* Returns true if `directory` is a virtual or conda environment. */
bool pb_is_environment(const char *directory);

#endif
