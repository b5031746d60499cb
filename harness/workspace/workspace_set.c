#include "harness/workspace/workspace_set.h"

#include "harness/base/paths.h"
#include "harness/model/sweep.h"
#include "harness/workspace/run_context.h"

bool pb_open_workspace_set(pb_workspace_set *set, pb_system *system, pb_pool *pool,
                           const pb_specification *spec, pb_build_cache *build_cache,
                           pb_error *error) {
    const char *scratch = pb_get_scratch_directory(system, error);
    if (!scratch)
        return false;
    const pb_manifest *manifest = &spec->workload->manifest;
    bool has_sources = manifest->sources.count;
    bool has_inputs = manifest->inputs.count || manifest->standard_input || manifest->prepare.count;
    bool may_mount = (has_sources || has_inputs) && !spec->no_namespace;
    *set = (pb_workspace_set){
        .pool = pool,
        .spec = spec,
        .manifest = manifest,
        .build_cache = build_cache,
        .view = pb_open_view(system, pool, spec->workload->root, scratch, has_sources, may_mount),
        .isolation = {.view = &set->view}};
    pb_log_debug(&system->log, "the scratch directory is %s; mounts are %s", scratch,
                 set->view.has_mounts ? "used" : "not used");
    if (build_cache)
        pb_reopen_view(build_cache, &set->view);
    pb_reset_run_layers(set);
    return true;
}

static void exclude_path(const pb_workspace_set *set, pb_selection *selection, const char *path) {
    const char *resolved = pb_resolve_path(set->pool, set->view.root, path);
    pb_strings names =
        PB_STRINGS(pb_get_relative_path(resolved, set->view.root),
                   pb_get_relative_path(pb_get_real_path(set->pool, resolved), set->view.root));
    PB_EACH (name, names)
        if (*name && **name)
            pb_push(set->pool, selection->excluded, *name);
}

/* Inputs are the same for all arms, and outputs get written, so neither is a source. */
static pb_selection select_sources(const pb_workspace_set *set, const char *archive_directory) {
    pb_selection selection = {.root = set->view.root,
                              .is_installed = set->spec->workload->is_installed,
                              .patterns = set->manifest->sources};
    PB_EACH (input, set->view.input_paths)
        exclude_path(set, &selection, *input);
    PB_EACH (cell, set->spec->protocol.cells)
        PB_EACH (file, set->manifest->parity.files)
            exclude_path(set, &selection,
                         pb_substitute_parameters(set->pool, file->name, cell->parameters));
    exclude_path(set, &selection, set->view.scratch);
    exclude_path(set, &selection, archive_directory);
    pb_sort_unique(selection.excluded);
    return selection;
}

static bool create_snapshot(pb_workspace_set *set, const pb_selection *selection,
                            pb_snapshot *snapshot, pb_error *error) {
    if (set->view.has_snapshots &&
        !pb_create_snapshot(set->view.system, set->pool, selection, snapshot, error))
        return false;
    /* Compression is most of the cost, so equal snapshots share one source archive. */
    PB_EACH (other, set->isolation.snapshots)
        if (pb_snapshots_equal(set->pool, *other, snapshot) &&
            pb_string_lists_equal((*other)->withheld, snapshot->withheld))
            snapshot->source_archive = (*other)->source_archive;
    return snapshot->source_archive || pb_pack_snapshot(set->pool, snapshot, error);
}

static bool restore_snapshot(pb_workspace_set *set, const pb_audit *original, size_t arm,
                             pb_snapshot *snapshot, pb_error *error) {
    const pb_arm *archived = &original->experiment.protocol.arms.items[arm];
    snapshot->commit = archived->commit;
    snapshot->description = archived->description;
    snapshot->differs_from_commit = archived->has_local_changes;
    return pb_restore_snapshot(
        set->view.system, set->pool, set->view.root, pb_get_source_archive(original, arm),
        pb_get_build_record(&original->experiment, 0, 0, arm)->build_digests, snapshot, error);
}

static const pb_snapshot *find_snapshot(const pb_workspace_set *set, const char *revision) {
    PB_EACH (snapshot, set->isolation.snapshots)
        if (revision ? pb_strings_equal(revision, (*snapshot)->revision) : !(*snapshot)->revision)
            return *snapshot;
    return nullptr;
}

bool pb_snapshot_arms(pb_workspace_set *set, const pb_audit *original,
                      const char *archive_directory, pb_error *error) {
    pb_selection selection = select_sources(set, archive_directory);
    for (size_t arm = 0; arm < set->spec->protocol.arms.count; arm++) {
        const char *revision = set->spec->protocol.arms.items[arm].revision;
        set->snapshots[arm] = original ? nullptr : find_snapshot(set, revision);
        if (set->snapshots[arm])
            continue;
        pb_snapshot *snapshot = pb_pool_allocate(set->pool, 1, sizeof *snapshot);
        snapshot->directory = pb_pool_sprintf(set->pool, "%s/snapshot-%zu", set->view.scratch, arm);
        snapshot->revision = revision;
        if (original ? !restore_snapshot(set, original, arm, snapshot, error)
                     : !create_snapshot(set, &selection, snapshot, error))
            return false;
        pb_log_debug(&set->view.system->log, "the snapshot of %s has %zu files",
                     set->spec->protocol.arms.items[arm].name, snapshot->files.count);
        set->snapshots[arm] = snapshot;
        pb_push(set->pool, set->isolation.snapshots, snapshot);
    }
    return pb_find_differences(&set->isolation, error);
}

static bool check_arm_files(const pb_workspace_set *set, const pb_prepared_arm *prepared,
                            pb_error *error) {
    if (!pb_check_watch_list(prepared->workspace->sources, error))
        return pb_add_error_context(
            error,
            "a source was written; if it is an output, name it with --file, or have git ignore it");
    return pb_check_watch_list(prepared->program->files, error) &&
           pb_check_used_files(&set->isolation, error);
}

bool pb_check_files_unchanged(pb_workspace_set *set, size_t cell, size_t arm, bool run_succeeded,
                              pb_error *error) {
    /* An input is restored even after a failure, and its change is then the better explanation. */
    pb_error input_error;
    if (!pb_check_inputs(&set->view.inputs, &input_error))
        *error = input_error;
    else if (!run_succeeded || check_arm_files(set, pb_get_prepared_arm(set, cell, arm), error))
        return run_succeeded;
    error->status = PB_FAILED;
    return false;
}
