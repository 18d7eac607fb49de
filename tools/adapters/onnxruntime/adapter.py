#!/usr/bin/env python3
"""ONNX Runtime. Usage: adapter.py [PROVIDER], such as cuda or tensorrt; the default is cpu."""

from __future__ import annotations

import platform
import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
from whole_models import SMALLEST_MODEL, Adapter, Call, Json, Run, missing, serve  # noqa: E402

try:
    import numpy as np
    import onnxruntime as ort
    from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
except ImportError:
    missing("ONNX Runtime", "pip install onnxruntime")

#: The last opset of each release, by its minor version.
LAST_OPSETS = {0: 15, 12: 17, 14: 18, 15: 19, 17: 20, 18: 21, 21: 22, 23: 23, 24: 24, 26: 26}

#: By default it rounds the float operand of a product with quantised weights to 8 bits.
EXACT = {"session.qdq_matmulnbits_accuracy_level": "1"}
#: By default, sums of products of `uint8` and `int8` saturate on a processor without VNNI.
UNSATURATED = {"session.x64quantprecision": "1"}
#: Where a model that is given as bytes has its external data.
DATA_FOLDER = "session.model_external_initializers_file_folder_path"


def provider_named(name: str) -> str:
    offered: list[str] = ort.get_available_providers()
    for provider in offered:
        if provider.lower() in (name.lower(), name.lower() + "executionprovider"):
            return provider
    sys.exit(f"lockstep: this ONNX Runtime has no provider {name}, but {', '.join(offered)}")


def config_for(provider: str) -> dict[str, str]:
    # A node that it moved to the CPU would pass without having run on the provider.
    is_cpu = provider == "CPUExecutionProvider"
    return EXACT if is_cpu else {**EXACT, "session.disable_cpu_ep_fallback": "1"}


def may_corrupt(call: Call) -> bool:
    """Whether UNSATURATED may corrupt the heap, as it does for an `int8` first operand, and for a
    MatMulInteger without zero points. Dynamic quantisation always gives those."""
    model = Path(call.model).read_bytes() if isinstance(call.model, str) else call.model
    is_signed = any(each.dtype == np.int8 for each in call.inputs.values())
    return is_signed or (b"MatMulInteger" in model and b"DynamicQuantizeLinear" not in model)


def open_provider(provider: str) -> Json:
    """A provider is listed even where its libraries or its device are missing."""
    session = ort.InferenceSession(SMALLEST_MODEL, providers=[provider], enable_fallback=False)
    if provider not in session.get_providers():
        raise RuntimeError(f"ONNX Runtime lists {provider}, but could not start it")
    session.run(None, {"x": np.ones(1, np.float32)})
    return {}


def load(call: Call, provider: str) -> Run:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    # Starting a pool takes longer than most models do.
    options.intra_op_num_threads = call.settings.get("threads", 0 if call.is_benchmark else 1)
    if not call.optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for key, value in {**config_for(provider),
                       **({} if may_corrupt(call) else UNSATURATED)}.items():
        options.add_session_config_entry(key, value)
    if call.folder:
        options.add_session_config_entry(DATA_FOLDER, call.folder)
    try:
        session = ort.InferenceSession(call.model, options, [provider], enable_fallback=False)
    except NoKernel as error:
        if not call.optimise:
            raise
        # If this loads, the optimiser has made a node for which there is no kernel.
        load(replace(call, optimise=False), provider)
        raise RuntimeError(f"once optimised: {gist(str(error))}") from error
    except Exception as error:
        if "fallback to CPU EP has been explicitly disabled" not in str(error):
            raise
        raise NotImplementedError(f"it would run a node on the CPU, not on {provider}") from error
    if provider not in session.get_providers():
        raise NotImplementedError(f"it would run the model on the CPU, not on {provider}")
    return lambda: list(session.run(call.names, call.inputs))


def lacks(error: Exception) -> bool:
    return isinstance(error, NoKernel)


def gist(message: str) -> str:
    message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message)
    # The place in its source comes with a whole signature, and a node's name with each rewrite.
    message = re.sub(
        r"\S*/(\w+\.(?:cc|h|cpp):\d+) [^(]*\(.*?\)( const)?( \[with .*?\])? ", r"\1 ", message
    )
    return re.sub(r" Name:'[^']*' Status Message:", "", message)


def arithmetic_of(provider: str) -> Json:
    if provider in ("cuda", "tensorrt"):
        return {"operands": "tf32"}  # That is their default for products.
    if provider != "cpu":
        return {}
    # Only on Arm does it add in 16 bits.
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return {"rounding": "nearest", **({"accumulator": "float32"} if is_x86 else {})}


def main() -> None:
    provider = provider_named(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    short_name = provider.replace("ExecutionProvider", "").lower()
    is_cpu = short_name == "cpu"
    minor = int(ort.__version__.split(".")[1])
    ort.set_default_logger_severity(4)
    declaration = {
        "name": "onnxruntime" if is_cpu else f"onnxruntime:{short_name}",
        "device": f"ONNX Runtime {ort.__version__}, {provider}",
        "model": f"ONNX Runtime, {provider}",
        "hardware": short_name in ("cuda", "tensorrt", "rocm", "migraphx", "dml"),
        "models": {
            "opsets": [7, max(last for since, last in LAST_OPSETS.items() if since <= minor)],
            "rtol": 2**-18,
            "optimiser": True,
            "domains": ["com.microsoft"],
            "raw_bytes": True,
            "external_data": minor >= 22,
        },
        "atol": 2**-20,
        "arithmetic": arithmetic_of(short_name),
        "settings": {"threads": {"values": [1, 2, 4]}},
    }
    program = f"""
import onnxruntime
options = onnxruntime.SessionOptions()
for key, value in {config_for(provider)!r}.items():
    options.add_session_config_entry(key, value)
session = onnxruntime.InferenceSession(model, options, [{provider!r}])
outputs = session.run(names, inputs)
"""
    opening = partial(open_provider, provider)
    serve(Adapter(declaration, partial(load, provider=provider), program, gist, opening, lacks))


if __name__ == "__main__":
    main()
