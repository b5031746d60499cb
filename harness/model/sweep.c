#include "harness/model/sweep.h"

#include "harness/base/command_line.h"
#include "harness/base/files.h"
#include "harness/base/paths.h"

#include <fnmatch.h>
#include <string.h>

/* Returns true if {NAME}, and not ${NAME}, starts at `cursor`, which points into `text`. */
static bool is_parameter_at(const char *text, const char *cursor, const char *name) {
    return *cursor == '{' && (cursor == text || cursor[-1] != '$') &&
           pb_starts_with(cursor + 1, name) && cursor[strlen(name) + 1] == '}';
}

const char *pb_substitute_parameters(pb_pool *pool, const char *text, pb_entries parameters) {
    if (!text || !parameters.count || !strchr(text, '{'))
        return text;
    pb_bytes substituted = {0};
    FILE *stream = open_memstream(&substituted.data, &substituted.size);
    for (const char *cursor = text; *cursor; cursor++) {
        const pb_entry *found = nullptr;
        PB_EACH (parameter, parameters)
            if (is_parameter_at(text, cursor, parameter->name))
                found = parameter;
        if (found) {
            fputs(found->text, stream);
            cursor += strlen(found->name) + 1;
        } else {
            fputc(*cursor, stream);
        }
    }
    fclose(stream);
    return pb_pool_adopt(pool, substituted.data);
}

pb_strings pb_substitute_in_strings(pb_pool *pool, pb_strings texts, pb_entries parameters) {
    pb_strings substituted = {0};
    PB_EACH (text, texts)
        pb_push(pool, substituted, pb_substitute_parameters(pool, *text, parameters));
    return substituted;
}

pb_entries pb_substitute_in_entries(pb_pool *pool, pb_entries entries, pb_entries parameters) {
    pb_entries substituted = {0};
    PB_EACH (entry, entries)
        pb_push(pool, substituted,
                {entry->name, pb_substitute_parameters(pool, entry->text, parameters)});
    return substituted;
}

pb_entries pb_list_cell_options(pb_pool *pool, const pb_manifest *manifest, pb_entries options,
                                pb_entries parameters) {
    pb_entries cell_options = pb_substitute_in_entries(pool, options, parameters);
    PB_EACH (parameter, parameters)
        if (pb_lookup(manifest->options, parameter->name) &&
            !pb_lookup(cell_options, parameter->name))
            pb_push(pool, cell_options, *parameter);
    return cell_options;
}

/* The strings in which parameters are substituted. */
typedef struct {
    pb_pool *pool;
    pb_strings texts;
    pb_strings scripts;         /* those of `texts` that a shell interprets */
    bool passes_all_parameters; /* a Python function receives every parameter by name */
} template_set;

static void add_command(template_set *templates, pb_strings argv) {
    pb_extend(templates->pool, templates->texts, argv);
    /* The shell may follow a wrapper, as in `env A=1 timeout 9 sh -ec SCRIPT`. */
    bool follows_shell = false;
    for (size_t i = 0; i + 1 < argv.count; i++) {
        follows_shell |= fnmatch("@(?(a|ba|da|k|mk|z|c|tc|fi)sh|su|runuser|flock)",
                                 pb_get_file_name(argv.items[i]), FNM_EXTMATCH) == 0;
        if (follows_shell && fnmatch("-*([a-zA-Z])c*([a-zA-Z])", argv.items[i], FNM_EXTMATCH) == 0)
            pb_push(templates->pool, templates->scripts, argv.items[i + 1]);
    }
}

static void add_values(template_set *templates, pb_entries entries) {
    PB_EACH (entry, entries)
        pb_push(templates->pool, templates->texts, entry->text);
}

static template_set list_templates(pb_pool *pool, const pb_manifest *manifest,
                                   const pb_protocol *protocol) {
    template_set templates = {.pool = pool, .passes_all_parameters = manifest->is_python};
    add_command(&templates, manifest->before.argv);
    add_values(&templates, protocol->options);
    if (manifest->standard_input)
        pb_push(pool, templates.texts, manifest->standard_input);
    PB_EACH (arm, protocol->arms) {
        const pb_variant *variant = pb_lookup(manifest->variants, arm->variant);
        add_command(&templates, variant->command.argv);
        add_command(&templates, variant->build.argv);
        add_values(&templates, arm->variables);
    }
    return templates;
}

static bool contains_parameter(pb_strings texts, const char *name) {
    PB_EACH (text, texts)
        for (const char *cursor = *text; *cursor; cursor++)
            if (is_parameter_at(*text, cursor, name))
                return true;
    return false;
}

bool pb_is_parameter_used(pb_pool *pool, const pb_manifest *manifest, const pb_protocol *protocol,
                          const char *name) {
    return contains_parameter(list_templates(pool, manifest, protocol).texts, name);
}

static bool check_axis(const pb_sweep_axis *axis, const template_set *templates, bool is_option,
                       pb_error *error) {
    if (!is_option && !pb_is_identifier(axis->name))
        return pb_fail_invalid_input(
            error, "'%s' is not a valid parameter name; use letters, digits and _", axis->name);
    if (!is_option && !templates->passes_all_parameters &&
        !contains_parameter(templates->texts, axis->name))
        return pb_fail_invalid_input(
            error, "the sweep of %s would change nothing; write {%s} in a command", axis->name,
            axis->name);
    bool in_script = contains_parameter(templates->scripts, axis->name);
    PB_EACH (value, axis->values) {
        if (!**value || pb_lookup(axis->values, *value) != value)
            return pb_fail_invalid_input(
                error, "the sweep of %s has the empty or repeated value '%s'", axis->name, *value);
        if (in_script && !pb_is_shell_safe(*value))
            return pb_fail_invalid_input(
                error,
                "a shell would misread the value '%s' of %s; pass it with --env "
                "NAME={%s}",
                *value, axis->name, axis->name);
    }
    return true;
}

bool pb_plan_cells(pb_pool *pool, const pb_manifest *manifest, pb_protocol *protocol,
                   pb_error *error) {
    template_set templates = list_templates(pool, manifest, protocol);
    size_t cell_count = 1;
    PB_EACH (axis, manifest->sweep) {
        cell_count *= axis->values.count;
        if (cell_count > PB_MAX_CELLS)
            return pb_fail_invalid_input(error, "the sweep has more than %d cells", PB_MAX_CELLS);
        bool is_option =
            pb_lookup(manifest->options, axis->name) && !pb_lookup(protocol->options, axis->name);
        if (!check_axis(axis, &templates, is_option, error))
            return false;
    }
    for (size_t index = 0; index < cell_count; index++) {
        pb_cell *cell = pb_push(pool, protocol->cells, {.parameters = {0}});
        size_t stride = cell_count;
        PB_EACH (axis, manifest->sweep) {
            stride /= axis->values.count;
            pb_push(pool, cell->parameters,
                    {axis->name, axis->values.items[index / stride % axis->values.count]});
        }
    }
    return true;
}
