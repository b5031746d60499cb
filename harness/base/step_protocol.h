/* The protocol between pairbench and the step library in a worker.
 *
 * The worker's directory holds two named pipes. The worker first sends a reply as a handshake, and
 * then answers each request with one reply. */
#ifndef PB_BASE_STEP_PROTOCOL_H
#define PB_BASE_STEP_PROTOCOL_H

#include <stdint.h>

#define PB_STEP_LIBRARY_NAME "libpairbench-step.so"
/* The worker's directory, and the names of the pipes in it. */
#define PB_ENV_STEP_DIRECTORY "PAIRBENCH_STEP_FOLDER"
#define PB_REQUEST_PIPE "orders"
#define PB_REPLY_PIPE "replies"
/* The --ignore patterns, one on each line. */
#define PB_ENV_IGNORED "PAIRBENCH_IGNORED"

/* The two calls whose outputs a worker keeps: one on new inputs, and one on repeated inputs. */
enum { PB_NEW_INPUT, PB_REPEATED_INPUT, PB_KEPT_CALL_COUNT };
/* The safetensors files, in the worker's directory, that hold those outputs. */
#define PB_NEW_OUTPUTS "new-input"
#define PB_REPEATED_OUTPUTS "repeated-input"
/* The outputs for another seed, which the baseline saves as its negative control. */
#define PB_CONTROL_OUTPUTS "control"
/* Prefixes of metadata keys in those files. The name of an output follows each. */
#define PB_DESCRIPTION_PREFIX "description:"
#define PB_PROPERTY_PREFIX "properties:"
/* Has a line "CHECKSUM NAME" for each input that the PB_REPEATED_INPUT call did not change. */
#define PB_UNCHANGED_FILE "unchanged"

enum { PB_FAILURE_LENGTH = 1000, PB_MAX_STEP_GPUS = 16 };

typedef enum {
    PB_OP_PREPARE,      /* create new inputs from `seed` */
    PB_OP_FIRST_CALL,   /* make the worker's first call, and detect the inputs that it changes */
    PB_OP_RUN_BATCH,    /* make the first call of a batch, and then `call_count` more */
    PB_OP_SAVE_CONTROL, /* after the last batch, save the outputs for other seeds, from `seed` on */
    PB_OP_SAVE          /* save the kept calls; the program then runs to its exit */
} pb_step_opcode;

typedef struct {
    int64_t call_count;       /* after the first call of the batch */
    int64_t kept_call_number; /* which of those to keep as PB_REPEATED_INPUT, from 1; 0 for none */
    pb_step_opcode opcode;
    uint32_t seed;
    int core;             /* the CPU core on which the batch starts; -1 for any */
    bool release_first;   /* free the old inputs before preparing new ones */
    bool has_new_inputs;  /* the batch is the first on its inputs */
    bool keep_first_call; /* keep the first call of the batch as PB_NEW_INPUT */
    bool on_device;       /* measure the devices' busy time instead of wall time */
} pb_step_request;

typedef struct {
    int64_t begin_ns, end_ns;  /* of handling the request, by the worker's monotonic clock */
    double first_call_seconds; /* the first call of the batch, or of the worker */
    double lag_seconds; /* from the end of the batch's first call until its outputs were read */
    double median_seconds, mean_seconds; /* of the other calls */
    double restore_seconds;    /* the mean untimed cost of restoring the inputs for one of them */
    double collection_seconds; /* of collecting the garbage that the batch left */
    uint64_t checksum;         /* of the outputs and unchanged inputs of the batch's first call */
    int64_t output_bytes;      /* of the worker's first call, with the inputs that it changed */
    int64_t launch_count;      /* of kernels by the batch's first call, if `on_device` was set */
    int pid, process_group;    /* only in the handshake */
    int gpu_count;
    unsigned char gpu_uuids[PB_MAX_STEP_GPUS][16]; /* of the GPUs on which it has a context */
    bool changes_inputs;                           /* in any call so far */
    bool control_inputs_differ;                    /* from the inputs of the PB_NEW_INPUT call */
    char failure[PB_FAILURE_LENGTH];               /* an error message; empty on success */
} pb_step_reply;

#endif
