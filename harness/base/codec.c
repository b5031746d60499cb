#include "harness/base/codec.h"

#include "harness/base/sha256.h"
#include "harness/base/suggestion.h"

#include <stdint.h>
#include <string.h>

const pb_type_descriptor pb_as_string = {PB_KIND_STRING, .size = sizeof(char *)};
const pb_type_descriptor pb_as_digest = {PB_KIND_STRING, sizeof(char *),
                                         .minimum = PB_DIGEST_LENGTH, .maximum = PB_DIGEST_LENGTH};
const pb_type_descriptor pb_as_boolean = {PB_KIND_BOOLEAN, .size = sizeof(bool)};
const pb_type_descriptor pb_as_integer = {PB_KIND_INTEGER, sizeof(int64_t), .minimum = -INFINITY};
/* The maximum keeps sums and differences of a few counts from overflowing. */
const pb_type_descriptor pb_as_count = {PB_KIND_INTEGER, sizeof(int64_t), .maximum = 0x1p60};
const pb_type_descriptor pb_as_real = {PB_KIND_REAL, sizeof(double), .minimum = -INFINITY};
const pb_type_descriptor pb_as_nonnegative = {PB_KIND_REAL, .size = sizeof(double)};
const pb_type_descriptor pb_as_optional_count = {PB_KIND_REAL, sizeof(double), .maximum = 0x1p62,
                                                 .is_integral = true};
const pb_type_descriptor pb_as_strings = PB_LIST_OF(pb_as_string);
#define PB_STRUCT pb_entry
const pb_type_descriptor pb_as_entries =
    PB_MAP_OF(PB_ONE_OF(PB_REQUIRED("text", text, pb_as_string)));
const pb_type_descriptor pb_as_digests =
    PB_MAP_OF(PB_ONE_OF(PB_REQUIRED("text", text, pb_as_digest)), .is_sorted = true);

static const char *const type_names[] = {
    [PB_KIND_STRING] = "string",   [PB_KIND_STRING_OR_NUMBER] = "string",
    [PB_KIND_BOOLEAN] = "boolean", [PB_KIND_INTEGER] = "integer",
    [PB_KIND_REAL] = "number",     [PB_KIND_ENUM] = "string",
    [PB_KIND_RECORD] = "object",   [PB_KIND_LIST] = "array",
    [PB_KIND_MAP] = "object"};

typedef struct {
    pb_pool *pool;
    pb_diagnostics *diagnostics;
} decode_context;

static void decode_value(const decode_context *context, const pb_type_descriptor *descriptor,
                         const json_t *json, char *value, const pb_json_path *path);

static bool has_type(const pb_type_descriptor *descriptor, const json_t *json) {
    double number = json_number_value(json);
    switch (descriptor->kind) {
    case PB_KIND_STRING_OR_NUMBER:
        return json_is_string(json) || json_is_number(json);
    case PB_KIND_BOOLEAN:
        return json_is_boolean(json);
    case PB_KIND_INTEGER:
        return json_is_integer(json) ||
               (json_is_real(json) && number == floor(number) && fabs(number) < 0x1p63);
    case PB_KIND_REAL:
        return json_is_number(json);
    case PB_KIND_LIST:
        return json_is_array(json);
    case PB_KIND_RECORD:
    case PB_KIND_MAP:
        return json_is_object(json);
    case PB_KIND_ONE_OF:
    case PB_KIND_POINTER:
        return true;
    default:
        return json_is_string(json);
    }
}

/* Returns the quantity that bounds apply to. Each accessor returns 0 for other JSON types. */
static double get_value_or_length(const json_t *json) {
    return json_number_value(json) +
           (double)(json_string_length(json) + json_array_size(json) + json_object_size(json));
}

/* Returns true if `json` has the type and range of `descriptor`, and otherwise adds a diagnostic.
 */
static bool check_value(const decode_context *context, const pb_type_descriptor *descriptor,
                        const json_t *json, const pb_json_path *path) {
    if (!has_type(descriptor, json)) {
        pb_add_diagnostic(context->diagnostics, "%s is %s, not of type %s",
                          pb_json_format_path(path).text, pb_json_describe(json).text,
                          type_names[descriptor->kind]);
        return false;
    }
    bool has_bounds = descriptor->kind != PB_KIND_STRING_OR_NUMBER &&
                      descriptor->kind != PB_KIND_ONE_OF && descriptor->kind != PB_KIND_POINTER;
    bool is_below = get_value_or_length(json) < descriptor->minimum;
    bool is_above = descriptor->maximum && get_value_or_length(json) > descriptor->maximum;
    if (!has_bounds || !(is_below || is_above))
        return true;
    pb_add_diagnostic(context->diagnostics, "%s is %s; the %s %s is %.15g",
                      pb_json_format_path(path).text, pb_json_describe(json).text,
                      is_below ? "minimum" : "maximum", json_is_number(json) ? "value" : "length",
                      is_below ? descriptor->minimum : descriptor->maximum);
    return false;
}

static int decode_enum(const decode_context *context, const pb_type_descriptor *descriptor,
                       const json_t *json, const pb_json_path *path) {
    pb_strings names = {0};
    int first_index = descriptor->choices[0] ? 0 : 1;
    for (int i = first_index; descriptor->choices[i]; i++)
        if (pb_strings_equal(descriptor->choices[i], json_string_value(json)))
            return i;
    for (int i = first_index; descriptor->choices[i]; i++)
        pb_push(context->pool, names, descriptor->choices[i]);
    pb_add_diagnostic(context->diagnostics, "%s is %s, not one of %s",
                      pb_json_format_path(path).text, pb_json_describe(json).text,
                      pb_join_strings(context->pool, names, ", "));
    return 0;
}

static void report_unknown_keys(const decode_context *context, const pb_type_descriptor *descriptor,
                                const json_t *json, const pb_json_path *path) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)json, key, member) {
        pb_suggestion suggestion = {.input = key};
        const pb_field *field = descriptor->fields;
        for (; field->descriptor && !pb_strings_equal(field->key, key); field++)
            pb_update_suggestion(&suggestion, field->key);
        if (!field->descriptor)
            pb_add_diagnostic(context->diagnostics, "%s is not allowed%s%s",
                              pb_json_format_path(&(pb_json_path){.parent = path, .key = key}).text,
                              suggestion.best_match ? "; the nearest key is " : "",
                              suggestion.best_match ? suggestion.best_match : "");
    }
}

static void decode_record(const decode_context *context, const pb_type_descriptor *descriptor,
                          const json_t *json, char *value, const pb_json_path *path) {
    size_t known_key_count = 0;
    for (const pb_field *field = descriptor->fields; field->descriptor; field++) {
        const json_t *member = json_object_get(json, field->key);
        known_key_count += member != nullptr;
        if (json && !member && field->is_required)
            pb_add_diagnostic(context->diagnostics, "%s lacks the key \"%s\"",
                              pb_json_format_path(path).text, field->key);
        decode_value(context, field->descriptor, member, value + field->offset,
                     &(pb_json_path){.parent = path, .key = field->key});
    }
    if (known_key_count < json_object_size(json))
        report_unknown_keys(context, descriptor, json, path);
}

/* Decodes `json` into the first field whose type matches, or else the last. The others are
 * absent. */
static void decode_one_of(const decode_context *context, const pb_type_descriptor *descriptor,
                          const json_t *json, char *value, const pb_json_path *path) {
    const pb_field *selected = descriptor->fields;
    while (json && selected[1].descriptor && !has_type(selected->descriptor, json))
        selected++;
    for (const pb_field *field = descriptor->fields; field->descriptor; field++)
        decode_value(context, field->descriptor, field == selected ? json : nullptr,
                     value + field->offset, path);
}

static pb_any_list decode_items(const decode_context *context, const pb_type_descriptor *descriptor,
                                const json_t *json, const pb_json_path *path) {
    size_t size = descriptor->item->size;
    size_t count = json_array_size(json) + json_object_size(json);
    pb_any_list list = {count ? pb_pool_allocate(context->pool, count, size) : nullptr, count,
                        count};
    void *member = json_object_iter((json_t *)json);
    for (size_t i = 0; i < count; i++) {
        const char *key = pb_pool_strdup(context->pool, json_object_iter_key(member));
        decode_value(context, descriptor->item,
                     key ? json_object_iter_value(member) : json_array_get(json, i),
                     list.items + i * size, &(pb_json_path){path, key, i});
        if (key)
            memcpy(list.items + i * size, &key, sizeof key);
        member = json_object_iter_next((json_t *)json, member);
    }
    if (descriptor->is_sorted)
        pb_list_sort_unique(list.items, count, size);
    return list;
}

static const char *decode_string(const decode_context *context, const json_t *json) {
    if (json_is_integer(json))
        return pb_pool_sprintf(context->pool, "%lld", json_integer_value(json));
    return json_is_real(json) ? pb_pool_sprintf(context->pool, "%.15g", json_real_value(json))
                              : pb_pool_strdup(context->pool, json_string_value(json));
}

static void decode_value(const decode_context *context, const pb_type_descriptor *descriptor,
                         const json_t *json, char *value, const pb_json_path *path) {
    if (json && !check_value(context, descriptor, json, path))
        json = nullptr;
    switch (descriptor->kind) {
    case PB_KIND_STRING:
    case PB_KIND_STRING_OR_NUMBER:
        *(const char **)value = decode_string(context, json);
        break;
    case PB_KIND_BOOLEAN:
        *(bool *)value = json_is_true(json);
        break;
    case PB_KIND_INTEGER:
        *(int64_t *)value = json_integer_value(json) + (int64_t)json_real_value(json);
        break;
    case PB_KIND_REAL:
        *(double *)value = json ? json_number_value(json) : NAN;
        break;
    case PB_KIND_ENUM:
        *(int *)value = json ? decode_enum(context, descriptor, json, path) : 0;
        break;
    case PB_KIND_RECORD:
        decode_record(context, descriptor, json, value, path);
        break;
    case PB_KIND_ONE_OF:
        decode_one_of(context, descriptor, json, value, path);
        break;
    case PB_KIND_POINTER: {
        char *item = json ? pb_pool_allocate(context->pool, 1, descriptor->item->size) : nullptr;
        if (item)
            decode_value(context, descriptor->item, json, item, path);
        memcpy(value, &item, sizeof item);
        break;
    }
    default: {
        pb_any_list list = decode_items(context, descriptor, json, path);
        memcpy(value, &list, sizeof list);
    }
    }
}

void pb_decode(const pb_type_descriptor *descriptor, const json_t *json, void *value, pb_pool *pool,
               pb_diagnostics *diagnostics) {
    decode_value(&(decode_context){pool, diagnostics}, descriptor, json, value, nullptr);
}

bool pb_decode_or_fail(const pb_type_descriptor *descriptor, const json_t *json, void *value,
                       pb_pool *pool, const char *name, pb_error *error) {
    pb_diagnostics diagnostics = {0};
    pb_decode(descriptor, json, value, pool, &diagnostics);
    PB_AUTO char *heading = pb_heap_sprintf("%s is not valid", name);
    return pb_close_diagnostics(&diagnostics, PB_INVALID_INPUT, heading, error);
}

static bool is_absent(const pb_type_descriptor *descriptor, const json_t *json) {
    bool is_empty = (json_is_array(json) || json_is_object(json)) && get_value_or_length(json) == 0;
    return !json || (descriptor->kind != PB_KIND_POINTER && (json_is_false(json) || is_empty));
}

static json_t *encode_fields(const pb_type_descriptor *descriptor, const char *value) {
    json_t *json = descriptor->kind == PB_KIND_RECORD ? json_object() : nullptr;
    for (const pb_field *field = descriptor->fields; field->descriptor; field++) {
        json_auto_t *member = pb_encode(field->descriptor, value + field->offset);
        if (!field->is_required && is_absent(field->descriptor, member))
            continue;
        if (descriptor->kind == PB_KIND_RECORD) {
            json_object_set(json, field->key, member);
        } else {
            json_decref(json);
            json = json_incref(member);
        }
    }
    return json;
}

static json_t *encode_items(const pb_type_descriptor *descriptor, const void *value) {
    pb_any_list list;
    memcpy(&list, value, sizeof list);
    json_t *json = descriptor->kind == PB_KIND_MAP ? json_object() : json_array();
    for (size_t i = 0; i < list.count; i++) {
        const char *item = list.items + i * descriptor->item->size;
        if (descriptor->kind == PB_KIND_MAP)
            json_object_set_new_nocheck(json, *(const char *const *)item,
                                        pb_encode(descriptor->item, item));
        else
            json_array_append_new(json, pb_encode(descriptor->item, item));
    }
    return json;
}

json_t *pb_encode(const pb_type_descriptor *descriptor, const void *value) {
    const void *item;
    switch (descriptor->kind) {
    case PB_KIND_STRING:
    case PB_KIND_STRING_OR_NUMBER:
        return json_string_nocheck(*(const char *const *)value);
    case PB_KIND_BOOLEAN:
        return json_boolean(*(const bool *)value);
    case PB_KIND_INTEGER:
        return json_integer(*(const int64_t *)value);
    case PB_KIND_REAL:
        return descriptor->is_integral && fabs(*(const double *)value) < 0x1p63
                   ? json_integer((json_int_t) * (const double *)value)
                   : json_real(*(const double *)value);
    case PB_KIND_ENUM:
        return json_string(descriptor->choices[*(const int *)value]);
    case PB_KIND_RECORD:
    case PB_KIND_ONE_OF:
        return encode_fields(descriptor, value);
    case PB_KIND_POINTER:
        memcpy(&item, value, sizeof item);
        return item ? pb_encode(descriptor->item, item) : nullptr;
    default:
        return encode_items(descriptor, value);
    }
}
