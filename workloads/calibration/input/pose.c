#include "workloads/calibration/input/pose.h"

#include "workloads/calibration/rigid.h"
#include "workloads/calibration/view.h"

/* Returns false unless `list` is an array of exactly `count` numbers. */
static bool read_numbers(const json_t *list, size_t count, double *numbers) {
    if (json_array_size(list) != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!json_is_number(json_array_get(list, i)))
            return false;
        numbers[i] = json_number_value(json_array_get(list, i));
    }
    return true;
}

static bool read_matrix(const json_t *list, double matrix[4][4], pb_error *error) {
    double entries[16] = {[15] = 1};
    size_t count = json_array_size(list);
    bool ok = count == 3 || count == 4;
    for (size_t row = 0; ok && row < count; row++)
        ok = read_numbers(json_array_get(list, row), 4, entries + 4 * row);
    if (count == 12 || count == 16)
        ok = read_numbers(list, count, entries);
    if (!ok)
        return pb_fail_invalid_input(error, "a matrix must be 3 or 4 rows of 4 numbers");
    memcpy(matrix, entries, sizeof entries);
    return true;
}

static bool read_quaternion(const json_t *list, bool w_first, cal_vec translation, cal_rigid *pose,
                            pb_error *error) {
    double q[4];
    if (!read_numbers(list, 4, q))
        return pb_fail_invalid_input(error, "quaternion_%s must be 4 numbers",
                                     w_first ? "wxyz" : "xyzw");
    double w = q[w_first ? 0 : 3];
    cal_vec v = cal_vector(q[w_first], q[w_first + 1], q[w_first + 2]);
    return cal_rigid_from_rounded_quaternion(w, v, translation, pose, error);
}

static bool read_translation_and_rotation(const json_t *value, double matrix[4][4],
                                          pb_error *error) {
    const json_t *xyzw = json_object_get(value, "quaternion_xyzw");
    const json_t *wxyz = json_object_get(value, "quaternion_wxyz");
    const json_t *angles = json_object_get(value, "rpy_degrees");
    if (json_object_get(value, "quaternion"))
        return pb_fail_invalid_input(
            error, "name the quaternion's order: quaternion_xyzw or quaternion_wxyz");
    double xyz[3], rpy[3];
    if (json_object_size(value) != 2 || !(xyzw || wxyz || angles) ||
        !read_numbers(json_object_get(value, "translation"), 3, xyz))
        return pb_fail_invalid_input(error,
                                     "give a matrix, or a translation of 3 numbers and one of "
                                     "quaternion_xyzw, quaternion_wxyz and rpy_degrees");
    cal_vec translation = cal_vector(xyz[0], xyz[1], xyz[2]);
    cal_rigid pose;
    if (angles && !read_numbers(angles, 3, rpy))
        return pb_fail_invalid_input(error, "rpy_degrees must be 3 numbers");
    if (angles)
        pose = cal_rigid_from_euler(cal_scale(cal_vector(rpy[0], rpy[1], rpy[2]), CAL_DEGREE),
                                    translation);
    else if (!read_quaternion(wxyz ? wxyz : xyzw, wxyz, translation, &pose, error))
        return false;
    cal_rigid_to_matrix(&pose, matrix);
    return true;
}

bool cal_read_pose(json_t *value, cal_rigid *pose, pb_error *error) {
    const json_t *rows = json_object_size(value) == 1 ? json_object_get(value, "matrix") : value;
    double matrix[4][4];
    bool ok = json_is_array(rows) ? read_matrix(rows, matrix, error)
                                  : read_translation_and_rotation(value, matrix, error);
    if (!ok)
        return false;
    cal_view view = cal_packed(matrix, CAL_FLOAT64, 4, 4);
    return cal_view_read_rigid(&view, pose, error);
}

json_t *cal_encode_json_numbers(const double *numbers, int count) {
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, pb_json_encode_real(numbers[i]));
    return list;
}

json_t *cal_encode_json_matrix(const double *entries, int rows, int columns) {
    json_t *list = json_array();
    for (int i = 0; i < rows; i++, entries += columns)
        json_array_append_new(list, cal_encode_json_numbers(entries, columns));
    return list;
}
