"""ONNX Runtime with one planted fault, which the argument names."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "adapters/python"))
from whole_models import Adapter, serve  # noqa: E402

FAULT = sys.argv[1]

#: These change the inputs, and the next ones the outputs.
BEFORE = {
    "tf32": lambda x: (x.view("uint32") & 0xFFFFE000).view("float32"),
    "lost-term": lambda x: np.where(np.arange(x.shape[-1]) == 8191, 0, x),
}
AFTER = {
    "through-doubles": lambda y: y.astype(float).astype(y.dtype),
    "type": lambda y: y.astype("float64"),
    "slight": lambda y: y * y.dtype.type(1 + 2e-5),
    "last-digits": lambda y: y * y.dtype.type(1 + 1e-6),
    "zeros": np.zeros_like,
    "nan": lambda y: np.where(y == y.max(), np.nan, y),
}


def plant(graph, optimises):
    outputs = {output.name for output in graph.output}
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        source = makers.get(node.input[0]) if node.input else None
        is_fused = optimises and source is not None and node.input[0] not in outputs
        if FAULT == "kernel" and node.op_type == "Tanh":
            node.op_type = "Softsign"
        if FAULT == "quantiser" and node.op_type == "QuantizeLinear":
            node.input[1] += ".wrong"
            graph.initializer.append(onnx.numpy_helper.from_array(np.float32(0.4), node.input[1]))
        if FAULT == "fusion" and is_fused and (source.op_type, node.op_type) == ("Neg", "Relu"):
            node.op_type = "Identity"
        is_product = is_fused and (source.op_type, node.op_type) == ("MatMul", "Sin")
        if FAULT == "fusions" and is_product and source.name in ("n2", "n14", "n27", "n37"):
            (weights,) = [each for each in graph.initializer if each.name == source.input[1]]
            source.input[1] = source.name + ".w"
            scaled = onnx.numpy_helper.to_array(weights) * np.float32(1.01)
            graph.initializer.append(onnx.numpy_helper.from_array(scaled, source.input[1]))
        if FAULT == "shipped" and len(outputs) == 1 and node.op_type == "Tanh":
            node.op_type = "Softsign"
        if FAULT == "crash" and node.op_type == "Tanh":
            os.kill(os.getpid(), signal.SIGSEGV)
        if FAULT == "hang" and node.op_type == "Tanh":
            time.sleep(1000)
        if FAULT == "refusal" and node.op_type == "Tanh":
            raise ValueError("so hyperbolic a tangent is not supported")
        if FAULT == "admission" and node.op_type == "Tanh":
            raise NotImplementedError("it has no Tanh")


def load(call):
    model = (
        onnx.load(call.model) if isinstance(call.model, str) else onnx.load_from_string(call.model)
    )
    plant(model.graph, call.optimise)
    # This is no fault: ONNX's reference really holds each value in its own type.
    session = (ReferenceEvaluator(model) if FAULT == "true-types"
               else onnxruntime.InferenceSession(model.SerializeToString()))

    def run():
        inputs = {name: BEFORE.get(FAULT, np.asarray)(x) for name, x in call.inputs.items()}
        return list(map(AFTER.get(FAULT, np.asarray), session.run(call.names, inputs)))

    return run


onnxruntime.set_default_logger_severity(4)
models = {"opsets": [7, 21], "rtol": 2**-18, "optimiser": True}
declaration = {"name": "planted", "device": FAULT, "models": models, "atol": 2**-20}
serve(Adapter(declaration | {"arithmetic": {"accumulator": "float32"}}, load, "", str))
