/* pairbench work: runs one job of a distributed experiment. */
#include "harness/cli/commands.h"
#include "harness/cli/request.h"
#include "harness/runner/distributed/distributed.h"

bool pb_handle_work(pb_system *system, char **arguments, pb_error *error) {
    pb_job_assignment assignment = {.quota = PB_MAX_CELLS};
    const pb_option table[] = {
        {"round", "N", "the submission round that this job belongs to",
         .integer = &assignment.round, .maximum = 1e6},
        {"quota", "N", "run N cells, or more if they finish quickly (default: all)",
         .integer = &assignment.quota, .minimum = 1, .maximum = PB_MAX_CELLS},
        {"cores", "A,B,...", "run only on these CPU cores", .text = &assignment.cores},
    };
    PB_AUTO_REQUEST request =
        pb_request_create(system, "work DIRECTORY [OPTION...]",
                          "work results.incomplete-20270101T120000Z --round 0", 1);
    pb_request_add_options(&request, table, PB_COUNT(table));
    if (!pb_request_parse(&request, arguments, error))
        return false;
    if (request.has_printed_help)
        return true;
    if (!request.operands.count)
        return pb_fail_invalid_input(error, "name an experiment's directory: pairbench %s",
                                     request.usage);
    return pb_run_job(system, *request.operands.items, assignment, error);
}
