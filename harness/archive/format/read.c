#include "harness/archive/format/read.h"

#include "harness/archive/audit/checks.h"
#include "harness/archive/audit/steps.h"
#include "harness/archive/source_archive.h"
#include "harness/parity/parity.h"
#include "harness/stats/comparisons.h"
#include "harness/stats/schedule.h"

#include <stdint.h>
#include <string.h>

typedef struct {
    pb_bag *bag;
    pb_experiment *experiment;
    pb_diagnostics *diagnostics;
    PB_LIST(pb_build_record) loaded_setups; /* one for each distinct file of build digests */
    /* If not nullptr, only the parity of each block is checked, and its diagnostics go here. */
    pb_diagnostics *parity_diagnostics;
} payload_reader;

/* Returns the contents of the file `name`, which becomes the diagnostics' subject, or nullptr. If
 * the expected `digest` is not nullptr, the file may have been deduplicated under another name. */
static const pb_bytes *open_file(payload_reader *reader, const char *name, const char *digest) {
    const pb_bytes *bytes = pb_bag_get_file(reader->bag, name);
    const char *duplicate_name = !bytes && digest ? pb_bag_find_name(reader->bag, digest) : nullptr;
    pb_set_diagnostic_subject(reader->diagnostics, "%s", name);
    if (!bytes && !duplicate_name)
        pb_add_diagnostic(reader->diagnostics, "it is missing");
    else if (bytes && digest && !pb_strings_equal(digest, pb_bag_get_digest(reader->bag, name)))
        pb_add_diagnostic(
            reader->diagnostics,
            "it does not have the hash that was recorded for it: it has %s, expected %s",
            pb_bag_get_digest(reader->bag, name), digest);
    return duplicate_name ? pb_bag_get_file(reader->bag, duplicate_name) : bytes;
}

static json_t *parse_document(payload_reader *reader, const pb_bytes *bytes) {
    pb_error error;
    json_t *document = bytes ? pb_json_parse("it", bytes->data, bytes->size, &error) : nullptr;
    if (bytes && !document)
        pb_add_diagnostic(reader->diagnostics, "%s", error.text);
    return document;
}

/* Returns false if the file is missing or does not match `descriptor`. */
static bool load_document(payload_reader *reader, const char *name, const char *digest,
                          const pb_type_descriptor *descriptor, void *value) {
    json_auto_t *document = parse_document(reader, open_file(reader, name, digest));
    size_t initial_count = reader->diagnostics->count;
    pb_decode(descriptor, document, value, reader->experiment->pool, reader->diagnostics);
    return document && reader->diagnostics->count == initial_count;
}

static bool load_definitions(payload_reader *reader) {
    pb_experiment *experiment = reader->experiment;
    pb_protocol *protocol = &experiment->protocol;
    if (!load_document(reader, PB_PROTOCOL_FILE, nullptr, &pb_protocol_descriptor, protocol))
        return false;
    const pb_method *method = pb_find_method(protocol->method);
    if (!method || !pb_strings_equal(protocol->tool, "pairbench")) {
        pb_add_diagnostic(reader->diagnostics,
                          "this pairbench does not know the method %s of %s; a later version may",
                          protocol->method, protocol->tool);
        return false;
    }
    if (method->format != protocol->format) {
        pb_add_diagnostic(reader->diagnostics,
                          "the method %s belongs to format %ld, but the format is %ld",
                          method->name, method->format, protocol->format);
        return false;
    }
    PB_EACH (schema, protocol->schemas) {
        const pb_bytes *text = open_file(
            reader, pb_pool_sprintf(experiment->pool, PB_SCHEMA_FILE, schema->name), schema->text);
        if (pb_strings_equal(schema->name, "result"))
            experiment->result_schema = parse_document(reader, text);
    }
    experiment->manifest.parity.matches_whole_names = !method->matches_name_prefixes;
    return load_document(reader, PB_MANIFEST_FILE, protocol->manifest_sha256,
                         &pb_manifest_descriptor, &experiment->manifest);
}

bool pb_read_definitions(pb_bag *bag, pb_experiment *experiment, pb_diagnostics *diagnostics) {
    return load_definitions(&(payload_reader){bag, experiment, .diagnostics = diagnostics});
}

bool pb_read_document(pb_bag *bag, const char *name, const pb_type_descriptor *descriptor,
                      void *value, pb_pool *pool, pb_diagnostics *diagnostics) {
    return load_document(
        &(payload_reader){bag, &(pb_experiment){.pool = pool}, .diagnostics = diagnostics}, name,
        nullptr, descriptor, value);
}

static pb_entries list_archived_sources(pb_pool *pool, const pb_build_digests *build_digests) {
    pb_entries sources = {0};
    const pb_entries lists[] = {build_digests->sources, build_digests->rewritten_sources};
    for (size_t i = 0; i < PB_COUNT(lists); i++)
        PB_EACH (source, lists[i])
            if (!pb_binary_search(build_digests->omitted_sources, source->name))
                pb_push(pool, sources, *source);
    return sources;
}

static bool load_build_digests(payload_reader *reader, size_t invocation, size_t setup_index,
                               pb_build_record *setup) {
    pb_experiment *experiment = reader->experiment;
    size_t arm_count = experiment->protocol.arms.count;
    size_t arm = setup_index % arm_count;
    const char *name =
        pb_get_build_digests_path(experiment->pool, invocation, setup_index / arm_count, arm);
    const pb_build_record *known = pb_lookup(reader->loaded_setups, setup->build_digests_sha256);
    if (known) {
        setup->build_digests = known->build_digests;
        if (!open_file(reader, name, setup->build_digests_sha256))
            return false;
    } else {
        pb_build_digests *loaded = pb_pool_allocate(experiment->pool, 1, sizeof *loaded);
        setup->build_digests = loaded;
        if (!load_document(reader, name, setup->build_digests_sha256, &pb_build_digests_descriptor,
                           loaded))
            return false;
        pb_push(experiment->pool, reader->loaded_setups, *setup);
    }
    /* The source archive was already compared with these digests in the previous cell. */
    if (setup_index >= arm_count && setup->build_digests == (setup - arm_count)->build_digests)
        return true;
    const pb_bytes *source_archive =
        open_file(reader, pb_get_source_archive_path(experiment->pool, arm),
                  experiment->protocol.arms.items[arm].source_archive_sha256);
    if (source_archive)
        pb_check_source_archive(source_archive,
                                list_archived_sources(experiment->pool, setup->build_digests),
                                reader->diagnostics);
    return true;
}

static bool load_invocation(payload_reader *reader, size_t index, const char *previous_digest,
                            pb_invocation *invocation) {
    const pb_protocol *protocol = &reader->experiment->protocol;
    const char *name = pb_pool_sprintf(reader->experiment->pool, PB_INVOCATION_FILE, index);
    if (!load_document(reader, name, nullptr, &pb_invocation_descriptor, invocation))
        return false;
    invocation->digest =
        pb_pool_strdup(reader->experiment->pool, pb_bag_get_digest(reader->bag, name));
    pb_check_text_field("protocol_sha256", invocation->protocol_sha256,
                        pb_bag_get_digest(reader->bag, PB_PROTOCOL_FILE), reader->diagnostics);
    if (previous_digest || invocation->previous_sha256)
        pb_check_text_field("resumes", invocation->previous_sha256, previous_digest,
                            reader->diagnostics);
    if (isnan(invocation->budget_seconds) != (protocol->pair_count > 0))
        pb_add_diagnostic(
            reader->diagnostics,
            "budget_seconds is %g and the protocol's pairs is %ld; exactly one must be set",
            invocation->budget_seconds, protocol->pair_count);
    if (invocation->setups.count != protocol->cells.count * protocol->arms.count) {
        pb_add_diagnostic(reader->diagnostics,
                          "setups has %zu entries, expected %zu cells x %zu arms",
                          invocation->setups.count, protocol->cells.count, protocol->arms.count);
        return false;
    }
    for (size_t i = 0; i < invocation->setups.count; i++)
        if (!load_build_digests(reader, index, i, &invocation->setups.items[i]))
            return false;
    return true;
}

/* Most results equal that of the arm's first run in the cell, and share its parsed document. */
static void load_result(payload_reader *reader, pb_run *run, size_t run_index) {
    if (pb_has_results(&reader->experiment->manifest) != (run->result_sha256 != nullptr))
        pb_add_diagnostic(reader->diagnostics, "result_sha256 is %s",
                          run->result_sha256 ? "present, but the manifest compares no results"
                                             : "absent, but the manifest compares results");
    if (!run->result_sha256)
        return;
    PB_AUTO char *name = pb_heap_sprintf(PB_RESULT_FILE, run_index);
    const pb_bytes *text = open_file(reader, name, run->result_sha256);
    const pb_run *first = pb_get_run(reader->experiment, (size_t)run->cell, 0,
                                     pb_get_arm_index(reader->experiment, run->arm));
    bool is_shared = run->block && pb_strings_equal(first->result_sha256, run->result_sha256) &&
                     !reader->diagnostics->count;
    run->result = is_shared ? json_incref(first->result) : parse_document(reader, text);
}

static bool load_run(void *context, pb_run *run, size_t run_index, pb_error *) {
    payload_reader *reader = context;
    pb_run expected = *run;
    PB_AUTO char *name = pb_heap_sprintf(PB_OBSERVATION_FILE, run_index);
    if (!load_document(reader, name, nullptr, &pb_run_descriptor, run)) {
        pb_add_diagnostic(reader->diagnostics, "the protocol's stopping rule calls for this run");
        return false;
    }
    if (run->cell != expected.cell || run->block != expected.block ||
        !pb_strings_equal(run->arm, expected.arm))
        pb_add_diagnostic(
            reader->diagnostics,
            "pair order: it is %s in pair %ld of cell %ld, expected %s in pair %ld of cell %ld",
            run->arm, run->block + 1, run->cell + 1, expected.arm, expected.block + 1,
            expected.cell + 1);
    pb_check_text_field("sitting_sha256", run->invocation_sha256, expected.invocation_sha256,
                        reader->diagnostics);
    /* Later checks index by these members, so they must not keep unvalidated values. */
    run->cell = expected.cell;
    run->block = expected.block;
    run->arm = expected.arm;
    load_result(reader, run, run_index);
    return true;
}

static bool check_block(void *context, size_t cell, pb_error *) {
    payload_reader *reader = context;
    pb_experiment *experiment = reader->experiment;
    pb_cell_state *cell_state = &experiment->cells[cell];
    if (reader->parity_diagnostics) {
        pb_check_block_parity(experiment, cell, reader->parity_diagnostics);
        return !reader->parity_diagnostics->count;
    }
    for (size_t arm = cell_state->inspections.count; arm < experiment->protocol.arms.count; arm++)
        if (!load_document(
                reader, pb_get_inspection_path(experiment->pool, cell, arm), nullptr,
                &pb_inspection_descriptor,
                pb_push(experiment->pool, cell_state->inspections, {.gpu_profile = nullptr})))
            return false;
    pb_check_block(experiment, cell, reader->diagnostics);
    pb_check_block_metrics(experiment, cell, reader->diagnostics);
    return true;
}

static bool has_file(const payload_reader *reader, const char *format, size_t index) {
    PB_AUTO char *name = pb_heap_sprintf(format, index);
    return *pb_bag_get_digest(reader->bag, name);
}

/* Returns the number of runs to replay in an unfinished experiment. A block passed its checks if
 * the run after it was saved. To reproduce a parity failure, its own last run is enough. */
static size_t count_checked_runs(const payload_reader *reader) {
    size_t count = reader->experiment->runs.count;
    size_t arm_count = reader->experiment->protocol.arms.count;
    while (has_file(reader, PB_OBSERVATION_FILE,
                    count + arm_count - (reader->parity_diagnostics != nullptr)))
        count += arm_count;
    return count;
}

static bool replay_schedule(payload_reader *reader, bool is_unfinished) {
    pb_experiment *experiment = reader->experiment;
    pb_invocation next = {0};
    if (!load_definitions(reader) || !pb_check_plan(experiment, reader->diagnostics))
        return false;
    pb_allocate_cells(experiment);
    if (!load_invocation(reader, 0, nullptr, &next))
        return false;
    for (bool has_next = true; has_next;) {
        const pb_invocation *invocation = pb_push(experiment->pool, experiment->invocations, next);
        if ((size_t)invocation->first_run_index != experiment->runs.count)
            pb_add_diagnostic(reader->diagnostics,
                              "an invocation does not begin where the previous one ends: "
                              "first_run is %ld, expected %zu",
                              invocation->first_run_index, experiment->runs.count);
        has_next = has_file(reader, PB_INVOCATION_FILE, experiment->invocations.count);
        if (has_next &&
            !load_invocation(reader, experiment->invocations.count, invocation->digest, &next))
            return false;
        size_t max_runs = SIZE_MAX;
        if (has_next)
            max_runs = (size_t)next.first_run_index;
        else if (is_unfinished)
            max_runs = count_checked_runs(reader);
        pb_error ignored;
        if (!pb_run_schedule(experiment, (pb_run_source){reader, load_run, check_block}, max_runs,
                             &ignored))
            return false;
    }
    return true;
}

static void check_claims(payload_reader *reader) {
    pb_compute_claims(reader->experiment);
    pb_check_speedups(reader->experiment, reader->diagnostics);
    json_auto_t *expected = pb_encode(&pb_claims_descriptor, &reader->experiment->claims);
    json_auto_t *claimed = parse_document(reader, open_file(reader, PB_SUMMARY_FILE, nullptr));
    if (claimed)
        pb_compare_json((pb_diff_options){"figure", "the summary", "the observations", nullptr},
                        claimed, expected, reader->diagnostics);
}

void pb_read_experiment(pb_bag *bag, bool is_unfinished, pb_experiment *experiment,
                        pb_diagnostics *diagnostics) {
    payload_reader reader = {bag, experiment, .diagnostics = diagnostics};
    if (replay_schedule(&reader, is_unfinished) && !is_unfinished)
        check_claims(&reader);
}

const char *pb_read_parity_failure(pb_bag *bag, pb_experiment *experiment,
                                   pb_diagnostics *diagnostics) {
    pb_diagnostics parity_diagnostics = {0};
    size_t initial_count = diagnostics->count;
    replay_schedule(
        &(payload_reader){bag, experiment, diagnostics, .parity_diagnostics = &parity_diagnostics},
        true);
    free(parity_diagnostics.text);
    if (!parity_diagnostics.count || diagnostics->count > initial_count)
        return nullptr;
    return pb_pool_strdup(experiment->pool, parity_diagnostics.first);
}
