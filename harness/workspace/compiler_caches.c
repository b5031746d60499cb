#include "harness/workspace/compiler_caches.h"

#include "harness/base/files.h"
#include "harness/base/paths.h"
#include "harness/base/sha256.h"
#include "harness/model/run.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>

static constexpr int NAME_HASH_DIGITS = 16;

#define BINARY_PATTERN "*.@(cubin|so)"

static const struct compiler_cache {
    const char *directory, *variable;
    const char *program_pattern; /* matches exactly one file of each compiled program */
} caches[] = {
    {"cuda", "CUDA_CACHE_PATH", "cuda/*/*"},
    {"cupy", "CUPY_CACHE_DIR", "*.cubin"},
    {"triton", "TRITON_CACHE_DIR", "*.cubin"},
    {"numba", "NUMBA_CACHE_DIR", "*.nbc"},
    {"inductor", "TORCHINDUCTOR_CACHE_DIR", BINARY_PATTERN},
    {"torch-extensions", "TORCH_EXTENSIONS_DIR", "*.so"},
    {"torch-kernels", "PYTORCH_KERNEL_CACHE_PATH", "*"},
    {"jax", "JAX_COMPILATION_CACHE_DIR", "*-cache"},
    {"warp", "WARP_CACHE_PATH", "*.@(cubin|ptx|o)"},
    {"taichi", "TI_OFFLINE_CACHE_FILE_PATH", "*.tic"},
    {"vllm", "VLLM_CACHE_ROOT", BINARY_PATTERN},
    {"flashinfer", "FLASHINFER_WORKSPACE_BASE", BINARY_PATTERN},
    {"cute", "CUTE_DSL_CACHE_DIR", "*.@(mlir|cubin)"},
    {"cuda-tile", "CUDA_TILE_CACHE_DIR", BINARY_PATTERN},
    {"tilelang", "TILELANG_CACHE_DIR", BINARY_PATTERN},
    {"deepgemm", "DG_JIT_CACHE_DIR", BINARY_PATTERN},
    {"quack", "QUACK_CACHE_DIR", "*.@(o|so|cubin)"},
    {"pycuda", "PYCUDA_CACHE_DIR", "*.cubin"},
    {"pocl", "POCL_CACHE_DIR", "*/program.bc"},
    {"mesa", "MESA_SHADER_CACHE_DIR", ""},
    {"miopen", "MIOPEN_CUSTOM_CACHE_DIR", ""},
    {"optix", "OPTIX_CACHE_PATH", ""},
    {"opengl", "__GL_SHADER_DISK_CACHE_PATH", ""},
    /* Inductor always writes its precompiled headers to TMPDIR. These files are not listed. */
    {"tmp", "TMPDIR", nullptr},
};

static const char *const bypass_variables[] = {"CUDA_CACHE_DISABLE",
                                               "CUDA_CACHE_MAXSIZE",
                                               "CUDA_FORCE_PTX_JIT",
                                               "CUPY_CACHE_IN_MEMORY",
                                               "JAX_ENABLE_COMPILATION_CACHE",
                                               "POCL_KERNEL_CACHE",
                                               "TI_OFFLINE_CACHE",
                                               "TORCHINDUCTOR_AUTOGRAD_CACHE",
                                               "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE",
                                               "TORCHINDUCTOR_AUTOTUNE_REMOTE_CACHE",
                                               "TORCHINDUCTOR_BUNDLED_AUTOTUNE_REMOTE_CACHE",
                                               "TORCHINDUCTOR_FORCE_DISABLE_CACHES",
                                               "TORCHINDUCTOR_FX_GRAPH_CACHE",
                                               "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE",
                                               "TORCH_COMPILE_FORCE_DISABLE_CACHES",
                                               "TRITON_ALWAYS_COMPILE",
                                               "TRITON_CACHE_MANAGER",
                                               "USE_PYTORCH_KERNEL_CACHE"};

void pb_redirect_caches(pb_pool *pool, const char *directory, pb_entries *environment) {
    for (const struct compiler_cache *cache = caches; cache < caches + PB_COUNT(caches); cache++)
        pb_push(pool, *environment,
                {cache->variable, pb_join_path(pool, directory, cache->directory)});
    for (size_t i = 0; i < PB_COUNT(bypass_variables); i++)
        pb_push(pool, *environment, {bypass_variables[i], nullptr});
    /* By default, JAX caches only programs that took at least a second to compile. */
    pb_push(pool, *environment, {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0"});
}

static bool is_empty_directory(const char *path) {
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    int entry_count = 0; /* includes "." and ".." */
    while (entry_count <= 2 && readdir(directory))
        entry_count++;
    return closedir(directory) == 0 && entry_count <= 2;
}

bool pb_empty_caches(const char *directory, pb_error *error) {
    for (const struct compiler_cache *cache = caches; cache < caches + PB_COUNT(caches); cache++) {
        PB_AUTO char *path = pb_heap_join_path(directory, cache->directory);
        if (is_empty_directory(path))
            continue;
        pb_remove_tree(path);
        if (!pb_make_directory(path, error))
            return false;
    }
    return true;
}

typedef struct {
    pb_pool *pool;
    const struct compiler_cache *cache;
    pb_entries *files;
} cache_listing;

static bool add_cache_file(void *context, const char *path, const char *name,
                           const struct stat *status, pb_error *error) {
    const cache_listing *listing = context;
    pb_digest digest;
    if (!S_ISREG(status->st_mode))
        return true;
    if (!pb_compute_file_sha256(path, &digest, error))
        return false;
    PB_AUTO char *relative_path = pb_heap_join_path(listing->cache->directory, name);
    bool is_program = fnmatch(listing->cache->program_pattern, relative_path, FNM_EXTMATCH) == 0;
    pb_push(listing->pool, *listing->files,
            {pb_pool_sprintf(listing->pool, "%s%s%.*s", listing->cache->directory,
                             is_program ? PB_CACHED_PROGRAM_PATTERN : "/other-", NAME_HASH_DIGITS,
                             pb_compute_sha256(relative_path, strlen(relative_path)).hex),
             pb_pool_strdup(listing->pool, digest.hex)});
    return true;
}

bool pb_list_caches(pb_pool *pool, const char *directory, pb_entries *files, pb_error *error) {
    for (const struct compiler_cache *cache = caches; cache < caches + PB_COUNT(caches); cache++) {
        PB_AUTO char *path = pb_heap_join_path(directory, cache->directory);
        if (cache->program_pattern && !is_empty_directory(path) && pb_is_directory(path) &&
            !pb_walk_directory(path, add_cache_file,
                               &(cache_listing){.pool = pool, .cache = cache, .files = files},
                               error))
            return false;
    }
    pb_sort_unique(*files);
    return true;
}
