/* Sums 16 MiB. The argument `persist` makes the input persist in the L2 cache between calls. */
#include <pairbench.h>
#include <string.h>

enum { VALUE_COUNT = 4 << 20, THREADS = 256, BLOCKS = 1024 };

static unsigned *in, *out;
static cudaStream_t stream;
static bool persist;

__global__ void fill_input(unsigned *values, uint32_t seed) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x;
    values[index] = (index + seed) * 2654435761U;
}

__global__ void sum_values(const uint4 *values, unsigned *sums) {
    unsigned index = blockIdx.x * THREADS + threadIdx.x, sum = 0;
    for (unsigned i = index; i < VALUE_COUNT / 4; i += BLOCKS * THREADS)
        sum += values[i].x + values[i].y + values[i].z + values[i].w;
    sums[index] = sum;
}

static const char *get_last_error() {
    cudaError_t status = cudaGetLastError();
    return status ? cudaGetErrorString(status) : nullptr;
}

static void allocate_buffers() {
    cudaMalloc(&in, VALUE_COUNT * sizeof *in);
    cudaMalloc(&out, BLOCKS * THREADS * sizeof *out);
    cudaStreamCreate(&stream);
    cudaStreamAttrValue window = {};
    window.accessPolicyWindow = {in, VALUE_COUNT * sizeof *in, 1, cudaAccessPropertyPersisting,
                                 cudaAccessPropertyStreaming};
    if (persist && !cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, VALUE_COUNT * sizeof *in))
        cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &window);
}

static const char *prepare(void *, uint32_t seed) {
    if (!in)
        allocate_buffers();
    fill_input<<<VALUE_COUNT / THREADS, THREADS>>>(in, seed);
    return get_last_error();
}

static const char *step(void *) {
    sum_values<<<BLOCKS, THREADS, 0, stream>>>((const uint4 *)in, out);
    return get_last_error();
}

static const char *list_outputs(void *, pairbench_list *list) {
    pairbench_add(list, "sums", "uint32", out, BLOCKS * THREADS);
    return nullptr;
}

int main(int argc, char **argv) {
    persist = argc > 1 && strcmp(argv[1], "persist") == 0;
    pairbench_program program = {prepare, step, list_outputs, nullptr, nullptr, nullptr};
    return pairbench_main(&program, nullptr);
}
