"""The checker in the place of allclose, and the fuzzer for one function."""

import os
import secrets
import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _native, fused
from .arrays import (
    Array,
    dtype_name,
    from_host,
    from_json,
    significant_bits,
    to_host,
    to_json,
    to_numpy,
)
from .declaration import NARROW, Declaration, Hosts, Promises, narrowest
from .failures import Memory, as_test
from .integers import require_no_overflow, unwrapped
from .kernel import Kernel, layout_in, name_of
from .layouts import LAYOUTS, addresses_in, memory_of
from .outcomes import NEXT_PASTE, Unproven, WeakBoundWarning, next_fuzz
from .subject import Subject
from .tensors import OPS

# A type's name, or a dtype object of NumPy's or PyTorch's.
DTypeLike = Any
# An op's name, or a reference function.
Op = str | Callable[..., Any]
# The ops whose result may be a view of their first operand. The last two leave it where it is.
VIEW_OPS = ("reshape", "transpose", "slice", "broadcast_to", "reverse", "gather", "tile", "concat",
            "cast", "pad")


class NoCall(Unproven, _native.InvalidArgument):
    """The rules on operands leave no call to make."""


@dataclass(frozen=True)
class FuzzResult:
    """A campaign that found nothing.

    `proved` counts the `cases` in which a finite result was proved, or passed statistically.
    """

    seed: int
    cases: int
    calls: int
    proved: int


@dataclass(frozen=True)
class Pass:
    """A check that found nothing. `grade` is "proved", "statistical" or, if allowed, "unproven".

    A statistical one would have failed if every element were off by the share `sensitivity`.
    Of a large fused call, only the `judged_share` of the elements that err most are judged.
    """

    grade: str
    sensitivity: float | None = None
    judged_share: float = 1


def _pass_of(verdict: _native.Verdict) -> Pass:
    if verdict.unproven:
        return Pass("unproven")
    is_proved = not verdict.sensitivity and verdict.judged_share == 1
    return Pass("proved" if is_proved else "statistical", verdict.sensitivity or None,
                verdict.judged_share)


def _operands(given: Sequence[Any], result: str = "") -> tuple[Hosts, list[str | None]]:
    """With their dtypes. Plain numbers have none, and take that of the floats beside them."""
    arrays = [None if x is None else to_numpy(x) for x in given]
    dtypes = [None if x is None or isinstance(original, int | float | list | tuple) else x[1]
              for x, original in zip(arrays, given, strict=True)]
    has_floats = any(x is not None and x[0].dtype.kind == "f" for x in arrays)
    beside = next((dtype for dtype in [*dtypes, result] if dtype and "float" in dtype), "float64")
    hosts = [None if x is None else
             to_host(x[0].astype(float) if has_floats and type(original) is int else x[0],
                     exactly=dtype is not None or beside == "float64")
             for x, original, dtype in zip(arrays, given, dtypes, strict=True)]
    return hosts, dtypes


def _call_text(op: str, operands: Hosts, dtypes: Sequence[str | None]) -> str:
    specs = ["None" if x is None else f"{dtype or x.dtype}{x.shape}".replace(" ", "")
             for x, dtype in zip(operands, dtypes, strict=True)]
    return f"{op}({', '.join(specs)})"


def _is_view(op: str, hosts: Hosts, attributes: str, operand: Array, result: Array) -> bool:
    """Whether each element of the result lies where the op takes it from, so needed no write."""
    source, target = addresses_in(operand), addresses_in(result)
    if op in VIEW_OPS[-2:]:
        return np.array_equal(source, target)
    source_host, target_host = (to_host(np.asarray(x % 2**31)) for x in (source, target))
    return not _native.check_result(Declaration(op, Promises()).json,
                                    [source_host, *hosts[1:]], attributes, target_host).fault


def _float64_doubt(precision: DTypeLike, dtypes: Sequence[str | None], result: str) -> str:
    floats = {dtype for dtype in dtypes if dtype and "float" in dtype}
    if precision is None and floats == {result} == {"float64"}:
        return 'only within the bounds of float32. Pass precision="float32" if those will do'
    return ""


def _wrong(op: str, call: str, fault: str) -> AssertionError:
    return AssertionError(f"{call} is wrong: {fault}\n" + next_fuzz(f"{op!r}, kernel"))


def _conclude(call: str, unproven: str, doubt: str, allow_unproven: bool) -> None:
    """For a check that found nothing wrong."""
    __tracebackhide__ = True
    if unproven and not allow_unproven:
        raise Unproven(f"{call} is unproven: {unproven}, or pass allow_unproven=True")
    if doubt:
        warnings.warn(f"{call} passed, but {doubt}", WeakBoundWarning, stacklevel=3)


def _conclude_fused(subject: Subject, verdict: _native.Verdict, allow_unproven: bool) -> Pass:
    __tracebackhide__ = True
    doubts = [_float64_doubt(subject.declared.precision, subject.dtypes, dtype)
              for dtype in subject.result_dtypes]
    advice = "Use other operands, check a shorter stretch, or declare wider intermediates"
    _conclude(fused.call_text(subject), verdict.unproven and f"{verdict.unproven}. {advice}",
              max(doubts, default=""), allow_unproven)
    return _pass_of(verdict)


def _conclude_campaign(name: str, verdict: _native.Verdict, seed: int,
                       allow_unproven: bool) -> FuzzResult:
    __tracebackhide__ = True
    lack = verdict.unproven
    _conclude(name, lack and f"{lack} ({verdict.calls} calls, with seed={seed}). Give it more "
              "seconds or cases, or operands on which its bounds are tight", "", allow_unproven)
    return FuzzResult(seed, verdict.cases, verdict.calls, verdict.proved)


def assert_op(op: Op, *operands: Any, got: Any, precision: DTypeLike = None,
              accumulator: DTypeLike = "float32", atol: float = 0, special_values: bool = True,
              rounding: str = "nearest", transform_error: float = 0,
              allow_unproven: bool = False, **attributes: Any) -> Pass:
    """Raises AssertionError unless `got` is within the op's derived bound, in every element.

        lockstep.assert_op("softmax", x, got=my_softmax(x), axis=-1)
        lockstep.assert_op(reference, q, k, v, got=flash_attention(q, k, v))

    `op` is a name, or a reference function in PyTorch or NumPy, as in docs/fused-kernels.md.
    Arrays may be anything with the buffer protocol or DLPack. Further keywords are the op's
    attributes. Where the bound is wide, the errors must also be those of rounding. It raises
    Unproven if the result proves nothing, or has been written over an operand.

    precision: What operands and, except under "tf32", results may be rounded to. If left out, it
        is the type of the narrowest float operand. The result's type may be no narrower.
    accumulator: What partial sums may be rounded to.
    atol: An error that any element may have on top of its bound.
    special_values: False makes no promise on NaN, infinities and extreme magnitudes.
    rounding: "any" lets 16-bit results and sums be rounded in either direction.
    transform_error: For Winograd and FFT kernels: what a sum of products may also be off by, as a
        share of the largest that any could be.
    allow_unproven: Accepts a result that proves nothing, such as one that is rightly all NaN.
    """
    __tracebackhide__ = True
    promises = Promises(precision, accumulator, atol, special_values, rounding, transform_error)
    if not isinstance(op, str):
        subject = fused.subject_for(op, None, operands, attributes, promises)
        return _conclude_fused(subject, fused.check_results(subject, got), allow_unproven)
    result, dtype = to_numpy(got)
    hosts, dtypes = _operands(operands, dtype)
    implied = narrowest(filter(None, dtypes))
    if dtype in NARROW and significant_bits(dtype) >= significant_bits(implied):
        implied = dtype
    declaration = Declaration(op, promises, implied)
    call, spelt = _call_text(op, hosts, dtypes), to_json(attributes)
    require_no_overflow(op, hosts, spelt, dtypes)
    verdict = _native.check_result(declaration.json, hosts, spelt,
                                  to_host(unwrapped(op, hosts, spelt, dtypes, result)))
    fault = declaration.objection(hosts, spelt, result, dtype) or verdict.fault

    memory = memory_of(got)
    for position, x in enumerate(operands):
        if x is None or not np.shares_memory(own := memory_of(x), memory):
            continue
        may_be_view = op in VIEW_OPS and position == 0 and dtypes[0] == dtype
        if may_be_view and fault:
            fault += "\nthe result shares memory with the operand, which is checked as it is now"
        elif not may_be_view or not _is_view(op, hosts, spelt, own, memory):
            raise Unproven(
                f"{call} cannot be checked: the result shares memory with operand {position}, "
                "whose values may be lost. Pass a copy of the operand from before the call, or use "
                f"assert_kernel with overwrites=[{position}]")

    if fault:
        raise _wrong(op, call, declaration.in_true_dtypes(fault, dtype))
    _conclude(call, verdict.unproven and f"{verdict.unproven}. Use other operands",
              _float64_doubt(precision, dtypes, dtype), allow_unproven)
    return _pass_of(verdict)


def assert_kernel(op: Op, function: Callable[..., Any], *operands: Any,
                  precision: DTypeLike = None, accumulator: DTypeLike = "float32", atol: float = 0,
                  special_values: bool = True, rounding: str = "nearest",
                  transform_error: float = 0, convert: Callable[[Array], Any] | None = None,
                  overwrites: Collection[int] = (), allow_unproven: bool = False,
                  **attributes: Any) -> Pass:
    """`assert_op` for `function(*operands, **attributes)`, which proves a sum of any length.

    Where the bound could hide a fault, the function is called again with the same shapes, on
    operands for which every order of adding gives one answer. Each call gets new tensors with the
    framework, dtype, device and strides of `operands`. Against a reference function, the further
    calls have values such as real data has.

    convert: Makes each of the function's tensors instead, from a dense NumPy array. Floats come
        as `float16` if an operand is, and else as `float32`.
    overwrites: The positions of the operands that the function may change.
    """
    __tracebackhide__ = True
    promises = Promises(precision, accumulator, atol, special_values, rounding, transform_error)
    if not isinstance(op, str):
        subject = fused.subject_for(op, function, operands, attributes, promises, convert,
                                    overwrites)
        return _conclude_fused(subject, fused.check_kernel(subject), allow_unproven)
    hosts, dtypes = _operands(operands)
    declaration = Declaration(op, promises, narrowest(filter(None, dtypes)),
                              {"attributes": dict.fromkeys(attributes, True)}, max_elements=1 << 28)
    call, spelt = _call_text(op, hosts, dtypes), to_json(attributes)
    require_no_overflow(op, hosts, spelt, dtypes)
    float_type = "float16" if "float16" in dtypes else "float32"
    kernel = Kernel(function, declaration, float_type if convert else operands, convert, overwrites,
                    attributes)
    # With `convert`, a float32 operand beside a float16 one is rounded before the function sees it.
    held = kernel.as_held(hosts) if convert else hosts
    verdict = _native.check_function(declaration.json, kernel, kernel.as_held, held, spelt)
    if verdict.fault:
        fault = declaration.in_true_dtypes(verdict.fault, kernel.result_dtype)
        raise _wrong(op, call, fault) from kernel.cause_of(fault)
    _conclude(call, verdict.unproven and f"{verdict.unproven}. Use other operands",
              _float64_doubt(precision, dtypes, kernel.result_dtype), allow_unproven)
    return _pass_of(verdict)


def _shape_test(least_rank: int, where: Callable[..., Any] | None
                ) -> Callable[[list[list[int] | None]], bool] | None:
    def takes(operands: list[list[int] | None]) -> bool:
        shapes = [None if shape is None else tuple(shape) for shape in operands]
        return (all(shape is None or len(shape) >= least_rank for shape in shapes[:2])
                and (where is None or bool(where(*shapes))))

    return takes if least_rank > 0 or where else None


def fuzz_op(op: Op, function: Callable[..., Any], seconds: float = 10,
            precision: DTypeLike = None, *, cases: int | None = None,
            seed: int | None = None, ranks: int | tuple[int, int] = (0, 6),
            sizes: Mapping[str, Any] | None = None,
            shapes: Mapping[str, Sequence[Any]] | None = None,
            where: Callable[..., Any] | None = None, dtypes: Sequence[DTypeLike] | None = None,
            attributes: Mapping[str, Any] | None = None, operands: int | None = None,
            max_elements: int = 1 << 20, accumulator: DTypeLike = "float32", atol: float = 0,
            special_values: bool = True, rounding: str = "nearest", transform_error: float = 0,
            contiguous: bool = False, convert: Callable[[Array], Any] | None = None,
            overwrites: Collection[int] = (), allow_unproven: bool = False,
            database: str | os.PathLike[str] | None = None, like: Any = None,
            axes: str | None = None, **keywords: Any) -> FuzzResult:
    """Calls `function(*operands, **attributes)` at the shapes and values that break kernels.

        lockstep.fuzz_op("matmul", my_matmul, ranks=2, sizes={"min": 1})
        lockstep.fuzz_op(reference, rmsnorm, like=(x, w), axes="n d, d")

    The first wrong result or exception is shrunk, and raised as an AssertionError with a test to
    paste. Unless told more, the function gets the op's required operands as `float32` NumPy arrays,
    and every attribute keeps its default.

    A pass needs 50 cases that prove something, or a quarter of `cases` if that is fewer. With less,
    it raises Unproven.

    seconds, cases: It stops at whichever comes first. The clock starts after the first case. While
        too few cases have proved anything, it runs on for up to three times `seconds`, or 10
        seconds if that is longer. Shrinking may take 2 seconds more.
    seed: If left out, that of LOCKSTEP_SEED or pytest's --lockstep-seed, or else a new one.
    ranks: One, or the least and the most. The least is for the first two operands.
    sizes: For every axis, any of "min", "max" and "multiple_of".
    shapes: By operand's name, a list for its last axes: each a size, such a rule, or None.
    where: Gets each operand's shape, and says whether the function takes them.
    dtypes: One float type, which may be narrow, and any of `int32` and `bool`.
    attributes: For each to pass, a list of values, or True for any.
    operands: How many it takes, with optional ones.
    contiguous: Gives it only dense operands. Otherwise some are transposed, strided, unaligned or
        broadcast, and the function may refuse those by raising an exception.
    convert: Applied to each operand first, such as `lambda x: torch.from_numpy(x).cuda()`.
    database: A folder that keeps a failure, to try first next time. Under pytest it is ".lockstep".
    like, axes: For a reference function: the arguments of one call, and the names of their axes.
        `sizes` then has rules by name too, such as {"h": {"multiple_of": "g"}}.
    The other keywords are as for `assert_kernel`. Under a 16-bit precision, every operand is
    exactly a value of that format.
    """
    __tracebackhide__ = True
    promises = Promises(precision, accumulator, atol, special_values, rounding, transform_error)
    if seed is None:
        seed = int(os.environ.get("LOCKSTEP_SEED") or secrets.randbelow(10**9))
    campaign = {"seed": seed, "seconds": seconds, "cases": 2**31 if cases is None else cases}
    if not isinstance(op, str):
        if like is None or ranks != (0, 6) or shapes or dtypes or attributes or operands:
            raise _native.InvalidArgument(
                "a reference function needs like=, the arguments of one call, in the place of "
                "ranks, shapes, dtypes, attributes and operands")
        subject = fused.subject_for(op, function, like
                                    if isinstance(like, tuple | list) else [like],
                                    keywords, promises, convert, overwrites)
        verdict = fused.fuzz_kernel(subject, campaign, axes, sizes or {}, where, contiguous,
                                    max_elements, database)
        return _conclude_campaign(fused.call_text(subject), verdict, seed, allow_unproven)
    if like is not None or axes is not None or keywords:
        raise TypeError(f"fuzz_op takes {next(iter(keywords), 'like and axes')} only with a "
                        "reference function")
    _native.check_op_name(op)
    names = [dtype_name(dtype) for dtype in dtypes or OPS[op]["dtypes"][:1]]
    float_types = [name for name in names if name in ("float32", *NARROW)] or ["float32"]
    if len(float_types) > 1:
        raise _native.InvalidArgument("dtypes takes one float type, as precision follows from it")
    least_rank, most_rank = (ranks, ranks) if isinstance(ranks, int) else ranks
    support = {
        "dtypes": ["float32" if name in NARROW else name for name in names],
        "operands": operands or OPS[op]["required"], "min_rank": least_rank, "max_rank": most_rank,
        "sizes": sizes or {}, "shapes": shapes or {}, "attributes": attributes or {},
    }
    declaration = Declaration(op, promises, float_types[0], support, float_types[0],
                              () if contiguous else LAYOUTS, max_elements=max_elements)

    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    database = database or (".lockstep" if test else None)
    key = test, name_of(function, ""), declaration.key
    memory = Memory(database, op, *key) if database else None
    kernel = Kernel(function, declaration, float_types[0], convert, overwrites)
    verdict = _native.fuzz_function(declaration.json, kernel, _shape_test(least_rank, where),
                                    to_json({**campaign, "first": memory and memory.recall()}))
    if verdict.calls == 0:
        raise NoCall(f"no call of {op} was found that fits what is stated")
    if not verdict.fault:
        if memory:
            memory.forget()
        return _conclude_campaign(op, verdict, seed, allow_unproven)

    if memory:
        memory.keep(verdict.case)
    fault = declaration.in_true_dtypes(verdict.fault, kernel.result_dtype)
    if layout := layout_in(verdict.settings):
        fault += f"\nits operands are {layout}; with contiguous=True they would all be dense"
    pasted = as_test(kernel, [None if x is None else from_host(x) for x in verdict.operands],
                     from_json(verdict.attributes), layout,
                     Path(database or Path(tempfile.gettempdir(), "lockstep")))
    raise AssertionError(
        f"{_call_text(op, verdict.operands, kernel.dtypes_for(verdict.operands))} is wrong: "
        f"{fault}\nfound after {verdict.cases} cases, with seed={seed}\n{NEXT_PASTE}\n\n{pasted}\n"
    ) from kernel.cause_of(fault)
