#include "harness/runner/experiment.h"

#include "harness/archive/audit/steps.h"
#include "harness/archive/format/layout.h"
#include "harness/archive/origin.h"
#include "harness/archive/placeholders.h"
#include "harness/archive/secrets.h"
#include "harness/base/version.h"
#include "harness/parity/parity.h"
#include "harness/runner/recorder.h"
#include "harness/stats/comparisons.h"
#include "harness/system/machine.h"

/* One invocation: the first, or a resumption. */
typedef struct {
    const pb_plan *plan;
    pb_experiment *experiment;
    size_t earlier_run_count;
    pb_workspace_set workspaces;
    pb_archiver archiver;
} invocation_state;

/* Returns the protocol to archive: that of the plan with this machine's description, and without
 * the user's secrets and directories. The inputs' hashes replace their paths. */
static pb_protocol create_public_protocol(pb_pool *pool, const pb_plan *plan) {
    pb_protocol protocol = plan->spec.protocol;
    protocol.tool = "pairbench";
    protocol.version = PB_VERSION;
    protocol.started = pb_format_current_date(pool);
    protocol.format = PB_FORMAT;
    protocol.method = pb_get_current_method()->name;
    protocol.rerun_of =
        plan->original && !plan->is_part ? plan->original->root_digest.hex : nullptr;
    protocol.machine = pb_describe_machine(plan->system, pool);
    protocol.environment = pb_describe_environment(pool);
    protocol.options = pb_transform_entries(pool, protocol.options, pb_insert_placeholders);
    PB_EACH (option, protocol.options) {
        const pb_declared_option *declared =
            pb_lookup(plan->spec.workload->manifest.options, option->name);
        if (declared && declared->is_path)
            option->text = PB_PATH_PLACEHOLDER;
    }
    protocol.arms = (typeof(protocol.arms)){0};
    PB_EACH (arm, plan->spec.protocol.arms) {
        pb_entries variables = pb_transform_entries(pool, pb_redact_secrets(pool, arm->variables),
                                                    pb_insert_placeholders);
        pb_push(pool, protocol.arms,
                {.name = arm->name,
                 .variant = arm->variant,
                 .variables = variables,
                 .requested_commit = arm->requested_commit});
    }
    protocol.cells = (typeof(protocol.cells)){0};
    PB_EACH (cell, plan->spec.protocol.cells)
        pb_push(
            pool, protocol.cells,
            {.parameters = pb_transform_entries(pool, cell->parameters, pb_insert_placeholders)});
    return protocol;
}

/* Fails if the inputs' digests in `protocol` are not those of the plan's original archive. */
static bool check_original_inputs(const pb_plan *plan, const pb_protocol *protocol,
                                  pb_error *error) {
    if (!plan->original)
        return true;
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_diagnostics diagnostics = {0};
    for (size_t cell = 0; cell < protocol->cells.count; cell++) {
        pb_entries recorded = pb_list_input_digests(pool, &plan->original->experiment, cell);
        /* One path can have other placeholders here, as when the working directory is the home. */
        PB_EACH (input, recorded)
            input->name = pb_insert_placeholders(pool, pb_expand_placeholders(pool, input->name));
        pb_sort_unique(recorded);
        pb_compare_digests(
            (pb_diff_options){"the hash of", "the archive", "your inputs", nullptr}, recorded,
            pb_list_input_digests(pool, &(pb_experiment){.protocol = *protocol}, cell),
            &diagnostics);
    }
    return pb_close_diagnostics(&diagnostics, PB_INVALID_INPUT,
                                "these are not the archive's inputs", error);
}

/* A job's plan was saved before any `prepare` command ran, so it has only the named inputs. */
static bool has_all_inputs_before_build(const pb_plan *plan) {
    return plan->is_part || !plan->spec.workload->manifest.prepare.count;
}

/* Fills in `protocol`, binds the named inputs, and snapshots the sources. */
static bool snapshot_plan(invocation_state *state, const pb_staging_archive *staging,
                          pb_protocol *protocol, pb_error *error) {
    const pb_plan *plan = state->plan;
    pb_pool *pool = state->experiment->pool;
    *protocol = create_public_protocol(pool, plan);
    if (!pb_open_workspace_set(&state->workspaces, plan->system, pool, &plan->spec,
                               plan->build_cache, error))
        return false;
    if (!pb_bind_named_inputs(&state->workspaces, protocol, error))
        return false;
    if (has_all_inputs_before_build(plan) && !check_original_inputs(plan, protocol, error))
        return false;
    return pb_snapshot_arms(&state->workspaces, plan->original, staging->directory, error);
}

static bool save_protocol(invocation_state *state, const char **digest, pb_error *error) {
    pb_experiment *experiment = state->experiment;
    if (state->plan->is_resumption) {
        *digest = experiment->invocations.items[0].protocol_sha256;
        return pb_bag_copy_accessed_files(state->plan->original->bag, state->archiver.directory,
                                          &state->archiver.total_weight, error);
    }
    pb_strings source_archives = {0};
    for (size_t i = 0; i < experiment->protocol.arms.count; i++) {
        const pb_snapshot *snapshot = state->workspaces.snapshots[i];
        pb_arm *arm = &experiment->protocol.arms.items[i];
        arm->commit = snapshot->commit;
        arm->description = snapshot->description;
        arm->has_local_changes = snapshot->differs_from_commit;
        pb_push(experiment->pool, source_archives, snapshot->source_archive);
    }
    pb_allocate_cells(experiment);
    return pb_save_protocol(&state->archiver, source_archives, digest, error);
}

static bool add_invocation(invocation_state *state, pb_error *error) {
    pb_experiment *experiment = state->experiment;
    const pb_view *view = &state->workspaces.view;
    pb_invocation invocation = {.started = pb_format_current_date(experiment->pool),
                                .first_run_index = (int64_t)experiment->runs.count,
                                .budget_seconds = state->plan->spec.budget_seconds,
                                .reach_interval = state->plan->spec.reach_interval,
                                .has_mount_namespace = view->has_snapshots ? view->mounts_over_root
                                                                           : view->has_mounts};
    if (!pb_record_setups(&state->workspaces, &invocation, error))
        return false;
    if (experiment->invocations.count) {
        invocation.previous_sha256 =
            experiment->invocations.items[experiment->invocations.count - 1].digest;
        if (!pb_check_same_programs(&state->workspaces, &experiment->invocations.items[0],
                                    &invocation, error))
            return false;
    }
    if (!save_protocol(state, &invocation.protocol_sha256, error))
        return false;
    invocation.origin_tag = pb_create_origin_tag(experiment->pool, invocation.protocol_sha256);
    pb_push(experiment->pool, experiment->invocations, invocation);
    return pb_save_invocation(&state->archiver, error);
}

static bool save_claims(invocation_state *state, pb_error *error) {
    pb_diagnostics diagnostics = {0};
    pb_compute_claims(state->experiment);
    pb_check_speedups(state->experiment, &diagnostics);
    if (!pb_close_diagnostics(&diagnostics, PB_FAILED, PB_NO_CLAIM, error))
        return false;
    return pb_save_claims(&state->archiver, error);
}

static bool produce_experiment(void *context, const pb_staging_archive *staging,
                               [[maybe_unused]] const char **finished_path, pb_error *error) {
    invocation_state *state = context;
    const pb_plan *plan = state->plan;
    state->archiver =
        (pb_archiver){.experiment = state->experiment, .directory = staging->directory};
    /* A resumption keeps its protocol, and binds the inputs again only to compare them. */
    pb_protocol rebound;
    pb_protocol *protocol = plan->is_resumption ? &rebound : &state->experiment->protocol;

    if (!snapshot_plan(state, staging, protocol, error))
        return false;
    if (!pb_build_arms(&state->workspaces, error))
        return false;
    if (!pb_bind_prepared_inputs(&state->workspaces, protocol, error))
        return false;
    if (!has_all_inputs_before_build(plan) && !check_original_inputs(plan, protocol, error))
        return false;
    if (!add_invocation(state, error))
        return false;
    if (!pb_record_runs(plan, &state->workspaces, &state->archiver, error))
        return false;
    return save_claims(state, error);
}

static pb_partial_work describe_partial_experiment(void *context, bool was_interrupted,
                                                   const pb_error *error) {
    const invocation_state *state = context;
    bool has_new_runs = state->experiment->runs.count > state->earlier_run_count;
    /* A resumption that added nothing must not block the next one. */
    bool added_nothing = !has_new_runs || error->status == PB_INVALID_INPUT;
    return (pb_partial_work){.has_observations = has_new_runs,
                             .is_resumable = was_interrupted,
                             .is_disposable = state->plan->is_resumption && added_nothing};
}

bool pb_run_experiment(const pb_plan *plan, pb_plan_result *result, pb_error *error) {
    *result = (pb_plan_result){0};
    if (!pb_check_outputs_outside_inputs(&plan->spec, plan->target, error))
        return false;
    pb_experiment created = pb_new_experiment();
    created.manifest = plan->spec.workload->manifest;
    created.result_schema = json_incref(plan->spec.workload->result_schema);
    pb_experiment *experiment = plan->is_resumption ? &plan->original->experiment : &created;
    invocation_state state = {
        .plan = plan, .experiment = experiment, .earlier_run_count = experiment->runs.count};
    pb_archive_producer producer = {.context = &state,
                                    .produce = produce_experiment,
                                    .describe_partial_work = describe_partial_experiment};
    bool succeeded = pb_produce_archive(plan, producer, result, error);
    pb_archiver_close(&state.archiver);
    pb_experiment_free(&created);
    return succeeded;
}

bool pb_save_plan(const pb_plan *plan, const pb_staging_archive *staging, const char *directory,
                  const pb_snapshot **snapshots, pb_error *error) {
    const pb_workload *workload = plan->spec.workload;
    pb_experiment experiment = {.pool = workload->pool,
                                .manifest = workload->manifest,
                                .result_schema = workload->result_schema};
    invocation_state state = {.plan = plan,
                              .experiment = &experiment,
                              .archiver = {.experiment = &experiment, .directory = directory}};
    const char *protocol_digest;
    bool succeeded = snapshot_plan(&state, staging, &experiment.protocol, error) &&
                     save_protocol(&state, &protocol_digest, error);
    for (size_t arm = 0; arm < plan->spec.protocol.arms.count; arm++)
        snapshots[arm] = state.workspaces.snapshots[arm];
    pb_archiver_close(&state.archiver);
    return succeeded;
}
