/* Transposes a matrix: directly, or with any argument through tiles in shared memory. */
#include <pairbench.h>

enum { SIDE = 4096, TILE = 32, ROWS = 8 };

struct matrices {
    float *in, *out;
    bool tiled;
};

__global__ void fill_input(float *in, uint32_t seed) {
    uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
    in[index] = (float)((index + seed) * 2654435761U >> 8);
}

__global__ void direct(const float *in, float *out) {
    unsigned x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE;
    for (unsigned row = threadIdx.y; row < TILE; row += ROWS)
        out[x * SIDE + y + row] = in[(y + row) * SIDE + x];
}

__global__ void tiled(const float *in, float *out) {
    __shared__ float tile[TILE][TILE + 1];
    unsigned x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    for (unsigned row = threadIdx.y; row < TILE; row += ROWS)
        tile[row][threadIdx.x] = in[(y + row) * SIDE + x + threadIdx.x];
    __syncthreads();
    for (unsigned row = threadIdx.y; row < TILE; row += ROWS)
        out[(x + row) * SIDE + y + threadIdx.x] = tile[threadIdx.x][row];
}

static const char *get_last_error() {
    cudaError_t status = cudaGetLastError();
    return status ? cudaGetErrorString(status) : nullptr;
}

static const char *prepare(void *self, uint32_t seed) {
    auto state = (matrices *)self;
    if (!state->in && (cudaMalloc(&state->in, sizeof(float) * SIDE * SIDE) ||
                       cudaMalloc(&state->out, sizeof(float) * SIDE * SIDE)))
        return get_last_error();
    fill_input<<<SIDE * SIDE / 256, 256>>>(state->in, seed);
    return get_last_error();
}

static const char *step(void *self) {
    auto state = (matrices *)self;
    (state->tiled ? tiled : direct)<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, ROWS)>>>(
        state->in, state->out);
    return get_last_error();
}

static const char *list_outputs(void *self, pairbench_list *list) {
    pairbench_add(list, "out", "float32", ((matrices *)self)->out, SIDE * SIDE);
    return nullptr;
}

static const char *list_inputs(void *self, pairbench_list *list) {
    pairbench_add(list, "in", "float32", ((matrices *)self)->in, SIDE * SIDE);
    return nullptr;
}

int main(int argc, char **) {
    matrices state = {nullptr, nullptr, argc > 1};
    pairbench_program program = {prepare, step, list_outputs, list_inputs, nullptr, nullptr};
    return pairbench_main(&program, &state);
}
