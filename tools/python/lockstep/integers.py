"""The checker's integers wrap at 32 bits, and a caller's may wrap sooner or later."""

from collections.abc import Sequence

import numpy as np

from . import _native
from .arrays import Array, from_host, from_json
from .declaration import Hosts
from .tensors import apply

WRAPPING_OPS = ("abs", "neg", "square", "add", "sub", "mul", "squared_difference", "sum", "prod",
                "cumsum")


def _computed(op: str, operands: Hosts, attributes: str, dtype: str) -> Array:
    arrays = [None if x is None else from_host(x).astype(dtype) for x in operands]
    return apply(op, *arrays, **from_json(attributes)).numpy()


def require_no_overflow(op: str, operands: Hosts, attributes: str,
                        dtypes: Sequence[str | None]) -> None:
    """Raises InvalidArgument if the checker would wrap a result that the operands' type holds."""
    if op not in WRAPPING_OPS or not dtypes or dtypes[0] not in ("int64", "uint64", "uint32"):
        return
    if (np.abs(_computed(op, operands, attributes, "float32")) >= 2**31).any():
        raise _native.InvalidArgument(
            f"{op} of these {dtypes[0]} operands gives values that are not int32, in which "
            "lockstep works")


def unwrapped(op: str, operands: Hosts, attributes: str, dtypes: Sequence[str | None],
              result: Array) -> Array:
    """The result, with each element that wrapped rightly at 8 or 16 bits as it is in `int32`."""
    is_short = result.dtype.kind in "iu" and result.itemsize < 4 and result.dtype.name in dtypes
    if op not in WRAPPING_OPS or not is_short:
        return result
    wide = _computed(op, operands, attributes, "int32")
    if wide.shape != result.shape:
        return result
    return np.where(wide.astype(result.dtype) == result, wide, result)
