"""ONNX Runtime with one planted fault, which the argument names."""

import os
import signal
import sys
import time
from pathlib import Path

import onnx
import onnxruntime

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "adapters/python"))
from whole_models import Adapter, serve  # noqa: E402

FAULT = sys.argv[1]


def plant(graph, optimises):
    outputs = {output.name for output in graph.output}
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        source = makers.get(node.input[0]) if node.input else None
        is_fused = optimises and source is not None and node.input[0] not in outputs
        if FAULT == "kernel" and node.op_type == "Tanh":
            node.op_type = "Softsign"
        if FAULT == "fusion" and is_fused and (source.op_type, node.op_type) == ("Neg", "Relu"):
            node.op_type = "Identity"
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
    session = onnxruntime.InferenceSession(model.SerializeToString())

    def run():
        outputs = session.run(call.names, call.inputs)
        if FAULT == "type":
            return [each.astype("float64") for each in outputs]
        return (
            [each * each.dtype.type(1 + 2e-5) for each in outputs] if FAULT == "slight" else outputs
        )

    return run


onnxruntime.set_default_logger_severity(4)
models = {"opsets": [7, 21], "rtol": 2**-18, "optimiser": True}
serve(
    Adapter({"name": "planted", "device": FAULT, "models": models, "atol": 2**-20}, load, "", str)
)
