/* A snapshot that is built once for all the arms and cells that share its command and variables. */
#ifndef PB_WORKSPACE_BUILD_H
#define PB_WORKSPACE_BUILD_H

#include "harness/workspace/traced_files.h"
#include "harness/workspace/view.h"

/* The first three members identify a build, and the others are its result. */
typedef struct {
    const pb_snapshot *snapshot;
    pb_strings command; /* empty if the snapshot is only materialized */
    pb_entries variables;
    pb_workspace_directory location;
    pb_traced_files traced_files; /* empty if the build was not traced */
    /* The files that it wrote outside its directory, sorted by path, with their digests. A file in
     * one of its layers has a nullptr digest. */
    pb_entries installed;
    pb_strings products; /* the programs and libraries that it wrote inside its directory, sorted */
    pb_strings toolchain; /* the output lines of the manifest's toolchain command */
} pb_build;

#endif
