#include "harness/base/suggestion.h"

#include "harness/base/text.h"

#include <string.h>

constexpr size_t MAX_INPUT_LENGTH = 63;
constexpr size_t MAX_EDIT_DISTANCE = 2;

static size_t get_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Returns the Levenshtein distance. `b` has at most MAX_INPUT_LENGTH characters. */
static size_t compute_edit_distance(const char *a, const char *b) {
    size_t length = strlen(b);
    size_t row[MAX_INPUT_LENGTH + 1] = {0};
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best =
                get_min_size(diagonal + (*a != b[j - 1]), get_min_size(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

void pb_update_suggestion(pb_suggestion *suggestion, const char *candidate) {
    size_t length = strlen(suggestion->input);
    if (length == 0 || length > MAX_INPUT_LENGTH)
        return;
    size_t distance = compute_edit_distance(candidate, suggestion->input);
    bool is_similar = (distance <= MAX_EDIT_DISTANCE && distance < length) ||
                      pb_starts_with(candidate, suggestion->input);
    if (is_similar && (!suggestion->best_match || distance < suggestion->edit_distance))
        *suggestion = (pb_suggestion){
            .input = suggestion->input, .best_match = candidate, .edit_distance = distance};
}
