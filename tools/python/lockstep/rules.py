"""The shapes and values that a fused kernel may be called with, from one example of a call."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, element_type
from .tracing.graph import IntegerUse

Json = dict[str, Any]
TERM = re.compile(r"(?P<size>\d+)|"
                  r"(?:(?P<times>[1-9]\d*)\*)?(?P<name>[A-Za-z_]\w*)(?:/(?P<divisor>[1-9]\d*))?")
RULE_KEYS = ("min", "max", "multiple_of")


def fixed(shape: Sequence[int]) -> list[Json]:
    return [{"times": size} for size in shape]


def inferred_axes(shapes: Sequence[Sequence[int]], constant: Collection[int]) -> list[list[Json]]:
    """Axes of one size are taken for one axis. Those of size 1, and the constant ones, stay."""
    return [[{"times": size} if size <= 1 or size in constant else {"name": f"of size {size}"}
             for size in shape] for shape in shapes]


def parsed_axes(axes: str, shapes: Sequence[Sequence[int]]) -> list[list[Json]]:
    groups = [group.split() for group in axes.split(",")]
    if len(groups) != len(shapes):
        raise _native.InvalidArgument(
            f"axes has {len(groups)} operands between commas, but like has {len(shapes)} tensors")
    parsed: list[list[Json]] = []
    sizes: dict[str, float] = {}
    for position, (words, shape) in enumerate(zip(groups, shapes, strict=True)):
        def refuse(cause: str, position: int = position, words: list[str] = words,
                   shape: Sequence[int] = shape) -> _native.InvalidArgument:
            return _native.InvalidArgument(f"axes has {' '.join(words)!r} for operand {position}, "
                                           f"whose shape is {list(shape)}: {cause}")

        if len(words) != len(shape):
            raise refuse("the ranks differ")
        parsed.append([])
        for word, size in zip(words, shape, strict=True):
            if not (found := TERM.fullmatch(word)):
                raise refuse(f"{word!r} is not a number, a name, or such as 2*n or n/2")
            name = found["name"] or ""
            times, divisor = int(found["size"] or found["times"] or 1), int(found["divisor"] or 1)
            own = size * divisor / times if name else 1
            if own != sizes.setdefault(name, own) or own % 1 or (not name and size != times):
                raise refuse(f"{word} cannot be {size} here")
            if name and size == 0:
                raise refuse("an empty example tells nothing of the values")
            parsed[-1].append({"name": name, "times": times, "divisor": divisor})
    return parsed


def named_axes(terms: Sequence[Sequence[Json]], sizes: Mapping[str, Any]) -> Json:
    """`sizes` has rules by an axis's name, and beside those any for every axis."""
    named = [term for axes in terms for term in axes if term.get("name")]
    names = {term["name"] for term in named}
    for_all = {key: rule for key, rule in sizes.items() if key in RULE_KEYS and key not in names}
    if unknown := sorted(sizes.keys() - names - for_all.keys()):
        raise _native.InvalidArgument(
            f"sizes has a rule for {unknown[0]!r}, which axes does not name")
    axes = {}
    for name in names:
        own = sizes.get(name, {})
        rule = {"min": 1, **for_all, **({"min": own, "max": own} if isinstance(own, int) else own)}
        other = rule.pop("multiple_of") if isinstance(rule.get("multiple_of"), str) else ""
        if other and other not in names - {name}:
            raise _native.InvalidArgument(f"sizes makes {name} a multiple of {other!r}, which is "
                                          "no other axis")
        rule["min"] = max(rule["min"], 1)
        rule["multiple_of"] = math.lcm(rule.get("multiple_of", 1), *(
            term.get("divisor", 1) for term in named if term["name"] == name))
        if not 0 < rule["multiple_of"] <= rule.get("max", math.inf) >= rule["min"]:
            raise _native.InvalidArgument(f"sizes leaves no size for {name}")
        axes[name] = {"rule": rule, "multiple_of": other}
    return axes


def is_mask(values: Array) -> bool:
    """Whether a float tensor holds only 0 and one of 1, minus infinity and a stand-in for that."""
    if values.size < 2 or (low := values.min()) == (high := values.max()):
        return False
    is_pair = (low, high) == (0, 1) or (high == 0 and low <= -1e4)
    return bool(is_pair and ((values == low) | (values == high)).all())


def _integer_rule(values: Array, use: IntegerUse, terms_by_size: Mapping[int, list[Json]]) -> Json:
    specials = sorted(use.specials)
    plain = values[~np.isin(values, specials)]
    low, high = (int(plain.min()), int(plain.max())) if plain.size else (0, 0)

    def terms(sizes: Collection[int]) -> list[Json]:
        return [term for size in sizes if size >= high
                for term in terms_by_size.get(size, [{"times": size}])]

    rule = {"low": low, "high": high, "specials": specials, "below": terms(use.below),
            "up_to": terms(use.up_to)}
    if values.ndim and values.shape[-1] > 1 and low < high:
        if (np.diff(values) >= 0).all() and not (use.is_scattered_by or specials):
            # Offsets into a packed axis end at its size.
            ends = {"high": 2**31 - 1, "up_to": terms([high])} if high in terms_by_size else {}
            return {**rule, "order": "sorted", **(ends if low == 0 and not use.below else {})}
        if use.is_scattered_by and (np.diff(np.sort(values)) > 0).all():
            return {**rule, "order": "distinct", "specials": []}
    return rule


def operand_rules(examples: Sequence[Array], dtypes: Sequence[str], terms: Sequence[list[Json]],
                  uses: Mapping[int, IntegerUse], first_parameter: int,
                  ranges: Mapping[int, Sequence[float]], keep: Collection[int]) -> list[Json]:
    terms_by_size: dict[int, list[Json]] = {}
    for values, axes in zip(examples, terms, strict=True):
        for size, term in zip(values.shape, axes, strict=True):
            terms_by_size.setdefault(size, []).append(term)
    rules = []
    for position, (values, dtype, axes) in enumerate(zip(examples, dtypes, terms, strict=True)):
        rule: Json = {"type": element_type(dtype), "axes": axes}
        if values.dtype.kind == "i":
            rule |= _integer_rule(values, uses.get(position, IntegerUse()), terms_by_size)
        elif values.dtype == bool or is_mask(values):
            rule["role"] = "choices"
        elif position >= first_parameter or values.size == 1:
            rule["role"] = "parameter"
        if position in ranges:
            low, high = ranges[position]
            if not low <= high:
                raise _native.InvalidArgument(f"the range of operand {position} is empty")
            rule |= {"low": low, "high": high, "specials": []}
        if position in keep:
            rule = {"type": rule["type"], "axes": axes, "role": "kept"}
        rules.append(rule)
    return rules
