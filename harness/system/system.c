#include "harness/system/system.h"

#include "harness/base/clock.h"
#include "harness/base/files.h"
#include "harness/base/interrupt.h"
#include "harness/base/text.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

void pb_open_system(pb_system *system, FILE *log_stream) {
    *system = (pb_system){.log = {.stream = log_stream, .start_ns = pb_get_monotonic_ns()},
                          .launchers = {{.socket = -1}, {.socket = -1}},
                          .capture_file = -1};
}

/* A launcher kills its command and exits when its socket reaches the end of file. */
static void stop_launchers(void *context) {
    const pb_system *system = context;
    for (int i = 0; i < PB_LAUNCHER_COUNT; i++)
        shutdown(system->launchers[i].socket, SHUT_WR);
}

void pb_close_system(pb_system *system) {
    stop_launchers(system);
    for (int i = 0; i < PB_LAUNCHER_COUNT; i++)
        if (system->launchers[i].process)
            waitpid(system->launchers[i].process, nullptr, 0);
    if (system->scratch_directory)
        pb_remove_tree(system->scratch_directory);
    free(system->scratch_directory);
    system->scratch_directory = nullptr;
}

void pb_stop_commands_on_interrupt(pb_system *system) {
    pb_catch_interrupts(stop_launchers, system);
}

const char *pb_get_scratch_directory(pb_system *system, pb_error *error) {
    if (system->scratch_directory)
        return system->scratch_directory;
    const char *parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = "/tmp";
    PB_AUTO char *path = pb_heap_sprintf("%s/pairbench-XXXXXX", parent);
    if (mkdtemp(path))
        system->scratch_directory = realpath(path, nullptr);
    if (!system->scratch_directory)
        pb_error_set(error, PB_FAILED, "cannot create a directory in %s: %m", parent);
    return system->scratch_directory;
}

double pb_get_own_cpu_seconds(const pb_system *system) {
    double seconds = pb_get_cpu_seconds(RUSAGE_SELF) + system->children_cpu_seconds;
    for (int i = 0; i < PB_LAUNCHER_COUNT; i++)
        seconds += system->launchers[i].cpu_seconds;
    return seconds;
}
