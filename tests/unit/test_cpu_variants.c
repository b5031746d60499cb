#include "tests/unit/check.h"
#include "tests/unit/conformance.h"
#include "tests/unit/scenes.h"
#include "workloads/calibration/cpu/chunk.h"

static cal_engine create_cpu_engine(int threads, cal_chunk_runner *runner) {
    cal_engine engine = {&cal_cpu, .state = cal_cpu.create(threads, nullptr)};
    cal_cpu_set_runner(engine.state, runner);
    return engine;
}

TEST(results_are_independent_of_threads_and_instruction_set) {
    scene *fixture = generate_scene(QUANTISED, 6, 1500, 4000, 7);
    cal_chunk_runner *runners[CAL_MAX_RUNNERS];
    int runner_count = cal_list_runners(runners);
    cal_result results[3 * CAL_MAX_RUNNERS];
    for (int i = 0; i < 3 * runner_count; i++) {
        cal_engine engine = create_cpu_engine((int[]){1, 2, 7}[i % 3], runners[i / 3]);
        results[i] = evaluate_problem(&engine, &fixture->problem);
        assert_results_agree(&results[i], &results[0], 6, 0);
        cal_cpu.destroy(engine.state);
    }
    for (int i = 0; i < 3 * runner_count; i++)
        cal_result_free(&results[i]);
    free_scene(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_independent_of_threads_and_instruction_set),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    failure_count += run_conformance_tests(
        "reference", &(cal_engine){&cal_reference, .state = cal_reference.create(1, nullptr)});
    cal_chunk_runner *runners[CAL_MAX_RUNNERS];
    for (int i = 0, runner_count = cal_list_runners(runners); i < runner_count; i++) {
        cal_engine engine = create_cpu_engine(2, runners[i]);
        failure_count += run_conformance_tests("cpu", &engine);
    }
    return failure_count;
}
