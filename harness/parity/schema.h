/* A validator for the subset of JSON Schema 2020-12 that docs/manifests.md lists. */
#ifndef PB_PARITY_SCHEMA_H
#define PB_PARITY_SCHEMA_H

#include "harness/base/diagnostics.h"
#include "harness/base/json.h"

/* Adds a diagnostic for each constraint of `schema` that `value` violates. An unsupported keyword
 * is also a diagnostic, so that no constraint is silently ignored. So is a schema that is circular
 * or too expensive to apply. */
void pb_check_schema(const json_t *schema, const json_t *value, pb_diagnostics *diagnostics);

#endif
