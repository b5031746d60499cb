/* libFuzzer's entry point, and conversions of its input. The conversions abort on failure. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "harness/base/files.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Writes `data` to an in-memory file that each call overwrites, and returns its path. */
static inline const char *write_input_file(const uint8_t *data, size_t size) {
    static char path[32];
    static int descriptor;
    if (!*path) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != (ssize_t)size)
        abort();
    return path;
}

/* Returns a copy of `data` as pb_read_file would return it. The caller frees it. */
static inline pb_bytes copy_input_bytes(const uint8_t *data, size_t size) {
    pb_bytes bytes;
    pb_error error;
    if (!pb_read_file(write_input_file(data, size), size, &bytes, &error))
        abort();
    return bytes;
}

#endif
