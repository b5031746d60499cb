#include "workloads/calibration/worker/print.h"

#include "harness/base/json.h"
#include "workloads/calibration/rigid.h"

constexpr double GIMBAL_LOCK_PITCH = 75; /* degrees: a steeper pitch gets a note */

static void print_indented_lines(const json_t *lines) {
    size_t i;
    json_t *line;
    json_array_foreach (lines, i, line)
        printf("           %s\n", json_string_value(line));
}

static void print_axes(const json_t *axes) {
    size_t i;
    json_t *axis;
    printf("\n%-6s %16s %12s  %-13s %s\n", "axis", "value", "deviation", "status", "control");
    json_array_foreach (axes, i, axis)
        printf("%-6s %12.6f %-3s %12.6f  %-13s %s\n", pb_json_get_string(axis, "name"),
               pb_json_get_number(axis, "value"), pb_json_get_string(axis, "unit"),
               pb_json_get_number(axis, "std_reported"), pb_json_get_string(axis, "status"),
               pb_json_get_boolean(axis, "control_detected") ? "detected" : "missed");
}

static void print_transform(const json_t *document) {
    pb_sanitized_text from = pb_sanitize_text(pb_json_get_string(document, "from_frame"));
    pb_sanitized_text to = pb_sanitize_text(pb_json_get_string(document, "to_frame"));
    printf("\ntransform  takes points from %s to %s; it is the pose of %s in %s\n", from.text,
           to.text, from.text, to.text);
    double values[6];
    for (size_t i = 0; i < 6; i++)
        values[i] = pb_json_get_number(json_array_get(pb_json_get(document, "dofs"), i), "value");
    for (size_t i = 0; i < 4; i++) {
        const json_t *row = json_array_get(pb_json_get(document, "transform"), i);
        printf("%-10s %12.9f %12.9f %12.9f %10.6f\n", i ? "" : "matrix",
               pb_json_get_number(row, "0"), pb_json_get_number(row, "1"),
               pb_json_get_number(row, "2"), pb_json_get_number(row, "3"));
    }
    const json_t *quaternion = pb_json_get(document, "quaternion_xyzw");
    printf("quaternion x %.9f, y %.9f, z %.9f, w %.9f\n", pb_json_get_number(quaternion, "0"),
           pb_json_get_number(quaternion, "1"), pb_json_get_number(quaternion, "2"),
           pb_json_get_number(quaternion, "3"));
    printf("URDF       <origin xyz=\"%.6f %.6f %.6f\" rpy=\"%.9f %.9f %.9f\"/>\n", values[3],
           values[4], values[5], values[0] * CAL_DEGREE, values[1] * CAL_DEGREE,
           values[2] * CAL_DEGREE);
    printf("           for a joint with parent %s and child %s\n", to.text, from.text);
    if (fabs(values[1]) > GIMBAL_LOCK_PITCH)
        printf("           at so steep a pitch, roll and yaw mean something only together\n");
}

static void print_check(const json_t *check) {
    const json_t *difference = pb_json_get(check, "difference");
    printf("\ncheck      %s; its chi-squared is %+.0f from the estimate's\n",
           pb_json_get_string(check, "status"), pb_json_get_number(check, "delta_chi2"));
    printf("           off by %.3f %.3f %.3f deg about, and %.4f %.4f %.4f m along, x y z\n",
           pb_json_get_number(difference, "0"), pb_json_get_number(difference, "1"),
           pb_json_get_number(difference, "2"), pb_json_get_number(difference, "3"),
           pb_json_get_number(difference, "4"), pb_json_get_number(difference, "5"));
}

void cal_print_result(const json_t *document) {
    printf("input      %s: %lld map rows, %lld target rows, %lld without a return\n",
           pb_json_get_string(document, "input.source"),
           pb_json_get_integer(document, "work.map_rows"),
           pb_json_get_integer(document, "work.target_rows"),
           pb_json_get_integer(document, "input.no_return_rows"));
    printf("fit        %s after %lld iterations, on %lld rows\n",
           pb_json_get_string(document, "status"), pb_json_get_integer(document, "iterations"),
           pb_json_get_integer(document, "correspondences"));
    if (json_is_integer(pb_json_get(document, "places")))
        printf("places     %lld, among %zu samples\n", pb_json_get_integer(document, "places"),
               json_array_size(pb_json_get(document, "samples")));
    if (pb_json_get(document, "clock.offset_s"))
        printf("clock      the target's is ahead by %.2f ms, with a deviation of %.2f\n",
               1e3 * pb_json_get_number(document, "clock.offset_s"),
               1e3 * pb_json_get_number(document, "clock.std_s"));
    printf("policy     %s\n", pb_json_get_string(document, "policy_status"));
    print_indented_lines(pb_json_get(document, "policy_reasons"));
    if (pb_json_get(document, "published.data_set")) {
        printf("published  %s %s\n",
               pb_json_get_boolean(document, "published.agrees") ? "agrees with" : "differs from",
               pb_json_get_string(document, "published.data_set"));
        print_indented_lines(pb_json_get(document, "published.differing"));
    }
    if (!pb_json_get(document, "dofs.0"))
        return;
    print_transform(document);
    print_axes(pb_json_get(document, "dofs"));
    if (pb_json_get(document, "check.status"))
        print_check(pb_json_get(document, "check"));
}
