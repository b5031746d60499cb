/* pairbench.h: lets `pairbench compare --judge step` time one step of a C, C++ or CUDA program.
 *
 * Fill in a pairbench_program, and return pairbench_main from main. Run by itself, the program
 * steps once. There is nothing to link, except -ldl before glibc 2.34: under pairbench the header
 * loads pairbench's own library, which times the calls and waits for the device. You may copy this
 * file into your project. */
#ifndef PAIRBENCH_H
#define PAIRBENCH_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* An array in host or device memory. The program owns its data, which must remain valid until the
 * next callback. */
typedef struct {
    const char *name;
    const char *type; /* as NumPy names it: "float32", "bfloat16", "int64", "bool" and so on */
    const void *data;
    const int64_t *shape;
    const int64_t *strides; /* in bytes; NULL if it is packed in C order */
    int rank;
    int is_copy; /* nonzero for a copy of an input, which pairbench cannot restore by writing to it
                  */
} pairbench_array;

/* Passed to the callbacks `inputs` and `outputs`, which call `add` once for each array. */
typedef struct pairbench_list {
    void (*add)(struct pairbench_list *list, const pairbench_array *array);
} pairbench_list;

/* Adds to `list` a contiguous one-dimensional array of `count` elements of `type`. */
static inline void pairbench_add(pairbench_list *list, const char *name, const char *type,
                                 const void *data, size_t count) {
    int64_t extent = (int64_t)count;
    pairbench_array array = {name, type, data, &extent, NULL, 1, 0};
    list->add(list, &array);
}

/* Each callback returns NULL, or an error message that ends the comparison. `self` is the argument
 * of pairbench_main. The callbacks `inputs`, `reset` and `release` may be NULL. */
typedef struct {
    /* Creates new inputs from `seed`, untimed. The same seed must always give the same inputs. */
    const char *(*prepare)(void *self, uint32_t seed);
    /* The work that is timed. It need not wait for the GPU. */
    const char *(*step)(void *self);
    /* Lists what the last step produced. */
    const char *(*outputs)(void *self, pairbench_list *list);
    /* Lists the inputs. Those that a step changes count as outputs, and are restored before the
     * next, by a copy or else by another call of `prepare` with the same seed. */
    const char *(*inputs)(void *self, pairbench_list *list);
    /* Called before every step, untimed. */
    const char *(*reset)(void *self);
    /* Frees the inputs. Called before `prepare` if two sets of inputs would not fit in memory. */
    const char *(*release)(void *self);
} pairbench_program;

/* The environment variable that holds the library's path, and the type of its entry point. */
#define PAIRBENCH_LIBRARY "PAIRBENCH_STEPPER"
typedef int pairbench_server(const pairbench_program *program, size_t size, void *self);

/* Under pairbench, serves its requests until the comparison ends. Otherwise, prepares the inputs
 * and steps once. Returns an exit status: 0, or 1 on failure. */
static inline int pairbench_main(const pairbench_program *program, void *self) {
    const char *path = getenv(PAIRBENCH_LIBRARY);
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    union {
        void *symbol;
        pairbench_server *call;
    } server = {library ? dlsym(library, "pairbench_serve") : NULL};
    if (server.symbol)
        return server.call(program, sizeof *program, self);
    const char *failure = path ? dlerror() : program->prepare(self, 1);
    if (!path && !failure && program->reset)
        failure = program->reset(self);
    if (!path && !failure)
        failure = program->step(self);
    if (failure)
        fprintf(stderr, "%s\n", failure);
    return path || failure;
}

#endif
