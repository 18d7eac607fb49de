"""The function under test."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, from_host, from_json, to_host, to_numpy


class Kernel:
    """A user's function, as the judge calls it."""

    def __init__(self, function: Callable[..., Any], float_type: str,
                 convert: Callable[[Array], Any] | None) -> None:
        self.function, self.float_type, self.convert = function, float_type, convert
        self.error: Exception | None = None
        self.overwrites = False
        if float_type == "bfloat16":
            import ml_dtypes  # noqa: F401  It teaches NumPy the name.

    def _arrays(self, operands: list[_native.Host | None]) -> list[Array | None]:
        arrays = [None if x is None else from_host(x) for x in operands]
        return [x if x is None or x.dtype.kind != "f" else x.astype(self.float_type, copy=False)
                for x in arrays]

    def __call__(self, operands: list[_native.Host | None], attributes: str) -> _native.Host | str:
        with np.errstate(all="ignore"):
            arrays = self._arrays(operands)
            given = [x if x is None or not self.convert else self.convert(x) for x in arrays]
            try:
                result = to_host(to_numpy(self.function(*given, **from_json(attributes)))[0])
            except Exception as error:
                self.error = error
                return f"it raised {type(error).__name__}: {error}"
            self.overwrites |= any(x is not None and y is not None and x.tobytes() != y.tobytes()
                                   for x, y in zip(arrays, self._arrays(operands), strict=True))
            return result

    def cause_of(self, fault: str) -> Exception | None:
        return self.error if "it raised " in fault else None

    def code_for_operand(self, name: str) -> str:
        own = f"{name}.copy()" if self.overwrites else name
        return f"{name_of(self.convert, 'convert')}({own})" if self.convert else own


def name_of(function: object, otherwise: str) -> str:
    name: str = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise
