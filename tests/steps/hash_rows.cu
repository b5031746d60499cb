/* The kernel time is proportional to TOTAL_ROWS, but only the first OUTPUT_ROWS are outputs. */
#include <pairbench.h>

enum { COLUMNS = 256, OUTPUT_ROWS = 1000, TOTAL_ROWS = 40000, HASH_ROUNDS = 200 };

static unsigned *values, current_seed;

__global__ void hash_rows(unsigned *data, unsigned seed) {
    unsigned index = blockIdx.x * COLUMNS + threadIdx.x, value = seed + index;
    for (int round = 0; round < HASH_ROUNDS; round++)
        value = (value ^ value >> 15) * 2654435761U;
    data[index] = value;
}

static const char *prepare(void *, uint32_t seed) {
    current_seed = seed;
    size_t size = sizeof *values * COLUMNS * TOTAL_ROWS;
    return values || !cudaMalloc(&values, size) ? nullptr : "is out of memory";
}

static const char *step(void *) {
    hash_rows<<<TOTAL_ROWS, COLUMNS>>>(values, current_seed);
    return nullptr;
}

static const char *list_outputs(void *, pairbench_list *list) {
    pairbench_add(list, "values", "uint32", values, static_cast<size_t>(COLUMNS) * OUTPUT_ROWS);
    return nullptr;
}

int main() {
    pairbench_program program = {prepare, step, list_outputs, nullptr, nullptr, nullptr};
    return pairbench_main(&program, nullptr);
}
