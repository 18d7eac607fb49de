"""Remakes cases/lowerings/ from table.py, without lockstep. It needs onnx and onnxruntime."""

from __future__ import annotations

import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from definitions import DEFINITIONS
from nodes import Array, Json, Node, listed
from onnx import version_converter
from onnx.reference import ReferenceEvaluator
from runtime_table import runtime
from table import FILES

RTOL, ATOL = 1e-5, 2e-6


def by_runtime(node: Node) -> list[Array] | None:
    """None if it refuses the node."""
    model = node.model().SerializeToString()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    try:
        return list(ort.InferenceSession(model, options).run(None, node.feeds))
    except Exception:  # Its errors have no base of their own.
        return None


def by_reference(node: Node) -> list[Array]:
    return list(ReferenceEvaluator(node.model()).run(None, node.feeds))


def by_converted_reference(node: Node) -> list[Array]:
    """The reference often has only the newest form of an op."""
    model = version_converter.convert_version(node.model(), 21)
    return list(ReferenceEvaluator(model).run(None, node.feeds))


def by_definition(node: Node) -> list[Array]:
    tensors = node.tensors
    operands = [tensors[name].values() if name else None for name in node.inputs]
    answers = DEFINITIONS[node.op](node, *operands)[: node.results]
    return [y.astype("float32") if y.dtype.kind == "f" else y for y in answers]


CONVERTED = "onnx.reference in opset 21"
SOURCES: dict[str, Callable[[Node], list[Array]]] = {
    "onnx.reference": by_reference,
    CONVERTED: by_converted_reference,
    "ONNX's text": by_definition,
}


def offers(node: Node) -> Iterator[tuple[str, list[Array]]]:
    for name, source in SOURCES.items():
        try:
            answers = [np.asarray(each) for each in source(node)]
        except Exception:  # It lacks this form of the op, and says so in any way.
            continue
        yield name, answers


def agree(answers: list[Array], others: list[Array]) -> bool:
    """Within half of the tolerance, which leaves the other half to the engine under test."""
    return len(answers) == len(others) and all(
        a.shape == b.shape
        and (
            np.allclose(b, a, RTOL / 2, ATOL / 2, equal_nan=True)
            if b.dtype.kind == "f"
            else np.array_equal(a, b)
        )
        for a, b in zip(answers, others, strict=True)
    )


def answered(node: Node) -> tuple[str, list[Array]]:
    """Who gives the answers, and those. Raises if they are in doubt."""
    confirmation = by_runtime(node)
    if node.is_of_runtime:
        if confirmation is None:
            raise ValueError("ONNX Runtime refuses it")
        return "ONNX Runtime, whose own op it is", confirmation
    if confirmation is None:
        offered = dict(offers(node))
        offered.pop(CONVERTED, None)
        if not offered:
            raise ValueError("nothing runs it")
        first, *others = offered.values()
        if not all(agree(first, other) for other in others):
            raise ValueError("the reference differs from ONNX's text")
        return " and ".join(offered) + ("" if others else " alone"), first
    for name, answers in offers(node):
        if agree(answers, confirmation):
            return f"{name} and ONNX Runtime", answers
    raise ValueError("nothing confirms ONNX Runtime's answer")


def expected(answer: Array) -> Json:
    is_float = answer.dtype.kind not in "biu"
    return {**listed(answer), **({"rtol": RTOL, "atol": ATOL} if is_float else {})}


def with_oldest_forms(nodes: Iterator[Node]) -> Iterator[Node]:
    """Repeats the first node of each op in the oldest opset in which it is valid."""
    seen = set()
    for node in nodes:
        yield node
        if node.op in seen or node.is_of_runtime:
            continue
        seen.add(node.op)
        for opset in range(7, onnx.defs.get_schema(node.op, node.opset).since_version):
            older = replace(node, opset=opset)
            if older.is_deprecated:
                continue
            try:
                older.model()
            except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
                continue
            yield older
            break


def main() -> int:
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    folder = Path(__file__).resolve().parents[2] / "cases/lowerings"
    notes: Counter[str] = Counter()
    numbers: Counter[str] = Counter()
    for file, nodes in {**FILES, "runtime": runtime}.items():
        lines = []
        for node in with_oldest_forms(nodes()):
            numbers[node.op] += 1
            name = f"{node.op}-{numbers[node.op]}"
            try:
                note, answers = answered(node)
            except Exception as error:
                form = json.dumps(node.case()["onnx"])
                print(f"{name} is left out: {error}\n  {form}", file=sys.stderr)
                notes["left out"] += 1
                continue
            notes[note] += 1
            expect = dict(zip(node.outputs, map(expected, answers), strict=True))
            case = {"lockstep": 1, "name": name, "note": note, **node.case(), "expect": expect}
            lines.append(json.dumps(case, separators=(",", ":")) + "\n")
        (folder / f"{file}.jsonl").write_text("".join(lines))
    for note, count in notes.most_common():
        print(f"{count:5} {note}")
    return 1 if notes["left out"] else 0


if __name__ == "__main__":
    sys.exit(main())
