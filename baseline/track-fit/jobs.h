/* The parameter of the two `chunked` kernels. */
#ifndef TRACK_CHUNKED_JOBS_H
#define TRACK_CHUNKED_JOBS_H

#include "kernels/track-fit/track.h"

enum { TRACK_CHUNK_SIZE = 32768 };

/* Passed from chunked_gather to chunked_fit. The track index varies fastest. */
typedef struct {
    double estimates[4][TRACK_CHUNK_SIZE];
    float hits[TRACK_MAX_FITTED][TRACK_HIT_VALUES][TRACK_CHUNK_SIZE];
} track_scratch;

typedef struct {
    track_batch chunk;
    track_scratch *scratch;
    int32_t hit_count; /* the multiplicity */
} track_chunk_job;

#endif
