/* Tables for a terminal. Control characters are replaced, so no text can send an escape sequence.
 */
#ifndef PB_REPORT_TABLE_H
#define PB_REPORT_TABLE_H

#include "harness/report/sections.h"

/* Prints the result table of the experiment or bisection in `audit`. */
void pb_print_result_table(FILE *out, const pb_audit *audit);
/* Prints one line for each of `rows`. The text of a text row is never truncated. */
void pb_print_rows(FILE *out, pb_row_list rows);
/* Prints an empty line, and then the headings for numeric rows. */
void pb_print_column_headings(FILE *out, const char *title, bool has_ratios);
/* Pads `text` to `width` characters. As in printf, a negative `width` aligns it to the left. */
void pb_print_padded(FILE *out, const char *text, int width);
/* Returns the number of code points in the UTF-8 `text`. */
int pb_get_text_width(const char *text);

#endif
