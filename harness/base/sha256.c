#include "harness/base/sha256.h"

#include "harness/base/files.h"
#include "harness/base/interrupt.h"
#include "harness/base/text.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void abort_on_failure(bool succeeded) {
    if (!succeeded) {
        fputs("fatal: libcrypto cannot compute SHA-256\n", stderr);
        abort();
    }
}

pb_hasher *pb_hasher_start(void) {
    pb_hasher *hasher = EVP_MD_CTX_new();
    abort_on_failure(hasher && EVP_DigestInit_ex(hasher, EVP_sha256(), nullptr));
    return hasher;
}

void pb_hasher_add(pb_hasher *hasher, const void *data, size_t size) {
    abort_on_failure(EVP_DigestUpdate(hasher, data, size));
}

pb_digest pb_hasher_finish(pb_hasher *hasher) {
    static const char digits[] = "0123456789abcdef";
    unsigned char raw[EVP_MAX_MD_SIZE];
    abort_on_failure(EVP_DigestFinal_ex(hasher, raw, nullptr));
    EVP_MD_CTX_free(hasher);
    pb_digest digest = {{0}};
    for (size_t i = 0; i < PB_DIGEST_LENGTH; i++)
        digest.hex[i] = digits[i % 2 ? raw[i / 2] & 15 : raw[i / 2] >> 4];
    return digest;
}

pb_digest pb_compute_sha256(const void *data, size_t size) {
    pb_hasher *hasher = pb_hasher_start();
    pb_hasher_add(hasher, data, size);
    return pb_hasher_finish(hasher);
}

bool pb_compute_file_sha256(const char *path, pb_digest *digest, pb_error *error) {
    size_t size;
    int file = pb_open_file(path, &size, error);
    if (file < 0)
        return false;
    pb_hasher *hasher = pb_hasher_start();
    char block[1 << 16];
    ssize_t read_count;
    while ((read_count = read(file, block, sizeof block)) > 0 && pb_check_not_interrupted(error))
        pb_hasher_add(hasher, block, (size_t)read_count);
    bool ok = read_count == 0 ||
              (read_count < 0 && pb_fail_invalid_input(error, "cannot read %s: %m", path));
    close(file);
    *digest = pb_hasher_finish(hasher);
    return ok;
}

bool pb_verify_file_sha256(const char *path, const char *expected, pb_error *error) {
    pb_digest digest;
    if (!pb_compute_file_sha256(path, &digest, error)) {
        error->status = PB_FAILED;
        return false;
    }
    return pb_strings_equal(digest.hex, expected) ||
           pb_fail(error, "%s has changed since its digest was recorded", path);
}
