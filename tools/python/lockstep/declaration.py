"""What a caller promises of one op, in the form that the checker takes from an adapter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, is_dtype, significant_bits, to_json

NARROW = ("float16", "bfloat16")
FORMATS = ("float32", "tf32", *NARROW)
# A function declares no sizes at which it changes its method, so the fuzzer aims at the usual ones.
BLOCK_SIZES = {f"a block of {2**power}": 2**power for power in range(5, 13)}
Hosts = Sequence[_native.Host | None]


def narrowest(dtypes: Iterable[str]) -> str:
    """The precision that operands of these types imply."""
    return min((dtype for dtype in dtypes if dtype in NARROW), key=significant_bits,
               default="float32")


@dataclass(frozen=True)
class Promises:
    """The keywords that say how a kernel computes. A `precision` of None follows from its types."""

    precision: Any = None
    accumulator: Any = "float32"
    atol: float = 0
    special_values: bool = True
    rounding: str = "nearest"
    transform_error: float = 0

    def __post_init__(self) -> None:
        if self.precision is not None and dtype_name(self.precision) not in FORMATS:
            raise _native.InvalidArgument(
                "precision is float32, tf32, float16 or bfloat16, "
                f"not {dtype_name(self.precision)!r}")

    def keywords(self) -> dict[str, Any]:
        """Those that make the same promises."""
        plain = {key: dtype_name(value) if is_dtype(value) else value
                 for key, value in vars(self).items()}
        return {key: value for key, value in plain.items() if value != getattr(Promises, key)}

    def waivers(self) -> dict[str, Any]:
        return {key: value for key, value in self.keywords().items()
                if key in ("atol", "special_values")}

    def arithmetic(self) -> dict[str, Any]:
        """But for its `rounding`."""
        precision = dtype_name("float32" if self.precision is None else self.precision)
        transforms = {"transform_error": self.transform_error} if self.transform_error else {}
        return {"operands": precision, "accumulator": dtype_name(self.accumulator),
                "results": precision if precision in NARROW else "float32", **transforms}

    def for_kernel(self, intermediates: Any) -> str:
        """As the checker's KernelPromises. There, only TF32 is a format of operands alone."""
        operands = "tf32" if self.precision == "tf32" else "float32"
        return to_json({"arithmetic": {**self.arithmetic(), "operands": operands,
                                       "rounding": self.rounding},
                        "intermediates": intermediates, **self.waivers()})


class Declaration:
    """`support` and `limits` are an adapter's keys for the op, and for the engine.

    `implied` is the precision unless one is promised. `storage` is the float type that drawn
    operands must fit, if that is narrow. `layouts` are those to draw beside the dense one.
    """

    def __init__(self, op: str, promises: Promises, implied: str = "float32",
                 support: Mapping[str, Any] | None = None, storage: str = "float32",
                 layouts: Sequence[str] = (), **limits: Any) -> None:
        _native.check_op_name(op)
        if promises.precision is None:
            promises = replace(promises, precision=implied)
        arithmetic, waivers, rounding = promises.arithmetic(), promises.waivers(), promises.rounding
        self.op, self.keywords = op, promises.keywords()
        self.precision, self.results = arithmetic["operands"], arithmetic["results"]
        support = dict(support or {})
        if storage in NARROW and storage != self.precision:
            support["arithmetic"] = {"operands": narrowest([storage, self.precision]),
                                     "results": self.results}
            arithmetic["results"] = storage
        hello = {"lockstep_protocol": 1, "name": "the function", "device": "Python",
                 "ops": {op: support}, "arithmetic": arithmetic, **waivers, **limits}
        # A kept failure is filed under this text, so its form is fixed.
        self.key = to_json(hello)
        settings = {"layout": {"values": list(layouts), "share": 0.4}} if layouts else {}
        self.json = to_json({**hello, "arithmetic": {**arithmetic, "rounding": rounding},
                             "settings": settings, "thresholds": BLOCK_SIZES})

    def objection(self, operands: Hosts, attributes: str, result: Array, dtype: str) -> str:
        """What is wrong with a result that its copy in `float32` does not show, or ""."""
        if significant_bits(dtype) < significant_bits(self.results):
            advice = f'. If that is meant, pass precision="{dtype}"' if dtype in NARROW else ""
            return f"the result is {dtype}, which is narrower than {self.results}{advice}"
        if result.dtype.kind != "f" or result.itemsize <= 4:
            return ""
        with np.errstate(all="ignore"):
            places = np.flatnonzero(np.isfinite(result) & np.isinf(result.astype(np.float32)))
        beyond = dict(zip(places.tolist(), result.flat[places].tolist(), strict=True))
        return _native.check_overflows(self.json, operands, attributes, beyond) if beyond else ""

    def in_true_dtypes(self, fault: str, result: str) -> str:
        """The checker knows every float as `float32` and every integer as `int32`."""

        def respelt(found: re.Match[str]) -> str:
            got, shape, wanted = found.groups()
            wanted = result if wanted == got else self.results if wanted == "float32" else wanted
            return f"got {result}{shape}, wanted {wanted}["

        return re.sub(r"got (float32|int32|bool)(\[[\d,]*\]), wanted (\w+)\[", respelt, fault)
