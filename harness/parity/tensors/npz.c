/* NumPy's .npz: a zip file of .npy files. */
#include "harness/parity/tensors/formats.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    pb_pool *pool;
    struct archive *zip;
    int fd;
    int temporary_fd; /* holds the extracted members; -1 until the first compressed one */
    const char *temporary_directory;
    pb_tensor_file *file;
} npz_reader;

static bool fail_with_zip_error(const npz_reader *reader, pb_error *error) {
    const char *cause = archive_error_string(reader->zip);
    return pb_fail_invalid_input(error, "cannot read the .npz: %s",
                                 cause ? pb_sanitize_text(cause).text : "it is damaged");
}

/* Appends the current member to the temporary file, and sets `member` to its range there. */
static bool extract_member(npz_reader *reader, pb_file_range *member, pb_error *error) {
    if (reader->temporary_fd < 0) {
        char *name =
            pb_pool_sprintf(reader->pool, "%s/unpacked-XXXXXX", reader->temporary_directory);
        reader->temporary_fd = mkostemp(name, O_CLOEXEC);
        if (reader->temporary_fd < 0)
            return pb_fail(error, "cannot create a file in %s: %m", reader->temporary_directory);
        unlink(name);
        pb_push(reader->pool, reader->file->fds, reader->temporary_fd);
    }
    size_t start = (size_t)lseek(reader->temporary_fd, 0, SEEK_END);
    if (archive_read_data_into_fd(reader->zip, reader->temporary_fd) != ARCHIVE_OK)
        return fail_with_zip_error(reader, error);
    size_t end = (size_t)lseek(reader->temporary_fd, 0, SEEK_END);
    *member = (pb_file_range){.fd = reader->temporary_fd, .offset = start, .size = end - start};
    return true;
}

static bool read_member(npz_reader *reader, struct archive_entry *entry, pb_error *error) {
    const char *path = archive_entry_pathname(entry);
    if (pb_ends_with(path, ".pkl"))
        return pb_fail_invalid_input(error, PB_PICKLE_MESSAGE);
    if (!pb_ends_with(path, ".npy") || !pb_is_utf8(path))
        return pb_fail_invalid_input(error, "its member %s is not a .npy file",
                                     pb_sanitize_text(path).text);
    const char *name =
        pb_pool_sprintf(reader->pool, "%.*s", (int)(strlen(path) - strlen(".npy")), path);
    /* An uncompressed member is read in place. Its data follows the header that was just read. */
    pb_file_range member = {.fd = reader->fd,
                            .offset = (size_t)archive_filter_bytes(reader->zip, 0),
                            .size = (size_t)archive_entry_size(entry)};
    bool is_compressed = !strstr(archive_format_name(reader->zip), "(uncompressed)");
    if (is_compressed && !extract_member(reader, &member, error))
        return pb_add_error_context(error, "%s", pb_sanitize_text(name).text);
    if (!pb_read_npy(reader->pool, member, name, reader->file, error))
        return pb_add_error_context(error, "%s", pb_sanitize_text(name).text);
    return true;
}

static bool read_members(npz_reader *reader, pb_error *error) {
    for (struct archive_entry *entry;;) {
        int status = archive_read_next_header(reader->zip, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status < ARCHIVE_WARN || !archive_entry_pathname(entry))
            return fail_with_zip_error(reader, error);
        if (!read_member(reader, entry, error))
            return false;
    }
}

bool pb_read_npz(pb_pool *pool, int fd, const char *temporary_directory, pb_tensor_file *file,
                 pb_error *error) {
    npz_reader reader = {.pool = pool,
                         .zip = archive_read_new(),
                         .fd = fd,
                         .temporary_fd = -1,
                         .temporary_directory = temporary_directory,
                         .file = file};
    archive_read_support_format_zip_seekable(reader.zip);
    /* libarchive converts member names from UTF-8 to the thread's locale. */
    locale_t utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    locale_t previous_locale = uselocale(utf8_locale);
    bool ok = archive_read_open_fd(reader.zip, fd, 1 << 16) == ARCHIVE_OK
                  ? read_members(&reader, error)
                  : fail_with_zip_error(&reader, error);
    archive_read_free(reader.zip);
    uselocale(previous_locale);
    if (utf8_locale)
        freelocale(utf8_locale);
    return ok;
}
