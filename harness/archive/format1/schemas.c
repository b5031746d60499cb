#include "harness/archive/format1/record.h"
#include "harness/base/embed.h"
#include "harness/base/text.h"

#include <assert.h>

PB_EMBED(gpu_profile_text, "harness/archive/format1/schemas/census.json");
PB_EMBED(manifest_text, "harness/archive/format1/schemas/manifest.json");
PB_EMBED(observation_text, "harness/archive/format1/schemas/observation.json");
PB_EMBED(protocol_text, "harness/archive/format1/schemas/protocol.json");
PB_EMBED(seal_text, "harness/archive/format1/schemas/seal.json");
PB_EMBED(summary_text, "harness/archive/format1/schemas/summary.json");

static const char *const schema_names[] = {"census",   "manifest", "observation",
                                           "protocol", "seal",     "summary"};
static const char *const schema_texts[] = {gpu_profile_text, manifest_text, observation_text,
                                           protocol_text,    seal_text,     summary_text};

static size_t find_schema_index(const char *name) {
    size_t i = 0;
    while (i < PB_COUNT(schema_texts) && !pb_strings_equal(schema_names[i], name))
        i++;
    assert(i < PB_COUNT(schema_texts));
    return i;
}

const json_t *f1_get_schema(const char *name) {
    static json_t *parsed[PB_COUNT(schema_texts)];
    size_t i = find_schema_index(name);
    if (!parsed[i])
        parsed[i] = json_loads(schema_texts[i], JSON_REJECT_DUPLICATES, nullptr);
    return parsed[i];
}
