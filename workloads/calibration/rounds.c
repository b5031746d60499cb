#include "workloads/calibration/rounds.h"

#include "harness/base/text.h"
#include "workloads/calibration/rigid.h"

#include <stdlib.h>

typedef struct {
    size_t pass_index;
    int output_flags;
    bool is_probe;
    cal_sums *total;
} pass_request;

struct cal_rounds {
    cal_engine *engine;
    const cal_rigid *poses;
    cal_work_counters *work;
    double sigma;
    const char *stage;
    int round; /* counted from 0 in each stage */
    /* [sample_count]: the index of each sample's last pass. An entry from an earlier round is
     * stale. */
    size_t *last_pass;
    pass_request *requests;
    cal_pass *passes;
    cal_sums *sums; /* of each pass */
    size_t request_count, pass_count;
    size_t capacity; /* of requests, passes and sums */
};

cal_rounds *cal_rounds_open(cal_engine *engine, const cal_rigid *poses, cal_work_counters *work,
                            size_t sample_count) {
    cal_rounds *rounds = pb_allocate_zeroed(1, sizeof *rounds);
    *rounds = (cal_rounds){.engine = engine, .poses = poses, .work = work, .sigma = 1};
    rounds->last_pass = pb_allocate_zeroed(sample_count, sizeof *rounds->last_pass);
    return rounds;
}

void cal_rounds_close(cal_rounds *rounds) {
    free(rounds->last_pass);
    free(rounds->requests);
    free(rounds->passes);
    free(rounds->sums);
    free(rounds);
}

void cal_rounds_set_sigma(cal_rounds *rounds, double sigma) {
    rounds->sigma = sigma;
}

void cal_rounds_set_stage(cal_rounds *rounds, const char *stage) {
    rounds->stage = stage;
    rounds->round = 0;
}

bool cal_report_progress(const cal_engine *engine, const char *stage, int round, pb_error *error) {
    if (engine->progress && !engine->progress(engine->progress_context, stage, round))
        return pb_fail(error, "cancelled");
    return true;
}

static void reserve_request(cal_rounds *rounds) {
    if (rounds->request_count < rounds->capacity)
        return;
    rounds->capacity = 2 * (rounds->request_count + 1);
    rounds->requests =
        pb_resize_array(rounds->requests, rounds->capacity, sizeof *rounds->requests);
    rounds->passes = pb_resize_array(rounds->passes, rounds->capacity, sizeof *rounds->passes);
    rounds->sums = pb_resize_array(rounds->sums, rounds->capacity, sizeof *rounds->sums);
}

static bool are_transforms_equal(const cal_rigid *a, const cal_rigid *b) {
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 4; column++)
            if (a->m[row][column] != b->m[row][column])
                return false;
    return true;
}

/* Returns the index of the pass that serves a request. If the back end merges passes, and the
 * sample's last pass of this round has the same transforms, that pass is reused. */
static size_t find_or_add_pass(cal_rounds *rounds, int32_t sample, const cal_rigid *pose,
                               const cal_rigid *estimate) {
    size_t last_index = rounds->last_pass[sample];
    cal_pass *last = &rounds->passes[last_index];
    bool alone = last_index >= rounds->pass_count || last->sample != sample;
    if (!alone && rounds->engine->backend->merges_passes &&
        are_transforms_equal(&last->estimate, estimate) && are_transforms_equal(&last->pose, pose))
        return last_index;
    if (!alone)
        last->has_exclusive_sample = false;
    rounds->passes[rounds->pass_count] = (cal_pass){.estimate = *estimate,
                                                    .pose = *pose,
                                                    .to_map = cal_compose_rigid(pose, estimate),
                                                    .sigma = rounds->sigma,
                                                    .sample = sample,
                                                    .has_exclusive_sample = alone};
    return rounds->last_pass[sample] = rounds->pass_count++;
}

void cal_rounds_request_posed_pass(cal_rounds *rounds, int32_t sample, const cal_rigid *pose,
                                   const cal_rigid *estimate, int output_flags, cal_sums *total) {
    reserve_request(rounds);
    size_t pass_index = find_or_add_pass(rounds, sample, pose, estimate);
    rounds->passes[pass_index].output_flags |= output_flags;
    rounds->requests[rounds->request_count++] =
        (pass_request){.pass_index = pass_index, .output_flags = output_flags, .total = total};
}

void cal_rounds_request_passes(cal_rounds *rounds, cal_sample_list samples,
                               const cal_rigid *estimate, int output_flags, cal_sums *total) {
    *total = (cal_sums){{0}};
    for (size_t i = 0; i < samples.count; i++)
        cal_rounds_request_posed_pass(rounds, samples.indices[i],
                                      &rounds->poses[samples.indices[i]], estimate, output_flags,
                                      total);
}

void cal_rounds_request_probes(cal_rounds *rounds, cal_sample_list samples,
                               const cal_rigid *estimate, cal_sums *total) {
    cal_rounds_request_passes(rounds, samples, estimate, CAL_OUTPUT_SYSTEM | CAL_OUTPUT_SCORE,
                              total);
    for (size_t i = 1; i <= samples.count; i++)
        rounds->requests[rounds->request_count - i].is_probe = true;
}

/* Adds the sums of the request's pass to its total and to its sample's work counters. */
static void complete_request(cal_rounds *rounds, const pass_request *request) {
    cal_sums *sums = &rounds->sums[request->pass_index];
    cal_add_sums(request->total, sums);
    cal_work_counters *work = &rounds->work[rounds->passes[request->pass_index].sample];
    int64_t rows = (int64_t)sums->at[CAL_SUM_ROWS];
    int64_t new_normals = (int64_t)sums->at[CAL_SUM_NEW_NORMALS];
    sums->at[CAL_SUM_NEW_NORMALS] = 0; /* another request may share the pass */
    if (request->is_probe) {
        work->probe_passes++;
        work->probe_normal_rows += new_normals;
        work->probe_rows += rows;
        return;
    }
    work->normal_rows += new_normals;
    work->passes++;
    work->residual_rows += rows;
    if (request->output_flags & CAL_OUTPUT_SYSTEM) {
        work->jacobian_passes++;
        work->jacobian_rows += rows;
    }
}

bool cal_rounds_run(cal_rounds *rounds, pb_error *error) {
    cal_engine *engine = rounds->engine;
    if (!cal_report_progress(engine, rounds->stage, rounds->round++, error))
        return false;
    if (rounds->pass_count && !engine->backend->run(engine->state, rounds->passes,
                                                    rounds->pass_count, rounds->sums, error))
        return false;
    for (size_t i = 0; i < rounds->request_count; i++)
        complete_request(rounds, &rounds->requests[i]);
    rounds->request_count = rounds->pass_count = 0;
    return true;
}
