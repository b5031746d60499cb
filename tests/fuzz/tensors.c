/* The input is a .npy, .npz or .safetensors file. Each tensor must agree with itself, and comparing
 * it with the same bytes in the other memory order (C or Fortran) must not crash. */
#include "harness/parity/tensor_samples.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_tensor_file file = {.tensors = {0}};
    pb_parity parity = {.default_tolerance = PB_NO_TOLERANCE(nullptr)};
    pb_error error;
    if (!pb_open_tensor_file(pool, write_input_file(data, size), P_tmpdir, &file, &error))
        file.tensors.count = 0;
    PB_EACH (tensor, file.tensors) {
        pb_tensor_sample self_sample = {.output = "file"}, transposed_sample = self_sample;
        pb_tensor transposed = *tensor;
        transposed.is_fortran_order = !transposed.is_fortran_order;
        if (pb_sample_tensor(pool, &parity, tensor, tensor, &self_sample, &error) &&
            self_sample.comparison->mismatch_count)
            abort();
        (void)pb_sample_tensor(pool, &parity, &transposed, tensor, &transposed_sample, &error);
    }
    pb_close_tensor_file(&file);
    return 0;
}
