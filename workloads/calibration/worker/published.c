#include "workloads/calibration/worker/published.h"

#include "harness/base/embed.h"
#include "harness/base/json.h"

#include <math.h>

PB_EMBED(data_set_text, "manifests/datasets/kitti-0018.json");

static bool is_within_tolerance(const json_t *actual, const json_t *published) {
    const json_t *expected = json_object_get(published, "value");
    if (!json_is_number(expected) || !json_is_number(actual))
        return json_equal(actual, expected);
    double value = json_number_value(expected);
    return fabs(json_number_value(actual) - value) <=
           pb_json_get_number(published, "absolute") +
               pb_json_get_number(published, "relative") * fabs(value);
}

json_t *cal_compare_with_published(const json_t *document) {
    json_auto_t *data_set = json_loads(data_set_text, 0, nullptr);
    const char *field;
    json_t *value;
    json_object_foreach (json_object_get(data_set, "input"), field, value)
        if (!json_equal(value, json_object_get(json_object_get(document, "input"), field)))
            return json_null();
    json_t *differing = json_array();
    json_object_foreach (json_object_get(data_set, "published"), field, value)
        if (!is_within_tolerance(pb_json_get(document, field), value))
            json_array_append_new(differing, json_string(field));
    return json_pack("{ss sb so}", "data_set", pb_json_get_string(data_set, "name"), "agrees",
                     json_array_size(differing) == 0, "differing", differing);
}
