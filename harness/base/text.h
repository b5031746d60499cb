/* Strings and small heap allocations. Running out of memory here aborts the process. For memory
 * whose size depends on the input, use buffer.h, which reports an error instead. */
#ifndef PB_BASE_TEXT_H
#define PB_BASE_TEXT_H

#include "harness/base/error.h"

#include <stdarg.h>
#include <stddef.h>

/* Frees a pointer variable when it leaves scope. */
#define PB_AUTO __attribute__((cleanup(pb_free_variable)))
void pb_free_variable(void *variable);

/* calloc and reallocarray, except that they never return nullptr. The caller frees the result. */
void *pb_allocate_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *pb_resize_array(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* Grows `memory`, an array of `*capacity` items of `size` bytes, to at least `count` items.
 * Zeroes the new items, updates `*capacity`, and returns the array, which may have moved. */
void *pb_extend_array(void *memory, size_t *capacity, size_t count, size_t size);
/* Makes index `count` valid by calling pb_extend_array, doubling the capacity when it is full. */
void *pb_grow_array(void *memory, size_t *capacity, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* These return a formatted string that the caller frees. */
char *pb_heap_sprintf(const char *format, ...) PB_PRINTF(1) __attribute__((returns_nonnull));
char *pb_heap_vsprintf(const char *format, va_list arguments) __attribute__((returns_nonnull));
/* Appends a formatted string to the heap string `*text`, which may be nullptr and may move. */
void pb_append_format(char **text, const char *format, ...) PB_PRINTF(2);

/* Returns false if either string is nullptr, even if both are. */
bool pb_strings_equal(const char *a, const char *b);
bool pb_starts_with(const char *text, const char *prefix);
bool pb_ends_with(const char *text, const char *suffix);
bool pb_is_utf8(const char *text);
/* Returns `text` after its UTF-8 byte order mark, if any. Editors on Windows write one. */
const char *pb_skip_byte_order_mark(const char *text);

/* Replaces each control character and invalid UTF-8 byte with '?', so that untrusted text cannot
 * send escape sequences to a terminal. The characters in `allowed` are not replaced. */
void pb_sanitize_in_place(char *text, size_t size, const char *allowed);
typedef struct {
    char text[1024];
} pb_sanitized_text;
/* Returns a sanitized, truncated copy of `text` by value, for use as a format argument. */
pb_sanitized_text pb_sanitize_text(const char *text);
/* Returns a sanitized copy of all of `text`, which the caller frees. */
char *pb_sanitize_copy(const char *text, const char *allowed);

/* These return true if all of `text` is a number from `minimum` to `maximum`, inclusive. They
 * overwrite `*value` even on failure. */
bool pb_parse_integer(const char *text, long minimum, long maximum, long *value);
bool pb_parse_real(const char *text, double minimum, double maximum, double *value);

#endif
