"""A CuPy activation, as nine elementwise kernels (`unfused`) or as one (`fused`)."""

import json
import sys

import cupy


def gelu(x: cupy.ndarray) -> cupy.ndarray:
    return 0.5 * x * (1 + cupy.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


activate = {"unfused": gelu, "fused": cupy.fuse(gelu)}[sys.argv[1]]
inputs = cupy.linspace(-4, 4, 1 << 26, dtype=cupy.float32)
for _ in range(500):
    outputs = activate(inputs)
print(json.dumps({"sample": outputs[:: 1 << 22].tolist()}))
