"""Fuzzes PyTorch's CPU ops: python fuzz_torch.py [--seconds S] [--dtypes D...] [OP...]

With --replay FOLDER, it runs the kept cases there instead, and says which still fail.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import lockstep

Function = Callable[..., Any]

SAME_NAME = """abs neg square ceil floor round sqrt rsqrt reciprocal exp expm1 log log1p sin cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh erf sigmoid relu add sub mul div minimum maximum
    pow atan2 matmul sign""".split()
NOT_EMPTY: dict[str, Any] = {"sizes": {"min": 1}}
ALONG_AN_AXIS = {"attributes": {"axis": True}, "ranks": (1, 6)}
IMAGES = {"ranks": 4, **NOT_EMPTY}


def reduction(function: Function) -> tuple[Function, dict[str, Any]]:
    return (lambda x, axes: function(x, axes),
            {"attributes": {"axes": [[0], [-1], [0, -1]]}, "ranks": (1, 6), **NOT_EMPTY})


def on_images(function: Function) -> Function:
    return lambda x, *more, **attributes: function(
        x.permute(0, 3, 1, 2), *more, **attributes).permute(0, 2, 3, 1)


# lockstep's op: PyTorch's function, and what it takes.
OPS: dict[str, tuple[Function, dict[str, Any]]] = {
    **{name: (getattr(torch, name), {}) for name in SAME_NAME},
    "relu6": (functional.relu6, {}),
    "elu": (functional.elu, {}),
    "gelu": (functional.gelu, {}),
    "softplus": (functional.softplus, {}),
    "hard_swish": (functional.hardswish, {}),
    "mod": (torch.remainder, {}),
    "floor_div": (torch.floor_divide, {}),
    "sum": reduction(torch.sum),
    "mean": reduction(torch.mean),
    "max": reduction(torch.amax),
    "logsumexp": reduction(torch.logsumexp),
    "argmax": (lambda x, axis: x.argmax(axis), ALONG_AN_AXIS),
    "cumsum": (lambda x, axis: x.cumsum(axis), ALONG_AN_AXIS),
    "softmax": (lambda x, axis: x.softmax(axis), ALONG_AN_AXIS),
    "log_softmax": (lambda x, axis: x.log_softmax(axis), ALONG_AN_AXIS),
    "layer_norm": (lambda x: functional.layer_norm(x, x.shape[-1:]), {}),
    "conv2d": (on_images(lambda x, w, strides: functional.conv2d(
        x, w.permute(3, 2, 0, 1), stride=strides)), {"attributes": {"strides": True}, **IMAGES}),
    "max_pool": (on_images(lambda x, window: functional.max_pool2d(x, window, 1)), IMAGES),
    "avg_pool": (on_images(lambda x, window: functional.avg_pool2d(x, window, 1)), IMAGES),
}


def as_tensor(dtype: Any) -> Function:
    return lambda x: torch.from_numpy(x).to(dtype)


def replay(file: Path) -> bool:
    """Whether it passes. A case has one step, and its name ends in PyTorch's dtype."""
    case = json.loads(file.read_bytes())
    (step,), dtype = case["steps"], case["name"].rpartition("-")[2]
    arrays = [np.full(x["shape"], x["fill"], "float32") if "fill" in x
              else np.array(x["data"], "float32") for x in case["inputs"].values()]
    operands = list(map(as_tensor(getattr(torch, dtype)), arrays))
    attributes = step.get("attrs", {})
    try:
        got = OPS[step["op"]][0](*operands, **attributes)
        lockstep.assert_op(step["op"], *operands, got=got, allow_unproven=True, **attributes)
    except AssertionError as finding:
        print(f"FAIL {case['name']}: {finding}")
        return False
    print(f"{case['name']} passes")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=OPS)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float16", "bfloat16"])
    parser.add_argument("--database", help="a folder for the failing cases")
    parser.add_argument("--replay", type=Path)
    given = parser.parse_args()
    if given.replay:
        return 0 if all([replay(file) for file in sorted(given.replay.glob("*.json"))]) else 1
    findings = 0
    for op in given.ops:
        function, stated = OPS[op]
        for dtype in given.dtypes:
            try:
                result = lockstep.fuzz_op(
                    op, function, given.seconds, dtype, database=given.database, **stated,
                    convert=as_tensor(getattr(torch, dtype)))
                print(f"{op} in {dtype}: {result.calls} calls pass")
            except AssertionError as finding:
                findings += 1
                print(f"FAIL in {dtype}: {finding}")
    return min(findings, 1)


if __name__ == "__main__":
    raise SystemExit(main())
