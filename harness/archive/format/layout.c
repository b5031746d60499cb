#include "harness/archive/format/layout.h"

char *pb_get_arm_directory(pb_pool *pool, size_t arm) {
    if (arm >= PB_ARMS_PER_PAIR)
        return pb_pool_sprintf(pool, "arm-%zu", arm + 1);
    return pb_pool_strdup(pool, arm == PB_BASELINE ? "baseline" : "current");
}

char *pb_get_source_archive_path(pb_pool *pool, size_t arm) {
    return pb_pool_sprintf(pool, "data/%s/sources.tar.gz", pb_get_arm_directory(pool, arm));
}

char *pb_get_build_digests_path(pb_pool *pool, size_t invocation, size_t cell, size_t arm) {
    const char *directory = pb_get_arm_directory(pool, arm);
    if (!invocation && !cell)
        return pb_pool_sprintf(pool, "data/%s/seal.json", directory);
    return pb_pool_sprintf(pool, "data/%s/cell-%zu/sitting-%zu/seal.json", directory, cell,
                           invocation);
}

char *pb_get_inspection_path(pb_pool *pool, size_t cell, size_t arm) {
    const char *directory = pb_get_arm_directory(pool, arm);
    if (!cell)
        return pb_pool_sprintf(pool, "data/%s/inspection.json", directory);
    return pb_pool_sprintf(pool, "data/%s/cell-%zu/inspection.json", directory, cell);
}

static const pb_type_descriptor block_count = {PB_KIND_INTEGER, sizeof(int64_t),
                                               .maximum = PB_MAX_BLOCKS};
static const pb_type_descriptor thread_count = {PB_KIND_INTEGER, sizeof(int64_t), .maximum = 1e6};
static const pb_type_descriptor timeout = {PB_KIND_REAL, sizeof(double), .minimum = 0.001,
                                           .maximum = 31536000};

#define PB_STRUCT pb_gpu
static const pb_type_descriptor gpu = PB_RECORD_OF(
    PB_OPTIONAL("uuid", uuid, pb_as_string), PB_REQUIRED("description", description, pb_as_string),
    PB_REQUIRED("visible", is_visible, pb_as_boolean));
#undef PB_STRUCT

#define PB_STRUCT pb_machine
static const pb_type_descriptor machine = PB_RECORD_OF(
    PB_REQUIRED("cpu", cpu, pb_as_string), PB_REQUIRED("cores", core_count, pb_as_count),
    PB_REQUIRED("system", system, pb_as_string),
    PB_REQUIRED("devices", devices, PB_LIST_OF(gpu, .maximum = PB_MAX_GPUS)));
#undef PB_STRUCT

#define PB_STRUCT pb_arm
static const pb_type_descriptor arm = PB_RECORD_OF(
    PB_REQUIRED("variant", variant, pb_as_string), PB_OPTIONAL("commit", commit, pb_as_string),
    PB_OPTIONAL("description", description, pb_as_string),
    PB_OPTIONAL("requested_commit", requested_commit, pb_as_string),
    PB_REQUIRED("tree_differs", has_local_changes, pb_as_boolean),
    PB_OPTIONAL("variables", variables, pb_as_entries),
    PB_REQUIRED("capsule_sha256", source_archive_sha256, pb_as_digest));
#undef PB_STRUCT

#define PB_STRUCT pb_host
static const pb_type_descriptor host = PB_RECORD_OF(
    PB_REQUIRED("cpu", cpu, pb_as_string), PB_REQUIRED("cores", core_count, pb_as_count),
    PB_REQUIRED("system", system, pb_as_string),
    PB_REQUIRED("devices", devices, PB_LIST_OF(pb_as_count, .maximum = 256)),
    PB_OPTIONAL("lost", failed_attempts, pb_as_strings));
#undef PB_STRUCT

#define PB_STRUCT pb_cell
static const pb_type_descriptor cell = PB_RECORD_OF(
    PB_REQUIRED("parameters", parameters, pb_as_entries),
    PB_OPTIONAL("inputs", inputs, pb_as_digests), PB_OPTIONAL("host", host, PB_POINTER_TO(host)));
#undef PB_STRUCT

#define PB_STRUCT pb_gate
static const pb_type_descriptor gate =
    PB_ONE_OF(PB_REQUIRED("percent", percent, pb_as_nonnegative));
#undef PB_STRUCT

#define PB_STRUCT pb_step_settings
static const pb_type_descriptor step_settings = PB_RECORD_OF(
    PB_REQUIRED("seed", seed, pb_as_count), PB_OPTIONAL("sustained", is_sustained, pb_as_boolean));
#undef PB_STRUCT

#define PB_STRUCT pb_protocol
const pb_type_descriptor pb_protocol_descriptor = PB_RECORD_OF(
    PB_REQUIRED("tool", tool, pb_as_string), PB_REQUIRED("version", version, pb_as_string),
    PB_REQUIRED("format", format, pb_as_count), PB_REQUIRED("method", method, pb_as_string),
    PB_OPTIONAL("seed", seed, pb_as_count), PB_OPTIONAL("rerun_of", rerun_of, pb_as_digest),
    PB_REQUIRED("started", started, pb_as_string),
    PB_REQUIRED("cache", cache, PB_ENUM_OF(pb_cache_names)),
    PB_REQUIRED("pairs", pair_count, block_count),
    PB_REQUIRED("margin_percent", margin_percent, pb_as_nonnegative),
    PB_REQUIRED("judged", judged_metric, pb_as_string),
    PB_REQUIRED("gates", gates, PB_MAP_OF(gate, .maximum = PB_MAX_GATES)),
    PB_OPTIONAL("shares", family_size, block_count),
    PB_OPTIONAL("median_only", is_median_only, pb_as_boolean),
    PB_OPTIONAL("totals_only", is_totals_only, pb_as_boolean),
    PB_OPTIONAL("simulated", is_simulated, pb_as_boolean),
    PB_OPTIONAL("steps", steps, PB_POINTER_TO(step_settings)),
    PB_REQUIRED("threads", thread_count, thread_count),
    PB_REQUIRED("timeout_seconds", timeout_seconds, timeout),
    PB_REQUIRED("arms", arms, PB_MAP_OF(arm, .minimum = PB_ARMS_PER_PAIR, .maximum = PB_MAX_ARMS)),
    PB_REQUIRED("cells", cells, PB_LIST_OF(cell, .minimum = 1, .maximum = PB_MAX_CELLS)),
    PB_REQUIRED("options", options, pb_as_entries), PB_REQUIRED("inputs", inputs, pb_as_digests),
    PB_REQUIRED("machine", machine, machine),
    PB_REQUIRED("environment", environment, pb_as_entries),
    PB_REQUIRED("schemas", schemas, pb_as_digests),
    PB_REQUIRED("manifest_sha256", manifest_sha256, pb_as_digest));
#undef PB_STRUCT

#define PB_STRUCT pb_build_record
static const pb_type_descriptor setup =
    PB_RECORD_OF(PB_REQUIRED("seal_sha256", build_digests_sha256, pb_as_digest),
                 PB_OPTIONAL("toolchain", toolchain, pb_as_strings));
#undef PB_STRUCT

#define PB_STRUCT pb_invocation
const pb_type_descriptor pb_invocation_descriptor =
    PB_RECORD_OF(PB_REQUIRED("started", started, pb_as_string),
                 PB_REQUIRED("protocol_sha256", protocol_sha256, pb_as_digest),
                 PB_OPTIONAL("resumes", previous_sha256, pb_as_digest),
                 PB_OPTIONAL("origin_tag", origin_tag, pb_as_digest),
                 PB_REQUIRED("first_run", first_run_index, pb_as_count),
                 PB_OPTIONAL("budget_seconds", budget_seconds, pb_as_nonnegative),
                 PB_OPTIONAL("reach_interval", reach_interval, pb_as_boolean),
                 PB_REQUIRED("namespace", has_mount_namespace, pb_as_boolean),
                 PB_REQUIRED("setups", setups, PB_LIST_OF(setup)));
#undef PB_STRUCT

#define PB_STRUCT typeof(((pb_build_digests *)0)->executable)
static const pb_type_descriptor executable = PB_RECORD_OF(
    PB_REQUIRED("path", path, pb_as_string), PB_REQUIRED("sha256", sha256, pb_as_digest));
#undef PB_STRUCT

#define PB_STRUCT pb_build_digests
const pb_type_descriptor pb_build_digests_descriptor = PB_RECORD_OF(
    PB_REQUIRED("sources", sources, pb_as_digests), PB_REQUIRED("kernels", kernels, pb_as_digests),
    PB_REQUIRED("executable", executable, executable),
    PB_OPTIONAL("rebuilt", rewritten_sources, pb_as_digests),
    PB_OPTIONAL("links", links, pb_as_entries),
    PB_OPTIONAL("withheld", omitted_sources, PB_LIST_OF(pb_as_string, .is_sorted = true)));
#undef PB_STRUCT

#define PB_STRUCT pb_gpu_reading
static const pb_type_descriptor gpu_reading = PB_RECORD_OF(
    PB_REQUIRED("device", device, pb_as_count), PB_OPTIONAL("sm_mhz", sm_mhz, pb_as_optional_count),
    PB_OPTIONAL("memory_mhz", memory_mhz, pb_as_optional_count),
    PB_OPTIONAL("celsius", celsius, pb_as_optional_count),
    PB_OPTIONAL("throttle_reasons", throttle_reasons, pb_as_optional_count),
    PB_OPTIONAL("other_processes", other_process_count, pb_as_optional_count),
    PB_OPTIONAL("used_bytes", used_bytes, pb_as_optional_count),
    PB_OPTIONAL("joules", joules, pb_as_nonnegative));
#undef PB_STRUCT

#define PB_STRUCT pb_conditions
static const pb_type_descriptor conditions =
    PB_RECORD_OF(PB_REQUIRED("seconds", seconds, pb_as_nonnegative),
                 PB_OPTIONAL("other_cpu_seconds", other_cpu_seconds, pb_as_real),
                 PB_OPTIONAL("load_average", load_average, pb_as_nonnegative),
                 PB_OPTIONAL("gpus", gpus, PB_LIST_OF(gpu_reading)));
#undef PB_STRUCT

#define PB_STRUCT pb_row_difference
static const pb_type_descriptor difference = PB_RECORD_OF(
    PB_REQUIRED("index", index, pb_as_string), PB_REQUIRED("baseline", baseline, pb_as_string),
    PB_REQUIRED("current", current, pb_as_string));
#undef PB_STRUCT

#define PB_STRUCT pb_bulk_comparison
static const pb_type_descriptor bulk_agreement =
    PB_RECORD_OF(PB_REQUIRED("threshold", threshold, pb_as_nonnegative),
                 PB_REQUIRED("outlier_differences", outlier_difference_count, pb_as_count),
                 PB_REQUIRED("mismatches", mismatch_count, pb_as_count),
                 PB_REQUIRED("scale", scale, pb_as_nonnegative),
                 PB_REQUIRED("relative_error", relative_error, pb_as_nonnegative),
                 PB_OPTIONAL("worst", worst_rows, PB_LIST_OF(difference)));
#undef PB_STRUCT

#define PB_STRUCT pb_tensor_comparison
static const pb_type_descriptor agreement = PB_RECORD_OF(
    PB_REQUIRED("mismatches", mismatch_count, pb_as_count),
    PB_REQUIRED("scale", scale, pb_as_nonnegative), PB_REQUIRED("error", error, pb_as_nonnegative),
    PB_REQUIRED("peak", peak, pb_as_nonnegative),
    PB_OPTIONAL("bulk", bulk, PB_POINTER_TO(bulk_agreement)),
    PB_OPTIONAL("worst", worst_rows, PB_LIST_OF(difference)));
#undef PB_STRUCT

#define PB_STRUCT pb_tensor_sample
static const pb_type_descriptor tensor_sample = PB_RECORD_OF(
    PB_OPTIONAL("output", output, pb_as_string), PB_OPTIONAL("name", name, pb_as_string),
    PB_REQUIRED("type", type, pb_as_string), PB_REQUIRED("rows", row_count, pb_as_count),
    PB_OPTIONAL("sha256", sha256, pb_as_digest), PB_REQUIRED("sample", sampled_rows, pb_as_strings),
    PB_OPTIONAL("comparison", comparison, PB_POINTER_TO(agreement)));
#undef PB_STRUCT

#define PB_STRUCT pb_negative_control
static const pb_type_descriptor control =
    PB_RECORD_OF(PB_REQUIRED("inputs_differ", inputs_differ, pb_as_boolean),
                 PB_REQUIRED("types_differ", types_differ, pb_as_boolean),
                 PB_OPTIONAL("tensors", tensors, PB_LIST_OF(tensor_sample)));
#undef PB_STRUCT

#define PB_STRUCT pb_run
const pb_type_descriptor pb_run_descriptor = PB_RECORD_OF(
    PB_REQUIRED("cell", cell, pb_as_count), PB_REQUIRED("pair", block, pb_as_count),
    PB_REQUIRED("side", arm, pb_as_string),
    PB_REQUIRED("sitting_sha256", invocation_sha256, pb_as_digest),
    PB_REQUIRED("start_ns", start_ns, pb_as_count), PB_REQUIRED("end_ns", end_ns, pb_as_count),
    PB_REQUIRED("whole_seconds", whole_seconds, pb_as_nonnegative),
    PB_REQUIRED("cpu_seconds", cpu_seconds, pb_as_nonnegative),
    PB_REQUIRED("peak_memory_bytes", peak_memory_bytes, pb_as_count),
    PB_REQUIRED("settle_seconds", settle_seconds, pb_as_nonnegative),
    PB_REQUIRED("exit_status", exit_status, pb_as_count),
    PB_OPTIONAL("probed", is_profiled, pb_as_boolean),
    PB_OPTIONAL("archive_full", is_archive_full, pb_as_boolean),
    PB_REQUIRED("conditions", conditions, conditions),
    PB_REQUIRED("cache_before", cache_before, pb_as_digests),
    PB_REQUIRED("cache_after", cache_after, pb_as_digests),
    PB_REQUIRED("measurement", measurement, pb_measurement_descriptor),
    PB_OPTIONAL("census", gpu_profile, PB_POINTER_TO(pb_gpu_profile_descriptor)),
    PB_OPTIONAL("arrays", arrays, PB_LIST_OF(tensor_sample)),
    PB_OPTIONAL("steps", steps, PB_POINTER_TO(pb_steps_descriptor)),
    PB_OPTIONAL("control", control, PB_POINTER_TO(control)),
    PB_OPTIONAL("result_sha256", result_sha256, pb_as_digest));
#undef PB_STRUCT

#define PB_STRUCT pb_inspection
const pb_type_descriptor pb_inspection_descriptor =
    PB_RECORD_OF(PB_OPTIONAL("census", gpu_profile, PB_POINTER_TO(pb_gpu_profile_descriptor)),
                 PB_OPTIONAL("untraced_because", untraced_reason, pb_as_string),
                 PB_OPTIONAL("loaded", loaded_files, pb_as_digests),
                 PB_OPTIONAL("read_sha256", read_sha256, pb_as_digest),
                 PB_OPTIONAL("used_files", used_files, pb_as_entries),
                 PB_OPTIONAL("kept_state", persistent_files, pb_as_strings),
                 PB_OPTIONAL("first_call", first_call_seconds, pb_as_nonnegative));
#undef PB_STRUCT

static const pb_type_descriptor verdict = PB_ENUM_OF(pb_verdict_names);
static const pb_type_descriptor gate_state = PB_ENUM_OF(pb_gate_names);
static const pb_type_descriptor stop_reason = PB_ENUM_OF(pb_stop_reason_names);

#define PB_STRUCT pb_comparison
static const pb_type_descriptor comparison = PB_RECORD_OF(
    PB_REQUIRED("arm", arm, pb_as_string), PB_REQUIRED("cell", cell, pb_as_count),
    PB_REQUIRED("parameters", parameters, pb_as_entries),
    PB_REQUIRED("metric", metric, pb_as_string), PB_REQUIRED("pairs", pair_count, pb_as_count),
    PB_REQUIRED("ratio", ratio, pb_as_nonnegative),
    PB_OPTIONAL("interval", interval, PB_LIST_OF(pb_as_nonnegative, .minimum = 2, .maximum = 2)),
    PB_OPTIONAL("total_ratio", total_ratio, pb_as_nonnegative),
    PB_OPTIONAL("verdict_by_total", is_verdict_by_total, pb_as_boolean),
    PB_OPTIONAL("gate_by_total", is_gate_by_total, pb_as_boolean),
    PB_REQUIRED("verdict", verdict, verdict), PB_OPTIONAL("gate", gate, gate_state),
    PB_REQUIRED("stalls", stall_count, pb_as_count),
    PB_REQUIRED("stopped_by", stop_reason, stop_reason),
    PB_OPTIONAL("part", is_per_kernel, pb_as_boolean));
#undef PB_STRUCT

#define PB_STRUCT typeof(((pb_claims *)0)->conclusion)
static const pb_type_descriptor conclusion =
    PB_RECORD_OF(PB_REQUIRED("verdict", verdict, verdict), PB_OPTIONAL("gate", gate, gate_state),
                 PB_REQUIRED("stopped_by", stop_reason, stop_reason));
#undef PB_STRUCT

#define PB_STRUCT pb_claims
const pb_type_descriptor pb_claims_descriptor = PB_RECORD_OF(
    PB_REQUIRED("pairs", pair_count, pb_as_count), PB_REQUIRED("results", results, pb_as_string),
    PB_REQUIRED("conclusion", conclusion, conclusion),
    PB_REQUIRED("comparisons", comparisons, PB_LIST_OF(comparison)));
