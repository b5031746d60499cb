/* A command-line parser. One table of options drives both the parsing and the help text. */
#ifndef PB_BASE_OPTIONS_H
#define PB_BASE_OPTIONS_H

#include "harness/base/json.h"
#include "harness/base/pool.h"

#include <stdio.h>

/* Set exactly one of `flag`, `text`, `integer`, `real` and `list`. The variable that it points
 * to holds the default, and receives the value. Strings point into the parsed arguments. */
typedef struct {
    const char *name;        /* without the dashes */
    const char *placeholder; /* names the value in the help */
    const char *help;
    bool *flag;
    const char **text;
    long *integer;
    double *real;
    pb_strings *list;        /* each occurrence of the option appends a string */
    pb_pool *pool;           /* required with `list` */
    double minimum, maximum; /* inclusive bounds on `integer` or `real` */
} pb_option;

/* Parses `--name value` and `--name=value` from the nullptr-terminated `arguments`. Stores other
 * arguments, and all after "--", in `operands`. Fails on an unknown option, an invalid value,
 * more than `max_operands` operands, or two different values for an option that is not a list. */
[[nodiscard]] bool pb_options_parse(const pb_option *options, size_t count, char **arguments,
                                    const char **operands, size_t max_operands, pb_error *error);
/* Writes one line of help for each option. */
void pb_options_print(FILE *stream, const pb_option *options, size_t count);

#endif
