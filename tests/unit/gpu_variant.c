/* The conformance tests for the GPU variant that the argument names, or the `library` ones. */
#include "harness/base/text.h"
#include "tests/unit/check.h"
#include "tests/unit/conformance.h"
#include "tests/unit/scenes.h"
#include "workloads/calibration/library/device.h"

static int test_variant(const cal_backend *backend) {
    pb_error error;
    pb_worker *worker = pb_worker_open(&error);
    pb_gpu *gpu = worker ? pb_gpu_start(worker, backend->kernels, &error) : nullptr;
    int failed = gpu && pb_gpu_wait_for_context(gpu, &error)
                     ? run_conformance_tests(
                           backend->name, &(cal_engine){backend, .state = backend->create(3, gpu)})
                     : pb_error_report(stderr, backend->name, &error);
    pb_gpu_close(gpu);
    pb_worker_close(worker);
    return failed;
}

/* Views with a row stride of 0 need terabytes on the device, but no host memory. */
TEST(device_out_of_memory_is_reported_and_recoverable) {
    scene *fixture = generate_scene(ROOM, 40, 600, 3000, 1);
    cal_sample huge[40];
    for (int i = 0; i < 40; i++) {
        huge[i] = fixture->samples[i];
        huge[i].map.rows = 400000000;
        huge[i].map.row_stride = 0;
    }
    pb_gpu *gpu;
    pb_error error;
    cal_result result;
    assert_non_null(cal_start_device(&gpu, &error));
    cal_engine engine = {&cal_resident, .state = cal_resident.create(3, gpu)};
    assert_false(cal_evaluate(
        &engine, &(cal_problem){huge, 40, .initial = fixture->problem.initial}, &result, &error));
    assert_int_equal(error.status, PB_FAILED);
    assert_contains(error.text, "bytes of device memory: out of memory");
    cal_result_free(&result);
    cal_resident.destroy(engine.state);
    pb_gpu_close(gpu);
    cal_calibrator *calibrator = cal_open(&(cal_options){.device = CAL_GPU}, nullptr);
    cal_report report;
    assert_non_null(calibrator);
    assert_true(cal_calibrate(calibrator, &fixture->problem, &report, nullptr));
    assert_int_equal(report.verdict, CAL_PASS);
    cal_close(calibrator);
    free_scene(fixture);
}

int main(int argc, char **argv) {
    const cal_backend *const backends[] = {&cal_unfused, &cal_fused, &cal_resident};
    for (size_t i = 0; argc == 2 && i < PB_COUNT(backends); i++)
        if (pb_strings_equal(argv[1], backends[i]->name))
            return test_variant(backends[i]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(device_out_of_memory_is_reported_and_recoverable)};
    return argc == 2 && pb_strings_equal(argv[1], "library")
               ? cmocka_run_group_tests(tests, nullptr, nullptr)
               : PB_INVALID_INPUT;
}
