/* Heat diffusion on a plate. Only the optional measurement at the end is specific to pairbench. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { SIDE = 4096, CELLS = SIDE * SIDE, STEPS = 2000, THREADS = 256 };

__global__ void initialize_plate(float *plate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    plate[i] = (i / SIDE / 64 + i % SIDE / 64) % 3 == 0 ? 100 : 0;
}

__global__ void diffuse_heat(const float *plate, float *next) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    next[i] = (plate[(i + 1) % CELLS] + plate[(i + CELLS - 1) % CELLS] + plate[(i + SIDE) % CELLS] +
               plate[(i + CELLS - SIDE) % CELLS]) /
              4;
}

__global__ void copy(const float *from, float *to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

static void check_cuda(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "heat: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

static double get_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void) {
    double start = get_seconds();
    float *plate, *next, row[SIDE];
    check_cuda(cudaMalloc(&plate, CELLS * sizeof *plate));
    check_cuda(cudaMalloc(&next, CELLS * sizeof *next));
    initialize_plate<<<CELLS / THREADS, THREADS>>>(plate);
    for (int step = 0; step < STEPS; step++) {
        diffuse_heat<<<CELLS / THREADS, THREADS>>>(plate, next);
        copy<<<CELLS / THREADS, THREADS>>>(next, plate);
    }
    check_cuda(cudaGetLastError());
    check_cuda(cudaMemcpy(row, plate + CELLS / 2, sizeof row, cudaMemcpyDeviceToHost));
    for (int i = 0; i < SIDE; i += 100)
        printf("%.9g\n", row[i]);

    const char *path = getenv("PAIRBENCH_MEASUREMENT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fprintf(file, "{\"api_seconds\": %f, \"counters\": {\"steps\": %d}}", get_seconds() - start,
                STEPS);
        fclose(file);
    }
    return 0;
}
