/* Keeps the compiler caches of the CUDA driver and of GPU frameworks under one directory. */
#ifndef PB_WORKSPACE_COMPILER_CACHES_H
#define PB_WORKSPACE_COMPILER_CACHES_H

#include "harness/base/pool.h"

/* Appends to `environment` the changes that move every cache into `directory`, and that unset the
 * variables that would disable or bypass one. */
void pb_redirect_caches(pb_pool *pool, const char *directory, pb_entries *environment);
/* Leaves an empty subdirectory of `directory` for each cache, since PyTorch disables a cache whose
 * directory is missing. Fails if one cannot be created. */
[[nodiscard]] bool pb_empty_caches(const char *directory, pb_error *error);
/* Adds the digest of each cached file in `directory` to `files`, and sorts them. A name is
 * CACHE/KIND-HASH: KIND is "program" or "other", and HASH replaces the file's name, which may
 * contain a private path. Fails if a file cannot be read. */
[[nodiscard]] bool pb_list_caches(pb_pool *pool, const char *directory, pb_entries *files,
                                  pb_error *error);

#endif
