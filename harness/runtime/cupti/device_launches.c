#include "harness/runtime/cupti/device_launches.h"

#include <string.h>

/* The oldest release that is verified to record every iteration of a conditional node. */
enum { MIN_CONDITIONAL_VERSION = 130000 };

const pb_callback_id pb_launch_callbacks[PB_LAUNCH_CALLBACK_COUNT] = {
    {.domain = PB_CUPTI_RESOURCE_DOMAIN, .id = PB_CUPTI_MODULE_LOADED},
    {.domain = PB_CUPTI_RESOURCE_DOMAIN, .id = PB_CUPTI_GRAPH_NODE_CREATED},
    {.domain = PB_CUPTI_DRIVER_DOMAIN, .id = PB_CUPTI_INSTANTIATE_WITH_FLAGS},
    {.domain = PB_CUPTI_DRIVER_DOMAIN, .id = PB_CUPTI_INSTANTIATE_WITH_PARAMS},
    {.domain = PB_CUPTI_DRIVER_DOMAIN, .id = PB_CUPTI_INSTANTIATE_WITH_PARAMS_PTSZ}};

/* Returns NULL unless the callback is the resource callback `id`. */
static const void *get_descriptor(pb_callback_id callback, const void *data, uint32_t id) {
    if (callback.domain != PB_CUPTI_RESOURCE_DOMAIN || callback.id != id)
        return nullptr;
    return ((const pb_cupti_resource *)data)->descriptor;
}

bool pb_is_conditional_node(pb_callback_id callback, const void *data) {
    const pb_cupti_graph *graph = get_descriptor(callback, data, PB_CUPTI_GRAPH_NODE_CREATED);
    return graph && graph->node_type == PB_CU_CONDITIONAL_NODE;
}

/* A module that launches kernels links the device runtime's launch function, whose name differs
 * between CUDA releases. */
static bool uses_dynamic_parallelism(const pb_cupti_module *module) {
    static const char *const symbols[] = {"cudaCDP2LaunchDevice", "cudaLaunchDevice"};
    for (size_t i = 0; module->cubin && i < sizeof symbols / sizeof *symbols; i++)
        if (memmem(module->cubin, module->cubin_size, symbols[i], strlen(symbols[i])))
            return true;
    return false;
}

static uint64_t get_instantiation_flags(pb_callback_id callback, const pb_cupti_call *call) {
    const pb_cupti_instantiation *parameters = call->parameters;
    if (callback.id == PB_CUPTI_INSTANTIATE_WITH_FLAGS)
        return parameters->flags;
    return parameters->parameter_flags ? *parameters->parameter_flags : 0;
}

const char *pb_find_untraceable_work(pb_callback_id callback, const void *data,
                                     uint32_t cupti_version) {
    if (callback.domain == PB_CUPTI_DRIVER_DOMAIN &&
        get_instantiation_flags(callback, data) & PB_CU_DEVICE_LAUNCH_FLAG)
        return "CUPTI does not record graphs that are launched from the device";
    const pb_cupti_module *module = get_descriptor(callback, data, PB_CUPTI_MODULE_LOADED);
    if (module && uses_dynamic_parallelism(module))
        return "CUPTI does not record kernels that are launched from the device";
    if (pb_is_conditional_node(callback, data) && cupti_version < MIN_CONDITIONAL_VERSION)
        return "graphs with conditional nodes need the CUPTI of CUDA 13 or later";
    return nullptr;
}
