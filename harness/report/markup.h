/* Writes HTML and SVG elements. Only `text` parameters are escaped, so no other string may come
 * from an archive. An x coordinate is a percentage, so that a chart fits any width while its text
 * keeps its size. A y coordinate is in pixels from the top. */
#ifndef PB_REPORT_MARKUP_H
#define PB_REPORT_MARKUP_H

#include <stdio.h>

/* Writes `text` as an element's content. Quotes are not escaped, so it is unsafe in an attribute.
 */
void pb_put_escaped(FILE *out, const char *text);
/* Writes <TAG ATTRIBUTES>TEXT</TAG>. `attributes` may be "". */
void pb_put_element(FILE *out, const char *attributes, const char *tag, const char *text);

/* Writes an <svg> start tag, with `description` for screen readers. The caller writes </svg>. */
void pb_open_chart(FILE *out, int height, const char *description);
void pb_draw_line(FILE *out, const char *css_class, double x1, double y1, double x2, double y2);
void pb_draw_dot(FILE *out, const char *css_class, double x, double y, double radius);
/* `anchor` is "start", "middle" or "end". */
void pb_draw_label(FILE *out, const char *anchor, double x, double y, const char *text);

/* Rounds the positive `value` up to 1, 2, 2.5 or 5 times a power of ten. */
double pb_round_up_to_tick(double value);

#endif
