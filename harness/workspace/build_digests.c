/* Records the digests of what each arm will run, and watches those files from then on. */
#include "harness/archive/placeholders.h"
#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/workspace/run_context.h"

#include <fnmatch.h>

bool pb_record_sources(pb_workspace_set *set, pb_workspace *workspace, pb_error *error) {
    const pb_snapshot *snapshot = set->snapshots[workspace->arm];
    pb_build_digests *digests = &workspace->source_digests;
    digests->links = pb_transform_entries(set->pool, snapshot->links, pb_insert_placeholders);
    digests->omitted_sources = snapshot->withheld;
    PB_EACH (source, snapshot->files) {
        const char *path = pb_join_path(set->pool, workspace->location.directory, source->name);
        /* A source that the build rewrote or removed is a build product. */
        if (workspace->build->command.count &&
            !pb_verify_file_sha256(path, source->digest, error)) {
            pb_push(set->pool, digests->rewritten_sources, {source->name, source->digest});
            continue;
        }
        pb_push(set->pool, digests->sources, {source->name, source->digest});
        /* An untracked file that no pattern names may be a log or an old output. Only a
         * self-verifying program requires it to stay the same. */
        bool may_change = !set->manifest->is_self_verifying && !source->is_tracked &&
                          pb_binary_search(snapshot->withheld, source->name);
        if (!may_change)
            pb_watch_file(set->pool, &workspace->sources, path, source->digest, error);
    }
    return pb_check_not_interrupted(error);
}

typedef struct {
    pb_pool *pool;
    pb_strings patterns;
    pb_program_record *program;
} kernel_search;

static bool record_if_kernel(void *context, const char *path, const char *name,
                             [[maybe_unused]] const struct stat *status, pb_error *error) {
    const kernel_search *search = context;
    PB_EACH (pattern, search->patterns) {
        if (fnmatch(*pattern, name, 0) != 0)
            continue;
        const char *digest =
            pb_watch_file(search->pool, &search->program->files, path, nullptr, error);
        pb_push(search->pool, search->program->digests->kernels,
                {pb_pool_strdup(search->pool, name), digest});
        return digest;
    }
    return true;
}

/* `name` is the program as the command spells it, and `path` is its location in the workspace. */
static pb_program_record *get_or_record_program(pb_workspace_set *set, pb_workspace *workspace,
                                                const char *name, const char *path,
                                                pb_error *error) {
    PB_EACH (existing, workspace->programs)
        if (pb_strings_equal((*existing)->path, path))
            return *existing;

    pb_build_digests *digests = pb_pool_allocate(set->pool, 1, sizeof *digests);
    pb_program_record *program = pb_pool_allocate(set->pool, 1, sizeof *program);
    *program = (pb_program_record){.path = path, .digests = digests};
    pb_push(set->pool, workspace->programs, program);
    *digests = workspace->source_digests;
    digests->executable.path = pb_insert_placeholders(set->pool, name);
    digests->executable.sha256 = pb_watch_file(set->pool, &program->files, path, nullptr, error);
    if (!digests->executable.sha256)
        return nullptr;

    kernel_search search = {.pool = set->pool,
                            .patterns =
                                pb_get_specified_variant(set->spec, workspace->arm)->kernels,
                            .program = program};
    const char *directory =
        set->view.has_snapshots ? workspace->location.directory : set->view.root;
    if (search.patterns.count && !pb_walk_directory(directory, record_if_kernel, &search, error))
        return nullptr;
    pb_sort_unique(digests->kernels);
    return program;
}

static bool record_arm_program(pb_workspace_set *set, size_t cell, size_t arm, pb_error *error) {
    pb_command command;
    if (!pb_build_arm_command(set, cell, arm, (pb_strings){0}, &command, error))
        return false;
    pb_prepared_arm *prepared = pb_get_prepared_arm(set, cell, arm);
    const pb_workspace_directory *location = &prepared->workspace->location;
    size_t index = pb_find_program_index(command.arguments);
    const char *name = pb_get_specified_variant(set->spec, arm)->command.argv.items[index];
    const char *view_path = pb_find_program_in_view(&set->view, location, &command, index);
    if (!view_path)
        return pb_fail_invalid_input(
            error, "cannot run %s: there is no such program, or it is not executable%s", name,
            set->view.has_snapshots
                ? "; commands run in a copy of the sources, so it must be a source, "
                  "an input or built"
                : "");
    const char *path = pb_resolve_view_path(set->pool, &set->view, location, view_path);
    prepared->program = get_or_record_program(set, prepared->workspace, name, path, error);
    return prepared->program;
}

bool pb_record_setups(pb_workspace_set *set, pb_invocation *invocation, pb_error *error) {
    const pb_protocol *protocol = &set->spec->protocol;
    for (size_t cell = 0; cell < protocol->cells.count; cell++)
        for (size_t arm = 0; arm < protocol->arms.count; arm++) {
            if (!record_arm_program(set, cell, arm, error))
                return pb_add_error_context(error, "%s", protocol->arms.items[arm].name);
            const pb_prepared_arm *prepared = pb_get_prepared_arm(set, cell, arm);
            pb_push(set->pool, invocation->setups,
                    {.toolchain = prepared->workspace->build->toolchain,
                     .build_digests = prepared->program->digests});
        }
    return true;
}

bool pb_check_same_programs(const pb_workspace_set *set, const pb_invocation *first,
                            const pb_invocation *latest, pb_error *error) {
    for (size_t i = 0; i < latest->setups.count; i++) {
        const pb_build_record *before = &first->setups.items[i];
        const pb_build_record *now = &latest->setups.items[i];
        const pb_prepared_arm *prepared = &set->prepared_arms[i];
        bool was_built =
            prepared->workspace->build->command.count &&
            pb_get_relative_path(prepared->program->path, prepared->workspace->location.directory);
        bool is_same = was_built ? pb_string_lists_equal(before->toolchain, now->toolchain)
                                 : pb_strings_equal(before->build_digests->executable.sha256,
                                                    now->build_digests->executable.sha256);
        if (!is_same)
            return pb_fail_invalid_input(
                error, "%s%s has changed since the experiment began, so it cannot be resumed",
                was_built ? "the toolchain of " : "", now->build_digests->executable.path);
    }
    return true;
}
