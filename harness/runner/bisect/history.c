#include "harness/runner/bisect/history.h"

#include "harness/archive/placeholders.h"
#include "harness/stats/bisection_search.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_SUBJECT_LENGTH = 100;

/* Lists the commits on the ancestry paths from `base` to `tip`, sorted by hash. Each entry's text
 * is the commit's parents, separated by spaces. */
static bool list_commits_between(pb_git git, const char *base, const char *tip, pb_entries *commits,
                                 pb_error *error) {
    const char *text = pb_git_capture_output(
        git,
        PB_STRINGS("rev-list", "--parents", "--ancestry-path",
                   pb_pool_sprintf(git.pool, "--max-count=%d", PB_MAX_COMMITS),
                   pb_pool_sprintf(git.pool, "%s..%s", base, tip), "--"),
        error);
    if (!text)
        return false;
    for (char *rest = pb_pool_strdup(git.pool, text), *line; (line = strsep(&rest, "\n"));) {
        const char *commit = strsep(&line, " ");
        if (line)
            pb_push(git.pool, *commits, {commit, line});
    }
    pb_sort_unique(*commits);
    return commits->count < PB_MAX_COMMITS ||
           pb_fail_invalid_input(error,
                                 "there are %d commits or more to search; give a later --good",
                                 PB_MAX_COMMITS);
}

/* Sets `chain` to a path from `base` to `tip`, following the first parent of each commit that leads
 * to `base`. It stays empty if there is no path. */
static bool find_chain(pb_git git, const char *base, const char *tip, pb_strings *chain,
                       pb_error *error) {
    pb_entries commits = {0};
    pb_strings reversed = {0};
    if (!list_commits_between(git, base, tip, &commits, error))
        return false;
    for (const pb_entry *commit = pb_binary_search(commits, tip); commit;) {
        pb_push(git.pool, reversed, commit->name);
        pb_strings parents = pb_split_string(git.pool, commit->text, " ");
        commit = nullptr;
        PB_EACH (parent, parents) {
            commit = pb_binary_search(commits, *parent);
            if (commit || pb_strings_equal(*parent, base))
                break;
        }
    }
    if (reversed.count)
        pb_push(git.pool, reversed, base);
    while (reversed.count)
        pb_push(git.pool, *chain, reversed.items[--reversed.count]);
    return true;
}

static bool fail_invalid_range(pb_git git, const char *good, const char *bad, pb_error *error) {
    if (pb_strings_equal(good, bad))
        return pb_fail_invalid_input(error, "--good and --bad are the same commit");
    const char *base = pb_git_capture_output(git, PB_STRINGS("merge-base", good, bad), error);
    if (pb_strings_equal(base, bad))
        return pb_fail_invalid_input(
            error,
            "--good comes after --bad; swap them, since a change for the better is found too");
    if (base)
        return pb_fail_invalid_input(
            error, "--good is not an ancestor of --bad; they fork at %.10s, so try that for --good",
            base);
    return pb_fail_invalid_input(
        error,
        "no history leads from --good to --bad; in a shallow clone, run git fetch --unshallow");
}

bool pb_add_main_chain(pb_git git, const char *good, const char *bad, pb_bisection *bisection,
                       pb_error *error) {
    pb_commit_chain chain = {0};
    good = pb_find_commit(git, good, error);
    bad = good ? pb_find_commit(git, bad, error) : nullptr;
    if (!bad || !find_chain(git, good, bad, &chain.commits, error))
        return false;
    if (!chain.commits.count)
        return fail_invalid_range(git, good, bad, error);
    const char *count = pb_git_capture_output(
        git,
        PB_STRINGS("rev-list", "--count", pb_pool_sprintf(git.pool, "%s..%s", good, bad), "--"),
        error);
    if (!count)
        return false;
    bisection->family_size =
        pb_estimate_test_count(chain.commits.count - 1, strtoul(count, nullptr, 10));
    pb_push(git.pool, bisection->chains, chain);
    return true;
}

bool pb_add_branch_chains(pb_git git, const char *commit, const char *parent,
                          pb_commit_chains *chains, pb_error *error) {
    const char *text = pb_git_capture_output(
        git, PB_STRINGS("rev-parse", pb_pool_sprintf(git.pool, "%s^@", commit)), error);
    pb_strings parents = pb_split_string(git.pool, text, "\n");
    PB_EACH (other_parent, parents) {
        if (pb_strings_equal(*other_parent, parent))
            continue;
        pb_commit_chain chain = {.merge_commit = commit};
        /* An unrelated history has no merge base to compare with, so it gets no chain. */
        const char *base =
            pb_git_capture_output(git, PB_STRINGS("merge-base", parent, *other_parent), error);
        if (base && !find_chain(git, base, *other_parent, &chain.commits, error))
            return false;
        if (chain.commits.count)
            pb_push(git.pool, *chains, chain);
    }
    return text != nullptr;
}

const char *pb_get_commit_subject(pb_git git, const char *commit) {
    pb_error ignored;
    const char *subject =
        pb_git_capture_output(git,
                              PB_STRINGS("log", "-1", "--no-show-signature", "--encoding=UTF-8",
                                         "--format=%s", commit, "--"),
                              &ignored);
    return pb_insert_placeholders(
        git.pool, pb_sanitize_text(
                      pb_pool_sprintf(git.pool, "%.*s", MAX_SUBJECT_LENGTH, subject ? subject : ""))
                      .text);
}
