/* Reads a JSON array of [schema, value] pairs, and prints whether each is valid. */
#include "harness/parity/schema.h"

#include <stdlib.h>

int main(void) {
    json_auto_t *cases = json_loadf(stdin, 0, nullptr);
    size_t i;
    json_t *pair;
    json_array_foreach (cases, i, pair) {
        pb_diagnostics diagnostics = {0};
        pb_check_schema(json_array_get(pair, 0), json_array_get(pair, 1), &diagnostics);
        puts(diagnostics.count ? "invalid" : "valid");
        free(diagnostics.text);
    }
    return cases == nullptr;
}
