#include "harness/runtime/worker/worker.h"

#include "harness/base/clock.h"
#include "harness/base/select.h"
#include "harness/base/text.h"
#include "harness/base/variables.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PTX_BYTES = 256 << 20 };

struct pb_worker {
    json_t *build_digests; /* nullptr outside an experiment */
    json_t *measurement;
    int64_t phase_start_ns;
    int64_t api_start_ns; /* 0 while the API timer is stopped */
};

/* Takes over the reference to `value`. */
static void set_measurement_field(pb_worker *worker, const char *section, const char *key,
                                  json_t *value) {
    json_object_set_new(json_object_get(worker->measurement, section), key, value);
}

static bool read_build_digests(pb_worker *worker, const char *path, pb_error *error) {
    PB_AUTO_BYTES bytes = {0};
    if (!pb_read_file(path, PB_MAX_JSON_BYTES, &bytes, error))
        return false;
    worker->build_digests = pb_json_parse(path, bytes.data, bytes.size, error);
    json_object_set_new(worker->measurement, "seal_sha256",
                        json_string(pb_compute_sha256(bytes.data, bytes.size).hex));
    return worker->build_digests != nullptr;
}

pb_worker *pb_worker_open(pb_error *error) {
    pb_worker *worker = pb_allocate_zeroed(1, sizeof *worker);
    worker->phase_start_ns = pb_get_monotonic_ns();
    worker->measurement =
        json_pack("{s{}s{}s{}s{}s{}}", "phases", "inputs", "kernels", "launches", "counters");
    const char *digests_path = getenv(PB_ENV_BUILD_DIGESTS);
    if (digests_path && !read_build_digests(worker, digests_path, error)) {
        pb_worker_close(worker);
        return nullptr;
    }
    return worker;
}

void pb_worker_close(pb_worker *worker) {
    if (!worker)
        return;
    json_decref(worker->build_digests);
    json_decref(worker->measurement);
    free(worker);
}

bool pb_worker_verify(pb_worker *worker, pb_error *error) {
    if (!worker->build_digests)
        return true;
    const char *path;
    json_t *digest;
    json_object_foreach (json_object_get(worker->build_digests, "sources"), path, digest)
        if (!pb_verify_file_sha256(path, json_string_value(digest), error))
            return pb_add_error_context(error, "source");
    if (!pb_verify_file_sha256("/proc/self/exe",
                               pb_json_get_string(worker->build_digests, "executable.sha256"),
                               error))
        return pb_add_error_context(error, "executable %s",
                                    pb_json_get_string(worker->build_digests, "executable.path"));
    return true;
}

/* The build digests name files relative to the working directory. Returns a suffix of `path`. */
static const char *get_digest_key(const char *path) {
    PB_AUTO char *directory = getcwd(nullptr, 0);
    bool is_inside = directory && pb_starts_with(path, directory) && path[strlen(directory)] == '/';
    return is_inside ? path + strlen(directory) + 1 : path;
}

bool pb_worker_read_kernel(pb_worker *worker, const char *module, pb_bytes *ptx, pb_error *error) {
    PB_AUTO char *executable_directory = pb_get_executable_directory();
    PB_AUTO char *build_directory = pb_get_parent_directory(executable_directory);
    PB_AUTO char *path = pb_heap_sprintf("%s/ptx/%s.ptx", build_directory, module);
    if (!pb_read_file(path, MAX_PTX_BYTES, ptx, error))
        return false;
    const char *name = get_digest_key(path);
    json_t *digest = json_string(pb_compute_sha256(ptx->data, ptx->size).hex);
    json_t *expected = json_object_get(json_object_get(worker->build_digests, "kernels"), name);
    bool is_intact = !worker->build_digests || json_equal(digest, expected);
    set_measurement_field(worker, "kernels", name, digest);
    if (is_intact)
        return true;
    return pb_fail(error, "kernel: %s %s", name,
                   expected ? "has changed since it was built"
                            : "is not among the manifest's kernels");
}

void pb_worker_record_inputs(pb_worker *worker, json_t *digests) {
    json_object_update(json_object_get(worker->measurement, "inputs"), digests);
}

void pb_worker_record_counter(pb_worker *worker, const char *name, int64_t value) {
    set_measurement_field(worker, "counters", name, json_integer(value));
}

void pb_worker_record_launches(pb_worker *worker, const char *kernel, int64_t launch_count,
                               int64_t row_count) {
    set_measurement_field(
        worker, "launches", kernel,
        json_pack("{sIsI}", "launches", (json_int_t)launch_count, "rows", (json_int_t)row_count));
}

void pb_worker_end_phase(pb_worker *worker, const char *name) {
    int64_t now_ns = pb_get_monotonic_ns();
    set_measurement_field(worker, "phases", name,
                          json_real(pb_convert_to_seconds(now_ns - worker->phase_start_ns)));
    worker->phase_start_ns = now_ns;
}

void pb_worker_start_api_timer(pb_worker *worker) {
    if (!worker->api_start_ns)
        worker->api_start_ns = pb_get_monotonic_ns();
}

void pb_worker_stop_api_timer(pb_worker *worker) {
    assert(worker->api_start_ns);
    double seconds = pb_convert_to_seconds(pb_get_monotonic_ns() - worker->api_start_ns);
    worker->api_start_ns = 0;
    json_t *repeats = json_object_get(worker->measurement, "repeat_seconds");
    if (repeats)
        json_array_append_new(repeats, json_real(seconds));
    else
        json_object_update_new(worker->measurement,
                               json_pack("{sfs[]}", "api_seconds", seconds, "repeat_seconds"));
}

void pb_worker_print_times(const pb_worker *worker) {
    const json_t *repeats = json_object_get(worker->measurement, "repeat_seconds");
    size_t count = json_array_size(repeats);
    PB_AUTO double *seconds = pb_allocate_zeroed(count, sizeof *seconds);
    for (size_t i = 0; i < count; i++)
        seconds[i] = json_number_value(json_array_get(repeats, i));
    fprintf(stderr, "API time %.4f s", pb_json_get_number(worker->measurement, "api_seconds"));
    if (count)
        fprintf(stderr, ", then a median of %.4f s in %zu more", pb_compute_median(seconds, count),
                count);
    fprintf(stderr, "\n");
}

bool pb_worker_save(pb_worker *worker, const json_t *result, pb_error *error) {
    const char *result_path = getenv(PB_ENV_RESULT);
    const char *measurement_path = getenv(PB_ENV_MEASUREMENT);
    if (result_path && !pb_json_save(result_path, result, error))
        return false;
    pb_worker_end_phase(worker, "save");
    return !measurement_path || pb_json_save(measurement_path, worker->measurement, error);
}
