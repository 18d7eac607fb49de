"""The parameters of a `torch.nn.Module`, as further operands of the reference and the kernel."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, element_type, from_host, is_torch, to_host, to_numpy
from .guards import Misconduct, Watch
from .layouts import like

DRAWN_BUFFERS = ("running_mean", "running_var")


def module_of(function: object) -> Any:
    """The module that it is, or is a method of; or None."""
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    return owner if torch and isinstance(owner, torch.nn.Module) else None


def _state_of(module: Any) -> dict[str, Any]:
    if module is None:
        return {}
    buffers = [(name, x) for name, x in module.named_buffers() if name.endswith(DRAWN_BUFFERS)]
    return {name.replace("_orig_mod.", ""): x for name, x in (*module.named_parameters(), *buffers)
            if x.is_floating_point()}


def _other_tensors(module: Any) -> set[str]:
    """The last names of its float buffers and plain attributes."""
    return {name for part in (() if module is None else module.modules())
            for name, x in (*vars(part).items(), *part.named_buffers(recurse=False))
            if is_torch(x) and x.is_floating_point() and name not in DRAWN_BUFFERS}


def _pairs(own: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """The kernel's tensor for each name: the same one, one of that name, or one that is equal.

    Those that are paired leave `theirs`.
    """
    rules: list[Callable[[str, str], bool]] = [
        lambda name, other: own[name] is theirs[other],
        lambda name, other: name == other,
        lambda name, other: bool((own[name].cpu() == theirs[other].cpu()).all())]
    paired: dict[str, Any] = {}
    for rule in rules:
        for name in own:
            other = next((other for other in theirs if name not in paired
                          and own[name].shape == theirs[other].shape and rule(name, other)), None)
            if other is not None:
                paired[name] = theirs.pop(other)
    return {name: paired[name] for name in own if name in paired}


class Parameters:
    """Those of the reference, each with the kernel's tensor for it.

    One that the kernel lacks is `unpaired`, and stays a constant, if the kernel has other tensors
    that may hold it. Otherwise the kernel is taken to read the reference's own.
    """

    def __init__(self, reference: object, kernel: object, are_drawn: bool) -> None:
        modules = [module_of(reference), module_of(kernel)]
        own, theirs = (_state_of(module) if are_drawn else {} for module in modules)
        of_kernel = _pairs(own, theirs)
        self.may_have_copies = bool(theirs
                                    or _other_tensors(modules[1]) - _other_tensors(modules[0]))
        self.unpaired = {name: x for name, x in own.items()
                         if name not in of_kernel and self.may_have_copies}
        of_kernel = {name: of_kernel.get(name, x) for name, x in own.items()
                     if name not in self.unpaired}
        self.names = list(of_kernel)
        self.of_reference = [own[name] for name in self.names]
        self.of_kernel = list(of_kernel.values())
        # A module in training mode changes its buffers at each call.
        buffers = [x for module in modules if module is not None for x in module.buffers()]
        self._buffers = [(x, x.detach().clone()) for x in buffers]
        self._saved = [(x, x.detach().clone())
                       for x in {id(x): x for x in (*self.of_reference, *self.of_kernel)}.values()]

    def load(self, values: Sequence[Array], into_kernel: bool) -> None:
        for x, saved in self._buffers:
            x.data.copy_(saved)
        for tensors in (self.of_reference, self.of_kernel)[:1 + into_kernel]:
            for x, each in zip(tensors, values, strict=True):
                x.data.copy_(sys.modules["torch"].from_numpy(each))

    def restore(self) -> None:
        for x, saved in (*self._buffers, *self._saved):
            x.data.copy_(saved)


def _incoming_gradient(position: int, shape: tuple[int, ...], dtype: str) -> Array:
    """Full mantissas and a few outliers show a backward pass that rounds or clips its input."""
    random = np.random.default_rng(position)
    scales = np.where(random.random(shape) < 1 / 128, 8, 1)
    values = np.array(random.standard_normal(shape) * scales, "float32")
    # A cast by PyTorch would become part of the trace.
    return from_host(_native.held_as(element_type(dtype), to_host(values))).copy()


def with_gradients(results: Sequence[Any], wanted: Sequence[Any], dtypes: Sequence[str] = (),
                   layout: str = "") -> list[Any]:
    """The results, and the gradient for each of `wanted` of a fixed random sum of them.

    For a kernel, the incoming gradients are rounded to `dtypes`, as the reference's were. They get
    that `layout`, and are watched as operands are.
    """
    torch = sys.modules["torch"]
    outputs = [(position, y) for position, y in enumerate(results) if y.requires_grad]
    if not outputs:
        raise RuntimeError("no result needs a gradient, so it has no backward pass")
    weights = []
    for position, y in outputs:
        dtype = dtypes[position] if position < len(dtypes) else dtype_name(y.dtype)
        values = _incoming_gradient(position, tuple(y.shape), dtype)
        weights.append(torch.from_numpy(values).to(y.device, y.dtype))
    watch = None
    if layout:
        weights = [like(x, to_numpy(x)[0], layout, True) for x in weights]
        watch = Watch(weights, weights)
    gradients = torch.autograd.grad([y for _, y in outputs], wanted, weights, allow_unused=True)
    if watch and watch.fault(()):
        raise Misconduct("its backward pass wrote to the gradient that it was given, or beside it")
    return [*results, *(torch.zeros_like(x) if gradient is None else gradient
                        for x, gradient in zip(wanted, gradients, strict=True))]
