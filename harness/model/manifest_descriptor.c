/* The JSON encoding of a manifest. Archives of every format contain one, so keys are only added. */
#include "harness/model/manifest.h"

const char *const pb_parity_format_names[] = {nullptr, "bytes", "json", "tensors", nullptr};

static const pb_type_descriptor form = PB_ENUM_OF(pb_parity_format_names);
static const pb_type_descriptor strings = PB_LIST_OF(pb_as_string, .maximum = 200);
static const pb_type_descriptor path = {PB_KIND_STRING, sizeof(char *), .minimum = 1};
static const pb_type_descriptor paths = PB_LIST_OF(path, .minimum = 1, .maximum = 10000);
static const pb_type_descriptor title = {PB_KIND_STRING, sizeof(char *), .minimum = 1,
                                         .maximum = 400};
static const pb_type_descriptor string_or_number = {PB_KIND_STRING_OR_NUMBER,
                                                    .size = sizeof(char *)};
static const pb_type_descriptor exit_status = {PB_KIND_INTEGER, sizeof(int64_t), .maximum = 255};

#define PB_STRUCT pb_manifest_command
static const pb_type_descriptor command_line =
    PB_ONE_OF(PB_OPTIONAL("text", text, pb_as_string),
              PB_OPTIONAL("words", argv, PB_LIST_OF(pb_as_string, .minimum = 1)));
#undef PB_STRUCT

#define PB_STRUCT pb_entry
static const pb_type_descriptor variables =
    PB_MAP_OF(PB_ONE_OF(PB_REQUIRED("text", text, string_or_number)));
#undef PB_STRUCT

#define PB_STRUCT pb_declared_option
static const pb_type_descriptor option = PB_RECORD_OF(
    PB_REQUIRED("placeholder", placeholder, pb_as_string), PB_REQUIRED("help", help, pb_as_string),
    PB_OPTIONAL("path", is_path, pb_as_boolean));
#undef PB_STRUCT

#define PB_STRUCT pb_variant
static const pb_type_descriptor variant = PB_RECORD_OF(
    PB_OPTIONAL("gpu", needs_gpu, PB_POINTER_TO(pb_as_boolean)),
    PB_OPTIONAL("build", build, command_line), PB_REQUIRED("command", command, command_line),
    PB_OPTIONAL("env", env, variables), PB_OPTIONAL("kernels", kernels, strings),
    PB_OPTIONAL("rules", rules, strings), PB_OPTIONAL("counters", counters, strings));
#undef PB_STRUCT

#define PB_STRUCT pb_tolerance
static const pb_type_descriptor field =
    PB_RECORD_OF(PB_OPTIONAL("absolute", absolute, pb_as_nonnegative),
                 PB_OPTIONAL("relative", relative, pb_as_nonnegative),
                 PB_OPTIONAL("ignore", is_ignored, pb_as_boolean));
static const pb_type_descriptor array =
    PB_RECORD_OF(PB_OPTIONAL("absolute", absolute, pb_as_nonnegative),
                 PB_OPTIONAL("relative", relative, pb_as_nonnegative),
                 PB_OPTIONAL("mismatch_share", mismatch_fraction, pb_as_nonnegative));
#undef PB_STRUCT

#define PB_STRUCT pb_output_file
static const pb_type_descriptor output = PB_ONE_OF(PB_REQUIRED("form", format, form));
#undef PB_STRUCT

#define PB_STRUCT pb_parity
const pb_type_descriptor pb_parity_descriptor = PB_RECORD_OF(
    PB_OPTIONAL("stdout", stdout_format, form), PB_OPTIONAL("files", files, PB_MAP_OF(output)),
    PB_OPTIONAL("absolute", default_tolerance.absolute, pb_as_nonnegative),
    PB_OPTIONAL("relative", default_tolerance.relative, pb_as_nonnegative),
    PB_OPTIONAL("fields", fields, PB_MAP_OF(field, .maximum = 100)),
    PB_OPTIONAL("arrays", arrays, PB_MAP_OF(array, .maximum = 100)),
    PB_OPTIONAL("counters", counters, strings));
#undef PB_STRUCT

#define PB_STRUCT pb_sweep_axis
static const pb_type_descriptor axis = PB_ONE_OF(PB_REQUIRED(
    "values", values, PB_LIST_OF(string_or_number, .minimum = 1, .maximum = PB_MAX_CELLS)));
#undef PB_STRUCT

#define PB_STRUCT pb_variant_pair
static const pb_type_descriptor variant_pair = PB_RECORD_OF(
    PB_REQUIRED("baseline", baseline, pb_as_string), PB_REQUIRED("current", current, pb_as_string));
#undef PB_STRUCT

#define PB_STRUCT typeof(((pb_manifest *)0)->defaults)
static const pb_type_descriptor defaults =
    PB_RECORD_OF(PB_OPTIONAL("run", run, pb_as_string), PB_OPTIONAL("gpu", gpu, variant_pair),
                 PB_OPTIONAL("cpu", cpu, variant_pair));
#undef PB_STRUCT

#define PB_STRUCT pb_manifest
const pb_type_descriptor pb_manifest_descriptor = PB_RECORD_OF(
    PB_REQUIRED("name", name, title), PB_OPTIONAL("description", description, pb_as_string),
    PB_OPTIONAL("worker", is_self_verifying, pb_as_boolean),
    PB_OPTIONAL("steps", has_steps, pb_as_boolean),
    PB_OPTIONAL("fixed_inputs", has_fixed_inputs, pb_as_boolean),
    PB_OPTIONAL("python", is_python, pb_as_boolean),
    PB_OPTIONAL("shell", uses_shell, pb_as_boolean), PB_OPTIONAL("root", root, pb_as_string),
    PB_OPTIONAL("archive", archive, pb_as_string), PB_OPTIONAL("sources", sources, paths),
    PB_OPTIONAL("baseline_commit", baseline_commit, pb_as_string),
    PB_OPTIONAL("current_commit", current_commit, pb_as_string),
    PB_OPTIONAL("build", build, command_line), PB_OPTIONAL("inputs", inputs, paths),
    PB_OPTIONAL("stdin", standard_input, path), PB_OPTIONAL("before", before, command_line),
    PB_OPTIONAL("env", env, variables),
    PB_OPTIONAL("accept_status", accept_status, PB_LIST_OF(exit_status, .maximum = 256)),
    PB_OPTIONAL("sweep", sweep, PB_MAP_OF(axis, .maximum = 32)),
    PB_OPTIONAL("options", options, PB_MAP_OF(option)), PB_OPTIONAL("prepare", prepare, strings),
    PB_OPTIONAL("toolchain", toolchain, command_line),
    PB_OPTIONAL("build_check", build_check, command_line),
    PB_OPTIONAL("gpu_check", gpu_check, command_line), PB_OPTIONAL("defaults", defaults, defaults),
    PB_REQUIRED("variants", variants, PB_MAP_OF(variant)),
    PB_OPTIONAL("result_schema", result_schema, pb_as_string),
    PB_OPTIONAL("parity", parity, pb_parity_descriptor), PB_OPTIONAL("rules", rules, strings),
    PB_OPTIONAL("show", show, strings));
