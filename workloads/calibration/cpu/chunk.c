#include "workloads/calibration/cpu/chunk.h"

#include "kernels/calibration/confirm.h"

#include <sched.h>

#ifndef CAL_RUN_CHUNK
#define CAL_RUN_CHUNK cal_run_chunk_portable
#endif

/* The values of cal_normal.matched. The thread that claims a normal computes it. */
enum { NORMAL_UNMATCHED, NORMAL_CLAIMED, NORMAL_READY };

/* Each sum has this many interleaved parts at every vector width, so its rounding is fixed. */
enum { PARTIAL_SUMS = 8 };

enum { PREFETCH_DISTANCE = 24 }; /* rows between a prefetch and its use */

typedef struct {
    const cal_index *map;
    cal_normal *normals;
    cal_vec queries[CAL_CHUNK_ROWS];       /* the target points in the map frame */
    int32_t point_indices[CAL_CHUNK_ROWS]; /* each query's match in map->points, or CAL_NO_POINT */
} match_state;

static int count_active_lanes(int remaining) {
    return remaining < CAL_LANES ? remaining : CAL_LANES;
}

PB_FN void set_lane(cal_packet *packet, int lane, cal_coarse_point query) {
    packet->x[lane] = query.x;
    packet->y[lane] = query.y;
    packet->z[lane] = query.z;
}

/* The rows whose cached match may be wrong, and the candidates that the filter proposes for each.
 * `search_limits` is indexed by row, and `bounds` and `candidates` like `rows`. */
typedef struct {
    int32_t rows[CAL_CHUNK_ROWS];
    float search_limits[CAL_CHUNK_ROWS]; /* squared distances */
    float bounds[CAL_CHUNK_ROWS];
    int32_t candidates[CAL_CANDIDATE_COUNT][CAL_CHUNK_ROWS];
    int count;
} search_list;

PB_FN void prefetch_point(const cal_index *map, int32_t point_index) {
    __builtin_prefetch(&map->points[point_index == CAL_NO_POINT ? 0 : point_index]);
}

/* Matches each row with the best candidate of its last search, and lists in `searches` the rows for
 * which that is not provably the nearest point. The loops have no branches, so that the cache
 * misses of many rows overlap. They are separate, so that the purely arithmetic ones vectorize. */
static void check_cached_matches(match_state *restrict matches, const cal_chunk *chunk,
                                 const cal_match_cache *restrict match_caches,
                                 search_list *restrict searches) {
    const cal_point *targets = chunk->sample->target.index.points + chunk->first;
    const cal_rigid to_map = chunk->pass->to_map;
    const cal_index map = *matches->map;
    const int32_t rows = chunk->count;
    for (int32_t row = 0; row < rows; row++)
        matches->queries[row] = cal_transform(&to_map, targets[row].position);
    double squared[CAL_CANDIDATE_COUNT][CAL_CHUNK_ROWS];
    int32_t map_rows[CAL_CANDIDATE_COUNT][CAL_CHUNK_ROWS], is_valid[CAL_CHUNK_ROWS];
    for (int32_t row = 0; row < rows; row++) {
        for (int k = 0; k < CAL_CANDIDATE_COUNT; k++) {
            prefetch_point(
                &map, match_caches[row + PREFETCH_DISTANCE < rows ? row + PREFETCH_DISTANCE : row]
                          .candidates[k]);
            const cal_point *point = &map.points[match_caches[row].candidates[k]];
            squared[k][row] = cal_squared_distance(matches->queries[row], point->position);
            map_rows[k][row] = point->row;
        }
    }
    for (int32_t row = 0; row < rows; row++) {
        cal_candidate best = cal_choose_candidate((double[]){squared[0][row], squared[1][row]},
                                                  (int32_t[]){map_rows[0][row], map_rows[1][row]},
                                                  &match_caches[row]);
        cal_coarse_point coarse = cal_make_coarse_point(map.origin, matches->queries[row]);
        matches->point_indices[row] = best.point_index;
        searches->search_limits[row] = cal_compute_match_reach(coarse, best);
        is_valid[row] = cal_is_cached_match_valid(&match_caches[row], coarse, best);
    }
    int count = 0;
    for (int32_t row = 0; row < rows; row++) {
        __builtin_prefetch(&matches->normals[matches->point_indices[row] == CAL_NO_POINT
                                                 ? 0
                                                 : matches->point_indices[row]]);
        searches->rows[count] = row;
        count += !is_valid[row];
    }
    searches->count = count;
}

/* Sets `point_indices` to the map point that each lane's tag identifies. */
PB_FN void decode_tags(cal_floats tags, const cal_traversal *traversal,
                       int32_t point_indices[restrict CAL_LANES]) {
    int32_t bits[CAL_LANES];
    memcpy(bits, &tags, sizeof bits);
#pragma omp simd
    for (int lane = 0; lane < CAL_LANES; lane++)
        point_indices[lane] = cal_get_tagged_point(bits[lane], traversal);
}

static void propose_candidates(const match_state *matches, search_list *searches, int first,
                               int count) {
    const cal_index *map = matches->map;
    cal_packet packet = {0};
    cal_floats reach = {0};
    for (int lane = 0; lane < count; lane++) {
        int32_t row = searches->rows[first + lane];
        set_lane(&packet, lane, cal_make_coarse_point(map->origin, matches->queries[row]));
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): below searches->count */
        reach[lane] = searches->search_limits[row];
    }
    cal_traversal traversal;
    cal_floats tags[CAL_CANDIDATE_COUNT + 1];
    cal_floats bound =
        cal_propose_candidates(map, packet, reach, &traversal, tags, CAL_CANDIDATE_COUNT + 1);
    memcpy(searches->bounds + first, &bound, sizeof bound);
    PB_UNROLLED
    for (int k = 0; k < CAL_CANDIDATE_COUNT; k++)
        decode_tags(tags[k], &traversal, searches->candidates[k] + first);
    for (int i = first; i < first + count; i++)
        for (int k = 0; k < CAL_CANDIDATE_COUNT; k++)
            prefetch_point(map, searches->candidates[k][i]);
}

static void find_matches(match_state *matches, const cal_chunk *chunk) {
    cal_match_cache *match_caches = (cal_match_cache *)chunk->match_caches + chunk->first;
    search_list searches;
    check_cached_matches(matches, chunk, match_caches, &searches);
    for (int first = 0; first < searches.count; first += CAL_LANES)
        propose_candidates(matches, &searches, first, count_active_lanes(searches.count - first));
    for (int i = 0; i < searches.count; i++) {
        int32_t row = searches.rows[i];
        cal_match_cache cache = {
            .candidates = {searches.candidates[0][i], searches.candidates[1][i]}};
        matches->point_indices[row] =
            cal_confirm_match(matches->map, matches->queries[row], searches.bounds[i], &cache);
        __builtin_prefetch(&matches->normals[cache.candidates[0]]);
        if (chunk->pass->has_exclusive_sample)
            match_caches[row] = cache;
    }
}

/* Gathers the nearest neighbours of `count` map points into `neighbourhoods`, whose shape is
 * [CAL_NEIGHBOUR_COUNT][3][CAL_LANES]. */
static void find_neighbourhoods(const cal_index *map, const int32_t *point_indices, int count,
                                double *neighbourhoods) {
    cal_packet packet = {0};
    cal_floats reach = {0};
    for (int lane = 0; lane < count; lane++) {
        set_lane(&packet, lane, map->coarse[point_indices[lane]]);
        reach[lane] = cal_compute_neighbour_reach(map, point_indices[lane]);
    }
    cal_traversal traversal;
    cal_floats tags[CAL_SHORTLIST_LENGTH + 1];
    cal_floats bound =
        cal_propose_candidates(map, packet, reach, &traversal, tags, CAL_SHORTLIST_LENGTH + 1);
    int32_t proposed[CAL_SHORTLIST_LENGTH][CAL_LANES];
    PB_UNROLLED
    for (int k = 0; k < CAL_SHORTLIST_LENGTH; k++)
        decode_tags(tags[k], &traversal, proposed[k]);
    cal_shortlist shortlists[CAL_LANES];
    for (int lane = 0; lane < count; lane++) {
        shortlists[lane].bound = bound[lane];
        for (int k = 0; k < CAL_SHORTLIST_LENGTH; k++)
            prefetch_point(map, shortlists[lane].point_indices[k] = proposed[k][lane]);
    }
    for (int lane = 0; lane < count; lane++) {
        int32_t nearest[CAL_NEIGHBOUR_COUNT];
        cal_confirm_neighbours(map, point_indices[lane], &shortlists[lane], nearest);
        cal_gather_neighbourhood(map, nearest, neighbourhoods + lane, CAL_LANES);
    }
}

static void compute_normals(match_state *matches, const int32_t *point_indices, int count) {
    double neighbourhoods[CAL_NEIGHBOUR_COUNT * 3 * CAL_LANES];
    if (count < CAL_LANES)
        memset(neighbourhoods, 0, sizeof neighbourhoods);
    find_neighbourhoods(matches->map, point_indices, count, neighbourhoods);
    double x[CAL_LANES], y[CAL_LANES], z[CAL_LANES], smallest[CAL_LANES], middle[CAL_LANES];
    for (int lane = 0; lane < CAL_LANES; lane++) {
        cal_plane plane =
            cal_solve_eigensystem(cal_compute_covariance(neighbourhoods + lane, CAL_LANES));
        x[lane] = plane.normal.x;
        y[lane] = plane.normal.y;
        z[lane] = plane.normal.z;
        smallest[lane] = plane.smallest;
        middle[lane] = plane.middle;
    }
    for (int lane = 0; lane < count; lane++) {
        cal_normal *normal = &matches->normals[point_indices[lane]];
        normal->direction = cal_vector(x[lane], y[lane], z[lane]);
        normal->planar = cal_is_planar(smallest[lane], middle[lane]);
        __atomic_store_n(&normal->matched, NORMAL_READY, __ATOMIC_RELEASE);
    }
}

/* Computes the matched normals that no other chunk has claimed, and returns their count. A chunk
 * waits for other chunks' normals only after this, so there is no deadlock. */
static int claim_normals(match_state *matches, int32_t rows) {
    int32_t point_indices[CAL_CHUNK_ROWS];
    int unmatched_count = 0;
    for (int32_t row = 0; row < rows; row++) {
        int32_t point_index = point_indices[unmatched_count] = matches->point_indices[row];
        unmatched_count +=
            point_index != CAL_NO_POINT && __atomic_load_n(&matches->normals[point_index].matched,
                                                           __ATOMIC_RELAXED) == NORMAL_UNMATCHED;
    }
    int claimed_count = 0;
    for (int i = 0; i < unmatched_count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): below unmatched_count */
        point_indices[claimed_count] = point_indices[i];
        claimed_count += __sync_bool_compare_and_swap(&matches->normals[point_indices[i]].matched,
                                                      NORMAL_UNMATCHED, NORMAL_CLAIMED);
    }
    for (int first = 0; first < claimed_count; first += CAL_LANES)
        compute_normals(matches, point_indices + first, count_active_lanes(claimed_count - first));
    return claimed_count;
}

static const cal_normal *wait_for_normal(const match_state *matches, int32_t point_index) {
    while (__atomic_load_n(&matches->normals[point_index].matched, __ATOMIC_ACQUIRE) !=
           NORMAL_READY)
        sched_yield();
    return &matches->normals[point_index];
}

/* The rows that have a residual, as a structure of arrays, padded with zeros to a multiple of
 * PARTIAL_SUMS. */
typedef struct {
    double target[3][CAL_CHUNK_ROWS + PARTIAL_SUMS], normal[3][CAL_CHUNK_ROWS + PARTIAL_SUMS];
    double residual[CAL_CHUNK_ROWS + PARTIAL_SUMS];
    int count;
} row_table;

static void set_row(row_table *table, int slot, cal_vec target, cal_vec normal, double residual) {
    table->target[0][slot] = target.x;
    table->target[1][slot] = target.y;
    table->target[2][slot] = target.z;
    table->normal[0][slot] = normal.x;
    table->normal[1][slot] = normal.y;
    table->normal[2][slot] = normal.z;
    table->residual[slot] = residual;
}

static void compute_residuals(const match_state *matches, const cal_chunk *chunk,
                              row_table *table) {
    const cal_point *targets = chunk->sample->target.index.points + chunk->first;
    int count = 0;
    for (int32_t row = 0; row < chunk->count; row++) {
        int32_t point_index = matches->point_indices[row];
        if (point_index == CAL_NO_POINT)
            continue;
        const cal_normal *normal = wait_for_normal(matches, point_index);
        set_row(table, count, targets[row].position, normal->direction,
                cal_compute_residual(normal->direction, matches->queries[row],
                                     matches->map->points[point_index].position));
        count += normal->planar;
    }
    table->count = count;
    for (int i = 0; i < PARTIAL_SUMS; i++)
        set_row(table, count + i, cal_vector(0, 0, 0), cal_vector(0, 0, 0), 0);
}

/* `output_flags` is a constant at each call, so inlining removes the branches on it from the loop.
 */
PB_FN void add_rows(const row_table *table, const cal_pass *chunk_pass, int output_flags,
                    cal_sums *sums) {
    cal_pass pass = *chunk_pass;
    pass.output_flags = output_flags;
    double partial_sums[CAL_SUM_COUNT][PARTIAL_SUMS] = {{0}};
    for (int first = 0; first < table->count; first += PARTIAL_SUMS)
        for (int part = 0; part < PARTIAL_SUMS; part++) {
            int slot = first + part;
            cal_add_row(
                &partial_sums[0][part], PARTIAL_SUMS, &pass,
                cal_vector(table->target[0][slot], table->target[1][slot], table->target[2][slot]),
                cal_vector(table->normal[0][slot], table->normal[1][slot], table->normal[2][slot]),
                table->residual[slot]);
        }
    for (int i = 0; i < CAL_SUM_COUNT; i++)
        for (int part = 0; part < PARTIAL_SUMS; part++)
            sums->at[i] += partial_sums[i][part];
}

void CAL_RUN_CHUNK(const cal_chunk *chunk, cal_sums *sums) {
    match_state matches;
    matches.map = &chunk->sample->map.index;
    matches.normals = chunk->sample->normals.data;
    find_matches(&matches, chunk);
    *sums = (cal_sums){{[CAL_SUM_NEW_NORMALS] = claim_normals(&matches, chunk->count)}};
    row_table table;
    compute_residuals(&matches, chunk, &table);
    sums->at[CAL_SUM_ROWS] = table.count;

    int output_flags = chunk->pass->output_flags;
    if (output_flags & CAL_OUTPUT_SYSTEM)
        add_rows(&table, chunk->pass, CAL_OUTPUT_SYSTEM, sums);
    if (output_flags & CAL_OUTPUT_SCORE)
        add_rows(&table, chunk->pass, CAL_OUTPUT_SCORE, sums);
    double *abs_residuals = (double *)chunk->sample->abs_residuals.data + chunk->first;
    for (int i = 0; output_flags & CAL_OUTPUT_RESIDUALS && i < chunk->count; i++)
        abs_residuals[i] = i < table.count ? fabs(table.residual[i]) : CAL_NO_RESIDUAL;
}
