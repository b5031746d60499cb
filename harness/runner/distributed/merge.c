/* Merges the archives of the cells into one experiment. It only copies observations; the audit that
 * follows checks them. */
#include "harness/archive/format/read.h"
#include "harness/archive/format/write.h"
#include "harness/base/paths.h"
#include "harness/runner/distributed/job_directory.h"
#include "harness/stats/comparisons.h"
#include "harness/stats/schedule.h"

/* A cell's observations. They name the protocol by its digest, so they are saved only after every
 * cell has added its host to the protocol. */
typedef struct {
    PB_LIST(pb_run) runs;
    PB_LIST(pb_inspection) inspections;
    size_t next_run; /* the index of the first that is not yet saved */
} cell_observations;

typedef struct {
    const pb_job_directory *directory;
    pb_pool *pool;
    pb_experiment *experiment; /* the merged one */
    pb_archiver archiver;
    pb_invocation invocation;
    PB_LIST(pb_build_record) distinct_setups; /* one for each document of build digests */
    cell_observations *cells;
    size_t run_count; /* of all cells that have been read */
    pb_diagnostics diagnostics;
} cell_merger;

static bool read_document(cell_merger *merger, pb_bag *bag, const char *name,
                          const pb_type_descriptor *descriptor, void *value) {
    return pb_read_document(bag, name, descriptor, value, merger->pool, &merger->diagnostics);
}

/* Returns the index of `gpu` in the merged protocol, and adds it if no earlier cell used it. */
static int64_t find_or_add_gpu(cell_merger *merger, const pb_gpu *gpu) {
    pb_gpus *devices = &merger->experiment->protocol.machine.devices;
    PB_EACH (device, *devices) {
        bool has_same_uuid = gpu->uuid ? pb_strings_equal(device->uuid, gpu->uuid) : !device->uuid;
        if (has_same_uuid && pb_strings_equal(device->description, gpu->description))
            return device - devices->items;
    }
    pb_push(merger->pool, *devices, *gpu);
    return (int64_t)devices->count - 1;
}

/* Adds the cell's host, lost attempts and inputs to the merged protocol. */
static void merge_protocol(cell_merger *merger, size_t cell_index,
                           const pb_protocol *cell_protocol) {
    pb_pool *pool = merger->pool;
    pb_protocol *protocol = &merger->experiment->protocol;
    const pb_machine *machine = &cell_protocol->machine;
    if (cell_index == 0)
        protocol->machine = (pb_machine){
            .cpu = machine->cpu, .system = machine->system, .core_count = machine->core_count};
    pb_host *host = pb_pool_allocate(pool, 1, sizeof *host);
    *host = (pb_host){
        .cpu = machine->cpu, .system = machine->system, .core_count = machine->core_count};
    PB_EACH (gpu, machine->devices)
        if (gpu->is_visible)
            pb_push(pool, host->devices, find_or_add_gpu(merger, gpu));
    size_t round_count = pb_count_rounds(merger->directory);
    for (size_t round = 0; round < round_count; round++) {
        const char *reason = pb_read_job_file(merger->directory, "lost/%zu/%zu", round, cell_index);
        if (reason)
            pb_push(pool, host->failed_attempts,
                    pb_pool_strdup(pool, pb_sanitize_text(reason).text));
    }
    pb_cell *cell = &protocol->cells.items[cell_index];
    cell->host = host;
    /* The manifest's `prepare` command ran in the job, and may have listed further inputs. */
    PB_EACH (input, cell_protocol->inputs)
        if (!pb_binary_search(protocol->inputs, input->name))
            pb_push(pool, cell->inputs, *input);
    pb_sort_unique(cell->inputs);
}

/* Sets setup->build_digests. Cells that have the same build digests share one copy. */
static bool read_build_digests(cell_merger *merger, pb_bag *bag, pb_build_record *setup) {
    const pb_build_record *known_setup =
        pb_lookup(merger->distinct_setups, setup->build_digests_sha256);
    if (known_setup) {
        setup->build_digests = known_setup->build_digests;
        return true;
    }
    pb_build_digests *digests = pb_pool_allocate(merger->pool, 1, sizeof *digests);
    setup->build_digests = digests;
    pb_push(merger->pool, merger->distinct_setups, *setup);
    const char *name = pb_bag_find_name(bag, setup->build_digests_sha256);
    return read_document(merger, bag, name ? name : "an arm's build digests",
                         &pb_build_digests_descriptor, digests);
}

static bool read_setups(cell_merger *merger, pb_bag *bag) {
    const char *name = pb_pool_sprintf(merger->pool, PB_INVOCATION_FILE, (size_t)0);
    pb_invocation invocation;
    if (!read_document(merger, bag, name, &pb_invocation_descriptor, &invocation))
        return false;
    size_t arm_count = merger->experiment->protocol.arms.count;
    if (invocation.setups.count != arm_count) {
        pb_add_diagnostic(&merger->diagnostics, "%s has %zu setups for %zu arms", name,
                          invocation.setups.count, arm_count);
        return false;
    }
    merger->invocation.has_mount_namespace &= invocation.has_mount_namespace;
    PB_EACH (setup, invocation.setups) {
        if (!read_build_digests(merger, bag, setup))
            return false;
        pb_push(merger->pool, merger->invocation.setups, *setup);
    }
    return true;
}

/* Also saves each result, and converts GPU indices from `cell_gpus` to the merged list. */
static bool read_runs(cell_merger *merger, pb_bag *bag, cell_observations *cell, pb_gpus cell_gpus,
                      pb_error *error) {
    for (;; merger->run_count++) {
        PB_AUTO char *name = pb_heap_sprintf(PB_OBSERVATION_FILE, cell->runs.count);
        if (!*pb_bag_get_digest(bag, name))
            return true;
        pb_run *run = pb_push(merger->pool, cell->runs, {});
        if (!read_document(merger, bag, name, &pb_run_descriptor, run))
            return false;
        PB_EACH (gpu, run->conditions.gpus)
            if ((size_t)gpu->device < cell_gpus.count)
                gpu->device = find_or_add_gpu(merger, &cell_gpus.items[gpu->device]);
        const char *result_name =
            run->result_sha256 ? pb_bag_find_name(bag, run->result_sha256) : nullptr;
        if (result_name && !pb_save_result_once(&merger->archiver, merger->run_count,
                                                pb_bag_get_file(bag, result_name)->data, error))
            return false;
    }
}

/* The cause of a failure is either in merger->diagnostics or in `error`. */
static bool read_cell_documents(cell_merger *merger, pb_bag *bag, size_t cell_index,
                                pb_error *error) {
    cell_observations *cell = &merger->cells[cell_index];
    pb_protocol protocol;
    if (!read_document(merger, bag, PB_PROTOCOL_FILE, &pb_protocol_descriptor, &protocol))
        return false;
    merge_protocol(merger, cell_index, &protocol);
    if (!read_setups(merger, bag) || !read_runs(merger, bag, cell, protocol.machine.devices, error))
        return false;
    for (size_t arm = 0; arm < merger->experiment->protocol.arms.count; arm++)
        if (!read_document(merger, bag, pb_get_inspection_path(merger->pool, 0, arm),
                           &pb_inspection_descriptor, pb_push(merger->pool, cell->inspections, {})))
            return false;
    return true;
}

static bool read_cell(cell_merger *merger, size_t cell_index, pb_error *error) {
    PB_AUTO char *path = pb_format_job_path(merger->directory, "done/%zu", cell_index);
    pb_bag *bag = pb_bag_read(path, error);
    bool succeeded = bag && read_cell_documents(merger, bag, cell_index, error);
    pb_bag_free(bag);
    return pb_close_diagnostics(&merger->diagnostics, PB_FAILED, path, error) && succeeded;
}

static bool save_definitions(cell_merger *merger, pb_error *error) {
    pb_experiment *experiment = merger->experiment;
    pb_strings source_archives = {0};
    PB_EACH (arm, experiment->protocol.arms) {
        const char *name =
            pb_bag_find_name(merger->directory->plan.bag, arm->source_archive_sha256);
        pb_push(merger->pool, source_archives,
                pb_pool_sprintf(merger->pool, "%s/plan/%s", merger->directory->path, name));
    }
    experiment->protocol.schemas.count = 0; /* pb_save_protocol lists them again */
    if (!pb_save_protocol(&merger->archiver, source_archives, &merger->invocation.protocol_sha256,
                          error))
        return false;
    *experiment->invocations.items = merger->invocation;
    return pb_save_invocation(&merger->archiver, error);
}

/* The schedule stops each cell where its job did, since both use the same stopping rule and the
 * same share of the budget. */
static bool replay_run(void *context, pb_run *run, size_t position, pb_error *error) {
    cell_merger *merger = context;
    cell_observations *cell = &merger->cells[run->cell];
    if (cell->next_run == cell->runs.count)
        return pb_fail(error, "cell %ld has only %zu runs, but its stopping rule needs more",
                       run->cell + 1, cell->runs.count);
    pb_run scheduled = *run;
    *run = cell->runs.items[cell->next_run++];
    run->cell = scheduled.cell;
    run->invocation_sha256 = scheduled.invocation_sha256;
    run->is_first_in_invocation = scheduled.is_first_in_invocation;
    return pb_save_run(&merger->archiver, position, error);
}

/* Is called after every block, and has nothing left to do after a cell's first. */
static bool replay_inspections(void *context, size_t cell_index, pb_error *error) {
    cell_merger *merger = context;
    const cell_observations *cell = &merger->cells[cell_index];
    pb_cell_state *state = &merger->experiment->cells[cell_index];
    for (size_t arm = state->inspections.count; arm < cell->inspections.count; arm++) {
        pb_push(merger->pool, state->inspections, cell->inspections.items[arm]);
        if (!pb_save_inspection(&merger->archiver, cell_index, arm, error))
            return false;
    }
    return true;
}

static bool run_merger(cell_merger *merger, pb_error *error) {
    for (size_t cell = 0; cell < merger->directory->cell_count; cell++)
        if (!read_cell(merger, cell, error) || !pb_check_not_interrupted(error))
            return false;
    pb_allocate_cells(merger->experiment);
    pb_run_source source = {
        .context = merger, .fill_run = replay_run, .end_block = replay_inspections};
    if (!save_definitions(merger, error) ||
        !pb_run_schedule(merger->experiment, source, SIZE_MAX, error))
        return false;
    pb_compute_claims(merger->experiment);
    return pb_save_claims(&merger->archiver, error);
}

static bool run_merger_into_packer(void *context, pb_bag_writer *packer, pb_error *error) {
    cell_merger *merger = context;
    merger->archiver.bag_writer = packer;
    return run_merger(merger, error);
}

/* A packed archive is written directly, since creating thousands of small files only to pack and
 * remove them would take most of the time. */
bool pb_merge_cells(pb_job_directory *directory, const char *path, const char *packed_root,
                    pb_error *error) {
    pb_experiment *experiment = &directory->plan.experiment;
    cell_merger merger = {
        .directory = directory,
        .pool = directory->pool,
        .experiment = experiment,
        .archiver = {.experiment = experiment, .directory = packed_root ? nullptr : path},
        .invocation = {.started = experiment->protocol.started,
                       .budget_seconds = directory->settings.budget_seconds,
                       .reach_interval = directory->settings.reach_interval,
                       .has_mount_namespace = true},
        .cells = pb_pool_allocate(directory->pool, directory->cell_count, sizeof *merger.cells)};
    bool succeeded;
    if (packed_root)
        succeeded = pb_bag_pack(packed_root, path, run_merger_into_packer, &merger, error);
    else
        succeeded = run_merger(&merger, error) && pb_bag_write_tag_files(path, error);
    pb_archiver_close(&merger.archiver);
    return succeeded;
}
