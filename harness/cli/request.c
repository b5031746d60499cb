#include "harness/cli/request.h"

#include "harness/base/paths.h"

#include <string.h>

pb_request pb_request_create(pb_system *system, const char *usage, const char *example,
                             size_t max_operands) {
    pb_pool *pool = pb_pool_new();
    return (pb_request){.system = system,
                        .pool = pool,
                        .usage = usage,
                        .example = example,
                        .max_operands = max_operands,
                        .workload = {.pool = pool}};
}

void pb_request_close(pb_request *request) {
    pb_workload_close(&request->workload);
    pb_pool_free(&request->pool);
}

void pb_request_add_options(pb_request *request, const pb_option *options, size_t count) {
    for (size_t i = 0; i < count; i++)
        pb_push(request->pool, request->option_table, options[i])->pool = request->pool;
}

bool pb_request_parse(pb_request *request, char **arguments, pb_error *error) {
    bool is_verbose = false;
    /* A workload that declares an option of this name keeps it. */
    if (!pb_lookup(request->option_table, "verbose"))
        pb_request_add_options(request,
                               &(pb_option){"verbose", nullptr,
                                            "log each stage and command on standard error",
                                            .flag = &is_verbose},
                               1);
    pb_request_add_options(
        request,
        &(pb_option){"help", nullptr, "print this help", .flag = &request->has_printed_help}, 1);
    pb_strings *operands = &request->operands;
    operands->items =
        pb_pool_allocate(request->pool, request->max_operands + 1, sizeof *operands->items);
    if (!pb_options_parse(request->option_table.items, request->option_table.count, arguments,
                          operands->items, request->max_operands, error))
        return false;
    if (is_verbose)
        request->system->log.max_level = PB_LOG_DEBUG;
    while (operands->items[operands->count])
        operands->count++;
    if (request->has_printed_help) {
        printf("usage: pairbench %s\n\n", request->usage);
        pb_options_print(stdout, request->option_table.items, request->option_table.count);
        printf("\nexample: pairbench %s\n", request->example);
    }
    return true;
}

const char *pb_request_peek_operand(const pb_request *request, char **arguments) {
    for (; *arguments && **arguments == '-'; arguments++) {
        const char *name = *arguments + strspn(*arguments, "-");
        const pb_option *option = pb_lookup(request->option_table, name);
        bool is_flag = option ? option->flag != nullptr : pb_strings_equal(name, "verbose");
        bool takes_value = *name && !is_flag && !pb_strings_equal(name, "help");
        if (takes_value && !strchr(name, '=') && arguments[1])
            arguments++;
    }
    return *arguments;
}

/* --env and --sweep are common option names, so a workload's own option replaces pairbench's. */
static void add_declared_option(pb_request *request, const pb_declared_option *option,
                                const char **value) {
    pb_option added = {option->name, option->placeholder, option->help, .text = value};
    pb_option *existing = pb_lookup(request->option_table, option->name);
    if (existing && pb_lookup(PB_STRINGS("env", "sweep"), option->name))
        *existing = added;
    else
        pb_request_add_options(request, &added, 1);
}

bool pb_request_parse_with_options(pb_request *request, pb_declared_options declared,
                                   char **arguments, pb_error *error) {
    const char **values = pb_pool_allocate(request->pool, declared.count, sizeof *values);
    for (size_t i = 0; i < declared.count; i++)
        add_declared_option(request, &declared.items[i], &values[i]);
    if (!pb_request_parse(request, arguments, error))
        return false;
    for (size_t i = 0; i < declared.count; i++)
        if (values[i])
            pb_push(request->pool, request->workload_options,
                    {declared.items[i].name, declared.items[i].is_path
                                                 ? pb_get_absolute_path(request->pool, values[i])
                                                 : values[i]});
    return true;
}

bool pb_request_parse_workload(pb_request *request, char **arguments, pb_error *error) {
    const char *name = pb_request_peek_operand(request, arguments);
    if (name && !pb_workload_open(&request->workload, name, error))
        return false;
    if (!pb_request_parse_with_options(request, request->workload.manifest.options, arguments,
                                       error))
        return false;
    return name || request->has_printed_help ||
           pb_fail_invalid_input(error, "name a workload: pairbench %s", request->usage);
}
