"""A kernel and its reference function, as the checker calls them."""

import contextlib
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, element_type, from_host, is_torch, to_host, to_numpy
from .declaration import Promises
from .guards import Misconduct, Watch, poisoned_allocations, state_of
from .kernel import layout_in, positions_in
from .layouts import LAYOUTS, as_stored, has_strides, like, memory_of, unwritten
from .modules import Parameters, module_of, with_gradients
from .rules import is_mask
from .tracing import numpy_tracer
from .tracing.errors import Untraceable, random_op, untraceable
from .tracing.graph import Graph, Trace
from .trees import leaves_of, mapped
from .worker import Died, Worker, can_fork

Hosts = Sequence[_native.Host]
Typed = tuple[Array, str]


@dataclass(frozen=True)
class Options:
    """The keywords for a reference function. docs/fused-kernels.md describes each."""

    intermediates: Any = None
    backward: bool = False
    out: int | str | Sequence[int | str] = ()
    ranges: Mapping[int, Sequence[float]] = field(default_factory=dict)
    keep: Collection[int] = ()
    parameters: bool | Mapping[str, Any] = True
    isolate: bool | None = None
    timeout: float = 30
    work: float = 2**23


@dataclass(frozen=True)
class Failure:
    """What is wrong with a call, other than its values."""

    text: str
    stack: str = ""


@dataclass(frozen=True)
class Wanted:
    """What the kernel's side must know of the trace."""

    specs: list[tuple[list[int], str]]
    changed: list[int]


def is_tensor(x: object) -> bool:
    has_protocol = hasattr(x, "__dlpack__") or hasattr(x, "__array_namespace__")
    return isinstance(x, np.ndarray) or (has_protocol and not isinstance(x, np.generic))


def results_in(returned: Any) -> list[Any]:
    return [x for x in leaves_of(returned) if is_tensor(x) or isinstance(
        x, np.generic | int | float | numpy_tracer.Traced)]


def typed_hosts(results: Sequence[Typed]) -> list[tuple[_native.Host, str]]:
    return [(to_host(values), element_type(dtype)) for values, dtype in results]


class Subject:
    """Its operands are the tensors among the arguments, and then a module's parameters."""

    def __init__(self, reference: Callable[..., Any], kernel: Callable[..., Any] | None,
                 arguments: tuple[Sequence[Any], Mapping[str, Any]], promises: Promises,
                 options: Options, convert: Callable[[Array], Any] | None = None,
                 overwrites: Collection[int] = ()) -> None:
        if not callable(reference) or not (kernel is None or callable(kernel)):
            raise _native.InvalidArgument("the reference must be an op's name or a function, and "
                                          "the kernel a function")
        self.reference, self.kernel, self.convert = reference, kernel, convert
        self.arguments, self.options = (tuple(arguments[0]), dict(arguments[1])), options
        self.declared, self.promises = promises, promises.for_kernel(options.intermediates)
        self.tensors = [x for x in leaves_of(self.arguments) if is_tensor(x)]
        self.parameters = Parameters(reference, kernel, kernel is not None
                                     and bool(options.parameters))
        if not self.tensors:
            raise _native.InvalidArgument("the reference has no tensor among its arguments")
        self.overwrites = positions_in("overwrites", overwrites, len(self.tensors))
        for name in ("keep", "ranges"):
            positions_in(name, getattr(options, name), len(self.tensors))
        if options.backward and not all(map(is_torch, self.tensors)):
            raise _native.InvalidArgument("backward=True needs PyTorch's tensors")

        stated = options.parameters if isinstance(options.parameters, Mapping) else {}
        if unknown := sorted(stated.keys() - set(self.parameters.names)):
            raise _native.InvalidArgument(f"the two sides share no parameter {unknown[0]!r}")
        starts = map(stated.get, self.parameters.names, self.parameters.of_reference)
        typed = [to_numpy(x) for x in (*self.tensors, *starts)]
        self.dtypes = [dtype for _, dtype in typed[:len(self.tensors)]] + [
            dtype_name(x.dtype) for x in self.parameters.of_reference]
        # Where lockstep calls the kernel, it can give it float64 operands that float32 holds.
        self.examples = [to_host(values, exactly=kernel is None) for values, _ in typed]
        self.differentiated = self._differentiated(typed) if options.backward else []

        is_on_cpu = all(isinstance(x, np.ndarray) or (is_torch(x) and x.is_cpu)
                        for x in self.tensors)
        self.is_isolated = is_on_cpu and can_fork() if options.isolate is None else options.isolate
        # It saves the operands and their layout, since a crash would end this process.
        self.before_unguarded_call: Callable[[Sequence[Array], str], None] | None = None
        self.failure: Failure | None = None
        self.result_dtypes: list[str] = []
        self._worker = Worker(self._call_kernel)
        self._slowest: float | None = None
        self._latest: tuple[Sequence[Array], Sequence[Typed]] = (), ()
        self._earlier_results: list[Any] = []
        self._stale: set[int] = set()
        self._must_be_torch_code = module_of(reference) is not None or options.backward
        self._is_torch_code = self._must_be_torch_code or is_torch(self.tensors[0])
        self._wanted = Wanted([], [])

    def __enter__(self) -> "Subject":
        try:
            self.first_trace = self._first_trace()
        except BaseException:
            self.parameters.restore()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        self._worker.stop()
        self.parameters.restore()

    def _differentiated(self, typed: Sequence[Typed]) -> list[int]:
        """The operands that ask for a gradient, or else all that can have one; and parameters."""
        able = [i for i, (values, dtype) in enumerate(typed[:len(self.tensors)])
                if "float" in dtype and "float8" not in dtype and not is_mask(values)]
        return ([i for i in able if self.tensors[i].requires_grad] or able) + [
            i for i, x in enumerate(self.parameters.of_reference, len(self.tensors))
            if x.requires_grad]

    def filled(self, tensors: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, with these in the place of their tensors."""
        rest = iter(tensors)
        args, keywords = mapped(lambda x: next(rest) if is_tensor(x) else x, self.arguments)
        return list(args), keywords

    def _results(self, run: Callable[[], Any], operands: Sequence[Any],
                 dtypes: Sequence[str] = (), layout: str = "") -> list[Any]:
        if not self.options.backward:
            return results_in(run())
        wanted = [operands[i].requires_grad_() for i in self.differentiated]
        with sys.modules["torch"].enable_grad():
            return with_gradients(results_in(run()), wanted, dtypes, layout)

    def _first_trace(self) -> Trace:
        """Operands do not always tell which library the reference is written for."""
        try:
            trace = self._trace(self.examples)
        except Exception as error:
            if self._must_be_torch_code or "torch" not in sys.modules:
                raise
            self._is_torch_code = not self._is_torch_code
            try:
                trace = self._trace(self.examples)
            except Exception as other:
                is_clearer = isinstance(other, Untraceable) and not isinstance(error, Untraceable)
                raise (other if is_clearer else error) from None
        if not trace.results:
            raise _native.InvalidArgument("the reference gives no tensor, and changes no operand")
        # NumPy's generators cannot be watched, so a second run must meet the same constants.
        again = trace if self._is_torch_code else self._trace(self.examples)
        for position, constant in trace.constants.items():
            second = again.constants.get(position)
            if not second or from_host(second).tobytes() != from_host(constant).tobytes():
                raise random_op("an array that differs from call to call", trace.lines[position])
        return trace

    def _trace(self, hosts: Hosts) -> Trace:
        def call(operands: list[Any]) -> list[Any]:
            args, keywords = self.filled(operands)
            return self._results(lambda: self.reference(*args, **keywords), operands)

        graph, count = Graph(self.options.backward), len(self.tensors)
        values = [from_host(x) for x in hosts]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not self._is_torch_code:
                arrays = [as_stored(x, dtype) for x, dtype in zip(values, self.dtypes, strict=True)]
                return graph.finish(*numpy_tracer.trace_call(graph, call, arrays, count))
            import torch

            from .tracing import torch_tracer

            self.parameters.load(values[count:], into_kernel=False)
            tensors = [torch.from_numpy(x).to(example.device if is_torch(example) else "cpu",
                                              getattr(torch, dtype), copy=True)
                       for x, example,
                       dtype in zip(values, self.tensors, self.dtypes, strict=False)]
            with torch.no_grad():
                return graph.finish(*torch_tracer.trace_call(
                    graph, call, [*tensors, *self.parameters.of_reference], count))

    def trace(self, hosts: Hosts) -> Trace | None:
        """Nothing if the reference raises an error for operands that were drawn."""
        try:
            is_first = all(x is y for x, y in zip(hosts, self.examples, strict=True))
            trace = self.first_trace if is_first else self._trace(hosts)
        except _native.Unsupported:
            raise
        except Exception:
            return None
        if self.kernel is None and trace.changed:
            # Only what the kernel returned is known.
            trace = trace.without_changes()
            if not trace.results:
                raise untraceable("works in place, so it must also return its result", "its end")
        self._wanted = Wanted([(x.shape, dtype) for (x, _), dtype
                               in zip(trace.own_results, trace.dtypes, strict=True)], trace.changed)
        return trace

    def as_held(self, hosts: Hosts, settings: str) -> Hosts:
        def held(host: _native.Host, dtype: str, example: Any) -> _native.Host:
            if layout_in(settings) == "given" and has_strides(example) and (
                    not memory_of(example).flags.c_contiguous):
                host = to_host(to_numpy(like(example, from_host(host)))[0])
            return _native.held_as(element_type(dtype), host) if "float" in dtype else host

        if all(x is y for x, y in zip(hosts, self.examples, strict=True)):
            return hosts
        examples = [*self.tensors, *[None] * len(self.parameters.names)]
        return list(map(held, hosts, self.dtypes, examples))

    def call(self, hosts: Hosts, settings: str) -> list[tuple[_native.Host, str]] | str:
        """The kernel's results, or what is wrong."""
        values, layout = [from_host(x) for x in hosts], layout_in(settings)
        is_shrinking = "is_shrinking" in settings
        outcome: list[Typed] | Failure = []
        if is_shrinking:
            outcome = self._outcome([x / 2 if x.dtype.kind == "f" else x for x in values], layout,
                                    True)
        if not isinstance(outcome, Failure) or outcome.stack:
            outcome = self._outcome(values, layout, is_shrinking)
        if isinstance(outcome, Failure):
            self.failure = outcome
            return outcome.text
        self.result_dtypes = [dtype for _, dtype in outcome]
        try:
            return typed_hosts(outcome)
        except _native.InvalidArgument as error:
            return f"its result cannot be right: {error}"

    def is_stale(self, hosts: Hosts) -> bool:
        """Whether the kernel gave the result of the call before, when it got these operands."""
        return hash(tuple(from_host(x).tobytes() for x in hosts)) in self._stale

    def _outcome(self, values: list[Array], layout: str,
                 is_shrinking: bool) -> list[Typed] | Failure:
        if self.before_unguarded_call and not self.is_isolated:
            self.before_unguarded_call(values, layout)
        start, is_first = time.monotonic(), self._slowest is None
        # The first call may compile. Once a call has hung, only a short wait is bearable.
        limit = (3 * self.options.timeout if self._slowest is None else
                 10 * self._slowest + self.options.timeout)
        if is_shrinking and self.failure and self.failure.text.startswith("it hung"):
            limit = min(10 * (self._slowest or 0) + 0.5, limit)
        outcome: list[Typed] | Failure
        try:
            outcome = (self._worker(limit, values, layout, self._wanted) if self.is_isolated else
                       self._call_kernel(values, layout, self._wanted))
        except Died as death:
            advice = "\nif it cannot run in a forked process, pass isolate=False" * is_first
            return Failure(f"{death}{advice}")
        if isinstance(outcome, Failure):
            if is_first and outcome.stack and self.is_isolated and self.options.isolate is None:
                # Some libraries refuse to work after a fork.
                self.is_isolated = False
                outcome = self._outcome(values, layout, is_shrinking)
                self.is_isolated = isinstance(outcome, Failure)
            return outcome
        self._slowest = max(self._slowest or 0, time.monotonic() - start)

        def same(these: Sequence[Array], those: Sequence[Array]) -> bool:
            return len(these) == len(those) and all(map(np.array_equal, these, those))

        earlier_values, earlier = self._latest
        if same([x for x, _ in outcome], [x for x, _ in earlier]) and not same(values,
                                                                               earlier_values):
            self._stale.add(hash(tuple(x.tobytes() for x in values)))
        self._latest = values, outcome
        return outcome

    def _call_kernel(self, values: list[Array], layout: str,
                     wanted: Wanted) -> list[Typed] | Failure:
        """A kernel may refuse a drawn layout by raising an exception."""
        if layout in LAYOUTS:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                outcome = self._call_once(values, layout, wanted)
            if not isinstance(outcome, Failure) or not outcome.stack:
                return outcome
        return self._call_once(values, "given" if layout == "given" else "dense", wanted)

    def _call_once(self, values: list[Array], layout: str, wanted: Wanted) -> list[Typed] | Failure:
        count, written = len(self.tensors), [*self.overwrites, *wanted.changed]
        self.parameters.load(values[count:], into_kernel=True)
        made = [like(x, each, "dense" if layout == "broadcast" and i in written else layout, True)
                for i, (x, each) in enumerate(zip(self.tensors, values, strict=False))]
        given = [self.convert(x) for x in made] if self.convert else made
        args, keywords = self.filled(given)

        places = [self.options.out] if isinstance(self.options.out, int | str) else self.options.out
        blanks = [unwritten(self.tensors[0], *spec) for spec in wanted.specs]
        outputs = [like(x, to_numpy(x)[0], "dense", True) for x in blanks[:len(places)]]
        # An allocator that keeps freed blocks, as a GPU's does, now has poisoned ones to give.
        del blanks
        for place, output in zip(places, outputs, strict=False):
            if isinstance(place, str):
                keywords[place] = output
            else:
                args.insert(place if place >= 0 else len(args) + 1 + place, output)

        def run() -> Any:
            assert self.kernel is not None
            returned = self.kernel(*args, **keywords)
            if outputs:
                return outputs
            in_place = [given[i] for i in dict.fromkeys(written)]
            count = len(wanted.specs) - len(wanted.changed)
            return in_place[:count] if returned is None else returned

        watch = Watch([*made, *outputs], [*given, *outputs])
        earlier = [(x, state_of(x)) for x in self._earlier_results]
        try:
            with np.errstate(all="ignore"), poisoned_allocations():
                results = self._results(run, [*given, *self.parameters.of_kernel],
                                        [dtype for _, dtype in wanted.specs], layout)
                # A lazy framework raises its errors only when a result is read.
                typed = [to_numpy(x) for x in (*results, *(given[i] for i in wanted.changed))]
        except Misconduct as error:
            return Failure(str(error))
        except Exception as error:
            with contextlib.suppress(AttributeError):
                error = error.with_traceback(error.__traceback__.tb_next)  # type: ignore[union-attr]
            return Failure(f"it raised {type(error).__name__}: {error}",
                           "".join(traceback.format_exception(error)))
        self._earlier_results = results
        if any(state and state_of(x) not in (state, None) for x, state in earlier):
            return Failure("it overwrote the result of the call before")
        fault = watch.fault(written, ["its output"] * len(outputs))
        return Failure(fault) if fault else [(x.copy(), dtype) for x, dtype in typed]
