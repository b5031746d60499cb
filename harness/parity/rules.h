/* Evaluates a manifest's rules: expressions that compare sums and products of a document's fields.
 * docs/manifests.md has the grammar. */
#ifndef PB_PARITY_RULES_H
#define PB_PARITY_RULES_H

#include "harness/base/diagnostics.h"
#include "harness/base/json.h"
#include "harness/base/pool.h"

/* Adds one diagnostic for each of `rules` that is false for `document` or cannot be evaluated. */
void pb_check_rules(pb_strings rules, const json_t *document, pb_diagnostics *diagnostics);

#endif
