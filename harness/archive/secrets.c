#include "harness/archive/secrets.h"

#include "harness/base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* Patterns for a name between underscores. TOKEN_NAMES also matches counts and flags, such as
 * EOS_TOKEN=2 and USE_AUTH=true, so EXEMPT_VALUES are not secrets under those names. */
#define PASSWORD_NAMES "*@(PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIAL)*"
#define TOKEN_NAMES                                                                                \
    "*@(TOKEN|APIKEY|_KEY|_PAT|_PASS|_PWD|_AUTH|_AUTHORIZATION|_COOKIE|_DSN|_WEBHOOK)_*"
#define EXEMPT_VALUES                                                                              \
    "@(?(-)[0-9]?([0-9])?([0-9])?([0-9])?([0-9])?([0-9])|true|false|yes|no|on|off)"
/* Prefixes that well-known services give their tokens, a JSON web token, and private keys. */
#define TOKEN_VALUES                                                                               \
    "@(hf_|gh[pousr]_|github_pat_|glpat-|sk-|nvapi-|xox[abprs]-|pypi-|AKIA|ASIA|AIza|eyJ|Bearer "  \
    "|-----BEGIN )????????????*"

static bool has_url_credentials(const char *text) {
    const char *scheme_end = strstr(text, "://");
    const char *authority = scheme_end ? scheme_end + strlen("://") : "";
    return memchr(authority, '@', strcspn(authority, "/ "));
}

bool pb_is_secret(pb_entry variable) {
    if (!variable.text || !*variable.text)
        return false;
    PB_AUTO char *name = pb_heap_sprintf("_%s_", variable.name);
    const int flags = FNM_EXTMATCH | FNM_CASEFOLD;
    if (fnmatch(PASSWORD_NAMES, name, flags) == 0)
        return true;
    if (fnmatch(TOKEN_NAMES, name, flags) == 0 && fnmatch(EXEMPT_VALUES, variable.text, flags) != 0)
        return true;
    return fnmatch(TOKEN_VALUES, variable.text, FNM_EXTMATCH) == 0 ||
           has_url_credentials(variable.text);
}

pb_entries pb_redact_secrets(pb_pool *pool, pb_entries variables) {
    pb_entries redacted = {0};
    PB_EACH (variable, variables)
        pb_push(pool, redacted,
                {variable->name, pb_is_secret(*variable) ? PB_SECRET_PLACEHOLDER : variable->text});
    return redacted;
}

static char *format_exported_name(size_t arm, const char *name) {
    return pb_heap_sprintf("PAIRBENCH_SECRET_%zu_%s", arm, name);
}

void pb_export_secrets(size_t arm, pb_entries variables) {
    PB_EACH (variable, variables) {
        PB_AUTO char *name = format_exported_name(arm, variable->name);
        if (pb_is_secret(*variable))
            setenv(name, variable->text, 1);
    }
}

bool pb_restore_secrets(size_t arm, pb_entries variables, pb_error *error) {
    PB_EACH (variable, variables) {
        if (!pb_strings_equal(variable->text, PB_SECRET_PLACEHOLDER))
            continue;
        PB_AUTO char *name = format_exported_name(arm, variable->name);
        const char *exported = getenv(name);
        variable->text = exported ? exported : getenv(variable->name);
        if (!variable->text)
            return pb_fail_invalid_input(
                error,
                "the value of %s looked like a credential, so it was not archived; "
                "set %s in your environment",
                variable->name, variable->name);
    }
    return true;
}
