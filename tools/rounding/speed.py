"""Times assert_op on real sizes, beside NumPy's float64 answer and allclose.

Usage: python speed.py. It needs NumPy, ml_dtypes and the lockstep package.
"""

import importlib
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import lockstep


def softmax(x: Any) -> Any:
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


CHECKS: dict[str, tuple[str, Callable[..., Any], list[tuple[int, int]]]] = {
    "vector": ("matmul", np.matmul, [(8, 2048), (2048, 4096)]),
    "square": ("matmul", np.matmul, [(1024, 1024), (1024, 1024)]),
    "softmax": ("softmax", softmax, [(512, 4096)]),
    "add": ("add", np.add, [(2048, 2048), (2048, 2048)]),
}


def measure(name: str, dtype: str) -> None:
    importlib.import_module("ml_dtypes")  # It teaches NumPy the name bfloat16.
    op, function, shapes = CHECKS[name]
    random = np.random.default_rng(1)
    operands = [random.standard_normal(shape, np.float32).astype(dtype) for shape in shapes]
    got = function(*(x.astype(np.float32) for x in operands)).astype(dtype)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    times = [time.perf_counter()]
    lockstep.assert_op(op, *operands, got=got)
    times.append(time.perf_counter())
    grown = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    np.allclose(got.astype(float), function(*(x.astype(float) for x in operands)))
    ours, numpys = times[1] - times[0], time.perf_counter() - times[1]
    print(f"{name:8}{dtype:10}{ours:6.2f} s {ours / numpys:5.1f} times NumPy's; memory "
          f"{grown / sum(4 * x.size for x in operands):4.1f} times the operands' in float32")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*sys.argv[1:])
    for each in [] if sys.argv[1:] else CHECKS:
        for type_name in ("float32", "bfloat16"):  # Each needs a peak of memory of its own.
            subprocess.run([sys.executable, __file__, each, type_name], check=True)
