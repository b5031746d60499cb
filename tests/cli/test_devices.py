"""Caches, the GPU profile and the GPU's conditions, with mocks of NVML and the CUPTI collector."""

import json

from cli.toy import ExperimentCase
from support import ROOT

CACHE_VARIABLES = """CUDA_CACHE_PATH CUPY_CACHE_DIR TRITON_CACHE_DIR NUMBA_CACHE_DIR
TORCH_EXTENSIONS_DIR PYTORCH_KERNEL_CACHE_PATH WARP_CACHE_PATH JAX_COMPILATION_CACHE_DIR
TI_OFFLINE_CACHE_FILE_PATH VLLM_CACHE_ROOT FLASHINFER_WORKSPACE_BASE CUTE_DSL_CACHE_DIR
CUDA_TILE_CACHE_DIR TILELANG_CACHE_DIR DG_JIT_CACHE_DIR QUACK_CACHE_DIR PYCUDA_CACHE_DIR
POCL_CACHE_DIR MESA_SHADER_CACHE_DIR MIOPEN_CUSTOM_CACHE_DIR OPTIX_CACHE_PATH
__GL_SHADER_DISK_CACHE_PATH TORCHINDUCTOR_CACHE_DIR"""

OPENCL = """#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main(void) {
    const char *text = "kernel void k(global int *x) { *x = 1; }";
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, 0);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
    cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
    return clBuildProgram(clCreateProgramWithSource(context, 1, &text, 0, 0), 1, &device, "", 0, 0);
}"""


class Caches(ExperimentCase):
    def test_every_cache_variable_follows_cache_policy(self):
        names = [*CACHE_VARIABLES.split(), "TMPDIR"]
        lines = [f'ls "${name}" >>seen && touch "${name}/entry" || exit' for name in names]
        command = self.write_script(
            "compile", "\n".join([*lines, 'test -z "$TRITON_CACHE_MANAGER"'])
        )
        user_variables = dict.fromkeys(CACHE_VARIABLES.split(), str(self.directory / "own"))
        for policy, hits in ("cold", 0), ("retained", 4):
            self.run_compare(
                command, command, "--cache", policy, TRITON_CACHE_MANAGER="x", **user_variables
            )
            self.assertEqual((self.directory / "seen").read_text(), "entry\n" * hits * len(names))
            self.assertEqual(len(self.read_observations()[0]["cache_after"]), len(names) - 1)
        self.assertFalse((self.directory / "own").exists())
        for name in names:
            self.assertIn(f"`{name}`", (ROOT / "docs/method.md").read_text())

    def test_pocl_compiles_in_every_cold_run_and_once_if_retained(self):
        self.write_file("cl.c", OPENCL)
        self.run_command("cc", "cl.c", "-lOpenCL", "-o", "cl")
        for policy, compiled in ("cold", 2), ("retained", 1):
            self.run_compare("true", "./cl", "--cache", policy, POCL_KERNEL_CACHE="0")
            summary = self.read_summary()
            self.assertEqual(summary["current"]["compiled_programs"]["total"], compiled)
            self.assertEqual(summary["compiler_cache"], policy)


class Conditions(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.mock_gpu()

    def measure_conditions(self, command="sleep 0.06", **variables):
        completed = self.run_compare(command, command, pairs=1, **variables)
        conditions = self.read_summary()["conditions"]
        gpu_conditions = [
            [c for c in conditions[key] if "GPU" in c] for key in ("disturbed_by", "unknown")
        ]
        return gpu_conditions, completed.stdout

    def test_throttling_and_other_gpu_users_flag_experiment_without_dropping_runs(self):
        self.assertEqual(self.measure_conditions()[0], [[], []])
        conditions, output = self.measure_conditions(REASONS="32", OTHERS="1")
        self.assertEqual(conditions, [["GPU throttling", "other GPU users"], []])
        self.assertEqual(
            [observation["settle_seconds"] for observation in self.read_observations()], [0.3] * 2
        )
        self.assertRegex(output, "DISTURBED.*GPU at 1410")
        self.assertIsNone(self.read_summary()["current"]["census"])

    def test_unreadable_gpu_conditions_are_unknown(self):
        for variables, unknown in (
            ({"REASONS": "-1"}, "GPU throttling"),
            ({"OTHERS": "-1"}, "other GPU users"),
            ({"USED_BYTES": "9e9"}, "other GPU users"),
        ):
            conditions, output = self.measure_conditions(**variables)
            self.assertEqual(conditions, [[], [unknown]])
            self.assertNotIn("no disturbance seen", output)

    def test_only_cuda_visible_devices_are_marked_visible(self):
        for visible_devices, extra, visible in (
            ("2", {}, "001"),
            ("GPU-1-m,0", {}, "110"),
            ("MIG-part", {}, "010"),
            ("0,x,1", {}, "100"),
            ("7", {}, "000"),
            ("0", {"SMALL": "1,0"}, "111"),
            ("0", {"SMALL": "1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, "100"),
        ):
            completed = self.run_compare(
                "true",
                "true",
                "--json",
                pairs=1,
                GPUS="3",
                CUDA_VISIBLE_DEVICES=visible_devices,
                **extra,
            )
            devices = json.loads(completed.stdout)["protocol"]["machine"]["devices"]
            self.assertEqual(
                "".join(str(int(gpu["visible"])) for gpu in devices), visible, visible_devices
            )

    def test_energy_is_unknown_for_short_runs(self):
        self.simulate_clock()
        completed = self.run_compare("sleep 0.1", "sleep 0.1", "--judge", "energy", status=1)
        self.assertIn("GPU energy is unknown", completed.stderr)
        self.run_compare("sleep 1", "sleep 1", "--judge", "energy", pairs=1)
        self.assertGreater(self.read_summary()["comparisons"][0]["baseline"], 100)


class GpuProfile(ExperimentCase):
    def setUp(self):
        super().setUp()
        self.require_cupti_collector()

    def test_only_conditions_of_used_gpu_count(self):
        command = self.write_profiled_command("a", {"k": (1, 1)}, "sleep 0.06", gpus=["GPU-1-mock"])
        output = self.run_compare(
            command, command, pairs=1, GPUS="2", SMALL="0,1", OTHERS="1,0", MHZ="1,2"
        ).stdout
        self.assertRegex(output, r"(?s)Mock GPU mini.*GPU at 2 to 2")
        self.assertNotIn("other GPU users", output)

    def test_summary_lists_changed_kernels(self):
        kernels = {"same": (1, 1000), "gone": (1, 900), "fewer": (4, 50), "quicker": (1, 5000)}
        baseline = self.write_profiled_command(
            "b", kernels, copied_bytes={"peer": 8}, memsets={"count": 1}
        )
        current = self.write_profiled_command(
            "c", {"same": (1, 1001), "new": (1, 70), "fewer": (2, 49), "quicker": (1, 4850)}
        )
        for options, timed in ([], []), (["--judge", "kernel"], [("quicker", "time")]):
            completed = self.run_compare(baseline, current, *options, pairs=10)
            summary = self.read_summary()
            changes = [(c["kernel"], c["change"]) for c in summary["kernel_changes"]]
            self.assertEqual(
                changes, [("gone", "removed"), *timed, ("new", "added"), ("fewer", "launches")]
            )
            self.assertEqual(
                (summary["whole_seconds"] is None, "probed whole" in completed.stdout),
                (bool(timed),) * 2,
            )
        self.assertRegex(completed.stdout, "kernels and ranges +0 slower, 2 faster")
        verdicts = {c["metric"]: c["verdict"] for c in summary["comparisons"]}
        self.assertEqual(
            (verdicts["kernel:quicker"], verdicts["kernel:same"]), ("faster", "equivalent")
        )
        gpu_profile = summary["baseline"]["census"]
        self.assertEqual(
            (gpu_profile["other_launches"], gpu_profile["copied_bytes"], gpu_profile["memsets"]),
            (14, {"peer": 16}, {"count": 2}),
        )

    def test_unknown_kernel_counts_are_not_reported_as_zero(self):
        commands = (
            self.write_profiled_command("b", {"k": (1, 1)}),
            self.write_profiled_command("c", {}, unknown_because="why"),
        )
        self.assertIn("unknown: why", self.run_compare(*commands, pairs=1).stdout)
        self.assertIsNone(self.read_summary()["kernel_changes"])
        self.assertIn(
            "is unknown: why", self.run_compare(*commands, "--judge", "kernel", status=1).stderr
        )

    def test_device_memory_gate_does_not_profile_timed_runs(self):
        report_command = '{\\"counters\\": {\\"probed\\": ${PAIRBENCH_CENSUS:+1}0}}'
        report_command = f'echo "{report_command}" >$PAIRBENCH_MEASUREMENT'
        commands = [
            self.write_profiled_command(name, {}, report_command, peak_device_bytes=size)
            for name, size in (("b", 9), ("c", 12))
        ]
        self.run_compare(*commands, "--fail-if-worse", "device-memory=10", pairs=8, status=3)
        summary = self.read_summary()
        self.assertEqual(
            (summary["probed"], summary["current"]["counters"]["probed"]["most"]), (False, 0)
        )

    def test_gpu_profile_uses_warm_cache_under_retained_policy(self):
        self.write_profiled_command("tuning", {"k": (9, 1)})
        self.write_profiled_command("tuned", {"k": (2, 1)})
        marker = '"$TRITON_CACHE_DIR/tuned"'
        command = self.write_script(
            "app", f"[ -e {marker} ] && ./tuned || ./tuning; echo >>{marker}"
        )
        for policy, launches in ("cold", 18), ("retained", 4):
            self.run_compare(command, command, "--cache", policy)
            self.assertEqual(self.read_summary()["current"]["census"]["other_launches"], launches)
