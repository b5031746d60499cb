#include "harness/runner/bisect/bisect.h"

#include "harness/archive/format/bisection.h"
#include "harness/archive/format/read.h"
#include "harness/archive/placeholders.h"
#include "harness/base/command_line.h"
#include "harness/base/paths.h"
#include "harness/base/version.h"
#include "harness/runner/bisect/history.h"
#include "harness/runner/experiment.h"
#include "harness/stats/bisection_search.h"
#include "harness/stats/comparisons.h"
#include "harness/system/machine.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    const pb_plan *plan;
    pb_pool *pool;
    pb_git git;
    pb_bisection bisection;
    pb_test_formatter *format_test;
    const pb_staging_archive *staging_archive;
    pb_build_cache build_cache;
    pb_strings source_archives; /* the digests of the source archives stored so far */
} bisection_state;

/* Copies a test's archive into the bisection's. Each source archive is stored only once, since
 * readers find it by its digest. */
static bool store_experiment(bisection_state *state, const pb_bag *bag, pb_error *error) {
    const char *directory = pb_pool_adopt(
        state->pool, pb_staging_archive_format_path(state->staging_archive, PB_TEST_DIRECTORY,
                                                    state->bisection.tests.count));
    if (!pb_bag_copy_accessed_files(bag, directory, &(size_t){0}, error))
        return false;
    for (size_t arm = 0; arm < PB_ARMS_PER_PAIR; arm++) {
        const char *name = pb_get_source_archive_path(state->pool, arm);
        if (!pb_path_exists(pb_join_path(state->pool, directory, name)))
            continue;
        if (pb_lookup(state->source_archives, pb_bag_get_digest(bag, name)))
            unlink(pb_join_path(state->pool, directory, name));
        else
            pb_push(state->pool, state->source_archives,
                    pb_pool_strdup(state->pool, pb_bag_get_digest(bag, name)));
    }
    return true;
}

static const char *sanitize_first_line(pb_pool *pool, const char *text) {
    return pb_insert_placeholders(
        pool, pb_sanitize_text(pb_pool_sprintf(pool, "%.*s", (int)strcspn(text, "\n"), text)).text);
}

/* Classifies a failed experiment from its `incomplete` archive: the results differed, the later
 * commit timed out, or the test is skipped. Skipping the endpoints' test or the control is an
 * error. */
static bool record_failed_test(bisection_state *state, const char *incomplete,
                               pb_bisection_test *test, pb_error *error) {
    pb_error ignored;
    pb_experiment experiment = pb_new_experiment();
    pb_diagnostics diagnostics = {0};
    pb_bag *bag = incomplete ? pb_bag_read(incomplete, &ignored) : nullptr;
    const char *difference = bag ? pb_read_parity_failure(bag, &experiment, &diagnostics) : nullptr;
    test->status = difference ? PB_TEST_RESULTS_DIFFER : PB_TEST_SKIPPED;
    const char *cause = *error->first_diagnostic ? error->first_diagnostic : error->text;
    test->cause = sanitize_first_line(state->pool, difference ? difference : cause);
    /* A timeout leaves no observation, so only the test's definitions are stored. */
    if (!difference && bag && error->code == PB_CANDIDATE_TIMEOUT && !test->is_swapped &&
        test->purpose != PB_PURPOSE_CONTROL) {
        test->status = PB_TEST_TIMED_OUT;
        pb_bag_free(bag);
        pb_experiment_free(&experiment);
        experiment = pb_new_experiment();
        bag = pb_bag_read(incomplete, &ignored);
        if (!bag || !pb_read_definitions(bag, &experiment, &diagnostics))
            test->status = PB_TEST_SKIPPED;
    }
    bool ok = true;
    if (test->status != PB_TEST_SKIPPED)
        ok = store_experiment(state, bag, error);
    else if (test->purpose <= PB_PURPOSE_CONTROL)
        ok = pb_add_error_context(error, "comparing --good, as baseline, with %s",
                                  test->purpose == PB_PURPOSE_ENDPOINTS ? "--bad" : "itself");
    free(diagnostics.text);
    pb_bag_free(bag);
    pb_experiment_free(&experiment);
    return ok;
}

static bool run_test(void *context, pb_bisection_test *test, pb_error *error) {
    bisection_state *state = context;
    pb_plan plan = *state->plan;
    pb_protocol *protocol = &plan.spec.protocol;
    const char *directory =
        pb_join_path(state->pool, pb_get_scratch_directory(plan.system, error), "test");
    plan.target = pb_join_path(state->pool, directory, "archive");
    plan.is_nested = true;
    plan.build_cache = &state->build_cache;
    protocol->arms = (typeof(protocol->arms)){0};
    pb_extend(state->pool, protocol->arms, state->plan->spec.protocol.arms);
    protocol->arms.items[test->is_swapped].revision = test->before;
    protocol->arms.items[!test->is_swapped].revision = test->after;
    pb_configure_test(state->pool, &state->bisection, test, protocol);
    if (protocol->pair_count)
        plan.spec.budget_seconds = NAN;
    plan.spec.reach_interval = !protocol->pair_count;
    test->subject = pb_get_commit_subject(state->git, test->after);

    pb_plan_result result;
    bool ok;
    if (pb_run_experiment(&plan, &result, error)) {
        pb_record_test_result(state->pool, &state->bisection, &result.audit.experiment, test);
        ok = store_experiment(state, result.audit.bag, error);
    } else {
        ok = pb_check_not_interrupted(error) &&
             record_failed_test(state, result.incomplete, test, error);
    }
    pb_audit_free(&result.audit);
    pb_remove_tree(directory);
    if (ok)
        pb_log_info(&plan.system->log, "%s: %.10s against %.10s: %s",
                    pb_test_purpose_names[test->purpose], test->after, test->before,
                    state->format_test(state->pool, &state->bisection, test));
    return ok;
}

static bool add_branches(void *context, const char *commit, const char *parent, pb_error *error) {
    bisection_state *state = context;
    return pb_add_branch_chains(state->git, commit, parent, &state->bisection.chains, error);
}

static pb_bisection create_bisection(const pb_plan *plan) {
    pb_pool *pool = plan->spec.workload->pool;
    const pb_manifest *manifest = &plan->spec.workload->manifest;
    const char *command = pb_format_bisected_command(pool, manifest);
    return (pb_bisection){.tool = "pairbench",
                          .version = PB_VERSION,
                          .method = PB_BISECTION_METHOD,
                          .started = pb_format_current_date(pool),
                          .format = PB_FORMAT,
                          .command = pb_insert_placeholders(pool, command),
                          .judged_metric = plan->spec.protocol.judged_metric};
}

/* If --pairs is too small to give an interval, no test could reach a decision. */
static bool check_pair_count(bisection_state *state, pb_error *error) {
    pb_protocol protocol = state->plan->spec.protocol;
    pb_configure_test(state->pool, &state->bisection, &(pb_bisection_test){.threshold = NAN},
                      &protocol);
    int64_t min_pairs = (int64_t)pb_get_min_pairs(pb_get_confidence(&protocol));
    return !protocol.pair_count || protocol.pair_count >= min_pairs ||
           pb_fail_invalid_input(
               error,
               "the tests share one error rate, so each needs at least %ld pairs; --pairs is %ld",
               min_pairs, protocol.pair_count);
}

static bool produce_bisection(void *context, const pb_staging_archive *staging,
                              [[maybe_unused]] const char **finished_path, pb_error *error) {
    bisection_state *state = context;
    state->staging_archive = staging;
    if (!pb_search_history(state->pool, &state->bisection,
                           (pb_test_runner){state, run_test, add_branches}, error))
        return false;
    return pb_save_bisection(&state->bisection, staging->directory, error);
}

static pb_partial_work describe_partial_bisection(void *context,
                                                  [[maybe_unused]] bool was_interrupted,
                                                  [[maybe_unused]] const pb_error *error) {
    const bisection_state *state = context;
    return (pb_partial_work){.has_observations = state->bisection.tests.count};
}

bool pb_run_bisection(const pb_plan *plan, pb_test_formatter *format_test, pb_plan_result *result,
                      pb_error *error) {
    *result = (pb_plan_result){0};
    pb_pool *pool = plan->spec.workload->pool;
    bisection_state state = {
        .plan = plan,
        .pool = pool,
        .git = {.pool = pool, .system = plan->system, .directory = plan->spec.workload->root},
        .bisection = create_bisection(plan),
        .format_test = format_test,
        .build_cache = {.pool = pool}};
    const pb_arm *arms = plan->spec.protocol.arms.items;
    if (!pb_get_scratch_directory(plan->system, error))
        return false;
    if (!pb_add_main_chain(state.git, arms[PB_BASELINE].revision, arms[PB_CURRENT].revision,
                           &state.bisection, error))
        return false;
    if (!check_pair_count(&state, error))
        return false;
    pb_archive_producer producer = {.context = &state,
                                    .produce = produce_bisection,
                                    .describe_partial_work = describe_partial_bisection};
    return pb_produce_archive(plan, producer, result, error);
}
