#include "harness/base/options.h"

#include "harness/base/suggestion.h"

#include <stdio.h>
#include <string.h>

static const pb_option *find_option(const pb_option *options, size_t count, const char *name,
                                    size_t length) {
    for (size_t i = 0; i < count; i++)
        if (strlen(options[i].name) == length && strncmp(options[i].name, name, length) == 0)
            return &options[i];
    return nullptr;
}

static bool assign_value(const pb_option *option, const char *value, pb_error *error) {
    if (option->flag) {
        *option->flag = true;
        return !value || pb_fail_invalid_input(error, "--%s takes no value", option->name);
    }
    if (!value || !*value)
        return pb_fail_invalid_input(error, "--%s needs a value", option->name);
    if (option->text) {
        *option->text = value;
        return true;
    }
    if (option->list) {
        pb_push(option->pool, *option->list, value);
        return pb_is_utf8(value) ||
               pb_fail_invalid_input(error, "the value of --%s is not UTF-8", option->name);
    }
    bool ok = option->real ? pb_parse_real(value, option->minimum, option->maximum, option->real)
                           : pb_parse_integer(value, (long)option->minimum, (long)option->maximum,
                                              option->integer);
    return ok || pb_fail_invalid_input(error, "--%s takes %s from %.15g to %.15g, not '%s'",
                                       option->name, option->real ? "a number" : "an integer",
                                       option->minimum, option->maximum, value);
}

static bool fail_on_unknown_option(const pb_option *options, size_t count, const char *argument,
                                   pb_error *error) {
    PB_AUTO char *name = pb_heap_sprintf("%.*s", (int)strcspn(argument, "="), argument);
    pb_suggestion suggestion = {.input = name + strspn(name, "-")};
    for (size_t i = 0; i < count; i++)
        pb_update_suggestion(&suggestion, options[i].name);
    if (suggestion.best_match)
        return pb_fail_invalid_input(error, "unknown option %s; did you mean --%s?", name,
                                     suggestion.best_match);
    return pb_fail_invalid_input(error, "unknown option %s; see --help", name);
}

bool pb_options_parse(const pb_option *options, size_t count, char **arguments,
                      const char **operands, size_t max_operands, pb_error *error) {
    size_t operand_count = 0;
    PB_AUTO const char **seen_values = pb_allocate_zeroed(count, sizeof *seen_values);
    for (bool only_operands = false; *arguments; arguments++) {
        if (only_operands || **arguments != '-') {
            if (operand_count == max_operands && max_operands > 2)
                return pb_fail_invalid_input(error, "too many arguments; the limit is %zu",
                                             max_operands);
            if (operand_count == max_operands)
                return pb_fail_invalid_input(error, "unexpected argument '%s'; see --help",
                                             *arguments);
            operands[operand_count++] = *arguments;
            continue;
        }
        only_operands = pb_strings_equal(*arguments, "--");
        if (only_operands)
            continue;
        const char *name = *arguments + strspn(*arguments, "-");
        size_t length = strcspn(name, "=");
        const pb_option *option = find_option(options, count, name, length);
        if (!option)
            return fail_on_unknown_option(options, count, *arguments, error);
        const char *value = name[length] ? name + length + 1 : nullptr;
        if (!value && !option->flag && arguments[1])
            value = *++arguments;
        const char **previous_value = &seen_values[option - options];
        if (*previous_value && !option->list && !pb_strings_equal(*previous_value, value))
            return pb_fail_invalid_input(error, "--%s is given twice, and takes one value",
                                         option->name);
        *previous_value = value;
        if (!assign_value(option, value, error))
            return false;
    }
    return true;
}

void pb_options_print(FILE *stream, const pb_option *options, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const pb_option *option = &options[i];
        PB_AUTO char *usage = pb_heap_sprintf("--%s %s", option->name,
                                              option->placeholder ? option->placeholder : "");
        fprintf(stream, "  %-26s %s\n", pb_sanitize_text(usage).text,
                pb_sanitize_text(option->help).text);
    }
}
