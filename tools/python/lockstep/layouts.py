"""Where a tensor's elements lie in memory, and new tensors that lie in the same way."""

import array
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, exportable, is_torch, needs_dlpack, to_numpy
from .tensors import Tensor, tensor

# Vector code picks its path by an address, modulo at most so many bytes.
ALIGNMENT = 256
# So many poisoned bytes lie before and after a tensor.
MARGIN = 4096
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


def has_strides(x: object) -> bool:
    """Whether lockstep can give a tensor of its kind any layout."""
    return is_torch(x) or isinstance(x, np.ndarray)


def memory_of(x: Any) -> Array:
    """An array with the address and the strides of `x`. Its values must not be read."""
    if is_torch(x):
        region = _Region(x.data_ptr(), x.element_size(), tuple(x.shape), list(x.stride()), x)
    elif needs_dlpack(x):
        capsule = exportable(x).__dlpack__()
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
    below = MARGIN - sum(reach for reach in reaches if reach < 0)
    size = sum(abs(reach) for reach in reaches) + values.itemsize + ALIGNMENT + 2 * MARGIN
    buffer = np.full(size, 1 if values.dtype == bool else 0xFF, np.uint8)
    offset = below + (address - below - buffer.ctypes.data) % ALIGNMENT
    copy: Array = np.ndarray(values.shape, values.dtype, buffer, offset, strides)
    copy[...] = values
    return copy


def bytes_around(x: Any) -> bytes:
    """The memory that `like` took for a tensor, with zeros for the tensor's own elements."""
    if is_torch(x):
        whole = x.detach().new_empty(0, dtype=sys.modules["torch"].uint8).set_(x.untyped_storage())
        buffer, start = whole.cpu().numpy().copy(), x.storage_offset() * x.element_size()
    elif isinstance(x, np.ndarray):
        base = x
        while isinstance(base.base, np.ndarray):
            base = base.base
        if base.dtype != np.uint8 or base.ndim != 1:
            return b""
        buffer, start = base.copy(), x.ctypes.data - base.ctypes.data
    else:
        return b""
    own = memory_of(x)
    if own.size:
        np.ndarray(own.shape, f"u{own.itemsize}", buffer, start, own.strides)[...] = 0
    return bytes(buffer)


def _placement(values: Array, layout: str, itemsize: int) -> tuple[list[int], int]:
    """The strides and the offset, in elements, that a layout gives such values."""
    strides, step = [0] * values.ndim, 2 if layout == "strided" else 1
    for axis in range(values.ndim) if layout == "transposed" else reversed(range(values.ndim)):
        first = values[(slice(None),) * axis + (slice(1),)]
        if layout == "broadcast" and values.shape[axis] > 1 and (
                np.broadcast_to(first, values.shape).tobytes() == values.tobytes()):
            continue
        strides[axis], step = step, step * max(values.shape[axis], 1)
        if layout == "padded" and axis == values.ndim - 1:
            step += (16 - step * itemsize % 16) // itemsize
    return strides, int(layout == "padded")


def _numpy_like(x: Array, values: Array, layout: str = "given") -> Array:
    strides, address = list(x.strides), x.ctypes.data
    if layout != "given":
        steps, offset = _placement(values, layout, x.itemsize)
        strides, address = [step * x.itemsize for step in steps], offset * x.itemsize
    copy = _strided(values.astype(x.dtype), strides, address).view(type(x))
    copy.flags.writeable = x.flags.writeable and (layout == "given" or 0 not in strides)
    return copy


def _torch_like(x: Any, values: Array, layout: str, may_shift: bool) -> Any:
    # A far offset is cut short, as all the memory before it would have to be allocated.
    steps, offset = list(x.stride()), min(x.storage_offset(),
                                          ALIGNMENT + x.storage_offset() % ALIGNMENT)
    if layout != "given":
        steps, offset = _placement(values, layout, x.element_size())
    margin = MARGIN // x.element_size()
    offset += margin * may_shift
    reach = sum(max(size - 1, 0) * step for size, step in zip(values.shape, steps, strict=True))
    flat = np.full(offset + reach + 1 + margin, np.nan if x.is_floating_point() else 127,
                   values.dtype)
    # PyTorch refuses to write elements that share memory, so NumPy lays them out.
    strides = [step * flat.itemsize for step in steps]
    np.lib.stride_tricks.as_strided(flat[offset:], values.shape, strides)[...] = values
    storage = x.new_tensor(flat)
    if not x.is_leaf:
        storage = storage.requires_grad_().clone()
    return storage.as_strided(values.shape, steps, offset).requires_grad_(x.requires_grad)


def _standard_like(x: Any, values: Array, layout: str) -> Any:
    """By the array API standard, or by NumPy's `like`. Neither can ask for strides."""
    values = values.astype(to_numpy(x)[0].dtype)
    memory = memory_of(x) if layout == "given" else values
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
    if layout == "given" and _element_strides(memory_of(copy)) != strides:
        raise _native.Unsupported(
            f"a {type(x).__name__} with the strides {strides} cannot be made through its library's "
            "standard interface. Pass convert=, a function that makes one from a NumPy array")
    return copy


def with_layout(x: Any, layout: str) -> Any:
    """The values of a NumPy array or a PyTorch tensor, laid out as `fuzz_op` does under that name.

    transposed: The first axis varies fastest.
    strided: Each element is followed by a gap.
    padded: Each row is followed by a gap, and none starts on a multiple of 16 bytes.
    broadcast: Each axis along which the values repeat has a stride of 0.
    """
    if layout not in LAYOUTS:
        raise _native.InvalidArgument(f"a layout is one of {', '.join(LAYOUTS)}, not {layout!r}")
    return like(x, to_numpy(x)[0], layout)


def as_stored(values: Array, dtype: str) -> Array:
    """In that dtype. NumPy has those that it lacks through `ml_dtypes`."""
    if dtype == "bfloat16" or dtype.startswith("float8"):
        import ml_dtypes  # noqa: F401  It teaches NumPy the name.
    with np.errstate(all="ignore"):
        return values.astype(dtype, copy=False)


def unwritten(x: Any, shape: Sequence[int], dtype: str) -> Any:
    """A poisoned tensor with the framework and the device of `x`."""
    poison = np.nan if "float" in dtype else 127
    if is_torch(x):
        return x.new_full(shape, poison, dtype=getattr(sys.modules["torch"], dtype))
    return np.full(shape, poison, dtype if dtype in np.sctypeDict else "float32")


def like(x: Any, values: Array, layout: str = "given", may_shift: bool = False) -> Any:
    """A new tensor with the framework, dtype and device of `x`, between poisoned margins.

    Its layout is "dense", one of LAYOUTS, or as "given" by `x`. It holds `values` as far as it can:
    a narrow type rounds them, and a stride of 0 repeats them. A PyTorch tensor has a margin in
    front only if that `may_shift` its offset in its storage.
    """
    if isinstance(x, np.ndarray):
        return _numpy_like(x, values, layout)
    if is_torch(x):
        return _torch_like(x, values, layout, may_shift)
    if isinstance(x, Tensor):
        return tensor(values, x.engine)
    if isinstance(x, int | float | list | tuple | np.generic):
        return type(x)(values.tolist())
    if isinstance(x, array.array):
        return array.array(x.typecode, values.tolist())
    if isinstance(x, bytes | bytearray | memoryview):
        return type(x)(_numpy_like(to_numpy(x)[0], values).data)
    if hasattr(x, "__array_namespace__") or hasattr(x, "__array_function__"):
        return _standard_like(x, values, layout)
    raise _native.Unsupported(
        f"a {type(x).__name__} has no standard way to make another of its kind. Pass convert=, a "
        "function that makes one from a NumPy array")
