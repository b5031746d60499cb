/* An in-place prefix sum, in C99. The argument injects a fault: wrong, slow, crash or fail. */
#include <pairbench.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { VALUE_COUNT = 1000 };

typedef struct {
    const char *mode;
    int64_t values[VALUE_COUNT], total;
} program_state;

static const char *prepare(void *self, uint32_t seed) {
    program_state *state = self;
    for (int i = 0; i < VALUE_COUNT; i++)
        state->values[i] = (seed + i * 7919U) % 1000;
    return NULL;
}

static const char *step(void *self) {
    program_state *state = self;
    for (int i = 1; i < VALUE_COUNT; i++)
        state->values[i] += state->values[i - 1];
    state->total = state->values[VALUE_COUNT - 1] + (strcmp(state->mode, "wrong") == 0);
    if (strcmp(state->mode, "slow") == 0)
        usleep(5000);
    if (strcmp(state->mode, "crash") == 0)
        raise(SIGSEGV);
    return strcmp(state->mode, "fail") == 0 ? "failed on request" : NULL;
}

static const char *list_outputs(void *self, pairbench_list *list) {
    pairbench_add(list, "total", "int64", &((program_state *)self)->total, 1);
    return NULL;
}

static const char *list_inputs(void *self, pairbench_list *list) {
    pairbench_add(list, "values", "int64", ((program_state *)self)->values, VALUE_COUNT);
    return NULL;
}

int main(int argc, char **argv) {
    static program_state state;
    state.mode = argc > 1 ? argv[1] : "";
    pairbench_program program = {prepare, step, list_outputs, list_inputs, NULL, NULL};
    return pairbench_main(&program, &state);
}
