"""Each op as a function of tensors: `ops.matmul(a, b, transpose_b=True)`.

Operands go by position and attributes by keyword. `dir(ops)` lists them all.
"""

from collections.abc import Callable
from typing import Any

from .tensors import OPS, Tensor, apply


def __dir__() -> list[str]:
    return list(OPS)


def __getattr__(name: str) -> Callable[..., Tensor]:
    if name not in OPS:
        raise AttributeError(f"lockstep has no op {name!r}")

    def op(*operands: Any, **attributes: Any) -> Tensor:
        return apply(name, *operands, **attributes)

    row = OPS[name]
    op.__name__ = op.__qualname__ = name
    op.__doc__ = f"{row['signature']}\n\n{row['summary']}.\nAttributes: {row['attributes']}"
    return op
