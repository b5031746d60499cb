/* Parses a subcommand's command line. Create a request, add the subcommand's options, and call one
 * of the parse functions once. */
#ifndef PB_CLI_REQUEST_H
#define PB_CLI_REQUEST_H

#include "harness/base/options.h"
#include "harness/runner/workload.h"

enum { PB_MAX_THREADS = 1024, PB_MAX_OPERANDS = 64 };

typedef struct {
    pb_system *system;           /* not owned */
    pb_pool *pool;               /* owned; lasts as long as the subcommand */
    const char *usage, *example; /* for --help, without the leading "pairbench " */
    size_t max_operands;
    PB_LIST(pb_option) option_table;

    /* Parsing fills in the remaining members. */
    pb_strings operands;         /* the arguments that are not options; a nullptr follows them */
    bool has_printed_help;       /* the help was printed, so the subcommand must do nothing else */
    pb_workload workload;        /* owned; empty until it is opened, restored or composed */
    pb_entries workload_options; /* the manifest's options that were given; paths are absolute */
} pb_request;

/* Returns a request with no options. Declare it as PB_AUTO_REQUEST, which closes it at scope exit.
 */
pb_request pb_request_create(pb_system *system, const char *usage, const char *example,
                             size_t max_operands);
/* Frees the request's workload and pool. */
void pb_request_close(pb_request *request);
#define PB_AUTO_REQUEST __attribute__((cleanup(pb_request_close))) pb_request

/* Copies `count` options into the table. The variables that they point to must outlive parsing. */
void pb_request_add_options(pb_request *request, const pb_option *options, size_t count);

/* Parses the null-terminated `arguments`, and handles --verbose and --help. Fails with
 * PB_INVALID_INPUT for an unknown option, an invalid value or too many operands. */
[[nodiscard]] bool pb_request_parse(pb_request *request, char **arguments, pb_error *error);
/* Returns the first operand, or nullptr, without parsing. It names the manifest or archive that
 * declares further options, so an unknown option is assumed to take a value. */
const char *pb_request_peek_operand(const pb_request *request, char **arguments);
/* Adds a manifest's `declared` options, calls pb_request_parse, and fills in `workload_options`. */
[[nodiscard]] bool pb_request_parse_with_options(pb_request *request, pb_declared_options declared,
                                                 char **arguments, pb_error *error);
/* Opens the workload that the first operand names, and parses `arguments` with its options. Fails
 * if there is no operand, unless --help is given. */
[[nodiscard]] bool pb_request_parse_workload(pb_request *request, char **arguments,
                                             pb_error *error);

#endif
