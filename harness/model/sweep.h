/* Expands a manifest's sweep into cells, and substitutes a cell's parameters into commands and
 * paths. New strings and lists are allocated in `pool`. */
#ifndef PB_MODEL_SWEEP_H
#define PB_MODEL_SWEEP_H

#include "harness/model/protocol.h"

/* Appends a cell to `protocol` for each combination of parameter values, with the last parameter
 * varying fastest. Fails on too many cells, an invalid name or value, or a parameter that no arm
 * uses. */
[[nodiscard]] bool pb_plan_cells(pb_pool *pool, const pb_manifest *manifest, pb_protocol *protocol,
                                 pb_error *error);

/* Returns true if {NAME} occurs in a command, variable, option or stdin path of the arms. */
bool pb_is_parameter_used(pb_pool *pool, const pb_manifest *manifest, const pb_protocol *protocol,
                          const char *name);

/* Replaces each {NAME} in `text` with that parameter's value, but not a shell's ${NAME}. May
 * return `text` itself, which may be nullptr. */
const char *pb_substitute_parameters(pb_pool *pool, const char *text, pb_entries parameters);
/* These apply pb_substitute_parameters to each string, or to each entry's text, in a new list. */
pb_strings pb_substitute_in_strings(pb_pool *pool, pb_strings texts, pb_entries parameters);
pb_entries pb_substitute_in_entries(pb_pool *pool, pb_entries entries, pb_entries parameters);

/* Lists the options for a cell's commands: `options` after substitution, followed by any other
 * parameters that the manifest declares as options. */
pb_entries pb_list_cell_options(pb_pool *pool, const pb_manifest *manifest, pb_entries options,
                                pb_entries parameters);

#endif
