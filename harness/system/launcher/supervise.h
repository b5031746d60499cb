/* Runs one command at a time, and ends all of its descendants. */
#ifndef PB_SYSTEM_LAUNCHER_SUPERVISE_H
#define PB_SYSTEM_LAUNCHER_SUPERVISE_H

#include "harness/system/launcher/protocol.h"

typedef struct {
    pb_launch_request request;
    const char *program, *directory, *input; /* paths; `input` becomes standard input */
    char **arguments, **environment;         /* each terminated by nullptr */
} pb_supervised_command;

/* Blocks signals, opens the output pipes and makes this process a subreaper. Call it once, before
 * the first command. Returns false and sets errno on failure. */
bool pb_become_supervisor(void);
/* Runs `command`, and fills `result` once no descendant is left; failures are reported there too.
 * Kills the command early if standard input becomes readable or is closed, or on SIGINT, SIGTERM or
 * SIGHUP. */
void pb_supervise_command(const pb_supervised_command *command, pb_launch_result *result);

#endif
