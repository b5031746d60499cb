#include "harness/cli/step_options.h"

#include "harness/base/step_protocol.h"
#include "harness/model/metrics.h"

#include <string.h>
#include <sys/random.h>

void pb_add_step_options(pb_step_options *options, pb_request *request) {
    const pb_option table[] = {
        {"steps", nullptr, "time steps instead of whole processes; implied by --judge step",
         .flag = &options->times_steps},
        {"sustained", nullptr, "time steps in batches that last over a second",
         .flag = &options->is_sustained},
        {"fixed-inputs", nullptr, "allow a step to be faster on repeated inputs",
         .flag = &options->has_fixed_inputs},
    };
    pb_request_add_options(request, table, PB_COUNT(table));
}

static bool add_step_outputs(pb_pool *pool, pb_parity *parity, pb_error *error) {
    if (pb_compares_outputs(parity))
        return pb_fail_invalid_input(
            error, "a step's outputs are the arrays that it returns or changes, so it "
                   "takes no --stdout, --file, --json-file or --tensors");
    pb_push(pool, parity->files, {PB_NEW_OUTPUTS, PB_COMPARE_TENSORS});
    pb_push(pool, parity->files, {PB_REPEATED_OUTPUTS, PB_COMPARE_TENSORS});
    return true;
}

bool pb_resolve_steps(pb_pool *pool, pb_step_options options, pb_strings metric_names,
                      pb_manifest *manifest, pb_protocol *protocol, pb_error *error) {
    manifest->has_steps |= manifest->is_python || options.times_steps || options.is_sustained ||
                           pb_lookup(metric_names, "step") || pb_lookup(metric_names, "first-step");
    manifest->has_fixed_inputs |= options.has_fixed_inputs;
    if (!manifest->has_steps)
        return !options.has_fixed_inputs ||
               pb_fail_invalid_input(error, "--fixed-inputs is only for steps");
    pb_strings step_metrics = pb_list_metrics(pool, true);
    PB_EACH (name, metric_names)
        if (!pb_lookup(step_metrics, *name))
            return pb_fail_invalid_input(error, "steps have no metric %s; they have %s", *name,
                                         pb_join_strings(pool, step_metrics, ", "));
    uint32_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        return pb_fail(error, "cannot generate a seed for the steps' inputs: %m");
    pb_step_settings *stepping = pb_pool_allocate(pool, 1, sizeof *stepping);
    *stepping = (pb_step_settings){
        .seed = seed, .is_sustained = options.is_sustained || pb_lookup(metric_names, "energy")};
    protocol->steps = stepping;
    return manifest->is_self_verifying || add_step_outputs(pool, &manifest->parity, error);
}

void pb_add_function_files_to_inputs(pb_pool *pool, pb_manifest *manifest) {
    if (!manifest->is_python || manifest->sources.count)
        return;
    PB_EACH (variant, manifest->variants) {
        const char *function = variant->command.argv.items[variant->command.argv.count - 1];
        const char *path =
            pb_pool_sprintf(pool, "%.*s", (int)(strrchr(function, ':') - function), function);
        if (pb_ends_with(path, ".py") && !pb_lookup(manifest->inputs, path))
            pb_push(pool, manifest->inputs, path);
    }
}
