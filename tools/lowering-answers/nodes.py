"""A node with its operands, as an ONNX model and as a case."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Json = dict[str, Any]
Array = Any

#: The last that ONNX Runtime has.
NEWEST_OPSET = 26
#: A case holds the ends of an int64 as those of an int32.
LAST, FIRST = 2**63 - 1, -(2**63)


@dataclass(frozen=True)
class Tensor:
    shape: tuple[int, ...]
    type: str = "float32"
    data: Array = None
    #: The range of random values, where there is no `data`.
    low: float = -2
    high: float = 2
    is_constant: bool = False
    seed: int = 0

    def values(self) -> Array:
        data = self.data
        if data is None:
            data = [self.drawn(i) for i in range(math.prod(self.shape))]
        return np.array(data, self.type).reshape(self.shape)

    def drawn(self, index: int) -> float:
        """As docs/case-files.md defines `random`."""
        bits = (self.seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        share = Fraction((bits ^ bits >> 31) >> 11, 2**53)
        if self.type == "bool":
            return share >= 0.5
        if "int" in self.type:
            return self.low + math.floor(share * int(self.high - self.low + 1))
        return float(share * Fraction(self.high - self.low) + Fraction(self.low))

    def json(self) -> Json:
        if self.data is not None:
            return listed(self.values())
        bounds = {} if self.type == "bool" else {"low": self.low, "high": self.high}
        return {**spec_of(self.values()), "random": {"seed": self.seed, **bounds}}


def spec_of(array: Array) -> Json:
    dtype = {"b": "bool", "i": "int32", "u": "int32"}.get(array.dtype.kind)
    return {"shape": list(array.shape), **({"dtype": dtype} if dtype else {})}


def listed(array: Array) -> Json:
    def number(value: Any) -> float | str:
        if array.dtype.kind in "biu":
            return {LAST: 2**31 - 1, FIRST: -(2**31)}.get(int(value), int(value))
        text = str(np.float32(value))
        special = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(text)
        return special or (int(float(text)) if text.endswith(".0") else float(text))

    return {**spec_of(array), "data": [number(value) for value in array.flat]}


@dataclass(frozen=True)
class Branch:
    """Of an If: an op on the operands that follow the condition."""

    op: str


@dataclass(frozen=True)
class Node:
    op: str
    #: None leaves an optional one out.
    operands: tuple[Tensor | None, ...]
    attributes: Json
    opset: int
    results: int

    @property
    def inputs(self) -> list[str]:
        return ["abcdefghijklmn"[i] if each else "" for i, each in enumerate(self.operands)]

    @property
    def own_inputs(self) -> list[str]:
        """Not those that only a branch reads, nor the idle one without which a case is refused."""
        return self.inputs[: {"If": 1, "Constant": 0}.get(self.op)]

    @property
    def outputs(self) -> list[str]:
        return ["y", "y2", "y3", "y4"][: self.results]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The seeds depend on nothing else in the table, so that a new row changes no other."""
        return {
            name: replace(each, seed=zlib.crc32(f"{self.op}{name}{each.shape}".encode()) % 1000)
            for name, each in zip(self.inputs, self.operands, strict=True)
            if each
        }

    @property
    def is_of_runtime(self) -> bool:
        """Whether it is one of ONNX Runtime's own ops, which ONNX's checker does not know."""
        return self.op.startswith("com.microsoft.") or self.op == "SimplifiedLayerNormalization"

    @property
    def is_deprecated(self) -> bool:
        """The checker refuses such an op, though models have it."""
        defs = onnx.defs
        return bool(
            defs.has(self.op, self.opset) and defs.get_schema(self.op, self.opset).deprecated
        )

    @property
    def feeds(self) -> dict[str, Array]:
        return {name: x.values() for name, x in self.tensors.items() if not x.is_constant}

    def model(self) -> onnx.ModelProto:
        """Raises if ONNX's checker refuses it."""

        def attribute(name: str, value: Any) -> Any:
            if isinstance(value, Branch):
                inner = helper.make_node(value.op, self.inputs[1:], [name])
                return helper.make_graph([inner], name, [], [onnx.ValueInfoProto(name=name)])
            return numpy_helper.from_array(value.values()) if isinstance(value, Tensor) else value

        attributes = {name: attribute(name, value) for name, value in self.attributes.items()}
        domain, _, op = self.op.rpartition(".")
        node = helper.make_node(op, self.own_inputs, self.outputs, domain=domain, **attributes)
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        constants = [
            numpy_helper.from_array(x.values(), name)
            for name, x in self.tensors.items()
            if x.is_constant
        ]
        model = helper.make_model(
            helper.make_graph([node], self.op, ports, [], constants),
            opset_imports=[helper.make_opsetid("", self.opset)],
            ir_version=10,
        )
        if domain:
            model.opset_import.append(helper.make_opsetid(domain, 1))
        # Inference fails in the body of this function where its attribute is left out.
        is_inferable = self.op != "MeanVarianceNormalization" or bool(self.attributes)
        if not (self.is_deprecated or self.is_of_runtime):
            onnx.checker.check_model(model, full_check=is_inferable)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs)
        return onnx.shape_inference.infer_shapes(model)

    def case(self) -> Json:
        tensors = self.tensors
        attributes = dict(self.attributes)
        for name, value in self.attributes.items():
            if isinstance(value, Branch):
                inner = {"op": value.op, "in": self.inputs[1:], "out": [name]}
                attributes[name] = {"nodes": [inner], "outputs": [name]}
            elif isinstance(value, Tensor):
                tensors[name] = value
                attributes[name] = {"tensor": name}
        node: Json = {"op": self.op, "in": self.own_inputs, "out": self.outputs}
        plain = ("float32", "int32", "bool")
        form: Json = {
            "opset": self.opset,
            "nodes": [{**node, "attrs": attributes} if attributes else node],
            "outputs": self.outputs,
            "constants": [name for name, x in tensors.items() if x.is_constant],
            "types": {name: x.type for name, x in tensors.items() if x.type not in plain},
        }
        return {
            "inputs": {name: x.json() for name, x in tensors.items()},
            "onnx": {key: value for key, value in form.items() if value},
        }


def node(
    op: str, *operands: Any, opset: int = NEWEST_OPSET, results: int = 1, **attributes: Any
) -> Node:
    """An operand that is a number or a list is a constant, of int64 or float32."""

    def tensor(operand: Any) -> Tensor | None:
        if operand is None or isinstance(operand, Tensor):
            return operand
        has_floats = np.size(operand) > 0 and np.array(operand).dtype.kind == "f"
        return fixed(given(operand, "float32" if has_floats else "int64"))

    return Node(op, tuple(map(tensor, operands)), attributes, opset, results)


def floats(*shape: int, low: float = -2, high: float = 2) -> Tensor:
    return Tensor(shape, low=low, high=high)


def positive(*shape: int) -> Tensor:
    return Tensor(shape, low=0.25, high=2)


def integers(*shape: int, low: int = -9, high: int = 9, type: str = "int32") -> Tensor:
    return Tensor(shape, type, low=low, high=high)


def octets(type: str, *shape: int) -> Tensor:
    low = -128 if type == "int8" else 0
    return Tensor(shape, type, low=low, high=low + 255)


def bools(*shape: int) -> Tensor:
    return Tensor(shape, "bool")


def given(data: Any, type: str = "float32") -> Tensor:
    return Tensor(np.shape(data), type, data)


def fixed(tensor: Tensor) -> Tensor:
    return replace(tensor, is_constant=True)
