"""Times the named workloads in ONNX Runtime on two threads, and prints {name: median_ms}.

ONNX Runtime gets NCHW images and constant, pre-packed filters. Both operands of a matmul are
run-time inputs.
"""
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy
import onnx
import onnxruntime


def runner(model: bytes | str, feeds: dict[str, Any]) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feeds)


class Graph:
    """Builds an ONNX graph, in which a value is a tensor's name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.feeds: dict[str, Any] = {}
        self.generator = numpy.random.default_rng(0)

    def random(self, shape: tuple[int, ...], scale: float = 1) -> Any:
        return self.generator.uniform(-scale, scale, shape).astype(numpy.float32)

    def input(self, *shape: int) -> str:
        name = f"in{len(self.feeds)}"
        self.feeds[name] = self.random(shape)
        return name

    def constant(self, values: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(numpy.asarray(values), name))
        return name

    def weights(self, fan_in: int, *shape: int) -> str:
        return self.constant(self.random(shape, math.sqrt(6 / fan_in)))

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def conv(self, x: str, outputs: int, inputs: int, size: int, *bias: str, stride: int = 1,
             groups: int = 1) -> str:
        w = self.weights(inputs * size * size, outputs, inputs, size, size)
        return self.node("Conv", x, w, *bias, strides=[stride] * 2, group=groups,
                         auto_pad="SAME_UPPER")

    def compile(self, output: str) -> Callable[[], object]:
        describe, real = onnx.helper.make_tensor_value_info, onnx.TensorProto.FLOAT
        inputs = [describe(name, real, values.shape) for name, values in self.feeds.items()]
        graph = onnx.helper.make_graph(self.nodes, "workload", inputs,
                                       [describe(output, real, None)], self.constants)
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)],
                                       ir_version=9)
        return runner(model.SerializeToString(), self.feeds)


def mobilenet(g: Graph) -> str:
    def layer(x: str, outputs: int, inputs: int, size: int, stride: int, groups: int = 1) -> str:
        bias = g.constant(g.random((outputs,), 0.1))
        y = g.conv(x, outputs, inputs, size, bias, stride=stride, groups=groups)
        return g.node("Clip", y, g.constant(numpy.float32(0)), g.constant(numpy.float32(6)))

    x, channels = layer(g.input(1, 3, 224, 224), 32, 3, 3, 2), 32
    for outputs, stride in [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2),
                            *[(512, 1)] * 5, (1024, 2), (1024, 1)]:
        x = layer(layer(x, channels, 1, 3, stride, channels), outputs, channels, 1, 1)
        channels = outputs
    pooled = g.node("Flatten", g.node("GlobalAveragePool", x))
    logits = g.node("MatMul", pooled, g.weights(1024, 1024, 1000))
    return g.node("Add", logits, g.constant(g.random((1000,), 0.1)))


Workload = Callable[[Graph], str]


def matmul(a: tuple[int, ...], b: tuple[int, ...]) -> Workload:
    return lambda g: g.node("MatMul", g.input(*a), g.input(*b))


WORKLOADS: dict[str, Workload] = {
    **{f"matmul{n}": matmul((n, n), (n, n)) for n in (256, 512, 1024)},
    "vecmat": matmul((1, 4096), (4096, 1024)),
    "bmm": matmul((12, 197, 64), (12, 64, 197)),
    "conv3x3": lambda g: g.conv(g.input(1, 64, 56, 56), 64, 64, 3),
    "pointwise": lambda g: g.conv(g.input(1, 127, 57, 57), 128, 127, 1),
    "depthwise": lambda g: g.conv(g.input(1, 32, 112, 112), 32, 1, 3, groups=32),
    "maxpool": lambda g: g.node("MaxPool", g.input(1, 64, 112, 112), kernel_shape=[3, 3],
                                strides=[2, 2], pads=[0, 0, 1, 1]),
    "chain": lambda g: g.node("Exp", g.node("Relu", g.node("Add", g.input(2048, 2048),
                                                           g.input(2048, 2048)))),
    "sum": lambda g: g.node("ReduceSum", g.input(2048, 2048), keepdims=0),
    "softmax": lambda g: g.node("Softmax", g.input(512, 1000)),
    "transpose": lambda g: g.node("Transpose", g.input(1024, 1024)),
    "mobilenet": mobilenet,
}


def median_ms(name: str) -> float:
    if name in WORKLOADS:
        graph = Graph()
        run = graph.compile(WORKLOADS[name](graph))
    else:
        run = runner(name, dict(numpy.load(name.removesuffix(".onnx") + ".npz")))
    for _ in range(5):
        run()
    samples: list[float] = []
    while len(samples) < 11 or sum(samples) < 0.7:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1000


if __name__ == "__main__":
    if not all(name in WORKLOADS or name.endswith(".onnx") for name in sys.argv[1:]):
        raise SystemExit("the workloads are .onnx files, and " + ", ".join(WORKLOADS))
    print(json.dumps({name: median_ms(name) for name in sys.argv[1:]}))
