#include "harness/archive/source_archive.h"

#include "harness/archive/tar.h"
#include "harness/base/sha256.h"
#include "harness/parity/parity.h"

static bool hash_entry(void *digests, const char *name, size_t size, pb_tar_reader *reader,
                       pb_error *error) {
    if (json_object_get(digests, name))
        return pb_fail(error, "%s is in the source archive twice", name);
    pb_hasher *hasher = pb_hasher_start();
    char buffer[1 << 16];
    bool ok = true;
    for (size_t chunk_size; ok && size; size -= chunk_size) {
        chunk_size = size < sizeof buffer ? size : sizeof buffer;
        ok = pb_tar_read(reader, buffer, chunk_size, error);
        pb_hasher_add(hasher, buffer, ok ? chunk_size : 0);
    }
    json_object_set_new_nocheck(digests, name, json_string(pb_hasher_finish(hasher).hex));
    return ok;
}

void pb_check_source_archive(const pb_bytes *source_archive, pb_entries sources,
                             pb_diagnostics *diagnostics) {
    json_auto_t *digests = json_object();
    json_auto_t *expected = pb_encode(&pb_as_digests, &sources);
    pb_error error;
    if (pb_tar_visit(source_archive, hash_entry, digests, &error))
        pb_compare_json(
            (pb_diff_options){"source", "the source archive", "the build digests", nullptr},
            digests, expected, diagnostics);
    else
        pb_add_diagnostic(diagnostics, "%s", error.text);
}
