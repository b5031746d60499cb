#include "workloads/calibration/axes.h"

#include <assert.h>

/* Scales second-order terms: their size at three standard deviations, 3^2 / 2, divided by 3. */
constexpr double SECOND_ORDER_FACTOR = 1.5;
/* Nearer to gimbal lock, roll and yaw are ill-conditioned although the rotation is not. */
constexpr double MIN_COS_PITCH = 0.25;

/* Returns the reported unit of `axis`, a degree or a metre, in radians or metres. */
static double get_axis_unit(int axis) {
    return axis < 3 ? CAL_DEGREE : 1;
}

static void convert_to_axis_values(cal_vec rotation, cal_vec translation,
                                   double values[CAL_AXIS_COUNT]) {
    memcpy(values, (cal_vec[]){cal_scale(rotation, 1 / CAL_DEGREE), translation},
           CAL_AXIS_COUNT * sizeof *values);
}

void cal_compute_difference(const cal_rigid *a, const cal_rigid *b,
                            double difference[CAL_AXIS_COUNT]) {
    convert_to_axis_values(cal_compute_rotation_between(a, b),
                           cal_subtract(cal_get_rigid_column(a, 3), cal_get_rigid_column(b, 3)),
                           difference);
}

void cal_set_check(cal_result *result, const cal_rigid *check, double delta_chi2) {
    result->report.check = (cal_check){.agreement = CAL_UNDECIDED, .delta_chi2 = delta_chi2};
    cal_compute_difference(check, &result->fit.estimate, result->report.check.difference);
}

void cal_init_axes(cal_result *result) {
    const cal_rigid *estimate = &result->fit.estimate;
    double values[CAL_AXIS_COUNT];
    convert_to_axis_values(cal_rigid_to_euler(estimate), cal_get_rigid_column(estimate, 3), values);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        cal_axis *axis = &result->report.axes[i];
        axis->value = values[i];
        axis->std_reported = axis->std_analytic =
            sqrt(result->report.covariance[i][i]) / get_axis_unit(i);
        axis->std_jackknife = NAN;
    }
}

double cal_compute_jackknife_std(const double *values, int count) {
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return count ? sqrt(squares * (count - 1) / count) : NAN;
}

void cal_add_jackknife(cal_result *result, const cal_fit *refits, int refit_count) {
    assert(refit_count <= CAL_MAX_GROUPS);
    double differences[CAL_AXIS_COUNT][CAL_MAX_GROUPS] = {{0}};
    for (int k = 0; k < refit_count; k++) {
        if (refits[k].status == CAL_INSUFFICIENT)
            return;
        double difference[CAL_AXIS_COUNT];
        cal_compute_difference(&refits[k].estimate, &result->fit.estimate, difference);
        for (int i = 0; i < CAL_AXIS_COUNT; i++)
            differences[i][k] = difference[i];
    }
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        cal_axis *axis = &result->report.axes[i];
        axis->std_jackknife =
            fmax(axis->std_jackknife, cal_compute_jackknife_std(differences[i], refit_count));
        axis->std_reported = fmax(axis->std_reported, axis->std_jackknife);
    }
}

/* The change that a twist makes to the estimate's orientation and position. */
typedef struct {
    cal_vec rotation, translation;
} motion;

static motion convert_twist_to_motion(const cal_result *result,
                                      const double twist[CAL_AXIS_COUNT]) {
    cal_vec rotation = cal_vector(twist[0], twist[1], twist[2]);
    return (motion){rotation,
                    cal_add(cal_vector(twist[3], twist[4], twist[5]),
                            cal_cross(rotation, cal_get_rigid_column(&result->fit.estimate, 3)))};
}

/* Fills `motions` with a basis of the loose directions. It is orthogonal in units of the prior
 * deviations, and each vector is `prior_scale` such units long. */
static void list_loose_motions(const cal_result *result, const cal_matrix *loose,
                               double prior_scale, motion *motions) {
    cal_matrix basis = {{{0}}};
    for (int k = 0; k < result->loose_direction_count; k++) {
        motion current = convert_twist_to_motion(result, loose->at[k]);
        motion scaled = {cal_scale(current.rotation, 1 / CAL_PRIOR_STD_ANGLE),
                         cal_scale(current.translation, 1 / CAL_PRIOR_STD_DISTANCE)};
        memcpy(basis.at[k], &scaled, sizeof scaled);
    }
    cal_orthogonalize_rows(&basis);
    for (int k = 0; k < result->loose_direction_count; k++) {
        const double *row = basis.at[k];
        double length = sqrt(cal_dot6(row, row)) / prior_scale;
        motions[k] = (motion){
            cal_scale(cal_vector(row[0], row[1], row[2]), CAL_PRIOR_STD_ANGLE / length),
            cal_scale(cal_vector(row[3], row[4], row[5]), CAL_PRIOR_STD_DISTANCE / length)};
    }
}

static void add_squares(double squares[CAL_AXIS_COUNT], cal_vec rotation, cal_vec translation) {
    double values[CAL_AXIS_COUNT];
    convert_to_axis_values(rotation, translation, values);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        squares[i] += values[i] * values[i];
}

/* Sets `drift` to each axis's standard deviation under the independent `motions`, of which the
 * loose ones come first. An angle gets the larger of two values: that of the rotation about the
 * reference frame's axis, which the other deviations describe, and that of the reported Euler
 * angle. */
static void compute_drift(const cal_result *result, const motion *motions, int count,
                          double drift[CAL_AXIS_COUNT]) {
    cal_vec angles = cal_rigid_to_euler(&result->fit.estimate);
    cal_vec heading = cal_vector(cos(angles.z), sin(angles.z), 0);
    double frame_variances[CAL_AXIS_COUNT] = {0};
    double euler_variances[CAL_AXIS_COUNT] = {0};
    for (const motion *current = motions; current < motions + count; current++) {
        bool loose = current < motions + result->loose_direction_count;
        double cos_pitch = cos(angles.y);
        if (!(cos_pitch >= MIN_COS_PITCH))
            cos_pitch = loose ? MIN_COS_PITCH : 1;
        double roll = cal_dot(current->rotation, heading) / cos_pitch;
        add_squares(frame_variances, current->rotation, current->translation);
        add_squares(euler_variances,
                    cal_vector(roll, cal_cross(heading, current->rotation).z,
                               current->rotation.z + roll * sin(angles.y)),
                    current->translation);
        for (const motion *other = motions; other < motions + result->loose_direction_count;
             other++) {
            double second_order = SECOND_ORDER_FACTOR *
                                  hypot(current->rotation.x, current->rotation.y) *
                                  cal_length(other->rotation) / cos_pitch;
            add_squares(
                euler_variances, cal_vector(second_order, second_order, second_order),
                cal_scale(cal_cross(current->rotation, other->translation), SECOND_ORDER_FACTOR));
        }
    }
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        drift[i] = sqrt(fmax(frame_variances[i], euler_variances[i]));
}

void cal_widen_drift(cal_axis *axis, double drift) {
    axis->std_drift = fmax(axis->std_drift, drift);
    axis->std_reported = fmax(axis->std_reported, drift);
}

void cal_add_drift(cal_result *result, const cal_matrix *loose, double prior_scale,
                   double twists[][CAL_AXIS_COUNT], int twist_count) {
    assert(twist_count <= CAL_AXIS_COUNT + 1);
    motion motions[2 * CAL_AXIS_COUNT + 1] = {};
    list_loose_motions(result, loose, prior_scale, motions);
    for (int i = 0; i < twist_count; i++)
        motions[result->loose_direction_count + i] = convert_twist_to_motion(result, twists[i]);
    double drift[CAL_AXIS_COUNT];
    compute_drift(result, motions, result->loose_direction_count + twist_count, drift);
    for (int i = 0; i < CAL_AXIS_COUNT; i++) {
        double prior_std =
            (i < 3 ? CAL_PRIOR_STD_ANGLE : CAL_PRIOR_STD_DISTANCE) / get_axis_unit(i);
        cal_widen_drift(&result->report.axes[i], result->misfit ? prior_std : drift[i]);
    }
}
