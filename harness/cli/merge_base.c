#include "harness/cli/merge_base.h"

#include "harness/workspace/git.h"

bool pb_use_merge_base(pb_plan *plan, pb_error *error) {
    const pb_workload *workload = plan->spec.workload;
    pb_git git = {.pool = workload->pool, .system = plan->system, .directory = workload->root};
    pb_arm *baseline = &plan->spec.protocol.arms.items[PB_BASELINE];
    const char *revision = baseline->revision;
    const char *current_revision = plan->spec.protocol.arms.items[PB_CURRENT].revision;
    const char *tip_revision = current_revision ? current_revision : "HEAD";
    /* A revision that does not exist is reported later, when the sources are snapshotted. */
    const char *requested = pb_find_commit(git, revision, error);
    const char *tip = requested ? pb_find_commit(git, tip_revision, error) : nullptr;
    if (!tip)
        return true;

    const char *merge_base =
        pb_git_capture_output(git, PB_STRINGS("merge-base", requested, tip), error);
    if (!merge_base) {
        /* CI systems compute the merge base, and fetch only that commit by its hash. */
        bool is_shallow = pb_strings_equal(
            pb_git_capture_output(git, PB_STRINGS("rev-parse", "--is-shallow-repository"), error),
            "true");
        if (is_shallow && pb_strings_equal(revision, requested))
            return true;
        return pb_fail_invalid_input(
            error,
            "a gate compares with the merge base, and git finds none for %s and %s; "
            "%sgive --no-merge-base to compare with %s itself",
            revision, tip_revision, is_shallow ? "run git fetch --unshallow, or " : "", revision);
    }
    /* An older --current-commit would otherwise be compared with itself. */
    if (pb_strings_equal(merge_base, requested) ||
        (current_revision && pb_strings_equal(merge_base, tip)))
        return true;
    fprintf(stderr,
            "%s (%.10s) is not an ancestor of %s, so the baseline is their merge base, %.10s; "
            "--no-merge-base prevents that\n",
            pb_sanitize_text(revision).text, requested, pb_sanitize_text(tip_revision).text,
            merge_base);
    baseline->revision = merge_base;
    baseline->requested_commit = requested;
    return true;
}
