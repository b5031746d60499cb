#include "harness/archive/origin.h"

#include "harness/base/files.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"

#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr size_t KEY_BYTES = 32;

const char *pb_get_state_path(pb_pool *pool, const char *name, pb_error *error) {
    const char *directory =
        pb_pool_adopt(pool, pb_get_user_directory("XDG_STATE_HOME", ".local/state", error));
    if (!directory || !pb_make_directory(directory, error))
        return nullptr;
    if (chmod(directory, S_IRWXU) != 0) {
        pb_error_set(error, PB_FAILED, "cannot set the mode of %s: %m", directory);
        return nullptr;
    }
    return pb_join_path(pool, directory, name);
}

/* link() fails if another process has just created the key, in which case that key is kept. */
static void create_key(pb_pool *pool, const char *path) {
    unsigned char key[KEY_BYTES];
    pb_error ignored;
    arc4random_buf(key, sizeof key);
    const char *temporary = pb_pool_sprintf(pool, "%s.%08x", path, arc4random());
    if (pb_write_file(temporary, key, sizeof key, &ignored))
        (void)!link(temporary, path);
    unlink(temporary);
}

const char *pb_create_origin_tag(pb_pool *pool, const char *message) {
    pb_error ignored;
    const char *path = pb_get_state_path(pool, "origin-key", &ignored);
    if (path && !pb_path_exists(path))
        create_key(pool, path);
    PB_AUTO_BYTES key = {0};
    unsigned char code[EVP_MAX_MD_SIZE];
    unsigned code_size;
    if (!path || !pb_read_file(path, KEY_BYTES, &key, &ignored) || key.size != KEY_BYTES ||
        !HMAC(EVP_sha256(), key.data, KEY_BYTES, (const unsigned char *)message, strlen(message),
              code, &code_size))
        return nullptr;
    return pb_pool_strdup(pool, pb_compute_sha256(code, code_size).hex);
}

bool pb_is_own_origin_tag(const char *tag, const char *message) {
    PB_AUTO_POOL *pool = pb_pool_new();
    return pb_strings_equal(tag, pb_create_origin_tag(pool, message));
}
