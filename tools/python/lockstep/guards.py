"""What a kernel must not do, beside giving wrong values."""

import contextlib
import ctypes
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from .arrays import to_numpy
from .layouts import bytes_around

M_PERTURB = -6
_mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda _option, _value: 0)


class Misconduct(Exception):
    """A kernel has broken one of these rules."""


@contextlib.contextmanager
def poisoned_allocations() -> Iterator[None]:
    """Memory from malloc holds only ones meanwhile, which is NaN in every float type.

    glibc fills it with the complement of the value's low byte, unless the value is 0.
    """
    _mallopt(M_PERTURB, 0x100)
    try:
        yield
    finally:
        _mallopt(M_PERTURB, 0)


def state_of(x: Any) -> tuple[str, tuple[int, ...], bytes] | None:
    """Nothing for what is not a tensor, since `convert` may give any object."""
    try:
        values, dtype = to_numpy(x)
    except (BufferError, RuntimeError, TypeError, ValueError):
        return None
    return dtype, values.shape, values.tobytes()


class Watch:
    """Notices writes to a call's operands, and to the memory around them.

    `made` are the tensors that lockstep made, and `given` what `convert` made of those.
    """

    def __init__(self, made: Sequence[Any], given: Sequence[Any]) -> None:
        self.states = [state_of(x) for x in given]
        # What `convert` gave may be opaque, and still share its memory with the array.
        self.watched = [(x, state) if state else (source, state_of(source))
                        for source, x, state in zip(made, given, self.states, strict=True)]
        self.margins = [(x, bytes_around(x)) for x in made]

    def fault(self, overwrites: Collection[int], names: Sequence[str] = ()) -> str:
        """`names` are for the last tensors, which are no operands."""
        first_named = len(self.watched) - len(names)
        for position, (x, around) in enumerate(self.margins):
            if bytes_around(x) != around:
                return "it wrote outside " + (f"its operand {position}" if position < first_named
                                              else names[position - first_named])
        for position, (x, state) in enumerate(self.watched[:first_named]):
            if position not in overwrites and state_of(x) != state:
                return (f"it changed its operand {position}. If that is meant, pass "
                        f"overwrites={sorted([*overwrites, position])}")
        return ""
