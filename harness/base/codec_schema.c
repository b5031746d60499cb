/* Converts a type descriptor to a JSON Schema, so that other programs can validate an archive. */
#include "harness/base/codec.h"

static json_t *describe_bounded_type(const char *type, const char *min_keyword,
                                     const char *max_keyword,
                                     const pb_type_descriptor *descriptor) {
    json_t *schema = json_pack("{ss}", "type", type);
    if (isfinite(descriptor->minimum))
        json_object_set_new(schema, min_keyword, json_integer((json_int_t)descriptor->minimum));
    if (descriptor->maximum)
        json_object_set_new(schema, max_keyword, json_integer((json_int_t)descriptor->maximum));
    return schema;
}

static json_t *add_keyword(json_t *schema, const char *key, json_t *value) {
    json_object_set_new(schema, key, value);
    return schema;
}

static json_t *describe_record(const pb_type_descriptor *descriptor) {
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const pb_field *field = descriptor->fields; field->descriptor; field++) {
        json_object_set_new(properties, field->key, pb_build_json_schema(field->descriptor));
        if (field->is_required)
            json_array_append_new(required, json_string(field->key));
    }
    return json_pack("{ss sb so so}", "type", "object", "additionalProperties", false, "required",
                     required, "properties", properties);
}

static json_t *describe_alternatives(const pb_type_descriptor *descriptor) {
    json_t *list = json_array();
    for (const pb_field *field = descriptor->fields; field && field->descriptor; field++)
        json_array_append_new(list, pb_build_json_schema(field->descriptor));
    for (const char *const *name = descriptor->choices;
         name && (name == descriptor->choices || *name); name++)
        json_array_append_new(list, json_string(*name));
    return json_pack("{so}", descriptor->choices ? "enum" : "anyOf", list);
}

json_t *pb_build_json_schema(const pb_type_descriptor *descriptor) {
    switch (descriptor->kind) {
    case PB_KIND_STRING:
        return describe_bounded_type("string", "minLength", "maxLength", descriptor);
    case PB_KIND_STRING_OR_NUMBER:
        return json_pack("{s[ss]}", "type", "string", "number");
    case PB_KIND_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case PB_KIND_INTEGER:
        return describe_bounded_type("integer", "minimum", "maximum", descriptor);
    case PB_KIND_REAL:
        return describe_bounded_type("number", "minimum", "maximum", descriptor);
    case PB_KIND_RECORD:
        return describe_record(descriptor);
    case PB_KIND_POINTER:
        return pb_build_json_schema(descriptor->item);
    case PB_KIND_LIST:
        return add_keyword(describe_bounded_type("array", "minItems", "maxItems", descriptor),
                           "items", pb_build_json_schema(descriptor->item));
    case PB_KIND_MAP:
        return add_keyword(
            describe_bounded_type("object", "minProperties", "maxProperties", descriptor),
            "additionalProperties", pb_build_json_schema(descriptor->item));
    default:
        return describe_alternatives(descriptor);
    }
}
