#include "harness/base/command_line.h"

#include "harness/base/files.h"
#include "harness/base/paths.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t"
#define SHELL_METACHARACTERS "|&;<>()$`*?[{\n\r"
#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Without pipefail, a program that crashed inside a pipeline would be timed as a fast one. */
static const char *const shell_argv[] = {"bash", "-o", "pipefail", "-c"};

static bool fail_on_shell_syntax(const char *cursor, size_t length, pb_error *error) {
    return pb_fail_invalid_input(
        error,
        "'%.*s' is shell syntax; quote it, or give --shell to run the command through bash%s",
        (int)length, cursor, *cursor == '{' ? ". A {NAME} needs a --sweep of that name" : "");
}

/* Copies a quoted string to `*output`. Advances `*cursor` from the opening quote to the closing
 * one. */
static bool read_quoted(const char **cursor, char **output, pb_error *error) {
    char quote = **cursor;
    while (*++*cursor != quote) {
        if (!**cursor)
            return pb_fail_invalid_input(error, "a %c quote is not closed", quote);
        if (quote == '"' && strchr("$`", **cursor))
            return fail_on_shell_syntax(*cursor, 1, error);
        if (quote == '"' && **cursor == '\\' && (*cursor)[1] && strchr("$`\"\\", (*cursor)[1]))
            ++*cursor;
        *(*output)++ = **cursor;
    }
    return true;
}

static bool is_parameter_reference(const char *cursor, pb_strings parameters) {
    size_t length = *cursor == '{' ? strspn(cursor + 1, IDENTIFIER_CHARACTERS) : 0;
    PB_AUTO char *name = pb_heap_sprintf("%.*s", (int)length, cursor + 1);
    return length && cursor[length + 1] == '}' && pb_lookup(parameters, name);
}

static bool read_argument(const char **cursor, pb_strings parameters, char *argument,
                          pb_error *error) {
    if (strchr("~#", **cursor))
        return fail_on_shell_syntax(*cursor, 1, error);
    for (; **cursor && !strchr(BLANKS, **cursor); ++*cursor) {
        if (strchr(SHELL_METACHARACTERS, **cursor) && !is_parameter_reference(*cursor, parameters))
            return fail_on_shell_syntax(*cursor, 1, error);
        if (**cursor == '\'' || **cursor == '"') {
            if (!read_quoted(cursor, &argument, error))
                return false;
            continue;
        }
        if (**cursor == '\\' && (*cursor)[1])
            ++*cursor;
        *argument++ = **cursor;
    }
    *argument = '\0';
    return true;
}

static bool read_arguments(pb_pool *pool, const char *text, pb_strings parameters, pb_strings *argv,
                           pb_error *error) {
    *argv = (pb_strings){0};
    const char *cursor = text + strspn(text, BLANKS);
    if (!*cursor)
        return pb_fail_invalid_input(error, "it is empty");
    size_t name_length = strspn(cursor, IDENTIFIER_CHARACTERS);
    bool is_assignment = name_length && cursor[name_length] == '=';
    if (is_assignment)
        return fail_on_shell_syntax(cursor, name_length + 1, error);
    PB_AUTO char *argument = pb_allocate_zeroed(strlen(cursor) + 1, 1);
    for (; *cursor; cursor += strspn(cursor, BLANKS)) {
        if (!read_argument(&cursor, parameters, argument, error))
            return false;
        pb_push(pool, *argv, pb_pool_strdup(pool, argument));
    }
    return true;
}

bool pb_split_command(pb_pool *pool, const char *text, pb_strings parameters, pb_strings *argv,
                      pb_error *error) {
    return read_arguments(pool, text, parameters, argv, error) ||
           pb_add_error_context(error, "the command \"%s\"", pb_sanitize_text(text).text);
}

pb_strings pb_build_shell_argv(pb_pool *pool, const char *script) {
    pb_strings argv = {0};
    for (size_t i = 0; i < PB_COUNT(shell_argv); i++)
        pb_push(pool, argv, shell_argv[i]);
    pb_push(pool, argv, script);
    return argv;
}

const char *pb_get_shell_script(pb_strings argv) {
    bool is_shell = argv.count > PB_COUNT(shell_argv);
    for (size_t i = 0; is_shell && i < PB_COUNT(shell_argv); i++)
        is_shell = pb_strings_equal(argv.items[i], shell_argv[i]);
    return is_shell ? argv.items[PB_COUNT(shell_argv)] : nullptr;
}

static bool matches_regex(const char *text, const char *pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    bool found = regexec(&compiled, text, 0, nullptr, 0) == 0;
    regfree(&compiled);
    return found;
}

bool pb_branches_on_pipeline(const char *script) {
    /* A branch that precedes every pipeline cannot depend on one, and `|| true` is not a branch. */
    return matches_regex(script,
                         "[^|][|][^|].*(&&|[$][?]|[|][|] *([^ t:]|t[^r])|\\<(then|do)\\>)") ||
           matches_regex(script, "\\<set +-([a-z]*e|o +errexit).*[^|][|][^|]");
}

pb_strings pb_guard_pipelines(pb_pool *pool, pb_strings argv) {
    const char *script = pb_get_shell_script(argv);
    if (!script || !pb_branches_on_pipeline(script))
        return argv;
    pb_strings guarded = {0};
    pb_extend(pool, guarded, argv);
    guarded.items[PB_COUNT(shell_argv)] = pb_pool_sprintf(
        pool,
        "set -T; trap '[[ $? != 141 && ${PIPESTATUS[*]} != *141* ]] || exit 141' DEBUG EXIT; %s",
        script);
    return guarded;
}

pb_strings pb_list_program_paths(pb_pool *pool, const char *name, const char *search_path) {
    pb_strings paths = pb_split_string(pool, search_path ? search_path : "/usr/bin:/bin", ":");
    PB_EACH (path, paths)
        *path = pb_pool_sprintf(pool, "%s/%s", **path ? *path : ".", name);
    return paths;
}

bool pb_is_executable_file(const char *path) {
    return access(path, X_OK) == 0 && !pb_is_directory(path);
}

size_t pb_find_program_index(pb_strings argv) {
    if (!pb_strings_equal(pb_get_file_name(*argv.items), "env"))
        return 0;
    for (size_t i = 1; i < argv.count; i++) {
        const char *argument = argv.items[i];
        if (pb_strings_equal(argument, "-u") || pb_strings_equal(argument, "--unset"))
            i++;
        /* These options change how the program is resolved, which only the trace can determine. */
        else if (pb_starts_with(argument, "-C") || pb_starts_with(argument, "-S") ||
                 pb_starts_with(argument, "--ch") || pb_starts_with(argument, "--sp"))
            return 0;
        else if (*argument != '-' && !strchr(argument, '='))
            return i;
    }
    return 0;
}

bool pb_is_identifier(const char *text) {
    return *text && !strchr("0123456789", *text) && !text[strspn(text, IDENTIFIER_CHARACTERS)];
}

bool pb_is_shell_safe(const char *argument) {
    return *argument && !strchr("~#", *argument) &&
           !strpbrk(argument, SHELL_METACHARACTERS BLANKS "'\"\\");
}

static void write_argument(FILE *text, const char *argument, bool is_first) {
    if (pb_is_shell_safe(argument) && !(is_first && strchr(argument, '='))) {
        fputs(argument, text);
        return;
    }
    fputc('\'', text);
    for (; *argument; argument++) {
        if (*argument == '\'')
            fputs("'\\'", text);
        fputc(*argument, text);
    }
    fputc('\'', text);
}

char *pb_join_command(pb_pool *pool, pb_strings argv) {
    pb_bytes joined = {0};
    FILE *text = open_memstream(&joined.data, &joined.size);
    for (size_t i = 0; i < argv.count; i++) {
        fputs(i ? " " : "", text);
        write_argument(text, argv.items[i], i == 0);
    }
    fclose(text);
    return pb_pool_adopt(pool, joined.data);
}

static bool is_dotted_name(pb_pool *pool, const char *text) {
    pb_strings parts = pb_split_string(pool, text, ".");
    PB_EACH (part, parts)
        if (!pb_is_identifier(*part))
            return false;
    return parts.count;
}

bool pb_is_function_reference(const char *text) {
    PB_AUTO_POOL *pool = pb_pool_new();
    const char *colon = strrchr(text, ':');
    if (!colon || !is_dotted_name(pool, colon + 1))
        return false;
    const char *module = pb_pool_sprintf(pool, "%.*s", (int)(colon - text), text);
    return pb_ends_with(module, ".py") || is_dotted_name(pool, module);
}
