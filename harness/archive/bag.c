#include "harness/archive/bag.h"

#include "harness/archive/tar.h"
#include "harness/base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* BagIt's optional tag files. The root digest does not cover them, and the audit ignores them. */
#define OPTIONAL_TAG_FILES "@(bag-info|?(tag)manifest-+([a-z0-9])).txt"

typedef struct {
    pb_bytes bytes;
    pb_digest digest;
    bool is_accessed;
} bag_file;

struct pb_bag {
    json_t *index_by_name;  /* indices into `files` */
    json_t *name_by_digest; /* names with a leading slash */
    bag_file *files;
    size_t count, capacity, total_bytes;
    const char *base_directory; /* see pb_bag_set_base_directory */
};

static bag_file *find_file(const pb_bag *bag, const char *name) {
    bool is_nested = bag->base_directory && pb_starts_with(name, "data/");
    PB_AUTO char *nested_name =
        is_nested ? pb_heap_sprintf("%s/%s", bag->base_directory, name) : nullptr;
    if (bag->base_directory && *name == '/')
        name++;
    const json_t *index = json_object_get(bag->index_by_name, is_nested ? nested_name : name);
    return index ? &bag->files[json_integer_value(index)] : nullptr;
}

/* Takes ownership of `bytes`, even on failure. */
static bool add_file(pb_bag *bag, const char *name, pb_bytes bytes, pb_error *error) {
    bool is_duplicate = find_file(bag, name) != nullptr;
    bag->files = pb_grow_array(bag->files, &bag->capacity, bag->count, sizeof(bag_file));
    bag->files[bag->count] = (bag_file){bytes, .digest = pb_compute_sha256(bytes.data, bytes.size)};
    json_object_set_new_nocheck(bag->index_by_name, name, json_integer((json_int_t)bag->count++));
    bag->total_bytes += bytes.size;
    if (is_duplicate)
        return pb_fail(error, "%s is in the archive twice", name);
    return bag->count <= PB_MAX_ARCHIVE_FILES ||
           pb_fail(error, "the archive has over %d files", PB_MAX_ARCHIVE_FILES);
}

static bool add_disk_file(void *context, const char *path, const char *name,
                          const struct stat *status, pb_error *error) {
    pb_bag *bag = context;
    pb_bytes bytes;
    if (!S_ISREG(status->st_mode))
        return pb_fail(error, "%s is not a regular file", name);
    return pb_read_file(path, PB_MAX_ARCHIVE_BYTES - bag->total_bytes, &bytes, error) &&
           add_file(bag, name, bytes, error);
}

static bool add_tar_entry(void *bag, const char *name, size_t size, pb_tar_reader *reader,
                          pb_error *error) {
    while (pb_starts_with(name, "./"))
        name += 2;
    pb_bytes bytes = {malloc(size + 1), size};
    if (!bytes.data)
        return pb_fail(error, "not enough memory to read %s (%zu bytes)", name, size);
    bytes.data[size] = '\0';
    if (pb_tar_read(reader, bytes.data, size, error))
        return add_file(bag, name, bytes, error);
    pb_bytes_free(&bytes);
    return false;
}

static pb_bag *create_bag(void) {
    pb_bag *bag = pb_allocate_zeroed(1, sizeof *bag);
    bag->index_by_name = json_object();
    bag->name_by_digest = json_object();
    return bag;
}

/* Returns true for the files that macOS adds to a directory when it displays or packs it. */
static bool is_macos_metadata(const char *name) {
    return pb_starts_with(name, "__MACOSX/") || pb_strings_equal(basename(name), ".DS_Store") ||
           pb_starts_with(basename(name), "._");
}

/* Returns the shortest name that ends in `suffix`, or nullptr, and adds the matches to `*count`. */
static const char *find_shortest_name(const pb_bag *bag, const char *suffix, size_t *count) {
    const char *shortest = nullptr;
    const char *name;
    json_t *index;
    json_object_foreach (bag->index_by_name, name, index) {
        if (!pb_ends_with(name, suffix) || is_macos_metadata(name))
            continue;
        ++*count;
        if (!shortest || strlen(name) < strlen(shortest))
            shortest = name;
    }
    return shortest;
}

/* Makes every name relative to the bag's root, which a packing tool may have put at any depth. */
static bool strip_root_prefix(pb_bag *bag, pb_error *error) {
    const char *protocol = find_shortest_name(bag, PB_PROTOCOL_FILE, &(size_t){0});
    size_t prefix_length = protocol ? strlen(protocol) - strlen(PB_PROTOCOL_FILE) : 0;
    json_auto_t *stripped = json_object();
    const char *name;
    json_t *index;
    json_object_foreach (bag->index_by_name, name, index) {
        if (is_macos_metadata(name))
            continue;
        if (prefix_length && strncmp(name, protocol, prefix_length) != 0)
            return pb_fail(error, "%s is outside the archive's top directory %.*s", name,
                           (int)prefix_length, protocol);
        json_object_set_nocheck(stripped, name + prefix_length, index);
        PB_AUTO char *absolute_name = pb_heap_sprintf("/%s", name + prefix_length);
        json_object_set_new(bag->name_by_digest, bag->files[json_integer_value(index)].digest.hex,
                            json_string_nocheck(absolute_name));
    }
    json_decref(bag->index_by_name);
    bag->index_by_name = json_incref(stripped);
    return true;
}

/* If `packed` has no protocol and exactly one gzip file, replaces `*bag` with its contents. */
static bool unpack_bag(pb_bag **bag, const pb_bytes *packed, pb_error *error) {
    if (!pb_tar_visit(packed, add_tar_entry, *bag, error))
        return false;
    size_t count = 0;
    const char *inner_name = find_shortest_name(*bag, "gz", &count);
    if (count != 1 || find_shortest_name(*bag, PB_PROTOCOL_FILE, &count))
        return true;
    pb_bag *outer = *bag;
    *bag = create_bag();
    bool ok = pb_tar_visit(&find_file(outer, inner_name)->bytes, add_tar_entry, *bag, error);
    pb_bag_free(outer);
    return ok;
}

pb_bag *pb_bag_read(const char *path, pb_error *error) {
    pb_bag *bag = create_bag();
    PB_AUTO_BYTES packed = {0};
    bool ok = false;
    if (pb_is_directory(path))
        ok = pb_walk_directory(path, add_disk_file, bag, error);
    else if (pb_read_file(path, PB_MAX_ARCHIVE_BYTES, &packed, error))
        ok = unpack_bag(&bag, &packed, error) || pb_add_error_context(error, "%s", path);
    if (ok && strip_root_prefix(bag, error))
        return bag;
    pb_bag_free(bag);
    return nullptr;
}

void pb_bag_free(pb_bag *bag) {
    if (!bag)
        return;
    for (size_t i = 0; i < bag->count; i++)
        pb_bytes_free(&bag->files[i].bytes);
    json_decref(bag->index_by_name);
    json_decref(bag->name_by_digest);
    free(bag->files);
    free(bag);
}

const pb_bytes *pb_bag_get_file(pb_bag *bag, const char *name) {
    bag_file *file = find_file(bag, name);
    if (!file)
        return nullptr;
    file->is_accessed = true;
    return &file->bytes;
}

void pb_bag_set_base_directory(pb_bag *bag, const char *directory) {
    bag->base_directory = directory;
}

/* With a base directory, the name keeps its leading slash so that it resolves from the root. */
const char *pb_bag_find_name(const pb_bag *bag, const char *digest) {
    const char *name = json_string_value(json_object_get(bag->name_by_digest, digest));
    return name && !bag->base_directory ? name + 1 : name;
}

const char *pb_bag_get_digest(const pb_bag *bag, const char *name) {
    const bag_file *file = find_file(bag, name);
    return file ? file->digest.hex : "";
}

static void check_manifest_line(const pb_bag *bag, char *line, json_t *listed,
                                pb_diagnostics *diagnostics) {
    const char *digest = strsep(&line, " ");
    const char *name = line ? line + strspn(line, " ") : "";
    if (!pb_starts_with(name, "data/") || json_object_get(listed, name))
        pb_add_diagnostic(diagnostics, PB_BAG_MANIFEST " has a malformed or duplicate line: %s %s",
                          digest, name);
    else if (!find_file(bag, name))
        pb_add_diagnostic(diagnostics, "%s is missing", name);
    else if (!pb_strings_equal(pb_bag_get_digest(bag, name), digest))
        pb_add_diagnostic(diagnostics,
                          "%s does not have the hash that " PB_BAG_MANIFEST
                          " lists: it has %s, expected %s",
                          name, pb_bag_get_digest(bag, name), digest);
    json_object_set_new_nocheck(listed, name, json_true());
}

void pb_bag_check_integrity(pb_bag *bag, pb_diagnostics *diagnostics) {
    const pb_bytes *declaration = pb_bag_get_file(bag, PB_BAG_DECLARATION);
    if (!declaration || declaration->size != strlen(PB_BAG_DECLARATION_TEXT) ||
        !pb_strings_equal(declaration->data, PB_BAG_DECLARATION_TEXT))
        pb_add_diagnostic(diagnostics, "bagit.txt is missing, or is not a BagIt 1.0 declaration");
    const pb_bytes *manifest = pb_bag_get_file(bag, PB_BAG_MANIFEST);
    if (!manifest || strlen(manifest->data) != manifest->size) {
        pb_add_diagnostic(diagnostics, PB_BAG_MANIFEST " is missing, or contains a NUL byte");
        return;
    }
    json_auto_t *listed = json_object();
    PB_AUTO char *text = pb_heap_sprintf("%s", manifest->data);
    for (char *rest = text; rest && *rest;)
        check_manifest_line(bag, strsep(&rest, "\n"), listed, diagnostics);
    const char *name;
    json_t *index;
    json_object_foreach (bag->index_by_name, name, index)
        if (pb_starts_with(name, "data/") && !json_object_get(listed, name))
            pb_add_diagnostic(diagnostics, "%s is not listed in " PB_BAG_MANIFEST, name);
}

bool pb_bag_copy_accessed_files(const pb_bag *bag, const char *directory, size_t *weight,
                                pb_error *error) {
    const char *name;
    json_t *index;
    json_object_foreach (bag->index_by_name, name, index) {
        const bag_file *file = find_file(bag, name);
        PB_AUTO char *path = pb_heap_join_path(directory, name);
        if (!file->is_accessed || !pb_starts_with(name, "data/"))
            continue;
        *weight += pb_get_file_weight(file->bytes.size);
        if (!pb_write_file(path, file->bytes.data, file->bytes.size, error))
            return false;
    }
    return true;
}

void pb_bag_check_extra_files(const pb_bag *bag, pb_diagnostics *diagnostics) {
    *diagnostics->subject = '\0';
    const char *name;
    json_t *index;
    json_object_foreach (bag->index_by_name, name, index)
        if (!find_file(bag, name)->is_accessed &&
            fnmatch(OPTIONAL_TAG_FILES, name, FNM_EXTMATCH) != 0)
            pb_add_diagnostic(diagnostics, "%s is an extra file: the protocol does not require it",
                              name);
}
