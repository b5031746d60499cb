/* Manifest rules, and the comparison of JSON results. */
#include "harness/parity/parity.h"
#include "harness/parity/rules.h"
#include "tests/unit/check.h"
#include "workloads/calibration/input/noise.h"

#include <stdlib.h>

/* Parses JSON in which backticks stand for double quotes. */
static json_t *parse_json(const char *text) {
    PB_AUTO char *quoted = pb_heap_sprintf("%s", text);
    for (char *quote; (quote = strchr(quoted, '`'));)
        *quote = '"';
    json_t *document = json_loads(quoted, 0, nullptr);
    assert_non_null(document);
    return document;
}

/* Asserts that there is one diagnostic and it contains `text`, or none if `text` is nullptr. */
static void assert_diagnostic(pb_diagnostics *diagnostics, const char *text) {
    assert_int_equal(diagnostics->count, text != nullptr);
    if (text)
        assert_contains(diagnostics->text, text);
    free(diagnostics->text);
}

static const char *const rule_document =
    "{`a`: 6, `half`: 0.5, `yes`: true, `name`: `x`, `none`: [], `one`: {`k`: 1}, `same`: {`k`: 1},"
    " `list`: [{`n`: 1, `m`: 2}, {`n`: 2, `m`: 2}], `plain`: [3, 4]}";

TEST(rules_pass_or_report_cause) {
    const char *const cases[][2] = {
        {"a == 2 + 2 * 2", nullptr},
        {"a - 2 - 1 == (1 + half) * 2", nullptr},
        {"a == sum(list, it.n * it.m)", nullptr},
        {"sum(plain, it) == a + yes", nullptr},
        {"sum(none, it.anything) == 0", nullptr},
        {"all(list, it.n <= it.m)", nullptr},
        {"(name == 'x') + (name != 'y') == 2", nullptr},
        {"one == same", nullptr},
        {"plain.1 > plain.0", nullptr},
        {"a >= 6", nullptr},
        {"a == 5 or a == 6 or b == 1", nullptr},
        {"a == 6 or sum(absent, it.n or b) == 1", nullptr},
        {"all(list, it.n == it.m or it.n < it.m)", nullptr},
        {"a == 5 or a == 7", "breaks the rule (6 against 7)"},
        {"a == 5 or b == 1", "there is no field 'b'"},
        {"(a == 6 or b) + b == 1", "there is no field 'b'"},
        {"a == 6 or (a", "expected ')'"},
        {"a < 6", "breaks the rule (6 against 6): a < 6"},
        {"all(list, it.n == it.m)", "(1 against 2)"},
        {"one == list", "breaks the rule"},
        {"name == 0", "breaks the rule"},
        {"b == 1", "there is no field 'b'"},
        {"name * 2 == 1", "expected a number"},
        {"sum(a, it) == 1", "expected a list"},
        {"sum(list, sum(list, 1)) == 4", "outside any other sum"},
        {"(a == 6", "expected ')'"},
        {"a = 6", "unexpected '= 6'"},
        {"", "expected a value"},
    };
    json_auto_t *document = parse_json(rule_document);
    for (size_t i = 0; i < PB_COUNT(cases); i++) {
        pb_diagnostics diagnostics = {0};
        pb_check_rules(PB_STRINGS(cases[i][0]), document, &diagnostics);
        assert_diagnostic(&diagnostics, cases[i][1]);
    }
}

TEST(random_rule_gives_zero_or_one_diagnostic) {
    const char *const tokens[] = {"sum(", "all(", "(", ")", ",", "list",  "it", "it.n", "a",
                                  "==",   "<",    "*", "-", "'", "1e999", " ",  "name", "."};
    json_auto_t *document = parse_json(rule_document);
    cal_random random = cal_create_generator(6);
    for (int trial = 0; trial < 20000; trial++) {
        PB_AUTO char *rule = nullptr;
        for (int length = 0; length <= trial % 12; length++)
            pb_append_format(&rule, "%s", tokens[cal_draw_bits(&random) % PB_COUNT(tokens)]);
        pb_diagnostics diagnostics = {0};
        pb_check_rules(PB_STRINGS(rule), document, &diagnostics);
        assert_true(diagnostics.count <= 1);
        free(diagnostics.text);
    }
}

TEST(parity_applies_field_tolerance_and_names_field) {
    const char *const cases[][3] = {
        {"{`x`: 1.0, `y`: 1e6}", "{`y`: 1000500.0, `x`: 1.09}", nullptr},
        {"{`x`: 1}", "{`x`: 1.05}", nullptr},
        {"{`x`: 1.0}", "{`x`: 1.2}", "result x is 1.0 in a but 1.2 in b"},
        {"{`n`: 1000000}", "{`n`: 1000001}", "result n is 1000000"},
        {"{`tight`: [[1.0, 2.0]]}", "{`tight`: [[1.0, 2.01]]}", "result tight.0.1 is 2.0"},
        {"{`x`: [1]}", "{`x`: [1, 2]}", "x.1 is nothing in a"},
        {"{}", "{`x`: null}", "x is nothing in a but null in b"},
        {"{`x`: true}", "{`x`: 1}", "x is true"},
        {"{`\\u001b[2J`: 1}", "{}", "result ?[2J is 1"},
    };
    json_auto_t *tolerances =
        parse_json("{`absolute`: 0.1, `relative`: 1e-3, `fields`: {`tight`: {`absolute`: 1e-3}}}");
    PB_AUTO_POOL *pool = pb_pool_new();
    pb_parity parity = {0};
    assert_true(
        pb_decode_or_fail(&pb_parity_descriptor, tolerances, &parity, pool, "it", &(pb_error){0}));
    for (size_t i = 0; i < PB_COUNT(cases); i++) {
        json_auto_t *first = parse_json(cases[i][0]);
        json_auto_t *second = parse_json(cases[i][1]);
        pb_diagnostics diagnostics = {0};
        pb_compare_json((pb_diff_options){"result", "a", "b", &parity}, first, second,
                        &diagnostics);
        assert_diagnostic(&diagnostics, cases[i][2]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_pass_or_report_cause),
        cmocka_unit_test(random_rule_gives_zero_or_one_diagnostic),
        cmocka_unit_test(parity_applies_field_tolerance_and_names_field),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
