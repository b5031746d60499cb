/* What the step library offers to a language binding beyond pairbench.h. It is not public: the
 * Python binding is installed with the library, and mirrors these structs. */
#ifndef PB_RUNTIME_STEP_BINDING_H
#define PB_RUNTIME_STEP_BINDING_H

#include "harness/runtime/worker/pairbench.h"

/* An input whose name begins with this character only serves to detect changes. It is never an
 * output. */
enum { PB_INTERNAL_PREFIX = '#' };

/* Every pairbench_list that the library passes to a callback is the first member of this struct. */
typedef struct {
    pairbench_list list;
    /* Lists a value that has no data, such as None or the kind of a container. Two arms agree on
     * it if their texts are equal. The text is archived, and must not contain '['. */
    void (*describe)(pairbench_list *list, const char *name, const char *text);
    /* Adds a property to the array that was listed last. It is reported, and not compared. */
    void (*annotate)(pairbench_list *list, const char *property);
} pb_binding_list;

/* Each hook may be nullptr. */
typedef struct {
    /* Collects the cyclic garbage of earlier steps. Returns nonzero if there was any. */
    int (*collect_garbage)(void);
    /* Called around each wait for a device, so that host callbacks can enter the interpreter. */
    void *(*release_lock)(void);
    void (*acquire_lock)(void *state);
} pb_binding_hooks;

/* Like pairbench_serve: serves pairbench's requests by calling `program`, whose callbacks receive
 * nullptr as `self`. Returns 0 after the last request, and 1 on failure. */
__attribute__((visibility("default"))) int pairbench_serve_binding(const pairbench_program *program,
                                                                   const pb_binding_hooks *hooks);

#endif
