#include "workloads/calibration/rig/motion.h"

#include "workloads/calibration/rigid.h"
#include "workloads/calibration/trajectory.h"

constexpr double DEFAULT_UNCERTAINTY = 0.1; /* s */
/* s: half the interval of the central difference. The trajectory's derivative jumps at each row. */
constexpr double HALF_INTERVAL = 0.05;
/* The speed that is assumed for poses without times. */
constexpr double ASSUMED_SPEED = 15.0;                    /* m/s */
constexpr double ASSUMED_ANGULAR_SPEED = 90 * CAL_DEGREE; /* rad/s */
/* Smaller pose differences are the noise of a stationary rig. */
constexpr double MIN_TRANSLATION = 0.02; /* m */
constexpr double MIN_ROTATION = 0.2 * CAL_DEGREE;

double cal_get_clock_uncertainty(const cal_problem *problem) {
    if (problem->clocks_agree)
        return 0;
    return problem->clock_uncertainty > 0 ? problem->clock_uncertainty : DEFAULT_UNCERTAINTY;
}

bool cal_fits_clock(const cal_problem *problem) {
    return problem->trajectory.data && !problem->clocks_agree;
}

static cal_rigid interpolate_pose(const cal_problem *problem, size_t sample_index, double offset) {
    return cal_interpolate_pose(&problem->trajectory, problem->times[sample_index] - offset);
}

cal_rigid cal_get_pose_correction(const cal_dataset *dataset, size_t sample_index, double offset) {
    if (offset == 0)
        return CAL_IDENTITY;
    cal_rigid inverse_stated_pose = cal_invert_rigid(&dataset->transforms->poses[sample_index]);
    cal_rigid pose = interpolate_pose(dataset->problem, sample_index, offset);
    return cal_compose_rigid(&inverse_stated_pose, &pose);
}

/* Sets `twist` to the velocity from `from` towards `to`, at the assumed speed. Returns false, with
 * a zero twist, if the poses differ only by noise. */
static bool compute_assumed_velocity(const cal_rigid *from, const cal_rigid *to, double twist[6]) {
    cal_compute_step_between(from, to, 1, twist);
    double angle = cal_length(cal_vector(twist[0], twist[1], twist[2]));
    double distance = cal_length(cal_vector(twist[3], twist[4], twist[5]));
    bool is_moving = angle > MIN_ROTATION || distance > MIN_TRANSLATION;
    double seconds = fmax(angle / ASSUMED_ANGULAR_SPEED, distance / ASSUMED_SPEED);
    cal_compute_step_between(from, to, is_moving ? 1 / seconds : 0, twist);
    return is_moving;
}

void cal_compute_velocity(const cal_dataset *dataset, size_t sample_index, double offset,
                          double twist[6]) {
    const cal_problem *problem = dataset->problem;
    const cal_rigid *pose = &dataset->transforms->poses[sample_index];
    if (problem->trajectory.data) {
        cal_rigid before = interpolate_pose(problem, sample_index, offset + HALF_INTERVAL);
        cal_rigid after = interpolate_pose(problem, sample_index, offset - HALF_INTERVAL);
        cal_compute_step_between(&before, &after, 1 / (2 * HALF_INTERVAL), twist);
        return;
    }
    cal_rigid other;
    pb_error unused;
    if (problem->other_poses &&
        cal_view_read_rigid(&problem->other_poses[sample_index], &other, &unused) &&
        compute_assumed_velocity(pose, &other, twist))
        return;
    size_t neighbour = sample_index + 1 < problem->sample_count ? sample_index + 1
                                                                : sample_index - (sample_index > 0);
    compute_assumed_velocity(pose, &dataset->transforms->poses[neighbour], twist);
}
