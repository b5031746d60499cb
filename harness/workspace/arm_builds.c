/* Builds each distinct snapshot once for each command, and gives every arm its own copy. */
#include "harness/archive/placeholders.h"
#include "harness/base/paths.h"
#include "harness/model/sweep.h"
#include "harness/workspace/layers.h"
#include "harness/workspace/materialize.h"
#include "harness/workspace/run_context.h"

typedef struct {
    pb_workspace_set *set;
    PB_LIST(pb_build *) builds;
    PB_LIST(pb_workspace *) workspaces;
} arm_builder;

/* Without the tracer, nothing would detect that two revisions ran the same code. */
static bool configure_tracing(pb_workspace_set *set, pb_error *error) {
    if (set->spec->no_trace) {
        set->untraced_reason = "--no-trace was given";
        return true;
    }
    if (pb_can_trace(set->view.system))
        return true;
    set->untraced_reason = "this system forbids ptrace";
    if (set->isolation.changed_sources.count || set->isolation.changed_non_sources.count)
        return pb_fail_invalid_input(error,
                                     "this system forbids ptrace, so pairbench cannot check that "
                                     "each arm runs its own code; allow it, or give --no-trace");
    return true;
}

/* Without mounts, only the tracer keeps a build from writing to the user's environments. */
static bool check_protection(const pb_workspace_set *set, pb_error *error) {
    if (set->view.has_mounts || !set->untraced_reason)
        return true;
    PB_EACH (shared, set->view.shared_directories)
        if (pb_is_environment(shared->path) || pb_get_relative_path(shared->path, set->view.root))
            return pb_fail_invalid_input(error,
                                         "its build could change %s, which nothing protects "
                                         "without mounts, since %s; allow mounts or tracing",
                                         shared->path, set->untraced_reason);
    return true;
}

static bool run_build(pb_workspace_set *set, pb_build *build, const char *arm_name,
                      pb_error *error) {
    pb_pool *pool = set->pool;
    pb_command command = pb_build_tool_command(pool, build->command, nullptr);
    pb_push(pool, command.environment, {"TMPDIR", pb_join_path(pool, set->view.scratch, "tmp")});
    pb_extend(pool, command.environment, build->variables);
    if (!set->untraced_reason) {
        command.trace = pb_join_path(pool, set->view.scratch, "trace");
        pb_allow_tracing(pool, &command.environment);
    }
    pb_add_external_environments(&set->view, &command);
    if (!pb_enter_view(&set->view, &build->location, nullptr, &command, error) ||
        !check_protection(set, error))
        return false;

    pb_log_info(&set->view.system->log, "building %s from a snapshot of its sources", arm_name);
    pb_begin_activity(&set->isolation, build, arm_name, true);
    bool succeeded = pb_execute_tool(set->view.system, command, nullptr, error);
    pb_end_activity(&set->isolation);
    if (command.trace)
        pb_consume_trace(pool, command.trace, &build->traced_files);

    pb_traced_command traced = {.isolation = &set->isolation,
                                .build = build,
                                .location = &build->location,
                                .files = build->traced_files};
    if (!pb_check_inputs(&set->view.inputs, error) || !pb_check_blocked_writes(traced, error))
        return false;
    if (succeeded)
        return pb_check_build(traced, build, error);
    error->status = PB_FAILED;
    pb_add_missing_file_hint(traced, error);
    return pb_add_error_context(error, "the build failed");
}

static bool record_toolchain(pb_workspace_set *set, pb_build *build, pb_error *error) {
    pb_command command = pb_build_tool_command(set->pool, set->manifest->toolchain.argv, nullptr);
    if (!command.arguments.count)
        return true;
    pb_extend(set->pool, command.environment, build->variables);
    if (!pb_enter_view(&set->view, &build->location, nullptr, &command, error))
        return false;
    const char *output = pb_capture_output(set->view.system, set->pool, command, error);
    if (!output)
        return false;
    pb_strings lines = pb_split_string(set->pool, output, "\n");
    PB_EACH (line, lines)
        if (**line)
            pb_push(set->pool, build->toolchain, pb_insert_placeholders(set->pool, *line));
    return true;
}

/* All paths have one length, since the size of the environment shifts the stack, and so the timing.
 * Without a build cache, a new build and the next workspace get the same path, which saves a copy.
 */
static const char *allocate_directory_path(const arm_builder *builder, bool is_for_build) {
    const pb_workspace_set *set = builder->set;
    pb_build_cache *cache = set->build_cache;
    size_t number = cache ? cache->directory_count++ : builder->workspaces.count;
    return pb_pool_sprintf(set->pool, "%s/%s/%06zu", set->view.scratch,
                           cache && is_for_build ? "built" : "trees", number);
}

static bool builds_equal(pb_pool *pool, const pb_build *a, const pb_build *b) {
    return pb_string_lists_equal(a->command, b->command) &&
           pb_entries_equal(a->variables, b->variables) &&
           (a->snapshot == b->snapshot || pb_snapshots_equal(pool, a->snapshot, b->snapshot));
}

static bool create_build(pb_workspace_set *set, pb_build *build, const char *arm_name,
                         pb_error *error) {
    pb_build_cache *cache = set->view.has_snapshots ? set->build_cache : nullptr;
    if (cache && pb_load_cached_build(cache, set->pool, build)) {
        pb_log_debug(&set->view.system->log, "%s reuses the build in %s", arm_name,
                     build->location.directory);
        return true;
    }
    if (set->view.has_snapshots &&
        !pb_materialize_snapshot(&set->view, build->snapshot, set->isolation.changed_sources,
                                 build->location.directory, error))
        return false;
    if (build->command.count && !run_build(set, build, arm_name, error))
        return false;
    if (!record_toolchain(set, build, error))
        return false;
    if (cache)
        pb_cache_build(cache, &set->view, build);
    return true;
}

static const pb_build *get_or_create_build(arm_builder *builder, size_t cell, size_t arm_index,
                                           pb_error *error) {
    pb_workspace_set *set = builder->set;
    const pb_arm *arm = &set->spec->protocol.arms.items[arm_index];
    pb_entries parameters = pb_get_cell_parameters(set->spec, cell);
    pb_strings command = pb_get_specified_variant(set->spec, arm_index)->build.argv;
    const char *directory = allocate_directory_path(builder, true);
    pb_build requested = {
        .snapshot = set->snapshots[arm_index],
        .command = pb_substitute_in_strings(set->pool, command, parameters),
        .location = {.directory = directory,
                     .build_layers = pb_pool_sprintf(set->pool, "%s.layers", directory)}};
    if (command.count)
        requested.variables = pb_substitute_in_entries(set->pool, arm->variables, parameters);
    PB_EACH (existing, builder->builds)
        if (builds_equal(set->pool, *existing, &requested))
            return *existing;

    pb_build *build = pb_pool_allocate(set->pool, 1, sizeof *build);
    *build = requested;
    pb_push(set->pool, builder->builds, build);
    return create_build(set, build, arm->name, error) ? build : nullptr;
}

static pb_workspace *get_or_create_workspace(arm_builder *builder, size_t cell, size_t arm,
                                             pb_error *error) {
    pb_workspace_set *set = builder->set;
    const pb_build *build = get_or_create_build(builder, cell, arm, error);
    if (!build)
        return nullptr;
    PB_EACH (existing, builder->workspaces)
        if ((*existing)->build == build && (*existing)->arm == arm)
            return *existing;

    const char *directory = allocate_directory_path(builder, false);
    pb_workspace *workspace = pb_pool_allocate(set->pool, 1, sizeof *workspace);
    *workspace = (pb_workspace){
        .arm = arm,
        .build = build,
        .location = {.directory = directory, .build_layers = build->location.build_layers}};
    pb_extend(set->pool, workspace->location.exposed_paths, build->location.exposed_paths);
    pb_push(set->pool, builder->workspaces, workspace);
    bool needs_copy =
        set->view.has_snapshots && !pb_strings_equal(directory, build->location.directory);
    if (needs_copy && !pb_copy_tree(build->location.directory, directory, false, error))
        return nullptr;
    return pb_record_sources(set, workspace, error) ? workspace : nullptr;
}

bool pb_build_arms(pb_workspace_set *set, pb_error *error) {
    if (!configure_tracing(set, error) ||
        !pb_make_directory(pb_join_path(set->pool, set->view.scratch, "tmp"), error))
        return false;
    const pb_protocol *protocol = &set->spec->protocol;
    set->prepared_arms = pb_pool_allocate(set->pool, protocol->cells.count * protocol->arms.count,
                                          sizeof *set->prepared_arms);
    arm_builder builder = {.set = set};
    for (size_t cell = 0; cell < protocol->cells.count; cell++)
        /* The last arm goes first: it is the one being edited, and so the likeliest to fail. */
        for (size_t arm = protocol->arms.count; arm--;) {
            pb_workspace *workspace = get_or_create_workspace(&builder, cell, arm, error);
            if (!workspace)
                return pb_add_error_context(error, "%s", protocol->arms.items[arm].name);
            pb_get_prepared_arm(set, cell, arm)->workspace = workspace;
        }
    return true;
}
