"""Traces PyTorch code through its dispatcher.

Each op runs twice: as it is written, which gives dtypes and strides, and on `float64` shadows of
its tensors. The shadows give the function's own result, which owes nothing to lockstep's graph.
"""

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from ..arrays import Array, dtype_name, kind_of, significant_bits
from . import formulas
from .aten import LOWERINGS, REARRANGEMENTS
from .errors import branch_on_values, missing_op, random_op
from .graph import Graph, Result, Value
from .storage import Layout, Storage, results_among

aten = torch.ops.aten
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# A CPU may take minutes for these in 16 bits, and their real values matter to nothing.
PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "convolution")
INDEXING = ("index", "_unsafe_index", "index_put", "_index_put_impl", "_unsafe_index_put")
UNSET = ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided")
# These read only the shape and the type of their operand.
FACTORIES = (*UNSET, *(name for fill in ("zeros", "ones", "full")
                       for name in (f"{fill}_like", f"new_{fill}")))
VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes")
WRAPPING = ("add", "sub", "rsub", "mul", "neg", "abs", "pow", "sum", "prod", "cumsum", "_to_copy",
            "copy", "bitwise_not", "bitwise_left_shift", "__lshift__", "__ilshift__")
READS = ("item", "tolist", "numpy", "__array__", "__dlpack__", "data_ptr", "__bool__", "__int__",
         "__float__", "__index__", "is_nonzero", "equal", "allclose")


def _layout_of(x: torch.Tensor) -> Layout:
    return Layout(tuple(x.shape), x.stride(), int(x.storage_offset()))


def _tensors_in(*trees: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(trees) if isinstance(x, torch.Tensor)]


def _elements_of(x: torch.Tensor) -> torch.Tensor:
    """Its whole storage."""
    return x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0)


def _widened(x: torch.Tensor) -> torch.Tensor:
    return x.detach().cpu().to(torch.float64 if x.is_floating_point() else x.dtype, copy=True)


def _functional_name(op: Any) -> str:
    name: str = op.overloadpacket.__name__
    return name if name.endswith("__") else name.removesuffix("_")


class _Shadowed(Storage):
    def __init__(self, graph: Graph, dtype: torch.dtype, shadow: torch.Tensor) -> None:
        def constant(layout: Layout) -> Value:
            return graph.constant(shadow.as_strided(*layout).numpy(), dtype_name(dtype))

        super().__init__(shadow.numel(), constant)
        self.dtype, self.shadow = dtype, shadow


class _Reads(TorchFunctionMode):  # type: ignore[misc]
    """Values can leave a tensor without passing the dispatcher."""

    def __init__(self, tracer: "TorchTracer") -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, function: Callable[..., Any], _types: Any, args: Arguments = (),
                           kwargs: Keywords | None = None) -> Any:
        if getattr(function, "__name__", "") in READS:
            with torch._C._DisableTorchDispatch():
                if not all(self.tracer.graph.read_out(self.tracer.value_of(x))
                           for x in _tensors_in(args)):
                    raise branch_on_values()
        return function(*args, **kwargs or {})


class TorchTracer(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.storages: weakref.WeakKeyDictionary[Any, _Shadowed] = weakref.WeakKeyDictionary()
        # The ops that are being decomposed, from the outermost in.
        self.within: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler, which takes seconds."""
        return False

    def bind(self, x: torch.Tensor, operand: Value) -> torch.Tensor:
        self._storage_of(x).write(_layout_of(x), operand)
        return x

    def facts_of(self, x: torch.Tensor) -> tuple[Storage, Layout, Array, str]:
        return self._storage_of(x), _layout_of(x), self._shadow_of(x).numpy(), dtype_name(x.dtype)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        # Fused CPU kernels hide the values on the way, and have no float64 form.
        had_mkldnn = torch._C._get_mkldnn_enabled()
        torch._C._set_mkldnn_enabled(False)
        try:
            with (sdpa_kernel(SDPBackend.MATH), torch.backends.cudnn.flags(False), _Reads(self),
                  self):
                yield
        finally:
            torch._C._set_mkldnn_enabled(had_mkldnn)

    def _storage_of(self, x: torch.Tensor) -> _Shadowed:
        """One that has not been met holds constants."""
        key = x.untyped_storage()
        if key not in self.storages:
            self.storages[key] = _Shadowed(self.graph, x.dtype, _widened(_elements_of(x)))
        if self.storages[key].dtype != x.dtype:
            raise missing_op(f"a view of {self.storages[key].dtype} as {x.dtype}")
        return self.storages[key]

    def value_of(self, x: torch.Tensor) -> Value:
        return self._storage_of(x).read(_layout_of(x))

    def _shadow_of(self, x: torch.Tensor) -> torch.Tensor:
        return self._storage_of(x).shadow.as_strided(*_layout_of(x))

    def _in_float64(self, argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return self._shadow_of(argument)
        if isinstance(argument, torch.dtype) and argument.is_floating_point:
            return torch.float64
        return torch.device("cpu") if isinstance(argument, torch.device) else argument

    def __torch_dispatch__(self, op: Any, _types: Any, args: Arguments = (),
                           kwargs: Keywords | None = None) -> Any:
        kwargs, name = kwargs or {}, _functional_name(op)
        if any(x.is_complex() or x.is_sparse or x.is_quantized for x in _tensors_in(args)):
            raise missing_op(f"{op} on a complex, sparse or quantized tensor")
        if op is aten._local_scalar_dense.default:
            # Ops check their integer operands in this way.
            if not self.graph.read_out(self.value_of(args[0])) and args[0].is_floating_point():
                raise branch_on_values()
            return op(*args)
        if op.namespace == "prims" and not op.is_view:
            return self._nested(op, op.prim_impl, args, kwargs)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            with self:
                return op.decompose(*args, **kwargs)
        if torch.Tag.nondeterministic_seeded in op.tags:
            raise random_op(str(op))
        if op is aten.view.dtype and {args[0].dtype, args[1]} == {torch.int8, torch.uint8}:
            return self._compute(aten._to_copy.default, "_to_copy", args[:1], {"dtype": args[1]})
        if op.is_view or name in VIEWS or torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        if name in INDEXING and any(x.dtype == torch.bool for x in _tensors_in(args[1])):
            with self:
                return self._index_by_masks(op, args, kwargs)
        return self._compute(op, name, args, kwargs)

    def _index_by_masks(self, op: Any, args: Arguments, kwargs: Keywords) -> Any:
        x, indices, *rest = args
        # A plain fill needs no positions, and so holds for any values.
        if op is aten.index_put_.default and len(indices) == 1 and rest[0].ndim == 0 and (
                not any(rest[1:])):
            mask = indices[0].reshape(*indices[0].shape, *[1] * (x.ndim - indices[0].ndim))
            return x.masked_fill_(mask, rest[0])
        positions = [each for index in indices for each in (
            index.nonzero().unbind(1) if index is not None
            and index.dtype == torch.bool else [index])]
        return op(x, positions, *rest, **kwargs)

    def _nested(self, op: Any, function: Callable[..., Any], args: Arguments,
                kwargs: Keywords) -> Any:
        self.within.append(op)
        try:
            with self:
                return function(*args, **kwargs)
        finally:
            self.within.pop()

    def _decomposed(self, op: Any, name: str, args: Arguments, kwargs: Keywords) -> list[Any]:
        functional = getattr(getattr(aten, name, None), op._overloadname, op)
        if op.namespace != "aten" or functional not in decomposition_table or (
                functional in self.within):
            raise missing_op(str(self.within[0] if self.within else op))
        results = self._nested(functional, decomposition_table[functional], args, kwargs)
        return [None if x is None else self.value_of(x) for x in tree_leaves(results)]

    def _compute(self, op: Any, name: str, args: Arguments, kwargs: Keywords) -> Any:
        given = {key: value for key, value in kwargs.items() if key != "out"}
        reads = [] if name in FACTORIES else _tensors_in(args, given)
        is_constant = all(self._storage_of(x).flat is None for x in reads)
        if name.startswith(("_foreach", "resize")) or any(
                each.is_out and each.name != "out" for each in op._schema.arguments):
            raise missing_op(str(op))
        # An op in place is about to overwrite what these are made from.
        operands = () if name in FACTORIES else tree_map_only(torch.Tensor, self.value_of, args)
        keywords = tree_map_only(torch.Tensor, self.value_of, given)
        is_lowered = name in LOWERINGS or name in REARRANGEMENTS
        # An op that lockstep lacks can still be folded, if it has only constants.
        must_fold = not is_lowered and is_constant and (
            not reads or op._schema.is_mutable or op not in decomposition_table)
        values = [] if is_lowered or must_fold else self._decomposed(op, name, args, given)

        results, shadows = self._run(op, name, args, kwargs)
        tensors = [(position, x) for position, x in enumerate(tree_leaves(results))
                   if isinstance(x, torch.Tensor)]
        for position, x in tensors:
            self._adopt(x, tree_leaves(shadows)[position], name in UNSET)
        # A kernel has the rounding errors of a table that it computes, so only exact ones fold.
        if is_constant and all(self._storage_of(x).flat is None for _, x in tensors) and (
                must_fold or not reads or all(self._is_exact(x) for _, x in tensors)):
            for _, x in tensors:
                self._storage_of(x).forget_views()
            return results

        if must_fold:
            values = [self.graph.constant(self._shadow_of(x).numpy(), dtype_name(x.dtype))
                      for _, x in tensors]
        elif name in REARRANGEMENTS:
            numbers = torch.from_numpy(formulas.numbered(operands[0])).double()
            values = [formulas.rearranged(operands[0],
                                          op(numbers, *args[1:], **given).long().numpy())]
        elif is_lowered:
            values = tree_leaves(LOWERINGS[name](tensors[0][1] if tensors else None, *operands,
                                                 **keywords))
        for position, x in tensors:
            if position < len(values) and values[position] is not None and (
                    x.numel() or position == 0):
                self._assign(x, values[position], name, args, operands)
        return results

    def _run(self, op: Any, name: str, args: Arguments, kwargs: Keywords) -> tuple[Any, Any]:
        """The real results, and their shadows."""
        wide_args, wide_kwargs = tree_map(self._in_float64, (args, kwargs))
        is_product = name in PRODUCTS and not op._schema.is_mutable and (
            len({(x.dtype, x.device) for x in _tensors_in(args)}) == 1)
        results = None if is_product or name == "nonzero" else op(*args, **kwargs)
        shadows = op(*wide_args, **wide_kwargs)
        if results is None and isinstance(shadows, torch.Tensor):
            results = shadows.to(args[0].device, args[0].dtype if is_product else None, copy=True)
        return results, shadows

    def _adopt(self, x: torch.Tensor, shadow: torch.Tensor, is_unset: bool) -> None:
        if is_unset:
            x.zero_()
        elif x.untyped_storage() not in self.storages and shadow.shape == x.shape:
            size = _elements_of(x).numel()
            # A factory without a dtype makes float32, whatever is around it.
            shadow = shadow.double() if shadow.is_floating_point() else shadow
            if _layout_of(shadow) != _layout_of(x) or _elements_of(shadow).numel() != size:
                shadow = shadow.new_zeros(size).as_strided(*_layout_of(x)).copy_(shadow)
            self.storages[x.untyped_storage()] = _Shadowed(self.graph, x.dtype,
                                                           _elements_of(shadow))
        # Shapes may follow from integers, and must be those of the true values.
        if not x.is_floating_point():
            x.copy_(self._shadow_of(x))

    def _is_exact(self, x: torch.Tensor) -> bool:
        shadow = self._shadow_of(x)
        return not x.is_floating_point() or bool((shadow.to(x.dtype).float() == shadow).all())

    def _assign(self, x: torch.Tensor, value: Value, name: str, args: Arguments,
                operands: Arguments) -> None:
        dtype, was_float = dtype_name(x.dtype), value.kind == "f"
        value = value.to(kind_of(dtype)).broadcast_to(x.shape)
        if name in WRAPPING and not was_float:
            value = formulas.wrapped(value, dtype)
        if self.within:
            # Rounding a factor cannot cancel, so a kernel may store one within an op.
            for factor in [*operands, value] if name in ("mul", "div") else []:
                if isinstance(factor, Value) and factor.op:
                    factor.stored()
        elif name in ("_to_copy", "copy") and x.is_floating_point():
            source = args[name == "copy"]
            was = dtype_name(source.dtype) if isinstance(source, torch.Tensor) else dtype
            if significant_bits(dtype) < significant_bits(was):
                value = value.rounded_to(dtype)
        else:
            value.stored(dtype)
        self._storage_of(x).write(_layout_of(x), value)


def trace_call(graph: Graph, call: Callable[[list[Any]], Sequence[Any]], operands: Sequence[Any],
               may_change: int) -> tuple[list[Result], list[int]]:
    """As `results_among`."""
    tracer = TorchTracer(graph)
    tensors = [tracer.bind(x, graph.operand(x.shape, dtype_name(x.dtype))) for x in operands]
    with tracer.running():
        results = call(tensors)
    with torch.no_grad():
        return results_among([tracer.facts_of(torch.as_tensor(x)) for x in (*tensors, *results)],
                             len(tensors), may_change)
