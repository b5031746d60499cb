"""Reads and restores PyTorch's tensors, modules and optimizers. Callers have imported torch."""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any

from .arrays import ELEMENT_TYPES, Array
from .objects import format_member_names, get_class
from .undo import UndoLog

MODULE_TABLES = ("_parameters", "_buffers", "_modules")
# By layout, the methods that return a sparse tensor's parts.
SPARSE_PARTS = {
    "torch.sparse_coo": ("_indices", "_values"),
    "torch.sparse_csr": ("crow_indices", "col_indices", "values"),
    "torch.sparse_bsr": ("crow_indices", "col_indices", "values"),
    "torch.sparse_csc": ("ccol_indices", "row_indices", "values"),
    "torch.sparse_bsc": ("ccol_indices", "row_indices", "values"),
}


def split_tensor(tensor: Any, is_result: bool) -> tuple[str, dict[str, Any]] | None:
    """Returns the kind and the parts of `tensor`, or None if it is one strided block of memory.

    If `is_result` is set, a sparse COO tensor is coalesced first.
    """
    torch = sys.modules["torch"]
    if hasattr(type(tensor), "__tensor_flatten__"):
        names, _context = tensor.__tensor_flatten__()
        parts = {name: getattr(tensor, name) for name in names}
        if not tensor.is_nested:
            parts["shape"] = tuple(tensor.shape)
        return type(tensor).__name__, parts
    if tensor.is_nested:
        return "nested tensor", {"tensors": tensor.unbind()}
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return "tensor without data", {}
    if tensor.is_quantized:
        return "quantized tensor", {"values": tensor.dequantize()}
    if tensor.is_mkldnn:
        return "mkldnn tensor", {"values": tensor.to_dense()}
    if tensor.layout != torch.strided:
        source = tensor.coalesce() if is_result and tensor.is_sparse else tensor
        methods = SPARSE_PARTS[str(tensor.layout)]
        parts = {method.lstrip("_"): getattr(source.detach(), method)() for method in methods}
        return str(tensor.layout), {"shape": tuple(tensor.shape), **parts}
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        # A wrapper subclass has no storage of its own.
        inner = {name: part for name, part in vars(tensor).items() if torch.is_tensor(part)}
        if inner:
            return type(tensor).__name__, inner
    return None


def read_tensor(tensor: Any) -> Array:
    """Locates a strided `tensor`. It is copied if it is a lazy view or on another device type."""
    torch = sys.modules["torch"]
    source = tensor
    if tensor.is_conj() or tensor.is_neg():
        source = tensor.detach().resolve_conj().resolve_neg()
    if not source.is_cuda and source.device.type != "cpu":
        source = source.cpu()
    if source.dtype == torch.complex32:
        source = torch.view_as_real(source.detach())
    element_type, element_size = str(source.dtype)[len("torch.") :], source.element_size()
    shape, strides = tuple(source.shape), [stride * element_size for stride in source.stride()]
    if element_type not in ELEMENT_TYPES:
        element_type, shape, strides = "uint8", (*shape, element_size), [*strides, 1]
    address = source.data_ptr()
    is_copy = source is not tensor and address != tensor.data_ptr()
    annotation = "requires_grad" if tensor.requires_grad else None
    return Array(element_type, address, shape, strides, source, is_copy, annotation)


def read_tensor_state(tensor: Any) -> dict[str, Any]:
    """Returns the gradient and attributes of `tensor`, except those that torch.compile adds."""
    members = {
        name: value
        for name, value in vars(tensor).items()
        if not name.startswith(("_dynamo", "__"))
    }
    if (tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None:
        members["grad"] = tensor.grad
    return members


def save_tensor(tensor: Any, undo: UndoLog) -> None:
    """Saves the storage reference, requires_grad and gradient of `tensor` in `undo`."""
    has_grad = tensor.is_leaf or tensor.retains_grad
    grad, requires_grad = tensor.grad if has_grad else None, tensor.requires_grad
    data = None if split_tensor(tensor, False) else tensor.data

    def restore() -> None:
        if data is not None and not (tensor.is_set_to(data) and tensor.dtype == data.dtype):
            tensor.data = data
        if tensor.is_leaf and tensor.requires_grad != requires_grad:
            tensor.requires_grad_(requires_grad)
        if has_grad and (tensor.is_leaf or tensor.retains_grad) and tensor.grad is not grad:
            tensor.grad = grad

    undo.add_action(restore)


@functools.cache
def list_saved_attributes(node_class: type) -> list[str]:
    return [name for name in dir(node_class) if name.startswith(("_saved_", "saved_tensors"))]


def read_autograd_graph(tensor: Any) -> tuple[list[Any], bool]:
    """Returns the leaves of a tensor's autograd graph, and whether backward() can still use it."""
    leaves, is_usable = [], True
    visited, pending = set(), [tensor.grad_fn]
    while pending:
        node = pending.pop()
        if node is None or node in visited:
            continue
        visited.add(node)
        if hasattr(node, "variable"):
            leaves.append(node.variable)
        pending.extend(parent for parent, _index in node.next_functions)
        try:
            for name in list_saved_attributes(get_class(node)):
                getattr(node, name)
        except RuntimeError:  # The saved tensor was freed or overwritten.
            is_usable = False
    return leaves, is_usable


def read_module(module: Any, undo: UndoLog | None) -> dict[str, Any]:
    """Returns the members of `module`, named as in state_dict(), and saves them in `undo`."""
    if isinstance(module, sys.modules["torch"].jit.ScriptModule):
        return {**dict(module.named_parameters()), **dict(module.named_buffers())}
    attributes = vars(module)
    members = {}
    for table in MODULE_TABLES:
        members.update(attributes[table])
        if undo:
            undo.save_dict(attributes[table])
    if undo:
        undo.save_dict(attributes)
    for name, value in attributes.items():
        # Every module has about a dozen empty hook dictionaries.
        is_empty_table = name[0] == "_" and isinstance(value, (dict, set)) and not value
        if name not in MODULE_TABLES and not is_empty_table:
            members[name] = value
    return members


def list_parameters(optimizer: Any) -> list[Any]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def read_optimizer(optimizer: Any, undo: UndoLog | None) -> dict[str, Any]:
    """Returns the state of `optimizer`, by parameter index as in state_dict(), and saves it in
    `undo`.
    """
    if undo:
        undo.save_dict(vars(optimizer))
        undo.save_dict(optimizer.state)
        undo.save_collection(optimizer.param_groups)
        for group in optimizer.param_groups:
            undo.save_dict(group)
    members = {
        str(index): optimizer.state[parameter]
        for index, parameter in enumerate(list_parameters(optimizer))
        if optimizer.state.get(parameter)
    }
    for index, group in enumerate(optimizer.param_groups):
        settings = {name: value for name, value in group.items() if name != "params"}
        for name, value in format_member_names(settings).items():
            members[f"param_groups.{index}.{name}"] = value
    # PyTorch's own private attributes are hooks and flags for its warnings.
    is_builtin = type(optimizer).__module__.startswith("torch.")
    for name, value in vars(optimizer).items():
        if name not in ("state", "param_groups") and not (is_builtin and name[0] == "_"):
            members[name] = value
    return members


def allocate_optimizer_state(optimizer: Any) -> None:
    """Gives an unused `optimizer` the state that its first step would allocate, at step zero.

    It steps on copies of the parameters with zero gradients, so the moments stay zero. An optimizer
    whose step fails under those conditions, such as L-BFGS, is left without state.
    """
    torch = sys.modules["torch"]
    parameters = [parameter for parameter in list_parameters(optimizer) if parameter.requires_grad]
    if optimizer.state or not parameters:
        return
    undo = UndoLog()
    read_optimizer(optimizer, undo)
    for parameter in parameters:
        save_tensor(parameter, undo)
    state = {}
    try:
        for parameter in parameters:
            parameter.data = parameter.data.clone()
            parameter.grad = torch.zeros_like(parameter)
        for group in optimizer.param_groups:
            if "weight_decay" in group:
                group["weight_decay"] = 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            optimizer.step()
        state = dict(optimizer.state)
    except (RuntimeError, TypeError, AssertionError):
        pass
    finally:
        undo.apply(None)
    for entry in state.values():
        if "step" in entry:
            entry["step"] = entry["step"] * 0
    optimizer.state.update(state)
