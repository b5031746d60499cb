/* Implements paircal.h with cal_calibrate_rig. */
#include "harness/base/text.h"
#include "workloads/calibration/library/device.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 1024 };

struct cal_calibrator {
    cal_options options;
    cal_engine engine; /* its state is NULL while it is stopped */
    pb_gpu *gpu;
    bool cancelled; /* the progress callback cancelled the current call */
};

/* Converts `failure` into the caller's `error`, which may be NULL. */
static void export_error(const pb_error *failure, bool cancelled, cal_error *error) {
    if (!error)
        return;
    error->cause = failure->status == PB_INVALID_INPUT ? CAL_BAD_INPUT : CAL_FAILED;
    if (cancelled)
        error->cause = CAL_CANCELLED;
    snprintf(error->message, sizeof error->message, "%.*s", (int)sizeof error->message - 1,
             failure->text);
}

static bool forward_progress(void *context, const char *stage, int round) {
    cal_calibrator *self = context;
    self->cancelled = !self->options.progress(self->options.context, stage, round);
    return !self->cancelled;
}

static bool start_engine(cal_calibrator *self, pb_error *error) {
    const cal_options *options = &self->options;
    if (options->threads < 0 || options->threads > MAX_THREADS)
        return pb_fail_invalid_input(error, "threads must be from 0 to %d, not %d", MAX_THREADS,
                                     options->threads);
    if (options->device != CAL_CPU && options->device != CAL_GPU)
        return pb_fail_invalid_input(error, "the device must be CAL_CPU or CAL_GPU, not %d",
                                     (int)options->device);
    const cal_backend *backend =
        options->device == CAL_GPU ? cal_start_device(&self->gpu, error) : &cal_cpu;
    if (!backend)
        return false;
    int thread_count = options->threads ? options->threads : omp_get_max_threads();
    self->engine = (cal_engine){
        .backend = backend,
        .state = backend->create(thread_count, self->gpu),
        .progress = options->progress ? forward_progress : nullptr,
        .progress_context = self,
        .thread_count = thread_count,
    };
    return true;
}

static void stop_engine(cal_calibrator *self) {
    if (self->engine.state)
        self->engine.backend->destroy(self->engine.state);
    pb_gpu_close(self->gpu);
    self->engine.state = nullptr;
    self->gpu = nullptr;
}

cal_calibrator *cal_open(const cal_options *options, cal_error *error) {
    cal_calibrator *self = pb_allocate_zeroed(1, sizeof *self);
    self->options = options ? *options : (cal_options){0};
    pb_error failure;
    if (start_engine(self, &failure))
        return self;
    export_error(&failure, false, error);
    cal_close(self);
    return nullptr;
}

bool cal_calibrate(cal_calibrator *calibrator, const cal_problem *problem, cal_report *report,
                   cal_error *error) {
    pb_error failure;
    cal_result result = {0};
    calibrator->cancelled = false;
    bool ok = calibrator->engine.state || start_engine(calibrator, &failure);
    if (ok)
        ok = cal_calibrate_rig(&calibrator->engine, problem, &result, &failure);
    *report = ok ? result.report : (cal_report){.verdict = CAL_FAIL};
    cal_result_free(&result);
    /* The next call restarts the engine: a GPU handle stays failed, and after an allocation failure
     * the memory should be released. */
    if (!ok && failure.status == PB_FAILED && !calibrator->cancelled)
        stop_engine(calibrator);
    if (!ok)
        export_error(&failure, calibrator->cancelled, error);
    return ok;
}

void cal_close(cal_calibrator *calibrator) {
    if (calibrator)
        stop_engine(calibrator);
    free(calibrator);
}
