#include "harness/parity/parity.h"

#include "harness/parity/lenient_json.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    pb_diff_options options;
    pb_diagnostics *diagnostics;
} diff_context;

static bool matches_pattern(const char *pattern, const char *path) {
    return pb_strings_equal(pattern, path) || fnmatch(pattern, path, 0) == 0;
}

const pb_tolerance *pb_get_path_tolerance(const pb_parity *parity, const pb_json_path *path,
                                          const pb_tolerance *inherited) {
    if (!parity || !parity->fields.count || !path)
        return inherited;
    pb_sanitized_text dotted = pb_json_format_path(path);
    const pb_json_path *root = path;
    while (root->parent)
        root = root->parent;
    /* A pattern may omit the first component of the path, which is the name of the output. */
    bool has_output_name = root != path && root->key && pb_compares_outputs(parity);
    size_t field_offset = has_output_name ? strlen(root->key) + 1 : 0;
    /* The name of a step's output is a dotted path in one key. Its prefixes are matched from the
     * shortest to the longest, so that the most specific pattern takes precedence. */
    size_t length = strlen(dotted.text);
    bool splits_key =
        root != path && path->key && !parity->matches_whole_names && strlen(path->key) < length;
    const pb_tolerance *tolerance = inherited;
    for (size_t end = splits_key ? length - strlen(path->key) : length; end <= length; end++) {
        char separator = dotted.text[end];
        if (separator && separator != '.')
            continue;
        dotted.text[end] = '\0';
        PB_EACH (field, parity->fields)
            if (matches_pattern(field->name, dotted.text) ||
                (field_offset < end && matches_pattern(field->name, dotted.text + field_offset)))
                tolerance = field;
        dotted.text[end] = separator;
    }
    return tolerance;
}

/* Unlike a double, a long double represents every 64-bit integer exactly. */
static long double get_exact_value(const json_t *number) {
    return json_is_integer(number) ? (long double)json_integer_value(number)
                                   : json_real_value(number);
}

/* Precondition: json_equal(first, second) is false. */
static bool is_within_tolerance(const json_t *first, const json_t *second,
                                const pb_tolerance *tolerance) {
    if (!json_is_number(first) || !json_is_number(second))
        return first == second; /* json_equal is false for two absent values */
    /* The general tolerance, which has no name, does not apply to two integers. */
    if (json_is_integer(first) && json_is_integer(second) && !tolerance->name)
        return false;
    long double a = get_exact_value(first);
    long double b = get_exact_value(second);
    return a == b || fabsl(a - b) <= tolerance->absolute ||
           fabsl(a - b) <= tolerance->relative * fmaxl(fabsl(a), fabsl(b));
}

static pb_json_summary describe_value(const json_t *value) {
    pb_json_summary description = pb_json_describe(value);
    const char *number_text = pb_get_special_number_text(value);
    if (number_text)
        snprintf(description.text, sizeof description.text, "%s", number_text);
    return description;
}

static bool is_plain_object(const json_t *value) {
    return json_is_object(value) && !pb_get_special_number_text(value);
}

static void compare_values(const diff_context *context, const json_t *first, const json_t *second,
                           const pb_json_path *path, const pb_tolerance *tolerance) {
    if (json_equal(first, second))
        return;
    const pb_diff_options *options = &context->options;
    tolerance = pb_get_path_tolerance(options->parity, path, tolerance);
    if (tolerance->is_ignored)
        return;
    pb_json_path child = {.parent = path};
    if (is_plain_object(first) && is_plain_object(second)) {
        json_t *member;
        json_object_foreach ((json_t *)first, child.key, member)
            compare_values(context, member, json_object_get(second, child.key), &child, tolerance);
        json_object_foreach ((json_t *)second, child.key, member)
            if (!json_object_get(first, child.key))
                compare_values(context, nullptr, member, &child, tolerance);
    } else if (json_is_array(first) && json_is_array(second)) {
        for (size_t i = 0; i < json_array_size(first) || i < json_array_size(second); i++) {
            child.index = i;
            compare_values(context, json_array_get(first, i), json_array_get(second, i), &child,
                           tolerance);
        }
    } else if (!is_within_tolerance(first, second, tolerance)) {
        pb_add_diagnostic(context->diagnostics, "%s%s%s is %s in %s but %s in %s", options->label,
                          path ? " " : "", path ? pb_json_format_path(path).text : "",
                          describe_value(first).text, options->first_name,
                          describe_value(second).text, options->second_name);
    }
}

void pb_compare_json(pb_diff_options options, const json_t *first, const json_t *second,
                     pb_diagnostics *diagnostics) {
    diff_context context = {.options = options, .diagnostics = diagnostics};
    compare_values(&context, first, second, nullptr,
                   options.parity ? &options.parity->default_tolerance : &PB_NO_TOLERANCE(nullptr));
}

void pb_compare_digests(pb_diff_options options, pb_entries first, pb_entries second,
                        pb_diagnostics *diagnostics) {
    if (pb_entries_equal(first, second))
        return;
    json_auto_t *first_object = pb_encode(&pb_as_digests, &first);
    json_auto_t *second_object = pb_encode(&pb_as_digests, &second);
    pb_compare_json(options, first_object, second_object, diagnostics);
}
