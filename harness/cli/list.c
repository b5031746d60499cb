/* pairbench list: prints the built-in workloads. */
#include "harness/cli/commands.h"
#include "harness/cli/request.h"

static bool print_workload(pb_pool *pool, const char *name, pb_error *error) {
    pb_workload workload = {.pool = pool};
    bool ok = pb_workload_open(&workload, name, error);
    if (ok) {
        const char *description = workload.manifest.description;
        printf("%-13s %s\n%-13s variants:", name, description ? description : "", "");
        PB_EACH (variant, workload.manifest.variants)
            printf(" %s%s", variant->name, pb_needs_gpu(variant) ? " (GPU)" : "");
        printf("\n");
    }
    pb_workload_close(&workload);
    return ok;
}

static bool print_workloads(pb_pool *pool, pb_error *error) {
    pb_strings names;
    bool ok = pb_list_built_in_workloads(pool, &names, error);
    PB_EACH (name, names)
        ok = ok && print_workload(pool, *name, error);
    return ok;
}

bool pb_handle_list(pb_system *system, char **arguments, pb_error *error) {
    PB_AUTO_REQUEST request = pb_request_create(system, "list", "list", 0);
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help || print_workloads(request.pool, error));
}
