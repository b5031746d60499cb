#include "harness/report/simulated.h"

bool pb_is_simulated(const pb_audit *audit) {
    return audit->bisection ? audit->bisection->is_simulated
                            : audit->experiment.protocol.is_simulated;
}

const char *pb_label_if_simulated(pb_pool *pool, const pb_audit *audit, const char *text) {
    return pb_is_simulated(audit) ? pb_pool_sprintf(pool, PB_SIMULATED_LABEL ": %s", text) : text;
}

void pb_add_simulated_row(pb_pool *pool, const pb_audit *audit, pb_row_list *rows) {
    if (pb_is_simulated(audit))
        pb_add_text_row(pool, rows, "simulated",
                        "the mock executor gave these times; they are not a measurement");
}
