"""Functions on PyTorch, JAX, pandas and SciPy values, for tests/cli/test_step_frameworks.py."""

import dataclasses
import os

import numpy as np

CASE = os.environ["CASE"]
IS_WRONG = "WRONG" in os.environ


def make_training_inputs():
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8))
    model.step_count = 0
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, foreach="FOREACH" in os.environ)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
    return model, optimizer, scheduler, torch.randn(16, 8)


def train(model, optimizer, scheduler, x, calls=[]):  # noqa: B006
    assert model.step_count == 0 and optimizer.param_groups[0]["lr"] == 0.01
    assert all(parameter.grad is None for parameter in model.parameters())
    # Only the first call allocates the optimizer's state, and every call finds it at step zero.
    assert bool(optimizer.state) == bool(calls)
    assert all(state["step"] == 0 == state["exp_avg"].sum() for state in optimizer.state.values())
    calls.append(None)
    model.step_count += 2 if IS_WRONG else 1
    loss = model[0](x).square().mean() + model[1](x).exp().mean()
    loss.backward()
    optimizer.step()
    scheduler.step()
    return loss.item()


def make_graph_inputs():
    import torch

    weights = torch.randn(8, requires_grad=True)
    return (weights.exp().sum(),)


def run_backward(loss):
    (loss * (2 if IS_WRONG else 1)).backward()


def make_tensor_inputs():
    import torch

    return (torch.randn(32, 32),)


def return_tensor_kinds(x):
    import torch

    source = -x if IS_WRONG else x
    scales = torch.randint(100, 140, (32,), dtype=torch.uint8, generator=torch.Generator())
    return {
        "sparse": source.relu().to_sparse(),
        "csr": source.relu().to_sparse_csr(),
        "nested": torch.nested.nested_tensor([source[:3], source[3:]], layout=torch.jagged),
        "conjugate": torch.complex(x, source).conj(),
        "mxfp8": source.to(torch.float8_e4m3fn),
        "scales": (scales + IS_WRONG).view(torch.float8_e8m0fnu),
        "nvfp4": (source * 40 + 128).to(torch.uint8).view(torch.float4_e2m1fn_x2),
    }


def make_language_model_inputs():
    import torch
    import transformers

    config = transformers.GPT2Config(n_layer=2, n_embd=16, n_head=2, vocab_size=64)
    return transformers.GPT2LMHeadModel(config).eval(), torch.randint(64, (1, 8))


def run_language_model(model, tokens):
    output = model(tokens, use_cache=True)
    if IS_WRONG:
        output.past_key_values.layers[1].keys *= 2
    return output


@dataclasses.dataclass
class Parameters:
    weights: object


def make_jax_inputs():
    import jax

    global double_and_donate
    if "double_and_donate" not in globals():
        double_and_donate = jax.jit(lambda x: x * 2, donate_argnums=0)
    return Parameters(jax.numpy.asarray(np.random.rand(8, 8))), {"count": jax.numpy.zeros(())}


def update_with_jax(parameters, state):
    assert state["count"] == 0
    state["count"] += 1
    doubled = double_and_donate(parameters.weights)
    return Parameters(doubled.T if IS_WRONG else doubled)


def make_table_inputs():
    import pandas
    import scipy.sparse

    frame = pandas.DataFrame({"a": np.random.rand(9), "name": list("abcabcabc")})
    return frame, scipy.sparse.csr_array(np.tril(np.random.rand(9, 9)))


def update_tables(frame, matrix):
    assert list(frame) == ["a", "name"] and matrix.max() < 1
    frame["b"] = frame["a"] * 2
    matrix.data += 2 if IS_WRONG else 1
    return frame.groupby("name").sum(), matrix.tocoo() if "FOREACH" in os.environ else matrix


MAKE_INPUTS, step = {
    "training": (make_training_inputs, train),
    "graph": (make_graph_inputs, run_backward),
    "kinds": (make_tensor_inputs, return_tensor_kinds),
    "language_model": (make_language_model_inputs, run_language_model),
    "jax": (make_jax_inputs, update_with_jax),
    "tables": (make_table_inputs, update_tables),
}[CASE]


def inputs(seed):
    if MAKE_INPUTS not in (make_jax_inputs, make_table_inputs):
        import torch

        torch.manual_seed(seed)
    return MAKE_INPUTS()
