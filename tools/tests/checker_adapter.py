"""ONNX's own checker as an engine that runs nothing. Each finding on it is an invalid model."""

import sys
from pathlib import Path

import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "adapters/python"))
from whole_models import Adapter, serve  # noqa: E402


def load(call):
    onnx.checker.check_model(call.model, full_check=True)
    raise NotImplementedError("valid")


declaration = {"name": "checker", "device": f"onnx {onnx.__version__}", "models": {}}
serve(Adapter(declaration, load, "", str))
