"""The nodes of cases/lowerings/.

Sizes, pads and strides differ between axes and ends, so that a swap shows. Each attribute is left
out in one node and given in another. Points on which ONNX's text is open are avoided.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from math import inf, nan
from typing import Any

from nodes import (
    FIRST,
    LAST,
    Branch,
    Json,
    Node,
    Tensor,
    bools,
    fixed,
    floats,
    given,
    integers,
    node,
    octets,
    positive,
)
from onnx import TensorProto as Type

Nodes = Iterator[Node]

#: On both sides of the usual thresholds, and on them.
LINE = given([-7, -3, -2.5, -1.5, -1, -0.5, -0.3, 0, 0.3, 0.5, 0.7, 1, 1.2, 1.5, 2.5, 3, 7])
CUBE = floats(2, 3, 4)
TIES = integers(3, 5, low=0, high=2)


def arithmetic() -> Nodes:
    for op in ("Add", "Sub", "Mul", "Div"):
        yield node(op, floats(2, 1, 3), positive(2, 1))
        yield node(op, given([7, -7, 7, -7, 6], "int64"), given([2, 2, -2, -2, -3], "int64"))
        yield node(op, given([100, -100, 127], "int8"), given([99, 77, -3], "int8"))
        yield node(op, given([200, 3], "uint8"), fixed(given(100, "uint8")))
    for op, x in product(("Abs", "Neg", "Sign", "Relu"), (LINE, integers(8))):
        yield node(op, x)
    for op in ("Sum", "Mean", "Min", "Max"):
        yield node(op, floats(2, 3), floats(2, 3))
        yield node(op, floats(3))
        yield node(op, floats(2, 3), floats(3), floats(2, 1), floats(2, 1, 1))
    for op in ("Min", "Max"):
        yield node(op, integers(2, 3), integers(3))
    for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"):
        yield node(op, given([[-1], [0.5], [2]]), given([-1, 0.5, nan]))
        yield node(op, given([-3, 2, 5], "int64"), 2)
        yield node(op, 2, given([-3, 2, 5], "int64"))
    for op in ("And", "Or", "Xor", "Equal"):
        yield node(op, given([[0], [1]], "bool"), given([0, 1], "bool"))
    yield node("Not", given([0, 1], "bool"))
    yield node("Where", given([[0], [1]], "bool"), floats(3), floats(2, 1, 1))
    yield node("Where", bools(6), integers(6, type="int64"), 20)
    signs = given([7, -7, 7, -7, 6], "int32"), given([3, 3, -3, -3, -3], "int32")
    yield node("Mod", *signs)
    yield node("Mod", *signs, fmod=1)
    yield node("Mod", given([7.5, -7.5, 7.5, -7.5]), given([2, 2, -2, -2]), fmod=1)
    yield node("Pow", positive(2, 3), floats(3))
    for exponent in (2.0, [[2.0]], 3.0, -1.0, 3, given([2, 3, -1, -2], "int64")):
        yield node("Pow", given([-1.5, -0.5, 2, -3]), exponent)
    yield node("Pow", given([-3, 2, 0, -1, 5], "int32"), given([3, 20, 0, 101, 1], "int32"))
    yield node("Pow", given([4, 10, -2], "int32"), given([0.5, 1.5, 3]))
    for x in (integers(6, low=-70000, high=70000), octets("uint8", 6), octets("int8", 6)):
        yield node("BitwiseNot", x)
        for op in ("BitwiseAnd", "BitwiseOr", "BitwiseXor"):
            yield node(op, x, x)
    for direction, kind in product(("LEFT", "RIGHT"), ("uint8", "uint32")):
        yield node(
            "BitShift", given([201, 5, 77], kind), given([1, 0, 5], kind), direction=direction
        )


def functions() -> Nodes:
    for op in ("Acos", "Asin", "Atanh", "Tan"):
        yield node(op, given([-0.9, -0.4, 0, 0.2, 0.8]))
    for op in ("Log", "Sqrt", "Reciprocal"):
        yield node(op, given([0.01, 0.5, 1, 3, 100]))
    yield node("Acosh", given([1, 1.5, 30]))
    for op in (
        "Asinh Atan Ceil Cos Cosh Erf Exp Floor Round Sigmoid Sin Sinh Softplus Tanh Identity Elu "
        "LeakyRelu ThresholdedRelu Selu Celu Gelu HardSigmoid HardSwish Swish Mish Softsign Shrink"
    ).split():
        yield node(op, LINE)
    for op in ("LeakyRelu", "ThresholdedRelu", "Elu", "Selu", "Celu", "HardSigmoid", "Swish"):
        yield node(op, LINE, alpha=0.5)
    yield node("Selu", LINE, gamma=1.5)
    yield node("HardSigmoid", LINE, beta=0.25)
    for approximate in ("none", "tanh"):
        yield node("Gelu", LINE, approximate=approximate)
    yield node("Shrink", LINE, bias=0.25, lambd=1.0)
    yield node("Shrink", given([-5, -2, -1, 0, 1, 2, 5], "int32"), bias=1.0, lambd=1.5)
    yield node("Shrink", given([-5, -2, -1, 0, 1, 2, 5], "int32"), bias=2.5, lambd=1.0)
    special = given([-inf, -1, 0, inf, nan])
    yield node("IsNaN", special)
    yield node("IsInf", special)
    yield node("IsInf", special, detect_negative=0)
    yield node("IsInf", special, detect_positive=0)
    for bounds in ((), (-1.0,), (None, 2.0), (-1.0, 2.0), (2.0, -1.0), (given(-1), given(2))):
        yield node("Clip", LINE, *bounds)
    yield node("Clip", LINE, None, given(2))
    yield node("Clip", LINE, given(-1))
    yield node("Clip", integers(8, type="int64"), -2, 3)
    yield node("Clip", LINE, opset=10, min=-1.0)
    yield node("Clip", LINE, opset=10, max=2.0)
    for slope in (floats(3), fixed(floats(3, 1)), floats()):
        yield node("PRelu", floats(1, 3, 3), slope)
    yield node("PRelu", integers(2, 3), integers(3))
    yield node("Dropout", floats(3))
    yield node("Dropout", floats(3), opset=10, ratio=0.25)
    yield node("Dropout", floats(3), 0.25, fixed(given(0, "bool")), results=2, seed=1)
    yield node("Dropout", floats(3), 0.0, fixed(given(1, "bool")), results=2)


def constants() -> Nodes:
    yield node("Constant", value=fixed(floats(2, 3)))
    yield node("Constant", value=fixed(given([1, -2], "int64")))
    forms: Json = {
        "value_float": 1.5,
        "value_floats": [1.5],
        "value_int": -3,
        "value_ints": [4, -3],
    }
    for name, value in forms.items():
        yield node("Constant", floats(), **{name: value})
    yield node("ConstantOfShape", [2, 3])
    for value in (given([1.5]), given([-7], "int64"), given([1], "bool")):
        yield node("ConstantOfShape", [2, 1], value=fixed(value))
    yield node("ConstantOfShape", [])
    yield node("Shape", CUBE)
    for start, end in ((1, 2), (-2, 9), (-9, -1), (2, 1)):
        yield node("Shape", CUBE, start=start, end=end)
    yield node("Size", CUBE)
    for steps in ((1, 8, 3), (8, 2, -3), (3, 1, 1), (0.5, 2.1, 0.5)):
        yield node("Range", *steps)
    yield node("EyeLike", floats(3, 4))
    yield node("EyeLike", floats(3, 4), k=2, dtype=Type.INT64)
    yield node("EyeLike", integers(4, 3), k=-1)
    for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield node(op, 7)
        yield node(op, 7, periodic=0, output_datatype=Type.FLOAT)
    for condition in (given(0, "bool"), given(1, "bool"), fixed(given([1], "bool"))):
        branches: Json = {"then_branch": Branch("Sub"), "else_branch": Branch("Mul")}
        yield node("If", condition, floats(3), floats(3), **branches)


def casts() -> Nodes:
    for to in (Type.INT32, Type.INT64, Type.INT8, Type.BOOL, Type.FLOAT16, Type.FLOAT):
        yield node("Cast", LINE, to=to)
        yield node("Cast", given([0, 1], "bool"), to=to)
    for to in (Type.INT8, Type.UINT8, Type.INT16, Type.UINT16, Type.BOOL, Type.FLOAT):
        yield node("Cast", given([-40000, -129, -1, 0, 200, 256, 70000], "int32"), to=to)
    yield node("Cast", given([2049, 2051, 65519, 65520, -1e6, nan]), to=Type.FLOAT16)
    yield node("Cast", LINE, to=Type.BFLOAT16)
    yield node("Cast", [0.7, -1.7], to=Type.INT64)
    for like in (given([1], "int32"), given([1], "bool"), given([1], "float16")):
        yield node("CastLike", LINE, like)
    halves = given([-200, -1.25, -0.75, -0.25, 0.25, 0.75, 1.25, 1.4, 200])
    yield node("QuantizeLinear", halves, 0.5)
    yield node("QuantizeLinear", halves, 0.5, output_dtype=Type.INT8)
    for kind in ("uint8", "int8", "uint16", "int16"):
        zero = fixed(given(3, kind))
        yield node("QuantizeLinear", halves, 0.5, zero)
        yield node("DequantizeLinear", given([0, 3, 120], kind), 0.5, zero)
    yield node("DequantizeLinear", given([-70000, 3], "int32"), 0.5)
    yield node(
        "DequantizeLinear", octets("int8", 4), given(0.5, "float16"), output_dtype=Type.FLOAT
    )
    layouts: list[tuple[tuple[int, ...], Json]] = [
        ((3,), {}),
        ((3,), {"axis": 0}),
        ((3,), {"axis": -1}),
        ((3, 2, 3), {"block_size": 2}),
        ((3, 3, 2), {"block_size": 2, "axis": 2}),
    ]
    for shape, layout in layouts:
        scale, zero = floats(*shape, low=0.02, high=0.2), integers(*shape, type="int8")
        yield node("QuantizeLinear", floats(3, 3, 3), scale, zero, **layout)
        yield node("DequantizeLinear", octets("int8", 3, 3, 3), scale, zero, **layout)
    for x in (floats(2, 4), positive(5), floats(5, high=-0.5)):
        yield node("DynamicQuantizeLinear", x, results=3)


def movement() -> Nodes:
    x, matrix = floats(2, 3, 2), floats(3, 4)
    for shape in ([4, 3], [0, -1], [-1, 0, 1]):
        yield node("Reshape", x, shape)
    yield node("Reshape", floats(2, 0), [0, 3], allowzero=1)
    yield node("Flatten", x)
    for axis in (0, 2, 3, -1):
        yield node("Flatten", x, axis=axis)
    yield node("Squeeze", floats(1, 2, 1))
    for op, axes in product(("Squeeze", "Unsqueeze"), ([0], [-1], [2, 0])):
        yield node(op, floats(1, 2, 1), axes)
        yield node(op, floats(1, 2, 1), opset=12, axes=axes)
    yield node("Transpose", CUBE)
    yield node("Transpose", CUBE, perm=[1, 2, 0])
    for cut in (
        ([1], [3]),
        ([1, -3], [LAST, -1]),
        ([1, 0], [9, 2], [-1, 0]),
        ([0, 1], [3, 4], None, [2, 2]),
        ([-1], [FIRST], [1], [-1]),
        ([9, 3], [0, -9], [0, 1], [-1, -2]),
        ([2], [1]),
    ):
        yield node("Slice", matrix, *cut)
    yield node("Slice", matrix, opset=9, starts=[1], ends=[-1])
    yield node("Slice", matrix, opset=9, starts=[1], ends=[9], axes=[1])
    yield node("Split", matrix, [1, 2], results=2)
    yield node("Split", floats(2, 7), results=3, num_outputs=3, axis=-1)
    yield node("Split", matrix, results=2, opset=13, axis=1)
    yield node("Split", matrix, results=3, opset=11, axis=1, split=[1, 0, 3])
    yield node("Concat", floats(1, 2), floats(2, 2), axis=0)
    yield node("Concat", floats(2, 1), floats(2, 0), floats(2, 2), axis=-1)
    yield node("Pad", matrix, [1, 0, 2, 3])
    yield node("Pad", matrix, [0, 1, 2, 0], 1.5)
    yield node("Pad", integers(2, 2, type="int64"), [1, 2], 7, [-1])
    yield node("Pad", matrix, [1, 0, 2, 1], None, [1, 0])
    yield node("Pad", matrix, opset=10, pads=[1, 0, 2, 3], value=1.5)
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield node("Pad", matrix, [2, 0, 1, 3], mode=mode)
    for mode in ("constant", "reflect", "edge"):
        yield node("Pad", matrix, opset=10, pads=[0, 2, 1, 0], mode=mode)
    yield node("Pad", matrix, [-1, 1, 0, -2])
    yield node("Pad", floats(3), [2, 7], mode="wrap")
    yield node("CenterCropPad", matrix, [6, 1])
    yield node("CenterCropPad", matrix, [7, 2], axes=[-1, 0])
    yield node("Tile", floats(2, 2), [2, 3])
    yield node("Expand", floats(3, 1), [2, 1, 2])
    yield node("Expand", floats(2, 1, 1), [3])
    yield node("DepthToSpace", floats(1, 8, 1, 2), blocksize=2)
    for mode in ("DCR", "CRD"):
        yield node("DepthToSpace", floats(1, 8, 2, 1), blocksize=2, mode=mode)
    yield node("SpaceToDepth", floats(1, 2, 2, 4), blocksize=2)
    yield node("Trilu", CUBE)
    for k, upper in product((-1, given(1, "int64")), (0, 1)):
        yield node("Trilu", matrix, k, upper=upper)


def indexing() -> Nodes:
    matrix = floats(3, 4)
    places = given([[2, -3], [1, 1]], "int64")
    yield node("Gather", matrix, [2, 0])
    yield node("Gather", matrix, -1, axis=1)
    yield node("Gather", CUBE, places, axis=-2)
    yield node("GatherElements", floats(3, 2), places)
    yield node("GatherElements", floats(2, 4), places, axis=-1)
    yield node("GatherND", CUBE, [[1, 2], [0, -1]])
    yield node("GatherND", CUBE, given([[[1, 2, 3]], [[0, 1, -2]]], "int64"))
    yield node("GatherND", CUBE, [[2], [0]], batch_dims=1)
    yield node("Scatter", matrix, [[2, 0], [1, 1]], floats(2, 2), opset=10)
    yield node("Scatter", matrix, [[3, 0], [1, 2]], floats(2, 2), opset=10, axis=1)
    yield node("ScatterElements", matrix, places, floats(2, 2))
    yield node("ScatterND", CUBE, [[1, 2], [0, -1]], floats(2, 4))
    for reduction in ("add", "mul", "min", "max"):
        yield node("ScatterElements", matrix, places, floats(2, 2), axis=-1, reduction=reduction)
        yield node("ScatterND", matrix, [[1], [2], [1]], floats(3, 4), reduction=reduction)
    cache, update = floats(2, 4, 2), floats(2, 2, 2)
    yield node("TensorScatter", cache, update)
    yield node("TensorScatter", cache, update, given([2, 1], "int64"), mode="linear")
    yield node("TensorScatter", cache, update, given([3, 1], "int64"), mode="circular")
    yield node("TensorScatter", floats(2, 2, 3), update, [1, 0], axis=2)
    yield node("TopK", matrix, [2], results=2)
    yield node("TopK", matrix, [2], results=2, axis=0, largest=0, sorted=1)
    yield node("TopK", matrix, results=2, opset=9, k=3)
    for largest in (0, 1):
        yield node("TopK", TIES, [4], results=2, largest=largest)
    yield node("OneHot", given([[2, 0], [1, 1]], "int64"), 3, [-1.0, 5.0])
    for axis in (0, 1, -2):
        yield node("OneHot", places, 4, [2, 7], axis=axis)
    yield node("OneHot", given([0, 2]), 3.0, given([-1, 5]))
    yield node("ReverseSequence", floats(3, 3, 2), given([3, 1, 2], "int64"))
    yield node("ReverseSequence", matrix, [4, 2, 3], batch_axis=0, time_axis=1)


def reductions() -> Nodes:
    kinds = "Sum Prod Max Min L1 L2 SumSquare Mean LogSum LogSumExp".split()
    for op in (f"Reduce{kind}" for kind in kinds):
        x = positive(2, 3, 2) if op == "ReduceLogSum" else floats(2, 3, 2)
        yield node(op, x)
        yield node(op, x, [-1, 0], keepdims=0)
        yield node(op, x, [1], noop_with_empty_axes=1)
        yield node(op, x, [], keepdims=0)
        yield node(op, x, [], noop_with_empty_axes=1)
        yield node(op, x, opset=12, axes=[-2])
        yield node(op, x, opset=7, axes=[0, 2], keepdims=0)
        if "Log" not in op:
            yield node(op, integers(4, 3), [1])
        if op != "ReduceMean":
            yield node(op, floats(2, 0), [1])
    yield node("ReduceProd", integers(2, 5, low=1, type="int64"), [1])
    yield node("ReduceLogSumExp", given([[100, 101], [-100, -102]]), [1])
    for op in ("ReduceMax", "ReduceMin"):
        yield node(op, given([[0, 0], [0, 1], [1, 1]], "bool"), [1])
    for op in ("ArgMax", "ArgMin"):
        yield node(op, CUBE)
        yield node(op, TIES, axis=-1, keepdims=0)
        yield node(op, TIES, axis=1, select_last_index=1)
    for op in ("CumSum", "CumProd"):
        yield node(op, floats(3, 2), 0)
        yield node(op, integers(2, 5, low=1, type="int64"), 1)
        for exclusive, reverse in ((1, 0), (0, 1), (1, 1)):
            yield node(op, floats(2, 5), -1, exclusive=exclusive, reverse=reverse)


def normalisation() -> Nodes:
    x = floats(2, 3, 2)
    for op, opset in product(("Softmax", "LogSoftmax", "Hardmax"), (13, 12)):
        yield node(op, x, opset=opset)
        for axis in (0, -2, 2):
            yield node(op, x, opset=opset, axis=axis)
    yield node("Hardmax", given([[1, 3, 3], [2, 2, 0]]))
    # Where the variance is near the default epsilon, a wrong one shows.
    faint = floats(2, 4, 2, low=-0.01, high=0.01)
    epsilons: list[Json] = [{}, {"epsilon": 0.001}]
    for epsilon in epsilons:
        moments = floats(4, low=-0.01, high=0.01), floats(4, low=1e-5, high=1e-4)
        yield node("BatchNormalization", faint, floats(4), floats(4), *moments, **epsilon)
        yield node("InstanceNormalization", faint, floats(4), floats(4), **epsilon)
        yield node("GroupNormalization", faint, floats(4), floats(4), num_groups=2, **epsilon)
        yield node("LayerNormalization", faint, floats(2), results=3, **epsilon)
        yield node("RMSNormalization", faint, floats(2), **epsilon)
    weights = [fixed(floats(3))] * 3 + [fixed(positive(3))]
    yield node("BatchNormalization", floats(2, 3), *weights, momentum=0.5)
    yield node("BatchNormalization", x, *[floats(3, 2)] * 3, positive(3, 2), opset=7, spatial=0)
    yield node("GroupNormalization", floats(2, 4, 2), floats(2), floats(2), opset=18, num_groups=2)
    yield node("InstanceNormalization", floats(1, 2, 2, 3), floats(2), floats(2))
    for axis in (1, -2):
        yield node("LayerNormalization", x, floats(3, 2), floats(3, 2), results=3, axis=axis)
        yield node("RMSNormalization", x, floats(3, 2), axis=axis)
    yield node("LayerNormalization", x, floats(2), floats(2), axis=0, stash_type=1)
    yield node("LpNormalization", x)
    yield node("LpNormalization", x, axis=1, p=1)
    yield node("LpNormalization", given([[0, 3], [0, -4]]), axis=0)
    yield node("MeanVarianceNormalization", floats(2, 2, 2, 3))
    yield node("MeanVarianceNormalization", CUBE, axes=[1, 2])
    yield node("LRN", floats(1, 5, 1, 2, low=-30, high=30), size=3)
    yield node("LRN", floats(2, 6, 2, 1), size=5, alpha=0.5, beta=0.6, bias=0.7)


def products() -> Nodes:
    for left, right in (
        ((2, 3), (3, 4)),
        ((3,), (3,)),
        ((3,), (2, 3, 2)),
        ((2, 2, 3), (3,)),
        ((2, 1, 2, 3), (3, 3, 1)),
    ):
        yield node("MatMul", floats(*left), floats(*right))
    yield node("MatMul", integers(2, 3), integers(3, 2))
    a = floats(3, 3)
    yield node("Gemm", floats(2, 3), floats(3, 4), floats(4))
    yield node("Gemm", a, a, alpha=0.5)
    yield node("Gemm", a, a, floats(3, 1), transA=1, beta=0.25)
    yield node("Gemm", a, fixed(a), fixed(floats()), transB=1, alpha=-1.5)
    yield node("Gemm", floats(3, 2), floats(4, 3), floats(2, 4), transA=1, transB=1, beta=0.0)
    yield node("Gemm", integers(2, 3), integers(3, 2), integers(2), alpha=2.0, beta=3.0)
    sums: tuple[tuple[Any, ...], ...] = (
        ("ij,jk->ik", (2, 3), (3, 4)),
        ("kj,ji", (2, 3), (3, 4)),
        ("ii->i", (3, 3)),
        ("ii", (3, 3)),
        ("ijk->ki", (2, 3, 2)),
        ("i,j->ji", (2,), (3,)),
        ("b i j, b k j -> b k i", (2, 2, 3), (2, 4, 3)),
        ("...ij,...j->...i", (2, 1, 2, 3), (1, 2, 3)),
        ("...ji", (2, 2, 3)),
        ("aB", (2, 3)),
        ("ij,jk,kl->li", (2, 3), (3, 2), (2, 3)),
    )
    for equation, *shapes in sums:
        yield node("Einsum", *(floats(*shape) for shape in shapes), equation=equation)
    for first, second in (("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")):
        a, b = octets(first, 2, 3), octets(second, 3, 3)
        a_zero, b_zero = fixed(given(100, first)), fixed(given(7, second))
        yield node("MatMulInteger", a, b)
        yield node("MatMulInteger", a, b, a_zero, b_zero)
        yield node("MatMulInteger", a, b, None, octets(second, 3))
        ends = 0.9, fixed(given(60, first))
        yield node("QLinearMatMul", a, 0.03, a_zero, b, 0.07, b_zero, *ends)
        columns = [0.07, 0.02, 0.05], fixed(octets(second, 3))
        yield node("QLinearMatMul", a, 0.03, a_zero, b, *columns, *ends)
    # A constant on the right stays packed.
    for first in ("uint8", "int8"):
        for second in ("uint8", "int8"):
            a, b = octets(first, 2, 2, 7), fixed(octets(second, 7, 3))
            yield node("MatMulInteger", a, b)
            yield node("MatMulInteger", a, b, given(100, first), fixed(octets(second, 3)))


#: For a window of 2 by 3 on an image of 4 by 5.
WINDOWS: list[Json] = [
    {},
    {"strides": [1, 2]},
    {"pads": [0, 2, 1, 1], "strides": [2, 1]},
    {"dilations": [2, 1], "pads": [0, 1, 1, 0]},
    {"auto_pad": "VALID", "strides": [2, 1]},
    {"auto_pad": "SAME_UPPER", "strides": [1, 2]},
    {"auto_pad": "SAME_LOWER", "strides": [1, 2]},
]


def convolutions() -> Nodes:
    def weights(*shape: int) -> Tensor:
        return floats(*shape, low=-0.5, high=0.5)

    for window in WINDOWS:
        yield node("Conv", floats(1, 2, 4, 5), weights(2, 2, 2, 3), **window)
        yield node("ConvTranspose", floats(1, 2, 2, 3), weights(2, 1, 2, 3), **window)
        image, taps = octets("uint8", 1, 2, 4, 5), octets("uint8", 1, 2, 2, 3)
        zero, other = fixed(given(120, "uint8")), fixed(given(131, "uint8"))
        yield node("ConvInteger", image, taps, zero, other, **window)
        yield node("QLinearConv", image, 0.03, zero, taps, 0.07, other, 0.9, zero, **window)
    yield node("Conv", floats(1, 1, 6), weights(1, 1, 2), auto_pad="SAME_UPPER", dilations=[3])
    for op in ("Conv", "ConvTranspose"):
        yield node(op, floats(2, 4, 3), fixed(weights(4, 2, 2)), fixed(floats(4)), group=2)
        yield node(op, floats(1, 2, 3), weights(2, 1, 2), group=2, kernel_shape=[2])
        solid: Json = {"strides": [2, 1, 1], "pads": [1, 0, 0, 0, 1, 0], "dilations": [1, 1, 2]}
        yield node(op, floats(1, 2, 3, 2, 3), weights(2, 2, 2, 1, 2), floats(2), **solid)
    x, w = floats(1, 1, 2, 3), weights(1, 1, 3, 3)
    yield node("ConvTranspose", x, w, strides=[3, 2], output_padding=[2, 0], pads=[0, 2, 1, 0])
    yield node("ConvTranspose", x, w, strides=[2, 2], output_shape=[4, 5])
    yield node("ConvTranspose", x, w, strides=[2, 2], output_shape=[4, 6], auto_pad="SAME_UPPER")
    for kind in ("uint8", "int8"):
        image, taps, zero = (
            octets(kind, 1, 4, 2, 3),
            octets(kind, 2, 2, 2, 2),
            fixed(given(90, kind)),
        )
        yield node("ConvInteger", image, taps, group=2, kernel_shape=[2, 2])
        channels = [0.07, 0.02], fixed(given([70, 70], kind))
        bias = given([9000, -20000], "int32")
        yield node("QLinearConv", image, 0.03, zero, taps, *channels, 0.9, zero, bias, group=2)
    x, w = floats(2, 2, 4), weights(2, 1, 3)
    yield node("CausalConvWithState", x, w, opset=27, results=2)
    for activation in ("none", "silu", "swish"):
        state = floats(2), floats(2, 2, 2)
        yield node("CausalConvWithState", x, w, *state, opset=27, results=2, activation=activation)
    # A constant filter stays packed.
    for kind in ("uint8", "int8"):
        zeros = given(120, kind), fixed(given(31, kind))
        for window in WINDOWS:
            image, taps = octets(kind, 1, 5, 4, 5), fixed(octets(kind, 2, 5, 2, 3))
            yield node("ConvInteger", image, taps, *zeros, **window)
        line, taps = octets(kind, 2, 3, 6), fixed(octets(kind, 2, 3, 3))
        yield node("QLinearConv", line, 0.03, zeros[0], taps, 0.07, zeros[1], 0.9, zeros[0],
                   pads=[2, 1])


def pools() -> Nodes:
    image = floats(1, 1, 4, 5)
    for op in ("MaxPool", "AveragePool", "LpPool"):
        for window in WINDOWS:
            yield node(op, image, kernel_shape=[2, 3], **window)
        yield node(op, image, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1)
        yield node(op, floats(2, 2, 5), kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
        yield node(op, floats(1, 2, 3, 2, 3), kernel_shape=[2, 1, 2], pads=[1, 0, 0, 0, 0, 1])
    for window in (
        WINDOWS[2],
        WINDOWS[6],
        {"pads": [1, 1, 0, 0], "strides": [2, 2], "ceil_mode": 1},
    ):
        yield node("AveragePool", image, kernel_shape=[2, 3], count_include_pad=1, **window)
    for p in (1, 3):
        yield node("LpPool", image, kernel_shape=[2, 3], p=p)
        yield node("GlobalLpPool", CUBE, opset=21, p=p)
    yield node("MaxPool", octets("int8", 1, 1, 5), kernel_shape=[2], pads=[1, 1])
    yield node("MaxPool", floats(2, 2, 4), results=2, kernel_shape=[2], dilations=[2])
    for order in (0, 1):
        indexed: Json = {"results": 2, "storage_order": order}
        yield node("MaxPool", floats(1, 2, 4, 5), kernel_shape=[2, 3], **indexed, **WINDOWS[2])
    x, places = floats(1, 2, 1, 2), given([[[[4, 3]], [[9, 14]]]], "int64")
    yield node("MaxUnpool", x, places, kernel_shape=[2, 2], strides=[2, 2])
    yield node("MaxUnpool", x, places, [1, 2, 2, 4], kernel_shape=[2, 2], strides=[2, 2])
    yield node("MaxUnpool", x, places, kernel_shape=[3, 4], pads=[1, 1, 0, 0])
    for op, x in product(("GlobalMaxPool", "GlobalAveragePool"), (floats(2, 2, 2, 3), CUBE)):
        yield node(op, x)
    yield node("GlobalLpPool", floats(2, 2, 2, 3), opset=21)


def resampling() -> Nodes:
    x, row = floats(1, 1, 2, 4), floats(1, 1, 1, 8)
    rules = (
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    )
    yield node("Resize", x, None, [1.0, 1, 2, 1.5])
    for mode in ("nearest", "linear", "cubic"):
        for rule in rules:
            how: Json = {"mode": mode, "coordinate_transformation_mode": rule}
            yield node("Resize", x, None, None, [1, 1, 4, 5], **how)
            rows = 2 if mode == "cubic" else 1
            yield node("Resize", floats(1, 1, 3, 8), None, None, [1, 1, rows, 3], **how)
        how = {"mode": mode, "coordinate_transformation_mode": "tf_crop_and_resize"}
        yield node("Resize", x, [0, 0, 0.2, 0.1, 1, 1, 0.9, 1.3], None, [1, 1, 3, 5], **how)
        how["extrapolation_value"] = 9.0
        yield node("Resize", x, [-0.3, 0.8], None, [5], axes=[3], **how)
    how = {"mode": "linear", "coordinate_transformation_mode": "half_pixel_symmetric"}
    yield node("Resize", row, None, [1, 1, 1, 0.7], **how)
    how = {"coordinate_transformation_mode": "tf_half_pixel_for_nn"}
    yield node("Resize", row, fixed(given([])), [1, 1, 1, 0.5], opset=11, **how)
    yield node("Resize", row, fixed(given([])), [1, 1, 1, 2.0], opset=11, mode="linear")
    how = {"coordinate_transformation_mode": "asymmetric"}
    yield node("Resize", floats(3), None, [4.0], **how)
    for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
        yield node("Resize", floats(3), None, [4.0], nearest_mode=rounding, **how)
    yield node("Resize", x, None, [1.0, 1, 1, 2], mode="cubic", cubic_coeff_a=-0.5)
    yield node("Resize", x, None, [1.0, 1, 1, 2], mode="cubic", exclude_outside=1)
    for mode, excludes in product(("linear", "cubic"), (0, 1)):
        how = {"mode": mode, "antialias": 1, "exclude_outside": excludes}
        yield node("Resize", floats(1, 1, 4, 8), None, None, [1, 1, 2, 3], **how)
    for policy in ("stretch", "not_larger", "not_smaller"):
        how = {"mode": "linear", "keep_aspect_ratio_policy": policy}
        yield node("Resize", x, None, None, [6, 4], axes=[3, 2], **how)
    yield node("Resize", floats(1, 1, 2, 2, 2), None, [1, 1, 1.5, 1, 2], mode="linear")
    yield node("Resize", integers(2, 2), None, [2.0, 1.5])
    yield node("Resize", x, [1.0, 1, 2, 3], opset=10)
    yield node("Upsample", x, [1.0, 1, 2, 3], opset=9)
    yield node("Upsample", x, opset=7, scales=[1.0, 1.0, 3.0, 2.0], mode="nearest")
    yield node("Resize", x, [1.0, 1, 2, 2], opset=10, mode="linear")
    yield node("Upsample", x, [1.0, 1, 2, 2], opset=9, mode="linear")


def recurrent() -> Nodes:
    x, lengths = floats(3, 2, 3, low=-1, high=1), given([3, 2], "int32")
    for op, gates, results in (("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)):
        sizes: Json = {"hidden_size": 2, "results": results}
        for direction in ("forward", "reverse", "bidirectional"):
            d = 2 if direction == "bidirectional" else 1
            shapes = (d, 2 * gates, 3), (d, 2 * gates, 2), (d, 4 * gates)
            w, r, b = (fixed(floats(*shape, low=-1, high=1)) for shape in shapes)
            states = [floats(d, 2, 2)] * (results - 1) + [floats(d, 6)] * (op == "LSTM")
            if direction == "forward":
                yield node(op, x, w, r, **sizes)
                # The reference has this layout only for a square input, and no states.
                yield node(op, floats(3, 3, 3), w, r, b, layout=1, hidden_size=2)
                first = [floats(3, 1, 2)] * (results - 1)
                yield node(op, x, w, r, b, None, *first, layout=1, **sizes)
                yield node(op, x, w, r, b, clip=1.5 if op == "LSTM" else 0.5, **sizes)
                if op != "RNN":
                    flag: Json = {"linear_before_reset" if op == "GRU" else "input_forget": 1}
                    yield node(op, x, w, r, b, None, *states, **flag, **sizes)
            yield node(op, x, w, r, b, lengths, *states, direction=direction, **sizes)
        for how in ACTIVATIONS[op]:
            yield node(op, x, w, r, b, direction="bidirectional", **how, **sizes)


#: Of both directions.
ACTIVATIONS: dict[str, list[Json]] = {
    "RNN": [
        {"activations": ["Relu", "Softsign"]},
        {"activations": ["Softplus", "Sigmoid"]},
        {"activations": ["LeakyRelu", "Elu"], "activation_alpha": [0.25, 0.5]},
        {"activations": ["ThresholdedRelu", "Tanh"], "activation_alpha": [0.25]},
        {
            "activations": ["Affine", "ScaledTanh"],
            "activation_alpha": [0.25, 1.5],
            "activation_beta": [0.1, 0.75],
        },
    ],
    "GRU": [
        {
            "activations": ["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"],
            "activation_alpha": [0.25, 0.5],
            "activation_beta": [0.4],
        }
    ],
    "LSTM": [
        {
            "activations": ["Sigmoid", "Elu", "Softsign", "HardSigmoid", "Tanh", "Relu"],
            "activation_alpha": [0.5, 0.25],
            "activation_beta": [0.4],
        }
    ],
}


def attention() -> Nodes:
    q, k, v = floats(1, 2, 2, 3), floats(1, 2, 3, 3), floats(1, 2, 3, 2)
    past = floats(1, 2, 1, 3), floats(1, 2, 1, 2)
    yield node("Attention", q, k, v)
    yield node("Attention", q, k, v, scale=0.25)
    yield node("Attention", q, k, v, softcap=0.75)
    yield node("Attention", q, k, v, is_causal=1)
    yield node("Attention", q, k, v, floats(2, 3))
    yield node("Attention", q, k, v, given([[1, 0, 1], [0, 1, 1]], "bool"))
    yield node("Attention", q, k, v, floats(1, 2, 2, 3), is_causal=1)
    yield node("Attention", floats(1, 4, 2, 3), k, v)
    yield node(
        "Attention",
        floats(2, 2, 8),
        floats(2, 3, 4),
        floats(2, 3, 2),
        q_num_heads=4,
        kv_num_heads=2,
    )
    yield node("Attention", q, q, floats(1, 2, 2, 2), None, *past, results=3, is_causal=1)
    yield node("Attention", q, k, v, None, None, None, given([2], "int64"))
    yield node("Attention", q, k, v, floats(2, 2), None, None, given([2], "int64"))
    yield node("Attention", q, k, v, floats(2, 4), *past, results=4)
    # The reference and ONNX Runtime differ on whether mode 1 has the mask.
    yield node("Attention", q, k, v, None, *past, results=4, qk_matmul_output_mode=1)
    for mode in (2, 3):
        yield node("Attention", q, k, v, floats(2, 4), *past, results=4, qk_matmul_output_mode=mode)
    tokens = floats(1, 3, 4, low=-1, high=1), floats(1, 3, 2, low=-1, high=1), floats(1, 3, 3)
    gates = floats(1, 1, 2, 3), floats(1, 3, 2, high=0), floats(1, 3, 1, low=0, high=1)
    yield node("LinearAttention", *tokens, *gates, opset=27, results=2, q_num_heads=2,
               kv_num_heads=1)
    x, positions = floats(1, 2, 2, 4), given([[3, 1]], "int64")
    yield node("RotaryEmbedding", x, floats(4, 2), floats(4, 2), positions)
    yield node("RotaryEmbedding", x, floats(1, 2, 2), floats(1, 2, 2), interleaved=1)
    for interleaved in (0, 1):
        how: Json = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": interleaved}
        yield node(
            "RotaryEmbedding", floats(1, 2, 12), floats(4, 2), floats(4, 2), positions, **how
        )


def sampling() -> Nodes:
    image, grid = floats(2, 2, 3, 4), floats(2, 2, 3, 2, low=-1.7, high=1.7)
    yield node("GridSample", image, grid)
    for mode, padding, aligns in product(
        ("linear", "nearest", "cubic"), ("zeros", "border", "reflection"), (0, 1)
    ):
        # The reference and ONNX Runtime differ on a cubic sample beyond a border.
        if (mode, padding) != ("cubic", "border"):
            how: Json = {"mode": mode, "padding_mode": padding, "align_corners": aligns}
            yield node("GridSample", image, grid, **how)
    yield node("GridSample", floats(1, 2, 2, 3, 4), floats(1, 2, 1, 3, 3, low=-1, high=1))
    for aligns in (0, 1):
        yield node("AffineGrid", floats(2, 2, 3), [2, 1, 2, 3], align_corners=aligns)
        yield node("AffineGrid", floats(1, 3, 4), [1, 1, 2, 3, 2], align_corners=aligns)
    regions = given([[0.2, 1.1, 5.3, 3.6], [2.4, -0.7, 3.1, 6.9]]), given([1, 0], "int64")
    bins: Json = {"output_height": 2, "output_width": 3}
    ways: list[Json] = [
        {},
        {"mode": "max", "sampling_ratio": 2},
        {"spatial_scale": 0.5, "coordinate_transformation_mode": "output_half_pixel"},
    ]
    for how in ways:
        yield node("RoiAlign", floats(2, 2, 5, 6), *regions, **{**bins, **how})
    yield node("DeformConv", floats(1, 2, 3, 4), floats(3, 2, 2, 2), floats(1, 8, 2, 3))
    window: Json = {"pads": [1, 0, 0, 1], "strides": [2, 1], "group": 2, "offset_group": 2}
    operands = floats(2, 4, 3, 3), floats(2, 2, 2, 2), floats(2, 16, 2, 3), floats(2)
    yield node("DeformConv", *operands, positive(2, 8, 2, 3), **window)
    yield node("Col2Im", floats(2, 8, 6), [3, 4], [2, 2])
    window = {"pads": [1, 0, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
    yield node("Col2Im", floats(1, 4, 6), [3, 4], [2, 2], **window)


def selection() -> Nodes:
    yield node("NonZero", integers(2, 3, 2, low=-1, high=1))
    yield node("NonZero", given([0, 0.0]))
    yield node("Compress", CUBE, given([1, 0, 1], "bool"), axis=-2)
    yield node("Compress", CUBE, bools(9))
    ties = integers(5, 2, low=0, high=1, type="int64")
    yield node("Unique", ties, results=4)
    yield node("Unique", ties, results=4, axis=0)
    yield node("Unique", given([3, 1.5, 3, -2, 1.5]), results=4, sorted=0)
    boxes, scores = positive(2, 9, 4), floats(2, 2, 9)
    yield node("NonMaxSuppression", boxes, scores, [3], [0.1])
    yield node("NonMaxSuppression", boxes, scores, [9], [0.2], [0.5], center_point_box=1)
    yield node("NonMaxSuppression", boxes, scores, [9], [0.2], [5.0])


def spectra() -> Nodes:
    small: Json = {"low": -0.5, "high": 0.5}
    real, both = floats(2, 5, 1, **small), floats(1, 4, 3, 2, **small)
    yield node("DFT", real, None, 1)
    yield node("DFT", real, 8, 1, onesided=1)
    yield node("DFT", both, 2, -2, inverse=1)
    yield node("DFT", both, opset=17)
    yield node("STFT", floats(1, 11, 1, **small), 3, positive(4), 4)
    yield node("STFT", floats(2, 8, 1, **small), 2, None, 5, onesided=0)
    yield node("MelWeightMatrix", 4, 32, 8000, 50.0, 3900.0)


def losses() -> Nodes:
    labels = given([[2, 0], [1, 1]], "int64")
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield node(op, floats(2, 3, 2), labels)
        for how in ("mean", "sum", "none"):
            yield node(op, floats(2, 3, 2), labels, positive(3), reduction=how, ignore_index=0)


FILES: dict[str, Callable[[], Nodes]] = {
    each.__name__: each
    for each in (
        *(arithmetic, attention, casts, constants, convolutions, functions, indexing, movement),
        *(normalisation, pools, products, recurrent, reductions, resampling),
        *(losses, sampling, selection, spectra),
    )
}
