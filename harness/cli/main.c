#include "harness/archive/format/layout.h"
#include "harness/base/suggestion.h"
#include "harness/base/version.h"
#include "harness/cli/commands.h"
#include "harness/system/process.h"

#include <signal.h>

/* tests/cli/test_install.py parses this table, and the packaging scripts parse its printed form. */
static const struct {
    const char *name, *help;
    bool (*run)(pb_system *system, char **arguments, pb_error *error);
} commands[] = {
    {"compare", "time commands in alternating pairs, and give a verdict", pb_handle_compare},
    {"bisect", "find the commit that changed a metric, or the results", pb_handle_bisect},
    {"init", "write a manifest for your own program", pb_handle_init},
    {"bench", "compare variants of a workload or manifest", pb_handle_bench},
    {"run", "run one variant of a workload once", pb_handle_run},
    {"list", "list the built-in workloads", pb_handle_list},
    {"audit", "verify an archive; needs no GPU", pb_handle_audit},
    {"report", "format archives as a table, Markdown, CSV, JSON, HTML or JUnit", pb_handle_report},
    {"rerun", "repeat an archive's experiment here, and compare the results", pb_handle_rerun},
    {"resume", "continue an experiment that is undecided or was interrupted", pb_handle_resume},
    {"doctor", "check this machine for required tools and GPU support", pb_handle_doctor},
    {"work", "run one job of an experiment; started by --gpus and --slurm", pb_handle_work},
};

static void print_usage(FILE *stream) {
    fprintf(stream,
            "usage: pairbench [--verbose] COMMAND [--help]\n       pairbench --version\n\n");
    for (size_t i = 0; i < PB_COUNT(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].help);
}

static bool dispatch_command(pb_system *system, char **arguments, pb_error *error) {
    pb_suggestion guess = {.input = *arguments};
    for (size_t i = 0; i < PB_COUNT(commands); i++) {
        if (pb_strings_equal(*arguments, commands[i].name))
            return commands[i].run(system, arguments + 1, error);
        pb_update_suggestion(&guess, commands[i].name);
    }
    if (pb_strings_equal(*arguments, "--version")) {
        printf("pairbench " PB_VERSION ", archive format %d\n", PB_FORMAT);
        return true;
    }
    if (pb_lookup(PB_STRINGS("--help", "-h", "help"), *arguments)) {
        print_usage(stdout);
        return true;
    }
    pb_update_suggestion(&guess, "--version");
    pb_update_suggestion(&guess, "--verbose");
    pb_update_suggestion(&guess, "--help");
    if (guess.best_match)
        return pb_fail_invalid_input(error, "there is no command '%s'; did you mean %s?",
                                     *arguments, guess.best_match);
    return pb_fail_invalid_input(error, "there is no command '%s'; see pairbench --help",
                                 *arguments);
}

int main(int argument_count, char **arguments) {
    int command_index = 1;
    while (command_index < argument_count &&
           pb_strings_equal(arguments[command_index], "--verbose"))
        command_index++;
    if (command_index >= argument_count) {
        print_usage(stderr);
        return PB_INVALID_INPUT;
    }
    /* Exceeding RLIMIT_FSIZE then fails the write, instead of killing the process. */
    signal(SIGXFSZ, SIG_IGN);
    /* Static, since the signal handlers refer to it until the process ends. */
    static pb_system system;
    pb_open_system(&system, stderr);
    if (command_index > 1)
        system.log.max_level = PB_LOG_DEBUG;
    pb_error error;
    bool ok = dispatch_command(&system, arguments + command_index, &error);
    bool is_flushed = fflush(stdout) == 0 && !ferror(stdout);
    if (ok && !is_flushed)
        ok = pb_fail(&error, "cannot write to standard output: %m");
    pb_close_system(&system);
    return ok ? PB_OK : pb_error_report(stderr, "pairbench", &error);
}
