"""The NumPy adapter with conv2d and softmax, and the fault that its argument names.

Each fault shows only at sizes that real networks have, and the adapter declares no threshold
for it. Under a fault whose name starts with "half", and under "half-none", tensors are `float16`.
With no argument, this lists the faults.
"""

import pathlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "adapters" / "numpy"))
import adapter  # noqa: E402

Op = Callable[..., Any]


def conv2d(x: Any, w: Any, **_defaults: Any) -> Any:
    image_axes: Any = (-3, -2)  # NumPy's stubs know of only one.
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], axis=image_axes)
    return np.tensordot(windows, w, axes=([-2, -1, -3], [0, 1, 2]))


def softmax(x: Any, axis: int) -> Any:
    terms = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return terms / terms.sum(axis, keepdims=True)


def tf32(x: Any) -> Any:
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)


def half(x: Any) -> Any:
    return x.astype(np.float16).astype(np.float32) if x.dtype == np.float32 else x


def in_four_halves(f: Op, a: Any, b: Any) -> Any:
    parts = zip(np.array_split(a, 4, -1), np.array_split(b, 4, -min(b.ndim, 2)), strict=True)
    return sum(half(np.asarray(f(*pair))) for pair in parts)


def zeroed(x: Any, where: Any) -> Any:
    x = x.copy()
    x[where] = 0
    return x


def matrices(a: Any, b: Any, least: int) -> bool:
    return bool(min(a.ndim, b.ndim) >= 2 and min(*a.shape[-2:], b.shape[-1]) >= least)


# By name: the op, when it goes wrong, and what it gives then. `f` is the sound op.
FAULTS: dict[str, tuple[str, Op, Op]] = {
    "tile-last-element": (
        "matmul", lambda a, b: matrices(a, b, 32), lambda f, a, b: zeroed(f(a, b), (..., -1, -1))),
    "tile-tf32": (
        "matmul", lambda a, b: matrices(a, b, 64), lambda f, a, b: f(tf32(a), tf32(b))),
    "aligned-depth-drops-a-term": (
        "matmul", lambda a, b: matrices(a, b, 16) and a.shape[-1] % 64 == 0,
        lambda f, a, b: f(zeroed(a, (..., -1)), b)),
    "tile-remainder-of-one": (
        "matmul", lambda a, b: matrices(a, b, 16) and b.shape[-1] % 32 == 1,
        lambda f, a, b: zeroed(f(a, b), (..., -1))),
    "split-depth-in-halves": (
        "matmul", lambda a, b: a.shape[-1] >= 2048,
        lambda f, a, b: np.float32(np.float16(f(a, b)))),
    "large-batch-loses-the-last": (
        "matmul", lambda a, b: matrices(a, b, 8) and np.prod(a.shape[:-2]) >= 32,
        lambda f, a, b: zeroed(f(a, b), -1)),
    "winograd-scale": (
        "conv2d", lambda x, w: w.shape[:2] == (3, 3) and min(w.shape[2:]) >= 32,
        lambda f, x, w: f(x, w) * np.float32(1.0002)),
    "wide-image-last-column": (
        "conv2d", lambda x, w: min(x.shape[-3:-1]) >= 56,
        lambda f, x, w: zeroed(f(x, w), np.s_[..., -1, :])),
    "vocabulary-softmax-scale": (
        "softmax", lambda x: x.ndim > 0 and max(x.shape) >= 30000,
        lambda f, x: f(x) * np.float32(1.001)),
    "long-sum-drops-a-term": (
        "sum", lambda x: x.size >= 100000, lambda f, x: f(zeroed(x, (-1,) * x.ndim))),
    "16-bit-index": (
        "add", lambda a, b: np.broadcast(a, b).size > 65536,
        lambda f, a, b: np.resize(f(a, b).ravel()[:65536], np.broadcast(a, b).shape)),
    "blocked-transpose-corner": (
        "transpose", lambda x: sum(size > 64 for size in x.shape) >= 2,
        lambda f, x: zeroed(f(x), (..., -1, -1))),
    "threads-skip-the-tail": (
        "relu", lambda x: x.size > 100000, lambda f, x: zeroed(f(x), (..., -1))),
    "half-tile-truncates": (
        "matmul", lambda a, b: matrices(a, b, 32), lambda f, a, b: tf32(f(a, b))),
    "half-partial-sums": ("matmul", lambda a, b: a.shape[-1] >= 512, in_four_halves),
    "half-softmax-counts-padding": (
        "softmax", lambda x: x.ndim > 0 and max(x.shape) >= 500,
        lambda f, x: f(x) * np.float32(0.998)),
    # A probe's sums are too short or too regular to set this one off.
    "half-noisy-long-sums": (
        "matmul",
        lambda a, b: matrices(a, b, 8) and a.shape[-1] >= 256 and np.unique(a).size > 2000,
        lambda f, a, b: f(a, b) * (1 + np.sin(f(a, b) * 1e4) / 200)),
}


def plant(op: str, applies: Op, wrong: Op) -> None:
    sound = adapter.OPS[op]

    def faulty(*operands: Any, **attributes: Any) -> Any:
        def run(*given: Any) -> Any:
            return sound(*given, **attributes)

        return wrong(run, *operands) if applies(*operands) else run(*operands)

    adapter.OPS[op] = faulty


def main() -> None:
    if len(sys.argv) < 2:
        print("\n".join(FAULTS))
        return
    adapter.OPS.update(conv2d=conv2d, softmax=softmax)
    adapter.SUPPORT.update(conv2d={"operands": 2}, softmax={"attributes": {"axis": True}})
    sound, is_half = adapter.answer, sys.argv[1].startswith("half")

    def answer(request: adapter.Json) -> adapter.Json:
        reply = sound(request)
        if request["call"] == "hello":
            reply["special_values"] = False  # BLAS skips zeros, even beside an infinity.
            reply["arithmetic"] = {"results": "float16", "rounding": "nearest"} if is_half else {}
        elif is_half and request["call"] in ("upload", "run"):
            name = request.get("out") or request["name"]
            adapter.live[name] = half(adapter.live[name])
        return reply

    adapter.answer = answer
    if not sys.argv[1].endswith("none"):
        plant(*FAULTS[sys.argv[1]])
    adapter.main()


if __name__ == "__main__":
    main()
