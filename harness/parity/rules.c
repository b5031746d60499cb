/* A recursive-descent parser that evaluates while it parses, and parses the body of sum() or all()
 * again for each item. These do not nest, so the cost of a rule is at most its length times the
 * length of the longest list. */
#include "harness/parity/rules.h"

#include "harness/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

constexpr size_t MAX_RULE_LENGTH = 1000;
constexpr size_t MAX_QUOTED_LENGTH = 20; /* of the rule text that an error quotes */

/* A string if `text` is set; an array, an object or null if `json` is set; otherwise a number.
 * Booleans are 1 and 0. Integers up to 2^53 are exact. */
typedef struct {
    double number;
    const char *text; /* not NUL-terminated */
    size_t length;
    const json_t *json;
} rule_value;

typedef struct {
    const char *cursor;
    const json_t *document;
    const json_t *item; /* the value of `it`; nullptr while only the syntax of a body is checked */
    bool in_body;       /* of sum() or all() */
    bool short_circuited; /* an earlier operand of `or` is true, so only syntax is checked */
    char error[160];      /* the first error; empty if there is none */
    char operands[160];   /* of the last comparison, for the diagnostic */
} rule_parser;

static rule_value parse_disjunction(rule_parser *parser);

/* Records the first error and discards the remaining input, which ends the parse. */
static rule_value fail_parse(rule_parser *parser, const char *message, const char *quoted_text,
                             size_t length) {
    if (!*parser->error)
        snprintf(parser->error, sizeof parser->error, "%s '%.*s'", message, (int)length,
                 quoted_text);
    parser->cursor = "";
    return (rule_value){0};
}

static rule_value fail_at_cursor(rule_parser *parser, const char *message) {
    return fail_parse(parser, message, parser->cursor, MAX_QUOTED_LENGTH);
}

static bool accept_token(rule_parser *parser, const char *token) {
    parser->cursor += strspn(parser->cursor, " ");
    if (!pb_starts_with(parser->cursor, token))
        return false;
    parser->cursor += strlen(token);
    return true;
}

static void expect_token(rule_parser *parser, const char *token) {
    if (!accept_token(parser, token))
        fail_parse(parser, "expected", token, strlen(token));
}

static bool is_number(rule_value value) {
    return !value.text && !value.json;
}

static double require_number(rule_parser *parser, rule_value value) {
    if (!is_number(value))
        value = fail_at_cursor(parser, "expected a number before");
    return value.number;
}

static rule_value parse_field(rule_parser *parser) {
    size_t length = strspn(parser->cursor, NAME_CHARACTERS);
    if (length == 0)
        return fail_at_cursor(parser, "expected a value at");
    PB_AUTO char *path = pb_heap_sprintf("%.*s", (int)length, parser->cursor);
    parser->cursor += length;
    if (parser->short_circuited || (parser->in_body && !parser->item))
        return (rule_value){0};
    const json_t *field;
    if (parser->in_body && pb_strings_equal(path, "it"))
        field = parser->item;
    else if (parser->in_body && pb_starts_with(path, "it."))
        field = pb_json_get(parser->item, path + strlen("it."));
    else
        field = pb_json_get(parser->document, path);
    if (!field)
        return fail_parse(parser, "there is no field", path, length);
    if (json_is_string(field))
        return (rule_value){.text = json_string_value(field), .length = json_string_length(field)};
    if (json_is_number(field) || json_is_boolean(field))
        return (rule_value){.number = json_number_value(field) + json_is_true(field)};
    return (rule_value){.json = field};
}

/* Parses the arguments of all(LIST, BODY) if `is_all`, and otherwise those of sum(LIST, BODY). */
static rule_value parse_aggregate(rule_parser *parser, bool is_all) {
    const json_t *list = parser->in_body ? nullptr : parse_field(parser).json;
    if (parser->in_body || (!parser->short_circuited && !json_is_array(list)))
        return fail_at_cursor(parser, "expected a list, outside any other sum, before");
    expect_token(parser, ",");
    const char *body = parser->cursor;
    parser->in_body = true;
    /* A first pass without an item finds the end of the body, even if the list is empty. */
    parser->item = nullptr;
    parse_disjunction(parser);
    double result = is_all ? 1 : 0;
    for (size_t i = 0; i < json_array_size(list) && !*parser->error; i++) {
        parser->cursor = body;
        parser->item = json_array_get(list, i);
        double term = require_number(parser, parse_disjunction(parser));
        result = is_all ? term != 0 : result + term;
        if (is_all && result == 0)
            break;
    }
    parser->in_body = false;
    expect_token(parser, ")");
    return (rule_value){.number = result};
}

static rule_value parse_primary(rule_parser *parser) {
    if (accept_token(parser, "(")) {
        rule_value inner = parse_disjunction(parser);
        expect_token(parser, ")");
        return inner;
    }
    if (accept_token(parser, "'")) {
        rule_value quoted = {.text = parser->cursor, .length = strcspn(parser->cursor, "'")};
        parser->cursor += quoted.length;
        expect_token(parser, "'");
        return quoted;
    }
    if (accept_token(parser, "sum("))
        return parse_aggregate(parser, false);
    if (accept_token(parser, "all("))
        return parse_aggregate(parser, true);
    if (!isdigit((unsigned char)*parser->cursor))
        return parse_field(parser);
    char *end;
    rule_value literal = {.number = strtod(parser->cursor, &end)};
    parser->cursor = end;
    return literal;
}

static rule_value parse_product(rule_parser *parser) {
    rule_value left = parse_primary(parser);
    while (accept_token(parser, "*")) {
        double factor = require_number(parser, left);
        left = (rule_value){.number = factor * require_number(parser, parse_primary(parser))};
    }
    return left;
}

static rule_value parse_sum(rule_parser *parser) {
    rule_value left = parse_product(parser);
    while (true) {
        bool is_addition = accept_token(parser, "+");
        if (!is_addition && !accept_token(parser, "-"))
            return left;
        double sum = require_number(parser, left);
        double term = require_number(parser, parse_product(parser));
        left = (rule_value){.number = is_addition ? sum + term : sum - term};
    }
}

static bool are_values_equal(rule_value a, rule_value b) {
    if (a.text && b.text)
        return a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
    return is_number(a) && is_number(b) ? a.number == b.number : json_equal(a.json, b.json);
}

static rule_value parse_comparison(rule_parser *parser) {
    /* "<=" and ">=" must precede their prefixes "<" and ">". */
    static const struct {
        const char *token;
        bool if_less, if_equal, if_greater;
    } operators[] = {{"==", 0, 1, 0}, {"!=", 1, 0, 1}, {"<=", 1, 1, 0},
                     {">=", 0, 1, 1}, {"<", 1, 0, 0},  {">", 0, 0, 1}};
    rule_value left = parse_sum(parser);
    for (size_t i = 0; i < PB_COUNT(operators); i++) {
        if (!accept_token(parser, operators[i].token))
            continue;
        rule_value right = parse_sum(parser);
        *parser->operands = '\0';
        if (is_number(left) && is_number(right))
            snprintf(parser->operands, sizeof parser->operands, " (%.15g against %.15g)",
                     left.number, right.number);
        /* Only == and != accept operands that are not numbers. */
        bool is_ordering = operators[i].if_less != operators[i].if_greater;
        bool is_less = is_ordering && require_number(parser, left) < require_number(parser, right);
        if (are_values_equal(left, right))
            return (rule_value){.number = operators[i].if_equal};
        return (rule_value){.number = is_less ? operators[i].if_less : operators[i].if_greater};
    }
    return left;
}

static rule_value parse_disjunction(rule_parser *parser) {
    bool was_short_circuited = parser->short_circuited;
    rule_value left = parse_comparison(parser);
    while (accept_token(parser, "or ")) {
        bool is_left_true = require_number(parser, left) != 0;
        parser->short_circuited = was_short_circuited || is_left_true;
        bool is_right_true = require_number(parser, parse_comparison(parser)) != 0;
        left = (rule_value){.number = is_left_true || is_right_true};
    }
    parser->short_circuited = was_short_circuited;
    return left;
}

static void check_rule(const char *rule, const json_t *document, pb_diagnostics *diagnostics) {
    rule_parser parser = {.cursor = rule, .document = document};
    if (strlen(rule) > MAX_RULE_LENGTH)
        fail_at_cursor(&parser, "it is over 1000 characters long:");
    double result = require_number(&parser, parse_disjunction(&parser));
    if (*parser.cursor)
        fail_at_cursor(&parser, "unexpected");
    if (*parser.error)
        pb_add_diagnostic(diagnostics, "cannot evaluate a rule (%s): %s", parser.error, rule);
    else if (result != 1)
        pb_add_diagnostic(diagnostics, "breaks the rule%s: %s", parser.operands, rule);
}

void pb_check_rules(pb_strings rules, const json_t *document, pb_diagnostics *diagnostics) {
    PB_EACH (rule, rules)
        check_rule(*rule, document, diagnostics);
}
