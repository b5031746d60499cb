/* Compiles only if harness/runtime/step/driver.h agrees with the toolkit's headers. */
#include "harness/runtime/step/driver.h"

#include <cuda.h>
#include <cupti.h>

/* The toolkit's status enums are compatible with unsigned. */
#define ASSERT_SAME_SIGNATURE(name, ...)                                                           \
    static_assert(__builtin_types_compatible_p(typeof(name), unsigned(__VA_ARGS__)), #name);
PB_DRIVER_FUNCTIONS(ASSERT_SAME_SIGNATURE)
PB_CUPTI_FUNCTIONS(ASSERT_SAME_SIGNATURE)

#define ASSERT_SAME_VALUE(ours, theirs) static_assert((int)(ours) == (int)(theirs))
ASSERT_SAME_VALUE(PB_CU_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
ASSERT_SAME_VALUE(PB_CU_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
ASSERT_SAME_VALUE(PB_CU_ON_DEVICE, CU_MEMORYTYPE_DEVICE);
ASSERT_SAME_VALUE(PB_CU_L2_SIZE, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
ASSERT_SAME_VALUE(PB_CUPTI_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
ASSERT_SAME_VALUE(PB_CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
ASSERT_SAME_VALUE(PB_CUPTI_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
ASSERT_SAME_VALUE(PB_CUPTI_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
ASSERT_SAME_VALUE(PB_CUPTI_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);

#define ASSERT_SAME_TIMESTAMPS(record)                                                             \
    static_assert(offsetof(record, start) == offsetof(pb_cupti_activity, start) &&                 \
                  offsetof(record, end) == offsetof(pb_cupti_activity, end))
ASSERT_SAME_TIMESTAMPS(CUpti_ActivityKernel9);
ASSERT_SAME_TIMESTAMPS(CUpti_ActivityMemcpy6);
ASSERT_SAME_TIMESTAMPS(CUpti_ActivityMemset4);
ASSERT_SAME_TIMESTAMPS(CUpti_ActivityMemcpyPtoP4);

ASSERT_SAME_VALUE(PB_CU_CONDITIONAL_NODE, CU_GRAPH_NODE_TYPE_CONDITIONAL);
ASSERT_SAME_VALUE(PB_CU_DEVICE_LAUNCH_FLAG, CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
ASSERT_SAME_VALUE(PB_CUPTI_DRIVER_DOMAIN, CUPTI_CB_DOMAIN_DRIVER_API);
ASSERT_SAME_VALUE(PB_CUPTI_RESOURCE_DOMAIN, CUPTI_CB_DOMAIN_RESOURCE);
ASSERT_SAME_VALUE(PB_CUPTI_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_LOADED);
ASSERT_SAME_VALUE(PB_CUPTI_GRAPH_NODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
ASSERT_SAME_VALUE(PB_CUPTI_INSTANTIATE_WITH_FLAGS,
                  CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags);
ASSERT_SAME_VALUE(PB_CUPTI_INSTANTIATE_WITH_PARAMS,
                  CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams);
ASSERT_SAME_VALUE(PB_CUPTI_INSTANTIATE_WITH_PARAMS_PTSZ,
                  CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithParams_ptsz);

#define ASSERT_SAME_OFFSET(ours, our_member, theirs, their_member)                                 \
    static_assert(offsetof(ours, our_member) == offsetof(theirs, their_member))
ASSERT_SAME_OFFSET(pb_cupti_call, parameters, CUpti_CallbackData, functionParams);
ASSERT_SAME_OFFSET(pb_cupti_instantiation, flags, cuGraphInstantiateWithFlags_params, flags);
ASSERT_SAME_OFFSET(pb_cupti_instantiation, parameter_flags, cuGraphInstantiateWithParams_params,
                   instantiateParams);
ASSERT_SAME_OFFSET(pb_cupti_resource, descriptor, CUpti_ResourceData, resourceDescriptor);
ASSERT_SAME_OFFSET(pb_cupti_module, cubin_size, CUpti_ModuleResourceData, cubinSize);
ASSERT_SAME_OFFSET(pb_cupti_module, cubin, CUpti_ModuleResourceData, pCubin);
ASSERT_SAME_OFFSET(pb_cupti_graph, node_type, CUpti_GraphData, nodeType);
static_assert(offsetof(CUDA_GRAPH_INSTANTIATE_PARAMS, flags) == 0);
