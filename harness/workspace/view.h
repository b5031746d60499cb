/* The project's files as a command sees them.
 *
 * With mounts, an arm's workspace directory is mounted at the project's path, so that editable
 * installs, PYTHONPATH and absolute paths all resolve into it. Without, the command runs in the
 * workspace directory, whose path replaces the project's in the arguments and variables. Either
 * way, a few paths that are in no snapshot are exposed: inputs, Python environments, and paths in
 * variables. Without snapshots, commands run in the project itself.
 *
 * All memory belongs to the view's pool, unless a function takes its own. */
#ifndef PB_WORKSPACE_VIEW_H
#define PB_WORKSPACE_VIEW_H

#include "harness/workspace/inputs.h"
#include "harness/workspace/snapshot.h"

/* See layers.h. */
typedef struct {
    const char *path;
    bool has_overlay; /* otherwise it is read-only, or guarded by the tracer */
} pb_shared_directory;

typedef struct {
    pb_pool *pool;
    pb_system *system;
    const char *root;      /* the project's directory */
    const char *scratch;   /* the system's scratch directory */
    bool has_snapshots;    /* each arm has a private copy of the sources */
    bool has_mounts;       /* commands may have mounts */
    bool mounts_over_root; /* an arm's workspace directory is mounted over `root` */
    pb_inputs inputs;
    pb_strings input_paths; /* the paths of the inputs, as the user wrote them */
    pb_mounts bind_mounts;  /* whose targets are in `scratch` */
    PB_LIST(pb_shared_directory) shared_directories;
} pb_view;

/* A file or directory of the user's that is visible in a workspace directory. */
typedef struct {
    const char *name; /* relative to the root */
    bool is_writable;
} pb_exposed_path;

/* The private copy of the project for one build or arm. */
typedef struct {
    const char *directory;
    const char *build_layers; /* holds what its build wrote over the shared directories */
    PB_LIST(pb_exposed_path) exposed_paths;
} pb_workspace_directory;

/* Returns a view of the project at `root`, which uses mounts if `may_mount` and the system allows
 * them. */
pb_view pb_open_view(pb_system *system, pb_pool *pool, const char *root, const char *scratch,
                     bool has_snapshots, bool may_mount);

/* Returns a path at which commands can read `directory` even if a workspace is mounted over it.
 * Returns nullptr if the mount point cannot be created. */
const char *pb_bind_mount_directory(pb_view *view, const char *directory, pb_error *error);
/* Returns a path at which commands can read and write the user's file at the absolute `path`, and
 * not their workspace's. Returns nullptr if the mount point or link cannot be created. */
const char *pb_bind_mount_path(pb_view *view, const char *path, pb_error *error);

/* Sets the program, directory and mounts of `command`, and adjusts its arguments and variables, so
 * that it runs in `location`. `run_layers` is a new or existing directory for what a run writes
 * over the shared directories, and nullptr for a build. Fails if a path cannot be exposed or the
 * program is not on the PATH. */
[[nodiscard]] bool pb_enter_view(pb_view *view, pb_workspace_directory *location,
                                 const char *run_layers, pb_command *command, pb_error *error);
/* Returns the path at which this process finds the file that a command in `location` sees at
 * `path`. */
const char *pb_resolve_view_path(pb_pool *pool, const pb_view *view,
                                 const pb_workspace_directory *location, const char *path);
/* Returns true if `name`, relative to the root, is in one of the exposed paths of `location`. */
bool pb_is_exposed(const pb_workspace_directory *location, const char *name);
/* Returns the path, as `command` sees it, of the program that its argument `index` names, or
 * nullptr. `command` must have been through pb_enter_view. */
const char *pb_find_program_in_view(const pb_view *view, const pb_workspace_directory *location,
                                    const pb_command *command, size_t index);

#endif
