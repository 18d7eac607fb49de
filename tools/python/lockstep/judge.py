"""The judge in the place of allclose, and the fuzzer for one function."""

import os
import secrets
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _native
from .arrays import Array, from_host, from_json, to_host, to_json, to_numpy
from .failures import Memory, as_test
from .kernel import Kernel, name_of
from .tensors import OPS

Precision = Literal["float32", "tf32", "float16", "bfloat16"]
NARROW = ("float16", "bfloat16")


class WeakBoundWarning(UserWarning):
    """A result passed, but within a bound too wide to prove much."""


@dataclass(frozen=True)
class FuzzResult:
    """A campaign that found nothing."""

    seed: int
    cases: int
    calls: int


def _promises(precision: str | None, dtypes: Sequence[str], accumulator: str, atol: float,
              special_values: bool) -> dict[str, Any]:
    """The keywords that differ from their defaults. A narrow dtype implies its precision."""
    precision = precision or next((dtype for dtype in dtypes if dtype in NARROW), "float32")
    stated = {"precision": (precision, "float32"), "accumulator": (accumulator, "float32"),
              "atol": (atol, 0), "special_values": (special_values, True)}
    return {key: value for key, (value, default) in stated.items() if value != default}


def _declaration(op: str, promises: Mapping[str, Any], support: Mapping[str, Any],
                 **more: Any) -> str:
    """As an adapter's, for the same judge."""
    _native.check_op_name(op)
    rest = dict(promises)
    precision = rest.pop("precision", "float32")
    if precision not in ("float32", "tf32", *NARROW):
        raise _native.InvalidArgument(
            f"precision is float32, tf32, float16 or bfloat16, not {precision!r}")
    arithmetic = {"operands": precision, "accumulator": rest.pop("accumulator", "float32"),
                  "results": precision if precision in NARROW else "float32"}
    return to_json({"lockstep_protocol": 1, "name": "the function", "device": "Python",
                    "ops": {op: support}, "arithmetic": arithmetic, **rest, **more})


def _operands(given: Sequence[Any]) -> tuple[list[_native.Host | None], list[str]]:
    """With their dtypes. A plain number takes that of the first array."""
    arrays = [None if x is None else to_numpy(x) for x in given]
    is_plain = [isinstance(x, int | float | list | tuple) for x in given]
    has_floats = any(x is not None and x[0].dtype.kind == "f" for x in arrays)
    hosts: list[_native.Host | None] = []
    for x, plain, original in zip(arrays, is_plain, given, strict=True):
        if x is not None and has_floats and type(original) is int:
            x = x[0].astype(float), "float32"
        hosts.append(None if x is None else to_host(x[0], exactly=not plain))
    return hosts, [x[1] for x in arrays if x is not None]


def _call_text(op: str, operands: Sequence[_native.Host | None]) -> str:
    specs = ["None" if x is None else f"{x.dtype}{x.shape}".replace(" ", "") for x in operands]
    return f"{op}({', '.join(specs)})"


def assert_op(op: str, *operands: Any, got: Any, precision: Precision | None = None,
              accumulator: Precision = "float32", atol: float = 0, special_values: bool = True,
              **attributes: Any) -> None:
    """Raises AssertionError unless `got` is within the op's derived bound, in every element.

        lockstep.assert_op("softmax", x, got=my_softmax(x), axis=-1)

    Arrays may be anything with the buffer protocol or DLPack. Further keywords are the op's
    attributes. Where the bound proves little, it warns with WeakBoundWarning.

    precision: What operands and, except under "tf32", results may be rounded to. If left out, it
        is that of any `float16` or `bfloat16` array among them, and else "float32".
    accumulator: What partial sums may be rounded to.
    atol: An error that any element may have on top of its bound.
    special_values: False makes no promise on NaN, infinities and extreme magnitudes.
    """
    __tracebackhide__ = True
    hosts, dtypes = _operands(operands)
    result, dtype = to_numpy(got)
    promises = _promises(precision, [dtype, *dtypes], accumulator, atol, special_values)
    ruling = _native.judge_result(_declaration(op, promises, {}), hosts, to_json(attributes),
                                  to_host(result))
    if ruling.fault:
        raise AssertionError(f"{_call_text(op, hosts)} is wrong: {ruling.fault}")
    if ruling.doubt:
        warnings.warn(
            f"{_call_text(op, hosts)} passed, but {ruling.doubt}. lockstep.assert_kernel and "
            "lockstep.fuzz_op take the function, and probe it", WeakBoundWarning, stacklevel=2)


def assert_kernel(op: str, function: Callable[..., Any], *operands: Any,
                  precision: Precision | None = None, accumulator: Precision = "float32",
                  atol: float = 0, special_values: bool = True,
                  convert: Callable[[Array], Any] | None = None, **attributes: Any) -> None:
    """`assert_op` for `function(*operands, **attributes)`, which proves a sum of any length.

    Where the bound could hide a fault, the function is called again with the same shapes, on
    operands for which every order of adding gives one answer. It gets NumPy arrays, `bfloat16` ones
    as `float32`, or what `convert` makes of those.
    """
    __tracebackhide__ = True
    hosts, dtypes = _operands(operands)
    promises = _promises(precision, dtypes, accumulator, atol, special_values)
    float_type = "float16" if "float16" in dtypes else "float32"
    kernel = Kernel(function, float_type, convert)
    declaration = _declaration(op, promises, {"attributes": dict.fromkeys(attributes, True)},
                               max_elements=1 << 28)
    ruling = _native.judge_function(declaration, kernel, hosts, to_json(attributes)).ruling
    if ruling.fault:
        raise AssertionError(
            f"{_call_text(op, hosts)} is wrong: {ruling.fault}") from kernel.cause_of(ruling.fault)
    if ruling.doubt:
        warnings.warn(f"{_call_text(op, hosts)} passed, but {ruling.doubt}", WeakBoundWarning,
                      stacklevel=2)


def _shape_test(least_rank: int, where: Callable[..., Any] | None
                ) -> Callable[[list[list[int] | None]], bool] | None:
    def takes(operands: list[list[int] | None]) -> bool:
        shapes = [None if shape is None else tuple(shape) for shape in operands]
        return (all(shape is None or len(shape) >= least_rank for shape in shapes[:2])
                and (where is None or bool(where(*shapes))))

    return takes if least_rank > 0 or where else None


def fuzz_op(op: str, function: Callable[..., Any], seconds: float = 10,
            precision: Precision | None = None, *, cases: int | None = None,
            seed: int | None = None, ranks: int | tuple[int, int] = (0, 6),
            sizes: Mapping[str, int] | None = None,
            shapes: Mapping[str, Sequence[Any]] | None = None,
            where: Callable[..., Any] | None = None, dtypes: Sequence[Any] | None = None,
            attributes: Mapping[str, Any] | None = None, operands: int | None = None,
            max_elements: int = 1 << 20, accumulator: Precision = "float32", atol: float = 0,
            special_values: bool = True, convert: Callable[[Array], Any] | None = None,
            database: str | os.PathLike[str] | None = None) -> FuzzResult:
    """Calls `function(*operands, **attributes)` at the shapes and values that break kernels.

        lockstep.fuzz_op("matmul", my_matmul, ranks=2, sizes={"min": 1})

    The first wrong result or exception is shrunk, and raised as an AssertionError with a test to
    paste. Unless told more, the function gets the op's required operands as `float32` NumPy arrays,
    and every attribute keeps its default.

    seconds, cases: It stops at whichever comes first. Shrinking may take 2 seconds more.
    seed: If left out, that of LOCKSTEP_SEED or pytest's --lockstep-seed, or else a new one.
    ranks: One, or the least and the most. The least is for the first two operands.
    sizes: For every axis, any of "min", "max" and "multiple_of".
    shapes: By operand's name, a list for its last axes: each a size, such a rule, or None.
    where: Gets each operand's shape, and says whether the function takes them.
    dtypes: One float type, which may be narrow, and any of `int32` and `bool`.
    attributes: For each to pass, a list of values, or True for any.
    operands: How many it takes, with optional ones.
    convert: Applied to each operand first, such as `lambda x: torch.from_numpy(x).cuda()`.
    database: A folder that keeps a failure, to try first next time. Under pytest it is ".lockstep".
    precision, accumulator, atol, special_values: As for `assert_op`. Under a 16-bit precision,
        every operand is exactly a value of that format.
    """
    __tracebackhide__ = True
    _native.check_op_name(op)
    names = [d if isinstance(d, str) else np.dtype(d).name for d in dtypes or OPS[op]["dtypes"][:1]]
    float_types = [name for name in names if name in ("float32", *NARROW)] or ["float32"]
    if len(float_types) > 1:
        raise _native.InvalidArgument("dtypes takes one float type, as precision follows from it")
    promises = _promises(precision, names, accumulator, atol, special_values)
    least_rank, most_rank = (ranks, ranks) if isinstance(ranks, int) else ranks
    declaration = _declaration(op, promises, {
        "dtypes": ["float32" if name in NARROW else name for name in names],
        "operands": operands or OPS[op]["required"], "min_rank": least_rank, "max_rank": most_rank,
        "sizes": sizes or {}, "shapes": shapes or {}, "attributes": attributes or {},
    }, max_elements=max_elements)

    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    database = database or (".lockstep" if test else None)
    memory = Memory(database, op, test, name_of(function, ""), declaration) if database else None
    if seed is None:
        seed = int(os.environ.get("LOCKSTEP_SEED") or secrets.randbelow(10**9))
    campaign = {"seed": seed, "seconds": seconds, "cases": 2**31 if cases is None else cases,
                "first": memory.recall() if memory else None}
    kernel = Kernel(function, float_types[0], convert)
    verdict = _native.fuzz_function(declaration, kernel, _shape_test(least_rank, where),
                                    to_json(campaign))
    fault = verdict.ruling.fault
    if not fault:
        if memory:
            memory.forget()
        if verdict.ruling.doubt:
            warnings.warn(f"{op}: {verdict.ruling.doubt}", WeakBoundWarning, stacklevel=2)
        return FuzzResult(seed, verdict.cases, verdict.calls)

    if memory:
        memory.keep(verdict.case)
    pasted = as_test(op, kernel, [None if x is None else from_host(x) for x in verdict.operands],
                     from_json(verdict.attributes), promises,
                     Path(database or Path(tempfile.gettempdir(), "lockstep")))
    raise AssertionError(
        f"{_call_text(op, verdict.operands)} is wrong: {fault}\n"
        f"found after {verdict.cases} cases, with seed={seed}\n\n{pasted}\n"
    ) from kernel.cause_of(fault)
