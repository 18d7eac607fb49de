#!/usr/bin/env python3
"""OpenCV's dnn module. Usage: adapter.py [classic], for the engine that version 5 has replaced."""

from __future__ import annotations

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from whole_models import Adapter, Array, Call, Json, Run, missing, serve  # noqa: E402

try:
    import cv2
    import numpy as np
except ImportError:
    missing("OpenCV", "pip install opencv-python-headless")

#: The classic engine has no code for a layer that it lacks. These are the ops of its release 5.0.
CLASSIC_OPS = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool
    BatchNormalization BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast
    CastLike Ceil Celu CenterCropPad Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos
    Cosh CumSum DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand EyeLike
    Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool
    Greater GreaterOrEqual GroupNormalization HammingWindow HannWindow HardSigmoid HardSwish Hardmax
    Identity If InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less
    LessOrEqual Log LogSoftmax LpNormalization MatMul Max MaxPool MaxUnpool Mean Min Mish Mod Mul
    Neg Not OneHot Or PRelu Pad Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization Range
    Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize RotaryEmbedding Round Scatter
    ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus
    Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Swish Tan Tanh ThresholdedRelu Tile TopK
    Transpose Trilu Unsqueeze Upsample Where Xor
""".split()


def as_declared(result: Array, wanted: Json) -> Array:
    """Undoes only what a Mat cannot say: a rank below 2, no elements, and the width of a float."""
    elements = int(np.prod(wanted["shape"]))
    if result is None:
        return np.zeros(wanted["shape"] if elements == 0 else [0], wanted["dtype"])
    if result.size == elements and (len(wanted["shape"]) < 2 or elements == 0):
        result = result.reshape(wanted["shape"])
    if result.dtype.kind == "f" == np.dtype(wanted["dtype"]).kind:
        result = result.astype(wanted["dtype"])
    return result


def load(call: Call, engine: list[int]) -> Run:
    model = call.model if isinstance(call.model, str) else np.frombuffer(call.model, np.uint8)
    cv2.setNumThreads(-1 if call.is_benchmark else 1)
    net = cv2.dnn.readNetFromONNX(model, *engine)
    if net.empty():
        raise NotImplementedError(
            "it hands this model to its other engine, which is opencv:classic"
        )
    if not call.optimise:
        net.enableFusion(False)

    def run() -> list[Array]:
        for name, array in call.inputs.items():
            net.setInput(array, name)
        return list(map(as_declared, net.forward(call.names), call.outputs))

    return run


def lacks(error: Exception) -> bool:
    if not isinstance(error, cv2.error):
        return False
    # The importer rethrows under the code for any error, and quotes the first.
    codes = [error.code, *map(int, re.findall(r": error: \((-?\d+):", str(error)))]
    return codes[-1] in (cv2.Error.StsNotImplemented, cv2.Error.StsUnsupportedFormat)


def gist(message: str) -> str:
    # The last cause is the first in time. The importer wraps it in the node's name.
    causes = re.findall(
        r"(\w+\.[ch]pp:\d+): error: \(-?\d+:([^)]*)\) ((?:(?!OpenCV\().)*)", message, re.S
    )
    return (
        re.sub(r"\n>|in function '.*?'|Unspecified error", "", " ".join(causes[-1]))
        if causes
        else message
    )


def main() -> None:
    variant = sys.argv[1:]
    if variant not in ([], ["classic"]):
        sys.exit(f"lockstep: OpenCV has no variant {variant[0]}, but only classic")
    has_two = hasattr(cv2.dnn, "ENGINE_CLASSIC")
    name = "ENGINE_CLASSIC" if variant else "ENGINE_NEW"
    engine = [getattr(cv2.dnn, name)] if has_two else []
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    which = "classic engine" if variant or not has_two else "default engine"
    classic: Json = {"optimiser": True, "ops": CLASSIC_OPS} if which == "classic engine" else {}
    declaration = {
        "name": ":".join(["opencv", *variant]),
        "device": f"OpenCV {cv2.__version__}, {which}",
        "model": f"OpenCV, {which}",
        "models": {"opsets": [7, 24], "rtol": 2**-18, "raw_bytes": True, **classic},
        "atol": 2**-20,
        # It has Winograd's F(6, 3).
        "arithmetic": {"transform_error": 2**-16},
    }
    program = f"""
import cv2
net = cv2.dnn.readNetFromONNX(model{f", cv2.dnn.{name}" if variant and has_two else ""})
for name, array in inputs.items():
    net.setInput(array, name)
outputs = net.forward(names)
"""
    serve(Adapter(declaration, lambda call: load(call, engine), program, gist, lacks=lacks))


if __name__ == "__main__":
    main()
