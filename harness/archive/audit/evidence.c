#include "harness/archive/audit/evidence.h"

#include "harness/model/sweep.h"
#include "harness/parity/parity.h"
#include "harness/parity/tensor_samples.h"

#include <stdlib.h>
#include <string.h>

/* Parses a description such as "float32[3, 4]". Returns false if `text` describes no tensor. */
static bool parse_description(pb_pool *pool, const char *text, pb_tensor_sample *tensor_sample) {
    const char *bracket = text ? strchr(text, '[') : nullptr;
    if (!bracket)
        return false;
    tensor_sample->type = pb_pool_sprintf(pool, "%.*s", (int)(bracket - text), text);
    uint64_t row_count = 1;
    pb_strings extents = pb_split_string(pool, bracket + 1, ",]");
    PB_EACH (extent, extents)
        if (**extent)
            row_count *= strtoull(*extent, nullptr, 10);
    tensor_sample->row_count = (int64_t)row_count;
    return pb_find_element_type(tensor_sample->type);
}

static void add_if_compared(pb_pool *pool, const pb_parity *parity, pb_tensor_sample tensor_sample,
                            const json_t *description, pb_tensor_samples *expected) {
    if (parse_description(pool, json_string_value(description), &tensor_sample) &&
        !pb_get_tensor_tolerance(parity, &tensor_sample)->is_ignored)
        pb_push(pool, *expected, tensor_sample);
}

static pb_tensor_samples list_expected_tensor_samples(pb_pool *pool,
                                                      const pb_experiment *experiment,
                                                      const pb_run *run,
                                                      pb_diagnostics *diagnostics) {
    const pb_parity *parity = &experiment->manifest.parity;
    pb_tensor_samples expected = {0};
    PB_EACH (array, parity->arrays) {
        const char *type = "";
        json_int_t row_count = -1;
        json_unpack(run->result, "{s{s{ss sI}}}", "arrays", array->name, "type", &type, "rows",
                    &row_count);
        pb_push(pool, expected, {.name = array->name, .type = type, .row_count = row_count});
    }
    PB_EACH (file, parity->files) {
        if (file->format != PB_COMPARE_TENSORS)
            continue;
        const char *output = pb_substitute_parameters(
            pool, file->name, experiment->protocol.cells.items[run->cell].parameters);
        json_t *descriptions = json_object_get(run->result, output);
        if (!descriptions)
            pb_add_diagnostic(diagnostics, "evidence: its result lacks the output %s", output);
        add_if_compared(pool, parity, (pb_tensor_sample){.output = output}, descriptions,
                        &expected);
        const char *name;
        json_t *description;
        json_object_foreach (descriptions, name, description)
            add_if_compared(pool, parity, (pb_tensor_sample){.output = output, .name = name},
                            description, &expected);
    }
    return expected;
}

/* Returns a JSON object that maps each tensor sample's number and name to its type and size. */
static json_t *describe_tensor_samples(pb_pool *pool, pb_tensor_samples tensor_samples) {
    json_t *described = json_object();
    PB_EACH (tensor_sample, tensor_samples) {
        PB_AUTO char *name = pb_format_tensor_name(tensor_sample);
        json_object_set_new_nocheck(
            described,
            pb_pool_sprintf(pool, "%td, %s,", tensor_sample - tensor_samples.items + 1, name),
            json_sprintf("%ld rows of %s", tensor_sample->row_count, tensor_sample->type));
    }
    return described;
}

void pb_check_tensor_evidence(const pb_experiment *experiment, const pb_run *run,
                              pb_diagnostics *diagnostics) {
    if (!run->result)
        return;
    PB_AUTO_POOL *pool = pb_pool_new();
    json_auto_t *expected = describe_tensor_samples(
        pool, list_expected_tensor_samples(pool, experiment, run, diagnostics));
    json_auto_t *actual = describe_tensor_samples(pool, run->arrays);
    pb_compare_json(
        (pb_diff_options){"evidence: tensor sample", "the result", "the observation", nullptr},
        expected, actual, diagnostics);
}
