#include "workloads/calibration/library/device.h"

#include "harness/base/embed.h"

#include <assert.h>

/* The PTX of the kernels is embedded in the library. The assembler finds the files through -I. */
PB_EMBED(confirm_ptx, "resident_confirm.ptx");
PB_EMBED(neighbours_ptx, "resident_neighbours.ptx");
PB_EMBED(normals_ptx, "resident_normals.ptx");
PB_EMBED(pass_ptx, "resident_pass.ptx");
PB_EMBED(reduce_ptx, "resident_reduce.ptx");
PB_EMBED(sort_ptx, "resident_sort.ptx");
PB_EMBED(tree_ptx, "resident_tree.ptx");

static bool read_embedded_module(void *unused, const char *module, pb_bytes *ptx, pb_error *error) {
    (void)unused, (void)error;
    const char *const modules[][2] = {{"_confirm", confirm_ptx}, {"_neighbours", neighbours_ptx},
                                      {"_normals", normals_ptx}, {"_pass", pass_ptx},
                                      {"_reduce", reduce_ptx},   {"_sort", sort_ptx},
                                      {"_tree", tree_ptx}};
    for (size_t i = 0; i < PB_COUNT(modules); i++)
        if (pb_ends_with(module, modules[i][0]))
            *ptx = (pb_bytes){pb_heap_sprintf("%s", modules[i][1]), strlen(modules[i][1])};
    assert(ptx->data);
    return true;
}

const cal_backend *cal_start_device(pb_gpu **gpu, pb_error *error) {
    *gpu = pb_gpu_open(cal_resident.kernels, read_embedded_module, nullptr, error);
    return *gpu && pb_gpu_wait_for_context(*gpu, error) ? &cal_resident : nullptr;
}
