#!/usr/bin/env python3
"""OpenVINO. Usage: adapter.py [DEVICE], such as GPU; the default is CPU."""

from __future__ import annotations

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
import c_api  # noqa: E402
from whole_models import SMALLEST_MODEL, Adapter, Call, Json, Run, missing, serve  # noqa: E402

#: By default it computes in 16 bits wherever the device can. It also rounds to 8 bits the keys and
#: values that attention keeps, and the float operand of a product with quantised weights.
EXACT = {
    "EXECUTION_MODE_HINT": "ACCURACY",
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
}

#: These hand the work to devices of their own choice.
VIRTUAL_DEVICES = ("AUTO", "BATCH", "HETERO", "MULTI")


def lacks(error: Exception) -> bool:
    """The frontend's summary has one line for the ops that it lacks, and one for its failures."""
    summary = str(error)
    return (
        "\n-- No conversion rule found for operations: " in summary
        and "\n-- Conversion is failed for: " not in summary
    )


def gist(message: str) -> str:
    # Each layer that an error passes adds its own place, and nodes are printed whole.
    message = re.sub(
        r"Exception from \S+:\d+:|While validating (ONNX )?node '.*?'( with friendly_name '.*?')?:",
        "",
        message,
    )
    return re.sub(r"\S*/(\w+\.[ch]pp)", r"\1", re.sub(r"(with )?name:? ?'[^']*'", "", message))[
        :400
    ]


def main() -> None:
    device = sys.argv[1].upper() if len(sys.argv) > 1 else "CPU"
    if device.startswith(VIRTUAL_DEVICES):
        sys.exit(f"lockstep: {device} chooses its own devices; name one, as in openvino:GPU")
    try:
        openvino = c_api.OpenVino()
    except OSError:
        missing("OpenVINO", "pip install openvino")

    def load(call: Call) -> Run:
        is_narrow = device == "CPU" and not call.is_benchmark
        request = openvino.load(
            call.model,
            device,
            {
                **EXACT,
                **({"INFERENCE_NUM_THREADS": "1", "ENABLE_CPU_PINNING": "NO"} if is_narrow else {}),
            },
        )
        return lambda: openvino.run(request, call.inputs, len(call.outputs))

    def open_device() -> Json:
        full_name = openvino.device_property(device, "FULL_DEVICE_NAME").strip()
        openvino.load(SMALLEST_MODEL, device, EXACT)
        return {"device": f"OpenVINO {openvino.version()}, {device}, {full_name}"}

    declaration = {
        "name": "openvino" if device == "CPU" else f"openvino:{device.lower()}",
        "model": f"OpenVINO, {device}",
        "hardware": device.startswith(("GPU", "NPU")),
        "models": {"opsets": [7, 24], "rtol": 2**-18, "raw_bytes": True},
        "atol": 2**-20,
    }
    program = f"""{Path(c_api.__file__).read_text()}

openvino = OpenVino()
outputs = openvino.run(openvino.load(model, {device!r}, {EXACT!r}), inputs, len(names))
"""
    serve(Adapter(declaration, load, program, gist, open_device, lacks))


if __name__ == "__main__":
    main()
