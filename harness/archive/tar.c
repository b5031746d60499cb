#include "harness/archive/tar.h"

#include "harness/base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

struct pb_tar_reader {
    struct archive *stream;
    bool is_executable; /* the mode of the visited file */
};

struct pb_tar_writer {
    struct archive *stream;
    const char *prefix, *destination;
};

static bool fail_with_stream_error(struct archive *stream, const char *action, pb_error *error) {
    const char *cause = archive_error_string(stream);
    return pb_fail(error, "cannot %s the .tar.gz or .zip: %s", action,
                   cause ? cause : "it is damaged");
}

static bool write_entry(const pb_tar_writer *writer, const char *name, const pb_bytes *bytes,
                        bool is_executable, pb_error *error) {
    PB_AUTO char *full_name = pb_heap_sprintf("%s%s", writer->prefix, name);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, full_name);
    archive_entry_set_mode(entry, AE_IFREG | (is_executable ? 0755 : 0644));
    archive_entry_set_size(entry, (la_int64_t)bytes->size);
    bool ok =
        archive_write_header(writer->stream, entry) == ARCHIVE_OK &&
        archive_write_data(writer->stream, bytes->data, bytes->size) == (la_ssize_t)bytes->size;
    archive_entry_free(entry);
    return ok || fail_with_stream_error(writer->stream, "write", error);
}

static bool pack_file(void *writer, const char *path, const char *name, const struct stat *status,
                      pb_error *error) {
    PB_AUTO_BYTES bytes = {0};
    return pb_read_file(path, PB_MAX_ARCHIVE_BYTES, &bytes, error) &&
           write_entry(writer, name, &bytes, status->st_mode & S_IXUSR, error);
}

/* Call close_writer afterwards, even on failure. */
static bool open_writer(pb_tar_writer *writer, pb_error *error) {
    writer->stream = archive_write_new();
    bool ok = archive_write_set_format_gnutar(writer->stream) == ARCHIVE_OK &&
              archive_write_add_filter_gzip(writer->stream) == ARCHIVE_OK &&
              archive_write_set_options(writer->stream, "gzip:!timestamp") == ARCHIVE_OK &&
              archive_write_open_filename(writer->stream, writer->destination) == ARCHIVE_OK;
    return ok || fail_with_stream_error(writer->stream, "write", error);
}

/* `ok` is the result so far. Any error gets the destination as its context. */
static bool close_writer(pb_tar_writer *writer, bool ok, pb_error *error) {
    if (ok && archive_write_close(writer->stream) != ARCHIVE_OK)
        ok = fail_with_stream_error(writer->stream, "write", error);
    archive_write_free(writer->stream);
    return ok || pb_add_error_context(error, "%s", writer->destination);
}

bool pb_tar_pack(const char *directory, const char *prefix, const char *destination,
                 pb_error *error) {
    pb_tar_writer writer = {.prefix = prefix, .destination = destination};
    bool ok =
        open_writer(&writer, error) && pb_walk_directory(directory, pack_file, &writer, error);
    return close_writer(&writer, ok, error);
}

bool pb_tar_pack_files(const char *directory, pb_entries files, const char *destination,
                       pb_error *error) {
    pb_tar_writer writer = {.prefix = "", .destination = destination};
    bool ok = open_writer(&writer, error);
    PB_EACH (file, files) {
        PB_AUTO char *path = pb_heap_join_path(directory, file->name);
        struct stat status = {0};
        stat(path, &status);
        ok = ok && pack_file(&writer, path, file->name, &status, error);
    }
    return close_writer(&writer, ok, error);
}

bool pb_tar_write(const char *prefix, const char *destination, pb_tar_callback *write_entries,
                  void *context, pb_error *error) {
    pb_tar_writer writer = {.prefix = prefix, .destination = destination};
    if (!open_writer(&writer, error))
        return close_writer(&writer, false, error);
    if (write_entries(context, &writer, error))
        return close_writer(&writer, true, error);
    archive_write_free(writer.stream);
    return false;
}

bool pb_tar_add(pb_tar_writer *writer, const char *name, const pb_bytes *bytes, pb_error *error) {
    return write_entry(writer, name, bytes, false, error) ||
           pb_add_error_context(error, "%s", writer->destination);
}

static bool visit_entries(struct archive *stream, pb_tar_visitor *visit, void *context,
                          pb_error *error) {
    la_int64_t remaining_bytes = PB_MAX_ARCHIVE_BYTES;
    for (int count = 0; count <= PB_MAX_ARCHIVE_FILES; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(stream, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        /* ARCHIVE_WARN means that the locale cannot encode the name. Its raw bytes are valid. */
        if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || !archive_entry_pathname(entry))
            return fail_with_stream_error(stream, "read", error);
        const char *name = archive_entry_pathname(entry);
        la_int64_t size = archive_entry_size(entry);
        if (size < 0 || size > remaining_bytes)
            return pb_fail(error, "it unpacks to over %d bytes, at the entry %s",
                           PB_MAX_ARCHIVE_BYTES, name);
        remaining_bytes -= size;
        if (pb_path_may_escape(name))
            return pb_fail(error, "%s would unpack outside the archive's directory", name);
        if (archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
            return pb_fail(error, "%s is not a regular file", name);
        pb_tar_reader reader = {stream, .is_executable = archive_entry_mode(entry) & S_IXUSR};
        if (!visit(context, name, (size_t)size, &reader, error))
            return false;
    }
    return pb_fail(error, "it has over %d entries", PB_MAX_ARCHIVE_FILES);
}

bool pb_tar_visit(const pb_bytes *packed, pb_tar_visitor *visit, void *context, pb_error *error) {
    struct archive *stream = archive_read_new();
    archive_read_support_filter_gzip(stream);
    archive_read_support_format_tar(stream);
    archive_read_support_format_zip_seekable(stream);
    bool ok = archive_read_open_memory(stream, packed->data, packed->size) == ARCHIVE_OK
                  ? visit_entries(stream, visit, context, error)
                  : fail_with_stream_error(stream, "read", error);
    archive_read_free(stream);
    return ok;
}

bool pb_tar_read(pb_tar_reader *reader, void *data, size_t size, pb_error *error) {
    return archive_read_data(reader->stream, data, size) == (la_ssize_t)size ||
           fail_with_stream_error(reader->stream, "read", error);
}

static bool unpack_file(void *directory, const char *name, size_t size, pb_tar_reader *reader,
                        pb_error *error) {
    PB_AUTO char *path = pb_heap_join_path(directory, name);
    PB_AUTO void *data = malloc(size + 1);
    if (!data)
        return pb_fail(error, "not enough memory to unpack %s (%zu bytes)", name, size);
    return pb_tar_read(reader, data, size, error) && pb_write_file(path, data, size, error) &&
           pb_set_executable(path, reader->is_executable, error);
}

bool pb_tar_unpack(const pb_bytes *packed, const char *directory, pb_error *error) {
    return pb_tar_visit(packed, unpack_file, (void *)directory, error);
}
