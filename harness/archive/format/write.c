#include "harness/archive/format/write.h"

#include "harness/archive/bag.h"
#include "harness/archive/placeholders.h"
#include "harness/archive/secrets.h"
#include "harness/archive/tar.h"
#include "harness/base/paths.h"

#include <string.h>

/* Values of save_text's `deduplication_size`, in bytes. */
constexpr size_t ALWAYS_DEDUPLICATE = 0;
constexpr size_t RESULT_DEDUPLICATION_SIZE = 64 << 10;
constexpr size_t NEVER_DEDUPLICATE = SIZE_MAX;

void pb_archiver_close(pb_archiver *archiver) {
    json_decref(archiver->saved_digests);
    archiver->saved_digests = nullptr;
}

char *pb_serialize_document(const pb_type_descriptor *descriptor, const void *value) {
    json_auto_t *document = pb_encode(descriptor, value);
    return pb_json_serialize(document);
}

/* Adds `digest` to the set of saved files. Returns true if it was in the set already. */
static bool register_digest(pb_archiver *archiver, const char *digest) {
    if (!archiver->saved_digests)
        archiver->saved_digests = json_object();
    bool is_duplicate = json_object_get(archiver->saved_digests, digest) != nullptr;
    json_object_set(archiver->saved_digests, digest, json_true());
    return is_duplicate;
}

/* Writes the file `name` atomically, and frees `owned`. Unless `digest` is nullptr, sets `*digest`
 * and omits a duplicate of at least `deduplication_size` bytes, which a reader finds by its digest.
 */
static bool save_text(pb_archiver *archiver, const char *name, char *owned,
                      size_t deduplication_size, const char **digest, pb_error *error) {
    PB_AUTO char *text = owned;
    size_t size = strlen(text);
    if (size > PB_MAX_JSON_BYTES)
        return pb_fail(error,
                       "%s would have %zu bytes, and the limit is %d; compare large results as "
                       "bytes or tensors",
                       name, size, PB_MAX_JSON_BYTES);
    if (digest) {
        *digest = pb_pool_strdup(archiver->experiment->pool, pb_compute_sha256(text, size).hex);
        if (register_digest(archiver, *digest) && size >= deduplication_size)
            return true;
    }
    archiver->total_weight += pb_get_file_weight(size);
    if (archiver->bag_writer)
        return pb_bag_add_file(archiver->bag_writer, name, &(pb_bytes){text, size}, error);
    PB_AUTO char *path = pb_heap_join_path(archiver->directory, name);
    return pb_write_file_atomically(path, text, size, error);
}

static bool save_document(pb_archiver *archiver, const char *name,
                          const pb_type_descriptor *descriptor, const void *value,
                          const char **digest, pb_error *error) {
    return save_text(archiver, name, pb_serialize_document(descriptor, value), NEVER_DEDUPLICATE,
                     digest, error);
}

/* Steals the reference `owned`. */
static bool save_schema(pb_archiver *archiver, const char *name, json_t *owned, pb_error *error) {
    json_auto_t *schema = owned;
    pb_experiment *experiment = archiver->experiment;
    pb_entry *entry = pb_push(experiment->pool, experiment->protocol.schemas, {.name = name});
    return save_text(archiver, pb_pool_sprintf(experiment->pool, PB_SCHEMA_FILE, name),
                     pb_json_serialize(schema), NEVER_DEDUPLICATE, &entry->text, error);
}

static bool save_schemas(pb_archiver *archiver, pb_error *error) {
    static const struct {
        const char *name;
        const pb_type_descriptor *descriptor;
    } schemas[] = {
        {"inspection", &pb_inspection_descriptor}, {"manifest", &pb_manifest_descriptor},
        {"observation", &pb_run_descriptor},       {"protocol", &pb_protocol_descriptor},
        {"seal", &pb_build_digests_descriptor},    {"sitting", &pb_invocation_descriptor},
        {"summary", &pb_claims_descriptor}};
    for (size_t i = 0; i < PB_COUNT(schemas); i++)
        if (!save_schema(archiver, schemas[i].name, pb_build_json_schema(schemas[i].descriptor),
                         error))
            return false;
    json_t *result_schema = archiver->experiment->result_schema;
    return !result_schema || save_schema(archiver, "result", json_incref(result_schema), error);
}

static bool save_source_archive(pb_archiver *archiver, size_t arm, const char *source_archive,
                                pb_error *error) {
    pb_pool *pool = archiver->experiment->pool;
    pb_digest digest;
    struct stat status = {0};
    if (!pb_compute_file_sha256(source_archive, &digest, error))
        return false;
    stat(source_archive, &status);
    archiver->experiment->protocol.arms.items[arm].source_archive_sha256 =
        pb_pool_strdup(pool, digest.hex);
    if (register_digest(archiver, digest.hex) && arm >= PB_ARMS_PER_PAIR)
        return true;
    archiver->total_weight += (size_t)status.st_size;
    const char *name = pb_get_source_archive_path(pool, arm);
    if (!archiver->bag_writer)
        return pb_copy_file(source_archive, pb_join_path(pool, archiver->directory, name),
                            PB_MAX_ARCHIVE_BYTES, error);
    PB_AUTO_BYTES bytes = {0};
    return pb_read_file(source_archive, PB_MAX_ARCHIVE_BYTES, &bytes, error) &&
           pb_bag_add_file(archiver->bag_writer, name, &bytes, error);
}

static json_t *encode_without_secrets(pb_pool *pool, const pb_manifest *manifest) {
    pb_manifest redacted = *manifest;
    redacted.env = pb_redact_secrets(pool, manifest->env);
    redacted.variants = (typeof(redacted.variants)){0};
    PB_EACH (variant, manifest->variants)
        pb_push(pool, redacted.variants, *variant)->env = pb_redact_secrets(pool, variant->env);
    return pb_encode(&pb_manifest_descriptor, &redacted);
}

bool pb_save_protocol(pb_archiver *archiver, pb_strings source_archives, const char **digest,
                      pb_error *error) {
    pb_protocol *protocol = &archiver->experiment->protocol;
    for (size_t arm = 0; arm < source_archives.count; arm++)
        if (!save_source_archive(archiver, arm, source_archives.items[arm], error))
            return false;
    json_auto_t *manifest =
        encode_without_secrets(archiver->experiment->pool, &archiver->experiment->manifest);
    json_auto_t *portable = pb_insert_document_placeholders(manifest);
    return save_schemas(archiver, error) &&
           save_text(archiver, PB_MANIFEST_FILE, pb_json_serialize(portable), NEVER_DEDUPLICATE,
                     &protocol->manifest_sha256, error) &&
           save_document(archiver, PB_PROTOCOL_FILE, &pb_protocol_descriptor, protocol, digest,
                         error);
}

bool pb_save_invocation(pb_archiver *archiver, pb_error *error) {
    pb_experiment *experiment = archiver->experiment;
    size_t index = experiment->invocations.count - 1;
    size_t arm_count = experiment->protocol.arms.count;
    pb_invocation *invocation = &experiment->invocations.items[index];
    for (size_t i = 0; i < invocation->setups.count; i++) {
        pb_build_record *setup = &invocation->setups.items[i];
        /* setup - arm_count is the same arm in the previous cell. */
        if (i >= arm_count && setup->build_digests == (setup - arm_count)->build_digests)
            setup->build_digests_sha256 = (setup - arm_count)->build_digests_sha256;
        else if (!save_text(
                     archiver,
                     pb_get_build_digests_path(experiment->pool, index, i / arm_count,
                                               i % arm_count),
                     pb_serialize_document(&pb_build_digests_descriptor, setup->build_digests),
                     i < PB_ARMS_PER_PAIR ? NEVER_DEDUPLICATE : ALWAYS_DEDUPLICATE,
                     &setup->build_digests_sha256, error))
            return false;
    }
    return save_document(archiver, pb_pool_sprintf(experiment->pool, PB_INVOCATION_FILE, index),
                         &pb_invocation_descriptor, invocation, &invocation->digest, error);
}

bool pb_save_run(pb_archiver *archiver, size_t run_index, pb_error *error) {
    pb_run *run = archiver->experiment->runs.items[run_index];
    PB_AUTO char *result = pb_heap_sprintf(PB_RESULT_FILE, run_index);
    PB_AUTO char *observation = pb_heap_sprintf(PB_OBSERVATION_FILE, run_index);
    if (run->result && !run->result_sha256 &&
        !save_text(archiver, result, pb_json_serialize(run->result), RESULT_DEDUPLICATION_SIZE,
                   &run->result_sha256, error))
        return false;
    return save_document(archiver, observation, &pb_run_descriptor, run, nullptr, error);
}

bool pb_save_result_once(pb_archiver *archiver, size_t run_index, const char *text,
                         pb_error *error) {
    PB_AUTO char *name = pb_heap_sprintf(PB_RESULT_FILE, run_index);
    return save_text(archiver, name, pb_heap_sprintf("%s", text), ALWAYS_DEDUPLICATE,
                     &(const char *){nullptr}, error);
}

bool pb_save_inspection(pb_archiver *archiver, size_t cell, size_t arm, pb_error *error) {
    return save_document(archiver, pb_get_inspection_path(archiver->experiment->pool, cell, arm),
                         &pb_inspection_descriptor,
                         &archiver->experiment->cells[cell].inspections.items[arm], nullptr, error);
}

bool pb_save_claims(pb_archiver *archiver, pb_error *error) {
    return save_document(archiver, PB_SUMMARY_FILE, &pb_claims_descriptor,
                         &archiver->experiment->claims, nullptr, error);
}
