/* Keeps the values of variables that look like credentials out of archives and reports. */
#ifndef PB_ARCHIVE_SECRETS_H
#define PB_ARCHIVE_SECRETS_H

#include "harness/base/pool.h"

/* Replaces the value of such a variable. */
#define PB_SECRET_PLACEHOLDER "<secret>"

/* Returns true if the variable's name or its value has the form of a credential. */
bool pb_is_secret(pb_entry variable);
/* Returns a copy of `variables` with PB_SECRET_PLACEHOLDER for each such value. */
pb_entries pb_redact_secrets(pb_pool *pool, pb_entries variables);

/* Passes the secrets among `variables` to the jobs that this process starts, through its
 * environment. */
void pb_export_secrets(size_t arm, pb_entries variables);
/* Replaces each PB_SECRET_PLACEHOLDER in `variables`, in place, with the exported value, or else
 * with this process's variable of that name. Fails with PB_INVALID_INPUT if there is neither. */
[[nodiscard]] bool pb_restore_secrets(size_t arm, pb_entries variables, pb_error *error);

#endif
