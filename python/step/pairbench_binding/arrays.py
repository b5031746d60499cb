"""Locates the memory of NumPy, JAX, DLPack and CUDA arrays, and of buffers."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any, NamedTuple

from .errors import UsageError

# The element types of the step library, excluding those of digests and packed scalars.
ELEMENT_TYPES = {
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float4_e2m1fn", "float4_e2m1fn_x2"),
}
TYPESTR_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
# By the format characters of the struct module. Any other character is read as unsigned.
BUFFER_KINDS = {**dict.fromkeys("efd", "float"), **dict.fromkeys("bhilqn", "int")}
# Both tables are indexed by DLDataTypeCode. A kind needs a bit count appended to form a type.
DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
DLPACK_TYPES = {
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
    17: "float4_e2m1fn_x2",
}
# kDLCPU, kDLCUDA, kDLCUDAHost and kDLCUDAManaged.
DLPACK_DEVICES = (1, 2, 3, 13)
# The byte offset of the DLTensor in a DLManagedTensorVersioned.
DLPACK_VERSIONED_OFFSET = 32


class Array(NamedTuple):
    """The location and layout of an array's elements."""

    type: str  # one of ELEMENT_TYPES
    address: int  # of the first element, in host or device memory
    shape: Sequence[int]
    strides: Sequence[int] | None  # in bytes; None for C order
    owner: Any  # keeps the memory alive
    is_copy: bool = False  # writing to the memory would not change the original
    annotation: str | None = None  # reported but not compared, such as "requires_grad"


class DLTensor(ctypes.Structure):
    """Mirrors DLTensor of dlpack.h, with its nested structs flattened."""

    _fields_ = [
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


get_handle_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
get_handle_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def read_array_interface(owner: Any, interface: Mapping[str, Any]) -> Array:
    """Reads the NumPy or CUDA array `interface` of `owner`. Unknown types are read as bytes."""
    shape, strides = tuple(interface["shape"]), interface.get("strides")
    address, typestr = interface["data"][0], interface["typestr"]
    dtype = getattr(owner, "dtype", None)
    element_size = getattr(dtype, "itemsize", None) or int(typestr[2:].partition("[")[0])
    # Only the dtype names the types that NumPy gets from ml_dtypes.
    element_type = getattr(dtype, "name", None)
    if element_type not in ELEMENT_TYPES:
        element_type = (
            "bool" if typestr[1] == "b" else f"{TYPESTR_KINDS.get(typestr[1])}{8 * element_size}"
        )
    if element_type in ELEMENT_TYPES:
        return Array(element_type, address, shape, strides, owner)
    return Array("uint8", address, (*shape, element_size), strides and (*strides, 1), owner)


def read_numpy(array: Any) -> Array:
    """Reads a numeric or datetime `array`. Long doubles and non-native byte orders are copied."""
    dtype = array.dtype
    if dtype.char in "gG":
        # The padding bytes of a long double are arbitrary.
        dtype = sys.modules["numpy"].dtype("d" if dtype.char == "g" else "D")
    if not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    if dtype is not array.dtype:
        return read_numpy(array.astype(dtype))._replace(is_copy=True)
    return read_array_interface(array, array.__array_interface__)


def read_jax(array: Any) -> Array:
    """Waits for `array` and reads it in place, or from a host copy if it is not strided."""
    jax = sys.modules["jax"]
    if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        return read_jax(jax.random.key_data(array))._replace(is_copy=True)
    array.block_until_ready()
    # JAX 0.6 renamed Array.layout to Array.format, and its device_local_layout to layout.
    layout = array.format.layout if hasattr(array, "format") else array.layout.device_local_layout
    # XLA packs sub-byte types, whereas a NumPy copy stores one element in each byte.
    has_whole_bytes = array.dtype.name in ELEMENT_TYPES and "float4" not in array.dtype.name
    is_strided = layout and not getattr(layout, "tiling", None)
    if len(array.devices()) > 1 or not has_whole_bytes or not is_strided:
        return read_numpy(jax.device_get(array))._replace(is_copy=True)
    strides, stride = [0] * array.ndim, array.dtype.itemsize
    for axis in reversed(layout.major_to_minor):
        strides[axis] = stride
        stride *= array.shape[axis]
    return Array(array.dtype.name, array.unsafe_buffer_pointer(), array.shape, strides, array)


def read_dlpack(name: str, value: Any) -> Array:
    """Reads `value` through DLPack. Raises UsageError, citing `name`, for an unsupported type or
    device.

    The PyCapsule is never consumed, so its destructor releases the tensor.
    """
    try:
        handle = value.__dlpack__(max_version=(1, 0))
    except TypeError:  # Producers older than DLPack 1.0 do not accept max_version.
        handle = value.__dlpack__()
    handle_name = get_handle_name(handle)
    offset = DLPACK_VERSIONED_OFFSET if handle_name == b"dltensor_versioned" else 0
    tensor = DLTensor.from_address(get_handle_pointer(handle, handle_name) + offset)

    element_type = DLPACK_TYPES.get(tensor.code, f"{DLPACK_KINDS.get(tensor.code)}{tensor.bits}")
    has_expected_lanes = tensor.lanes == (2 if element_type.endswith("_x2") else 1)
    if element_type not in ELEMENT_TYPES or not has_expected_lanes:
        raise UsageError(
            f"has {name} of the DLPack type {tensor.code} with {tensor.lanes} lanes of "
            f"{tensor.bits} bits, which cannot be compared; convert it to another type"
        )
    if tensor.device_type not in DLPACK_DEVICES:
        raise UsageError(
            f"has {name} on the DLPack device type {tensor.device_type}; "
            "only host and CUDA memory can be compared"
        )
    element_size = tensor.bits * tensor.lanes // 8
    shape = tensor.shape[: tensor.rank] if tensor.rank else []
    strides = (
        [element_size * stride for stride in tensor.strides[: tensor.rank]]
        if tensor.strides
        else None
    )
    return Array(element_type, (tensor.data or 0) + tensor.byte_offset, shape, strides, handle)


def read_buffer(value: Any) -> Array:
    """Reads a numeric buffer. The view is released, so that a step can still resize `value`."""
    with memoryview(value) as view:
        kind = BUFFER_KINDS.get(view.format[-1], "uint")
        element_type, shape = f"{kind}{8 * view.itemsize}", view.shape or ()
        if len(view.format.lstrip("@=<")) > 1 or element_type not in ELEMENT_TYPES:
            element_type, shape = "uint8", (view.nbytes,)
        is_copy = view.readonly or not view.c_contiguous or not view.nbytes
        memory = ctypes.create_string_buffer(view.tobytes()) if is_copy else None
        address = ctypes.addressof(ctypes.c_char.from_buffer(view) if memory is None else memory)
    return Array(element_type, address, shape, None, (value, memory), is_copy)


def read_interchange_array(name: str, value: Any) -> Array | None:
    """Reads `value` through the CUDA array interface or DLPack. Returns None if it has neither."""
    for attribute in "__cuda_array_interface__", "__dlpack__":
        # hasattr(value, ...) would be misled by a __getattr__ that accepts every name.
        if hasattr(type(value), attribute) or attribute in getattr(value, "__dict__", ()):
            if attribute == "__dlpack__":
                return read_dlpack(name, value)
            # An array class that supports several devices has this property only on a GPU.
            interface = getattr(value, attribute, None)
            if interface:
                return read_array_interface(value, interface)
    return None
