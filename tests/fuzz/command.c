/* The input is a command. Joining its arguments and splitting them again must preserve them. */
#include "harness/base/command_line.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    PB_AUTO_BYTES bytes = copy_input_bytes(data, size);
    const char *text = bytes.data;
    pb_error error;
    PB_AUTO_POOL *pool = pb_pool_new();
    if (!pb_is_utf8(pb_sanitize_text(text).text))
        abort();
    pb_strings arguments, round_trip, empty = {0};
    if (!pb_split_command(pool, text, empty, &arguments, &error))
        return 0;
    if (!pb_split_command(pool, pb_join_command(pool, arguments), empty, &round_trip, &error))
        abort();
    if (!pb_string_lists_equal(arguments, round_trip))
        abort();
    return 0;
}
