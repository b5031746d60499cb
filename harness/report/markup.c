#include "harness/report/markup.h"

#include "harness/base/text.h"

#include <math.h>

void pb_put_escaped(FILE *out, const char *text) {
    PB_AUTO char *sanitized = pb_sanitize_copy(text, "\n\t");
    for (const char *character = sanitized; *character; character++)
        if (*character == '<' || *character == '>' || *character == '&')
            fprintf(out, "&#%d;", *character);
        else
            fputc(*character, out);
}

void pb_put_element(FILE *out, const char *attributes, const char *tag, const char *text) {
    fprintf(out, "<%s%s%s>", tag, *attributes ? " " : "", attributes);
    pb_put_escaped(out, text);
    fprintf(out, "</%s>", tag);
}

void pb_open_chart(FILE *out, int height, const char *description) {
    fprintf(out, "<svg width='100%%' height='%d' role='img' aria-label='%s'>", height, description);
}

void pb_draw_line(FILE *out, const char *css_class, double x1, double y1, double x2, double y2) {
    fprintf(out, "<line class='%s' x1='%.2f%%' y1='%.1f' x2='%.2f%%' y2='%.1f'/>", css_class, x1,
            y1, x2, y2);
}

void pb_draw_dot(FILE *out, const char *css_class, double x, double y, double radius) {
    fprintf(out, "<circle class='%s' cx='%.2f%%' cy='%.1f' r='%g'/>", css_class, x, y, radius);
}

void pb_draw_label(FILE *out, const char *anchor, double x, double y, const char *text) {
    PB_AUTO char *attributes =
        pb_heap_sprintf("text-anchor='%s' x='%.2f%%' y='%.1f'", anchor, x, y);
    pb_put_element(out, attributes, "text", text);
}

double pb_round_up_to_tick(double value) {
    static const double mantissas[] = {1, 2, 2.5, 5};
    double power = pow(10, floor(log10(value)));
    for (size_t i = 0; i < PB_COUNT(mantissas); i++)
        if (value / power <= mantissas[i])
            return power * mantissas[i];
    return power * 10;
}
