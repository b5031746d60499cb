#include "harness/workspace/git.h"

#include <stdio.h>
#include <string.h>

void pb_unset_git_variables(pb_pool *pool, pb_entries *environment) {
    pb_strings names = PB_STRINGS("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX");
    PB_EACH (name, names)
        pb_push(pool, *environment, {.name = *name});
}

static pb_command build_git_command(pb_git git, pb_strings arguments) {
    pb_command command = {.directory = git.directory, .input = git.input};
    pb_extend(git.pool, command.arguments, PB_STRINGS("git", "--no-optional-locks"));
    pb_extend(git.pool, command.arguments, arguments);
    pb_push(git.pool, command.environment, {"LANGUAGE", "C"});
    pb_unset_git_variables(git.pool, &command.environment);
    pb_extend(git.pool, command.environment, git.environment);
    return command;
}

const char *pb_git_capture_output(pb_git git, pb_strings arguments, pb_error *error) {
    return pb_capture_output(git.system, git.pool, build_git_command(git, arguments), error);
}

bool pb_git_capture_list(pb_git git, pb_strings arguments, pb_strings *entries, pb_error *error) {
    pb_bytes output = {0};
    *entries = (pb_strings){0};
    if (!pb_execute_tool(git.system, build_git_command(git, arguments), &output, error))
        return false;
    pb_pool_adopt(git.pool, output.data);
    for (size_t offset = 0; offset < output.size; offset += strlen(output.data + offset) + 1)
        pb_push(git.pool, *entries, output.data + offset);
    return true;
}

bool pb_git_set_input(pb_git *git, pb_strings entries, const char *path, pb_error *error) {
    PB_AUTO_BYTES text = {0};
    FILE *stream = open_memstream(&text.data, &text.size);
    PB_EACH (entry, entries)
        fwrite(*entry, 1, strlen(*entry) + 1, stream);
    fclose(stream);
    git->input = path;
    return pb_write_file(path, text.data, text.size, error);
}

bool pb_find_repository(pb_git git, bool *found, pb_error *error) {
    *found = pb_git_capture_output(git, PB_STRINGS("rev-parse", "--git-dir"), error);
    PB_AUTO char *log = pb_get_log_tail(git.system);
    /* git gives every fatal error the same exit status, so only its message tells them apart. */
    if (*found || strstr(log, "not a git repository (or any"))
        return true;
    error->status = PB_INVALID_INPUT;
    return pb_add_error_context(error, "git will not read the repository at %s", git.directory);
}

const char *pb_find_commit(pb_git git, const char *revision, pb_error *error) {
    const char *expression = pb_pool_sprintf(git.pool, "%s^{commit}", revision);
    const char *commit = pb_git_capture_output(
        git, PB_STRINGS("rev-parse", "--verify", "--end-of-options", expression), error);
    if (!commit)
        pb_error_set(error, PB_INVALID_INPUT, "git knows no commit '%s' in %s", revision,
                     git.directory);
    return commit;
}

bool pb_git_read_tree(pb_git *git, const char *tree, const char *path, pb_error *error) {
    pb_entries environment = {0};
    pb_extend(git->pool, environment, git->environment);
    pb_push(git->pool, environment, {"GIT_INDEX_FILE", path});
    git->environment = environment;
    return pb_git_capture_output(*git,
                                 PB_STRINGS("-c", "core.hooksPath=/dev/null", "-c",
                                            "core.splitIndex=false", "-c", "index.sparse=false",
                                            "read-tree", "--no-sparse-checkout",
                                            "--no-recurse-submodules", tree),
                                 error);
}

const char *pb_find_promisor_remote(pb_git git) {
    pb_error ignored;
    const char *setting = pb_git_capture_output(
        git, PB_STRINGS("config", "--local", "--get-regexp", "^remote[.].*[.]promisor$", "true"),
        &ignored);
    const char *suffix = setting ? strstr(setting, ".promisor ") : nullptr;
    if (!suffix)
        return nullptr;
    const char *name = setting + strlen("remote.");
    return pb_pool_sprintf(git.pool, "%.*s", (int)(suffix - name), name);
}

/* A failure is ignored, since the command that needs an object reports it with the file's name. */
void pb_prefetch_objects(pb_git git, pb_strings objects, const char *list_path) {
    pb_error ignored;
    const char *remote = objects.count ? pb_find_promisor_remote(git) : nullptr;
    if (!remote)
        return;
    const char *list = pb_pool_sprintf(git.pool, "%s\n", pb_join_strings(git.pool, objects, "\n"));
    if (!pb_write_file(list_path, list, strlen(list), &ignored))
        return;
    git.input = list_path;
    pb_git_capture_output(git,
                          PB_STRINGS("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet",
                                     "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance",
                                     "--recurse-submodules=no", "--filter=blob:none", "--stdin",
                                     "--end-of-options", remote),
                          &ignored);
}
