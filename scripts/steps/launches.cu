/* A launch-bound step: 20 kernels that each do almost no work. */
#include <pairbench.h>

enum { VALUE_COUNT = 256, LAUNCH_COUNT = 20 };

static unsigned *values, current_seed;

__global__ void hash_values(unsigned *data, unsigned seed, int round) {
    data[threadIdx.x] = (round ? data[threadIdx.x] : seed + threadIdx.x) * 2654435761U + 1;
}

static const char *prepare(void *, uint32_t seed) {
    current_seed = seed;
    return values || !cudaMalloc(&values, VALUE_COUNT * sizeof *values) ? nullptr
                                                                        : "is out of memory";
}

static const char *step(void *) {
    for (int round = 0; round < LAUNCH_COUNT; round++)
        hash_values<<<1, VALUE_COUNT>>>(values, current_seed, round);
    return nullptr;
}

static const char *list_outputs(void *, pairbench_list *list) {
    pairbench_add(list, "values", "uint32", values, VALUE_COUNT);
    return nullptr;
}

int main() {
    pairbench_program program = {prepare, step, list_outputs, nullptr, nullptr, nullptr};
    return pairbench_main(&program, nullptr);
}
