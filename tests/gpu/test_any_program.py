"""Uninstrumented programs: the worked examples, and each framework's cache."""

import json
import shutil
import subprocess

from support import RELEASE, ROOT, CommandCase, load_json

FRAMEWORKS = {
    "cupy": "import cupy; print((cupy.arange(9) * 2).sum())",
    "triton": """
import torch, triton, triton.language as tl
@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 32), 1.0)
fill[(1,)](torch.empty(32, device="cuda"))
""",
    "inductor": "import torch; torch.compile(lambda x: x.sin() + 1)(torch.ones(9, device='cuda'))",
    "jax": "import jax; jax.jit(lambda x: x * 2 + 1)(jax.numpy.ones(9)).block_until_ready()",
    "numba": """
import numba
@numba.njit(cache=True)
def double(x):
    return 2 * x
double(1)
""",
    "warp": """
import warp
@warp.kernel
def fill(out: warp.array(dtype=float)):
    out[warp.tid()] = 1.0
warp.launch(fill, 8, [warp.zeros(8)])
""",
}


class GpuCase(CommandCase):
    program = RELEASE / "pairbench"

    def require_module(self, module):
        check = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{module}'))"
        if subprocess.run(["python3", "-c", check], check=False).returncode:
            self.skipTest(f"python3 has no {module}")

    def run_compare(self, *arguments, **options):
        completed = self.run_pairbench("compare", *arguments, "--json", **options)
        return json.loads(completed.stdout)["summary"]


class Examples(GpuCase):
    def test_cuda_project_is_compared_at_two_revisions(self):
        shutil.copytree(ROOT / "examples/heat", self.directory, dirs_exist_ok=True)
        self.commit_all()
        self.run_command("git", "apply", "swap.patch")
        options = ["--build", "make", "--baseline-commit", "HEAD", "--stdout", "bytes"]
        summary = self.run_compare("./heat", *options, "--pairs", 1)
        changes = {change["kernel"]: change["change"] for change in summary["kernel_changes"]}
        self.assertEqual(changes["copy(float const*, float*)"], "removed")
        for arm, launches, kernels in ("baseline", 4001, 3), ("current", 2001, 2):
            gpu_profile = summary[arm]["census"]
            self.assertEqual(
                (gpu_profile["other_launches"], gpu_profile["distinct_kernels"]),
                (launches, kernels),
            )
            copied = {kind: size for kind, size in gpu_profile["copied_bytes"].items() if size}
            self.assertEqual(copied, {"to_host": 16384})
            self.assertEqual(summary[arm]["compiled_programs"]["total"], 1)
        self.assertGreater(summary["conditions"]["least_sm_mhz"], 0)

    def test_three_kernels_agree_on_tensors_in_sweep(self):
        shutil.copytree(ROOT / "examples/smooth", self.directory, dirs_exist_ok=True)
        commands = [f"./smooth {mode} {{n}}" for mode in ("global", "shared", "sliding")]
        options = ["--build", "nvcc -arch=native smooth.cu -o smooth", "--tensors", "smoothed.npy"]
        summary = self.run_compare(*commands, *options, "--sweep", "n=999,70000", "--pairs", 1)
        self.assertEqual((summary["results"], len(summary["comparisons"])), ("agree", 4))
        self.run_command("nvcc", "-arch=native", "smooth.cu", "-o", "smooth")
        for mode in "global", "shared", "sliding":
            self.run_compute_sanitizer("memcheck", "./smooth", mode, 999)

    def test_fused_cupy_script_has_fewer_launches(self):
        self.require_module("cupy")
        commands = [f"python3 examples/gelu.py {form}" for form in ("unfused", "fused")]
        summary = self.run_compare(
            *commands, "--stdout", "json", "--absolute", 1e-6, "--pairs", 1, cwd=ROOT
        )
        launches = [summary[arm]["census"]["other_launches"] for arm in ("baseline", "current")]
        self.assertEqual(launches[0] - launches[1], 8 * 500)


class CacheLayers(GpuCase):
    def check_layer(self, layer, module):
        self.require_module(module)
        self.write_file("script.py", FRAMEWORKS[layer])
        commands = {"baseline": "true", "current": "python3 script.py"}
        variants = {arm: {"command": text, "gpu": False} for arm, text in commands.items()}
        self.write_file("m.json", json.dumps({"name": layer, "variants": variants}))
        self.run_pairbench(
            "bench",
            "m.json",
            "--cache",
            "retained",
            "--pairs",
            2,
            "--out",
            "out",
            HOME=str(self.directory / "home"),
        )
        first, second = (
            load_json(self.directory / f"out/data/workers/0000{i}/observation.json")["cache_after"]
            for i in (1, 2)
        )
        programs = [{name for name in files if "/program-" in name} for files in (first, second)]
        self.assertTrue(programs[0] and any(name.startswith(layer + "/") for name in first), first)
        self.assertEqual(programs[0], programs[1])
        unexpected_files = [
            p
            for f in ("home", "cache", "__pycache__")
            for p in self.directory.glob(f"{f}/**/*")
            if p.is_file()
        ]
        self.assertEqual(unexpected_files, [])

    def test_cupy_cache_is_redirected(self):
        self.check_layer("cupy", "cupy")

    def test_triton_cache_is_redirected(self):
        self.check_layer("triton", "triton")

    def test_inductor_cache_is_redirected(self):
        self.check_layer("inductor", "torch")

    def test_jax_cache_is_redirected(self):
        self.check_layer("jax", "jax")

    def test_numba_cache_is_redirected(self):
        self.check_layer("numba", "numba")

    def test_warp_cache_is_redirected(self):
        self.check_layer("warp", "warp")
