/* The input serves as a manifest, as a program's JSON, and as a schema and rules for itself. */
#include "harness/model/sweep.h"
#include "harness/parity/lenient_json.h"
#include "harness/parity/parity.h"
#include "harness/parity/rules.h"
#include "harness/parity/schema.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    json_auto_t *document = pb_load_lenient_json(write_input_file(data, size), "input", &error);
    if (!document)
        return 0;
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_diagnostics diagnostics = {0};
    pb_manifest manifest = {0};
    bool valid =
        pb_decode_or_fail(&pb_manifest_descriptor, document, &manifest, pool, "input", &error);
    pb_check_schema(document, document, &diagnostics);
    pb_check_rules(manifest.rules, document, &diagnostics);
    pb_compare_json((pb_diff_options){"", "", "", &manifest.parity},
                    pb_json_get(document, "variants.fused"),
                    pb_json_get(document, "variants.unfused"), &diagnostics);
    free(diagnostics.text);
    pb_protocol protocol = {0};
    PB_EACH (variant, manifest.variants)
        pb_push(pool, protocol.arms, {variant->name, .variant = variant->name});
    if (valid && pb_resolve_manifest(pool, &manifest, "input", &error))
        (void)pb_plan_cells(pool, &manifest, &protocol, &error);
    return 0;
}
