// Smooths N values in one of three ways, and saves them as smoothed.npy.
// usage: smooth global|shared|sliding N
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int WINDOW = 64, THREADS = 256, OUTPUTS_PER_THREAD = 8, ROUNDS = 20;

__global__ void fill_input(float *in, int count) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    if (i < count)
        in[i] = sinf(0.01F * i);
}

__global__ void from_global(const float *in, float *out, int count) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    float sum = 0;
    for (int k = 0; i < count && k < WINDOW; k++)
        sum += in[i + k];
    if (i < count)
        out[i] = sum / WINDOW;
}

__global__ void from_shared(const float *in, float *out, int count) {
    __shared__ float tile[THREADS + WINDOW];
    int first = blockIdx.x * THREADS;
    for (int k = threadIdx.x; k < THREADS + WINDOW && first + k < count + WINDOW; k += THREADS)
        tile[k] = in[first + k];
    __syncthreads();
    if (first + threadIdx.x >= count)
        return;
    float sum = 0;
    for (int k = 0; k < WINDOW; k++)
        sum += tile[threadIdx.x + k];
    out[first + threadIdx.x] = sum / WINDOW;
}

// Each thread slides one window, so it sums in a different order.
__global__ void sliding(const float *in, float *out, int count) {
    int first = (blockIdx.x * THREADS + threadIdx.x) * OUTPUTS_PER_THREAD;
    float sum = 0;
    for (int k = 0; first < count && k < WINDOW; k++)
        sum += in[first + k];
    for (int i = first; i < count && i < first + OUTPUTS_PER_THREAD; i++) {
        out[i] = sum / WINDOW;
        sum += in[i + WINDOW] - in[i];
    }
}

static bool save_npy(const std::vector<float> &values) {
    char header[128];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu,)}",
             values.size());
    FILE *file = fopen("smoothed.npy", "wb");
    return file && fwrite("\x93NUMPY\1\0\x76\0", 1, 10, file) &&
           fprintf(file, "%-117s\n", header) &&
           fwrite(values.data(), sizeof(float), values.size(), file) && fclose(file) == 0;
}

int main(int argc, char **argv) {
    int count = argc == 3 ? atoi(argv[2]) : 0;
    if (count < 1)
        return fputs("usage: smooth global|shared|sliding N\n", stderr), 2;
    float *in, *out;
    int blocks = (count + WINDOW) / THREADS + 1;
    cudaMalloc(&in, (count + WINDOW) * sizeof(float));
    cudaMalloc(&out, count * sizeof(float));
    fill_input<<<blocks, THREADS>>>(in, count + WINDOW);
    for (int round = 0; round < ROUNDS; round++)
        if (strcmp(argv[1], "global") == 0)
            from_global<<<blocks, THREADS>>>(in, out, count);
        else if (strcmp(argv[1], "shared") == 0)
            from_shared<<<blocks, THREADS>>>(in, out, count);
        else
            sliding<<<blocks / OUTPUTS_PER_THREAD + 1, THREADS>>>(in, out, count);
    std::vector<float> values(count);
    cudaMemcpy(values.data(), out, count * sizeof(float), cudaMemcpyDeviceToHost);
    return cudaGetLastError() != cudaSuccess || !save_npy(values);
}
