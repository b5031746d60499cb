#include "harness/archive/placeholders.h"

#include "harness/base/command_line.h"
#include "harness/base/files.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CWD_PLACEHOLDER "<cwd>"
#define HOME_PLACEHOLDER "<home>"

/* Returns the length of `directory`, without trailing slashes, if `text` starts with it and no
 * letter or digit follows. Otherwise returns 0. */
static size_t match_directory_prefix(const char *text, const char *directory) {
    size_t length = directory ? strlen(directory) : 0;
    while (length && directory[length - 1] == '/')
        length--;
    bool matches = length && strncmp(text, directory, length) == 0;
    return matches && !isalnum((unsigned char)text[length]) ? length : 0;
}

/* Returns true if the token before `cursor` starts a relative path, not an option like -I. */
static bool continues_relative_path(const char *start, const char *cursor) {
    const char *token = cursor;
    while (token > start && (isalnum((unsigned char)token[-1]) || strchr("._-", token[-1])))
        token--;
    return token < cursor && *token != '-' && (token == start || token[-1] != '/');
}

static json_t *insert_placeholders(const char *text) {
    PB_AUTO char *cwd = getcwd(nullptr, 0);
    PB_AUTO_BYTES output = {0};
    FILE *stream = open_memstream(&output.data, &output.size);
    for (const char *start = text; *text;) {
        /* With HOME=/data, the relative path scans/data must not become scans<home>. */
        bool is_inside_path = text > start && continues_relative_path(start, text);
        size_t cwd_length = is_inside_path ? 0 : match_directory_prefix(text, cwd);
        size_t home_length = is_inside_path ? 0 : match_directory_prefix(text, getenv("HOME"));
        size_t length = cwd_length > home_length ? cwd_length : home_length;
        if (length)
            fputs(cwd_length > home_length ? CWD_PLACEHOLDER : HOME_PLACEHOLDER, stream);
        else
            fputc(*text, stream);
        text += length ? length : 1;
    }
    fclose(stream);
    json_t *string = json_string(output.data);
    return string ? string : json_string("<not UTF-8>");
}

/* Returns the directory for the placeholder that starts `text`, or nullptr. The caller frees it. */
static char *resolve_placeholder(const char *text) {
    if (pb_starts_with(text, CWD_PLACEHOLDER))
        return getcwd(nullptr, 0);
    const char *home = pb_starts_with(text, HOME_PLACEHOLDER) ? getenv("HOME") : nullptr;
    return home ? pb_heap_sprintf("%s", home) : nullptr;
}

static json_t *expand_placeholders(const char *text) {
    PB_AUTO_BYTES output = {0};
    FILE *stream = open_memstream(&output.data, &output.size);
    for (; *text; text++) {
        PB_AUTO char *directory = resolve_placeholder(text);
        if (directory) {
            fputs(directory, stream);
            text = strchr(text, '>');
        } else {
            fputc(*text, stream);
        }
    }
    fclose(stream);
    return json_string_nocheck(output.data);
}

static bool check_script(const char *script, pb_error *error) {
    for (const char *cursor = script; *cursor; cursor++) {
        PB_AUTO char *directory = resolve_placeholder(cursor);
        if (directory && !pb_is_shell_safe(directory))
            return pb_fail_invalid_input(error,
                                         "a shell would misread %s in \"%s\"; use a directory "
                                         "whose path has no spaces or shell metacharacters",
                                         directory, script);
    }
    return true;
}

bool pb_check_script_placeholders(const json_t *value, pb_error *error) {
    const char *key;
    json_t *child;
    json_object_foreach ((json_t *)value, key, child)
        if (!pb_check_script_placeholders(child, error))
            return false;
    for (size_t i = 1; i < json_array_size(value); i++)
        if (fnmatch("-*c", pb_json_get_string(json_array_get(value, i - 1), ""), 0) == 0 &&
            !check_script(pb_json_get_string(json_array_get(value, i), ""), error))
            return false;
    return true;
}

static json_t *transform_document(const json_t *value, json_t *(*transform)(const char *text)) {
    if (json_is_string(value))
        return transform(json_string_value(value));
    json_t *copy = json_is_object(value) ? json_object() : json_copy((json_t *)value);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(copy, i, transform_document(json_array_get(value, i), transform));
    const char *key;
    json_t *child;
    json_object_foreach ((json_t *)value, key, child) {
        json_auto_t *new_key = transform(key);
        json_object_set_new_nocheck(copy, json_string_value(new_key),
                                    transform_document(child, transform));
    }
    return copy;
}

json_t *pb_insert_document_placeholders(const json_t *value) {
    return transform_document(value, insert_placeholders);
}

json_t *pb_expand_document_placeholders(const json_t *value) {
    return transform_document(value, expand_placeholders);
}

json_t *pb_localize_file_names(const json_t *files) {
    json_t *renamed = json_object();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)files, name, value) {
        json_auto_t *path = expand_placeholders(name);
        json_auto_t *local_name = insert_placeholders(json_string_value(path));
        json_object_set(renamed, json_string_value(local_name), value);
    }
    return renamed;
}

static const char *move_to_pool(pb_pool *pool, json_t *string) {
    const char *text = pb_pool_strdup(pool, json_string_value(string));
    json_decref(string);
    return text;
}

const char *pb_insert_placeholders(pb_pool *pool, const char *text) {
    return move_to_pool(pool, insert_placeholders(text));
}

const char *pb_expand_placeholders(pb_pool *pool, const char *text) {
    return move_to_pool(pool, expand_placeholders(text));
}

pb_entries pb_transform_entries(pb_pool *pool, pb_entries entries, pb_text_transform *transform) {
    pb_entries transformed = {0};
    PB_EACH (entry, entries)
        pb_push(pool, transformed, {entry->name, transform(pool, entry->text)});
    return transformed;
}
