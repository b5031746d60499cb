/* The launcher starts every command for pairbench. It is a separate program for four reasons. A
 * child's peak memory starts at its parent's, and the launcher's is small. Forking it is cheap. It
 * can enter a mount namespace. And if pairbench is killed, it survives to kill the running
 * command. */
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/system/launcher/mounts.h"
#include "harness/system/launcher/supervise.h"
#include "harness/system/launcher/trace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Stores pointers to the next `count` strings of `*text` in `list`, followed by nullptr, and
 * advances
 * `*text`. Returns the address after that nullptr. */
static char **unpack_strings(char **list, char **text, uint64_t count) {
    for (; count--; *text += strlen(*text) + 1)
        *list++ = *text;
    *list = nullptr;
    return list + 1;
}

static void run_command(const pb_supervised_command *command, char *const *mounts,
                        pb_launch_result *result) {
    const char *failed_path = pb_set_mounts(mounts, command->request.mount_count);
    if (!failed_path) {
        pb_supervise_command(command, result);
        return;
    }
    *result = (pb_launch_result){.termination = PB_NOT_MOUNTED, .status = errno};
    snprintf(result->log, sizeof result->log, "%s", failed_path);
}

/* Runs one command, and updates `*scratch_directory`. Returns false once the socket is closed. */
static bool serve_request(char **scratch_directory) {
    pb_supervised_command command;
    const pb_launch_request *request = &command.request;
    if (!pb_receive_all(STDIN_FILENO, &command.request, sizeof command.request))
        return false;
    PB_AUTO char *text = pb_allocate_zeroed(request->size, 1);
    /* Four lists, each terminated by nullptr. */
    PB_AUTO char **strings = pb_allocate_zeroed(PB_FIXED_STRING_COUNT + request->argument_count +
                                                    request->variable_count +
                                                    PB_STRINGS_PER_MOUNT * request->mount_count + 4,
                                                sizeof *strings);
    if (!pb_receive_all(STDIN_FILENO, text, request->size))
        return false;
    char *cursor = text;
    command.arguments = unpack_strings(strings, &cursor, PB_FIXED_STRING_COUNT);
    command.environment = unpack_strings(command.arguments, &cursor, request->argument_count);
    char **mounts = unpack_strings(command.environment, &cursor, request->variable_count);
    unpack_strings(mounts, &cursor, PB_STRINGS_PER_MOUNT * request->mount_count);
    command.program = strings[PB_PROGRAM_STRING];
    command.directory = strings[PB_DIRECTORY_STRING];
    command.input = strings[PB_INPUT_STRING];
    free(*scratch_directory);
    *scratch_directory = pb_heap_sprintf("%s", strings[PB_SCRATCH_STRING]);
    pb_launch_result result;
    run_command(&command, mounts, &result);
    return pb_send_all(STDIN_FILENO, &result, sizeof result);
}

int main(int argc, char **argv) {
    if (argc > 4 && pb_strings_equal(argv[1], PB_TRACE_OPTION))
        return pb_trace_program(argv[2], argv[3], argv + 4);
    if (!pb_become_supervisor()) {
        perror(PB_LAUNCHER);
        return PB_FAILED;
    }
    PB_AUTO char *scratch_directory = nullptr;
    while (serve_request(&scratch_directory))
        continue;
    /* The user's files may be mounted inside the scratch directory, so it is removed only after
     * everything is unmounted. */
    if (scratch_directory && *scratch_directory && pb_set_mounts(nullptr, 0) == nullptr)
        pb_remove_tree(scratch_directory);
    return PB_OK;
}
