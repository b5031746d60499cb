/* The `cpu` variant's unit of work: one pass over up to CAL_CHUNK_ROWS neighbouring target points.
 *
 * chunk.c is compiled once for each instruction set. All builds give identical bits, because the
 * vector search only proposes candidates for an exact check, and every sum has a fixed order. */
#ifndef CAL_CHUNK_H
#define CAL_CHUNK_H

#include "workloads/calibration/host/store.h"

enum { CAL_CHUNK_ROWS = 512 };

typedef struct {
    const cal_pass *pass;
    cal_stored_sample *sample;
    void *match_caches;   /* cal_match_cache [target rows]: the result of each row's last search */
    int32_t first, count; /* the range of sorted target rows */
} cal_chunk;

/* Sets `sums` to the totals of `chunk`. Any number of chunks may run concurrently, even over the
 * same rows. */
typedef void cal_chunk_runner(const cal_chunk *chunk, cal_sums *sums);

cal_chunk_runner cal_run_chunk_portable;
#ifdef __x86_64__
cal_chunk_runner cal_run_chunk_avx2, cal_run_chunk_avx512;
#endif

enum { CAL_MAX_RUNNERS = 3 };
/* Fills `runners` with those that this processor supports, fastest first. Returns their count. */
int cal_list_runners(cal_chunk_runner *runners[CAL_MAX_RUNNERS]);
/* Makes `state`, from cal_cpu.create, use `runner` instead of the fastest one. For tests. */
void cal_cpu_set_runner(void *state, cal_chunk_runner *runner);

#endif
