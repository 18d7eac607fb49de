"""Makes a Llama with random 4-bit weights, or generates tokens from a decoder with ONNX Runtime.

`generate` takes and prints what examples/generate.cpp does. It needs onnx and onnxruntime.
"""

from __future__ import annotations

import argparse
import os
import statistics
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
POSITIONS = 512


@dataclass(frozen=True)
class Sizes:
    layers: int
    heads: int
    cached_heads: int
    head_width: int
    inner: int
    vocabulary: int


#: The larger has the sizes of SmolLM-135M.
SIZES = {"tiny": Sizes(2, 2, 1, 16, 64, 48), "135m": Sizes(30, 9, 3, 64, 1536, 49152)}


class Llama:
    """With `grouped`, attention is ONNX Runtime's GroupQueryAttention, and otherwise plain ops."""

    def __init__(self, sizes: Sizes, grouped: bool) -> None:
        self.sizes, self.grouped = sizes, grouped
        self.width = sizes.heads * sizes.head_width
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        angles = np.arange(POSITIONS)[:, None] / 1e4 ** np.linspace(0, 1, sizes.head_width // 2)
        self.turns = [self.floats(np.cos(angles)), self.floats(np.sin(angles))]

    def constant(self, values: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def floats(self, values: Any) -> str:
        return self.constant(np.asarray(values, np.float32))

    def node(self, op: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        domain, _, op = op.rpartition(".")
        names = [name or f"v{len(self.nodes)}" for name in outputs or ("",)]
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
        return names[0]

    def scales(self, rows: int, length: int, size: float) -> str:
        signs = self.random.choice([-1, 1], (rows, length // BLOCK))
        return self.floats(signs * self.random.uniform(0.1, 0.3, signs.shape) * size)

    def linear(self, x: str, inputs: int, outputs: int, name: str = "") -> str:
        codes = self.random.integers(0, 256, (outputs, inputs // BLOCK, BLOCK // 2), np.uint8)
        return self.node("com.microsoft.MatMulNBits", x, self.constant(codes),
                         self.scales(outputs, inputs, 2 * inputs**-0.5), outputs=(name,),
                         K=inputs, N=outputs, bits=4, block_size=BLOCK)

    def embedding(self) -> str:
        codes = self.random.integers(0, 256, (self.sizes.vocabulary, self.width // 2), np.uint8)
        return self.node("com.microsoft.GatherBlockQuantized", self.constant(codes), "input_ids",
                         self.scales(self.sizes.vocabulary, self.width, 1),
                         bits=4, block_size=BLOCK)

    def norm(self, x: str) -> str:
        return self.node("RMSNormalization", x, self.floats(self.random.normal(1, 0.1, self.width)))

    def what_the_mask_says(self) -> list[str]:
        total = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(1))
        if self.grouped:
            ones = self.node("ReduceSum", "attention_mask", self.constant([1]), keepdims=0)
            last = self.node("Sub", ones, self.constant(1))
            return [self.node("Cast", x, to=TensorProto.INT32) for x in (last, total)]
        fresh = self.node("Gather", self.node("Shape", "input_ids"), self.constant(1))
        keys = self.node("Range", self.constant(0), total, self.constant(1))
        queries = self.node("Range", self.node("Sub", total, fresh), total, self.constant(1))
        causal = self.node("LessOrEqual", keys, self.node("Unsqueeze", queries, self.constant([1])))
        return [self.node("And", causal, self.node("Cast", "attention_mask", to=TensorProto.BOOL))]

    def attention(self, x: str, layer: int, mask: list[str]) -> str:
        heads, cached = self.sizes.heads, self.sizes.cached_heads
        q, k, v = (self.linear(x, self.width, n * self.sizes.head_width)
                   for n in (heads, cached, cached))
        past = [f"past_key_values.{layer}.{kind}" for kind in ("key", "value")]
        outputs = ("", f"present.{layer}.key", f"present.{layer}.value")
        if self.grouped:
            return self.node("com.microsoft.GroupQueryAttention", q, k, v, *past, *mask,
                             *self.turns, outputs=outputs, num_heads=heads, kv_num_heads=cached,
                             do_rotary=1)
        q, k = (self.node("RotaryEmbedding", y, *self.turns, "position_ids", num_heads=n)
                for y, n in ((q, heads), (k, cached)))
        return self.node("Attention", q, k, v, *mask, *past, outputs=outputs,
                         q_num_heads=heads, kv_num_heads=cached)

    def model(self) -> onnx.ModelProto:
        sizes, width = self.sizes, self.width
        x, mask = self.embedding(), self.what_the_mask_says()
        for layer in range(sizes.layers):
            attended = self.attention(self.norm(x), layer, mask)
            x = self.node("Add", x, self.linear(attended, width, width))
            normed = self.norm(x)
            gate, up = (self.linear(normed, width, sizes.inner) for _ in range(2))
            gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
            x = self.node("Add", x, self.linear(gated, sizes.inner, width))
        self.linear(self.norm(x), width, sizes.vocabulary, "logits")

        port = helper.make_tensor_value_info
        rows = {"input_ids": "new", "attention_mask": "total"}
        rows |= {} if self.grouped else {"position_ids": "new"}
        inputs = [port(name, TensorProto.INT64, [1, axis]) for name, axis in rows.items()]
        outputs = [port("logits", TensorProto.FLOAT, [1, "new", sizes.vocabulary])]
        for ports, prefix in ((inputs, "past_key_values"), (outputs, "present")):
            shape: list[int | str] = [1, sizes.cached_heads, prefix, sizes.head_width]
            ports += [port(f"{prefix}.{layer}.{kind}", TensorProto.FLOAT, shape)
                      for layer in range(sizes.layers) for kind in ("key", "value")]
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "llama", inputs, outputs, self.constants)
        return helper.make_model(graph, ir_version=11, opset_imports=opsets)


def generate(path: str, count: int, tokens: list[int]) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options)
    ports = {port.name: port.shape for port in session.get_inputs()}
    names = [port.name.replace("present", "past_key_values") for port in session.get_outputs()]
    values = {name: np.zeros((1, shape[1], 0, shape[3]), np.float32)
              for name, shape in ports.items() if name.startswith("past")}
    length, made, times = 0, [], []
    for _ in range(count):
        start = time.perf_counter()
        positions = np.arange(length, length := length + len(tokens))
        feeds = values | {"input_ids": np.array([tokens]), "position_ids": positions[None],
                          "attention_mask": np.ones((1, length), np.int64)}
        results = session.run(None, {name: feeds[name] for name in ports})
        values = dict(zip(names, results, strict=True))
        tokens = [int(values["logits"][0, -1].argmax())]
        times.append(time.perf_counter() - start)
        made += tokens
    print("tokens:", *made)
    print(f"{1 / statistics.median(times):g} tokens a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    making, generating = commands.add_parser("make"), commands.add_parser("generate")
    making.add_argument("size", choices=SIZES)
    making.add_argument("model")
    making.add_argument("--grouped", action="store_true", help="use GroupQueryAttention")
    generating.add_argument("model")
    generating.add_argument("count", type=int)
    generating.add_argument("token", type=int, nargs="+")
    args = parser.parse_args()
    if args.command == "make":
        onnx.save(Llama(SIZES[args.size], args.grouped).model(), args.model)
    else:
        generate(args.model, args.count, args.token)


if __name__ == "__main__":
    main()
