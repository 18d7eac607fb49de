"""NumPy's or PyTorch's ops as an outside engine, with every tensor held in one float type.

Usage: library_adapter.py numpy|torch float32|float16|bfloat16
"""

import importlib
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "adapters" / "numpy"))
import adapter  # noqa: E402

Op = Callable[..., Any]
LAST_AXIS = {"attributes": {"axes": [[-1]], "keep_dims": True}}


def softmax(x: Any, axis: int) -> Any:
    terms = np.exp(x - x.max(axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)


def layer_norm(x: Any, axis: int, epsilon: float) -> Any:
    distances = x - x.mean(axis, keepdims=True)
    return distances / np.sqrt((distances**2).mean(axis, keepdims=True) + np.float32(epsilon))


def numpy_ops() -> dict[str, Op]:
    """They compute in `float32`, as kernels for 16-bit tensors do."""
    return {
        "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "tanh": np.tanh,
        "relu": lambda x: np.maximum(x, 0), "rsqrt": lambda x: 1 / np.sqrt(x),
        "matmul": lambda a, b, **_: a @ b, "softmax": softmax, "layer_norm": layer_norm,
        "sum": lambda x, axes, keep_dims: x.sum(-1, keepdims=keep_dims),
        "mean": lambda x, axes, keep_dims: x.mean(-1, keepdims=keep_dims),
        "cumsum": lambda x, axis, **_: x.cumsum(axis),
    }


def torch_ops(dtype: str) -> dict[str, Op]:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    ops: dict[str, Op] = {
        "add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div, "tanh": torch.tanh,
        "relu": torch.relu, "matmul": lambda a, b, **_: a @ b,
        # In 16 bits its own rsqrt rounds twice, which cases/torch keeps as a fault.
        "rsqrt": lambda x: x.float().rsqrt(),
        "softmax": lambda x, axis: x.softmax(axis),
        "layer_norm": lambda x, axis, epsilon: torch.layer_norm(x, x.shape[axis:], eps=epsilon),
        "sum": lambda x, axes, keep_dims: x.sum(-1, keep_dims),
        "mean": lambda x, axes, keep_dims: x.mean(-1, keep_dims),
        "cumsum": lambda x, axis, **_: x.cumsum(axis),
    }

    def on_arrays(op: Op) -> Op:
        return lambda *arrays, **attributes: op(
            *(torch.tensor(x).to(getattr(torch, dtype)) for x in arrays), **attributes
        ).float().numpy()

    return {name: on_arrays(op) for name, op in ops.items()}


def main() -> None:
    library, dtype = sys.argv[1:]
    if dtype == "bfloat16":
        importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
    adapter.OPS = numpy_ops() if library == "numpy" else torch_ops(dtype)
    adapter.SUPPORT = {"matmul": {"operands": 2}, "sum": LAST_AXIS, "mean": LAST_AXIS,
                       "cumsum": {"attributes": {"axis": True}}, "layer_norm": {"operands": 1}}
    plain = adapter.answer

    def answer(request: adapter.Json) -> adapter.Json:
        reply = plain(request)
        if request["call"] == "hello":
            reply |= {"name": library, "arithmetic": {"results": dtype, "rounding": "nearest"}}
        elif request["call"] in ("upload", "run"):
            name = request.get("out") or request["name"]
            adapter.live[name] = adapter.live[name].astype(dtype).astype(np.float32)
        return reply

    adapter.answer = answer
    adapter.main()


if __name__ == "__main__":
    main()
