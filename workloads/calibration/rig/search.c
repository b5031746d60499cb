#include "workloads/calibration/rig/search.h"

#include "harness/base/text.h"
#include "workloads/calibration/rig/motion.h"
#include "workloads/calibration/rigid.h"
#include "workloads/calibration/solve.h"

#include <stdlib.h>

/* The numbers of starting rotations: a grid around the guess, and a uniform set. */
enum { GRID_STARTS = 27, UNIFORM_STARTS_WITH_GUESS = 72, UNIFORM_STARTS_WITHOUT_GUESS = 576 };
enum { COARSE_SCALE = 8, FINE_SCALE = 3 };

constexpr double GRID_SPACING = 30 * CAL_DEGREE;
constexpr double SCORE_SIGMA = 0.03; /* m, at scale 1 */
/* Solutions within both limits are duplicates. Both are multiplied by the level's scale. */
constexpr double DUPLICATE_ANGLE = 0.5 * CAL_DEGREE;
constexpr double DUPLICATE_DISTANCE = 0.1; /* m */
/* Fractions of the best solution's merit. */
constexpr double TIE_MERIT = 0.96;       /* at or above it, the guess breaks the tie */
constexpr double CANDIDATE_MERIT = 0.85; /* at or above it, a solution makes the result ambiguous */
constexpr double PRUNE_MERIT = 0.6;      /* below it, the fine levels drop a trial */
/* The support that noisy normals alone produce, as a fraction of the rows. */
constexpr double MIN_SUPPORT = 0.005;

typedef struct {
    cal_trial *items;
    size_t count;
} trial_list;

/* Returns rotation `index` of `count` evenly distributed ones, from a super-Fibonacci spiral. */
static cal_rigid get_uniform_rotation(int index, int count) {
    double s = index + 0.5, inner = sqrt(s / count), outer = sqrt(1 - s / count);
    double a = 2 * M_PI * s / M_SQRT2, b = 2 * M_PI * s / 1.533751168755204;
    return cal_rigid_from_quaternion(outer * cos(b),
                                     cal_vector(inner * sin(a), inner * cos(a), outer * sin(b)),
                                     cal_vector(0, 0, 0));
}

/* Returns one trial per starting rotation, relative to `initial`. The caller frees the items. */
static trial_list list_starts(const cal_rigid *initial, bool has_guess) {
    int uniform_count = has_guess ? UNIFORM_STARTS_WITH_GUESS : UNIFORM_STARTS_WITHOUT_GUESS;
    int grid_count = has_guess ? GRID_STARTS : 0;
    trial_list trials = {
        .items = pb_allocate_zeroed((size_t)grid_count + (size_t)uniform_count, sizeof(cal_trial))};
    for (int i = 0; i < grid_count + uniform_count; i++) {
        int grid[] = {(i + 1) % 3 - 1, (i / 3 + 1) % 3 - 1, (i / 9 + 1) % 3 - 1};
        cal_vec rotation = cal_scale(cal_vector(grid[0], grid[1], grid[2]), GRID_SPACING);
        cal_rigid change = i < grid_count
                               ? cal_rigid_from_rotation_vector(rotation, cal_vector(0, 0, 0))
                               : get_uniform_rotation(i - grid_count, uniform_count);
        trials.items[trials.count++].fit.estimate = cal_compose_rigid(initial, &change);
    }
    return trials;
}

static bool is_duplicate(const cal_rigid *a, const cal_rigid *b, double scale) {
    return cal_compute_angle_between(a, b) < DUPLICATE_ANGLE * scale &&
           cal_compute_distance_between(a, b) < DUPLICATE_DISTANCE * scale;
}

/* Returns the smallest eigenvalue of the translation block of H: the weighted number of rows that
 * constrain the weakest direction. A match of the ground alone has high agreement, but no support.
 */
static double compute_support(const cal_trial *trial) {
    cal_matrix translation_block = {{{0}}};
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            translation_block.at[i][j] = cal_get_system_entry(&trial->fit.sums, i + 3, j + 3);
    cal_orthogonalize_rows(&translation_block);
    double minimum = INFINITY;
    for (int i = 0; i < 3; i++)
        minimum = fmin(minimum, sqrt(cal_dot6(translation_block.at[i], translation_block.at[i])));
    return minimum;
}

/* The merit is rounded, so that a back end's summation order cannot break a tie. */
static double compute_merit(const cal_trial *trial) {
    double agreement = 1 - trial->chi2 / (CAL_SCORE_CAP * trial->target_rows);
    return round(1e6 * agreement *
                 pow(compute_support(trial) / trial->target_rows + MIN_SUPPORT, 0.25));
}

/* Orders by descending merit. The tag is the index before sorting, which makes the sort stable. */
static int compare_by_merit(const void *a, const void *b) {
    const cal_trial *first = a, *second = b;
    if (first->merit != second->merit)
        return first->merit > second->merit ? -1 : 1;
    return first->tag - second->tag;
}

static bool is_near_guess(const cal_trial *trial, const cal_rigid *guess) {
    return guess && cal_compute_angle_between(&trial->fit.estimate, guess) < CAL_MAX_GUESS_ANGLE &&
           cal_compute_distance_between(&trial->fit.estimate, guess) < CAL_MAX_GUESS_DISTANCE;
}

/* Sorts `trials` by merit, and keeps the best `max_count` distinct ones. It keeps further ones that
 * are near `guess`, until `max_count` / 2 of the kept trials are. */
static void prune_trials(trial_list *trials, size_t max_count, const cal_rigid *guess,
                         double scale) {
    for (size_t i = 0; i < trials->count; i++) {
        trials->items[i].tag = (int)i;
        trials->items[i].merit = compute_merit(&trials->items[i]);
    }
    qsort(trials->items, trials->count, sizeof *trials->items, compare_by_merit);
    size_t kept_count = 0, near_count = 0;
    for (size_t i = 0; i < trials->count; i++) {
        bool is_near = is_near_guess(&trials->items[i], guess);
        bool keep =
            (kept_count < max_count || (is_near && near_count < max_count / 2)) &&
            (scale > FINE_SCALE || trials->items[i].merit >= PRUNE_MERIT * trials->items->merit);
        for (size_t k = 0; keep && k < kept_count; k++)
            keep = !is_duplicate(&trials->items[k].fit.estimate, &trials->items[i].fit.estimate,
                                 scale);
        if (keep)
            trials->items[kept_count++] = trials->items[i];
        near_count += keep && is_near;
    }
    trials->count = kept_count;
}

static double compute_guess_distance(const cal_rigid *guess, const cal_trial *trial) {
    return cal_compute_angle_between(guess, &trial->fit.estimate) / DUPLICATE_ANGLE +
           cal_compute_distance_between(guess, &trial->fit.estimate) / DUPLICATE_DISTANCE;
}

/* Selects the best solution and the candidates from the sorted `trials`. Of tied solutions near
 * `guess`, the nearest is the best; the others near it remain candidates. */
static void select_solutions(const trial_list *trials, const cal_rigid *guess,
                             cal_rig_solutions *solutions) {
    const cal_trial *best = trials->items, *end = trials->items + trials->count;
    for (const cal_trial *trial = trials->items; trial < end; trial++)
        if (is_near_guess(trial, guess) && trial->merit >= TIE_MERIT * trials->items->merit &&
            compute_guess_distance(guess, trial) < compute_guess_distance(guess, best))
            best = trial;
    *solutions = (cal_rig_solutions){.best = best->fit.estimate, .offset = best->offset};
    for (const cal_trial *trial = trials->items; trial < end; trial++)
        if (trial != best && trial->merit >= CANDIDATE_MERIT * best->merit &&
            (is_near_guess(trial, guess) || !is_near_guess(best, guess)))
            solutions->candidates[solutions->candidate_count++] = trial->fit.estimate;
}

typedef struct {
    cal_level_options options; /* a scale of 0 keeps the previous stage's level */
    size_t max_iterations, max_survivors;
    bool adds_guess; /* adds the guess as a trial, since a coarser level may have moved it away */
} search_stage;

static bool run_stage(cal_level *level, trial_list *trials, const cal_rigid *guess,
                      search_stage stage, pb_error *error) {
    if (stage.options.scale > 0 && !cal_level_load(level, stage.options, error))
        return false;
    if (guess && stage.adds_guess)
        trials->items[trials->count++] = (cal_trial){.fit.estimate = *guess};
    for (size_t k = 0; k < trials->count; k++)
        trials->items[k].models_clock =
            level->scale <= FINE_SCALE && cal_fits_clock(level->dataset->problem);
    if (!cal_fit_trials(level, trials->items, trials->count, (int)stage.max_iterations, error))
        return false;
    prune_trials(trials, stage.max_survivors, guess, level->scale);
    return true;
}

bool cal_search_solutions(cal_level *level, cal_rig_solutions *solutions, pb_error *error) {
    const cal_rigid *initial = &level->dataset->transforms->initial;
    const cal_rigid *guess = level->dataset->problem->initial.data ? initial : nullptr;
    trial_list trials = list_starts(initial, guess);
    PB_AUTO cal_trial *trial_storage = trials.items;
    /* With the extra trials near the guess, at most CAL_MAX_SOLUTIONS survive. */
    const size_t final_count = CAL_MAX_SOLUTIONS * 2 / 3;
    const search_stage stages[] = {
        {.options = {.scale = COARSE_SCALE, .max_locations = 3, .max_rows = 250},
         .max_iterations = 8,
         .max_survivors = trials.count / 4},
        {.max_iterations = 12, .max_survivors = 12},
        {.options = {.scale = FINE_SCALE, .max_locations = 4, .max_rows = 800},
         .max_iterations = 12,
         .max_survivors = 6,
         .adds_guess = true},
        {.options = {.scale = 1, .max_locations = 4, .max_rows = 2000},
         .max_iterations = 15,
         .max_survivors = final_count,
         .adds_guess = true},
    };
    cal_rounds_set_sigma(level->rounds, SCORE_SIGMA);
    for (size_t i = 0; i < PB_COUNT(stages); i++)
        if (!run_stage(level, &trials, guess, stages[i], error))
            return false;
    select_solutions(&trials, guess, solutions);
    if (!solutions->candidate_count || level->part_count == level->dataset->scene_count)
        return true;
    /* The scenes that were not loaded may resolve the ambiguity. */
    const search_stage all_scenes = {.options = {.scale = 1, .max_rows = 2000},
                                     .max_iterations = 8,
                                     .max_survivors = final_count};
    if (!run_stage(level, &trials, guess, all_scenes, error))
        return false;
    select_solutions(&trials, guess, solutions);
    return true;
}
