/* Launches one kernel eight times. The argument chooses how: directly, from a graph's WHILE node,
 * or as a graph that the device launches. With -DCHILD_KERNELS a parent kernel launches them. */
#include <pairbench.h>

#include <string.h>

enum { BLOCK_SIZE = 256, BLOCK_COUNT = 1 << 13, VALUE_COUNT = BLOCK_SIZE * BLOCK_COUNT };
enum { LAUNCH_COUNT = 8 };

static const char *mode;
static float *input, *output;
static cudaGraphExec_t executable;
static __device__ unsigned iteration_count;

__global__ void fill_input(float *values, uint32_t seed) {
    uint32_t index = blockIdx.x * BLOCK_SIZE + threadIdx.x;
    values[index] = (float)((index ^ seed) % 1021);
}

__global__ void iterate_map(const float *from, float *to) {
    uint32_t index = blockIdx.x * BLOCK_SIZE + threadIdx.x;
    float value = from[index];
    for (int i = 0; i < 200; i++)
        value = sqrtf(value * value + 1);
    to[index] = value;
}

__global__ void update_condition(cudaGraphConditionalHandle condition) {
    cudaGraphSetConditional(condition, ++iteration_count % LAUNCH_COUNT);
}

__global__ void launch_graph(cudaGraphExec_t graph) {
    cudaGraphLaunch(graph, cudaStreamGraphTailLaunch);
}

#ifdef CHILD_KERNELS
__global__ void launch_children(const float *from, float *to) {
    for (int i = 0; i < LAUNCH_COUNT; i++)
        iterate_map<<<BLOCK_COUNT, BLOCK_SIZE>>>(from, to);
}
#endif

static void launch_directly(cudaStream_t stream, int count) {
    for (int i = 0; i < count; i++)
        iterate_map<<<BLOCK_COUNT, BLOCK_SIZE, 0, stream>>>(input, output);
}

static void create_while_graph(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1,
                                     cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t node;
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
    cudaStreamBeginCaptureToGraph(stream, *loop.conditional.phGraph_out, nullptr, nullptr, 0,
                                  cudaStreamCaptureModeGlobal);
    launch_directly(stream, 1);
    update_condition<<<1, 1, 0, stream>>>(loop.conditional.handle);
    cudaStreamEndCapture(stream, nullptr);
    cudaGraphInstantiate(&executable, graph, 0);
}

static void create_device_graph(cudaStream_t stream) {
    cudaGraph_t inner, outer;
    cudaGraphExec_t inner_executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch_directly(stream, LAUNCH_COUNT);
    cudaStreamEndCapture(stream, &inner);
    cudaGraphInstantiate(&inner_executable, inner, cudaGraphInstantiateFlagDeviceLaunch);
    cudaGraphUpload(inner_executable, stream);
    cudaStreamSynchronize(stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch_graph<<<1, 1, 0, stream>>>(inner_executable);
    cudaStreamEndCapture(stream, &outer);
    cudaGraphInstantiate(&executable, outer, 0);
}

static const char *get_last_error() {
    cudaError_t error = cudaGetLastError();
    return error ? cudaGetErrorString(error) : nullptr;
}

static const char *prepare(void *, uint32_t seed) {
    if (!input) {
        cudaStream_t stream;
        cudaMalloc(&input, VALUE_COUNT * sizeof *input);
        cudaMalloc(&output, VALUE_COUNT * sizeof *output);
        cudaStreamCreate(&stream);
        if (strcmp(mode, "while") == 0)
            create_while_graph(stream);
        if (strcmp(mode, "device-graph") == 0)
            create_device_graph(stream);
    }
    fill_input<<<BLOCK_COUNT, BLOCK_SIZE>>>(input, seed);
    return get_last_error();
}

static const char *step(void *) {
#ifdef CHILD_KERNELS
    launch_children<<<1, 1>>>(input, output);
#else
    if (executable)
        cudaGraphLaunch(executable, nullptr);
    else
        launch_directly(nullptr, LAUNCH_COUNT);
#endif
    return get_last_error();
}

static const char *list_outputs(void *, pairbench_list *list) {
    pairbench_add(list, "output", "float32", output, VALUE_COUNT);
    return nullptr;
}

static const char *list_inputs(void *, pairbench_list *list) {
    pairbench_add(list, "input", "float32", input, VALUE_COUNT);
    return nullptr;
}

int main(int argument_count, char **arguments) {
    mode = argument_count > 1 ? arguments[1] : "direct";
    pairbench_program program = {prepare, step, list_outputs, list_inputs, nullptr, nullptr};
    int status = pairbench_main(&program, nullptr);
    return cudaDeviceSynchronize() == cudaSuccess ? status : 1;
}
