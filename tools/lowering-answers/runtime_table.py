"""The nodes of cases/lowerings/runtime.jsonl: ONNX Runtime's own ops."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nodes import Json, Node, Tensor, bools, fixed, floats, given, integers, node, octets, positive

TOKENS = floats(2, 3, 4, low=-1, high=1)


def own(op: str, *operands: Any, **attributes: Any) -> Node:
    return node(f"com.microsoft.{op}", *operands, opset=21, **attributes)


def fusions() -> Iterator[Node]:
    yield own("Gelu", TOKENS)
    yield own("BiasGelu", TOKENS, floats(4))
    yield own("FastGelu", TOKENS, floats(4))
    yield own("QuickGelu", TOKENS)
    yield own("QuickGelu", TOKENS, alpha=1.0)
    yield own("FusedMatMul", TOKENS, floats(5, 4), transB=1, alpha=0.25)
    yield own("FusedMatMul", TOKENS, floats(5, 3, 2), transA=1, transB=1, transBatchA=1,
              transBatchB=1)
    leaky: Json = {"activation": "LeakyRelu", "activation_alpha": 0.3}
    yield own("FusedGemm", floats(2, 3), floats(4, 3), floats(4), transB=1, beta=0.5, **leaky)
    image = floats(1, 2, 3, 3), floats(2, 2, 2, 2), floats(2)
    yield own("FusedConv", *image, activation="Clip", activation_params=[-1.0, 2.0])
    yield own("FusedConv", *image, floats(1, 2, 2, 2), activation="Relu")
    yield node("SimplifiedLayerNormalization", TOKENS, floats(4), opset=21, epsilon=0.1)
    yield own("SkipLayerNormalization", TOKENS, floats(1, 3, 4), floats(4), floats(4), floats(4))
    yield own("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, floats(4), floats(4), epsilon=0.1)
    ids = integers(2, 3, low=0, high=4), integers(2, 3, low=0, high=1)
    tables = floats(5, 4), floats(3, 4), floats(2, 4), floats(4), floats(4)
    mask = given([[1, 1, 0], [1, 1, 1]], "int32")
    yield own("EmbedLayerNormalization", *ids, *tables, mask, results=3)


def attention() -> Iterator[Node]:
    projection = floats(4, 12, low=-1, high=1), floats(12, low=-1, high=1)
    for mask in ([2, 3], [3, 2, 1, 0], [[1, 0, 1], [0, 1, 1]]):
        yield own("Attention", TOKENS, *projection, given(mask, "int32"), num_heads=2)
    yield own("Attention", TOKENS, *projection, None, floats(2, 2, 2, 2, 2), results=2, num_heads=2,
              unidirectional=1)
    yield own("Attention", TOKENS, *projection, None, None, floats(1, 2, 3, 3), num_heads=2,
              qkv_hidden_sizes=[2, 2, 8], scale=0.3)
    yield own("QAttention", octets("uint8", 2, 3, 4), integers(4, 12, type="int8"), projection[1],
              0.01, 0.05, None, fixed(given(128, "uint8")), fixed(given(0, "int8")), num_heads=2)
    keys, cache = floats(2, 2, 4), floats(2, 2, 1, 2)
    yield own("MultiHeadAttention", TOKENS, keys, keys, floats(12), given([1, 2], "int32"),
              num_heads=2)
    yield own("MultiHeadAttention", TOKENS, floats(2, 2, 3, 2), floats(2, 2, 3, 2), num_heads=2)
    yield own("MultiHeadAttention", TOKENS, TOKENS, TOKENS, None, None, floats(2, 2, 3, 4), cache,
              cache, results=3, num_heads=2, unidirectional=1)
    yield own("RotaryEmbedding", TOKENS, [1], floats(4, 1), floats(4, 1))
    yield own("RotaryEmbedding", floats(1, 2, 2, 4), [[3, 1]], floats(4, 1), floats(4, 1),
              interleaved=1, num_heads=2, rotary_embedding_dim=2)

    def small(*shape: int) -> Tensor:
        return floats(*shape, low=-1, high=1)

    heads: Json = {"num_heads": 2, "kv_num_heads": 1, "results": 3}
    yield own("GroupQueryAttention", small(1, 3, 32), None, None, None, None, given([2], "int32"),
              given(3, "int32"), local_window_size=2, softcap=2.0, smooth_softmax=1, **heads)
    yield own("GroupQueryAttention", small(2, 1, 32), small(2, 1, 16), small(2, 1, 16),
              small(2, 1, 2, 16), small(2, 1, 2, 16), given([2, 1], "int32"), given(3, "int32"),
              small(4, 8), small(4, 8), None, None, floats(2), do_rotary=1, **heads)


def quantised() -> Iterator[Node]:
    def grid(scale: float, zero: int) -> tuple[float, Tensor]:
        return scale, fixed(given(zero, "uint8"))

    x, y = (octets("uint8", 2, 3, 3, 2), *grid(0.031, 120)), (octets("uint8", 2), *grid(0.017, 9))
    result = grid(0.0437, 101)
    yield own("QuantizeLinear", TOKENS, *result)
    yield own("DequantizeLinear", *x)
    yield own("QLinearAdd", *x, *y, *result)
    yield own("QLinearMul", *x, *y, *result)
    yield own("QLinearWhere", bools(3, 1), *x, *y, *result)
    yield own("QLinearSigmoid", *x, *grid(0.0041, 3))
    yield own("QLinearLeakyRelu", *x, *result, alpha=0.3)
    for rule in (11, 13):
        softmax = own("QLinearSoftmax", *x, *grid(1 / 256, 0))
        yield replace(softmax, attributes={"axis": 2, "opset": rule})
    yield own("QLinearConcat", *result, *y, octets("uint8", 3), *grid(0.02, 77), axis=0)
    for last in (0, 1):
        yield own("QLinearGlobalAveragePool", *x, *result, channels_last=last)
        yield own("QLinearAveragePool", *x, *result, channels_last=last, kernel_shape=[2, 2])
    a, b = octets("uint8", 2, 3), octets("uint8", 3, 4)
    (a_scale, a_zero), (b_scale, b_zero) = grid(0.011, 120), grid(0.007, 131)
    yield own("MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, floats(4))
    yield own("DynamicQuantizeMatMul", floats(2, 3), b, b_scale, b_zero, floats(4))
    factors = a, a_scale, a_zero, b, b_scale, b_zero, integers(4, low=-999, high=999)
    yield own("QGemm", *factors, alpha=0.5)
    yield own("QGemm", *factors, *result)
    scales = floats(2, 3, low=-0.01, high=0.01)
    for bits in (2, 4, 8):
        sizes: Json = {"K": 40, "N": 2, "bits": bits, "block_size": 16}
        packed = floats(1, 40, low=-0.5, high=0.5), fixed(octets("uint8", 2, 3, 2 * bits)), scales
        yield own("MatMulNBits", *packed, **sizes)
        yield own("MatMulNBits", *packed, octets("uint8", 2, -(-3 * bits // 8)), None, floats(2),
                  **sizes)
    table = octets("uint8", 3, 16), given([2, 0], "int64")
    yield own("GatherBlockQuantized", *table, positive(3, 2), block_size=16)
    yield own("GatherBlockQuantized", *table, positive(3, 1), octets("uint8", 3, 1), bits=8,
              block_size=16)
    # A constant table stays packed.
    table = fixed(octets("uint8", 3, 16)), given([[2, 0], [-1, 1]], "int64")
    yield own("GatherBlockQuantized", *table, positive(3, 2), block_size=16)
    yield own("GatherBlockQuantized", *table, positive(3, 2), octets("uint8", 3, 1), block_size=16)


def runtime() -> Iterator[Node]:
    for nodes in (fusions, attention, quantised):
        yield from nodes()
