/* What the user asked to measure. The command line, or an archive for a rerun, fills in a
 * specification, and nothing changes it afterwards. Unlike an archived protocol, it holds the
 * user's own paths and secrets. */
#ifndef PB_MODEL_SPECIFICATION_H
#define PB_MODEL_SPECIFICATION_H

#include "harness/model/manifest.h"
#include "harness/model/protocol.h"

/* A manifest and the directory that its paths are relative to. See runner/workload.h. */
typedef struct {
    pb_pool *pool; /* not owned; holds the manifest and `root` */
    pb_manifest manifest;
    const char *root;      /* a real path */
    json_t *result_schema; /* owned; may be nullptr */
    bool is_installed; /* `root` comes from `make install`: it is read-only, and has no git history
                        */
} pb_workload;

typedef struct {
    const pb_workload *workload;
    /* The arms, cells, metrics and gates. Digests, commits and the machine are not filled in. */
    pb_protocol protocol;
    double budget_seconds; /* NaN if protocol.pairs is set */
    bool reach_interval;   /* exceed the budget if an interval needs more pairs */
    bool no_namespace;     /* --no-namespace */
    bool no_trace;         /* --no-trace */
} pb_specification;

/* Returns the variant that the arm at index `arm` runs. */
static inline const pb_variant *pb_get_specified_variant(const pb_specification *spec, size_t arm) {
    return pb_lookup(spec->workload->manifest.variants, spec->protocol.arms.items[arm].variant);
}

/* Returns the swept parameters' values in the cell at index `cell`. */
static inline pb_entries pb_get_cell_parameters(const pb_specification *spec, size_t cell) {
    return spec->protocol.cells.items[cell].parameters;
}

#endif
