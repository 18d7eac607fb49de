"""Ops from ONNX's text, for what onnx.reference lacks or has wrong.

Where ONNX Runtime runs the node, an answer from here is kept only if it agrees.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from nodes import Array, Node

#: Each with how many of alpha and beta it takes.
ACTIVATIONS: dict[str, tuple[Callable[..., Array], int]] = {
    "Relu": (lambda x: np.maximum(x, 0), 0),
    "Tanh": (np.tanh, 0),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 0),
    "Softsign": (lambda x: x / (1 + abs(x)), 0),
    "Softplus": (lambda x: np.log1p(np.exp(x)), 0),
    "LeakyRelu": (lambda x, alpha: np.where(x < 0, alpha * x, x), 1),
    "Elu": (lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x), 1),
    "ThresholdedRelu": (lambda x, alpha: np.where(x > alpha, x, 0), 1),
    "HardSigmoid": (lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1), 2),
    "Affine": (lambda x, alpha, beta: alpha * x + beta, 2),
    "ScaledTanh": (lambda x, alpha, beta: alpha * np.tanh(beta * x), 2),
}


def activations_of(node: Node, directions: int) -> list[Callable[[Array], Array]]:
    usual = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
    lists = [iter(node.attributes.get(f"activation_{name}", [])) for name in ("alpha", "beta")]

    def bound(name: str) -> Callable[[Array], Array]:
        function, count = ACTIVATIONS[name]
        parameters = [next(each) for each in lists[:count]]
        return lambda x: function(x, *parameters)

    return list(map(bound, node.attributes.get("activations", usual[node.op] * directions)))


def cell(node: Node, acts: list[Any], wx: Array, r: Array, rb: Array, p: Array, *was: Array) -> Any:
    """The next hidden state and the next cell, of one sequence."""
    h, c = was
    limit = node.attributes.get("clip", np.inf)

    def act(number: int, x: Array) -> Array:
        return acts[number](np.clip(x, -limit, limit))

    sums = wx + r @ h + rb
    if node.op == "RNN":
        return act(0, sums[0]), c
    if node.op == "GRU":
        update, reset = act(0, sums[:2])
        is_linear = node.attributes.get("linear_before_reset")
        recurred = reset * (r[2] @ h + rb[2]) if is_linear else r[2] @ (reset * h) + rb[2]
        return (1 - update) * act(1, wx[2] + recurred) + update * h, c
    admit = act(0, sums[0] + p[0] * c)
    keep = 1 - admit if node.attributes.get("input_forget") else act(0, sums[2] + p[2] * c)
    c = keep * c + admit * act(1, sums[3])
    return act(0, sums[1] + p[1] * c) * acts[2](c), c


def recurrent(node: Node, x: Array, w: Array, r: Array, *optional: Array) -> list[Array]:
    (times, batch, _), (directions, rows, width) = x.shape, r.shape
    state = (directions, batch, width)
    defaults = [np.zeros((directions, 2 * rows)), np.full(batch, times), np.zeros(state)]
    defaults += [np.zeros(state), np.zeros((directions, 3 * width))]
    b, lengths, h, c, p = (
        default if operand is None else operand.copy()
        for default, operand in itertools.zip_longest(defaults, optional)
    )
    y = np.zeros((times, *state))
    acts = activations_of(node, directions)
    for d, n in np.ndindex(directions, batch):
        is_reversed = d == 1 or node.attributes.get("direction") == "reverse"
        wb, rb = b[d].reshape(2, -1, width)
        for t in range(lengths[n])[:: -1 if is_reversed else 1]:
            wx = (w[d] @ x[t, n]).reshape(-1, width) + wb
            weights = r[d].reshape(-1, width, width), rb, p[d].reshape(3, width)
            h[d, n], c[d, n] = cell(
                node, acts[d * len(acts) // 2 :], wx, *weights, h[d, n], c[d, n]
            )
            y[t, d, n] = h[d, n]
    return [y, h, c]


def in_layout(node: Node, x: Array, *operands: Array) -> list[Array]:
    if not node.attributes.get("layout"):
        return recurrent(node, x, *operands)
    operands = (*operands[:4], *(state.swapaxes(0, 1) for state in operands[4:6]), *operands[6:])
    y, *states = recurrent(node, x.swapaxes(0, 1), *operands)
    return [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]


def lrn(node: Node, x: Array) -> list[Array]:
    given = {"alpha": 1e-4, "beta": 0.75, "bias": 1, **node.attributes}
    size = int(given["size"])
    sums = [
        np.square(x[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1]).sum(1)
        for c in range(x.shape[1])
    ]
    return [x / (given["bias"] + given["alpha"] / size * np.stack(sums, 1)) ** given["beta"]]


def global_lp_pool(node: Node, x: Array) -> list[Array]:
    p = node.attributes.get("p", 2)
    return [(abs(x) ** p).sum(tuple(range(2, x.ndim)), keepdims=True) ** (1 / p)]


def along_axis(node: Node, x: Array) -> list[Array]:
    """Before opset 13, x is taken as a matrix."""
    rows = x.reshape(int(np.prod(x.shape[: node.attributes.get("axis", 1)])), -1)
    if node.op == "Hardmax":
        return [np.eye(rows.shape[1])[rows.argmax(1)].reshape(x.shape)]
    shares = (np.exp(rows) / np.exp(rows).sum(1, keepdims=True)).reshape(x.shape)
    return [np.log(shares) if node.op == "LogSoftmax" else shares]


def windows_of(node: Node, x: Array, taps: Any, border: float) -> Array:
    """As [N, C, *places, *taps]."""
    rank, given = len(taps), node.attributes
    strides, dilations = (np.array(given.get(key, [1] * rank)) for key in ("strides", "dilations"))
    before, after = np.reshape(given.get("pads", [0] * 2 * rank), (2, rank))
    sizes, spans = np.array(x.shape[2:]), (np.array(taps) - 1) * dilations + 1
    if given.get("auto_pad", "").startswith("SAME"):
        total = np.maximum((-(-sizes // strides) - 1) * strides + spans - sizes, 0)
        before = total // 2 if given["auto_pad"] == "SAME_UPPER" else total - total // 2
        after = total - before
    if given.get("ceil_mode"):
        after = after + (spans - sizes - before - after) % strides
    cells = [(0, 0), (0, 0), *zip(before, after, strict=True)]
    padded = np.pad(x.astype(float), cells, constant_values=border)
    axes: Any = tuple(range(2, x.ndim))
    views: Array = np.lib.stride_tricks.sliding_window_view(padded, tuple(spans), axes)
    return views[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]


def pool(node: Node, x: Array) -> list[Array]:
    taps, p = node.attributes["kernel_shape"], node.attributes.get("p", 2)
    axes = tuple(range(-len(taps), 0))
    if node.op == "MaxPool":
        return [windows_of(node, x, taps, -np.inf).max(axes).astype(x.dtype)]
    return [(abs(windows_of(node, x, taps, 0)) ** p).sum(axes) ** (1 / p)]


def conv(node: Node, x: Array, w: Array) -> list[Array]:
    """Of one group."""
    windows = np.moveaxis(windows_of(node, x, w.shape[2:], 0), 1, x.ndim - 1)
    return [np.moveaxis(np.tensordot(windows, np.moveaxis(w, 0, -1), x.ndim - 1), -1, 1)]


def integer_conv(node: Node, x: Array, w: Array, x_zero: Array, w_zero: Array) -> list[Array]:
    return [conv(node, x.astype(int) - x_zero, w.astype(int) - w_zero)[0].astype("int32")]


def quantised_conv(node: Node, *operands: Array) -> list[Array]:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero = operands
    steps = np.rint(integer_conv(node, x, w, x_zero, w_zero)[0] * x_scale * w_scale / scale)
    limits = np.iinfo(zero.dtype)
    return [np.clip(steps + zero, limits.min, limits.max).astype(zero.dtype)]


def conv_transpose(node: Node, x: Array, w: Array, bias: Array = 0) -> list[Array]:
    """Without dilations, and with no pads but those that `output_shape` implies."""
    strides = np.array(node.attributes.get("strides", [1] * (x.ndim - 2)))
    groups = node.attributes.get("group", 1)
    full = (np.array(x.shape[2:]) - 1) * strides + w.shape[2:]
    y: Array = np.zeros((len(x), groups, w.shape[1], *full))
    for n, channel, *place in np.ndindex(x.shape):
        cells = map(slice, strides * place, strides * place + w.shape[2:])
        y[(n, channel * groups // len(w), ..., *cells)] += x[(n, channel, *place)] * w[channel]
    y = y.reshape(len(x), -1, *full) + np.reshape(bias, (-1, *[1] * len(full)))
    total = full - node.attributes.get("output_shape", full)
    return [y[(..., *map(slice, total - total // 2, full - total // 2))]]


def pad(node: Node, x: Array, pads: Array) -> list[Array]:
    """With zeros. A negative pad cuts."""
    cells = pads.reshape(2, -1).T
    y = np.pad(x, np.maximum(cells, 0))
    cuts = np.maximum(-cells, 0)
    return [y[tuple(map(slice, cuts[:, 0], y.shape - cuts[:, 1]))]]


def batch_norm(node: Node, x: Array, *parameters: Array) -> list[Array]:
    """With `spatial` 0."""
    scale, offset, mean, variance = parameters
    return [(x - mean) / np.sqrt(variance + 1e-5) * scale + offset]


def lp_normalization(node: Node, x: Array) -> list[Array]:
    p, axis = node.attributes.get("p", 2), node.attributes.get("axis", -1)
    return [x / np.linalg.norm(x, p, axis, keepdims=True)]


def early_resize(node: Node, x: Array, *operands: Array) -> list[Array]:
    """Linear before opset 11, or else nearest by `tf_half_pixel_for_nn`."""
    for axis, scale in enumerate(operands[-1]):
        size, places = x.shape[axis], np.arange(int(x.shape[axis] * scale))
        places = places / scale if node.opset < 11 else np.ceil((places + 0.5) / scale - 0.5)
        weights = [np.interp(places, range(size), row) for row in np.eye(size)]
        x = np.moveaxis(np.tensordot(x, weights, (axis, 0)), -1, axis)
    return [x]


#: Each covers only the forms that the reference does not.
DEFINITIONS: dict[str, Callable[..., list[Array]]] = {
    **dict.fromkeys(["RNN", "GRU", "LSTM"], in_layout),
    **dict.fromkeys(["Softmax", "LogSoftmax", "Hardmax"], along_axis),
    **dict.fromkeys(["MaxPool", "LpPool"], pool),
    **dict.fromkeys(["Resize", "Upsample"], early_resize),
    "BatchNormalization": batch_norm,
    "Conv": conv,
    "DequantizeLinear": lambda _, x, scale: [x * scale.astype(float)],
    "ConvInteger": integer_conv,
    "QLinearConv": quantised_conv,
    "ConvTranspose": conv_transpose,
    "GatherElements": lambda node, x, at: [np.take_along_axis(x, at, node.attributes["axis"])],
    "GlobalMaxPool": lambda _, x: [x.max(tuple(range(2, x.ndim)), keepdims=True)],
    "LpNormalization": lp_normalization,
    "Mean": lambda _, *operands: [sum(operands) / len(operands)],
    "Pad": pad,
    "LRN": lrn,
    "GlobalLpPool": global_lp_pool,
}
