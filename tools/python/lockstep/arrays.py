"""From anybody's arrays to lockstep's three dtypes, and back."""

import json
import sys
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _native

Array = npt.NDArray[Any]
ON_CPU = 1  # DLPack's number for main memory.


class OwnTensor:
    """One of lockstep's. It is read by `__array__`, since NumPy 1.24's DLPack lacks `bool`."""


class _Exported:
    """Offers NumPy a DLPack capsule that has been made already."""

    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_versions: object) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return ON_CPU, 0


def _widened(bfloat16_bits: Array) -> Array:
    wide = bfloat16_bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def is_torch(x: object) -> bool:
    """Whether it is a PyTorch tensor. Asking does not import PyTorch."""
    return hasattr(x, "resolve_neg")


def needs_dlpack(x: object) -> bool:
    return hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray | OwnTensor)


def exportable(x: Any) -> Any:
    """MLX exports `bfloat16` only as integers of that size."""
    library = sys.modules.get("mlx.core")
    is_refused = library and isinstance(x, library.array) and x.dtype == library.bfloat16
    return x.view(library.uint16) if library and is_refused else x


def is_dtype(x: object) -> bool:
    """Whether it is a type of NumPy's, PyTorch's or a library like those."""
    return isinstance(x, np.dtype | type) or type(x).__name__.lower() == "dtype"


def dtype_name(dtype: Any) -> str:
    """`"float16"` for that name, for `np.float16` and for `torch.float16`."""
    if isinstance(dtype, np.dtype | type):
        return str(np.dtype(dtype).name)
    return str(dtype).rpartition(".")[2] if is_dtype(dtype) else str(dtype)


def kind_of(dtype: str) -> str:
    """It is "f", "i" or "b"."""
    return "f" if "float" in dtype else "b" if dtype == "bool" else "i"


def significant_bits(dtype: str) -> int:
    """No type counts as wider than `float32`, whose bounds are the checker's tightest."""
    return 4 if dtype.startswith("float8") else {"bfloat16": 8, "float16": 11}.get(dtype, 24)


def element_type(dtype: str) -> str:
    """The checker's name for it."""
    return {"float8_e4m3fn": "float8_e4m3", "float8_e8m0fnu": "float8_e8m0"}.get(dtype, dtype)


def to_numpy(values: Any) -> tuple[Array, str]:
    """The values, and the name of the dtype that they had. What NumPy lacks becomes `float32`."""
    if (dtype := dtype_name(getattr(values, "dtype", ""))).startswith("float8"):
        wide = values.detach().cpu().float() if is_torch(values) else values
        return np.asarray(wide).astype(np.float32), dtype
    if is_torch(values):  # PyTorch exports only plain tensors.
        values = values.detach().cpu().resolve_neg()
    if needs_dlpack(values):
        values = exportable(values)
        on_cpu = values.__dlpack_device__()[0] == ON_CPU
        capsule = values.__dlpack__(**({} if on_cpu else {"dl_device": (ON_CPU, 0), "copy": True}))
        is_bfloat16 = _native.relabel_bfloat16(capsule)
        values = np.from_dlpack(_Exported(capsule))
        if is_bfloat16 or dtype == "bfloat16":
            return _widened(values), "bfloat16"
    array = np.asarray(memoryview(values) if isinstance(values, bytes) else values)
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32), "bfloat16"
    if array.dtype.kind not in "fiub":
        raise TypeError(f"a tensor holds floats, integers or bools, not {array.dtype}")
    return array, array.dtype.name


def to_host(array: Array, *, exactly: bool = False) -> _native.Host:
    """As `float32`, `int32` or `bool`. Only a float may be rounded, and not if `exactly`."""
    dtype = {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int32")
    with np.errstate(all="ignore"):
        dense = array != 0 if dtype == "bool" else array.astype(dtype, order="C", copy=False)
    if (dtype == "int32" or exactly) and not np.can_cast(array.dtype, dtype):
        if not np.array_equal(dense, array, equal_nan=dtype == "float32"):
            raise _native.InvalidArgument(
                f"the values of this {array.dtype} array are not {dtype}, in which lockstep works")
    return _native.Host(np.asarray(dense, order="C"), dtype)


def from_host(host: _native.Host) -> Array:
    """A copy."""
    buffer: Any = host
    if 0 in host.shape:
        return np.empty(host.shape, host.dtype)
    return np.frombuffer(buffer, host.dtype).reshape(host.shape).copy()


def to_json(value: object) -> str:
    """Attributes and settings, which may hold NumPy's numbers, and dtype objects."""

    def plain(item: Any) -> Any:
        if is_dtype(item):
            return dtype_name(item)
        return list(item) if isinstance(item, range | set) else to_numpy(item)[0].tolist()

    return json.dumps(value, default=plain)


def from_json(attributes: str) -> dict[str, Any]:
    """With numbers in the place of the words for NaN and the infinities."""
    special = ("NaN", "Infinity", "-Infinity")
    return {k: float(v) if v in special else v for k, v in json.loads(attributes).items()}
