"""Where a tensor's elements lie in memory, and new tensors that lie in the same way."""

import array
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, is_torch, needs_dlpack, to_numpy
from .tensors import Tensor, tensor

# Vector code picks its path by an address, modulo at most so many bytes.
ALIGNMENT = 256
LAYOUTS = ("transposed", "strided", "padded", "broadcast")


@dataclass(frozen=True)
class _Region:
    """Describes memory to NumPy. It may be on any device, so nothing may read it."""

    address: int
    itemsize: int
    shape: tuple[int, ...]
    element_strides: list[int] | None
    owner: object

    @property
    def __array_interface__(self) -> dict[str, Any]:
        strides = self.element_strides
        return {"version": 3, "data": (self.address, True), "shape": self.shape,
                "typestr": f"|V{self.itemsize}",
                "strides": tuple(step * self.itemsize for step in strides) if strides else None}


def memory_of(x: Any) -> Array:
    """An array with the address and the strides of `x`. Its values must not be read."""
    if is_torch(x):
        region = _Region(x.data_ptr(), x.element_size(), tuple(x.shape), list(x.stride()), x)
    elif needs_dlpack(x):
        capsule = x.__dlpack__()
        address, itemsize, shape, strides = _native.locate(capsule)
        region = _Region(address, itemsize, tuple(shape), strides, capsule)
    else:
        return to_numpy(x)[0] if isinstance(x, bytes) else np.asarray(x)
    return np.asarray(region) if region.address else np.empty(region.shape, f"V{region.itemsize}")


def addresses_in(memory: Array) -> Array:
    """The address of each element."""
    addresses = np.full(memory.shape, memory.ctypes.data, np.int64)
    for index, stride in zip(np.indices(memory.shape, sparse=True), memory.strides, strict=True):
        addresses += index * stride
    return addresses


def _element_strides(memory: Array) -> list[int]:
    """An axis with one element has no stride that matters, and so gets 0."""
    return [stride // memory.itemsize if size > 1 and memory.size else 0
            for size, stride in zip(memory.shape, memory.strides, strict=True)]


def _strided(values: Array, strides: list[int], address: int) -> Array:
    """A copy with these strides in bytes, aligned as `address` is. Gaps between floats are NaN."""
    reaches = [max(size - 1, 0) * step for size, step in zip(values.shape, strides, strict=True)]
    below = -sum(reach for reach in reaches if reach < 0)
    size = sum(abs(reach) for reach in reaches) + values.itemsize + ALIGNMENT
    buffer = np.full(size, 1 if values.dtype == bool else 0xFF, np.uint8)
    offset = below + (address - below - buffer.ctypes.data) % ALIGNMENT
    copy: Array = np.ndarray(values.shape, values.dtype, buffer, offset, strides)
    copy[...] = values
    return copy


def _numpy_like(x: Array, values: Array) -> Array:
    copy = _strided(values.astype(x.dtype), list(x.strides), x.ctypes.data).view(type(x))
    copy.flags.writeable = x.flags.writeable
    return copy


def _torch_like(x: Any, values: Array) -> Any:
    # A far offset is cut short, as all the memory before it would have to be allocated.
    offset = min(x.storage_offset(), ALIGNMENT + x.storage_offset() % ALIGNMENT)
    reach = sum(max(size - 1, 0) * step for size, step in zip(x.shape, x.stride(), strict=True))
    flat = np.full(offset + reach + 1, np.nan if x.is_floating_point() else 1, values.dtype)
    # PyTorch refuses to write elements that share memory, so NumPy lays them out.
    strides = [step * flat.itemsize for step in x.stride()]
    np.lib.stride_tricks.as_strided(flat[offset:], values.shape, strides)[...] = values
    storage = x.new_tensor(flat)
    if not x.is_leaf:
        storage = storage.requires_grad_().clone()
    return storage.as_strided(x.shape, x.stride(), offset).requires_grad_(x.requires_grad)


def _standard_like(x: Any, values: Array) -> Any:
    """By the array API standard, or by NumPy's `like`. Neither can ask for strides."""
    memory, values = memory_of(x), values.astype(to_numpy(x)[0].dtype)
    strides = _element_strides(memory)
    source = _strided(values, [step // memory.itemsize * values.itemsize
                               for step in memory.strides], memory.ctypes.data)
    if hasattr(x, "__array_namespace__"):
        library = x.__array_namespace__()
        place = {"device": x.device} if hasattr(x, "device") else {}
        # A library that copies into row-major order still keeps a transposed layout in this way.
        order = np.argsort(-np.abs(memory.strides), kind="stable")
        copy = library.asarray(source.transpose(order), dtype=x.dtype, **place)
        if (order != np.arange(values.ndim)).any():
            copy = library.permute_dims(copy, tuple(np.argsort(order).tolist()))
    else:
        copy = np.asarray(source, x.dtype, like=x)
    if _element_strides(memory_of(copy)) != strides:
        raise _native.Unsupported(
            f"a {type(x).__name__} with the strides {strides} cannot be made through its library's "
            "standard interface. Pass convert=, a function that makes one from a NumPy array")
    return copy


def with_layout(x: Array, layout: str) -> Array:
    """The same values, laid out in memory as `fuzz_op` does under that name.

    transposed: The first axis varies fastest.
    strided: Each element is followed by a gap.
    padded: Each row is followed by a gap, and none starts on a multiple of 16 bytes.
    broadcast: Each axis along which the values repeat has a stride of 0.
    """
    if layout not in LAYOUTS:
        raise _native.InvalidArgument(f"a layout is one of {', '.join(LAYOUTS)}, not {layout!r}")
    if layout == "broadcast":
        least = x
        for axis in range(x.ndim):
            first = least[(slice(None),) * axis + (slice(1),)]
            least = first if np.broadcast_to(first, least.shape).tobytes() == least.tobytes() else least
        return x if least.shape == x.shape else np.broadcast_to(least.copy(), x.shape)
    strides, step = [0] * x.ndim, x.itemsize * (2 if layout == "strided" else 1)
    for axis in range(x.ndim) if layout == "transposed" else reversed(range(x.ndim)):
        strides[axis], step = step, step * max(x.shape[axis], 1)
        if layout == "padded" and axis == x.ndim - 1:
            step += 16 - step % 16
    return _strided(x, strides, x.itemsize if layout == "padded" else 0)


def like(x: Any, values: Array) -> Any:
    """A new tensor with the framework, dtype, device and strides of `x`, and its own memory.

    It holds `values` as far as it can: a narrow type rounds them, and a stride of 0 repeats them.
    """
    if isinstance(x, np.ndarray):
        return _numpy_like(x, values)
    if is_torch(x):
        return _torch_like(x, values)
    if isinstance(x, Tensor):
        return tensor(values, x.engine)
    if isinstance(x, int | float | list | tuple | np.generic):
        return type(x)(values.tolist())
    if isinstance(x, array.array):
        return array.array(x.typecode, values.tolist())
    if isinstance(x, bytes | bytearray | memoryview):
        return type(x)(_numpy_like(to_numpy(x)[0], values).data)
    if hasattr(x, "__array_namespace__") or hasattr(x, "__array_function__"):
        return _standard_like(x, values)
    raise _native.Unsupported(
        f"a {type(x).__name__} has no standard way to make another of its kind. Pass convert=, a "
        "function that makes one from a NumPy array")
