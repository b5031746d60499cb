#include "harness/cli/arms.h"

#include "harness/base/command_line.h"

#include <string.h>

void pb_add_suite_options(pb_arm_options *options, pb_request *request) {
    const pb_option table[] = {
        {"sweep", "NAME=A,B,...", "compare at each value, substituting it for {NAME}; repeatable",
         .list = &options->sweeps},
        {"env", "[ARM:]NAME=VALUE", "set an environment variable for one arm or all; repeatable",
         .list = &options->variables},
    };
    pb_request_add_options(request, table, PB_COUNT(table));
}

bool pb_apply_sweep_options(pb_pool *pool, const pb_arm_options *options, pb_manifest *manifest,
                            pb_error *error) {
    pb_strings seen_names = {0};
    PB_EACH (argument, options->sweeps) {
        size_t length = strcspn(*argument, "=");
        if (!length || !(*argument)[length])
            return pb_fail_invalid_input(error, "--sweep takes NAME=A,B,..., not '%s'", *argument);
        pb_sweep_axis axis = {.name = pb_pool_sprintf(pool, "%.*s", (int)length, *argument),
                              .values = pb_split_string(pool, *argument + length + 1, ",")};
        PB_EACH (value, axis.values)
            *value += strspn(*value, " ");
        if (pb_lookup(seen_names, axis.name))
            return pb_fail_invalid_input(
                error, "--sweep is given twice for %s; list all its values at once", axis.name);
        pb_push(pool, seen_names, axis.name);
        pb_sweep_axis *existing = pb_lookup(manifest->sweep, axis.name);
        if (existing)
            *existing = axis;
        else
            pb_push(pool, manifest->sweep, axis);
    }
    return true;
}

bool pb_parse_env_option(pb_pool *pool, const char *argument, const char **selector,
                         pb_entry *variable, pb_error *error) {
    size_t length = strcspn(argument, "=");
    char *key = pb_pool_sprintf(pool, "%.*s", (int)length, argument);
    char *colon = strrchr(key, ':');
    *selector = colon ? key : nullptr;
    if (colon)
        *colon = '\0';
    *variable = (pb_entry){.name = colon ? colon + 1 : key, .text = argument + length + 1};
    return (argument[length] && pb_is_identifier(variable->name)) ||
           pb_fail_invalid_input(error, "--env takes NAME=VALUE or ARM:NAME=VALUE, not '%s'",
                                 argument);
}

bool pb_has_arm_variable(const pb_arm_options *options) {
    PB_EACH (argument, options->variables)
        if (strcspn(*argument, ":") < strcspn(*argument, "="))
            return true;
    return false;
}

void pb_set_variable(pb_pool *pool, pb_entries *variables, pb_entry variable) {
    pb_entry *existing = pb_lookup(*variables, variable.name);
    if (existing)
        *existing = variable;
    else
        pb_push(pool, *variables, variable);
}

bool pb_matches_arm(const char *selector, size_t arm, const char *arm_name) {
    long position;
    return pb_strings_equal(selector, arm_name) ||
           pb_strings_equal(selector, arm == PB_BASELINE ? "baseline" : "current") ||
           (pb_parse_integer(selector, 1, PB_MAX_ARMS, &position) && (size_t)position == arm + 1);
}

/* Applies the --env options that have an ARM if `is_arm_pass`, and otherwise those that do not. */
static bool apply_env_options(pb_pool *pool, pb_strings arguments, bool is_arm_pass,
                              pb_protocol *protocol, pb_error *error) {
    pb_entries seen = {0};
    PB_EACH (argument, arguments) {
        const char *selector;
        pb_entry variable;
        if (!pb_parse_env_option(pool, *argument, &selector, &variable, error))
            return false;
        const char *key = pb_pool_sprintf(pool, "%.*s", (int)strcspn(*argument, "="), *argument);
        pb_push(pool, seen, {key, variable.text});
        if (!pb_strings_equal(variable.text, pb_get_entry_text(seen, key)))
            return pb_fail_invalid_input(error, "--env is given twice for %s", key);
        if (is_arm_pass != (selector != nullptr))
            continue;
        bool has_match = false;
        for (size_t arm = 0; arm < protocol->arms.count; arm++)
            if (!selector || pb_matches_arm(selector, arm, protocol->arms.items[arm].name)) {
                pb_set_variable(pool, &protocol->arms.items[arm].variables, variable);
                has_match = true;
            }
        if (!has_match)
            return pb_fail_invalid_input(
                error, "--env %s names no arm; give baseline, current or a position from 1",
                *argument);
    }
    return true;
}

/* Returns the manifest's default baseline and candidate, or else all of its variants in order. */
static pb_strings get_default_variants(const pb_workload *workload, bool has_gpu) {
    const pb_manifest *manifest = &workload->manifest;
    pb_variant_pair pairing = manifest->defaults.cpu;
    if (!pairing.baseline || (has_gpu && manifest->defaults.gpu.baseline))
        pairing = manifest->defaults.gpu;
    if (!pairing.baseline && pb_lookup(manifest->variants, "baseline") &&
        pb_lookup(manifest->variants, "current"))
        pairing = (pb_variant_pair){"baseline", "current"};
    pb_strings names = {0};
    if (pairing.baseline)
        pb_extend(workload->pool, names, PB_STRINGS(pairing.baseline, pairing.current));
    else
        PB_EACH (variant, manifest->variants)
            pb_push(workload->pool, names, variant->name);
    return names;
}

/* Returns each arm's variant name, the baseline's first. If the arms differ by revision, both
 * default to the same variant. A name is nullptr if the manifest has no variant to default to. */
static pb_strings choose_variants(const pb_workload *workload, const pb_arm_options *options,
                                  bool has_gpu) {
    pb_pool *pool = workload->pool;
    pb_strings defaults = get_default_variants(workload, has_gpu);
    bool has_revision = options->baseline_commit || options->current_commit;
    const char *baseline = options->baseline_variant;
    if (!baseline && defaults.count)
        baseline = *defaults.items;
    pb_strings names = {0};
    pb_push(pool, names, baseline);
    if (options->candidate_variants.count)
        pb_extend(pool, names, options->candidate_variants);
    else if (has_revision && options->baseline_variant)
        pb_push(pool, names, baseline);
    else if (defaults.count <= PB_ARMS_PER_PAIR)
        pb_push(pool, names, defaults.count ? defaults.items[defaults.count - 1] : nullptr);
    else
        PB_EACH (name, defaults)
            if (!pb_strings_equal(*name, baseline))
                pb_push(pool, names, *name);
    if (has_revision && !options->baseline_variant && names.count == PB_ARMS_PER_PAIR)
        names.items[PB_BASELINE] = names.items[PB_CURRENT];
    return names;
}

/* Returns why GPU variants cannot run, or nullptr if they can. */
static const char *explain_missing_gpu(pb_system *system, const pb_workload *workload,
                                       const char *sbatch_options) {
    if (sbatch_options)
        return strstr(sbatch_options, "gpu") || strstr(sbatch_options, "-G")
                   ? nullptr
                   : "--slurm requests no GPU";
    pb_error error;
    if (pb_workload_check_gpu(system, workload, &error))
        return nullptr;
    return pb_pool_sprintf(workload->pool, "%s%s", error.text, error.private_text);
}

bool pb_resolve_arms(pb_system *system, const pb_workload *workload, const pb_arm_options *options,
                     pb_protocol *protocol, pb_error *error) {
    pb_pool *pool = workload->pool;
    const pb_manifest *manifest = &workload->manifest;
    const char *no_gpu_reason = explain_missing_gpu(system, workload, options->sbatch_options);
    if (no_gpu_reason && !options->baseline_variant && !options->candidate_variants.count &&
        manifest->defaults.gpu.baseline && manifest->defaults.cpu.baseline)
        fprintf(stderr, "comparing CPU variants: %s\n", no_gpu_reason);
    pb_strings names = choose_variants(workload, options, !no_gpu_reason);
    if (names.count > PB_MAX_ARMS)
        return pb_fail_invalid_input(error, "there are over %d arms; choose some with --current",
                                     PB_MAX_ARMS);
    for (size_t i = 0; i < names.count; i++) {
        const pb_variant *variant = pb_workload_get_variant(workload, names.items[i], error);
        if (!variant)
            return false;
        if (pb_needs_gpu(variant) && no_gpu_reason)
            return pb_fail_invalid_input(error, "%s is a GPU variant: %s", variant->name,
                                         no_gpu_reason);
        pb_arm arm = {.name = variant->name,
                      .variant = variant->name,
                      .revision =
                          i == PB_BASELINE ? options->baseline_commit : options->current_commit};
        if (names.count <= PB_ARMS_PER_PAIR)
            arm.name = i == PB_BASELINE ? "baseline" : "current";
        if (pb_lookup(protocol->arms, arm.name))
            arm.name = pb_pool_sprintf(pool, "%s-%zu", arm.name, i + 1);
        pb_extend(pool, arm.variables, manifest->env);
        PB_EACH (variable, variant->env)
            pb_set_variable(pool, &arm.variables, *variable);
        pb_push(pool, protocol->arms, arm);
    }
    /* A variable for one arm overrides a variable for all, so it is applied last. */
    return apply_env_options(pool, options->variables, false, protocol, error) &&
           apply_env_options(pool, options->variables, true, protocol, error);
}
