#include "harness/base/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static volatile sig_atomic_t interrupt_signal;
static volatile sig_atomic_t was_suspended;
static void (*interrupt_callback)(void *context);
static void *callback_context;

static void handle_interrupt(int signal_number) {
    int saved_errno = errno;
    interrupt_signal = signal_number;
    interrupt_callback(callback_context);
    errno = saved_errno;
}

static void handle_suspension([[maybe_unused]] int signal_number) {
    was_suspended = true;
}

static void install_handler(int signal_number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigaction(signal_number, &action, nullptr);
}

void pb_catch_interrupts(void (*callback)(void *context), void *context) {
    interrupt_callback = callback;
    callback_context = context;
    install_handler(SIGINT, handle_interrupt);
    install_handler(SIGTERM, handle_interrupt);
    /* Under nohup, SIGHUP must stay ignored. */
    struct sigaction hangup;
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        install_handler(SIGHUP, handle_interrupt);
}

bool pb_check_not_interrupted(pb_error *error) {
    if (interrupt_signal)
        return pb_fail(error, "interrupted (%s)", strsignal(interrupt_signal));
    return true;
}

void pb_catch_suspensions(void) {
    install_handler(SIGTSTP, handle_suspension);
    install_handler(SIGCONT, handle_suspension);
}

bool pb_consume_suspension(void) {
    if (!was_suspended)
        return false;
    was_suspended = false;
    return true;
}
