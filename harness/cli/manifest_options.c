#include "harness/cli/manifest_options.h"

#include "harness/base/command_line.h"
#include "harness/cli/arms.h"

#include <float.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void pb_add_manifest_options(pb_manifest_options *options, pb_request *request) {
    const pb_option table[] = {
        {"shell", nullptr, "run the commands through bash", .flag = &options->uses_shell},
        {"python", "[ARM:]PATH", "interpreter for FILE.py:FUNCTION (default: python3); repeatable",
         .list = &options->interpreters},
        {"source", "PATTERN", "snapshot the matching files, and run in the copy; repeatable",
         .list = &options->sources},
        {"build", "COMMAND", "build each arm's copy with this command",
         .text = &options->build_command},
        {"input", "PATH", "record and verify the hash of an input file or directory; repeatable",
         .list = &options->inputs},
        {"stdin", "FILE", "give every run this file as standard input",
         .text = &options->stdin_path},
        {"before", "COMMAND", "run this command, untimed, before every run of every arm",
         .text = &options->before_command},
        {"accept-status", "N", "treat this exit status as success; repeatable",
         .list = &options->accepted_statuses},
        {"stdout", "FORM", "compare standard output, as bytes or json",
         .text = &options->stdout_form},
        {"file", "PATH", "compare this output file as bytes; repeatable",
         .list = &options->output_files[PB_COMPARE_BYTES]},
        {"json-file", "PATH", "compare this output file as JSON; repeatable",
         .list = &options->output_files[PB_COMPARE_JSON]},
        {"tensors", "PATH", "compare this .npy, .npz or .safetensors output file; repeatable",
         .list = &options->output_files[PB_COMPARE_TENSORS]},
        {"absolute", "[FIELD=]X", "absolute tolerance for JSON numbers or tensors; repeatable",
         .list = &options->absolute_tolerances},
        {"relative", "[FIELD=]X",
         "relative tolerance, as a fraction of the larger value; repeatable",
         .list = &options->relative_tolerances},
        {"ignore", "FIELD", "do not compare this JSON field or tensor; repeatable",
         .list = &options->ignored_fields},
    };
    pb_request_add_options(request, table, PB_COUNT(table));
}

static pb_tolerance *get_or_add_field(pb_pool *pool, pb_parity *parity, const char *name) {
    pb_tolerance *existing = pb_lookup(parity->fields, name);
    return existing ? existing : pb_push(pool, parity->fields, PB_NO_TOLERANCE(name));
}

static bool add_tolerances(pb_pool *pool, pb_parity *parity, pb_strings arguments,
                           const char *option_name, pb_error *error) {
    PB_EACH (text, arguments) {
        const char *equals = strrchr(*text, '=');
        double value;
        if (!pb_parse_real(equals ? equals + 1 : *text, 0, DBL_MAX, &value))
            return pb_fail_invalid_input(error, "--%s takes a number, or FIELD=NUMBER, not '%s'",
                                         option_name, *text);
        pb_tolerance *tolerance =
            equals ? get_or_add_field(pool, parity,
                                      pb_pool_sprintf(pool, "%.*s", (int)(equals - *text), *text))
                   : &parity->default_tolerance;
        double *bound =
            pb_strings_equal(option_name, "absolute") ? &tolerance->absolute : &tolerance->relative;
        if (!isnan(*bound) && *bound != value)
            return pb_fail_invalid_input(error, "--%s is given twice for %s", option_name,
                                         equals ? tolerance->name : "all numbers");
        *bound = value;
    }
    return true;
}

static bool add_parity(pb_pool *pool, const pb_manifest_options *options, pb_parity *parity,
                       pb_error *error) {
    for (pb_parity_format form = PB_COMPARE_BYTES; form <= PB_COMPARE_TENSORS; form++) {
        if (form != PB_COMPARE_TENSORS &&
            pb_strings_equal(options->stdout_form, pb_parity_format_names[form]))
            parity->stdout_format = form;
        PB_EACH (name, options->output_files[form]) {
            const pb_output_file *existing = pb_lookup(parity->files, *name);
            if (existing && existing->format != form)
                return pb_fail_invalid_input(
                    error, "%s is given to be compared as both %s and %s; choose one", *name,
                    pb_parity_format_names[existing->format], pb_parity_format_names[form]);
            if (!existing)
                pb_push(pool, parity->files, {*name, form});
        }
    }
    if (options->stdout_form && !parity->stdout_format)
        return pb_fail_invalid_input(error, "--stdout takes bytes or json, not '%s'",
                                     options->stdout_form);
    PB_EACH (name, options->ignored_fields)
        get_or_add_field(pool, parity, *name)->is_ignored = true;
    return add_tolerances(pool, parity, options->absolute_tolerances, "absolute", error) &&
           add_tolerances(pool, parity, options->relative_tolerances, "relative", error);
}

/* Text with a space may be a file name that contains one, or a command whose last argument is
 * FILE.py:FUNCTION. It is a function only if that file exists. */
static bool is_python_function(pb_pool *pool, const char *text) {
    return pb_is_function_reference(text) &&
           (!strchr(text, ' ') ||
            pb_path_exists(pb_pool_sprintf(pool, "%.*s", (int)(strrchr(text, ':') - text), text)));
}

static bool detect_python_functions(pb_pool *pool, const pb_manifest_options *options,
                                    pb_strings commands, pb_manifest *manifest, pb_error *error) {
    manifest->is_python = commands.count && is_python_function(pool, *commands.items);
    PB_EACH (text, commands)
        if (is_python_function(pool, *text) != manifest->is_python)
            return pb_fail_invalid_input(
                error, "%s is a Python function and %s is not; give FILE.py:FUNCTION for both",
                manifest->is_python ? *commands.items : *text,
                manifest->is_python ? *text : *commands.items);
    return manifest->is_python || !options->interpreters.count ||
           pb_fail_invalid_input(error, "--python is for functions, given as FILE.py:FUNCTION");
}

/* Returns the ARM of a --python ARM:PATH, or nullptr if it is a path for all arms. */
static const char *get_interpreter_arm(pb_pool *pool, const char *argument) {
    if (fnmatch("@(baseline|current|?(arm-)+([0-9])):*", argument, FNM_EXTMATCH) != 0)
        return nullptr;
    return pb_pool_sprintf(pool, "%.*s", (int)strcspn(argument, ":"), argument);
}

bool pb_has_arm_interpreter(const pb_manifest_options *options) {
    PB_AUTO_POOL *pool = pb_pool_new();
    PB_EACH (argument, options->interpreters)
        if (get_interpreter_arm(pool, *argument))
            return true;
    return false;
}

/* What can choose an interpreter, from the lowest precedence to the highest. */
typedef enum {
    FROM_PATH,
    FROM_VARIABLE,
    FROM_OPTION,
    FROM_ARM_VARIABLE,
    FROM_ARM_OPTION,
    SOURCE_COUNT
} interpreter_source;

static bool choose_interpreter(pb_pool *pool, const pb_manifest_options *options, size_t arm,
                               const char *arm_name, const char **interpreter, pb_error *error) {
    const char *choices[SOURCE_COUNT] = {nullptr};
    PB_EACH (argument, *options->variables) {
        const char *selector;
        pb_entry variable;
        if (!pb_parse_env_option(pool, *argument, &selector, &variable, error))
            return false;
        if (selector && !pb_matches_arm(selector, arm, arm_name))
            continue;
        if (pb_strings_equal(variable.name, "PAIRBENCH_PYTHON"))
            choices[selector ? FROM_ARM_VARIABLE : FROM_VARIABLE] = variable.text;
        if (pb_strings_equal(variable.name, "PATH"))
            choices[FROM_PATH] = "python3";
    }
    PB_EACH (argument, options->interpreters) {
        const char *selector = get_interpreter_arm(pool, *argument);
        if (selector && !pb_matches_arm(selector, arm, arm_name))
            continue;
        const char *path = selector ? strchr(*argument, ':') + 1 : *argument;
        const char **choice = &choices[selector ? FROM_ARM_OPTION : FROM_OPTION];
        if (*choice && !pb_strings_equal(*choice, path))
            return pb_fail_invalid_input(error, "--python is given twice for %s",
                                         selector ? arm_name : "all arms");
        *choice = path;
    }
    *interpreter = getenv("PAIRBENCH_PYTHON") ? getenv("PAIRBENCH_PYTHON") : "python3";
    for (int source = 0; source < SOURCE_COUNT; source++)
        if (choices[source])
            *interpreter = choices[source];
    return true;
}

static const char *get_arm_name(pb_pool *pool, size_t arm, size_t arm_count) {
    if (arm == PB_BASELINE)
        return "baseline";
    return arm_count == PB_ARMS_PER_PAIR ? "current" : pb_pool_sprintf(pool, "arm-%zu", arm + 1);
}

static bool check_interpreter_arms(pb_pool *pool, const pb_manifest_options *options,
                                   size_t arm_count, pb_error *error) {
    PB_EACH (argument, options->interpreters) {
        const char *selector = get_interpreter_arm(pool, *argument);
        bool is_known = !selector;
        for (size_t arm = 0; selector && arm < arm_count; arm++)
            is_known |= pb_matches_arm(selector, arm, get_arm_name(pool, arm, arm_count));
        if (!is_known)
            return pb_fail_invalid_input(
                error, "--python %s names no arm; give baseline, current or a position from 1",
                *argument);
    }
    return true;
}

/* One command serves both arms as the variant "main", unless their interpreters differ. */
static bool add_variants(pb_pool *pool, const pb_manifest_options *options, pb_strings commands,
                         pb_manifest *manifest, pb_error *error) {
    size_t arm_count = commands.count == 1 ? PB_ARMS_PER_PAIR : commands.count;
    if (!detect_python_functions(pool, options, commands, manifest, error) ||
        !check_interpreter_arms(pool, options, arm_count, error))
        return false;
    for (size_t arm = 0; arm < arm_count; arm++) {
        const char *text = commands.items[arm % commands.count], *interpreter;
        pb_variant *variant = pb_push(pool, manifest->variants,
                                      {.name = get_arm_name(pool, arm, arm_count),
                                       .command = {.text = manifest->is_python ? nullptr : text}});
        if (!manifest->is_python)
            continue;
        if (!choose_interpreter(pool, options, arm, variant->name, &interpreter, error))
            return false;
        pb_extend(pool, variant->command.argv, PB_STRINGS(interpreter, text));
    }
    pb_variant *variants = manifest->variants.items;
    if (commands.count == 1 && pb_string_lists_equal(variants[PB_BASELINE].command.argv,
                                                     variants[PB_CURRENT].command.argv)) {
        manifest->variants.count = 1;
        variants->name = "main";
    }
    pb_strings texts = {0};
    pb_extend(pool, texts, commands);
    pb_extend(pool, texts,
              PB_STRINGS(manifest->build.text, manifest->before.text, manifest->standard_input));
    PB_EACH (text, texts)
        if (*text && !pb_is_utf8(*text))
            return pb_fail_invalid_input(error, "\"%s\" is not UTF-8",
                                         pb_sanitize_text(*text).text);
    return true;
}

bool pb_compose_manifest(const pb_manifest_options *options, pb_request *request, const char *name,
                         pb_strings commands, pb_error *error) {
    pb_pool *pool = request->pool;
    pb_manifest manifest = {.name = name,
                            .standard_input = options->stdin_path,
                            .uses_shell = options->uses_shell,
                            .sources = options->sources,
                            .inputs = options->inputs,
                            .build = {.text = options->build_command},
                            .before = {.text = options->before_command},
                            .parity = {.default_tolerance = PB_NO_TOLERANCE(nullptr)}};
    PB_EACH (text, options->accepted_statuses) {
        long status;
        if (!pb_parse_integer(*text, 0, 255, &status))
            return pb_fail_invalid_input(
                error, "--accept-status takes a number from 0 to 255, not '%s'", *text);
        pb_push(pool, manifest.accept_status, status);
    }
    if (!add_variants(pool, options, commands, &manifest, error) ||
        !add_parity(pool, options, &manifest.parity, error))
        return false;
    /* Encoding and decoding it applies the same limits as to a manifest file. */
    json_auto_t *document = pb_encode(&pb_manifest_descriptor, &manifest);
    return pb_decode_or_fail(&pb_manifest_descriptor, document, &request->workload.manifest, pool,
                             "the comparison", error) &&
           pb_workload_resolve_paths(&request->workload, "the comparison", error);
}
