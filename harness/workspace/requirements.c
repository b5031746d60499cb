/* Detects a changed Python requirement that no build installs. Every arm then loads the same
 * installed version, so the change would not be measured. */
#include "harness/base/paths.h"
#include "harness/workspace/isolation.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define REQUIREMENT_FILES                                                                          \
    "@(*@(requirements|constraints)*.@(txt|in)|?(*/"                                               \
    ")@(pyproject.toml|setup.py|setup.cfg|Pipfile|pixi.toml|environment*.y?(a)ml|@(uv|poetry|pdm)" \
    ".lock|pylock*.toml))"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define LOCK_NAME "name = \""
static constexpr size_t MAX_FILE_BYTES = 64 << 20;

/* Package names are equal apart from case and from runs of '-', '_' and '.'. */
static const char *normalize_name(pb_pool *pool, const char *name, size_t length) {
    char *normalized = pb_pool_allocate(pool, length + 1, 1), *end = normalized;
    for (size_t i = 0; i < length; i++)
        if (isalnum((unsigned char)name[i]))
            *end++ = (char)tolower((unsigned char)name[i]);
        else if (end > normalized && end[-1] != '_')
            *end++ = '_';
    return normalized;
}

static void add_constraint(pb_pool *pool, json_t *constraints, const char *name, size_t name_length,
                           const char *text, size_t text_length) {
    const char *key = normalize_name(pool, name, name_length);
    const char *earlier = json_string_value(json_object_get(constraints, key));
    char *joined = pb_pool_sprintf(pool, "%s%.*s;", earlier ? earlier : "", (int)text_length, text);
    char *end = joined;
    for (const char *cursor = joined; *cursor; cursor++)
        if (!isspace((unsigned char)*cursor))
            *end++ = *cursor;
    *end = '\0';
    json_object_set_new_nocheck(constraints, key, json_string_nocheck(joined));
}

/* Finds each name that a version operator follows, as in dep[extra]>=2, dep = "^2" and dep @ URL.
 */
static void parse_line(pb_pool *pool, const char *line, json_t *constraints) {
    for (const char *cursor = line;
         *(cursor += strcspn(cursor, NAME_CHARACTERS "#")) && *cursor != '#';) {
        const char *name = cursor;
        size_t name_length = strspn(name, NAME_CHARACTERS);
        cursor += name_length;
        const char *text = *cursor == '[' && strchr(cursor, ']') ? strchr(cursor, ']') + 1 : cursor;
        text += strspn(text, " \t");
        if (!*text || !strchr("=<>!~@", *text))
            continue;
        /* In a TOML table the version is a quoted value; elsewhere a quote ends the requirement. */
        bool is_assignment = pb_starts_with(text, "= ") && strchr("\"'{", text[2]);
        add_constraint(pool, constraints, name, name_length, text,
                       strcspn(text, is_assignment ? "#" : "\"'#;"));
    }
}

/* Returns an object that maps each package name in a file to the text of its constraints. */
static json_t *read_constraints(pb_pool *pool, const char *path) {
    json_t *constraints = json_object();
    pb_error ignored;
    PB_AUTO_BYTES text = {0};
    if (!pb_read_file(path, MAX_FILE_BYTES, &text, &ignored))
        return constraints;
    bool is_lock = pb_ends_with(path, ".lock") || pb_starts_with(pb_get_file_name(path), "pylock");
    pb_strings lines = pb_split_string(pool, text.data, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (!is_lock) {
            parse_line(pool, line, constraints);
        } else if (pb_starts_with(line, LOCK_NAME) && i + 1 < lines.count &&
                   pb_starts_with(lines.items[i + 1], "version = \"")) {
            const char *name = line + strlen(LOCK_NAME);
            const char *version = strchr(lines.items[i + 1], '"') + 1;
            const char *pin = pb_pool_sprintf(pool, "==%.*s", (int)strcspn(version, "\""), version);
            add_constraint(pool, constraints, name, strspn(name, NAME_CHARACTERS), pin,
                           strlen(pin));
        }
    }
    return constraints;
}

/* An installed distribution: its metadata directory NAME-VERSION.dist-info or .egg-info. */
typedef struct {
    const char *name, *version, *site_directory, *metadata_directory;
} distribution;

typedef PB_LIST(distribution) distribution_list;

/* Lists the distributions in every directory above the Python code that the run loaded. */
static distribution_list list_distributions(pb_pool *pool, pb_traced_command traced) {
    pb_strings directories = {0};
    PB_EACH (file, traced.files) {
        const char *name;
        if (!pb_was_read(file) || fnmatch("*.@(py|so)", file->path, FNM_EXTMATCH) != 0 ||
            pb_get_file_owner(traced, file->path, &name) != PB_OWNER_EXTERNAL)
            continue;
        for (const char *slash = file->path; (slash = strchr(slash + 1, '/'));)
            pb_push(pool, directories,
                    pb_pool_sprintf(pool, "%.*s", (int)(slash - file->path), file->path));
    }
    pb_sort_unique(directories);
    distribution_list found = {0};
    PB_EACH (directory, directories) {
        pb_strings entries = pb_list_directory(pool, *directory);
        PB_EACH (entry, entries) {
            if (fnmatch("*-*.@(dist|egg)-info", *entry, FNM_EXTMATCH) != 0)
                continue;
            const char *version = strchr(*entry, '-') + 1;
            pb_push(pool, found,
                    {.name = normalize_name(pool, *entry, strcspn(*entry, "-")),
                     .version = pb_pool_sprintf(pool, "%.*s", (int)(strrchr(*entry, '.') - version),
                                                version),
                     .site_directory = *directory,
                     .metadata_directory = pb_join_path(pool, *directory, *entry)});
        }
    }
    return found;
}

/* Returns true if the run loaded code of the distribution that its own build did not install. */
static bool loads_shared_code(pb_pool *pool, pb_traced_command traced,
                              const distribution *installed) {
    pb_error ignored;
    PB_AUTO_BYTES record = {0};
    bool has_record = pb_read_file(pb_join_path(pool, installed->metadata_directory, "RECORD"),
                                   MAX_FILE_BYTES, &record, &ignored);
    pb_strings lines =
        pb_split_string(pool,
                        has_record ? record.data
                                   : pb_pool_sprintf(pool, "%s.py\n%s/__init__.py", installed->name,
                                                     installed->name),
                        "\n");
    PB_EACH (line, lines) {
        const char *name = pb_pool_sprintf(pool, "%.*s", (int)strcspn(*line, ",\r"), *line);
        /* Every interpreter loads these at its start, whether or not it imports the package. */
        if (fnmatch("!(__editable__*|_distutils_hack/*).@(py|so)", name, FNM_EXTMATCH) != 0)
            continue;
        const char *path = pb_join_path(pool, installed->site_directory, name);
        const pb_traced_file *file = pb_binary_search(traced.files, path);
        if (file && pb_was_read(file) && !pb_binary_search(traced.build->installed, path))
            return true;
    }
    return false;
}

static bool was_read_by_build(pb_traced_command traced, const char *file_name) {
    PB_EACH (file, traced.build->traced_files) {
        const char *name;
        if (pb_was_read(file) && pb_get_file_owner(traced, file->path, &name) == PB_OWNER_ARM &&
            pb_strings_equal(name, file_name))
            return true;
    }
    return false;
}

/* Returns true if `constraint`, which may be nullptr, pins a version other than `version`. */
static bool contradicts_pin(pb_pool *pool, const char *constraint, const char *version) {
    const char *pin = constraint ? strstr(constraint, "==") : nullptr;
    if (!pin)
        return false;
    pin += strspn(pin, "=");
    /* The installed version may add a local label or trailing zeros. */
    return !pb_starts_with(version,
                           pb_pool_sprintf(pool, "%.*s", (int)strcspn(pin, "*,;\"' \\"), pin));
}

static bool check_distribution(pb_pool *pool, pb_traced_command traced, const char *file_name,
                               const char *constraint, const distribution *installed,
                               pb_error *error) {
    if (!loads_shared_code(pool, traced, installed))
        return true;
    /* An installer that read the file has found the requirement satisfied, unless it was told to
     * skip dependencies. */
    bool is_satisfied = was_read_by_build(traced, file_name) &&
                        !contradicts_pin(pool, constraint, installed->version);
    pb_pool *view_pool = traced.isolation->view->pool;
    const char *key = pb_pool_sprintf(view_pool, "%s %s", installed->metadata_directory, file_name);
    PB_EACH (earlier, traced.isolation->shared_packages)
        if (pb_strings_equal(earlier->name, key) && earlier->arm != traced.arm &&
            !(is_satisfied && earlier->is_satisfied))
            return pb_fail_invalid_input(
                error,
                "%s changes the requirement for %s, but it and %s both load version "
                "%s from %s; give a --build that installs the requirements, "
                "or leave %s out with --source",
                file_name, installed->name, earlier->arm, installed->version,
                installed->site_directory, file_name);
    pb_push(view_pool, traced.isolation->shared_packages,
            {.name = key, .arm = traced.arm, .is_satisfied = is_satisfied});
    return true;
}

static bool check_file(pb_pool *pool, pb_traced_command traced, const char *file_name,
                       distribution_list distributions, pb_error *error) {
    json_auto_t *own_constraints =
        read_constraints(pool, pb_join_path(pool, traced.build->snapshot->directory, file_name));
    PB_EACH (snapshot, traced.isolation->snapshots) {
        json_auto_t *other_constraints =
            read_constraints(pool, pb_join_path(pool, (*snapshot)->directory, file_name));
        PB_EACH (installed, distributions) {
            const json_t *constraint = json_object_get(own_constraints, installed->name);
            const json_t *other_constraint = json_object_get(other_constraints, installed->name);
            if ((constraint || other_constraint) && !json_equal(constraint, other_constraint) &&
                !check_distribution(pool, traced, file_name, json_string_value(constraint),
                                    installed, error))
                return false;
        }
    }
    return true;
}

bool pb_check_requirements(pb_traced_command traced, pb_error *error) {
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_strings file_names = {0};
    PB_EACH (name, traced.isolation->changed_sources)
        if (fnmatch(REQUIREMENT_FILES, *name, FNM_EXTMATCH) == 0)
            pb_push(pool, file_names, *name);
    if (!file_names.count)
        return true;
    distribution_list distributions = list_distributions(pool, traced);
    PB_EACH (name, file_names)
        if (!check_file(pool, traced, *name, distributions, error))
            return false;
    return true;
}
