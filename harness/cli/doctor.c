/* pairbench doctor: checks this machine for tools and GPU support, and suggests fixes. */
#include "harness/base/paths.h"
#include "harness/base/version.h"
#include "harness/cli/commands.h"
#include "harness/cli/request.h"
#include "harness/executor/gpu_profile.h"
#include "harness/system/nvml.h"
#include "harness/workspace/run_context.h"

#include <stdlib.h>
#include <string.h>

#define CAPTURE_OUTPUT(report, error, ...)                                                         \
    pb_capture_output(report->system, (report)->pool,                                              \
                      (pb_command){.arguments = PB_STRINGS(__VA_ARGS__)}, error)

/* Versions and compute capabilities are encoded as 1000 * MAJOR + MINOR. */
constexpr int MIN_COMPUTE_CAPABILITY = 7005;

typedef struct {
    const char *name, *detail;
    bool ok;
} check_result;

typedef struct {
    pb_pool *pool;
    pb_system *system;
    bool is_ready;     /* every built-in workload can be built */
    bool is_gpu_ready; /* their GPU variants can also run */
    PB_LIST(check_result) checks;
} doctor_report;

#define PB_STRUCT check_result
static const pb_type_descriptor check_descriptor =
    PB_RECORD_OF(PB_REQUIRED("name", name, pb_as_string), PB_REQUIRED("ok", ok, pb_as_boolean),
                 PB_REQUIRED("detail", detail, pb_as_string));
#undef PB_STRUCT
#define PB_STRUCT doctor_report
static const pb_type_descriptor report_descriptor =
    PB_RECORD_OF(PB_REQUIRED("ready", is_ready, pb_as_boolean),
                 PB_REQUIRED("gpu_ready", is_gpu_ready, pb_as_boolean),
                 PB_REQUIRED("checks", checks, PB_LIST_OF(check_descriptor)));

/* Adds a check with the first line of `detail`, and returns `ok`. */
static bool record_check(doctor_report *report, const char *name, bool ok, const char *detail) {
    char *line = pb_pool_sprintf(report->pool, "%.*s", (int)strcspn(detail, "\n"), detail);
    pb_sanitize_in_place(line, strlen(line), "");
    return pb_push(report->pool, report->checks, {.name = name, .detail = line, .ok = ok})->ok;
}

/* Returns the output of the command that failed, or the error's text if there is none. */
static const char *get_failure_detail(const doctor_report *report, const pb_error *error) {
    if (!*error->private_text)
        return error->text;
    const char *log = pb_pool_adopt(report->pool, pb_get_log_tail(report->system));
    const char *compiler_error = strstr(log, "error: ");
    return compiler_error ? compiler_error : log;
}

/* Returns the version that follows `label` in `text`, or 0 if there is none. */
static long parse_version_after(const char *text, const char *label) {
    const char *match = text ? strstr(text, label) : nullptr;
    if (!match)
        return 0;
    char *end;
    long major = strtol(match + strlen(label), &end, 10);
    return *end == '.' ? 1000 * major + strtol(end + 1, nullptr, 10) : 0;
}

static bool check_tool(doctor_report *report, const char *name, const char *purpose) {
    pb_error error;
    const char *version = CAPTURE_OUTPUT(report, &error, name, "--version");
    return record_check(report, name, version,
                        version ? version
                                : pb_pool_sprintf(report->pool, "install it, to %s", purpose));
}

static void check_isolation(doctor_report *report) {
    bool can_mount = pb_can_mount(report->system);
    bool can_trace = pb_can_trace(report->system);
    record_check(report, "namespaces", can_mount,
                 can_mount
                     ? "each arm's copy is mounted at the project's path"
                     : "forbidden here, so inputs are copied, and an editable install is refused");
    record_check(report, "ptrace", can_trace,
                 can_trace ? "the files that each arm uses are checked"
                           : "forbidden here, so revisions need --no-trace");
}

static bool check_gpu(doctor_report *report) {
    pb_gpus gpus = pb_list_gpus(report->system, report->pool);
    pb_error error;
    if (!pb_check_gpu_visible(report->system, gpus, &error))
        return record_check(report, "GPU", false,
                            gpus.count ? "CUDA_VISIBLE_DEVICES hides them all" : error.text);
    pb_strings details = {0};
    bool is_usable = true;
    for (size_t i = 0; i < gpus.count; i++) {
        long capability = pb_get_compute_capability(report->system, i);
        if (gpus.items[i].is_visible)
            pb_push(report->pool, details, gpus.items[i].description);
        if (!gpus.items[i].is_visible || !capability || capability >= MIN_COMPUTE_CAPABILITY)
            continue;
        is_usable = false;
        pb_push(report->pool, details,
                pb_pool_sprintf(
                    report->pool,
                    "its compute capability is %ld.%ld, and the built-in kernels need %d.%d",
                    capability / 1000, capability % 1000, MIN_COMPUTE_CAPABILITY / 1000,
                    MIN_COMPUTE_CAPABILITY % 1000));
    }
    return record_check(report, "GPU", is_usable, pb_join_strings(report->pool, details, "; "));
}

/* Returns the CUDA toolkit's version, or 0 if it is missing. */
static long check_toolkit(doctor_report *report) {
    pb_error error;
    const char *cuda_home = CAPTURE_OUTPUT(
        report, &error,
        pb_join_path(report->pool, pb_get_install_root(report->pool), "scripts/find-cuda"));
    const char *version =
        cuda_home ? CAPTURE_OUTPUT(report, &error,
                                   pb_join_path(report->pool, cuda_home, "bin/nvcc"), "--version")
                  : nullptr;
    long release = parse_version_after(version, "release ");
    record_check(report, "toolkit", version,
                 version ? pb_pool_sprintf(report->pool, "CUDA %ld.%ld, in %s", release / 1000,
                                           release % 1000, cuda_home)
                         : get_failure_detail(report, &error));
    return release;
}

/* A driver cannot compile PTX from a toolkit that is newer than itself. */
static bool check_driver(doctor_report *report, long toolkit_version) {
    long release = pb_get_driver_cuda_release(report->system);
    if (!release)
        return record_check(report, "driver", false,
                            "install or load the NVIDIA driver, for CUDA 12.8 or later");
    return record_check(report, "driver", release >= toolkit_version,
                        pb_pool_sprintf(report->pool, "for CUDA up to %ld.%ld%s", release / 1000,
                                        release % 1000,
                                        release < toolkit_version
                                            ? ", so it cannot load this toolkit's kernels; upgrade "
                                              "it, or set CUDA_HOME to an older toolkit"
                                            : ""));
}

static void check_cupti(doctor_report *report) {
    pb_error error;
    const char *collector_path = pb_get_collector_path(report->pool);
    const char *ldd_output = pb_path_exists(collector_path)
                                 ? CAPTURE_OUTPUT(report, &error, "ldd", collector_path)
                                 : nullptr;
    const char *library = ldd_output ? strstr(ldd_output, "libcupti") : nullptr;
    bool is_loadable = library && !strstr(ldd_output, "not found");
    record_check(
        report, "CUPTI", is_loadable,
        is_loadable
            ? pb_pool_sprintf(report->pool, "%.*s", (int)strcspn(library, " \n"), library)
            : pb_pool_sprintf(report->pool,
                              "the CUPTI collector %s, so kernels are not counted; build pairbench "
                              "with this machine's toolkit",
                              ldd_output ? "lacks a library" : "is not built"));
}

static bool check_workload(doctor_report *report, const char *name, bool has_tools, bool has_gpu) {
    pb_error error;
    pb_workload workload = {.pool = report->pool};
    const pb_manifest_command *build_check = &workload.manifest.build_check;
    bool ok = pb_workload_open(&workload, name, &error) &&
              pb_resolve_manifest(report->pool, &workload.manifest, name, &error);
    if (ok && !has_tools)
        ok = pb_fail(&error, "it needs the tools above");
    if (ok && build_check->argv.count)
        ok = pb_execute_tool(report->system,
                             pb_build_tool_command(report->pool, build_check->argv, workload.root),
                             nullptr, &error);
    pb_workload_close(&workload);
    if (!ok)
        return record_check(report, name, false, get_failure_detail(report, &error));
    return record_check(report, name, true, has_gpu ? "CPU and GPU variants" : "CPU variants only");
}

static bool check_machine(pb_system *system, pb_pool *pool, bool prints_json, pb_error *error) {
    pb_strings workloads;
    if (!pb_list_built_in_workloads(pool, &workloads, error))
        return false;
    doctor_report report = {.pool = pool, .system = system, .is_ready = true};
    record_check(&report, "pairbench", true,
                 pb_pool_sprintf(pool, PB_VERSION ", in %s", pb_get_install_root(pool)));
    bool has_tools = check_tool(&report, "git", "snapshot sources");
    has_tools &= check_tool(&report, "make", "build the workloads");
    has_tools &= check_tool(&report, "cc", "build the workloads");
    check_isolation(&report);
    bool has_gpu = check_gpu(&report);
    long toolkit_version = check_toolkit(&report);
    has_gpu &= check_driver(&report, toolkit_version) && toolkit_version;
    check_cupti(&report);
    PB_EACH (name, workloads)
        report.is_ready &= check_workload(&report, *name, has_tools, has_gpu);
    report.is_gpu_ready = report.is_ready && has_gpu;
    json_auto_t *document = pb_encode(&report_descriptor, &report);
    if (!prints_json)
        PB_EACH (check, report.checks)
            printf("%-8s %-13s %s\n", check->ok ? "found" : "MISSING", check->name, check->detail);
    if (prints_json && !pb_json_print(stdout, document, error))
        return false;
    return report.is_ready ||
           pb_fail(error,
                   "some workloads cannot be built; on Debian or Ubuntu, %s/scripts/deps "
                   "build installs what they need",
                   pb_get_install_root(pool));
}

bool pb_handle_doctor(pb_system *system, char **arguments, pb_error *error) {
    bool prints_json = false;
    PB_AUTO_REQUEST request = pb_request_create(system, "doctor [OPTION...]", "doctor", 0);
    pb_request_add_options(
        &request, &(pb_option){"json", nullptr, "print the checks as JSON", .flag = &prints_json},
        1);
    return pb_request_parse(&request, arguments, error) &&
           (request.has_printed_help || check_machine(system, request.pool, prints_json, error));
}
