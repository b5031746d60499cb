#include "harness/archive/bag_writer.h"

#include "harness/archive/bag.h"
#include "harness/archive/tar.h"
#include "harness/base/text.h"

struct pb_bag_writer {
    pb_payload_callback *write_payload;
    void *context;
    pb_tar_writer *tar;
    FILE *manifest; /* a memory stream with one line for each file so far */
};

static const pb_bytes declaration = {PB_BAG_DECLARATION_TEXT, sizeof PB_BAG_DECLARATION_TEXT - 1};

static bool write_manifest_line(void *manifest, const char *path, const char *name,
                                const struct stat *, pb_error *error) {
    pb_digest digest;
    if (!pb_compute_file_sha256(path, &digest, error))
        return false;
    fprintf(manifest, "%s  data/%s\n", digest.hex, name);
    return true;
}

bool pb_bag_write_tag_files(const char *directory, pb_error *error) {
    PB_AUTO char *payload = pb_heap_sprintf("%s/data", directory);
    PB_AUTO char *declaration_path = pb_heap_sprintf("%s/" PB_BAG_DECLARATION, directory);
    PB_AUTO char *manifest_path = pb_heap_sprintf("%s/" PB_BAG_MANIFEST, directory);
    PB_AUTO_BYTES text = {0};
    FILE *manifest = open_memstream(&text.data, &text.size);
    bool ok = pb_walk_directory(payload, write_manifest_line, manifest, error);
    fclose(manifest);
    return ok && pb_write_file(declaration_path, declaration.data, declaration.size, error) &&
           pb_write_file(manifest_path, text.data, text.size, error);
}

bool pb_bag_add_file(pb_bag_writer *writer, const char *name, const pb_bytes *bytes,
                     pb_error *error) {
    fprintf(writer->manifest, "%s  %s\n", pb_compute_sha256(bytes->data, bytes->size).hex, name);
    return pb_tar_add(writer->tar, name, bytes, error);
}

static bool write_bag_entries(void *context, pb_tar_writer *tar, pb_error *error) {
    pb_bag_writer *writer = context;
    PB_AUTO_BYTES text = {0};
    writer->tar = tar;
    writer->manifest = open_memstream(&text.data, &text.size);
    bool ok = writer->write_payload(writer->context, writer, error);
    fclose(writer->manifest);
    return ok && pb_tar_add(tar, PB_BAG_DECLARATION, &declaration, error) &&
           pb_tar_add(tar, PB_BAG_MANIFEST, &text, error);
}

bool pb_bag_pack(const char *prefix, const char *destination, pb_payload_callback *write_payload,
                 void *context, pb_error *error) {
    pb_bag_writer writer = {.write_payload = write_payload, .context = context};
    return pb_tar_write(prefix, destination, write_bag_entries, &writer, error);
}
