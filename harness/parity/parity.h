/* Compares two JSON documents, and reports each field in which they differ. */
#ifndef PB_PARITY_PARITY_H
#define PB_PARITY_PARITY_H

#include "harness/model/manifest.h"

/* A diagnostic reads "LABEL PATH is X in FIRST_NAME but Y in SECOND_NAME". */
typedef struct {
    const char *label;
    const char *first_name, *second_name;
    const pb_parity *parity; /* the tolerances; nullptr requires equality */
} pb_diff_options;

/* Adds a diagnostic for each value that differs between `first` and `second` by more than its
 * tolerance. nullptr stands for an absent document. */
void pb_compare_json(pb_diff_options options, const json_t *first, const json_t *second,
                     pb_diagnostics *diagnostics);
/* Adds a diagnostic for each name whose digest differs between `first` and `second`, or that only
 * one of them has. Both lists must be sorted by name. */
void pb_compare_digests(pb_diff_options options, pb_entries first, pb_entries second,
                        pb_diagnostics *diagnostics);

/* Returns the last entry of parity->fields that matches `path`. Returns `inherited`, the tolerance
 * of the enclosing value, if none matches or if `parity` or `path` is nullptr. */
const pb_tolerance *pb_get_path_tolerance(const pb_parity *parity, const pb_json_path *path,
                                          const pb_tolerance *inherited);

#endif
