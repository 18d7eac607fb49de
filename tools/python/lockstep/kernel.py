"""The function under test."""

import contextlib
import math
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, from_host, from_json, to_host, to_numpy
from .declaration import Declaration, Hosts
from .guards import Watch, poisoned_allocations, state_of
from .integers import unwrapped
from .layouts import as_stored, like


def positions_in(keyword: str, given: Any, count: float = math.inf) -> list[int]:
    if not isinstance(given, Collection) or any(type(i) is not int for i in given):
        raise _native.InvalidArgument(
            f"{keyword} lists operands by position, such as [0], and is not {given!r}")
    if beyond := [i for i in given if not 0 <= i < count and count < math.inf]:
        raise _native.InvalidArgument(
            f"{keyword} names operand {beyond[0]}, but the call has {count} tensors")
    return sorted(given)


def layout_in(settings: str) -> str:
    """That of a case's operands, or "" if they are dense."""
    return str(from_json(settings).get("layout", ""))


class Kernel:
    """A user's function, as the checker calls it. Each call gets operands with their own memory.

    `kind` is the caller's operands, to make others like them, or the float type of NumPy arrays.
    `attributes` are the caller's own objects, if they are the same for every call.
    """

    def __init__(self, function: Callable[..., Any], declaration: Declaration,
                 kind: Sequence[Any] | str, convert: Callable[[Array], Any] | None,
                 overwrites: Collection[int], attributes: Mapping[str, Any] | None = None) -> None:
        self.function, self.declaration, self.kind = function, declaration, kind
        self.convert, self.attributes = convert, attributes
        self.overwrites = positions_in("overwrites", overwrites)
        self.error: Exception | None = None
        self.result_dtype = ""  # That of the latest call.
        if kind == "bfloat16":
            as_stored(np.zeros(0), "bfloat16")

    def _make(self, position: int, host: _native.Host, layout: str = "") -> Any:
        values = from_host(host)
        if not isinstance(self.kind, str):
            return like(self.kind[position], values)
        values = as_stored(values, self.kind) if host.dtype == "float32" else values
        return like(values, values, layout if self.takes(position, layout) else "dense")

    def takes(self, position: int, layout: str) -> bool:
        """Elements that share memory cannot be overwritten one by one."""
        return bool(layout) and not (layout == "broadcast" and position in self.overwrites)

    def _tensors(self, operands: Hosts, layout: str = "") -> tuple[list[Any], list[Any]]:
        """Before `convert`, and after it."""
        made = [None if x is None else self._make(i, x, layout) for i, x in enumerate(operands)]
        return made, [x if x is None or not self.convert else self.convert(x) for x in made]

    def dtypes_for(self, operands: Hosts) -> list[str | None]:
        """The types that the function gets these in."""
        return [state[0] if state else None for state in map(state_of, self._tensors(operands)[1])]

    def as_held(self, operands: Hosts) -> list[_native.Host | None]:
        """The values that the function would really get."""
        return [None if x is None else to_host(to_numpy(self._make(i, x))[0].astype(x.dtype))
                for i, x in enumerate(operands)]

    def __call__(self, operands: Hosts, attributes: str, settings: str) -> _native.Host | str:
        """The result, or what is wrong. A function may refuse any layout but the dense one."""
        if layout := layout_in(settings):
            self.error = None
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # PyTorch warns of arrays that are read-only.
                outcome = self._call(operands, attributes, layout)
                if self.error is None:
                    return outcome
        return self._call(operands, attributes)

    def _call(self, operands: Hosts, attributes: str, layout: str = "") -> _native.Host | str:
        with np.errstate(all="ignore"):
            made, given = self._tensors(operands, layout)
            watch = Watch(made, given)
            try:
                with poisoned_allocations():
                    got = self.function(*given, **(self.attributes or from_json(attributes)))
                # A lazy framework raises its errors only when the result is read.
                result, self.result_dtype = to_numpy(got)
            except Exception as error:
                self.error = error
                return f"it raised {type(error).__name__}: {error}"
            if fault := watch.fault(self.overwrites):
                return fault
            if fault := self.declaration.objection(operands, attributes, result, self.result_dtype):
                return fault
            dtypes = [state[0] if state else None for state in watch.states]
            result = unwrapped(self.declaration.op, operands, attributes, dtypes, result)
            try:
                return to_host(result)
            except _native.InvalidArgument:
                return f"its {self.result_dtype} result has values beyond int32"

    def cause_of(self, fault: str) -> Exception | None:
        return self.error if "it raised " in fault else None


def name_of(function: object, otherwise: str) -> str:
    name: str = getattr(function, "__name__", "")
    return name if name.isidentifier() else otherwise
