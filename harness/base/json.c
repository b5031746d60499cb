#include "harness/base/json.h"

#include "harness/base/files.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

size_t pb_json_count_values(const json_t *value, int max_depth) {
    size_t count = max_depth < 0 ? SIZE_MAX : 1;
    void *member = json_object_iter((json_t *)value);
    for (size_t i = 0; count < SIZE_MAX && (member || i < json_array_size(value)); i++) {
        size_t child_count = pb_json_count_values(
            member ? json_object_iter_value(member) : json_array_get(value, i), max_depth - 1);
        count = child_count < SIZE_MAX ? count + child_count : child_count;
        member = json_object_iter_next((json_t *)value, member);
    }
    return count;
}

/* jansson's message quotes the input, which may be a program's log, so the quotation is private. */
static void set_syntax_error(const char *name, const json_error_t *parse_error, pb_error *error) {
    pb_sanitized_text cause = pb_sanitize_text(parse_error->text);
    const char *quote = strstr(cause.text, " near '");
    pb_error_set(error, PB_INVALID_INPUT, "%s is not valid JSON: line %d: %.*s", name,
                 parse_error->line, quote ? (int)(quote - cause.text) : (int)sizeof cause.text,
                 cause.text);
    pb_error_add_private(error, "%s", quote ? quote : "");
}

json_t *pb_json_parse(const char *name, const char *text, size_t size, pb_error *error) {
    if (size > PB_MAX_JSON_BYTES) {
        pb_error_set(error, PB_INVALID_INPUT, "%s has %zu bytes; the limit is %d", name, size,
                     PB_MAX_JSON_BYTES);
        return nullptr;
    }
    size_t bom_length = (size_t)(pb_skip_byte_order_mark(text) - text);
    json_error_t parse_error;
    json_t *value = json_loadb(text + bom_length, size - bom_length,
                               JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &parse_error);
    if (value && pb_json_count_values(value, PB_MAX_JSON_DEPTH) < SIZE_MAX)
        return value;
    if (value)
        pb_error_set(error, PB_INVALID_INPUT, "%s is nested more than %d deep", name,
                     PB_MAX_JSON_DEPTH);
    else if (size >= 2 && memcmp(text, "\xff\xfe", 2) == 0)
        pb_error_set(error, PB_INVALID_INPUT, "%s is UTF-16; save it as UTF-8", name);
    else
        set_syntax_error(name, &parse_error, error);
    json_decref(value);
    return nullptr;
}

json_t *pb_json_load(const char *path, pb_error *error) {
    PB_AUTO_BYTES bytes = {0};
    if (!pb_read_file(path, PB_MAX_JSON_BYTES, &bytes, error))
        return nullptr;
    return pb_json_parse(path, bytes.data, bytes.size, error);
}

char *pb_json_serialize(const json_t *value) {
    char *text = json_dumps(value, JSON_INDENT(1) | JSON_ENCODE_ANY);
    pb_append_format(&text, "\n");
    return text;
}

bool pb_json_save(const char *path, const json_t *value, pb_error *error) {
    PB_AUTO char *text = pb_json_serialize(value);
    return pb_write_file(path, text, strlen(text), error);
}

bool pb_json_print(FILE *stream, const json_t *value, pb_error *error) {
    PB_AUTO char *text = pb_json_serialize(value);
    return (fputs(text, stream) >= 0 && fflush(stream) == 0) ||
           pb_fail(error, "cannot write the JSON output: %m");
}

json_t *pb_json_encode_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *pb_json_get(const json_t *value, const char *path) {
    while (value && *path) {
        size_t length = strcspn(path, ".");
        if (json_is_array(value))
            value = strspn(path, "0123456789") == length
                        ? json_array_get(value, strtoul(path, nullptr, 10))
                        : nullptr;
        else
            value = json_object_getn(value, path, length);
        path += length + (path[length] == '.');
    }
    return (json_t *)value;
}

const char *pb_json_get_string(const json_t *value, const char *path) {
    const char *text = json_string_value(pb_json_get(value, path));
    return text ? text : "";
}

json_int_t pb_json_get_integer(const json_t *value, const char *path) {
    return json_integer_value(pb_json_get(value, path));
}

double pb_json_get_number(const json_t *value, const char *path) {
    return json_number_value(pb_json_get(value, path));
}

bool pb_json_get_boolean(const json_t *value, const char *path) {
    const json_t *flag = pb_json_get(value, path);
    return json_is_true(flag);
}

/* A json_dump_callback_t. Returns -1 when the summary is full, which stops the dump. */
static int append_to_summary(const char *text, size_t size, void *context) {
    pb_json_summary *summary = context;
    size_t used = strlen(summary->text);
    size_t available = sizeof summary->text - used;
    snprintf(summary->text + used, available, "%.*s", (int)size, text);
    return size < available ? 0 : -1;
}

pb_json_summary pb_json_describe(const json_t *value) {
    if (!value)
        return (pb_json_summary){"nothing"};
    pb_json_summary summary = {""};
    if (json_dump_callback(value, append_to_summary, &summary,
                           JSON_ENCODE_ANY | JSON_ENSURE_ASCII) != 0)
        memcpy(summary.text + sizeof summary.text - 4, "...", 4);
    return summary;
}

static void append_path(const pb_json_path *path, char *text, size_t size) {
    if (path->parent)
        append_path(path->parent, text, size);
    size_t used = strlen(text);
    const char *dot = path->parent ? "." : "";
    if (path->key)
        snprintf(text + used, size - used, "%s%s", dot, path->key);
    else
        snprintf(text + used, size - used, "%s%zu", dot, path->index);
}

pb_sanitized_text pb_json_format_path(const pb_json_path *path) {
    pb_sanitized_text dotted = pb_sanitize_text(path ? "" : "the document");
    if (path)
        append_path(path, dotted.text, sizeof dotted.text);
    return dotted;
}
