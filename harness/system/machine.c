#include "harness/system/machine.h"

#include "harness/archive/placeholders.h"
#include "harness/base/cores.h"
#include "harness/system/nvml.h"

#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>

static const char *read_processor_name(pb_pool *pool) {
    char name[256] = "unknown";
    FILE *file = fopen("/proc/cpuinfo", "re");
    for (char line[4096]; file && fgets(line, sizeof line, file);)
        if (sscanf(line, "model name : %255[^\n]", name) == 1)
            break;
    if (file)
        fclose(file);
    return pb_insert_placeholders(pool, name);
}

const char *pb_format_current_date(pb_pool *pool) {
    char date[32];
    struct tm parts;
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(nullptr)}, &parts));
    return pb_pool_strdup(pool, date);
}

pb_machine pb_describe_machine(pb_system *system, pb_pool *pool) {
    struct utsname kernel = {0};
    uname(&kernel);
    return (pb_machine){.cpu = read_processor_name(pool),
                        .system = pb_pool_sprintf(pool, "%s %s", kernel.sysname, kernel.machine),
                        .core_count = pb_count_cores(),
                        .devices = pb_list_gpus(system, pool)};
}

/* The first GPU_SELECTION_VARIABLE_COUNT variables select a GPU. */
static constexpr size_t GPU_SELECTION_VARIABLE_COUNT = 2;
static const char *const recorded_variables[] = {
    "CUDA_DEVICE_ORDER",    "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING",  "GOMP_SPINCOUNT",
    "OMP_DYNAMIC",          "OMP_NUM_THREADS",      "OMP_PLACES",
    "OMP_PROC_BIND",        "OMP_THREAD_LIMIT",     "OMP_WAIT_POLICY"};

pb_entries pb_describe_environment(pb_pool *pool) {
    pb_entries variables = {0};
    for (size_t i = 0; i < PB_COUNT(recorded_variables); i++) {
        const char *value = getenv(recorded_variables[i]);
        if (value)
            pb_push(pool, variables, {recorded_variables[i], pb_insert_placeholders(pool, value)});
    }
    return variables;
}

void pb_restore_environment(pb_entries recorded) {
    for (size_t i = GPU_SELECTION_VARIABLE_COUNT; i < PB_COUNT(recorded_variables); i++) {
        const char *value = pb_get_entry_text(recorded, recorded_variables[i]);
        if (value)
            setenv(recorded_variables[i], value, 1);
        else
            unsetenv(recorded_variables[i]);
    }
}
