#include "harness/parity/lenient_json.h"

#include "harness/base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_KEY "$number"
#define DIGITS "0123456789"

constexpr size_t ESCAPE_LENGTH = sizeof "\\u0000" - 1;
enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = ~0x3ff };

/* Returns the UTF-16 code unit of the \uXXXX escape at `text`, or -1 if there is none. */
static long parse_code_unit(const char *text) {
    char digits[5] = "";
    if (text[0] != '\\' || text[1] != 'u')
        return -1;
    memcpy(digits, text + 2, strnlen(text + 2, 4));
    return strspn(digits, DIGITS "abcdefABCDEF") == 4 ? strtol(digits, nullptr, 16) : -1;
}

/* Each copy function writes standard JSON to `output`, and returns the number of bytes of `text`
 * that it consumed. */
static size_t copy_escape(FILE *output, const char *text) {
    long code_unit = parse_code_unit(text);
    long high_bits = code_unit & SURROGATE_MASK;
    if (high_bits == HIGH_SURROGATE &&
        (parse_code_unit(text + ESCAPE_LENGTH) & SURROGATE_MASK) == LOW_SURROGATE)
        return fwrite(text, 1, 2 * ESCAPE_LENGTH, output);
    /* jansson rejects these escapes. A second backslash turns them into plain text. */
    if (code_unit == 0 || high_bits == HIGH_SURROGATE || high_bits == LOW_SURROGATE)
        fputc('\\', output);
    return fwrite(text, 1, text[1] ? 2 : 1, output);
}

static size_t copy_string(FILE *output, const char *text) {
    const char *cursor = text + fwrite(text, 1, 1, output);
    while (*cursor && *cursor != '"')
        cursor += *cursor == '\\' ? copy_escape(output, cursor)
                                  : fwrite(cursor, 1, strcspn(cursor, "\\\""), output);
    return (size_t)(cursor - text) + fwrite(cursor, 1, *cursor == '"', output);
}

static bool is_special_number(const char *token, size_t length) {
    const char *magnitude = token + (*token == '-');
    size_t magnitude_length = length - (size_t)(magnitude - token);
    if ((magnitude_length == strlen("NaN") && pb_starts_with(token, "NaN")) ||
        (magnitude_length == strlen("Infinity") && pb_starts_with(magnitude, "Infinity")))
        return true;
    if (strspn(magnitude, DIGITS) != magnitude_length)
        return false;
    errno = 0;
    (void)strtoll(token, nullptr, 10);
    return errno == ERANGE;
}

/* Copies a number, a literal name or a single delimiter. */
static size_t copy_token(FILE *output, const char *text) {
    size_t length = strcspn(text, "\",:[]{} \t\r\n");
    if (length && is_special_number(text, length)) {
        fprintf(output, "{\"" NUMBER_KEY "\":\"%.*s\"}", (int)length, text);
        return length;
    }
    length = length ? length : 1;
    fwrite(text, 1, length, output);
    return length;
}

json_t *pb_load_lenient_json(const char *path, const char *name, pb_error *error) {
    PB_AUTO_BYTES text = {0};
    if (!pb_read_file(path, PB_MAX_JSON_BYTES, &text, error)) {
        pb_error_prefix(error, "%s", name);
        return nullptr;
    }
    json_t *value = pb_json_parse(name, text.data, text.size, error);
    /* The rewriting below stops at a NUL byte, so a file that has one keeps its parse error. */
    if (value || strlen(text.data) != text.size)
        return value;
    PB_AUTO_BYTES standard_text = {0};
    FILE *output = open_memstream(&standard_text.data, &standard_text.size);
    for (const char *cursor = pb_skip_byte_order_mark(text.data); *cursor;)
        cursor += *cursor == '"' ? copy_string(output, cursor) : copy_token(output, cursor);
    fclose(output);
    return pb_json_parse(name, standard_text.data, standard_text.size, error);
}

const char *pb_get_special_number_text(const json_t *value) {
    return json_object_size(value) == 1 ? json_string_value(json_object_get(value, NUMBER_KEY))
                                        : nullptr;
}
