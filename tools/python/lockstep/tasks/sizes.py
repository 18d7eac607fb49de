"""A task's source with smaller sizes, so that it fits the machine."""

import ast
import contextlib
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from ..arrays import is_torch
from ..trees import leaves_of

INPUT_FUNCTIONS = ("get_inputs", "get_init_inputs")
# A product costs the checker about as much for so many terms as any op does for one element.
TERMS_PER_ELEMENT = 128


class Size(NamedTuple):
    """An integer in the source. Equal ones change together, but for those that name a batch."""

    value: int
    is_batch: bool

    def halved(self, now: int) -> int | None:
        """The remainder by a tile stays, since kernels go wrong in the last, partial tile."""
        if now < (4 if self.is_batch else 16):
            return None
        tile = 1 if self.is_batch else min(64, 1 << (now.bit_length() - 3))
        return now // tile // 2 * tile + now % tile


def _integer_in(node: ast.AST) -> int | None:
    """The value of a literal, or of arithmetic on literals, such as `2**20`."""
    parts = (ast.Constant, ast.BinOp, ast.operator)
    if not isinstance(node, ast.expr) or not all(isinstance(x, parts) for x in ast.walk(node)):
        return None
    value = eval(compile(ast.Expression(node), "", "eval"))
    return value if type(value) is int else None


class _Resizer(ast.NodeTransformer):
    def __init__(self, sizes: Mapping[Size, int]) -> None:
        self.sizes = sizes
        self.name = ""
        self.met: dict[tuple[str, Size], None] = {}

    def visit(self, node: ast.AST) -> Any:
        if (value := _integer_in(node)) is None:
            return self.generic_visit(node)
        size = Size(value, "batch" in self.name.lower())
        self.met[self.name, size] = None
        return ast.copy_location(ast.Constant(self.sizes.get(size, value)), node)


class Source:
    def __init__(self, file: Path) -> None:
        self.file, self.text = file, file.read_bytes()
        self.named_sizes = self._resized({}, None)[1]

    def _resized(self, sizes: Mapping[Size, int],
                 names: set[str] | None) -> tuple[ast.Module, list[tuple[str, Size]]]:
        tree, resizer = ast.parse(self.text, str(self.file)), _Resizer(sizes)
        for statement in tree.body:
            if isinstance(statement, ast.Assign):
                resizer.name = " = ".join(map(ast.unparse, statement.targets))
            elif isinstance(statement, ast.AnnAssign):
                resizer.name = ast.unparse(statement.target)
            elif isinstance(statement, ast.FunctionDef) and statement.name in INPUT_FUNCTIONS:
                resizer.name = statement.name
            else:
                continue
            if names is None or resizer.name in names:
                resizer.visit(statement)
        return tree, list(resizer.met)

    def load(self, sizes: Mapping[Size, int], like: "Source | None" = None) -> Any:
        """As a module. An answer changes only the sizes that it names `like` its task."""
        names = {name for name, _ in like.named_sizes} if like else None
        module = types.ModuleType("answer" if like else "task")
        module.__file__ = str(self.file)
        # Dataclasses and Triton look a definition up through its module.
        sys.modules[module.__name__] = module
        exec(compile(self._resized(sizes, names)[0], module.__file__, "exec"), vars(module))
        return module

    def changes(self, sizes: Mapping[Size, int]) -> Iterator[str]:
        for name, size in self.named_sizes:
            if size in sizes:
                yield f"{name.strip('()')}: {size.value} to {sizes[size]}"


class _Counter(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.elements = 0

    def __torch_dispatch__(self, op: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        results = op(*args, **kwargs or {})
        count = sum(x.numel() for x in leaves_of(results) if is_torch(x))
        name = op.overloadpacket.__name__
        terms = (args[-1].shape[-2] if name in ("mm", "bmm", "addmm", "baddbmm") else
                 args[1][0].numel() if name == "convolution" else 0)
        if not (op.is_view or op._schema.is_mutable):
            self.elements += count + count * terms // TERMS_PER_ELEMENT
        return results


def _elements_of(task: Source, sizes: Mapping[Size, int], runs_model: bool) -> int:
    """In all its tensors, of which none is allocated. Raises whatever the task does."""
    with FakeTensorMode(allow_non_fake_inputs=True), _Counter() as counter, torch.no_grad():
        module = task.load(sizes)
        model, inputs = module.Model(*module.get_init_inputs()), module.get_inputs()
        if runs_model:
            model(*inputs)
    return int(counter.elements)


def fitting_sizes(task: Source, most_elements: int) -> dict[Size, int]:
    """Halves the batch, and then the largest size, for as long as the task is too large."""
    sizes: dict[Size, int] = {}
    runs_model = True
    try:
        elements = _elements_of(task, sizes, runs_model)
    except Exception:
        # A model that reads its values cannot run without them.
        runs_model = False
        elements = _elements_of(task, sizes, runs_model)

    def trials() -> Iterator[dict[Size, int]]:
        now = {size: sizes.get(size, size.value) for _, size in task.named_sizes}
        order = sorted(now, key=lambda size: (size.is_batch, now[size]), reverse=True)
        halves = {size: half for size in order if (half := size.halved(now[size]))}
        yield from ({**sizes, size: half} for size, half in halves.items())
        # Sizes that depend on each other may still halve together.
        yield {**sizes, **halves}

    while elements > most_elements:
        for trial in trials():
            with contextlib.suppress(Exception):
                if (fewer := _elements_of(task, trial, runs_model)) < 0.99 * elements:
                    sizes, elements = trial, fewer
                    break
        else:
            break
    if elements > 16 * most_elements:
        raise MemoryError(f"its tensors have {elements} elements at its smallest sizes")
    return sizes
