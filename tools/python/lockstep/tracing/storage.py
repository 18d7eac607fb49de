"""Tensors that share memory. Every view and every write in place follows from strides alone."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .graph import MAX_RANK, Result, Shape, Value


class Layout(NamedTuple):
    """Where a tensor's elements lie in its storage, counted in elements."""

    shape: Shape
    strides: Shape
    offset: int

    def moving_axes(self) -> list[int]:
        """Those along which the position changes, from the outermost in."""
        axes = [axis for axis, size in enumerate(self.shape) if size > 1 and self.strides[axis]]
        return sorted(axes, key=lambda axis: -self.strides[axis])

    def positions(self) -> Array:
        positions = np.full(self.shape, self.offset)
        for index, stride in zip(np.indices(self.shape, sparse=True), self.strides, strict=True):
            positions += index * stride
        return positions

    def fills(self, size: int) -> bool:
        """Whether it has each of so many elements once."""
        stride = 1
        for axis in reversed(self.moving_axes()):
            stride *= self.shape[axis] if self.strides[axis] == stride else 0
        return stride == size == math.prod(self.shape) and self.offset == 0


def _view(flat: Value, layout: Layout) -> Value:
    """As a block of a reshaped tensor where it is one, since the checker can sample those."""
    axes = layout.moving_axes()
    strides = [layout.strides[axis] for axis in axes]
    sizes = [layout.shape[axis] for axis in axes]
    if not strides or strides[-1] != 1:
        strides, sizes = [*strides, 1], [*sizes, 1]
    outer = [flat.size, *strides[:-1]]
    if 0 in layout.shape or len(strides) > MAX_RANK or min(strides) < 0 or any(
            whole % stride for whole, stride in zip(outer, strides, strict=True)):
        return flat.take(layout.positions())
    grid = [whole // stride for whole, stride in zip(outer, strides, strict=True)]
    starts = [int(start) for start in np.unravel_index(layout.offset, grid)]
    if any(start + size > most for start, size, most in zip(starts, sizes, grid, strict=True)):
        return flat.take(layout.positions())
    block = flat.reshape(grid).part(starts, sizes).reshape(sizes[:len(axes)])
    kept = [size if axis in axes else 1 for axis, size in enumerate(layout.shape)]
    # Axes of size 1 go in before the transpose, so that a product can take it in.
    order = [axis for axis in range(len(kept)) if axis not in axes] + axes
    block = block.reshape([kept[axis] for axis in order])
    return block.transpose(np.argsort(order).tolist()).broadcast_to(layout.shape)


class Storage:
    """`constant` gives a tensor's values, for as long as the storage holds only constants."""

    def __init__(self, size: int, constant: Callable[[Layout], Value]) -> None:
        self.size, self.constant = size, constant
        self.flat: Value | None = None
        self.views: dict[Layout, Value] = {}
        self.writes = 0

    def read(self, layout: Layout) -> Value:
        if layout not in self.views:
            self.views[layout] = _view(self.flat, layout) if self.flat else self.constant(layout)
        return self.views[layout]

    def write(self, layout: Layout, value: Value) -> None:
        if layout.fills(self.size):
            axes = layout.moving_axes()
            order = [axis for axis in range(value.rank) if axis not in axes] + axes
            self.flat = value.transpose(order).reshape([self.size])
        elif value.size:
            self.flat = self.flat or self.constant(Layout((self.size,), (1,), 0))
            positions = value.graph.constant(layout.positions().ravel())
            self.flat = self.flat.put_along(positions, value.reshape([value.size]), 0)
        self.views = {layout: value}
        self.writes += 1

    def forget_views(self) -> None:
        """After a constant has been written among constants."""
        self.views = {}


def results_among(tensors: Sequence[tuple[Storage, Layout, Array, str]], count: int,
                  may_change: int) -> tuple[list[Result], list[int]]:
    """A call's results, and the positions of the operands that have changed.

    The first `count` tensors are its operands, and the others are what it returned. Each comes with
    its own values and its dtype. Those of the first `may_change` that changed are results too.
    """
    changed = [i for i, (storage, *_) in enumerate(tensors[:may_change]) if storage.writes > 1]
    owners = {storage: i for i, (storage, *_) in enumerate(tensors[:count]) if i not in changed}
    return [Result(storage.read(layout), own, dtype, owners.get(storage))
            for storage, layout, own, dtype in (*tensors[count:], *(tensors[i] for i in changed))
            ], changed
