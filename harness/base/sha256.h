/* SHA-256 digests as lower-case hexadecimal text. */
#ifndef PB_BASE_SHA256_H
#define PB_BASE_SHA256_H

#include "harness/base/error.h"

#include <openssl/types.h>
#include <stddef.h>

enum { PB_DIGEST_LENGTH = 64 };

typedef struct {
    char hex[PB_DIGEST_LENGTH + 1];
} pb_digest;

/* An incremental hash. A failure in libcrypto aborts the process. */
typedef EVP_MD_CTX pb_hasher;

pb_hasher *pb_hasher_start(void);
void pb_hasher_add(pb_hasher *hasher, const void *data, size_t size);
/* Returns the digest, and frees `hasher`. */
pb_digest pb_hasher_finish(pb_hasher *hasher);

pb_digest pb_compute_sha256(const void *data, size_t size);
/* Hashes the regular file at `path`. Fails if it is unreadable, or on an interrupt. */
[[nodiscard]] bool pb_compute_file_sha256(const char *path, pb_digest *digest, pb_error *error);
/* Fails with PB_FAILED unless the file at `path` is readable and has the digest `expected`. */
[[nodiscard]] bool pb_verify_file_sha256(const char *path, const char *expected, pb_error *error);

#endif
