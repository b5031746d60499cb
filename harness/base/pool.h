/* Memory pools, and the dynamic arrays ("lists") that are allocated in them. A pool frees all
 * its allocations at once, so the structs in one pool can share pointers without tracking
 * ownership. Running out of memory aborts the process. A pool is not thread-safe. */
#ifndef PB_BASE_POOL_H
#define PB_BASE_POOL_H

#include "harness/base/text.h"

typedef struct pb_pool pb_pool;

pb_pool *pb_pool_new(void);
/* Frees `*pool` with all its allocations, and sets it to nullptr. Accepts a null `*pool`. */
void pb_pool_free(pb_pool **pool);
/* Declares a pool that is freed at the end of its scope: PB_AUTO_POOL *pool = pb_pool_new(); */
#define PB_AUTO_POOL __attribute__((cleanup(pb_pool_free))) pb_pool

/* Returns `count` zeroed items of `size` bytes. */
void *pb_pool_allocate(pb_pool *pool, size_t count, size_t size) __attribute__((returns_nonnull));
/* Transfers ownership of `memory`, which is from malloc or is nullptr, to `pool`. Returns
 * `memory`. */
void *pb_pool_adopt(pb_pool *pool, void *memory);
/* Returns a copy of `text`, or nullptr if `text` is nullptr. */
char *pb_pool_strdup(pb_pool *pool, const char *text);
char *pb_pool_sprintf(pb_pool *pool, const char *format, ...) PB_PRINTF(2)
    __attribute__((returns_nonnull));

/* A list of `type`. Initialize with zeros. Appending may move the items, which invalidates
 * pointers to them. Assigning a list shares its items, so append to only one of the copies. */
#define PB_LIST(type)                                                                              \
    struct {                                                                                       \
        typeof(type) *items;                                                                       \
        size_t count, capacity;                                                                    \
    }
#define PB_ITEM(list) typeof(*(list).items)
/* Loops over `list`, with `item` as a pointer to each element. */
#define PB_EACH(item, list)                                                                        \
    for (PB_ITEM(list) * (item) = (list).items; (item) && (item) < (list).items + (list).count;    \
         (item)++)
/* Appends one item, given as a value or a braced initializer, and returns its address. */
#define pb_push(pool, list, ...)                                                                   \
    ((PB_ITEM(list) *)pb_list_push(pool, &(list), (PB_ITEM(list)[]){__VA_ARGS__},                  \
                                   sizeof(PB_ITEM(list))))
/* Appends the items of `source`. The conditional makes the compiler check that the types match. */
#define pb_extend(pool, list, source)                                                              \
    pb_list_extend(pool, &(list), 1 ? (source).items : (list).items, (source).count,               \
                   sizeof(PB_ITEM(list)))

/* The next three macros take a list of strings, or of structs whose first member is a name.
 *
 * pb_lookup searches linearly, and pb_binary_search requires a sorted list. Both return a
 * pointer to the item, or nullptr if `name` is absent or nullptr. */
#define pb_lookup(list, name)                                                                      \
    ((PB_ITEM(list) *)pb_list_lookup((list).items, (list).count, sizeof(PB_ITEM(list)), name))
#define pb_binary_search(list, name)                                                               \
    ((PB_ITEM(list) *)pb_list_binary_search((list).items, (list).count, sizeof(PB_ITEM(list)),     \
                                            name))
/* Sorts by name, and keeps one item of each name. */
#define pb_sort_unique(list)                                                                       \
    ((list).count = pb_list_sort_unique((list).items, (list).count, sizeof(PB_ITEM(list))))

/* The implementations of the macros above. `size` is the size of one item in bytes. */
void *pb_list_push(pb_pool *pool, void *list, const void *item, size_t size)
    __attribute__((returns_nonnull));
void pb_list_extend(pb_pool *pool, void *list, const void *items, size_t count, size_t size);
void *pb_list_lookup(const void *items, size_t count, size_t size, const char *name);
void *pb_list_binary_search(const void *items, size_t count, size_t size, const char *name);
size_t pb_list_sort_unique(void *items, size_t count, size_t size);

/* A type-erased list. Convert to and from it with memcpy, to respect strict aliasing. */
typedef PB_LIST(char) pb_any_list;

typedef PB_LIST(const char *) pb_strings;
typedef struct {
    const char *name, *text;
} pb_entry;
typedef PB_LIST(pb_entry) pb_entries;

/* A pb_strings literal, which is valid until the end of the enclosing block. */
#define PB_STRINGS(...)                                                                            \
    ((pb_strings){(const char *[]){__VA_ARGS__}, PB_COUNT(((const char *[]){__VA_ARGS__})), 0})

/* Returns the text of the entry `name`, or nullptr if there is none. */
const char *pb_get_entry_text(pb_entries entries, const char *name);
/* These two compare item by item, so order matters. */
bool pb_string_lists_equal(pb_strings a, pb_strings b);
bool pb_entries_equal(pb_entries a, pb_entries b);
/* Joins `strings` with `separator`. Returns nullptr for an empty list. */
char *pb_join_strings(pb_pool *pool, pb_strings strings, const char *separator);
/* Joins `entries`, each formatted as NAME=TEXT. Returns nullptr for an empty list. */
char *pb_join_entries(pb_pool *pool, pb_entries entries, const char *separator);
/* Joins at most `max_count` strings with commas, and appends the count of the rest. */
char *pb_join_truncated(pb_pool *pool, pb_strings strings, size_t max_count);
/* Splits a copy of `text` at each character of `separators`, and keeps empty fields. The list is
 * empty if `text` is nullptr. */
pb_strings pb_split_string(pb_pool *pool, const char *text, const char *separators);

#endif
