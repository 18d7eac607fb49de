"""What PyTorch and NumPy both offer, in lockstep's ops."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..arrays import Array
from .graph import Value

Operand = Value | float


def common_kind(*operands: Operand) -> str:
    kinds = {x.kind if isinstance(x, Value) else np.array(x).dtype.kind for x in operands}
    return "f" if "f" in kinds else "b" if kinds == {"b"} else "i"


def promoted(*operands: Operand, least: str = "b") -> list[Value]:
    """All as values of one kind. A number may be rounded, as any other value on the way."""
    kind = min(common_kind(*operands), least, key="fib".index)
    graph = next(x for x in operands if isinstance(x, Value)).graph
    return [x.to(kind) if isinstance(x, Value) else graph.scalar(x, kind).stored()
            for x in operands]


def arithmetic(op: str, least: str = "i") -> Callable[..., Value]:
    def apply(*operands: Operand) -> Value:
        first, *others = promoted(*operands, least=least)
        result = first.each(op, *others)
        # An index that is clamped is still an index.
        result.origin = first.origin if op in ("minimum", "maximum") else None
        return result

    return apply


def comparison(op: str) -> Callable[[Operand, Operand], Value]:
    return lambda a, b: (pair := promoted(a, b, least="i"))[0].compare(op, pair[1])


def logical(op: str) -> Callable[..., Value]:
    def apply(*operands: Operand) -> Value:
        first, *others = (x.to("b") for x in promoted(*operands))
        return first.each(op, *others)

    return apply


def rounding(op: str) -> Callable[[Value], Value]:
    return lambda x: x.each(op) if x.kind == "f" else x


def test_of_floats(op: str) -> Callable[[Value], Value]:
    return lambda x: x.to("f").each(op, kind="b")


def where(condition: Value, first: Operand, second: Operand) -> Value:
    _, first, second = promoted(condition.graph.scalar(0, "b"), first, second)
    return condition.choose(first, second)


def clip(x: Value, low: Operand | None = None, high: Operand | None = None) -> Value:
    x = x if low is None else arithmetic("maximum")(x, low)
    return x if high is None else arithmetic("minimum")(x, high)


def truncated(x: Value) -> Value:
    return x.each("abs").each("floor") * x.each("sign") if x.kind == "f" else x


def unchanged(x: Value) -> Value:
    return x


def exp2(x: Value) -> Value:
    return (x.to("f") * math.log(2)).each("exp")


def logarithm(base: float) -> Callable[[Value], Value]:
    return lambda x: x.to("f").each("log") / math.log(base)


def erfc(x: Value) -> Value:
    return x.to("f").each("erf").each("neg") + 1


def power(base: Operand, exponent: Operand) -> Value:
    if isinstance(exponent, Value) and exponent.constant is not None and exponent.rank == 0:
        exponent = exponent.constant.item()
    if isinstance(base, Value) and not isinstance(exponent, Value):
        x = promoted(base, exponent, least="i")[0]
        roots = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
        if exponent in roots:
            return x.each(roots[exponent])
        if exponent in range(1, 5 if x.kind == "f" else 32):
            return x if exponent == 1 else (
                x.each("square") if exponent == 2 else power(x, exponent - 1).stored() * x)
    result = arithmetic("pow", "f")(base, exponent)
    return result if common_kind(base, exponent) == "f" else result.each("round").to("i")


def wrapped(x: Value, dtype: str) -> Value:
    """As an integer type of 8 or 16 bits holds it."""
    if x.kind != "i" or np.dtype(dtype).itemsize >= 4:
        return x
    least, count = int(np.iinfo(dtype).min), 1 << np.iinfo(dtype).bits
    return (x - least) % count + least if least else x % count


def _powers_of_two(exponent: Value) -> list[Value]:
    """Two factors, since 2^31 is no int32."""
    if exponent.constant is not None:
        half = exponent.constant // 2 * (exponent.constant.max(initial=0) > 30)
        return [exponent.graph.constant(2**each) for each in (exponent.constant - half, half)
                if each.any()]
    table = exponent.graph.constant(2**np.arange(17))
    return [table.take(exponent // 2), table.take(exponent - exponent // 2)]


def shifted(op: str) -> Callable[[Operand, Operand], Value]:
    def apply(x: Operand, amount: Operand) -> Value:
        x, amount = promoted(x, amount, least="i")
        for factor in _powers_of_two(amount):
            x = x.each(op, factor)
        return x.broadcast_to(np.broadcast_shapes(x.shape, amount.shape))

    return apply


def _common_bits(a: Value, b: Value) -> Value:
    if b.constant is not None and b.rank == 0 and (mask := int(b.constant)) > 0:
        lowest = mask & -mask
        if (mask + lowest) & mask == 0 and mask + lowest < 2**31:  # Its ones are in one run.
            return a % (mask + 1) if lowest == 1 else a % (mask + lowest) - a % lowest
    total = (a // 2**30 // 2) * (b // 2**30 // 2) * -2**31
    for bit in range(31):
        total += (a // 2**bit % 2) * (b // 2**bit % 2) * 2**bit
    return total


def bitwise(name: str) -> Callable[[Operand, Operand], Value]:
    """`name` is "and", "or" or "xor"."""

    def apply(first: Operand, second: Operand) -> Value:
        a, b = sorted(promoted(first, second), key=lambda x: x.constant is not None)
        if a.kind == "b":
            return a.each(f"logical_{name}", b)
        both = _common_bits(a, b)
        return both if name == "and" else a + b - both * (1 if name == "or" else 2)

    return apply


def inverted(x: Value) -> Value:
    return x.each("logical_not") if x.kind == "b" else x.each("neg") - 1


def matmul(a: Value, b: Value) -> Value:
    """As np.matmul."""
    if a.rank == 1 or b.rank == 1:
        product = matmul(a.reshape([1, a.size]) if a.rank == 1 else a,
                         b.reshape([b.size, 1]) if b.rank == 1 else b)
        rows, columns = product.shape[-2:]
        return product.reshape([*product.shape[:-2], *[rows][:a.rank - 1], *[columns][:b.rank - 1]])
    if common_kind(a, b) != "f":
        # Sums of whole floats are exact below 2^24, so each half of a byte has its own product.
        halves = [matmul(half.to("f"), b.to("f")).to("i")
                  for half in (a.to("i") // 16, a.to("i") % 16)]
        return halves[0] * 16 + halves[1]
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    # A batch that was flattened into rows keeps its axes, so that the checker can sample them.
    if b.rank == 2 and a.is_plain("reshape") and a.source.shape[-1:] == a.shape[-1:] and (
            a.source.rank > a.rank):
        return matmul(a.source, b).reshape(shape)

    def is_flipped(x: Value) -> bool:
        flip = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        return x.is_plain("transpose") and x.attributes["perm"] == flip

    left, right = (x.source if is_flipped(x) else x for x in (a, b))
    return left.to("f").step("matmul", [right.to("f")], shape, transpose_a=is_flipped(a),
                             transpose_b=is_flipped(b))


def variance(x: Value, axes: int | Sequence[int] | None, correction: float, keep: bool) -> Value:
    x = x.to("f")
    mean = x.reduce("mean", axes)
    squares = x.each("squared_difference", mean)
    return squares.reduce("sum", axes, keep) / max(x.size // max(mean.size, 1) - correction, 0)


def along_axis(op: str, x: Value, axis: int) -> Value:
    """For an op that maps each line to one as long."""
    return x.reshape(x.shape or [1]).step(op, axis=x.axis(axis)).reshape(x.shape)


def softmax(x: Value, axis: int) -> Value:
    if x.graph.has_backward:
        # A fused backward pass makes the weights again, from a logarithm that it has saved.
        return (x - x.reduce("logsumexp", axis)).each("exp")
    return along_axis("softmax", x, axis)


def cumprod(x: Value, axis: int) -> Value:
    """By doubling, in which each result meets as many roundings as in any other order."""
    axis, reach = x.axis(axis), 1
    while x.rank and reach < x.shape[axis]:
        rest = x.shape[axis] - reach
        x = concatenate([x.narrow(axis, 0, reach),
                         x.narrow(axis, reach, rest) * x.narrow(axis, 0, rest)], axis)
        reach *= 2
    return x


def position_of(op: str, x: Value, axis: int | None, keep: bool) -> Value:
    """`op` is "argmax" or "argmin"."""
    x = x.to("i") if x.kind == "b" else x
    if axis is None or x.rank == 0:
        return position_of(op, x.reshape([x.size]), 0, False).reshape([1] * x.rank * keep)
    axis = x.axis(axis)
    found = x.step(op, shape=x.resized(axis, 1), kind="i", axis=axis, keep_dims=True)
    return found if keep else found.reshape(x.resized(axis))


def top(x: Value, count: int | None, axis: int, largest: bool) -> tuple[Value, Value]:
    """The values, and their positions. Without a count, that is a sort."""
    x, axis = x.to("i") if x.kind == "b" else x, x.axis(axis)
    count = x.shape[axis] if count is None else count
    values, positions = (x.step(op, shape=x.resized(axis, count), kind=kind, k=count, axis=axis,
                                largest=largest)
                         for op, kind in (("top_k", x.kind), ("top_k_positions", "i")))
    return values, positions


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    first, *others = promoted(*([x for x in parts if x.size] or parts[:1]))
    axis = first.axis(axis)
    size = sum(x.shape[axis] for x in (first, *others))
    return first.step("concat", others, first.resized(axis, size), axis=axis) if others else first


def stack(parts: Sequence[Value], axis: int) -> Value:
    axis %= parts[0].rank + 1
    return concatenate([x.reshape([*x.shape[:axis], 1, *x.shape[axis:]]) for x in parts], axis)


def logaddexp(a: Operand, b: Operand) -> Value:
    pair = promoted(a, b, least="f")
    shape = np.broadcast_shapes(pair[0].shape, pair[1].shape)
    return stack([x.broadcast_to(shape) for x in pair], -1).reduce("logsumexp", -1, keep=False)


def numbered(x: Value) -> Array:
    """The position of each element, from 1, for `rearranged`."""
    return np.arange(1, x.size + 1).reshape(x.shape)


def rearranged(x: Value, numbers: Array) -> Value:
    """What an op that only moves elements gives, from what it gave for `numbered`. 0 stays 0."""
    return x.reshape([x.size]).take(np.where(numbers == 0, x.size, numbers - 1))


def indexed(x: Value, indices: Sequence[Value | None]) -> Value:
    """NumPy's indexing by integer arrays. None takes an axis whole."""
    given = {axis: index for axis, index in enumerate(indices) if index}
    axes = list(given)
    if len(axes) == 1:
        return x.take(given[axes[0]], axes[0])
    flat = x.graph.scalar(0, "i")
    for axis, index in given.items():
        flat = flat * x.shape[axis] + index.indexing(x.shape[axis]) % x.shape[axis]
    # Where the indexed axes are not side by side, the result's axes for them come first.
    place = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
    others = [axis for axis in range(x.rank) if axis not in axes]
    x = x.transpose([*others[:place], *axes, *others[place:]])
    end = place + len(axes)
    merged = [*x.shape[:place], math.prod(x.shape[place:end]), *x.shape[end:]]
    return x.reshape(merged).take(flat, place)


def index_put(x: Value, indices: Sequence[Value | None], updates: Value, adds: bool) -> Value:
    for index in indices:
        if index and index.origin is not None and not adds:
            x.graph.uses[index.origin].is_scattered_by = True
    targets = indexed(x.graph.constant(numbered(x) - 1), indices)
    updates = updates.to(x.kind).reshape(updates.shape[max(updates.rank - targets.rank, 0):])
    return x.reshape([x.size]).put_along(
        targets.reshape([targets.size]),
        updates.broadcast_to(targets.shape).reshape([targets.size]),
        0, "add" if adds else "none").reshape(x.shape)


def nonzero(x: Value, count: int) -> list[Value]:
    """The coordinates along each axis. The trace then holds only for values with that count."""
    x.graph.depends_on_values |= x.constant is None
    positions = x.graph.constant(np.arange(x.size))
    # The others come last, and no two keys tie.
    keys = x.to("b").reshape([x.size]).choose(positions, positions + x.size)
    flat = top(keys, count, 0, largest=False)[0] % max(x.size, 1)
    return [flat // math.prod(x.shape[axis + 1:]) % size for axis, size in enumerate(x.shape)]


def _with_names(x: Value, names: str, *groups: str) -> Value:
    """With one axis for each group of named axes."""
    sizes = dict(zip(names, x.shape, strict=True))
    return x.transpose([names.index(name) for name in "".join(groups)]).reshape(
        [math.prod(sizes[name] for name in group) for group in groups])


def einsum(operands: Sequence[tuple[Value, str]], result: str) -> Value:
    """Each operand comes with a letter for each axis. They are contracted from the left."""

    def only(x: Value, names: str, wanted: str) -> tuple[Value, str]:
        """Sums over the other axes, and drops those of size 1, which may be broadcast."""
        kept = "".join(name for name, size in zip(names, x.shape, strict=True)
                       if name in wanted and size != 1)
        axes = [axis for axis, name in enumerate(names) if name not in kept]
        is_sum = any(x.shape[axis] != 1 for axis in axes)
        x = x.reduce("sum", axes) if is_sum else x
        return x.reshape([x.shape[names.index(name)] for name in kept]), kept

    (a, left), rest = operands[0], list(operands[1:])
    while rest:
        b, right = rest.pop(0)
        later = result + "".join(names for _, names in rest)
        b, right = only(b, right, later + left)
        a, left = only(a, left, later + right)
        b, right = only(b, right, later + left)
        sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
        batch = "".join(name for name in left if name in right and name in later)
        inner = "".join(name for name in left if name in right and name not in later)
        rows = "".join(name for name in left if name not in right)
        columns = "".join(name for name in right if name not in left)
        product = matmul(_with_names(a, left, batch, rows, inner),
                         _with_names(b, right, batch, inner, columns))
        left = batch + rows + columns
        a = product.stored().reshape([sizes[name] for name in left])
    a, left = only(a, left, result)
    sizes = dict(zip(left, a.shape, strict=True))
    order = [left.index(name) for name in result if name in left]
    return a.transpose(order).reshape([sizes.get(name, 1) for name in result])


# By NumPy's name for the ufunc. PyTorch's names are mapped to these.
ELEMENTWISE: dict[str, Callable[..., Value]] = {
    **{op: arithmetic(op, "f") for op in (
        "sqrt", "rsqrt", "reciprocal", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh",
        "cosh", "tanh", "erf")},
    **{f"arc{op}": arithmetic(f"a{op}", "f")
       for op in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{op: arithmetic(op) for op in ("add", "minimum", "maximum", "square", "sign")},
    **{op: rounding(op) for op in ("floor", "ceil")},
    **{op: comparison(op) for op in (
        "equal", "not_equal", "less", "less_equal", "greater", "greater_equal")},
    **{f"logical_{op}": logical(f"logical_{op}") for op in ("and", "or", "xor", "not")},
    **{f"bitwise_{op}": bitwise(op) for op in ("and", "or", "xor")},
    **{f"is{kind}": test_of_floats(f"is_{kind}") for kind in ("nan", "inf", "finite")},
    "subtract": arithmetic("sub"), "multiply": arithmetic("mul"), "divide": arithmetic("div", "f"),
    "floor_divide": arithmetic("floor_div"), "remainder": arithmetic("mod"),
    "negative": arithmetic("neg"), "absolute": arithmetic("abs"), "fabs": arithmetic("abs", "f"),
    "expit": arithmetic("sigmoid", "f"), "rint": rounding("round"), "trunc": truncated,
    "power": power, "invert": inverted, "left_shift": shifted("mul"),
    "right_shift": shifted("floor_div"), "positive": unchanged,
    "exp2": exp2, "log2": logarithm(2), "log10": logarithm(10), "erfc": erfc,
    "logaddexp": logaddexp,
}
