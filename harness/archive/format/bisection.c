#include "harness/archive/format/bisection.h"

#include "harness/archive/audit/checks.h"
#include "harness/archive/format/read.h"
#include "harness/parity/parity.h"
#include "harness/stats/bisection_search.h"

#include <string.h>

#define PB_STRUCT pb_commit_chain
static const pb_type_descriptor chain_descriptor =
    PB_RECORD_OF(PB_OPTIONAL("merge", merge_commit, pb_as_string),
                 PB_REQUIRED("commits", commits,
                             PB_LIST_OF(pb_as_string, .minimum = 2, .maximum = PB_MAX_COMMITS)));
#undef PB_STRUCT

#define PB_STRUCT pb_bisection_test
static const pb_type_descriptor test_descriptor = PB_RECORD_OF(
    PB_REQUIRED("purpose", purpose, PB_ENUM_OF(pb_test_purpose_names)),
    PB_REQUIRED("before", before, pb_as_string), PB_REQUIRED("after", after, pb_as_string),
    PB_REQUIRED("subject", subject, pb_as_string),
    PB_REQUIRED("ending", status, PB_ENUM_OF(pb_test_status_names)),
    PB_OPTIONAL("cause", cause, pb_as_string), PB_REQUIRED("changed", has_change, pb_as_boolean));
#undef PB_STRUCT

#define PB_STRUCT pb_bisection
static const pb_type_descriptor protocol_descriptor = PB_RECORD_OF(
    PB_REQUIRED("tool", tool, pb_as_string), PB_REQUIRED("version", version, pb_as_string),
    PB_REQUIRED("format", format, pb_as_count), PB_REQUIRED("method", method, pb_as_string),
    PB_REQUIRED("started", started, pb_as_string), PB_REQUIRED("command", command, pb_as_string),
    PB_REQUIRED("judged", judged_metric, pb_as_string),
    PB_REQUIRED("shares", family_size, pb_as_count),
    PB_REQUIRED("chains", chains,
                PB_LIST_OF(chain_descriptor, .minimum = 1, .maximum = 10 * PB_MAX_TESTS)));
static const pb_type_descriptor claims_descriptor =
    PB_RECORD_OF(PB_REQUIRED("outcome", outcome, PB_ENUM_OF(pb_bisection_outcome_names)),
                 PB_OPTIONAL("of_results", is_results_only, pb_as_boolean),
                 PB_OPTIONAL("commit", commit, pb_as_string),
                 PB_OPTIONAL("candidates", candidates, pb_as_strings),
                 PB_REQUIRED("tests", tests,
                             PB_LIST_OF(test_descriptor, .minimum = 1, .maximum = PB_MAX_TESTS)));

bool pb_save_bisection(const pb_bisection *bisection, const char *directory, pb_error *error) {
    json_auto_t *protocol = pb_encode(&protocol_descriptor, bisection);
    json_auto_t *claims = pb_encode(&claims_descriptor, bisection);
    PB_AUTO char *protocol_path = pb_heap_join_path(directory, PB_PROTOCOL_FILE);
    PB_AUTO char *claims_path = pb_heap_join_path(directory, PB_SUMMARY_FILE);
    return pb_json_save(protocol_path, protocol, error) && pb_json_save(claims_path, claims, error);
}

typedef struct {
    pb_bag *bag;
    pb_pool *pool;
    pb_bisection *bisection; /* recomputed by the replay */
    pb_bisection claimed;    /* as the summary states it */
    pb_diagnostics *diagnostics;
    const char *manifest_sha256; /* of the first experiment; all must have the same manifest */
} bisection_reader;

/* Checks that `actual` is the protocol that the search would have configured for `test`. */
static void check_test_protocol(bisection_reader *reader, const pb_protocol *actual,
                                const pb_bisection_test *test) {
    pb_protocol expected = *actual;
    pb_configure_test(reader->pool, reader->bisection, test, &expected);
    if (!reader->manifest_sha256)
        reader->manifest_sha256 = pb_pool_strdup(reader->pool, actual->manifest_sha256);
    if (actual->arms.count != PB_ARMS_PER_PAIR || actual->cells.count != 1) {
        pb_add_diagnostic(reader->diagnostics,
                          "its experiment has %zu arms and %zu cells, expected 2 and 1",
                          actual->arms.count, actual->cells.count);
    } else {
        pb_check_text_field("the earlier commit", actual->arms.items[test->is_swapped].commit,
                            test->before, reader->diagnostics);
        pb_check_text_field("the later commit", actual->arms.items[!test->is_swapped].commit,
                            test->after, reader->diagnostics);
    }
    pb_check_text_field("judged", actual->judged_metric, reader->bisection->judged_metric,
                        reader->diagnostics);
    pb_check_text_field("manifest_sha256", actual->manifest_sha256, reader->manifest_sha256,
                        reader->diagnostics);
    json_auto_t *expected_json = pb_encode(&pb_protocol_descriptor, &expected);
    json_auto_t *actual_json = pb_encode(&pb_protocol_descriptor, actual);
    if (!json_equal(expected_json, actual_json))
        pb_add_diagnostic(reader->diagnostics,
                          "its protocol does not have the settings that the search requires");
}

/* A placeholder like <cwd> is quoted in a manifest's argv, but not in the bisection's command. */
static const char *remove_quoting(pb_pool *pool, const char *command) {
    return pb_join_strings(pool, pb_split_string(pool, command, "'\\"), "");
}

static void check_definitions(bisection_reader *reader, const pb_experiment *experiment) {
    reader->bisection->is_simulated |= experiment->protocol.is_simulated;
    const char *command = pb_format_bisected_command(reader->pool, &experiment->manifest);
    if (!command || !pb_strings_equal(remove_quoting(reader->pool, command),
                                      remove_quoting(reader->pool, reader->bisection->command)))
        pb_add_diagnostic(reader->diagnostics,
                          "its experiment ran %s, but the bisection's command is %s",
                          command ? command : "other variants", reader->bisection->command);
    if (experiment->protocol.format != reader->bisection->format ||
        !pb_strings_equal(experiment->protocol.version, reader->bisection->version))
        pb_add_diagnostic(reader->diagnostics,
                          "its experiment has format %ld and version %s, expected %ld and %s",
                          experiment->protocol.format, experiment->protocol.version,
                          reader->bisection->format, reader->bisection->version);
}

static void read_test_experiment(bisection_reader *reader, size_t test_index,
                                 pb_bisection_test *test) {
    pb_experiment experiment = pb_new_experiment();
    size_t initial_count = reader->diagnostics->count;
    pb_bag_set_base_directory(reader->bag,
                              pb_pool_sprintf(reader->pool, PB_TEST_DIRECTORY, test_index));
    bool has_parity_failure = test->status == PB_TEST_RESULTS_DIFFER &&
                              pb_read_parity_failure(reader->bag, &experiment, reader->diagnostics);
    if (test->status == PB_TEST_MEASURED)
        pb_read_experiment(reader->bag, false, &experiment, reader->diagnostics);
    if (test->status == PB_TEST_TIMED_OUT)
        pb_read_definitions(reader->bag, &experiment, reader->diagnostics);
    pb_bag_set_base_directory(reader->bag, nullptr);
    pb_set_diagnostic_subject(reader->diagnostics, "test %zu", test_index);
    if (reader->diagnostics->count > initial_count)
        pb_add_diagnostic(reader->diagnostics, "the diagnostics above are from its experiment");
    else if (test->status == PB_TEST_RESULTS_DIFFER && !has_parity_failure)
        pb_add_diagnostic(reader->diagnostics,
                          "its ending is \"different\", but its results do not differ");
    else
        check_test_protocol(reader, &experiment.protocol, test);
    if (reader->diagnostics->count == initial_count)
        check_definitions(reader, &experiment);
    if (reader->diagnostics->count == initial_count && test->status == PB_TEST_MEASURED)
        pb_record_test_result(reader->pool, reader->bisection, &experiment, test);
    pb_experiment_free(&experiment);
}

/* A skipped test has no payload, so its claim is trusted. A test that timed out has only its
 * protocol, manifest and schemas. */
static bool read_test(void *context, pb_bisection_test *test, pb_error *) {
    bisection_reader *reader = context;
    size_t test_index = reader->bisection->tests.count, initial_count = reader->diagnostics->count;
    if (test_index >= reader->claimed.tests.count) {
        pb_add_diagnostic(reader->diagnostics,
                          "the search calls for another test, but the summary lists only %zu",
                          reader->claimed.tests.count);
        return false;
    }
    const pb_bisection_test *claimed = &reader->claimed.tests.items[test_index];
    test->status = claimed->status;
    test->subject = claimed->subject;
    test->cause = claimed->cause;
    if (test->status != PB_TEST_SKIPPED)
        read_test_experiment(reader, test_index, test);
    else if (!test_index)
        pb_add_diagnostic(reader->diagnostics,
                          "the first test, of the good and bad commits, is marked as skipped");
    return reader->diagnostics->count == initial_count;
}

void pb_read_bisection(pb_bag *bag, pb_pool *pool, pb_bisection *bisection,
                       pb_diagnostics *diagnostics) {
    bisection_reader reader = {bag, pool, bisection, .diagnostics = diagnostics};
    pb_error ignored;
    if (!pb_read_document(bag, PB_PROTOCOL_FILE, &protocol_descriptor, bisection, pool,
                          diagnostics) ||
        !pb_read_document(bag, PB_SUMMARY_FILE, &claims_descriptor, &reader.claimed, pool,
                          diagnostics) ||
        !pb_search_history(pool, bisection, (pb_test_runner){&reader, read_test, nullptr},
                           &ignored))
        return;
    json_auto_t *claimed = pb_encode(&claims_descriptor, &reader.claimed);
    json_auto_t *expected = pb_encode(&claims_descriptor, bisection);
    pb_set_diagnostic_subject(diagnostics, PB_SUMMARY_FILE);
    pb_compare_json((pb_diff_options){"claim", "the summary", "the tests", nullptr}, claimed,
                    expected, diagnostics);
}
