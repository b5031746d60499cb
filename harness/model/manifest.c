/* Validates and resolves a decoded manifest for a new experiment. */
#include "harness/model/manifest.h"

#include "harness/base/command_line.h"

static bool has_output_format(const pb_parity *parity, pb_parity_format format) {
    bool found = parity->stdout_format == format;
    PB_EACH (file, parity->files)
        found |= file->format == format;
    return found;
}

static void check_tolerance(const pb_tolerance *tolerance, pb_diagnostics *diagnostics) {
    if (tolerance->relative >= 1)
        pb_add_diagnostic(
            diagnostics,
            "a relative tolerance of %g lets any number agree with zero; it is a fraction, so "
            "%g%% is %g",
            tolerance->relative, tolerance->relative, tolerance->relative / 100);
}

static void check_parity(const pb_manifest *manifest, pb_diagnostics *diagnostics) {
    const pb_parity *parity = &manifest->parity;
    if (pb_lookup(parity->files, "stdout"))
        pb_add_diagnostic(diagnostics,
                          "parity.files has the reserved name stdout; write it as ./stdout");
    if (parity->stdout_format == PB_COMPARE_TENSORS)
        pb_add_diagnostic(
            diagnostics, "parity.stdout cannot be \"tensors\"; tensors are read from parity.files");
    if (parity->arrays.count && !manifest->is_self_verifying)
        pb_add_diagnostic(diagnostics,
                          "parity.arrays requires a self-verifying program (\"worker\": true)");
    bool has_numbers = manifest->is_self_verifying || has_output_format(parity, PB_COMPARE_JSON) ||
                       has_output_format(parity, PB_COMPARE_TENSORS);
    if (!has_numbers && (pb_is_tolerance_given(&parity->default_tolerance) || parity->fields.count))
        pb_add_diagnostic(diagnostics,
                          "parity has tolerances, but no output to compare as JSON or tensors");
    check_tolerance(&parity->default_tolerance, diagnostics);
    PB_EACH (field, parity->fields)
        check_tolerance(field, diagnostics);
    PB_EACH (array, parity->arrays) {
        check_tolerance(array, diagnostics);
        if (array->mismatch_fraction >= 1)
            pb_add_diagnostic(diagnostics, "a mismatch_share of %g lets every row of %s differ",
                              array->mismatch_fraction, array->name);
    }
}

static void check_variable_names(pb_entries variables, pb_diagnostics *diagnostics) {
    PB_EACH (variable, variables)
        if (!pb_is_identifier(variable->name))
            pb_add_diagnostic(diagnostics, "'%s' in env is not a valid variable name",
                              variable->name);
}

static void check_manifest(const pb_manifest *manifest, pb_diagnostics *diagnostics) {
    if (manifest->is_self_verifying &&
        (pb_compares_outputs(&manifest->parity) || !manifest->sources.count))
        pb_add_diagnostic(diagnostics,
                          "a self-verifying program (\"worker\": true) requires sources, and saves "
                          "its own result without parity.stdout or parity.files");
    check_parity(manifest, diagnostics);
    check_variable_names(manifest->env, diagnostics);
    PB_EACH (variant, manifest->variants)
        check_variable_names(variant->env, diagnostics);
}

typedef struct {
    pb_pool *pool;
    pb_strings parameters;
    bool uses_shell;
} command_parser;

/* Converts command->text to an argv. An untimed command with shell syntax falls back to bash, whose
 * start-up time does not matter there, so only a timed command can fail. */
static bool resolve_command(const command_parser *parser, pb_manifest_command *command,
                            bool is_timed, pb_error *error) {
    const char *text = command->text;
    if (!text)
        return true;
    command->text = nullptr;
    if (!parser->uses_shell) {
        if (pb_split_command(parser->pool, text, parser->parameters, &command->argv, error))
            return true;
        if (is_timed)
            return false;
    }
    command->argv = pb_build_shell_argv(parser->pool, text);
    return true;
}

bool pb_resolve_manifest(pb_pool *pool, pb_manifest *manifest, const char *name, pb_error *error) {
    pb_diagnostics diagnostics = {0};
    check_manifest(manifest, &diagnostics);
    if (!pb_close_diagnostics(&diagnostics, PB_INVALID_INPUT,
                              pb_pool_sprintf(pool, "%s is not valid", name), error))
        return false;
    command_parser parser = {.pool = pool, .uses_shell = manifest->uses_shell};
    PB_EACH (axis, manifest->sweep)
        pb_push(pool, parser.parameters, axis->name);
    pb_manifest_command *untimed[] = {&manifest->build, &manifest->before, &manifest->toolchain,
                                      &manifest->build_check, &manifest->gpu_check};
    for (size_t i = 0; i < PB_COUNT(untimed); i++)
        resolve_command(&parser, untimed[i], false, error);
    PB_EACH (variant, manifest->variants) {
        resolve_command(&parser, &variant->build, false, error);
        if (!variant->build.argv.count)
            variant->build = manifest->build;
        if (!resolve_command(&parser, &variant->command, true, error))
            return false;
        pb_strings argv = variant->command.argv;
        if (manifest->is_python &&
            !(argv.count > 1 && pb_is_function_reference(argv.items[argv.count - 1])))
            return pb_fail_invalid_input(
                error, "%s: the command of %s must be an interpreter, and then FILE.py:FUNCTION",
                name, variant->name);
    }
    return true;
}
