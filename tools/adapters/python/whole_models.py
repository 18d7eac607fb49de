"""Protocol 2, for an adapter in Python. docs/adapters.md describes it."""

from __future__ import annotations

import base64
import json
import os
import re
import signal
import sys
import time
from dataclasses import dataclass
from typing import Any, Callable, Dict, List, NoReturn

import numpy as np

Json = Dict[str, Any]
Array = Any
#: Runs a model that is loaded, and gives the outputs in the order of the call's.
Run = Callable[[], List[Array]]

#: An ONNX file for trying a device: `y` is the Relu of `x`, which is one `float32`.
SMALLEST_MODEL = bytes.fromhex(
    "08073a330a0c0a0178120179220452656c751201675a0f0a0178120a0a080801"
    "12040a020801620f0a0179120a0a08080112040a02080142040a00100d"
)


@dataclass
class Call:
    #: A path, or the bytes of a file.
    model: str | bytes
    inputs: dict[str, Array]
    #: Each has `name`, and the `dtype` and the `shape` that it should have.
    outputs: list[Json]
    settings: Json
    optimise: bool
    is_benchmark: bool
    #: The folder of the model's external data, for an adapter that declares `external_data`.
    folder: str | None = None

    @property
    def names(self) -> list[str]:
        return [output["name"] for output in self.outputs]


@dataclass
class Adapter:
    declaration: Json
    #: It, or the run, declines a model by raising NotImplementedError. Other errors are findings.
    load: Callable[[Call], Run]
    #: Python that sets `outputs`, from `model`, which is a path, `inputs` and `names`.
    program: str
    #: An error's message without what changes from one model or one build to the next.
    gist: Callable[[str], str]
    #: Raises unless the device works, and gives more of the declaration. Unlike code that runs
    #: before `serve`, it may start a driver, as no fork follows it.
    open_device: Callable[[], Json] = dict
    #: Whether an error declines the model too, by the engine's own class or code for what it lacks.
    lacks: Callable[[Exception], bool] = lambda _: False


def missing(what: str, remedy: str) -> NoReturn:
    sys.exit(
        f"lockstep: {sys.executable} lacks {what}. Install it with `{remedy}`, set LOCKSTEP_PYTHON "
        f"to a Python that has it, or run {os.path.dirname(os.path.dirname(__file__))}/set-up"
    )


def call_from(request: Json) -> Call:
    return Call(
        request.get("file") or request.get("raw") or base64.b64decode(request.get("model", "")),
        {
            each["name"]: np.frombuffer(base64.b64decode(each["data"]), each["dtype"])
            .reshape(each["shape"])
            .copy()
            for each in request["inputs"]
        },
        request["outputs"],
        request["settings"],
        request["optimise"],
        request.get("seconds", 0) > 0,
        request.get("folder"),
    )


def run_model(adapter: Adapter, call: Call, seconds: float) -> Json:
    times = [time.perf_counter()]
    run = adapter.load(call)
    outputs = run()
    times.append(time.perf_counter())
    while seconds > 0 and (len(times) < 4 or times[-1] - times[1] < seconds):
        outputs = run()
        times.append(time.perf_counter())
    return {
        "outputs": [
            {
                "dtype": each.dtype.name,
                "shape": each.shape,
                "data": base64.b64encode(each.tobytes()).decode(),
            }
            for each in map(np.asarray, outputs)
        ],
        "milliseconds": (1000 * np.diff(times)).tolist(),
    }


def literal(array: Array) -> str:
    values = re.sub(r"\b(nan|inf)\b", r"np.\1", ", ".join(map(str, array.flat)))
    return f'np.array([{values}], "{array.dtype.name}").reshape({list(array.shape)})'


def script(adapter: Adapter, call: Call, comment: str) -> str:
    lines = [f"# {line}" for line in comment.splitlines()]
    lines += ["from pathlib import Path", "import numpy as np"]
    lines += ['model = str(Path(__file__).with_suffix(".onnx"))', "inputs = {"]
    lines += [f"    {name!r}: {literal(array)}," for name, array in call.inputs.items()]
    lines += ["}", f"names = {call.names!r}", adapter.program.strip()]
    return "\n".join(lines + ["print(dict(zip(names, outputs)))", ""])


def hello(adapter: Adapter) -> Json:
    try:
        found = adapter.open_device()
    except Exception as error:  # Without its device, an engine would seem to fail on every model.
        cause = " ".join(adapter.gist(str(error)).split())
        sys.exit(f"lockstep: {adapter.declaration['name']} cannot open its device: {cause}")
    return {"lockstep_protocol": 2, "language": "py", **adapter.declaration, **found}


def answer(adapter: Adapter, request: Json) -> Json:
    if request["call"] == "hello":
        return hello(adapter)
    if any(each.get("dtype") == "bfloat16" for each in request["inputs"] + request["outputs"]):
        return {"error": {"kind": "unsupported", "message": "NumPy has no bfloat16"}}
    call = call_from(request)
    if request["call"] == "script":
        return {"code": script(adapter, call, request["comment"])}
    try:
        return run_model(adapter, call, request["seconds"])
    except Exception as error:  # Whatever an engine raises on a valid model is to be reported.
        is_declined = isinstance(error, NotImplementedError) or adapter.lacks(error)
        kind = "unsupported" if is_declined else "failure"
        return {"error": {"kind": kind, "message": " ".join(adapter.gist(str(error)).split())}}


def serve(adapter: Adapter) -> None:
    # An engine's own prints would break the protocol.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Loading an engine takes a thousand times as long as a fork, so a crash costs only a child.
    while child := os.fork():
        _, status = os.waitpid(child, 0)
        if not os.WIFSIGNALED(status) or os.WTERMSIG(status) == signal.SIGKILL:
            sys.exit(os.waitstatus_to_exitcode(status))
        crash = {"kind": "crash", "message": signal.strsignal(os.WTERMSIG(status))}
        print(json.dumps({"error": crash}), file=replies, flush=True)
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "model_bytes" in request:
            request["raw"] = sys.stdin.buffer.read(request["model_bytes"])
        print(json.dumps(answer(adapter, request)), file=replies, flush=True)
    os._exit(0)  # A broken engine may crash once more as it is unloaded.
