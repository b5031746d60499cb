/* The input is a tar file. The auditor continues after a hash mismatch, so mutations reach its
 * other checks. */
#include "harness/archive/audit/audit.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pb_audit audit;
    pb_error error;
    (void)pb_audit_archive(write_input_file(data, size), &audit, &error);
    pb_audit_free(&audit);
    return 0;
}
