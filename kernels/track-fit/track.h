/* Tracks and their fit results, in cm, GeV and radians. docs/track-fit.md describes the method. */
#ifndef TRACK_TRACK_H
#define TRACK_TRACK_H

#include "kernels/portable.h"

/* The *multiplicity* of a track is the number of its hits that are fitted. */
enum { TRACK_MIN_FITTED = 3, TRACK_MAX_FITTED = 6, TRACK_MAX_HITS = 8 };
enum { TRACK_THREADS = 128 }; /* per block of the `fused` variant */

typedef struct {
    float x, y, z, xx, xy, yy, xz, yz, zz; /* position in cm, and its covariance in cm^2 */
} track_hit;

enum { TRACK_HIT_VALUES = sizeof(track_hit) / sizeof(float) };

typedef struct {
    int32_t first_hit; /* index in track_arrays.hits */
    int16_t hit_count, fitted_count;
    float field; /* GeV/cm: transverse momentum per cm of radius */
} track_entry;

typedef struct {
    float at[5]; /* phi (rad), tip (cm), q/pt (1/GeV), cot theta, zip (cm) */
} track_parameters;

typedef struct {
    float at[15]; /* upper triangle of the 5x5 matrix, row by row */
} track_covariance;

typedef struct {
    float pt, eta, chi2; /* pt in GeV; chi2 per degree of freedom */
} track_quality;

typedef struct {
    track_parameters parameters;
    track_covariance covariance;
    track_quality quality;
} track_result;

/* The arrays are either all host memory or all device memory. All except `hits` are indexed by
 * track id. */
typedef struct {
    const track_hit *hits;
    const track_entry *tracks;
    track_parameters *parameters;
    track_covariance *covariances;
    track_quality *qualities;
} track_arrays;

/* Tracks of one multiplicity. */
typedef struct {
    track_arrays arrays;
    const int32_t *ids; /* [count] */
    int32_t count;
} track_batch;

/* Returns the index of fitted hit `i` of `n` among a track's `hit_count` hits. The fitted hits are
 * evenly spaced, and include the last. */
PB_FN int track_select_hit(int hit_count, int i, int n) {
    return i == n - 1 ? hit_count - 1 : (2 * i * hit_count + n) / (2 * n);
}

PB_FN track_hit track_get_fitted_hit(const track_arrays *arrays, track_entry track, int i, int n) {
    return arrays->hits[track.first_hit + track_select_hit(track.hit_count, i, n)];
}

PB_FN void track_store_result(const track_arrays *arrays, int32_t id, track_result fit) {
    arrays->parameters[id] = fit.parameters;
    arrays->covariances[id] = fit.covariance;
    arrays->qualities[id] = fit.quality;
}

#endif
