"""NumPy's functions in lockstep's ops.

Each takes the function's arguments, with values for arrays. Its first parameter is the function's
real result, which tells the shape.
"""

import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from . import formulas
from .errors import missing_op
from .formulas import ELEMENTWISE, Operand
from .graph import Value

# Each of these only moves the elements of its first operand, and perhaps adds zeros.
REARRANGEMENTS = frozenset((
    "reshape", "ravel", "transpose", "swapaxes", "moveaxis", "matrix_transpose", "squeeze",
    "expand_dims", "broadcast_to", "split", "array_split", "flip", "roll", "tile", "repeat",
    "diagonal", "diag", "sliding_window_view"))
UFUNC_REDUCTIONS = {("add", "reduce"): "sum", ("multiply", "reduce"): "prod",
                    ("maximum", "reduce"): "max", ("minimum", "reduce"): "min",
                    ("add", "accumulate"): "cumsum", ("multiply", "accumulate"): "cumprod"}


def _as_result(result: Any, x: Value) -> Value:
    return x.to("f" if np.asarray(result).dtype.kind == "f" else "i")


def _reduction(op: str) -> Callable[..., Value]:
    def lower(result: Any, x: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
        x = x.to("b") if op in ("any", "all") else _as_result(result, x)
        return x.reduce(op, axis, keepdims)

    return lower


def _flat_unless(x: Value, axis: int | None) -> tuple[Value, int]:
    return (x.reshape([x.size]), 0) if axis is None else (x, x.axis(axis))


def _variance(_: Any, x: Value, axis: Any = None, *, ddof: float = 0,
              keepdims: bool = False) -> Value:
    return formulas.variance(x, axis, ddof, keepdims)


def _norm(_: Any, x: Value, ord: float | None = None, axis: Any = None,
          keepdims: bool = False) -> Value:
    is_of_vectors = isinstance(axis, int) or x.rank == 1
    if ord is None or (ord == 2 and is_of_vectors):
        return x.to("f").each("square").reduce("sum", axis, keepdims).each("sqrt")
    if ord not in (1, np.inf) or not is_of_vectors:
        raise missing_op(f"numpy.linalg.norm with ord={ord}")
    return x.to("f").each("abs").reduce("sum" if ord == 1 else "max", axis, keepdims)


def _where(result: Any, condition: Value, *choices: Operand) -> Value | list[Value]:
    return (formulas.where(condition, *choices) if choices else
            formulas.nonzero(condition, len(result[0])))


def _clip(_: Any, x: Value, a_min: Operand | None = None, a_max: Operand | None = None,
          **bounds: Operand | None) -> Value:
    return formulas.clip(x, bounds.get("min", a_min), bounds.get("max", a_max))


def _round(_: Any, x: Value, decimals: int = 0) -> Value:
    rint = ELEMENTWISE["rint"]
    return rint(x * 10.0**decimals) / 10.0**decimals if decimals else rint(x)


def _take(_: Any, x: Value, indices: Any, axis: int | None = None) -> Value:
    x, axis = _flat_unless(x, axis)
    return x.take(indices if isinstance(indices, Value) else np.array(indices), axis)


def _take_along_axis(result: Array, x: Value, indices: Value, axis: int | None = -1) -> Value:
    x, axis = _flat_unless(x, axis)
    indices = indices.broadcast_to(result.shape)
    return x.broadcast_to(indices.resized(axis, x.shape[axis])).take_along(indices, axis)


def _sorted(x: Value, axis: int | None = -1, kind: str | None = None) -> tuple[Value, Value]:
    x, axis = _flat_unless(x, axis)
    return formulas.top(x, None, axis, largest=False)


def _pad(_: Any, x: Value, pad_width: Any, mode: str = "constant",
         constant_values: float = 0) -> Value:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise missing_op(f"numpy.pad with mode={mode!r}")
    pad: Any = np.pad
    numbers = pad(formulas.numbered(x), pad_width, mode)
    padded = formulas.rearranged(x, numbers)
    if constant_values == 0:
        return padded
    return x.graph.constant(numbers > 0).choose(padded, constant_values)


def _triangle(keep: Callable[[Array, int], Array]) -> Callable[..., Value]:
    def lower(result: Array, x: Value, k: int = 0) -> Value:
        return x.graph.constant(keep(np.ones(result.shape[-2:], bool), k)).choose(x, 0)

    return lower


def _einsum(_: Any, equation: str, *operands: Value, optimize: Any = False) -> Value:
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    named, batch = [], ""
    for x, names in zip(operands, inputs.split(","), strict=True):
        extra = spare[:x.rank - len(names.replace("...", ""))][::-1]
        named.append((x, names.replace("...", extra)))
        batch = max(batch, extra, key=len)
        if len(set(named[-1][1])) < x.rank:
            raise missing_op("numpy.einsum with a letter twice in one operand")
    once = sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1)
    return formulas.einsum(named,
                           (result if arrow else "..." + "".join(once)).replace("...", batch))


def _tensordot(_: Any, a: Value, b: Value, axes: Any = 2) -> Value:
    pairs = (zip(range(a.rank - axes, a.rank), range(axes), strict=True) if isinstance(axes, int)
             else zip(np.atleast_1d(axes[0]), np.atleast_1d(axes[1]), strict=True))
    left, right = string.ascii_lowercase[:a.rank], list(string.ascii_uppercase[:b.rank])
    for first, second in pairs:
        right[second] = left[first]
    result = "".join(name for name in (*left, *right) if (name in left) != (name in right))
    return formulas.einsum([(a, left), (b, "".join(right))], result)


def _dot(result: Any, a: Value, b: Value) -> Value:
    if b.rank > 2:
        return _tensordot(result, a, b, (-1, -2))
    return formulas.matmul(a, b) if a.rank and b.rank else ELEMENTWISE["multiply"](a, b)


def _joined(axis_for: Callable[[Value], int]) -> Callable[..., Value]:
    def lower(result: Array, parts: Sequence[Value]) -> Value:
        parts = [x.reshape([1] * (result.ndim - x.rank) + list(x.shape)) for x in parts]
        return formulas.concatenate(parts, axis_for(parts[0]))

    return lower


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: _reduction(op) for op in ("sum", "mean", "prod", "max", "min", "any", "all")},
    "amax": _reduction("max"), "amin": _reduction("min"),
    "var": _variance, "std": lambda *args, **kwargs: _variance(*args, **kwargs).each("sqrt"),
    "norm": _norm, "where": _where, "nonzero": _where, "clip": _clip,
    **dict.fromkeys(("round", "around", "round_"), _round),
    "take": _take, "take_along_axis": _take_along_axis, "pad": _pad,
    "tril": _triangle(np.tril), "triu": _triangle(np.triu),
    "einsum": _einsum, "tensordot": _tensordot, "dot": _dot,
    "outer": lambda _, a, b: ELEMENTWISE["multiply"](a.reshape([a.size, 1]), b.reshape([b.size])),
    "copy": lambda _, x: x,
    "concatenate": lambda _, parts, axis=0: formulas.concatenate(parts, axis),
    "stack": lambda _, parts, axis=0: formulas.stack(parts, axis),
    "hstack": _joined(lambda x: min(x.rank - 1, 1)), "vstack": _joined(lambda x: 0),
    "sort": lambda _, *args, **kwargs: _sorted(*args, **kwargs)[0],
    "argsort": lambda _, *args, **kwargs: _sorted(*args, **kwargs)[1],
    "cumsum": lambda result, x, axis=None: formulas.along_axis(
        "cumsum", *_flat_unless(_as_result(result, x), axis)),
    "cumprod": lambda result, x, axis=None: formulas.cumprod(
        *_flat_unless(_as_result(result, x), axis)),
    "argmax": lambda _, x, axis=None, *, keepdims=False: formulas.position_of(
        "argmax", x, axis, keepdims),
    "argmin": lambda _, x, axis=None, *, keepdims=False: formulas.position_of(
        "argmin", x, axis, keepdims),
}
