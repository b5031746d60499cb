/* Tables with any number of columns of formatted text, such as the table of all comparisons. */
#ifndef PB_REPORT_GRID_H
#define PB_REPORT_GRID_H

#include "harness/report/rows.h"

/* A line has `label_count` labels, three numeric columns (two values and a ratio), and then text.
 */
typedef struct {
    PB_LIST(pb_strings) lines; /* the first is the heading */
    size_t label_count;
    size_t omitted_count; /* unchanged kernels and ranges, which are omitted if there are many */
} pb_grid;

/* Returns the grid of the experiment's comparisons, without the columns that cannot vary. It has no
 * lines if there is only one comparison, which the other tables show. */
pb_grid pb_build_grid(pb_slice slice);

static inline bool pb_is_numeric_column(const pb_grid *grid, size_t column) {
    return column >= grid->label_count && column < grid->label_count + 3;
}

#define PB_GRID_NOTE                                                                               \
    "Each arm against the baseline: medians, and the ratio by pairs, which is better above 1. "    \
    "The intervals hold together at 95%."

#endif
