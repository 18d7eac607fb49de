"""The values of a trace. Each is a step of lockstep's, an operand or a constant."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from ..arrays import Array, element_type, kind_of, to_host
from .errors import untraceable, users_line

MAX_RANK = 6
HOST_TYPES = {"f": "float32", "i": "int32", "b": "bool"}
Shape = tuple[int, ...]


@dataclass(eq=False)
class Value:
    """`kind` is "f", "i" or "b". `type` and `role` are as for the checker's TracedValue."""

    graph: Graph
    op: str
    operands: tuple[Value | None, ...]
    attributes: dict[str, Any]
    shape: Shape
    kind: str
    type: str
    role: str = "inner"
    constant: Array | None = None
    # Whether it depends on a float operand, and so on how a kernel rounds.
    from_floats: bool = False
    # The position of the integer operand whose values it holds, if it does.
    origin: int | None = None

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def source(self) -> Value:
        assert self.operands[0]
        return self.operands[0]

    def is_plain(self, op: str) -> bool:
        """Whether it is a step of that op, which may be merged with the next."""
        return self.op == op and self.role != "cast"

    def step(self, op: str, others: Sequence[Value | None] = (), shape: Sequence[int] | None = None,
             kind: str = "", **attributes: Any) -> Value:
        """A step with this value as its first operand. Its shape and kind are this one's too."""
        operands, kind = (self, *others), kind or self.kind
        return self.graph.add(Value(
            self.graph, op, operands, attributes, self.shape if shape is None else tuple(shape),
            kind, HOST_TYPES[kind], from_floats=any(x.from_floats for x in operands if x)))

    def moved(self, op: str, shape: Sequence[int], others: Sequence[Value] = (),
              **attributes: Any) -> Value:
        result = self.step(op, others, shape, **attributes)
        result.origin = self.origin
        return result

    def stored(self, dtype: str = "float32") -> Value:
        """Notes that a kernel may store this value. `dtype` is the one that the reference gives."""
        made = self
        while any(map(made.is_plain, ("reshape", "transpose", "broadcast_to"))):
            made = made.source
        if made.kind == "f" and made.role == "inner":
            made.role = "visible"
        if made.op and made.role == "visible" and made.type == "float32":
            made.type = element_type(dtype)
        return self

    def rounded_to(self, dtype: str) -> Value:
        """Where the reference itself asks for a narrower float."""
        result = self.step("reshape", shape=self.shape)
        result.attributes, result.role = {"shape": self.shape}, "cast"
        result.type = element_type(dtype)
        return result

    def to(self, kind: str) -> Value:
        if kind == self.kind:
            return self
        if self.constant is not None and (self.kind != "f" or kind == "b"):
            return self.graph.constant(self.constant.astype(HOST_TYPES[kind]))
        return self.step("cast", kind=kind, dtype=HOST_TYPES[kind])

    def beside(self, other: Value | float) -> Value:
        """A number becomes a constant of this value's kind."""
        return other if isinstance(other, Value) else self.graph.scalar(other, self.kind)

    def each(self, op: str, *others: Value | float, kind: str = "", **attributes: Any) -> Value:
        """An elementwise op."""
        operands = [self.beside(other) for other in others]
        shape = np.broadcast_shapes(self.shape, *(x.shape for x in operands))
        return self.step(op, operands, shape, kind, **attributes)

    def compare(self, op: str, other: Value | float) -> Value:
        other = self.beside(other)
        for one, two in ((self, other), (other, self)):
            if one.origin is not None and two.constant is not None and two.size:
                self.graph.uses[one.origin].note_comparison(op, two.constant)
        return self.each(op, other, kind="b")

    def choose(self, first: Value | float, second: Value | float) -> Value:
        """As np.where, with this as the condition. One of the two must be a Value."""
        like = first if isinstance(first, Value) else second
        assert isinstance(like, Value)
        first, second = like.beside(first), like.beside(second)
        result = self.to("b").each("where", first, second, kind=like.kind)
        result.origin = second.origin if first.origin is None else first.origin
        return result

    def __add__(self, other: Value | float) -> Value:
        return self.each("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.each("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.each("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.each("div", other)

    def __floordiv__(self, other: Value | float) -> Value:
        return self.each("floor_div", other)

    def __mod__(self, other: Value | float) -> Value:
        return self.each("mod", other)

    def axis(self, axis: int) -> int:
        return axis % max(self.rank, 1)

    def resized(self, axis: int, *sizes: int) -> Shape:
        """Its shape, with these sizes in the place of one axis."""
        return (*self.shape[:axis], *sizes, *self.shape[axis + 1:])

    def reshape(self, shape: Sequence[int]) -> Value:
        x, shape = self.source if self.is_plain("reshape") else self, tuple(shape)
        if shape == x.shape:
            return x
        result = x.moved("reshape", shape)
        result.attributes = {"shape": shape}
        return result

    def transpose(self, order: Sequence[int]) -> Value:
        x, shape = self, [self.shape[axis] for axis in order]
        if self.is_plain("transpose"):
            x, order = self.source, [self.attributes["perm"][axis] for axis in order]
        long_axes = [axis for axis in order if x.shape[axis] != 1]
        if long_axes == sorted(long_axes):
            return x.reshape(shape)
        return x.moved("transpose", shape, perm=list(order))

    def move_axis(self, axis: int, to: int) -> Value:
        order = [each for each in range(self.rank) if each != axis]
        order.insert(to % self.rank, axis)
        return self.transpose(order)

    def broadcast_to(self, shape: Sequence[int]) -> Value:
        if self.size == math.prod(shape) and self.size:
            return self.reshape(shape)
        result = self.moved("broadcast_to", shape)
        result.attributes = {"shape": tuple(shape)}
        return result

    def part(self, starts: Sequence[int], shape: Sequence[int]) -> Value:
        if tuple(shape) == self.shape:
            return self
        cuts = [(None, None) if size == whole else (start, start + size)
                for start, size, whole in zip(starts, shape, self.shape, strict=True)]
        return self.moved("slice", shape, begin=[cut[0] for cut in cuts],
                          end=[cut[1] for cut in cuts])

    def narrow(self, axis: int, start: int, size: int) -> Value:
        return self.part([start] * self.rank, self.resized(axis, size))

    def indexing(self, size: int) -> Value:
        """Notes that these are indices along an axis of that size."""
        if self.origin is not None:
            self.graph.uses[self.origin].below.add(size)
        return self

    def take(self, indices: Value | Array, axis: int = 0) -> Value:
        """As np.take, but an index that is too large gives 0."""
        indices = indices if isinstance(indices, Value) else self.graph.constant(indices)
        return self.moved("gather", self.resized(axis, *indices.shape),
                          [indices.indexing(self.shape[axis])], axis=axis)

    def take_along(self, indices: Value, axis: int) -> Value:
        return self.moved("gather_elements", indices.shape, [indices.indexing(self.shape[axis])],
                          axis=axis)

    def put_along(self, indices: Value, updates: Value, axis: int,
                  reduction: str = "none") -> Value:
        if indices.origin is not None and reduction == "none" and indices.shape[axis] > 1:
            self.graph.uses[indices.origin].is_scattered_by = True
        return self.step("scatter_elements", [indices.indexing(self.shape[axis]), updates],
                         axis=axis, reduction=reduction)

    def reduce(self, op: str, axes: int | Sequence[int] | None, keep: bool = True) -> Value:
        axes = range(self.rank) if axes is None else [axes] if isinstance(axes, int) else axes
        axes = sorted({self.axis(axis) for axis in axes}) if self.rank else []
        kept = [1 if axis in axes else size for axis, size in enumerate(self.shape)]
        result = self.step(op, shape=kept, axes=axes, keep_dims=True)
        others = [size for axis, size in enumerate(self.shape) if axis not in axes]
        return result if keep else result.reshape(others)


@dataclass
class IntegerUse:
    """What a reference does with an integer operand, which tells the values that are valid."""

    below: set[int] = field(default_factory=set)
    up_to: set[int] = field(default_factory=set)
    specials: set[int] = field(default_factory=set)
    # Whether it says where to write, so that a repeated value has no one right result.
    is_scattered_by: bool = False

    def note_comparison(self, op: str, constant: Array) -> None:
        least, most = int(constant.min()), int(constant.max())
        is_equality = op in ("equal", "not_equal")
        if least == most and is_equality:
            self.specials.add(least)
        elif least == 0 and most > 0:
            (self.below if is_equality else self.up_to).add(most + 1)


@dataclass(frozen=True)
class Trace:
    """One call, as the checker's TracedCall. `changed` has the operands that end as results."""

    values: str
    constants: dict[int, _native.Host]
    results: list[int]
    own_results: list[tuple[_native.Host, str]]
    depends_on_values: bool
    dtypes: list[str]
    changed: list[int]
    uses: dict[int, IntegerUse]
    # By result, the operand that it is a view of, or None. By constant, the user's line for it.
    views: list[int | None]
    lines: dict[int, str]

    def without_changes(self) -> Trace:
        end = len(self.results) - len(self.changed)
        return replace(self, results=self.results[:end], own_results=self.own_results[:end],
                       dtypes=self.dtypes[:end], changed=[])


class Result(NamedTuple):
    value: Value
    # From the function's own run in `float64`.
    own: Array
    dtype: str
    # The operand that it is a view of, if that has not changed.
    view_of: int | None


class Graph:
    def __init__(self, has_backward: bool = False) -> None:
        self.has_backward = has_backward
        self.values: list[Value] = []
        self.operands: list[Value] = []
        self.uses: dict[int, IntegerUse] = defaultdict(IntegerUse)
        self.depends_on_values = False
        self.lines: dict[Value, str] = {}

    def add(self, value: Value) -> Value:
        self.values.append(value)
        if value.rank > MAX_RANK or value.constant is not None:
            self.lines[value] = users_line()
        return value

    def operand(self, shape: Sequence[int], dtype: str) -> Value:
        kind = kind_of(dtype)
        self.operands.append(Value(
            self, "", (), {}, tuple(shape), kind, element_type(dtype), "visible",
            from_floats=kind == "f", origin=len(self.operands) if kind == "i" else None))
        return self.operands[-1]

    def constant(self, values: Array, dtype: str = "") -> Value:
        """It has a `dtype` if it is one of the reference's own."""
        kind = kind_of(values.dtype.name)
        if kind == "i":  # The ends of a wider type stand for "no limit".
            values = values.astype(np.int64).clip(-2**31, 2**31 - 1)
        with np.errstate(over="ignore"):
            values = np.array(values, HOST_TYPES[kind])
        return self.add(Value(self, "", (), {}, values.shape, kind,
                              element_type(dtype or HOST_TYPES[kind]),
                              "visible" if dtype else "inner", values))

    def scalar(self, number: float, kind: str) -> Value:
        return self.constant(np.array({"f": float, "i": int, "b": bool}[kind](number)))

    def read_out(self, value: Value) -> bool:
        """Whether Python code may see the value: no rounding can change it."""
        self.depends_on_values |= value.constant is None
        return not value.from_floats

    def finish(self, results: Sequence[Result], changed: list[int]) -> Trace:
        needed = {result.value for result in results}
        for value in reversed(self.values):
            needed.update(filter(None, value.operands) if value in needed else ())
        values = self.operands + [value for value in self.values if value in needed]
        for value in (value for value in values if value.rank > MAX_RANK):
            raise untraceable(f"needs a tensor with more than {MAX_RANK} axes",
                              self.lines.get(value, "its operands"))
        positions: dict[Value | None, int] = {value: i for i, value in enumerate(values)}
        positions[None] = -1
        listed = [{"op": x.op, "operands": [positions[each] for each in x.operands],
                   "attributes": x.attributes, "shape": x.shape, "type": x.type, "kind": x.role}
                  for x in values]
        constants = {x: x.constant for x in values if x.constant is not None}
        lines = {positions[x]: self.lines[x] for x in constants}
        # Values refer to their graph, so this frees large constants without waiting for a cycle.
        self.values, self.lines = [], {}
        return Trace(
            json.dumps(listed, default=int),
            {positions[x]: to_host(array) for x, array in constants.items()},
            [positions[each.value] for each in results],
            [(to_host(each.own), element_type(each.dtype)) for each in results],
            self.depends_on_values, [each.dtype for each in results], changed, self.uses,
            [each.view_of for each in results], lines)
