/* The operating system resources of one pairbench process. main owns the one instance, and passes
 * it to everything that logs, runs a command or queries a GPU. */
#ifndef PB_SYSTEM_SYSTEM_H
#define PB_SYSTEM_SYSTEM_H

#include "harness/base/log.h"
#include "harness/system/launcher/protocol.h"

#include <signal.h>
#include <sys/types.h>

/* A pb-launcher process, which starts commands on request. */
typedef struct {
    pid_t process;                /* 0 until it is started */
    volatile sig_atomic_t socket; /* -1 until it is started; the signal handler reads it */
    double cpu_seconds;           /* of the launcher and the commands that it has run */
} pb_launcher;

/* A process cannot leave a mount namespace, and set-user-ID programs do not work inside one.
 * Commands with and without mounts therefore have separate launchers. */
enum { PB_PLAIN_LAUNCHER, PB_MOUNTING_LAUNCHER, PB_LAUNCHER_COUNT };

enum { PB_MAX_NVML_DEVICES = 256 };

/* Only `log` is for use outside harness/system. The other members are set up on first use. */
typedef struct {
    pb_log log;

    pb_launcher launchers[PB_LAUNCHER_COUNT];
    int capture_file;              /* memfd for captured standard output, or -1 */
    pb_launch_result last_outcome; /* of the command that ended last */
    double children_cpu_seconds;   /* of the pb_child commands that have been reaped */
    char *scratch_directory;

    struct {
        bool is_initialized; /* loading has been tried */
        void *library;       /* nullptr if it did not load */
        struct nvml_device *devices[PB_MAX_NVML_DEVICES];
        unsigned device_count;
    } nvml;
} pb_system;

/* Initializes `system`, which logs to `log_stream`. Acquires nothing, and cannot fail. */
void pb_open_system(pb_system *system, FILE *log_stream);
/* Ends the launchers and removes the scratch directory. No command can be run afterwards. */
void pb_close_system(pb_system *system);
/* From now on, an interrupt kills the running command, and every later command fails. */
void pb_stop_commands_on_interrupt(pb_system *system);
/* Returns a private temporary directory, which is removed even if this process is killed. The
 * system owns the string. Returns nullptr if the directory cannot be created. */
const char *pb_get_scratch_directory(pb_system *system, pb_error *error);
/* Returns the CPU time of this process and of all commands that it has run. */
double pb_get_own_cpu_seconds(const pb_system *system);

#endif
