/* The times of a simulated archive come from the mock executor. Every format labels them, so that
 * nobody takes them for a measurement. */
#ifndef PB_REPORT_SIMULATED_H
#define PB_REPORT_SIMULATED_H

#include "harness/report/rows.h"

#define PB_SIMULATED_LABEL "SIMULATED"

/* Returns true if the experiment in `audit`, or any test of its bisection, was simulated. */
bool pb_is_simulated(const pb_audit *audit);
/* Returns `text` after "SIMULATED: " if `audit` is simulated, and otherwise `text` itself. */
const char *pb_label_if_simulated(pb_pool *pool, const pb_audit *audit, const char *text);
/* Appends a text row that explains the label, if `audit` is simulated. */
void pb_add_simulated_row(pb_pool *pool, const pb_audit *audit, pb_row_list *rows);

#endif
