#include "harness/parity/schema.h"

#include "harness/base/text.h"

#include <math.h>
#include <string.h>

#define DEFINITIONS_PREFIX "#/$defs/"

/* With $ref, a short schema can require exponential time, so validation has a step limit that is
 * linear in the number of values. */
enum { MAX_DEPTH = 64, STEPS_PER_VALUE = 200, BASE_STEPS = 10000 };

/* One value, and the schema object that it is validated against. */
typedef struct {
    const json_t *root_schema; /* holds $defs */
    const json_t *schema, *value;
    const pb_json_path *path; /* of `value` */
    int depth;
    long *remaining_steps; /* shared by the whole validation */
    pb_diagnostics *diagnostics;
} schema_context;

static void check_value(schema_context context);

static void report_mismatch(schema_context context, const char *relation, const json_t *expected) {
    pb_add_diagnostic(context.diagnostics, "%s is %s, %s %s",
                      pb_json_format_path(context.path).text, pb_json_describe(context.value).text,
                      relation, pb_json_describe(expected).text);
}

static void check_child(schema_context context, const json_t *schema, const json_t *value,
                        pb_json_path path) {
    path.parent = context.path;
    context.path = &path;
    context.schema = schema;
    context.value = value;
    context.depth++;
    check_value(context);
}

static bool has_type(const json_t *value, const json_t *type) {
    static const char *const names[] = {[JSON_OBJECT] = "object", [JSON_ARRAY] = "array",
                                        [JSON_STRING] = "string", [JSON_INTEGER] = "number",
                                        [JSON_REAL] = "number",   [JSON_TRUE] = "boolean",
                                        [JSON_FALSE] = "boolean", [JSON_NULL] = "null"};
    const char *name = json_string_value(type);
    double number = json_number_value(value);
    if (pb_strings_equal(name, "integer"))
        return json_is_number(value) && number == floor(number);
    return pb_strings_equal(name, names[json_typeof(value)]);
}

/* Unlike json_equal, this treats 1 and 1.0 as equal. */
static bool are_values_equal(const json_t *value, const json_t *choice) {
    return json_is_number(value) && json_is_number(choice)
               ? json_number_value(value) == json_number_value(choice)
               : json_equal(value, choice);
}

static bool matches_any(const json_t *value, const json_t *list,
                        bool matches(const json_t *, const json_t *)) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (matches(value, json_array_get(list, i)))
            return true;
    return false;
}

static void check_type(schema_context context, const json_t *types) {
    if (!has_type(context.value, types) && !matches_any(context.value, types, has_type))
        report_mismatch(context, "not of type", types);
}

static void check_enum(schema_context context, const json_t *choices) {
    if (!matches_any(context.value, choices, are_values_equal))
        report_mismatch(context, "not one of", choices);
}

static void check_required(schema_context context, const json_t *keys) {
    for (size_t i = 0; json_is_object(context.value) && i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        if (!json_object_get(context.value, json_string_value(key)))
            pb_add_diagnostic(context.diagnostics, "%s lacks the key %s",
                              pb_json_format_path(context.path).text, pb_json_describe(key).text);
    }
}

static void check_properties(schema_context context, const json_t *properties) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)context.value, key, member)
        if (json_object_get(properties, key))
            check_child(context, json_object_get(properties, key), member,
                        (pb_json_path){.key = key});
}

static void check_additional_properties(schema_context context, const json_t *schema) {
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)context.value, key, member)
        if (!json_object_get(json_object_get(context.schema, "properties"), key))
            check_child(context, schema, member, (pb_json_path){.key = key});
}

static void check_items(schema_context context, const json_t *schema) {
    for (size_t i = 0; i < json_array_size(context.value); i++)
        check_child(context, schema, json_array_get(context.value, i), (pb_json_path){.index = i});
}

static void check_reference(schema_context context, const json_t *reference) {
    const char *text = pb_json_get_string(reference, "");
    context.schema = pb_starts_with(text, DEFINITIONS_PREFIX)
                         ? json_object_get(json_object_get(context.root_schema, "$defs"),
                                           text + strlen(DEFINITIONS_PREFIX))
                         : nullptr;
    context.depth++;
    check_value(context);
}

/* The quantities that a bound can limit. Each is NaN, which violates no bound, for a value of
 * another type. */
static double get_number(const json_t *value) {
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double count_items(const json_t *value) {
    return json_is_array(value) ? (double)json_array_size(value) : NAN;
}

static double count_properties(const json_t *value) {
    return json_is_object(value) ? (double)json_object_size(value) : NAN;
}

/* Counts code points, which are the bytes that are not UTF-8 continuation bytes. */
static double count_characters(const json_t *value) {
    double count = 0;
    for (const char *byte = pb_json_get_string(value, ""); *byte; byte++)
        count += (*byte & 0xc0) != 0x80;
    return json_is_string(value) ? count : NAN;
}

static const struct keyword {
    const char *name;
    void (*check)(schema_context context, const json_t *argument);
    double (*measure)(const json_t *value); /* set instead of `check` for a bound */
    double direction;                       /* -1 for a lower bound, 1 for an upper bound */
} keywords[] = {
    {"type", .check = check_type},
    {"properties", .check = check_properties},
    {"required", .check = check_required},
    {"additionalProperties", .check = check_additional_properties},
    {"items", .check = check_items},
    {"$ref", .check = check_reference},
    {"enum", .check = check_enum},
    {"minimum", .measure = get_number, .direction = -1},
    {"maximum", .measure = get_number, .direction = 1},
    {"minItems", .measure = count_items, .direction = -1},
    {"maxItems", .measure = count_items, .direction = 1},
    {"maxProperties", .measure = count_properties, .direction = 1},
    {"minLength", .measure = count_characters, .direction = -1},
    {"maxLength", .measure = count_characters, .direction = 1},
    /* These keywords constrain nothing. */
    {.name = "$schema"},
    {.name = "$defs"},
    {.name = "title"},
    {.name = "description"},
};

static void check_keyword(schema_context context, const char *name, const json_t *argument) {
    const struct keyword *keyword = keywords;
    while (keyword < keywords + PB_COUNT(keywords) && !pb_strings_equal(keyword->name, name))
        keyword++;
    if (keyword == keywords + PB_COUNT(keywords))
        pb_add_diagnostic(context.diagnostics,
                          "the schema uses the keyword %s, which pairbench does not check", name);
    else if (keyword->check)
        keyword->check(context, argument);
    else if (keyword->measure &&
             (keyword->measure(context.value) - json_number_value(argument)) * keyword->direction >
                 0)
        pb_add_diagnostic(context.diagnostics, "%s is %s, against a %s of %s",
                          pb_json_format_path(context.path).text,
                          pb_json_describe(context.value).text, name,
                          pb_json_describe(argument).text);
}

static void check_value(schema_context context) {
    if (json_is_false(context.schema))
        pb_add_diagnostic(context.diagnostics, "%s is not allowed",
                          pb_json_format_path(context.path).text);
    else if (context.depth > MAX_DEPTH ||
             !(json_is_object(context.schema) || json_is_true(context.schema)))
        pb_add_diagnostic(context.diagnostics,
                          "the schema for %s is missing, circular or nested too deeply",
                          pb_json_format_path(context.path).text);
    const char *name;
    json_t *argument;
    json_object_foreach ((json_t *)context.schema, name, argument) {
        *context.remaining_steps -= 1 + (long)json_array_size(argument);
        if (context.depth > MAX_DEPTH || *context.remaining_steps < 0)
            return;
        check_keyword(context, name, argument);
    }
}

void pb_check_schema(const json_t *schema, const json_t *value, pb_diagnostics *diagnostics) {
    long remaining_steps =
        BASE_STEPS + STEPS_PER_VALUE * (long)pb_json_count_values(value, 2 * PB_MAX_JSON_DEPTH);
    check_value((schema_context){.root_schema = schema,
                                 .schema = schema,
                                 .value = value,
                                 .remaining_steps = &remaining_steps,
                                 .diagnostics = diagnostics});
    if (remaining_steps < 0)
        pb_add_diagnostic(diagnostics, "the schema takes over %d steps a value to apply",
                          STEPS_PER_VALUE);
}
