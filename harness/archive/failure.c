#include "harness/archive/failure.h"

#include "harness/archive/placeholders.h"
#include "harness/archive/staging_archive.h"
#include "harness/base/files.h"
#include "harness/base/paths.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PB_STRUCT pb_failure
static const pb_type_descriptor failure_descriptor =
    PB_RECORD_OF(PB_REQUIRED("cause", cause, pb_as_string),
                 PB_OPTIONAL("interrupted", is_interrupted, pb_as_boolean),
                 PB_REQUIRED("after", previous_root_digest, pb_as_string));

void pb_save_failure(const char *directory, pb_failure failure) {
    PB_AUTO_POOL *pool = pb_pool_new();
    failure.cause =
        pb_insert_placeholders(pool, pb_pool_adopt(pool, pb_sanitize_copy(failure.cause, "\n")));
    json_auto_t *document = pb_encode(&failure_descriptor, &failure);
    const pb_entry files[] = {
        {PB_FAILURE_FILE, pb_pool_adopt(pool, pb_json_serialize(document))},
        {PB_INCOMPLETE_FILE,
         pb_pool_sprintf(pool, "This experiment did not finish, and supports no claim: %s\n",
                         failure.cause)}};
    pb_error ignored;
    for (size_t i = 0; i < PB_COUNT(files); i++)
        (void)pb_write_file_atomically(pb_join_path(pool, directory, files[i].name), files[i].text,
                                       strlen(files[i].text), &ignored);
}

void pb_remove_failure(const char *directory) {
    PB_AUTO_POOL *pool = pb_pool_new();
    unlink(pb_join_path(pool, directory, PB_INCOMPLETE_FILE));
    unlink(pb_join_path(pool, directory, PB_FAILURE_FILE));
}

bool pb_load_failure(pb_pool *pool, const char *directory, pb_failure *failure) {
    pb_error ignored;
    json_auto_t *document = pb_json_load(pb_join_path(pool, directory, PB_FAILURE_FILE), &ignored);
    return document &&
           pb_decode_or_fail(&failure_descriptor, document, failure, pool, "", &ignored);
}

const char *pb_find_failure(pb_pool *pool, const char *target, pb_failure *failure) {
    if (pb_load_failure(pool, target, failure))
        return target;
    const char *real_path = pb_pool_adopt(pool, realpath(target, nullptr));
    const char *path =
        real_path ? real_path : pb_resolve_path(pool, "/", pb_get_absolute_path(pool, target));
    const char *directory = pb_pool_adopt(pool, pb_get_parent_directory(path));
    const char *prefix =
        pb_pool_sprintf(pool, "%s." PB_INCOMPLETE_SUFFIX "-", pb_get_file_name(path));
    pb_strings names = pb_list_directory(pool, directory);
    const char *root_digest = nullptr;
    const char *latest = nullptr;
    PB_EACH (name, names) {
        pb_failure candidate;
        if (!pb_starts_with(*name, prefix) ||
            !pb_load_failure(pool, pb_join_path(pool, directory, *name), &candidate))
            continue;
        /* Computed on demand, because it reads the whole of a packed archive. */
        if (!root_digest)
            root_digest = pb_pool_strdup(pool, pb_read_root_digest(path).hex);
        if (pb_strings_equal(candidate.previous_root_digest, root_digest)) {
            latest = pb_join_path(pool, directory, *name);
            *failure = candidate;
        }
    }
    return latest;
}
