#include "harness/base/pool.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Each allocation is a separate heap block, so that the sanitizers can check its bounds. */
struct pb_pool {
    void **allocations;
    size_t count, capacity;
};

pb_pool *pb_pool_new(void) {
    return pb_allocate_zeroed(1, sizeof(pb_pool));
}

void pb_pool_free(pb_pool **pool) {
    if (!*pool)
        return;
    for (size_t i = 0; i < (*pool)->count; i++)
        free((*pool)->allocations[i]);
    free((*pool)->allocations);
    free(*pool);
    *pool = nullptr;
}

void *pb_pool_adopt(pb_pool *pool, void *memory) {
    pool->allocations =
        pb_grow_array(pool->allocations, &pool->capacity, pool->count, sizeof(void *));
    return pool->allocations[pool->count++] = memory;
}

void *pb_pool_allocate(pb_pool *pool, size_t count, size_t size) {
    return pb_pool_adopt(pool, pb_allocate_zeroed(count, size));
}

char *pb_pool_strdup(pb_pool *pool, const char *text) {
    if (!text)
        return nullptr;
    size_t size = strlen(text) + 1;
    return memcpy(pb_pool_allocate(pool, size, 1), text, size);
}

char *pb_pool_sprintf(pb_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = pb_heap_vsprintf(format, arguments);
    va_end(arguments);
    return pb_pool_adopt(pool, text);
}

void pb_list_extend(pb_pool *pool, void *list, const void *items, size_t count, size_t size) {
    if (!count)
        return;
    pb_any_list header;
    memcpy(&header, list, sizeof header);
    if (header.count + count > header.capacity) {
        header.capacity = 2 * header.count + count;
        char *grown = pb_pool_allocate(pool, header.capacity, size);
        header.items = header.count ? memcpy(grown, header.items, header.count * size) : grown;
    }
    memcpy(header.items + header.count * size, items, count * size);
    header.count += count;
    memcpy(list, &header, sizeof header);
}

void *pb_list_push(pb_pool *pool, void *list, const void *item, size_t size) {
    pb_list_extend(pool, list, item, 1, size);
    pb_any_list header;
    memcpy(&header, list, sizeof header);
    return header.items + (header.count - 1) * size;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *pb_list_lookup(const void *items, size_t count, size_t size, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (compare_names((const char *)items + i * size, &name) == 0)
            return (char *)items + i * size;
    return nullptr;
}

void *pb_list_binary_search(const void *items, size_t count, size_t size, const char *name) {
    return count && name ? bsearch(&name, items, count, size, compare_names) : nullptr;
}

size_t pb_list_sort_unique(void *items, size_t count, size_t size) {
    if (!count)
        return 0;
    qsort(items, count, size, compare_names);
    char *last = items;
    for (size_t i = 1; i < count; i++)
        if (compare_names(last, (char *)items + i * size) != 0)
            memmove(last += size, (char *)items + i * size, size);
    return (size_t)(last - (char *)items) / size + 1;
}

const char *pb_get_entry_text(pb_entries entries, const char *name) {
    const pb_entry *entry = pb_lookup(entries, name);
    return entry ? entry->text : nullptr;
}

bool pb_string_lists_equal(pb_strings a, pb_strings b) {
    bool is_equal = a.count == b.count;
    for (size_t i = 0; is_equal && i < a.count; i++)
        is_equal = pb_strings_equal(a.items[i], b.items[i]);
    return is_equal;
}

bool pb_entries_equal(pb_entries a, pb_entries b) {
    bool is_equal = a.count == b.count;
    for (size_t i = 0; is_equal && i < a.count; i++)
        is_equal = pb_strings_equal(a.items[i].name, b.items[i].name) &&
                   pb_strings_equal(a.items[i].text, b.items[i].text);
    return is_equal;
}

char *pb_join_strings(pb_pool *pool, pb_strings strings, const char *separator) {
    size_t size = 1;
    PB_EACH (string, strings)
        size += strlen(*string) + strlen(separator);
    char *text = pb_pool_allocate(pool, size, 1);
    char *end = text;
    PB_EACH (string, strings)
        end = stpcpy(stpcpy(end, string == strings.items ? "" : separator), *string);
    return strings.count ? text : nullptr;
}

char *pb_join_entries(pb_pool *pool, pb_entries entries, const char *separator) {
    pb_strings parts = {0};
    PB_EACH (entry, entries)
        pb_push(pool, parts, pb_pool_sprintf(pool, "%s=%s", entry->name, entry->text));
    return pb_join_strings(pool, parts, separator);
}

pb_strings pb_split_string(pb_pool *pool, const char *text, const char *separators) {
    pb_strings parts = {0};
    for (char *rest = pb_pool_strdup(pool, text); rest;)
        pb_push(pool, parts, strsep(&rest, separators));
    return parts;
}

char *pb_join_truncated(pb_pool *pool, pb_strings strings, size_t max_count) {
    if (strings.count <= max_count)
        return pb_join_strings(pool, strings, ", ");
    return pb_pool_sprintf(pool, "%s and %zu more",
                           pb_join_strings(pool, (pb_strings){strings.items, max_count, 0}, ", "),
                           strings.count - max_count);
}
