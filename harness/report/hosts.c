/* The rows of a distributed experiment, whose cells ran on different GPUs or hosts. */
#include "harness/report/derived.h"
#include "harness/report/sections.h"

#include <string.h>

enum { MAX_RETRIES_SHOWN = 20 };

const char *pb_get_hardware_model(pb_slice slice, size_t cell) {
    const pb_protocol *protocol = &slice.experiment->protocol;
    const pb_host *host = protocol->cells.items[cell].host;
    if (!host)
        return "";
    size_t device = SIZE_MAX;
    PB_EACH (index, host->devices)
        if (device == SIZE_MAX && pb_uses_device(slice.experiment, cell, (size_t)*index))
            device = (size_t)*index;
    const char *description = device < protocol->machine.devices.count
                                  ? protocol->machine.devices.items[device].description
                                  : host->cpu;
    return pb_pool_sprintf(slice.pool, "%.*s", (int)strcspn(description, ","), description);
}

static pb_strings list_models(pb_slice slice) {
    pb_strings models = {0};
    for (size_t cell = 0; cell < slice.experiment->protocol.cells.count; cell++)
        pb_push(slice.pool, models, pb_get_hardware_model(slice, cell));
    pb_sort_unique(models);
    return models;
}

bool pb_has_mixed_hardware(pb_slice slice) {
    return list_models(slice).count > 1;
}

void pb_add_host_rows(pb_slice slice, pb_row_list *rows) {
    size_t retry_count = 0;
    if (pb_has_mixed_hardware(slice))
        pb_add_text_row(slice.pool, rows, "hardware",
                        pb_pool_sprintf(slice.pool, "%s; each cell is judged on its own",
                                        pb_join_strings(slice.pool, list_models(slice), ", ")));
    PB_EACH (cell, slice.experiment->protocol.cells)
        for (size_t i = 0; cell->host && i < cell->host->failed_attempts.count; i++) {
            const char *name = pb_join_entries(slice.pool, cell->parameters, ", ");
            if (retry_count++ < MAX_RETRIES_SHOWN)
                pb_add_text_row(slice.pool, rows, "run again",
                                pb_pool_sprintf(slice.pool, "%s: %s", name ? name : "the cell",
                                                cell->host->failed_attempts.items[i]));
        }
    if (retry_count > MAX_RETRIES_SHOWN)
        pb_add_text_row(slice.pool, rows, "run again",
                        pb_pool_sprintf(slice.pool, "%zu more, which --json lists",
                                        retry_count - MAX_RETRIES_SHOWN));
}
