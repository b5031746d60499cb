/* The parity row of a report: what agreed, under which tolerances, and what was not compared. */
#include "harness/archive/audit/control.h"
#include "harness/report/prose.h"

enum { MAX_NAMED_OUTPUTS = 3 };

/* Returns true if every arm has a parity counter in common with the baseline. */
static bool compares_counters(pb_slice slice) {
    bool all_arms_match = true;
    for (size_t arm = PB_CURRENT; arm < slice.experiment->protocol.arms.count; arm++) {
        pb_strings names = pb_list_parity_counters(slice.pool, slice.experiment, arm);
        bool has_common_counter = false;
        PB_EACH (name, names)
            has_common_counter |=
                pb_lookup(pb_get_run(slice.experiment, 0, 0, PB_BASELINE)->measurement.counters,
                          *name) &&
                pb_lookup(pb_get_run(slice.experiment, 0, 0, arm)->measurement.counters, *name);
        all_arms_match &= has_common_counter;
    }
    return all_arms_match;
}

static void add_clause(pb_pool *pool, pb_strings *clauses, const char *heading, const char *text) {
    if (text)
        pb_push(pool, *clauses, pb_pool_sprintf(pool, "%s: %s", heading, text));
}

static void add_tolerance(pb_pool *pool, const pb_tolerance *tolerance, pb_strings *tolerances) {
    pb_strings parts = {0};
    if (!isnan(tolerance->absolute))
        pb_push(pool, parts, pb_pool_sprintf(pool, "absolute %g", tolerance->absolute));
    if (!isnan(tolerance->relative))
        pb_push(pool, parts, pb_pool_sprintf(pool, "relative %g", tolerance->relative));
    if (tolerance->name && tolerance->mismatch_fraction > 0)
        pb_push(pool, parts,
                pb_pool_sprintf(pool, "a mismatch share of %g", tolerance->mismatch_fraction));
    const char *text = pb_join_strings(pool, parts, " and ");
    if (text && !tolerance->is_ignored)
        pb_push(pool, *tolerances,
                tolerance->name ? pb_pool_sprintf(pool, "%s for %s", text, tolerance->name) : text);
}

static pb_strings list_tolerances(pb_pool *pool, const pb_parity *parity) {
    pb_strings tolerances = {0};
    add_tolerance(pool, &parity->default_tolerance, &tolerances);
    PB_EACH (field, parity->fields)
        add_tolerance(pool, field, &tolerances);
    PB_EACH (array, parity->arrays)
        add_tolerance(pool, array, &tolerances);
    return tolerances;
}

/* Adds the properties of `own` that `other` lacks or has with another value. */
static void add_own_properties(pb_pool *pool, const pb_run *own, const pb_run *other,
                               pb_strings *differences) {
    if (!own->steps || !other->steps)
        return;
    PB_EACH (property, own->steps->properties) {
        const pb_entry *match = pb_binary_search(other->steps->properties, property->name);
        if (!match || !pb_strings_equal(match->text, property->text))
            pb_push(
                pool, *differences,
                pb_pool_sprintf(pool, "%s in %s (%s)", property->name, own->arm, property->text));
    }
}

static pb_strings list_property_differences(pb_slice slice) {
    pb_strings differences = {0};
    for (size_t cell = 0; cell < slice.experiment->protocol.cells.count; cell++)
        for (size_t arm = PB_CURRENT; arm < slice.experiment->protocol.arms.count; arm++) {
            const pb_run *baseline = pb_get_run(slice.experiment, cell, 0, PB_BASELINE);
            const pb_run *run = pb_get_run(slice.experiment, cell, 0, arm);
            add_own_properties(slice.pool, baseline, run, &differences);
            add_own_properties(slice.pool, run, baseline, &differences);
        }
    pb_sort_unique(differences);
    return differences;
}

static void add_control_clauses(pb_slice slice, pb_strings *clauses) {
    pb_strings insensitive = {0};
    bool is_inapplicable = false;
    for (size_t cell = 0;
         pb_needs_control(slice.experiment) && cell < slice.experiment->protocol.cells.count;
         cell++) {
        if (pb_get_control_outcome(slice.experiment, cell) == PB_CONTROL_INAPPLICABLE) {
            is_inapplicable = true;
            continue;
        }
        pb_strings names = pb_list_insensitive_outputs(slice.pool, slice.experiment, cell);
        pb_extend(slice.pool, insensitive, names);
    }
    pb_sort_unique(insensitive);
    add_clause(slice.pool, clauses, "also equal for other inputs",
               pb_join_truncated(slice.pool, insensitive, MAX_NAMED_OUTPUTS));
    if (is_inapplicable)
        pb_push(slice.pool, *clauses,
                "no negative control, since the inputs do not depend on the seed");
}

const char *pb_format_parity(pb_slice slice) {
    const pb_manifest *manifest = &slice.experiment->manifest;
    bool has_counters = compares_counters(slice);
    if (!pb_has_results(manifest))
        return has_counters ? "results were not compared; work counters agree"
                            : "results were not compared (see --stdout, --file and --tensors)";
    pb_strings ignored = {0}, clauses = {0};
    PB_EACH (field, manifest->parity.fields)
        if (field->is_ignored)
            pb_push(slice.pool, ignored, field->name);

    bool has_arrays = (*slice.experiment->runs.items)->arrays.count;
    pb_push(slice.pool, clauses,
            pb_pool_sprintf(slice.pool, "results %sagree in every pair",
                            has_counters && !has_arrays ? "and work counters " : ""));
    add_clause(slice.pool, &clauses, "ignored", pb_join_strings(slice.pool, ignored, ", "));
    add_clause(slice.pool, &clauses, "tolerances",
               pb_join_strings(slice.pool, list_tolerances(slice.pool, &manifest->parity), ", "));
    if (has_arrays)
        pb_push(slice.pool, clauses,
                pb_pool_sprintf(slice.pool,
                                "%s%s were compared%s, and the audit rechecked a sample",
                                ignored.count ? "the other " : "",
                                manifest->is_self_verifying ? "arrays" : "tensors",
                                ignored.count ? "" : " in full"));
    add_clause(slice.pool, &clauses, "equal values with other properties",
               pb_join_truncated(slice.pool, list_property_differences(slice), MAX_NAMED_OUTPUTS));
    add_control_clauses(slice, &clauses);
    return pb_join_strings(slice.pool, clauses, "; ");
}
