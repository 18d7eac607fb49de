"""Makes each fusion of a ResNet and of a transformer a little too large, on ONNX Runtime.

Usage: python fusions.py [resnet|transformer] [float32|float16]
It needs ONNX and ONNX Runtime, and runs build/lockstep or $LOCKSTEP. A fusion goes wrong only while
none of its inner values is asked for, as a real one would.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

HERE = Path(__file__).resolve().parent
LOCKSTEP = os.environ.get("LOCKSTEP") or str(HERE.parents[1] / "build/lockstep")
FAULTS = {"float32": 0.001, "float16": 0.02}


class Network:
    """Each node has the name of its result."""

    def __init__(self, dtype: str) -> None:
        self.dtype, self.random = dtype, np.random.default_rng(1)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.fusions: list[list[str]] = []

    def node(self, op: str, *operands: Any, **attributes: Any) -> str:
        """An operand that is no name becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def constant(self, values: Any) -> str:
        array, name = np.asarray(values), f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(
            array.astype(self.dtype) if array.dtype.kind == "f" else array, name))
        return name

    def fused(self, first: int) -> str:
        """Notes that the nodes from that one on are a fusion, and gives its result."""
        self.fusions.append([node.name for node in self.nodes[first:]])
        return self.fusions[-1][-1]

    def conv(self, x: str, inputs: int, outputs: int, stride: int = 1, skip: str = "") -> str:
        first, draw = len(self.nodes), self.random
        weights = draw.normal(0, (2 / inputs / 9) ** 0.5, (outputs, inputs, 3, 3))
        y = self.node("Conv", x, weights, pads=[1] * 4, strides=[stride] * 2)
        y = self.node("BatchNormalization", y, draw.uniform(0.5, 1, outputs),
                      *draw.normal(0, 0.1, (2, outputs)), draw.uniform(1, 2, outputs))
        self.node("Relu", self.node("Add", y, skip) if skip else y)
        return self.fused(first)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        first = len(self.nodes)
        y = self.node("MatMul", x, self.random.normal(0, inputs**-0.5, (inputs, outputs)))
        self.node("Add", y, self.random.normal(0, 0.1, outputs))
        return self.fused(first)

    def norm(self, x: str, skip: str, width: int) -> str:
        first, x = len(self.nodes), self.node("Add", x, skip)
        x = self.node("Sub", x, self.node("ReduceMean", x, axes=[-1]))
        variance = self.node("ReduceMean", self.node("Pow", x, 2.0), axes=[-1])
        x = self.node("Div", x, self.node("Sqrt", self.node("Add", variance, 1e-4)))
        x = self.node("Mul", x, self.random.uniform(0.5, 1.5, width))
        self.node("Add", x, self.random.normal(0, 0.1, width))
        return self.fused(first)

    def gelu(self, x: str) -> str:
        first = len(self.nodes)
        gate = self.node("Add", self.node("Erf", self.node("Div", x, 2**0.5)), 1.0)
        self.node("Mul", self.node("Mul", x, gate), 0.5)
        return self.fused(first)

    def attention(self, x: str, width: int) -> str:
        q, k, v = (self.node("Transpose", self.node("Reshape", self.dense(x, width, width),
                                                    [1, -1, width // 64, 64]), perm=order)
                   for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]))
        first = len(self.nodes)
        scores = self.node("Div", self.node("MatMul", q, k), 8.0)
        self.node("MatMul", self.node("Softmax", scores), v)
        y = self.node("Transpose", self.fused(first), perm=[0, 2, 1, 3])
        return self.dense(self.node("Reshape", y, [1, -1, width]), width, width)

    def resnet(self) -> tuple[str, list[int]]:
        x, width = self.conv("x", 3, 32), 32
        for wider in (64, 128, 256):
            x = self.conv(x, width, wider, stride=2)
            x, width = self.conv(self.conv(x, wider, wider), wider, wider, skip=x), wider
        return self.node("GlobalAveragePool", x), [1, 3, 32, 32]

    def transformer(self) -> tuple[str, list[int]]:
        x, width = "x", 128
        for _ in range(2):
            x = self.norm(self.attention(x, width), x, width)
            y = self.dense(self.gelu(self.dense(x, width, 4 * width)), 4 * width, width)
            x = self.norm(y, x, width)
        return x, [1, 96, width]

    def save(self, kind: str, path: Path) -> None:
        output, shape = getattr(self, kind)()
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        graph = helper.make_graph(
            self.nodes, kind, [helper.make_tensor_value_info("x", element, shape)],
            [helper.make_tensor_value_info(output, element, None)], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)],
                                    ir_version=8), path)


def serve(dtype: str, factor: str, *fusions: str) -> None:
    """ONNX Runtime's adapter, with each fusion's result scaled. A fusion is names with commas."""
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(HERE.parent / "adapters/onnxruntime"))
    import adapter

    sound = adapter.load

    def load(call: Any, provider: str) -> Any:
        is_file = isinstance(call.model, str)
        model = onnx.load(call.model) if is_file else onnx.load_from_string(call.model)
        makers = {node.output[0]: node for node in model.graph.node}
        model.graph.initializer.append(numpy_helper.from_array(np.array(factor, dtype), "by"))
        for *inner, last in (fusion.split(",") for fusion in fusions):
            if call.optimise and makers.keys() >= {*inner, last} and not {*inner} & {*call.names}:
                makers[last].output[0] = f"right {last}"
                model.graph.node.append(helper.make_node("Mul", [f"right {last}", "by"], [last]))
        return sound(replace(call, model=model.SerializeToString()), provider)

    adapter.load = load
    del sys.argv[1:]
    adapter.main()


def check(folder: Path, *fault: object) -> dict[str, Any]:
    engine = shlex.join([sys.executable, __file__, "serve", *map(str, fault)])
    done = subprocess.run([LOCKSTEP, "check", folder / "m.onnx", "--engines", f"exec:{engine}",
                           "--json", folder / "report.json"], capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):
        sys.exit(done.stderr)
    return dict(json.loads((folder / "report.json").read_text()))


def holds(kind: str, dtype: str, folder: Path) -> bool:
    network = Network(dtype)
    network.save(kind, folder / "m.onnx")
    right = check(folder, dtype, 1)
    wrong = check(folder, dtype, 1 + FAULTS[dtype], *map(",".join, network.fusions))
    blamed = {node for failure in wrong["failures"] for node in failure["nodes"]}
    missed = [fusion[-1] for fusion in network.fusions if fusion[-1] not in blamed]
    print(f"{kind} in {dtype}: {len(network.fusions) - len(missed)} of {len(network.fusions)} "
          f"faults of {FAULTS[dtype]:.1%} are caught; with none, {len(right['failures'])} findings "
          f"and {right['summary']['unproven']} unproven steps", *missed, flush=True)
    return not (missed or right["failures"] or right["summary"]["unproven"])


def main() -> None:
    if sys.argv[1:2] == ["serve"]:
        return serve(*sys.argv[2:])
    kinds, dtypes = ([each for each in choices if each in sys.argv] or list(choices)
                     for choices in (("resnet", "transformer"), FAULTS))
    with tempfile.TemporaryDirectory() as folder:
        held = [holds(kind, dtype, Path(folder)) for kind in kinds for dtype in dtypes]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
