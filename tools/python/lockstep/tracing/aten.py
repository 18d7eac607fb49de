"""ATen's ops in lockstep's. PyTorch's own decompositions bring any other op down to these.

Each function takes the op's arguments, with values for tensors. Its first parameter is the op's
first real result, which tells the shape and the dtype.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from . import formulas, windows
from .errors import missing_op
from .formulas import ELEMENTWISE, Operand
from .graph import Value

# It gives a value, or a sequence with a value or None for each result.
Lowering = Callable[..., Any]
LOWERINGS: dict[str, Lowering] = {}

# Each of these only moves the elements of its first operand, and perhaps adds zeros.
REARRANGEMENTS = frozenset((
    "flip", "roll", "repeat", "pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "im2col",
    "slice_backward", "select_backward", "diagonal_backward", "diag_embed",
    *(f"{op}{rank}d" for rank in (1, 2, 3) for op in (
        "reflection_pad", "replication_pad", "upsample_nearest", "_upsample_nearest_exact"))))

NUMPY_NAMES = {
    "mul": "multiply", "neg": "negative", "abs": "absolute", "sgn": "sign", "sigmoid": "expit",
    "pow": "power", "eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal",
    "gt": "greater", "ge": "greater_equal", "bitwise_not": "invert",
    "bitwise_left_shift": "left_shift", "__lshift__": "left_shift", "__ilshift__": "left_shift",
    "bitwise_right_shift": "right_shift", "__rshift__": "right_shift",
    "__irshift__": "right_shift",
    **{f"a{op}": f"arc{op}" for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")}}


def lowers(*names: str) -> Callable[[Lowering], Lowering]:
    def register(function: Lowering) -> Lowering:
        LOWERINGS.update(dict.fromkeys(names, function))
        return function

    return register


def _simply(function: Callable[..., Value | Sequence[Value]]) -> Lowering:
    """For an op that needs neither its result nor keywords, such as a memory format."""
    return lambda _, *arguments, **_keywords: function(*arguments)


def _as_result(result: Any, x: Value) -> Value:
    """For an op that computes in the type of its result."""
    return x.to("f" if result.is_floating_point() else "i")


LOWERINGS.update({name: _simply(ELEMENTWISE[NUMPY_NAMES.get(name, name)])
                  for name in (*ELEMENTWISE, *NUMPY_NAMES)})
_SIMPLE: dict[str, Lowering] = {
    "where": formulas.where,
    "masked_fill": lambda x, mask, value: formulas.where(mask, value, x),
    "clamp_min": formulas.clip,
    "clamp_max": lambda x, high: formulas.clip(x, None, high),
    "hardtanh": lambda x, low=-1, high=1: formulas.clip(x, low, high),
    "relu": lambda x: x.each("relu") if x.kind == "f" else formulas.clip(x, 0),
    "leaky_relu": lambda x, slope=0.01: x.each("leaky_relu", alpha=slope),
    "_prelu_kernel": lambda x, slope: x.each("prelu", slope),
    "silu": lambda x: x * x.each("sigmoid").stored(),
    "log_sigmoid_forward": lambda x: (x.each("neg").each("softplus").each("neg"),),
    "fmod": lambda a, b: formulas.promoted(a, b)[0] - _divide(None, a, b, "trunc") * b,
    "clone": lambda x: x,
    "_to_copy": lambda x: x,
    "lift_fresh_copy": lambda x: x,
    "copy": lambda _, source, *_rest: source,
    "fill": lambda x, value: formulas.promoted(x, value)[1],
    "zero": lambda x: x.beside(0),
    "_softmax": lambda x, axis, _: formulas.softmax(x, axis),
    # Kernels add the maximum and the logarithm first, as this form does.
    "_log_softmax": lambda x, axis, _: x - x.reduce("logsumexp", axis),
    "cat": lambda parts, axis=0: formulas.concatenate(parts, axis),
    "stack": lambda parts, axis=0: formulas.stack(parts, axis),
    "gather": lambda x, axis, indices: x.take_along(indices, x.axis(axis)),
    "index_select": lambda x, axis, indices: x.take(indices.reshape([indices.size]), x.axis(axis)),
    "embedding": lambda table, indices, *_: table.take(indices),
    "argmax": lambda x, axis=None, keep=False: formulas.position_of("argmax", x, axis, keep),
    "argmin": lambda x, axis=None, keep=False: formulas.position_of("argmin", x, axis, keep),
    "topk": lambda x, k, axis=-1, largest=True, _=True: formulas.top(x, k, axis, largest),
    **dict.fromkeys(("mm", "bmm", "mv", "dot", "_int_mm"), formulas.matmul),
    **dict.fromkeys(("index", "_unsafe_index"), formulas.indexed),
    **dict.fromkeys(
        ("index_put", "_index_put_impl", "_unsafe_index_put"),
        lambda x, indices, updates, adds=False, *_: formulas.index_put(x, indices, updates, adds)),
}
LOWERINGS.update({name: _simply(function) for name, function in _SIMPLE.items()})


def _scaled(x: Operand, factor: float) -> Operand:
    if factor == 1:
        return x
    return ELEMENTWISE["multiply"](x, factor).stored() if isinstance(x, Value) else x * factor


@lowers("add")
def _add(_: Any, a: Operand, b: Operand, factor: float = 1, alpha: float = 1) -> Value:
    return ELEMENTWISE["add"](a, _scaled(b, factor * alpha))


@lowers("sub")
def _sub(_: Any, a: Operand, b: Operand, factor: float = 1, alpha: float = 1) -> Value:
    return ELEMENTWISE["subtract"](a, _scaled(b, factor * alpha))


@lowers("rsub")
def _rsub(result: Any, a: Operand, b: Operand, *rest: float, **keywords: float) -> Any:
    return _sub(result, b, a, *rest, **keywords)


@lowers("div")
def _divide(_: Any, a: Operand, b: Operand, rounding_mode: str | None = None) -> Any:
    if rounding_mode is None:
        return ELEMENTWISE["divide"](a, b)
    a, b = formulas.promoted(a, b, least="i")
    if rounding_mode == "floor":
        return a // b
    return a.each("abs") // b.each("abs") * a.each("sign") * b.each("sign")


@lowers("clamp")
def _clamp(_: Any, x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    return formulas.clip(x, low, high)


@lowers("round")
def _round(_: Any, x: Value, decimals: int = 0) -> Value:
    rint = ELEMENTWISE["rint"]
    return rint(x * 10.0**decimals) / 10.0**decimals if decimals else rint(x)


@lowers("gelu")
def _gelu(_: Any, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        curve = ((x + x.each("square") * x * 0.044715) * math.sqrt(2 / math.pi)).each("tanh")
    else:
        curve = (x * math.sqrt(0.5)).each("erf")
    return x * 0.5 * (curve + 1).stored()


@lowers("elu")
def _elu(_: Any, x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Operand:
    if input_scale == 1:
        return _scaled(x.each("elu", alpha=alpha), scale)
    below = (x.each("minimum", 0) * input_scale).each("expm1") * alpha
    return _scaled(x.each("relu") + below, scale)


@lowers("softplus")
def _softplus(_: Any, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    curve = (x * beta).each("softplus") / beta
    # From 17 on, the two sides are the same float.
    return curve if threshold >= 17 else (x * beta).compare("greater", threshold).choose(x, curve)


@lowers("_safe_softmax")
def _safe_softmax(_: Any, x: Value, axis: int, *_dtype: Any) -> Value:
    is_masked = x.reduce("max", axis).each("is_inf", kind="b")
    return is_masked.choose(0, formulas.softmax(x, axis))


@lowers("_softmax_backward_data")
def _softmax_backward(_: Any, dy: Value, y: Value, axis: int, _dtype: Any) -> Value:
    product = dy
    while product.op == "reshape":
        product = product.source
    if product.op != "matmul" or y.axis(axis) != y.rank - 1 or product.shape[-1] != y.shape[-1] or (
            product.attributes["transpose_a"] or product.source.shape[:-1] != product.shape[:-1]):
        return y * (dy - (dy * y).stored().reduce("sum", axis).stored()).stored()
    # Attention takes this sum from its stored result, so its errors do not cancel those of `dy`.
    left, right = product.source, product.operands[1]
    assert right
    result = y.reshape(product.shape).step("matmul", [right], left.shape, transpose_a=False,
                                           transpose_b=not product.attributes["transpose_b"])
    sums = (left * result.stored()).stored().reduce("sum", -1).stored()
    return y * (dy - sums.reshape([*y.shape[:-1], 1])).stored()


def _reduction(op: str) -> Lowering:
    def lower(result: Any, x: Value, axes: Any = None, keep: bool = False, **_: Any) -> Value:
        x = x.to("b") if op in ("any", "all") else _as_result(result, x)
        return x.reduce(op, None if axes == [] else axes, keep)

    return lower


LOWERINGS.update({op: _reduction(op) for op in ("sum", "mean", "prod", "any", "all", "logsumexp")},
                 amax=_reduction("max"), amin=_reduction("min"))


def _extreme(op: str) -> Lowering:
    def lower(result: Any, x: Value, axis: int | None = None, keep: bool = False) -> Any:
        values = _as_result(result, x).reduce(op, axis, keep)
        return values if axis is None else (values, formulas.position_of(f"arg{op}", x, axis, keep))

    return lower


LOWERINGS.update(max=_extreme("max"), min=_extreme("min"))


@lowers("var_mean")
def _var_mean(_: Any, x: Value, axes: Any = None, correction: float | None = None,
              keepdim: bool = False) -> tuple[Value, Value]:
    axes, correction = axes or None, 1 if correction is None else correction
    return formulas.variance(x, axes, correction, keepdim), x.reduce("mean", axes, keepdim)


@lowers("var")
def _var(*arguments: Any, **keywords: Any) -> Any:
    return _var_mean(*arguments, **keywords)[0]


@lowers("cumsum")
def _cumsum(result: Any, x: Value, axis: int, **_: Any) -> Value:
    return formulas.along_axis("cumsum", _as_result(result, x), axis)


@lowers("cumprod")
def _cumprod(result: Any, x: Value, axis: int, **_: Any) -> Value:
    return formulas.cumprod(_as_result(result, x), axis)


@lowers("sort")
def _sort(_: Any, x: Value, dim: int = -1, descending: bool = False,
          stable: bool | None = False) -> tuple[Value, Value]:
    return formulas.top(x, None, dim, descending)


@lowers("nonzero")
def _nonzero(result: Any, x: Value) -> Value:
    return formulas.stack(formulas.nonzero(x, len(result)), 1)


def _scatter(reduction: str) -> Lowering:
    def lower(_: Any, x: Value, axis: int, indices: Value, source: Operand, reduce: str = reduction,
              include_self: bool = True) -> Value:
        names = {"multiply": "mul", "prod": "mul", "sum": "add", "amax": "max", "amin": "min"}
        if reduce == "mean" or not include_self:
            raise missing_op("scatter_reduce with mean, or without include_self")
        updates = x.beside(source).to(x.kind)
        updates = (updates.part([0] * x.rank, indices.shape) if updates.rank else
                   updates.broadcast_to(indices.shape))
        return x.put_along(indices, updates, x.axis(axis), names.get(reduce, reduce))

    return lower


LOWERINGS.update(scatter=_scatter("none"), scatter_add=_scatter("add"),
                 scatter_reduce=_scatter("add"))


@lowers("constant_pad_nd")
def _pad(result: Any, x: Value, pads: Sequence[int], value: float = 0) -> Value:
    for axis, before in zip(reversed(range(x.rank)), pads[::2], strict=False):
        cells = np.arange(result.shape[axis]) - before
        is_inside = (cells >= 0) & (cells < x.shape[axis])
        if before or len(cells) != x.shape[axis]:
            x = x.take(np.where(is_inside, cells, x.shape[axis]), axis)
        if value != 0:
            x = x.graph.constant(is_inside.reshape(-1, *[1] * (x.rank - axis - 1))).choose(x, value)
    return x


@lowers("addmm", "baddbmm", "addmv")
def _addmm(_: Any, bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Operand:
    product = formulas.matmul(a, b).stored()
    keeps_batch = product.is_plain("reshape") and bias.rank <= 1 < b.rank
    total = _scaled(product.source if keeps_batch else product, alpha)
    total = ELEMENTWISE["add"](total, _scaled(bias, beta)) if beta else total
    return product.beside(total).reshape(product.shape)


@lowers("_trilinear")
def _trilinear(_: Any, a: Value, b: Value, c: Value, *axes: Any) -> Value:
    """`axes` has those that each operand lacks, and then those that the result does."""
    rank = a.rank + len(axes[0])
    names = ["".join(chr(97 + i) for i in range(rank) if i not in lacking) for lacking in axes[:4]]
    return formulas.einsum(list(zip((a, b, c), names, strict=False)), names[3])


def _for_each_axis(sizes: Sequence[int] | int, rank: int) -> list[int]:
    return np.broadcast_to(sizes, rank).tolist()  # type: ignore[no-any-return]


def _geometry(x: Value, strides: Any, padding: Any, dilations: Any,
              groups: int) -> tuple[list[int], list[int], list[int], int]:
    rank = x.rank - 2
    return (_for_each_axis(strides, rank), _for_each_axis(padding, rank),
            _for_each_axis(dilations, rank), groups)


@lowers("convolution")
def _convolution(result: Any, x: Value, w: Value, bias: Value | None, strides: Any, padding: Any,
                 dilations: Any, is_transposed: bool, _extra: Any, groups: int) -> Value:
    geometry = _geometry(x, strides, padding, dilations, groups)
    sums = (windows.transposed_convolution(x, w, result.shape[2:], *geometry)
            if is_transposed else windows.convolution(x, w, *geometry))
    return sums.stored() + bias.reshape([bias.size, *[1] * (x.rank - 2)]) if bias else sums


@lowers("convolution_backward")
def _convolution_backward(_: Any, dy: Value, x: Value, w: Value, _bias: Any, strides: Any,
                          padding: Any, dilations: Any, is_transposed: bool, _extra: Any,
                          groups: int, _wanted: Any) -> tuple[Value, Value, Value]:
    geometry = _geometry(x, strides, padding, dilations, groups)
    if is_transposed:
        dx = windows.convolution(dy, w, *geometry).part([0] * x.rank, x.shape)
    else:
        dx = windows.transposed_convolution(dy, w, x.shape[2:], *geometry)
    image, gradient = (dy, x) if is_transposed else (x, dy)
    return (dx, windows.filter_gradient(image, gradient, w.shape, *geometry),
            dy.reduce("sum", [0, *range(2, dy.rank)], keep=False))


@lowers("native_batch_norm", "_native_batch_norm_legit")
def _batch_norm(_: Any, x: Value, scale: Value | None, offset: Value | None,
                *rest: Any) -> tuple[Value, Value, Value]:
    """The running statistics are not updated, as they do not reach the result."""
    *running, is_training, _momentum, epsilon = rest
    shape, axes = [x.shape[1], *[1] * (x.rank - 2)], [0, *range(2, x.rank)]
    mean, variance = _var_mean(None, x, axes, 0)[::-1] if is_training else running
    factor = (variance + epsilon).each("rsqrt").stored()
    y = (x - mean.reshape(shape)).stored() * factor.reshape(shape)
    y = y.stored() * scale.reshape(shape) if scale else y
    return y.stored() + offset.reshape(shape) if offset else y, mean, factor


@lowers("_native_batch_norm_legit_no_training")
def _batch_norm_in_eval(result: Any, *arguments: Any) -> Any:
    return _batch_norm(result, *arguments[:5], False, *arguments[5:])


def _taps(rank: int, result: Any, window: Any, strides: Any, padding: Any,
          dilations: Any = 1) -> list[Array]:
    geometry = (_for_each_axis(each, rank)
                for each in (window, strides or window, padding, dilations))
    return [windows.sliding_taps(*each)
            for each in zip(result.shape[-rank:], *geometry, strict=True)]


def _add_pools(rank: int) -> None:
    def adaptive_taps(result: Any, x: Value) -> list[Array]:
        return list(map(windows.adaptive_taps, x.shape[-rank:], result.shape[-rank:]))

    @lowers(f"max_pool{rank}d_with_indices")
    def maximum(result: Any, x: Value, window: Any, strides: Any = (), padding: Any = 0,
                dilations: Any = 1, _ceil: bool = False) -> tuple[Value, Value]:
        return windows.max_pool(x, _taps(rank, result, window, strides, padding, dilations))

    @lowers(f"adaptive_max_pool{rank}d")
    def adaptive_maximum(result: Any, x: Value, _size: Any) -> tuple[Value, Value]:
        return windows.max_pool(x, adaptive_taps(result, x))

    @lowers(f"max_pool{rank}d_with_indices_backward")
    def maximum_backward(_: Any, dy: Value, x: Value, *rest: Any) -> Value:
        def flat(each: Value) -> Value:
            return each.reshape([*each.shape[:-rank], math.prod(each.shape[-rank:])])

        zeros = x.beside(0).broadcast_to(flat(x).shape)
        return zeros.put_along(flat(rest[-1]), flat(dy), x.rank - rank, "add").reshape(x.shape)

    def average_windows(result: Any, x: Value, window: Any, strides: Any = (), padding: Any = 0,
                        _ceil: bool = False, counts_padding: bool = True,
                        divisor: int | None = None) -> tuple[list[Array], list[Array]]:
        taps = _taps(rank, result, window, strides, padding)
        margins = _for_each_axis(padding if counts_padding else 0, rank)
        counts = [((each >= -margin) & (each < size + margin)).sum(1)
                  for each, margin, size in zip(taps, margins, x.shape[-rank:], strict=True)]
        return taps, [np.array([divisor])] if divisor else counts

    def adaptive_windows(result: Any, x: Value, *_size: Any) -> tuple[list[Array], list[Array]]:
        taps = adaptive_taps(result, x)
        return taps, [(each >= 0).sum(1) for each in taps]

    def add_average(name: str, find: Callable[..., tuple[list[Array], list[Array]]]) -> None:
        LOWERINGS[name] = lambda result, x, *rest: windows.average_pool(x, *find(result, x, *rest))
        LOWERINGS[f"{name}_backward"] = lambda _, dy, x, *rest: windows.average_pool_gradient(
            dy, x.shape[-rank:], *find(dy, x, *rest))

    add_average(f"avg_pool{rank}d", average_windows)
    add_average(f"_adaptive_avg_pool{rank}d", adaptive_windows)


_add_pools(2)
_add_pools(3)
