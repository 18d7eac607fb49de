"""The three checks, for a kernel that stands for a reference function."""

import dataclasses
import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native, rules
from .arrays import Array, from_host, to_json, to_numpy
from .declaration import Promises
from .failures import SavedCall, as_fused_test
from .guards import poisoned_allocations
from .kernel import layout_in, name_of
from .layouts import LAYOUTS, has_strides, memory_of
from .modules import module_of
from .outcomes import NEXT_PASTE, Unproven, next_fuzz
from .subject import Options, Subject, results_in, typed_hosts

REDRAWN = "the module's parameters were drawn again"


class KernelError(Exception):
    """The traceback of an exception in a kernel, which may have run in another process."""


def subject_for(reference: Callable[..., Any], kernel: Callable[..., Any] | None,
                args: Sequence[Any], keywords: Mapping[str, Any], promises: Promises,
                convert: Callable[[Array], Any] | None = None,
                overwrites: Collection[int] = ()) -> Subject:
    """The keywords that are not Options go to both functions."""
    names = {each.name for each in dataclasses.fields(Options)}
    options = Options(**{key: value for key, value in keywords.items() if key in names})
    if not (options.timeout > 0 and options.work > 0):
        raise _native.InvalidArgument("timeout and work must be above 0")
    others = {key: value for key, value in keywords.items() if key not in names}
    return Subject(reference, kernel, (args, others), promises, options, convert, overwrites)


def call_text(subject: Subject, hosts: Sequence[_native.Host | None] = ()) -> str:
    specs = [f"{dtype}{x.shape}".replace(" ", "")
             for x, dtype in zip(hosts or subject.examples, subject.dtypes, strict=True) if x]
    module = module_of(subject.reference)
    function = subject.reference if module is None else module
    name = name_of(function, name_of(getattr(function, "func", type(function)), "reference"))
    return f"{name.replace('function', 'reference')}({', '.join(specs[:len(subject.tensors)])})"


def _failure(subject: Subject, verdict: _native.Verdict, ending: str = "") -> AssertionError:
    fault, hosts = verdict.fault, [x for x in verdict.operands if x]
    if subject.is_stale(hosts):
        fault += "\nit gave the result of the call before, which had other values"
    names = [f"operand {i}" for i in range(len(subject.tensors))] + subject.parameters.names
    trace = subject.first_trace
    first = len(trace.results) - len(trace.changed) - len(subject.differentiated)
    words = [*(f"the gradient for {names[i]}" for i in subject.differentiated),
             *(f"{names[i]} after the call" for i in trace.changed)]
    for position, each in enumerate(words, first):
        fault = fault.replace(f"in result {position},", f"in {each},")
    count = len(subject.tensors)
    if any(not np.array_equal(from_host(x), from_host(y))
           for x, y in zip(hosts[count:], subject.examples[count:], strict=True)):
        fault += f"\n{REDRAWN}. If the kernel holds copies of them, pass parameters=False"
    if re.match(r"with .* in operand \d", fault):
        fault += "\nif the kernel need not take such values, state its ranges="
    if (layout := layout_in(verdict.settings)) in LAYOUTS:
        fault += f"\nits operands are {layout}; with contiguous=True they would all be dense"
    ending = ending or "\n" + next_fuzz("reference, kernel, like=operands")
    error = AssertionError(f"the kernel for {call_text(subject, hosts)} is wrong: {fault}{ending}")
    if "it raised " in fault and subject.failure:
        error.__cause__ = KernelError(f"\n{subject.failure.stack}")
    return error


def _space(subject: Subject, terms: list[list[rules.Json]] | None = None, **rest: Any) -> str:
    shapes = [x.shape for x in subject.examples]
    terms = [*(terms or []), *map(rules.fixed, shapes[len(terms or []):])]
    options, count = subject.options, len(subject.tensors)
    examples = [from_host(x) for x in subject.examples]
    # A variance stays positive, even where the signs of other parameters are drawn.
    variances = {position: (float(examples[position].min()) / 2, float("inf"))
                 for position, name in enumerate(subject.parameters.names, count)
                 if name.endswith("running_var") and examples[position].size}
    return to_json({"operands": rules.operand_rules(
        examples, subject.dtypes, terms, subject.first_trace.uses, count,
        {**variances, **options.ranges}, options.keep), **rest})


def check_results(subject: Subject, got: Any) -> _native.Verdict:
    __tracebackhide__ = True
    if subject.options.backward:
        raise _native.InvalidArgument("backward=True needs a kernel to call, as assert_kernel has")
    results = results_in(got)
    typed = [to_numpy(x) for x in results]
    subject.result_dtypes = [dtype for _, dtype in typed]
    # Tracing frees memory that holds the right result, which the next kernel's `empty` might get.
    with poisoned_allocations(), subject:
        verdict = _native.check_fused_results(subject, subject.examples, typed_hosts(typed),
                                              subject.options.work)
    trace = subject.first_trace
    for position, x in enumerate(subject.tensors):
        shared = [k for k, y in enumerate(results) if np.shares_memory(memory_of(x), memory_of(y))]
        if any(k >= len(trace.views) or trace.views[k] != position for k in shared):
            raise Unproven(
                f"{call_text(subject)} cannot be checked: a result shares memory with operand "
                f"{position}, whose values may be lost. Pass a copy of the operand from before the "
                f"call, or use assert_kernel with overwrites=[{position}]")
    if verdict.fault:
        raise _failure(subject, verdict)
    return verdict


def check_kernel(subject: Subject) -> _native.Verdict:
    __tracebackhide__ = True
    with subject:
        verdict = _native.check_fused_kernel(subject, _space(subject), subject.examples,
                                             subject.options.work)
    if verdict.fault:
        raise _failure(subject, verdict)
    return verdict


def fuzz_kernel(subject: Subject, campaign: Mapping[str, Any], axes: str | None,
                sizes: Mapping[str, Any], where: Callable[..., Any] | None, contiguous: bool,
                max_elements: int, database: str | os.PathLike[str] | None) -> _native.Verdict:
    __tracebackhide__ = True
    count = len(subject.tensors)
    shapes = [x.shape for x in subject.examples[:count]]
    module = module_of(subject.reference)
    constant = {size for x in (() if module is None else module.parameters()) for size in x.shape}
    terms = (rules.inferred_axes(shapes, constant) if axes is None else
             rules.parsed_axes(axes, shapes))
    draws_layouts = not contiguous and all(map(has_strides, subject.tensors))

    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    database = database or (".lockstep" if test or not subject.is_isolated else None)
    saved = None if database is None else SavedCall(
        database, test, name_of(subject.kernel, ""), call_text(subject), axes or "",
        str([x.shape for x in subject.examples]), to_json(sizes))
    first = saved.recall() if saved else None
    if saved:
        subject.before_unguarded_call = saved.keep
    with subject:
        space = _space(subject, terms, axes=rules.named_axes(terms, sizes),
                       max_elements=max_elements,
                       layouts=LAYOUTS if draws_layouts else ())
        verdict = _native.fuzz_fused_kernel(
            subject, space, subject.examples, subject.options.work, to_json(campaign), first,
            lambda drawn: where is None or bool(where(*(tuple(x) for x in drawn[:count]))))
    if not verdict.fault:
        if saved:
            saved.forget()
        return verdict
    values, layout = [from_host(x) for x in verdict.operands if x], layout_in(verdict.settings)
    if saved:
        saved.keep(values, layout)
    pasted = as_fused_test(subject, values, layout,
                           Path(database or Path(tempfile.gettempdir(), "lockstep")))
    raise _failure(subject, verdict, f"\nfound after {verdict.cases} cases, with "
                                     f"seed={campaign['seed']}\n{NEXT_PASTE}\n\n{pasted}\n")
