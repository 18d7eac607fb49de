"""ONNX Runtime as it behaves with providers that let it down. Every model is a Relu to it.

Its CUDA provider is listed but does not start, and its WebGPU provider has no kernels.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

import numpy as np

__version__ = "1.26.0"

_errors = ModuleType("onnxruntime.capi.onnxruntime_pybind11_state")
vars(_errors)["NotImplemented"] = type("NotImplemented", (Exception,), {})
sys.modules[_errors.__name__] = _errors


def get_available_providers() -> list[str]:
    return ["CUDAExecutionProvider", "WebGpuExecutionProvider", "CPUExecutionProvider"]


def set_default_logger_severity(level: int) -> None:
    pass


class SessionOptions:
    def __init__(self) -> None:
        self.config: dict[str, str] = {}
        self.add_session_config_entry = self.config.__setitem__


class InferenceSession:
    def __init__(
        self, model: Any, options: SessionOptions | None = None, providers: Any = (), **_: Any
    ) -> None:
        self.providers = [each for each in providers if each != "CUDAExecutionProvider"]
        if options and options.config.get("session.disable_cpu_ep_fallback") == "1":
            raise RuntimeError(
                "This session contains graph nodes that are assigned to the default CPU EP, but "
                "fallback to CPU EP has been explicitly disabled by the user."
            )

    def get_providers(self) -> list[str]:
        return [*self.providers, "CPUExecutionProvider"]

    def run(self, names: Any, inputs: dict[str, Any]) -> list[Any]:
        return [np.maximum(inputs["x"], 0)]
