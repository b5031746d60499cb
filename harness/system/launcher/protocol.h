/* The protocol between pairbench and its launcher.
 *
 * The launcher reads requests from a socket on its standard input, and answers each with a result.
 * Captured output goes to its standard output, which is a file in memory. */
#ifndef PB_SYSTEM_LAUNCHER_PROTOCOL_H
#define PB_SYSTEM_LAUNCHER_PROTOCOL_H

#include <stdint.h>
#include <sys/socket.h>

#define PB_LAUNCHER "pb-launcher"
/* `pb-launcher --trace FILE PROGRAM ARGV...` runs PROGRAM, and writes to FILE a pb_file_access for
 * each file that it accesses. */
#define PB_TRACE_OPTION "--trace"

enum {
    PB_LOG_TAIL_BYTES = 3000,      /* how much of the end of a command's log is kept */
    PB_MAX_OUTPUT_BYTES = 1 << 30, /* for the captured output and the log of one command together */
    PB_ORPHAN_GRACE_SECONDS = 2,   /* how long a timed command's descendants may outlive it */
};

/* The indices of the first strings of a request. The arguments, the environment and the mounts
 * follow them. */
enum {
    PB_PROGRAM_STRING,
    PB_DIRECTORY_STRING, /* the working directory */
    PB_INPUT_STRING,     /* the file for standard input */
    PB_SCRATCH_STRING,   /* a directory that the launcher removes when it exits, or empty */
    PB_FIXED_STRING_COUNT
};
/* The indices of a mount's strings. The layers are empty unless the mode is PB_OVERLAY. */
enum {
    PB_MOUNT_MODE,
    PB_MOUNT_SOURCE,
    PB_MOUNT_TARGET,
    PB_MOUNT_LOWER_LAYER,
    PB_MOUNT_UPPER_LAYER,
    PB_STRINGS_PER_MOUNT
};
/* The modes of a mount. */
#define PB_READ_ONLY "ro"
#define PB_WRITABLE "rw"
#define PB_OVERLAY "overlay"
/* The subdirectories of a layer: the changed files, and the kernel's working directory. */
#define PB_LAYER_FILES "files"
#define PB_LAYER_WORK "work"

/* Directories, one on each line, that the tracer does not let a command write to. */
#define PB_ENV_PROTECTED "PAIRBENCH_PROTECTED"

/* Followed on the socket by `size` bytes of NUL-terminated strings. */
typedef struct {
    uint64_t size, argument_count, variable_count, mount_count;
    /* 0 for an untimed tool, which has no timeout and whose descendants are killed when it exits.
     */
    int64_t timeout_ns;
    int64_t capture; /* nonzero to capture standard output instead of adding it to the log */
} pb_launch_request;

/* Why a command ended. */
typedef enum {
    PB_RUNNING,               /* never sent */
    PB_ENDED,                 /* `status` is a wait status */
    PB_NOT_STARTED,           /* `status` is an errno */
    PB_NOT_CAPTURED,          /* `status` is the errno of writing its output */
    PB_NOT_MOUNTED,           /* `status` is an errno, and `log` names the mount */
    PB_TIMED_OUT,             /* it exceeded timeout_ns */
    PB_OUTPUT_LIMIT_EXCEEDED, /* it exceeded PB_MAX_OUTPUT_BYTES */
    PB_LEFT_PROCESSES,        /* it succeeded, but descendants exceeded PB_ORPHAN_GRACE_SECONDS */
    PB_STOPPED                /* the launcher received a signal, or pairbench closed the socket */
} pb_termination;

/* The resources that a command and all its descendants used. */
typedef struct {
    int64_t start_ns, end_ns; /* from before the fork until the last descendant has ended */
    double cpu_seconds;
    int64_t peak_memory_bytes; /* of the largest process */
} pb_usage;

typedef struct {
    pb_termination termination;
    int status;
    pb_usage usage;
    double total_cpu_seconds;    /* of the launcher and every command that it has run */
    int64_t log_size;            /* of the whole log, in bytes */
    char log[PB_LOG_TAIL_BYTES]; /* a ring buffer: byte i of the log is at i % PB_LOG_TAIL_BYTES */
} pb_launch_result;

/* The flags of a pb_file_access. */
enum {
    PB_ACCESS_READ = 1, /* read contents that, at least in part, existed before the command */
    PB_ACCESS_EXECUTE = 2,
    PB_ACCESS_STAT = 4, /* read only metadata, as stat and access do */
    PB_ACCESS_WRITE = 8,
    PB_ACCESS_REPLACE = 16, /* truncated, removed or renamed over; later reads do not count */
    PB_ACCESS_MISSING = 32, /* the file did not exist at the first access */
    PB_ACCESS_BLOCKED = 64  /* it is protected, and the command was killed before writing it */
};

/* What a traced command did with one regular file. Its NUL-terminated real path follows. */
typedef struct {
    int64_t ctime_ns; /* the file's ctime at the first access */
    uint64_t flags;
} pb_file_access;

/* These transfer exactly `size` bytes. They return false on an error, or if the peer has closed
 * `socket`. */
bool pb_send_all(int socket, const void *data, size_t size);
bool pb_receive_all(int socket, void *data, size_t size);

/* Returns the user and system time of `who`, which is RUSAGE_SELF or RUSAGE_CHILDREN. */
double pb_get_cpu_seconds(int who);

#endif
