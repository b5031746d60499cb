#include "workloads/calibration/rig/loose.h"

#include <stdlib.h>

constexpr double PERTURBATION = 0.25; /* m: the displacement of the rows */
/* A refit has returned once less than this fraction of the perturbation remains. */
constexpr double RETURN_TOLERANCE = 0.2;
/* Noise alone cannot produce this stiffness, so only the weakest direction is tested above it. */
constexpr double SAFE_STIFFNESS = 0.1;
/* Noise can produce this stiffness, and its patterns can even make a refit return. */
constexpr double NOISE_STIFFNESS = 0.005;
/* A direction is also loose if its stiffness is within this factor of a loose direction's. */
constexpr double STIFFNESS_MARGIN = 2;

enum { MAX_ATTEMPTS = 4, ITERATIONS_PER_ATTEMPT = 2 };

/* An eigenvector of H, in units that displace the rows by one metre. */
typedef struct {
    double stiffness; /* the eigenvalue per row: the fraction of the rows that constrain it */
    double vector[CAL_AXIS_COUNT];
} eigendirection;

typedef struct {
    eigendirection directions[CAL_AXIS_COUNT]; /* weakest first */
    double units[CAL_AXIS_COUNT]; /* rad or m of each axis, per metre of displacement */
} eigenbasis;

static int compare_by_stiffness(const void *a, const void *b) {
    const eigendirection *first = a, *second = b;
    return (first->stiffness > second->stiffness) - (first->stiffness < second->stiffness);
}

static eigenbasis compute_eigenbasis(const cal_sums *sums, const cal_probes *probes) {
    eigenbasis basis;
    cal_matrix hessian;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        basis.units[i] = probes->perturbation_sizes[i] / CAL_CONTROL_DISTANCE;
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        for (int j = 0; j < CAL_AXIS_COUNT; j++)
            hessian.at[i][j] = cal_get_system_entry(sums, i, j) * basis.units[i] * basis.units[j];
    cal_matrix vectors = cal_orthogonalize_rows(&hessian);
    for (int k = 0; k < CAL_AXIS_COUNT; k++) {
        basis.directions[k].stiffness =
            sqrt(cal_dot6(hessian.at[k], hessian.at[k])) / sums->at[CAL_SUM_ROWS];
        memcpy(basis.directions[k].vector, vectors.at[k], sizeof vectors.at[k]);
    }
    qsort(basis.directions, CAL_AXIS_COUNT, sizeof *basis.directions, compare_by_stiffness);
    return basis;
}

static void compute_twist(const eigenbasis *basis, int k, double length,
                          double twist[CAL_AXIS_COUNT]) {
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        twist[i] = basis->directions[k].vector[i] * basis->units[i] * length;
}

/* Tests whether `trial` has returned to `estimate` along the direction that its tag indexes. */
static bool has_returned(const eigenbasis *basis, const cal_trial *trial,
                         const cal_rigid *estimate) {
    cal_rigid inverse_estimate = cal_invert_rigid(estimate),
              change = cal_compose_rigid(&trial->fit.estimate, &inverse_estimate);
    double twist[CAL_AXIS_COUNT];
    cal_compute_step_between(&CAL_IDENTITY, &change, 1, twist);
    for (int i = 0; i < CAL_AXIS_COUNT; i++)
        twist[i] /= basis->units[i];
    return fabs(cal_dot6(twist, basis->directions[trial->tag].vector)) <
           RETURN_TOLERANCE * PERTURBATION;
}

/* Writes two `trials` per weak direction, weakest first, and returns their count. */
static size_t create_perturbed_trials(const eigenbasis *basis, const cal_trial *fitted,
                                      cal_trial *trials) {
    size_t count = 0;
    for (int k = 0;
         k < CAL_AXIS_COUNT && (k == 0 || basis->directions[k].stiffness < SAFE_STIFFNESS); k++)
        for (int sign = -1; sign <= 1; sign += 2) {
            double twist[CAL_AXIS_COUNT];
            compute_twist(basis, k, sign * PERTURBATION, twist);
            cal_rigid change = cal_rigid_from_step(twist);
            trials[count++] =
                (cal_trial){.fit.estimate = cal_compose_rigid(&change, &fitted->fit.estimate),
                            .offset = fitted->offset,
                            .tag = k};
        }
    return count;
}

bool cal_find_rig_loose_directions(cal_level *level, const cal_trial *fitted,
                                   const cal_probes *probes, cal_matrix *loose, pb_error *error) {
    eigenbasis basis = compute_eigenbasis(&fitted->fit.sums, probes);
    cal_trial trials[2 * CAL_AXIS_COUNT];
    size_t count = create_perturbed_trials(&basis, fitted, trials);
    for (int i = 0; i < MAX_ATTEMPTS && count; i++) {
        if (!cal_fit_trials(level, trials, count, ITERATIONS_PER_ATTEMPT, error))
            return false;
        size_t kept_count = 0;
        for (size_t k = 0; k < count; k++)
            if (!has_returned(&basis, &trials[k], &fitted->fit.estimate))
                trials[kept_count++] = trials[k];
        count = kept_count;
    }
    double max_loose_stiffness = basis.directions[count ? trials[count - 1].tag : 0].stiffness;
    double limit = count || max_loose_stiffness < NOISE_STIFFNESS
                       ? fmax(STIFFNESS_MARGIN * max_loose_stiffness, NOISE_STIFFNESS / 10)
                       : 0;
    int loose_count = 0;
    for (; loose_count < CAL_AXIS_COUNT && basis.directions[loose_count].stiffness <= limit;
         loose_count++)
        compute_twist(&basis, loose_count, 1, loose->at[loose_count]);
    level->result->loose_direction_count = loose_count;
    return true;
}
