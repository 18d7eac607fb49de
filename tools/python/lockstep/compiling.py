"""A backend for `torch.compile` that checks another one."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from .arrays import is_torch
from .checks import Pass, assert_op
from .guards import state_of


def _copies(arguments: Sequence[Any]) -> list[Any]:
    return [x.detach().clone() if is_torch(x) else x for x in arguments]


def _check(source: Callable[..., Any], before: Sequence[Any], after: Sequence[Any], results: Any,
           keywords: dict[str, Any]) -> Pass:
    """An argument that either side has changed counts as a result."""
    own = _copies(before)
    source(*own)
    changed = [i for i, x in enumerate(before)
               if is_torch(x) and not state_of(x) == state_of(own[i]) == state_of(after[i])]

    def graph(*arguments: Any) -> Any:
        return source(*arguments), [arguments[i].clone() for i in changed]

    return assert_op(graph, *before, got=(results, [after[i] for i in changed]), **keywords)


class CheckingBackend:
    """`passes` has an entry for each graph and each shape that has been checked."""

    def __init__(self, backend: str | Callable[..., Any], keywords: dict[str, Any]) -> None:
        self.backend, self.keywords = backend, keywords
        self.passes: list[Pass] = []
        self.__name__ = "lockstep"

    def __call__(self, graph: Any, examples: Sequence[Any], **options: Any) -> Callable[..., Any]:
        from torch._dynamo import lookup_backend
        from torch.fx import GraphModule

        # A backend may rewrite the graph that it is given.
        source = GraphModule(graph, copy.deepcopy(graph.graph))
        compiled = lookup_backend(self.backend)(graph, examples, **options)
        checked: set[str] = set()

        def run(*arguments: Any) -> Any:
            shapes = str([x.shape if is_torch(x) else type(x) for x in arguments])
            if shapes in checked:
                return compiled(*arguments)
            before = _copies(arguments)
            results = compiled(*arguments)
            self.passes.append(_check(source.forward, before, arguments, results, self.keywords))
            checked.add(shapes)
            return results

        return run


def checking_backend(backend: str | Callable[..., Any] = "inductor",
                     **keywords: Any) -> CheckingBackend:
    """Holds each graph that `backend` compiles to its source graph, once for each shape.

        model = torch.compile(model, backend=lockstep.checking_backend("inductor"))

    A call of the model then raises what `assert_op` would. The keywords are that function's.
    """
    return CheckingBackend(backend, keywords)
