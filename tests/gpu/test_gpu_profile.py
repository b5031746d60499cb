"""What the CUPTI collector and NVML record for uninstrumented programs."""

import json

from gpu.test_any_program import GpuCase

PROGRAM = r"""
#include <cstdio>
#include <cstring>
#include <nvtx3/nvToolsExt.h>
__global__ void fill(char *data) { data[threadIdx.x] = 1; }
__global__ void other(char *data) { data[threadIdx.x] = 2; }
int main(int, char **argv) {
    char *data, *more;
    cudaMalloc(&data, 1 << 20);
    cudaMemset(data, 0, 1 << 20);
    if (!strcmp(argv[1], "malloc"))
        cudaMalloc(&more, 4ULL << 30), cudaFree(more);
    if (!strcmp(argv[1], "async"))
        cudaMallocAsync(&more, 4ULL << 30, 0), cudaFreeAsync(more, 0);
    nvtxRangePushA("filling");
    fill<<<1, 32>>>(data);
    fill<<<1, 32>>>(data);
    nvtxRangePop();
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    other<<<1, 32, 0, stream>>>(data);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    for (int i = 0; i < 3; i++)
        cudaGraphLaunch(ready, stream);
    cudaDeviceSynchronize();
    return !strcmp(argv[1], "reset") ? cudaDeviceReset() : cudaGetLastError();
}"""

PROFILED = """
import torch
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    torch.ones(9, device="cuda").sum().item()
assert any(event.device_time_total for event in profile.key_averages())
"""

TUNED = """
import torch, triton, triton.language as tl
@triton.autotune([triton.Config({}, num_warps=n) for n in (1, 2)], key=[], cache_results=True)
@triton.jit
def fill(out):
    tl.store(out + tl.arange(0, 32), 1.0)
fill[(1,)](torch.empty(32, device="cuda"))
"""


class Cuda(GpuCase):
    def setUp(self):
        super().setUp()
        self.write_file("app.cu", PROGRAM)
        self.run_command("nvcc", "-arch=native", "app.cu", "-o", "app")

    def test_profile_records_kernels_graphs_ranges_memsets_and_gpu(self):
        options = "--judge", "kernel", "--pairs", 1, "--json"
        document = json.loads(
            self.run_pairbench("compare", "./app x", "./app reset", *options).stdout
        )
        metrics = {c["metric"] for c in document["summary"]["comparisons"]}
        self.assertEqual(
            metrics, {"kernel", "kernel:fill(char*)", "kernel:other(char*)", "range:filling"}
        )
        for arm in "baseline", "current":
            gpu_profile = document["summary"][arm]["census"]
            self.assertEqual(
                (gpu_profile["other_launches"], gpu_profile["memsets"]),
                (5, {"count": 1, "bytes": 1 << 20}),
            )
            self.assertIn(
                *gpu_profile["gpus"],
                [gpu["uuid"] for gpu in document["protocol"]["machine"]["devices"]],
            )

    def test_device_memory_includes_synchronous_and_asynchronous_allocations(self):
        summary = self.run_compare(
            "./app x", "./app malloc", "./app async", "--judge", "device-memory", "--pairs", 1
        )
        for comparison in summary["comparisons"]:
            self.assertAlmostEqual(
                comparison["current"] - comparison["baseline"], 4 << 30, delta=64 << 20
            )


class Frameworks(GpuCase):
    def test_program_that_profiles_itself_has_unknown_counts(self):
        self.require_module("torch")
        self.write_file("app.py", PROFILED)
        output = self.run_pairbench("compare", "true", "python3 app.py", "--pairs", 1).stdout
        self.assertRegex(output, "kernels of current +unknown: ")

    def test_autotuning_is_not_counted_under_retained_policy(self):
        self.require_module("triton")
        self.write_file("app.py", TUNED)
        summary = self.run_compare("true", "python3 app.py", "--cache", "retained", "--pairs", 1)
        self.assertEqual(summary["current"]["census"]["other_launches"], 1)
