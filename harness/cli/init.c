/* pairbench init: writes the manifest that compare would run, for the user to edit. */
#include "harness/cli/arms.h"
#include "harness/cli/commands.h"
#include "harness/cli/manifest_options.h"

#define MANIFEST_FILE "pairbench.json"

static bool write_manifest(const json_t *manifest, pb_error *error) {
    PB_AUTO char *text = json_dumps(manifest, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    FILE *file = fopen(MANIFEST_FILE, "wxe");
    if (!file)
        return pb_fail_invalid_input(error, "cannot create " MANIFEST_FILE ": %m");
    bool is_written = fprintf(file, "%s\n", text) > 0;
    return (fclose(file) == 0 && is_written) ||
           pb_fail(error, "cannot write " MANIFEST_FILE ": %m");
}

static bool apply_env_options(pb_pool *pool, const pb_arm_options *arms, pb_manifest *manifest,
                              pb_error *error) {
    PB_EACH (argument, arms->variables) {
        const char *selector;
        pb_entry variable;
        if (!pb_parse_env_option(pool, *argument, &selector, &variable, error))
            return false;
        pb_variant *variant = pb_lookup(manifest->variants, selector);
        if (selector && !variant)
            return pb_fail_invalid_input(
                error, "--env %s names no variant; give a command for each arm", *argument);
        pb_set_variable(pool, variant ? &variant->env : &manifest->env, variable);
    }
    return true;
}

/* Without a command, it writes a template that builds with make and compares with HEAD. */
static bool create_manifest(pb_manifest_options options, const pb_arm_options *arms,
                            pb_request *request, pb_error *error) {
    pb_manifest *manifest = &request->workload.manifest;
    pb_strings commands = request->operands.count ? request->operands : PB_STRINGS("./my-program");
    if (!request->operands.count) {
        options.build_command = options.build_command ? options.build_command : "make";
        options.stdout_form = options.stdout_form ? options.stdout_form : "bytes";
    }
    if (commands.count == 1 && !options.sources.count)
        pb_push(request->pool, options.sources, ".");
    if (!pb_compose_manifest(&options, request, "my-program", commands, error) ||
        !pb_apply_sweep_options(request->pool, arms, manifest, error) ||
        !apply_env_options(request->pool, arms, manifest, error))
        return false;
    manifest->baseline_commit = commands.count == 1 ? "HEAD" : nullptr;
    json_auto_t *document = pb_encode(&pb_manifest_descriptor, manifest);
    if (!pb_resolve_manifest(request->pool, manifest, MANIFEST_FILE, error) ||
        !write_manifest(document, error))
        return false;
    printf("wrote " MANIFEST_FILE "; %s: pairbench bench " MANIFEST_FILE "\n",
           request->operands.count ? "to run it" : "set its command and build, then run");
    return true;
}

bool pb_handle_init(pb_system *system, char **arguments, pb_error *error) {
    pb_arm_options arms = {0};
    pb_manifest_options options = {.variables = &arms.variables};
    PB_AUTO_REQUEST request =
        pb_request_create(system, "init ['COMMAND'...] [OPTION...]",
                          "init ./app --build make --stdout json --relative 1e-6", PB_MAX_ARMS);
    pb_add_manifest_options(&options, &request);
    pb_add_suite_options(&arms, &request);
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help || create_manifest(options, &arms, &request, error));
}
