#include "harness/base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *abort_if_null(void *memory) {
    if (!memory) {
        fputs("fatal: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void pb_free_variable(void *variable) {
    void *memory;
    memcpy(&memory, variable, sizeof memory);
    free(memory);
}

void *pb_allocate_zeroed(size_t count, size_t size) {
    return abort_if_null(calloc(count ? count : 1, size));
}

void *pb_resize_array(void *memory, size_t count, size_t size) {
    return abort_if_null(reallocarray(memory, count ? count : 1, size));
}

void *pb_extend_array(void *memory, size_t *capacity, size_t count, size_t size) {
    if (count <= *capacity)
        return memory;
    char *grown = pb_resize_array(memory, count, size);
    memset(grown + *capacity * size, 0, (count - *capacity) * size);
    *capacity = count;
    return grown;
}

void *pb_grow_array(void *memory, size_t *capacity, size_t count, size_t size) {
    return pb_extend_array(memory, capacity, count < *capacity ? *capacity : 2 * count + 1, size);
}

char *pb_heap_vsprintf(const char *format, va_list arguments) {
    char *text = nullptr;
    return abort_if_null(vasprintf(&text, format, arguments) < 0 ? nullptr : text);
}

char *pb_heap_sprintf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = pb_heap_vsprintf(format, arguments);
    va_end(arguments);
    return text;
}

void pb_append_format(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *tail = pb_heap_vsprintf(format, arguments);
    va_end(arguments);
    size_t length = *text ? strlen(*text) : 0;
    size_t added = strlen(tail) + 1;
    *text = pb_resize_array(*text, length + added, 1);
    memcpy(*text + length, tail, added);
    free(tail);
}

bool pb_strings_equal(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool pb_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pb_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    size_t tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *pb_skip_byte_order_mark(const char *text) {
    return text + (pb_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
}

/* Returns the length of the printable UTF-8 character at `bytes`, or 0 if there is none. */
static size_t get_printable_length(const unsigned char *bytes, size_t size) {
    if (*bytes < 0xc2)
        return *bytes >= ' ' && *bytes < 0x7f;
    size_t length = 2 + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    for (size_t i = 1; i < length; i++)
        if (i >= size || (bytes[i] & 0xc0) != 0x80)
            return 0;
    unsigned lead = bytes[0] << 8 | bytes[1];
    bool is_excluded = lead < 0xc2a0 /* controls */ ||
                       (lead >= 0xe080 && lead < 0xe0a0) /* overlong */ ||
                       (lead >= 0xeda0 && lead < 0xee00) /* surrogates */ ||
                       (lead >= 0xf080 && lead < 0xf090) /* overlong */ || lead >= 0xf490;
    return is_excluded ? 0 : length;
}

void pb_sanitize_in_place(char *text, size_t size, const char *allowed) {
    for (size_t offset = 0, length; offset < size; offset += length ? length : 1) {
        length = get_printable_length((unsigned char *)text + offset, size - offset);
        if (!length && !(text[offset] && strchr(allowed, text[offset])))
            text[offset] = '?';
    }
}

pb_sanitized_text pb_sanitize_text(const char *text) {
    pb_sanitized_text sanitized;
    snprintf(sanitized.text, sizeof sanitized.text, "%s", text);
    pb_sanitize_in_place(sanitized.text, strlen(sanitized.text), "");
    return sanitized;
}

char *pb_sanitize_copy(const char *text, const char *allowed) {
    char *copy = pb_heap_sprintf("%s", text);
    pb_sanitize_in_place(copy, strlen(copy), allowed);
    return copy;
}

bool pb_is_utf8(const char *text) {
    size_t size = strlen(text);
    for (size_t offset = 0, length; offset < size; offset += length) {
        const unsigned char *bytes = (const unsigned char *)text + offset;
        if (*bytes < 0x80)
            length = 1;
        else if (*bytes == 0xc2 && (bytes[1] & 0xe0) == 0x80) /* a C1 control character */
            length = 2;
        else
            length = get_printable_length(bytes, size - offset);
        if (!length)
            return false;
    }
    return true;
}

bool pb_parse_real(const char *text, double minimum, double maximum, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && *value >= minimum && *value <= maximum;
}

bool pb_parse_integer(const char *text, long minimum, long maximum, long *value) {
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *value >= minimum && *value <= maximum;
}
