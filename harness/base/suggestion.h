/* Suggests the intended name for a mistyped one. */
#ifndef PB_BASE_SUGGESTION_H
#define PB_BASE_SUGGESTION_H

#include <stddef.h>

/* Initialize as {.input = NAME}, then call pb_update_suggestion with each valid name. */
typedef struct {
    const char *input;
    const char *best_match; /* nullptr until a candidate is similar enough */
    size_t edit_distance;   /* from `input` to `best_match` */
} pb_suggestion;

/* Makes `candidate` the best match if it is the nearest so far, and either starts with the input
 * or is within two edits of it. `candidate` is not copied. */
void pb_update_suggestion(pb_suggestion *suggestion, const char *candidate);

#endif
