"""Convolutions and pools with one to three spatial axes, which come last."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from .formulas import matmul
from .graph import Value

Sizes = Sequence[int]


def sliding_taps(count: int, window: int, stride: int, padding: int, dilation: int = 1) -> Array:
    """For each of so many results along an axis, the positions that its window reads."""
    return np.arange(count)[:, None] * stride - padding + np.arange(window) * dilation


def adaptive_taps(size: int, count: int) -> Array:
    """The same for an adaptive pool. A short window ends in positions of -1."""
    starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    taps = starts[:, None] + np.arange((ends - starts).max())
    return np.where(taps < ends[:, None], taps, -1)


def _take_or_zero(x: Value, taps: Array, axis: int) -> Value:
    return x.take(np.where(taps < 0, x.shape[axis], taps), axis)


def _convolve(x: Value, w: Value, strides: Sizes, pads: Sequence[Sizes], dilations: Sizes,
              groups: int) -> Value:
    """`pads` has the cells before and after each spatial axis."""
    sizes = [(size + sum(pad) - dilation * (window - 1) - 1) // stride + 1
             for size, window, stride, pad, dilation
             in zip(x.shape[2:], w.shape[2:], strides, pads, dilations, strict=True)]
    batch, channels, outputs = x.shape[0], x.shape[1], w.shape[0]
    if len(sizes) == 1:
        x, w = (each.reshape([*each.shape[:2], 1, each.shape[2]]) for each in (x, w))
        return _convolve(x, w, [1, *strides], [(0, 0), *pads], [1, *dilations], groups).reshape(
            [batch, outputs, *sizes])
    if len(sizes) == 3:
        # The taps along the depth join the channels, so that each result is still one sum.
        depth, window = sizes[0], w.shape[2]
        taps = sliding_taps(depth, window, strides[0], pads[0][0], dilations[0])
        x = _take_or_zero(x, taps, 2).move_axis(2, 1)
        planes = _convolve(x.reshape([batch * depth, channels * window, *x.shape[-2:]]),
                           w.reshape([outputs, w.shape[1] * window, *w.shape[3:]]),
                           strides[1:], pads[1:], dilations[1:], groups)
        return planes.reshape([batch, depth, outputs, *sizes[1:]]).move_axis(1, 2)
    return x.step("conv2d", [w.transpose([2, 3, 1, 0])], [batch, outputs, *sizes], layout="nchw",
                  strides=list(strides), dilations=list(dilations), padding=[*pads[0], *pads[1]],
                  groups=groups)


def convolution(x: Value, w: Value, strides: Sizes, padding: Sizes, dilations: Sizes,
                groups: int) -> Value:
    """The filter is [outputs, channels / groups, ...]."""
    return _convolve(x, w, strides, [(pad, pad) for pad in padding], dilations, groups)


def _swap_within_groups(x: Value, groups: int) -> Value:
    """From [groups * a, b, ...] to [groups * b, a, ...]."""
    a, b, rest = x.shape[0] // groups, x.shape[1], x.shape[2:]
    return x.reshape([groups, a, b, *rest]).move_axis(2, 1).reshape([groups * b, a, *rest])


def transposed_convolution(x: Value, w: Value, sizes: Sizes, strides: Sizes, padding: Sizes,
                           dilations: Sizes, groups: int) -> Value:
    """As a plain one with a mirrored filter, over an image that has zeros between its cells."""
    w = _swap_within_groups(w, groups)
    for axis, (size, stride, pad, dilation) in enumerate(
            zip(sizes, strides, padding, dilations, strict=True), 2):
        reach = dilation * (w.shape[axis] - 1)
        cells = np.arange(size + reach) - reach + pad
        x = _take_or_zero(x, np.where(cells % stride == 0, cells // stride, -1), axis)
        w = w.take(np.arange(w.shape[axis])[::-1], axis)
    return convolution(x, w, [1] * len(sizes), [0] * len(sizes), dilations, groups)


def filter_gradient(x: Value, dy: Value, shape: Sizes, strides: Sizes, padding: Sizes,
                    dilations: Sizes, groups: int) -> Value:
    """The batch takes the place of the channels, and `dy` that of the filter."""
    batch, channels, rest = x.shape[0], x.shape[1] // groups, x.shape[2:]
    x = x.reshape([batch, groups, channels, *rest]).transpose([2, 1, 0, *range(3, x.rank + 1)])
    sums = convolution(x.reshape([channels, groups * batch, *rest]), dy.move_axis(1, 0), dilations,
                       padding, strides, groups)
    return sums.move_axis(1, 0).part([0] * len(shape), shape)


def average_pool(x: Value, taps: Sequence[Array], counts: Sequence[Array]) -> Value:
    """For each spatial axis, `counts` has each window's factor in its divisor."""
    for axis, each in enumerate(taps, x.rank - len(taps)):
        x = _take_or_zero(x, each, axis).reduce("sum", axis + 1, keep=False)
    divisors = math.prod(np.ix_(*counts), start=np.ones(()))
    return x / x.graph.constant(divisors)


def average_pool_gradient(dy: Value, sizes: Sizes, taps: Sequence[Array],
                          counts: Sequence[Array]) -> Value:
    """`sizes` are those of the image's spatial axes."""
    dx = (dy / dy.graph.constant(math.prod(np.ix_(*counts), start=np.ones(())))).stored()
    for axis, (size, each) in enumerate(zip(sizes, taps, strict=True), dy.rank - len(taps)):
        is_read = dy.graph.constant((each[:, :, None] == np.arange(size)).sum(1).astype(float))
        dx = matmul(dx.move_axis(axis, -1), is_read).move_axis(dy.rank - 1, axis)
    return dx


def max_pool(x: Value, taps: Sequence[Array]) -> tuple[Value, Value]:
    """The maxima, and the position of the first of each among all spatial cells."""
    first = x.rank - len(taps)
    cells = np.arange(math.prod(x.shape[first:])).reshape(x.shape[first:])
    positions = x.graph.constant(cells).broadcast_to(x.shape)
    for axis, each in reversed(list(enumerate(taps, first))):
        # A tap outside the image reads its neighbour again, so that the first maximum stays first.
        is_inside = (each >= 0) & (each < x.shape[axis])
        least = np.where(is_inside, each, x.shape[axis] - 1).min(1, keepdims=True)
        inside = np.maximum.accumulate(np.where(is_inside, each, least), 1)
        windows = x.take(inside, axis)
        best = windows.step("argmax", shape=windows.resized(axis + 1, 1), kind="i", axis=axis + 1,
                            keep_dims=True)
        x = windows.reduce("max", axis + 1, keep=False)
        positions = positions.take(inside, axis).take_along(best, axis + 1).reshape(x.shape)
    return x, positions
