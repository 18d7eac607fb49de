"""Arguments and results that nest in tuples, lists and dicts."""

from collections.abc import Callable
from typing import Any


def leaves_of(tree: Any) -> list[Any]:
    """Those of a plain dict come in the order of their keys, however it was filled."""
    if isinstance(tree, dict):
        tree = [tree[key] for key in (sorted(tree, key=str) if type(tree) is dict else tree)]
    if isinstance(tree, list | tuple):
        return [leaf for branch in tree for leaf in leaves_of(branch)]
    return [tree]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same tree, with what `function` gives for each leaf, in the order of `leaves_of`."""
    if isinstance(tree, dict):
        keys = sorted(tree, key=str) if type(tree) is dict else tree
        values = {key: mapped(function, tree[key]) for key in keys}
        return {key: values[key] for key in tree}
    if isinstance(tree, list | tuple):
        branches = [mapped(function, branch) for branch in tree]
        return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)
    return function(tree)
