/* A minimal CUDA process: it creates a context, runs one precompiled kernel and exits. */
#include <stdlib.h>

static __global__ void do_nothing() {
}

int main() {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0); /* as the workers do */
    do_nothing<<<1, 1>>>();
    return cudaGetLastError() != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
}
