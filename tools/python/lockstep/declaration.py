"""What a caller promises of one op, in the form that the checker takes from an adapter."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, to_json

NARROW = ("float16", "bfloat16")
# A function declares no sizes at which it changes its method, so the fuzzer aims at the usual ones.
BLOCK_SIZES = {f"a block of {2**power}": 2**power for power in range(5, 13)}
Hosts = Sequence[_native.Host | None]


def significant_bits(dtype: str) -> int:
    """No type counts as wider than `float32`, whose bounds are the tightest that the checker has."""
    return 4 if dtype.startswith("float8") else {"bfloat16": 8, "float16": 11}.get(dtype, 24)


def narrowest(dtypes: Iterable[str]) -> str:
    """The precision that operands of these types imply."""
    return min((dtype for dtype in dtypes if dtype in NARROW), key=significant_bits,
               default="float32")


class Declaration:
    """`support` and `limits` are an adapter's keys for the op, and for the engine.

    `storage` is the float type that drawn operands must fit, if that is narrow. `layouts` are those
    to draw beside the dense one.
    """

    def __init__(self, op: str, precision: Any, accumulator: Any = "float32", atol: float = 0,
                 special_values: bool = True, rounding: str = "nearest", transform_error: float = 0,
                 support: Mapping[str, Any] | None = None, storage: str = "float32",
                 layouts: Sequence[str] = (), **limits: Any) -> None:
        _native.check_op_name(op)
        self.op, self.precision = op, dtype_name(precision)
        if self.precision not in ("float32", "tf32", *NARROW):
            raise _native.InvalidArgument(
                f"precision is float32, tf32, float16 or bfloat16, not {self.precision!r}")
        self.results = self.precision if self.precision in NARROW else "float32"
        arithmetic: dict[str, Any] = {
            "operands": self.precision, "accumulator": dtype_name(accumulator),
            "results": self.results}
        stated = {"atol": (atol, 0), "special_values": (special_values, True)}
        waivers = {key: value for key, (value, default) in stated.items() if value != default}
        # The keywords that make the same promises.
        self.keywords: dict[str, Any] = {"precision": self.precision, **waivers}
        if arithmetic["accumulator"] != "float32":
            self.keywords["accumulator"] = arithmetic["accumulator"]
        if rounding != "nearest":
            self.keywords["rounding"] = rounding
        if transform_error:
            self.keywords["transform_error"] = arithmetic["transform_error"] = transform_error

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
