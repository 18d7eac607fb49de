"""Engines, and tensors on them."""

from __future__ import annotations

import json
import operator
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, OwnTensor, dtype_name, from_host, is_dtype, to_host, to_json, to_numpy

OPS: dict[str, dict[str, Any]] = json.loads(_native.op_table())
_of_this_thread = threading.local()


def spelt_setting(value: Any) -> Any:
    """An engine's settings have short names for float types: `f16` for `np.float16`."""
    return dtype_name(value).replace("float", "f") if is_dtype(value) else value


class Engine:
    """Holds tensors and runs ops on them, for the thread that made it.

    `name` is "cpu" or "gl". `device` picks a GL device by its index or part of its name, and the
    other keywords are the engine's settings: `Engine("gl", storage="f16")`.
    """

    def __init__(self, name: str = "cpu", *, device: str | int = "", **settings: Any) -> None:
        if name not in ("cpu", "gl"):
            raise _native.InvalidArgument(f'an engine is "cpu" or "gl", not {name!r}')
        self.name = name
        given = to_json({key: spelt_setting(value) for key, value in settings.items()})
        self._native = (
            _native.cpu_engine(given) if name == "cpu" else _native.gl_engine(str(device), given)
        )

    @property
    def device(self) -> str:
        """What it runs on."""
        return self._native.device

    def wait(self) -> None:
        """Returns when all work so far has ended. Reading a tensor needs no such call."""
        self._native.wait()

    def release_thread(self) -> None:
        """Gives the engine up to whichever thread uses it next."""
        self._native.release_thread()

    def __repr__(self) -> str:
        return f"<Engine {self.name}: {self.device}>"


def engine_for(choice: Engine | str) -> Engine:
    """A name stands for this thread's engine of that kind, with default settings."""
    if isinstance(choice, Engine):
        return choice
    engines: dict[str, Engine] = vars(_of_this_thread)
    if choice not in engines:
        engines[choice] = Engine(choice)
    return engines[choice]


def _binary(op: str, *, swapped: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        return apply(op, other, self) if swapped else apply(op, self, other)

    return method


def _reduction(op: str) -> Callable[..., Tensor]:
    def method(self: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
        axes = None if axis is None else np.atleast_1d(axis)
        return apply(op, self, axes=axes, keep_dims=keepdims)

    method.__doc__ = f"As NumPy's `{op}`."
    return method


class Tensor(OwnTensor):
    """An immutable `float32`, `int32` or `bool` tensor on an engine. Make one with `tensor`.

    It has NumPy's operators, but promotes nothing: a number takes the dtype of the tensor beside
    it. `lockstep.ops` has every op.
    """

    __array_ufunc__ = None  # So that `array + tensor` comes here.

    def __init__(self, native: _native.Tensor, engine: Engine) -> None:
        self._native = native
        self.engine = engine

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._native.dtype)

    @property
    def T(self) -> Tensor:
        return apply("transpose", self)

    def numpy(self) -> Array:
        """Waits for the values, and copies them out."""
        return from_host(self._native.read())

    def item(self) -> Any:
        """Its only element."""
        return self.numpy().item()

    def to(self, engine: Engine | str) -> Tensor:
        """The same values on that engine."""
        return tensor(self, engine)

    def astype(self, dtype: Any) -> Tensor:
        return apply("cast", self, dtype=np.dtype(dtype_name(dtype)))

    def reshape(self, *shape: Any) -> Tensor:
        """`x.reshape(2, -1)` or `x.reshape((2, -1))`."""
        return apply("reshape", self, shape=np.ravel(shape))

    def __getitem__(self, index: Any) -> Tensor:
        """By integers, slices, `None` and `...`."""
        items = index if isinstance(index, tuple) else (index,)
        picks = [i if i is None or i is ... or isinstance(i, slice) else operator.index(i)
                 for i in items]
        # NumPy checks the index and gives the shape, from an array that takes no memory.
        shape = np.broadcast_to(False, self.shape)[tuple(picks)].shape
        picks = [pick for pick in picks if pick is not None]
        rest = picks.index(...) if ... in picks else len(picks)
        picks[rest:rest + 1] = [slice(None)] * (self.ndim - len(picks) + (... in picks))
        cuts = [pick if isinstance(pick, slice) else slice(pick, pick + 1 or None)
                for pick in picks if isinstance(pick, slice | int)]
        sliced = apply("slice", self, begin=[cut.start for cut in cuts],
                       end=[cut.stop for cut in cuts], steps=[cut.step for cut in cuts])
        return sliced.reshape(shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor's values are always copied out")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return np.empty(0).__dlpack_device__()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __float__(self) -> float:
        return float(self.item())

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="tensor(")
        return f"tensor({values}, {self.engine.name!r})"

    def __neg__(self) -> Tensor:
        return apply("neg", self)

    def __abs__(self) -> Tensor:
        return apply("abs", self)

    def __invert__(self) -> Tensor:
        return apply("logical_not", self)

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __floordiv__, __rfloordiv__ = _binary("floor_div"), _binary("floor_div", swapped=True)
    __mod__, __rmod__ = _binary("mod"), _binary("mod", swapped=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", swapped=True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", swapped=True)
    __and__ = __rand__ = _binary("logical_and")
    __or__ = __ror__ = _binary("logical_or")
    __xor__ = __rxor__ = _binary("logical_xor")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    sum, prod, mean = _reduction("sum"), _reduction("prod"), _reduction("mean")
    min, max = _reduction("min"), _reduction("max")
    any, all = _reduction("any"), _reduction("all")


def tensor(values: Any, engine: Engine | str = "cpu") -> Tensor:
    """A tensor from numbers, lists, or anything with the buffer protocol or DLPack.

    Floats become `float32`, and integers `int32` if they fit.
    """
    home = engine_for(engine)
    if isinstance(values, Tensor) and values.engine is home:
        return values
    return Tensor(home._native.upload(to_host(to_numpy(values)[0])), home)


def apply(op: str, *operands: Any, **attributes: Any) -> Tensor:
    """Runs an op on the engine of the tensors among its operands, or else on the CPU."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    engine = tensors[0].engine if tensors else engine_for("cpu")
    # A condition and indices have dtypes of their own.
    beside = [x for x in operands[op == "where":] if isinstance(x, Tensor)]
    has_indices = op.startswith(("gather", "scatter"))

    def native(position: int, x: Any) -> _native.Tensor | None:
        if x is None or isinstance(x, Tensor):
            return None if x is None else x._native
        array = to_numpy(x)[0]
        if not isinstance(x, int | float) or not beside or (has_indices and position == 1):
            return engine._native.upload(to_host(array))
        if isinstance(x, float) and beside[0].dtype != np.float32:
            raise _native.InvalidArgument(f"{op}: {x} does not fit a tensor of {beside[0].dtype}")
        is_float = beside[0].dtype == np.float32 and not isinstance(x, bool)
        return engine._native.upload_exactly(to_host(array.astype(float) if is_float else array))

    given = [native(position, x) for position, x in enumerate(operands)]
    return Tensor(engine._native.run(op, given, to_json(attributes)), engine)
