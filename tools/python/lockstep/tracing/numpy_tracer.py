"""Traces NumPy code through its array protocols. Each function also runs in `float64`."""

from __future__ import annotations

import contextlib
import dis
import functools
import operator
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays import Array, kind_of, significant_bits
from ..trees import leaves_of, mapped
from . import formulas
from .errors import branch_on_values, is_in_library, missing_op, random_op
from .formulas import ELEMENTWISE
from .graph import Graph, Result, Value
from .numpy_functions import FUNCTIONS, REARRANGEMENTS, UFUNC_REDUCTIONS
from .storage import Layout, Storage, results_among

METHODS = ("sum", "mean", "prod", "max", "min", "var", "std", "any", "all", "argmax", "argmin",
           "cumsum", "cumprod", "clip", "round", "dot", "swapaxes", "squeeze", "ravel", "repeat",
           "take", "copy", "argsort", "nonzero", "diagonal")
UFUNCS: dict[str, Callable[..., Value]] = {**ELEMENTWISE, "matmul": formulas.matmul}
WRAPPING = ("add", "subtract", "multiply", "negative", "left_shift", "invert", "square")
PROMOTING = ("dot", "einsum", "tensordot", "outer", "concatenate", "stack", "hstack", "vstack")
SHAPE_ONLY = ("shape", "ndim", "size")


def _wide(x: Array) -> Array:
    return x.astype(np.float64) if kind_of(x.dtype.name) == "f" else x.copy()


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array. `wide` has its values in `float64`, within `memory`."""

    __array_priority__ = 1000

    def __init__(self, graph: Graph, wide: Array, dtype: Any, base: Traced | None = None) -> None:
        self.graph, self.dtype = graph, np.dtype(dtype)
        self.wide: Array = np.array(wide, order="C") if base is None else wide
        self.memory: Array = self.wide.reshape(-1) if base is None else base.memory
        self.storage: Storage = (Storage(self.memory.size, self._constant) if base is None else
                                 base.storage)

    def _constant(self, layout: Layout) -> Value:
        return self.graph.constant(self.memory[layout.positions()][...], self.dtype.name)

    @property
    def layout(self) -> Layout:
        size = self.wide.itemsize
        return Layout(self.shape, tuple(stride // size for stride in self.wide.strides),
                      (self.wide.ctypes.data - self.memory.ctypes.data) // size)

    @property
    def value(self) -> Value:
        return self.storage.read(self.layout)

    def holding(self, value: Value) -> Traced:
        value = value.to(kind_of(self.dtype.name)).broadcast_to(self.shape)
        self.storage.write(self.layout, value.stored(self.dtype.name))
        return self

    def made(self, wide: Any, dtype: Any, value: Value) -> Traced:
        wide = np.asarray(wide)
        if wide.dtype.kind != "f":
            dtype = wide.dtype
        return Traced(self.graph, _wide(wide), dtype).holding(value)

    def viewed(self, wide: Any) -> Traced | None:
        """What a function gave for `wide`, if that is a view of it."""
        is_view = isinstance(wide, np.ndarray) and np.may_share_memory(wide, self.memory)
        return Traced(self.graph, wide, self.dtype, self) if is_view else None

    def lift(self, x: Any) -> Any:
        """An array of the function's own is a constant."""
        is_array = isinstance(x, np.ndarray | np.generic)
        return Traced(self.graph, _wide(np.asarray(x)), x.dtype) if is_array else x

    shape = property(lambda self: self.wide.shape)
    ndim = property(lambda self: self.wide.ndim)
    size = property(lambda self: self.wide.size)
    T = property(np.transpose)
    mT = property(lambda self: np.swapaxes(self, -1, -2))

    def __repr__(self) -> str:
        return "<an array of a traced reference, which must be NumPy or PyTorch code>"

    def __len__(self) -> int:
        return len(self.wide)

    def __iter__(self) -> Iterator[Traced]:
        return (self[i] for i in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if name in ("item", "tolist"):
            return getattr(self.__array__(), name)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        raise missing_op(f"ndarray.{name}")

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return self.ravel().copy()

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        name, value = np.dtype(dtype).name, self.value
        if kind_of(name) != "f":
            whole = value.to(kind_of(name))
            return self.made(self.wide.astype(dtype), dtype,
                             whole if value.kind == "f" else formulas.wrapped(whole, name))
        is_narrower = significant_bits(name) < significant_bits(self.dtype.name)
        result = Traced(self.graph, self.wide.astype(np.float64), dtype)
        result.storage.write(result.layout,
                             value.to("f").rounded_to(name) if is_narrower else value.to("f"))
        return result

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if not self.graph.read_out(self.value):
            raise branch_on_values()
        return self.wide.astype(dtype or self.dtype)

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __int__(self) -> int:
        return int(self.__array__())

    def __float__(self) -> float:
        return float(self.__array__())

    def __index__(self) -> int:
        return self.__array__().__index__()

    def _numbers_at(self, key: Any) -> tuple[Value | Array, Any]:
        """The flat positions that an index picks, and the index for `wide`."""
        parts = key if isinstance(key, tuple) else (key,)
        wide_key = tuple(x.wide if isinstance(x, Traced) else x for x in parts)
        numbers = formulas.numbered(self.value) - 1
        if not any(isinstance(x, Traced) for x in parts):
            return np.asarray(numbers[wide_key]), wide_key
        indices: list[Value | None] = []
        for part in parts:
            if isinstance(part, slice) and part == slice(None):
                indices.append(None)
            elif part is None or part is Ellipsis or isinstance(part, slice):
                read = tuple(x.__array__() if isinstance(x, Traced) else x for x in parts)
                return np.asarray(numbers[read]), wide_key
            elif (index := part if isinstance(part, Traced) else self.lift(np.array(part))
                  ).dtype == bool:
                indices += formulas.nonzero(index.value, int(index.wide.sum()))
            else:
                indices.append(index.value)
        return formulas.indexed(self.graph.constant(numbers), indices), wide_key

    def __getitem__(self, key: Any) -> Any:
        is_basic = not any(isinstance(x, Traced) for x in leaves_of(key))
        if is_basic and (view := self.viewed(self.wide[key])) is not None:
            return view
        positions, wide_key = self._numbers_at(key)
        return self.made(self.wide[wide_key], self.dtype,
                         self.value.reshape([self.size]).take(positions))

    def __setitem__(self, key: Any, source: Any) -> None:
        source = source if isinstance(source, Traced) else self.lift(np.array(source))
        update = source.astype(self.dtype)
        if isinstance(key, Traced) and key.dtype == bool and key.shape == self.shape and (
                update.ndim == 0):
            value, wide_key = key.value.choose(update.value, self.value), key.wide
        else:
            positions, wide_key = self._numbers_at(key)
            targets = positions if isinstance(positions, Value) else self.graph.constant(positions)
            value = formulas.index_put(self.value.reshape([self.size]), [targets], update.value,
                                       False).reshape(self.shape)
        self.storage.write(self.layout, value)
        self.wide[wide_key] = update.wide

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name, (out,) = ufunc.__name__.removeprefix("true_"), kwargs.pop("out", [None])
        if (name, method) in UFUNC_REDUCTIONS:
            result = getattr(np, UFUNC_REDUCTIONS[name, method])(*args, **{"axis": 0, **kwargs})
        elif method != "__call__" or name not in UFUNCS or kwargs.keys() - {"dtype"}:
            raise missing_op(f"numpy.{name}" + f".{method}".removesuffix(".__call__"))
        else:
            given = [self.lift(np.array(x) if isinstance(x, list | tuple) else x) for x in args]
            ones = [np.ones((1, 1), x.dtype) if isinstance(x, Traced) else x for x in given]
            dtype = ufunc(*ones, **kwargs).dtype
            value = UFUNCS[name](*_values(given))
            if name in WRAPPING:
                value = formulas.wrapped(value, dtype.name) if dtype.kind in "iu" else value
            result = self.made(ufunc(*_wides(given)), dtype, value)
        if out is None:
            return result
        if not isinstance(out, Traced):
            # `plain += traced` then binds the name to a traced copy.
            return result.astype(out.dtype)
        update = result.astype(out.dtype)
        out.holding(update.value).wide[...] = update.wide
        return out

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__
        if name in SHAPE_ONLY:
            return function(*_wides(args), **kwargs)
        if name.endswith("_like"):
            maker = np.zeros_like if name == "empty_like" else function
            return self.lift(maker(np.zeros(self.shape, self.dtype), *args[1:], **kwargs))
        if name in REARRANGEMENTS:
            return self._rearranged(function, args, kwargs)
        if name not in FUNCTIONS or kwargs.get("out") is not None:
            raise missing_op(f"numpy.{name}")
        args, kwargs = mapped(lambda x: x if isinstance(x, np.generic) else self.lift(x),
                              (args, kwargs))
        dtype = kwargs.pop("dtype", None)
        if dtype is not None:
            args = (args[0].astype(dtype), *args[1:]) if isinstance(args[0], Traced) else args
        wide = function(*_wides(args), **_wides(kwargs))
        floats = [x.dtype for x in leaves_of(args)
                  if isinstance(x, Traced) and kind_of(x.dtype.name) == "f"]
        dtype = max(floats, key=operator.attrgetter("itemsize"), default=np.float64)
        if name in PROMOTING:
            dtype = np.result_type(*(x.dtype for x in leaves_of(args) if isinstance(x, Traced)))
        try:
            value = FUNCTIONS[name](wide, *_values(args), **_values(kwargs))
        except TypeError:
            raise missing_op(f"numpy.{name} with these arguments") from None
        if isinstance(wide, tuple):
            return tuple(map(self.made, wide, [dtype] * len(wide), value))
        return self.made(wide, dtype, value)

    def _rearranged(self, function: Any, args: Any, kwargs: Any) -> Any:
        x, *rest = args
        if not isinstance(x, Traced):
            return function(x, *mapped(np.asarray, rest), **kwargs)
        wide = function(x.wide, *rest, **kwargs)
        if isinstance(wide, list):
            return [Traced(x.graph, part, x.dtype, x) for part in wide]
        if (view := x.viewed(wide)) is not None:
            return view
        if function.__name__ in ("reshape", "ravel") and "F" not in (*rest, kwargs.get("order")):
            return x.made(wide, x.dtype, x.value.reshape(wide.shape))
        numbers = function(formulas.numbered(x.value), *rest, **kwargs)
        return x.made(wide, x.dtype, formulas.rearranged(x.value, np.asarray(numbers)))


def _values(tree: Any) -> Any:
    return mapped(lambda x: x.value if isinstance(x, Traced) else x, tree)


def _wides(tree: Any) -> Any:
    return mapped(lambda x: x.wide if isinstance(x, Traced) else x, tree)


@contextlib.contextmanager
def _replacing(module: ModuleType,
               replacements: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """For the user's code alone. Each replacement gets the original as its first argument."""
    thread, plain = threading.get_ident(), type(module)

    class Replaced(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            original = super().__getattribute__(name)
            if name not in replacements or threading.get_ident() != thread:
                return original
            # Compiled code has no frame, and looks a name up while its caller is at a call.
            frame = sys._getframe(1)
            instruction = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            is_named = instruction in ("LOAD_ATTR", "LOAD_METHOD")
            is_users = is_named and not is_in_library(frame.f_globals.get("__name__", ""))
            return functools.partial(replacements[name], original) if is_users else original

    module.__class__ = Replaced
    try:
        yield
    finally:
        module.__class__ = plain


@contextlib.contextmanager
def _tracing_constructors(graph: Graph) -> Iterator[None]:
    """The protocols do not reach `np.asarray(x)`, a result made by `np.zeros`, or `np.random`."""

    def convert(original: Any, x: Any, dtype: Any = None, **kwargs: Any) -> Any:
        if not any(isinstance(each, Traced) for each in leaves_of(x)):
            return original(x, dtype, **kwargs)
        x = x if isinstance(x, Traced) else np.stack([convert(original, each) for each in x])
        is_same = original is not np.array and (dtype is None or dtype == x.dtype)
        return x if is_same else x.astype(dtype or x.dtype)

    def create(original: Any, *args: Any, **kwargs: Any) -> Traced:
        made = (np.zeros if original is np.empty else original)(*args, **kwargs)
        return Traced(graph, _wide(made), made.dtype)

    def refuse(original: Any, *_args: Any, **_kwargs: Any) -> None:
        raise random_op(f"numpy.random.{original.__name__}")

    makers: dict[str, Callable[..., Any]] = {
        **dict.fromkeys(("array", "asarray", "asanyarray", "ascontiguousarray"), convert),
        **dict.fromkeys(("empty", "zeros", "ones", "full"), create)}
    draws = [name for name in np.random.__all__ if hasattr(np.random.RandomState, name)]
    with _replacing(np, makers), _replacing(np.random, dict.fromkeys(draws, refuse)):
        yield


def trace_call(graph: Graph, call: Callable[[list[Any]], Sequence[Any]], operands: Sequence[Array],
               may_change: int) -> tuple[list[Result], list[int]]:
    """As `results_among`."""
    arrays = [Traced(graph, _wide(x), x.dtype).holding(graph.operand(x.shape, x.dtype.name))
              for x in operands]
    with np.errstate(all="ignore"), _tracing_constructors(graph):
        results = call(arrays)
    traced = [x if isinstance(x, Traced) else arrays[0].lift(np.asarray(x))
              for x in (*arrays, *results)]
    return results_among([(x.storage, x.layout, x.wide, x.dtype.name) for x in traced], len(arrays),
                         may_change)
