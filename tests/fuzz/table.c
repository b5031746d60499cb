#include "harness/runtime/worker/csv.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_error error;
    PB_AUTO_BYTES file = copy_input_bytes(data, size);
    pb_array table;
    pb_label *ids = nullptr;
    pb_csv_parse(&file, (pb_csv_columns){"x,y,z", .required_count = 2, .nonempty_count = 1}, &table,
                 &ids, &error);
    free(ids);
    free((void *)table.data);
    return 0;
}
