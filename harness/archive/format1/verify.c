#include "harness/archive/format1/format1.h"

#include "harness/archive/format1/checks.h"
#include "harness/archive/format1/convert.h"
#include "harness/archive/format1/summary.h"
#include "harness/archive/source_archive.h"
#include "harness/base/text.h"
#include "harness/parity/parity.h"
#include "harness/parity/schema.h"

#include <stdlib.h>

typedef struct {
    pb_bag *bag;
    f1_record *record;
    pb_experiment *experiment;
    pb_diagnostics *diagnostics;
} audit_context;

/* Returns the contents of the file `name`, which the bag owns, or nullptr if it is missing. Also
 * checks the file's hash against `digest`, unless that is nullptr. */
static const pb_bytes *get_verified_file(audit_context *audit, const char *name,
                                         const json_t *digest) {
    const pb_bytes *bytes = pb_bag_get_file(audit->bag, name);
    pb_set_diagnostic_subject(audit->diagnostics, "%s", name);
    if (!bytes)
        pb_add_diagnostic(audit->diagnostics, "it is missing");
    else if (digest &&
             !pb_strings_equal(json_string_value(digest), pb_bag_get_digest(audit->bag, name)))
        pb_add_diagnostic(audit->diagnostics, "it does not have the hash that was recorded for it");
    return bytes;
}

/* Parses the file `name`, and validates it against the named `schema` unless that is nullptr.
 * Returns a new reference, or nullptr with a diagnostic. */
static json_t *load_document(audit_context *audit, const char *name, const char *schema,
                             const json_t *digest) {
    const pb_bytes *bytes = get_verified_file(audit, name, digest);
    pb_error error;
    json_t *document = bytes ? pb_json_parse("it", bytes->data, bytes->size, &error) : nullptr;
    if (bytes && !document)
        pb_add_diagnostic(audit->diagnostics, "%s", error.text);
    if (document && schema)
        pb_check_schema(f1_get_schema(schema), document, audit->diagnostics);
    return document;
}

static void load_arm(audit_context *audit, f1_arm arm) {
    f1_record *record = audit->record;
    const json_t *entry = f1_get_arm_entry(record, arm);
    PB_AUTO char *digests_path = pb_heap_sprintf(F1_BUILD_DIGESTS_FILE, f1_get_arm_name(arm));
    PB_AUTO char *profile_path = pb_heap_sprintf(F1_GPU_PROFILE_FILE, f1_get_arm_name(arm));
    record->build_digests[arm] =
        load_document(audit, digests_path, "seal", pb_json_get(entry, "seal_sha256"));
    if (f1_has_gpu_profile(record, arm))
        record->gpu_profiles[arm] = load_document(audit, profile_path, "census", nullptr);
}

static f1_run load_run(audit_context *audit, int position) {
    PB_AUTO char *observation_path = pb_heap_sprintf(F1_OBSERVATION_FILE, position);
    PB_AUTO char *result_path = pb_heap_sprintf(F1_RESULT_FILE, position);
    f1_run run = {.observation = load_document(audit, observation_path, nullptr, nullptr)};
    const json_t *digest = pb_json_get(run.observation, "result_sha256");
    if (pb_has_results(audit->record->decoded_manifest))
        run.result = load_document(audit, result_path, nullptr, digest);
    else if (json_is_string(digest))
        pb_add_diagnostic(audit->diagnostics, "it has a result, and the manifest asks for none");
    return run;
}

/* Loads pairs until the stopping rule ends the experiment, so a removed or added pair is detected.
 */
static void load_pairs(audit_context *audit) {
    f1_record *record = audit->record;
    f1_ratios ratios = {0};
    for (bool has_more_pairs = true; has_more_pairs;) {
        int pair = f1_add_pair(record);
        f1_run *runs = &record->runs[2 * (size_t)pair];
        runs[0] = load_run(audit, 2 * pair);
        runs[1] = load_run(audit, 2 * pair + 1);
        has_more_pairs = f1_apply_stopping_rule(record, pair, &ratios) == F1_CONTINUE;
        if (!runs[0].observation && !runs[1].observation) {
            pb_set_diagnostic_subject(audit->diagnostics, "pair %d", pair);
            pb_add_diagnostic(audit->diagnostics, "the protocol's stopping rule calls for it");
            has_more_pairs = false;
        }
    }
    free(ratios.sorted);
}

/* Returns false if the protocol or the manifest is invalid, since they determine which other files
 * must exist. */
static bool load_record(audit_context *audit) {
    f1_record *record = audit->record;
    size_t initial_diagnostic_count = audit->diagnostics->count;
    const json_t *protocol = record->protocol =
        load_document(audit, F1_PROTOCOL_FILE, "protocol", nullptr);
    snprintf(record->protocol_digest.hex, sizeof record->protocol_digest.hex, "%s",
             pb_bag_get_digest(audit->bag, F1_PROTOCOL_FILE));
    record->manifest = load_document(audit, F1_MANIFEST_FILE, "manifest",
                                     pb_json_get(protocol, "manifest_sha256"));
    if (audit->diagnostics->count == initial_diagnostic_count)
        pb_decode(&pb_manifest_descriptor, record->manifest, &audit->experiment->manifest,
                  audit->experiment->pool, audit->diagnostics);
    if (audit->diagnostics->count > initial_diagnostic_count)
        return false;
    const char *name;
    json_t *digest;
    json_object_foreach (pb_json_get(protocol, "schemas"), name, digest) {
        PB_AUTO char *file = pb_heap_sprintf(F1_SCHEMA_FILE, name);
        json_auto_t *schema = load_document(audit, file, nullptr, digest);
        if (pb_strings_equal(name, "result"))
            record->result_schema = json_incref(schema);
    }
    for (f1_arm arm = 0; arm < F1_ARM_COUNT; arm++)
        load_arm(audit, arm);
    load_pairs(audit);
    return true;
}

static void check_arm(audit_context *audit, f1_arm arm) {
    const f1_record *record = audit->record;
    const json_t *entry = f1_get_arm_entry(record, arm);
    const json_t *variant = f1_get_variant(record, arm);
    PB_AUTO char *name = pb_heap_sprintf(F1_SOURCE_ARCHIVE_FILE, f1_get_arm_name(arm));
    const pb_bytes *source_archive =
        get_verified_file(audit, name, pb_json_get(entry, "capsule_sha256"));
    pb_entries sources;
    pb_decode(&pb_as_digests, pb_json_get(record->build_digests[arm], "sources"), &sources,
              audit->experiment->pool, audit->diagnostics);
    if (source_archive && record->build_digests[arm])
        pb_check_source_archive(source_archive, sources, audit->diagnostics);
    pb_set_diagnostic_subject(audit->diagnostics, "%s", f1_get_arm_name(arm));
    if (!variant)
        pb_add_diagnostic(audit->diagnostics, "the manifest has no variant %s",
                          pb_json_get_string(entry, "variant"));
    else if (record->build_digests[arm])
        pb_compare_json((pb_diff_options){.label = "the executable",
                                          .first_name = "the seal",
                                          .second_name = "the manifest"},
                        pb_json_get(record->build_digests[arm], "executable.path"),
                        pb_json_get(variant, "command.0"), audit->diagnostics);
    if (pb_json_get_boolean(variant, "gpu") && !pb_json_get(record->protocol, "machine.gpus.0"))
        pb_add_diagnostic(audit->diagnostics,
                          "its variant needs a GPU, and the protocol records none");
    if (pb_json_get(record->manifest, "result_schema") && !record->result_schema)
        pb_add_diagnostic(audit->diagnostics, "the schema of its results is missing");
    f1_check_gpu_profile(record, arm, audit->diagnostics);
}

/* Runs every check, and returns a new reference to the recomputed summary. */
static json_t *check_record(audit_context *audit) {
    for (int position = 0; position < 2 * audit->record->pair_count; position++)
        f1_check_worker(audit->record, position, audit->diagnostics);
    for (int pair = 0; pair < audit->record->pair_count; pair++)
        f1_check_pair(audit->record, pair, audit->diagnostics);
    for (f1_arm arm = 0; arm < F1_ARM_COUNT; arm++)
        check_arm(audit, arm);
    json_t *summary = f1_compute_summary(audit->record);
    json_auto_t *claimed = load_document(audit, F1_SUMMARY_FILE, "summary", nullptr);
    if (claimed)
        pb_compare_json((pb_diff_options){.label = "figure",
                                          .first_name = "the summary",
                                          .second_name = "the observations"},
                        claimed, summary, audit->diagnostics);
    return summary;
}

void pb_read_format1(pb_bag *bag, pb_experiment *experiment, pb_diagnostics *diagnostics) {
    f1_record record = {.decoded_manifest = &experiment->manifest};
    audit_context audit = {
        .bag = bag, .record = &record, .experiment = experiment, .diagnostics = diagnostics};
    json_auto_t *summary = load_record(&audit) ? check_record(&audit) : nullptr;
    if (summary && !diagnostics->count)
        f1_convert_record(&record, summary, experiment);
    if (summary)
        pb_bag_check_extra_files(bag, diagnostics);
    f1_free_record(&record);
}
