#!/usr/bin/env python3
"""NumPy as an outside engine: the worked example of docs/adapters.md."""

import base64
import json
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

Json = dict[str, Any]

# lockstep's name for an op, and NumPy's function. Attributes arrive as keyword arguments.
OPS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "neg": np.negative, "exp": np.exp, "log": np.log, "tanh": np.tanh,
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "maximum": np.maximum, "less": np.less, "where": np.where,
    "relu": lambda x: np.maximum(x, np.float32(0)),
    "matmul": lambda a, b, **_defaults: np.matmul(a, b),
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, perm: x.transpose(perm),
    "concat": lambda *parts, axis: np.concatenate(parts, axis),
    "sum": lambda x, axes, keep_dims: x.sum(
        None if axes is None else tuple(axes), dtype=x.dtype, keepdims=keep_dims),
}

# What an op takes beyond its defaults, or lacks.
SUPPORT: dict[str, Json] = {
    "matmul": {"operands": 2},
    "transpose": {"attributes": {"perm": True}},
    "concat": {"attributes": {"axis": True}},
    "sum": {"attributes": {"axes": True, "keep_dims": True}},
}

live: dict[str, Any] = {}


def answer(request: Json) -> Json:
    match request["call"]:
        case "hello":
            return {
                "lockstep_protocol": 1,
                "name": "numpy",
                "model": "NumPy",
                "device": f"NumPy {np.__version__}",
                "ops": {op: SUPPORT.get(op, {}) for op in OPS},
                "thresholds": {"pairwise_block": 128},
                "memory": {"tensors": True, "bytes": True},
            }
        case "read":
            array = live[request["name"]]
            data = base64.b64encode(array.tobytes()).decode()
            return {"dtype": array.dtype.name, "shape": array.shape, "data": data}
        case "begin":
            live.clear()
        case "upload":
            flat = np.frombuffer(base64.b64decode(request["data"]), request["dtype"])
            live[request["name"]] = flat.reshape(request["shape"])
        case "run":
            operands = [live[name] for name in request["in"] if name is not None]
            live[request["out"]] = np.asarray(OPS[request["op"]](*operands, **request["attrs"]))
        case "dispose":
            del live[request["name"]]
    return {"memory": {"tensors": len(live), "bytes": sum(each.nbytes for each in live.values())}}


def main() -> None:
    np.seterr(all="ignore")
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception as error:  # Whatever NumPy raises on a valid call is a finding.
            reply = {"error": {"kind": "failure", "message": repr(error)}}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
