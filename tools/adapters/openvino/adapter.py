#!/usr/bin/env python3
"""OpenVINO. Usage: adapter.py [DEVICE], such as GPU; the default is CPU."""

from __future__ import annotations

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
import c_api  # noqa: E402
from whole_models import Adapter, Call, Run, missing, serve  # noqa: E402

#: By default it computes in 16 bits wherever the device can.
EXACT = {"INFERENCE_PRECISION_HINT": "f32"}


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

    declaration = {
        "name": "openvino" if device == "CPU" else f"openvino:{device.lower()}",
        "device": f"OpenVINO {openvino.version()}, {device}",
        "model": f"OpenVINO, {device}",
        "hardware": device.startswith("GPU"),
        "models": {"opsets": [7, 24], "rtol": 2**-18},
        "atol": 2**-20,
    }
    program = f"""{Path(c_api.__file__).read_text()}

openvino = OpenVino()
outputs = openvino.run(openvino.load(model, {device!r}, {EXACT!r}), inputs, len(names))
"""
    serve(Adapter(declaration, load, program, gist))


if __name__ == "__main__":
    main()
