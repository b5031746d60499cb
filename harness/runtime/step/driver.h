/* The subset of cuda.h and of CUPTI's headers that the step library needs, so that it builds
 * without a toolkit. tests/unit/driver_declarations.c compares it with the real headers. */
#ifndef PB_RUNTIME_STEP_DRIVER_H
#define PB_RUNTIME_STEP_DRIVER_H

#include <stddef.h>
#include <stdint.h>

/* Pointer attributes, a memory type and a device attribute. */
enum { PB_CU_MEMORY_TYPE = 2, PB_CU_DEVICE_ORDINAL = 9, PB_CU_ON_DEVICE = 2, PB_CU_L2_SIZE = 38 };
/* Activity kinds. */
enum { PB_CUPTI_COPY = 1, PB_CUPTI_MEMSET = 2, PB_CUPTI_KERNEL = 10, PB_CUPTI_PEER_COPY = 22 };
/* A flag of cuptiActivityFlushAll. */
enum { PB_CUPTI_FORCED = 1 };
/* A graph node type and a graph instantiation flag. */
enum { PB_CU_CONDITIONAL_NODE = 13, PB_CU_DEVICE_LAUNCH_FLAG = 4 };
/* Callback domains, and the identifiers of callbacks in them. */
enum { PB_CUPTI_DRIVER_DOMAIN = 1, PB_CUPTI_RESOURCE_DOMAIN = 3 };
enum { PB_CUPTI_MODULE_LOADED = 6, PB_CUPTI_GRAPH_NODE_CREATED = 13 };
enum {
    PB_CUPTI_INSTANTIATE_WITH_FLAGS = 643,
    PB_CUPTI_INSTANTIATE_WITH_PARAMS = 656,
    PB_CUPTI_INSTANTIATE_WITH_PARAMS_PTSZ = 657
};

typedef unsigned long long pb_device_address;
typedef struct CUctx_st *pb_cuda_context;
typedef struct CUmod_st *pb_cuda_module;
typedef struct CUfunc_st *pb_cuda_function;
struct CUuuid_st;
struct CUstream_st;
struct CUpti_Subscriber_st;

/* The common prefix of the records of all four activity kinds, in every CUPTI release. */
typedef struct {
    uint32_t kind, other[3];
    uint64_t start, end; /* in nanoseconds */
} pb_cupti_activity;

/* The leading members of the structs that callbacks receive. */
typedef struct {
    unsigned site;
    const char *function_name;
    const void *parameters;
} pb_cupti_call;

typedef struct {
    void *graph_exec, *graph;
    union {
        unsigned long long flags;
        const uint64_t *parameter_flags; /* the first member of CUDA_GRAPH_INSTANTIATE_PARAMS */
    };
} pb_cupti_instantiation;

typedef struct {
    void *context, *handle, *descriptor;
} pb_cupti_resource;

typedef struct {
    uint32_t id;
    size_t cubin_size;
    const char *cubin;
} pb_cupti_module;

typedef struct {
    void *graph, *original_graph, *node, *original_node;
    unsigned node_type;
} pb_cupti_graph;

typedef void pb_cupti_callback(void *user_data, unsigned domain, uint32_t id, const void *data);
typedef void pb_buffer_request_callback(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void pb_buffer_complete_callback(pb_cuda_context context, uint32_t stream, uint8_t *buffer,
                                         size_t size, size_t valid_size);

/* X(name, parameter types...) for each function. Each returns 0 or an error code. */
#define PB_DRIVER_FUNCTIONS(X)                                                                     \
    X(cuGetErrorName, unsigned, const char **)                                                     \
    X(cuDeviceGetCount, int *)                                                                     \
    X(cuDeviceGetAttribute, int *, unsigned, int)                                                  \
    X(cuDeviceGetUuid_v2, struct CUuuid_st *, int)                                                 \
    X(cuDevicePrimaryCtxGetState, int, unsigned *, int *)                                          \
    X(cuDevicePrimaryCtxRetain, pb_cuda_context *, int)                                            \
    X(cuCtxGetCurrent, pb_cuda_context *)                                                          \
    X(cuCtxGetDevice, int *)                                                                       \
    X(cuCtxPushCurrent_v2, pb_cuda_context)                                                        \
    X(cuCtxPopCurrent_v2, pb_cuda_context *)                                                       \
    X(cuCtxSynchronize, void)                                                                      \
    X(cuCtxResetPersistingL2Cache, void)                                                           \
    X(cuPointerGetAttribute, void *, unsigned, pb_device_address)                                  \
    X(cuMemAlloc_v2, pb_device_address *, size_t)                                                  \
    X(cuMemFree_v2, pb_device_address)                                                             \
    X(cuMemcpy, pb_device_address, pb_device_address, size_t)                                      \
    X(cuMemsetD8_v2, pb_device_address, unsigned char, size_t)                                     \
    X(cuModuleLoadData, pb_cuda_module *, const void *)                                            \
    X(cuModuleGetFunction, pb_cuda_function *, pb_cuda_module, const char *)                       \
    X(cuLaunchKernel, pb_cuda_function, unsigned, unsigned, unsigned, unsigned, unsigned,          \
      unsigned, unsigned, struct CUstream_st *, void **, void **)

#define PB_CUPTI_FUNCTIONS(X)                                                                      \
    X(cuptiActivityRegisterCallbacks, pb_buffer_request_callback *, pb_buffer_complete_callback *) \
    X(cuptiGetVersion, uint32_t *)                                                                 \
    X(cuptiSubscribe, struct CUpti_Subscriber_st **, pb_cupti_callback *, void *)                  \
    X(cuptiEnableCallback, uint32_t, struct CUpti_Subscriber_st *, unsigned, uint32_t)             \
    X(cuptiActivityEnable, unsigned)                                                               \
    X(cuptiActivityFlushAll, uint32_t)                                                             \
    X(cuptiActivityGetNumDroppedRecords, pb_cuda_context, uint32_t, size_t *)

/* PB_DECLARE_POINTER declares a function pointer in a struct. PB_RESOLVE_POINTER loads it, and
 * needs three variables in scope: the dlopen handle `library`, the struct pointer `table`, and
 * `has_all_symbols`, which it clears if the symbol is missing. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the name is a member's */
#define PB_DECLARE_POINTER(name, ...) unsigned (*name)(__VA_ARGS__);
#define PB_RESOLVE_POINTER(name, ...)                                                              \
    has_all_symbols &= (*(void **)&table->name = dlsym(library, #name)) != nullptr;
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
