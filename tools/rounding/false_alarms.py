"""Counts the right results that fail the test of simulated rounding.

Usage: python false_alarms.py [--cases N] [--seed S] [ENGINE...]
It needs NumPy, ml_dtypes, PyTorch and ONNX Runtime, and runs build/lockstep or $LOCKSTEP.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent
LOCKSTEP = os.environ.get("LOCKSTEP") or str(HERE.parents[1] / "build/lockstep")
TYPES = ("float32", "float16", "bfloat16")


def adapter(*words: object) -> list[str]:
    return ["--engines", "exec:" + shlex.join([sys.executable, *map(str, words)])]


ENGINES = {
    "cpu": ["--engines", "cpu"],
    "gl": ["--engines", "gl"],
    "gl:float16": ["--engines", "gl", "--set", "storage=f16"],
    **{f"{library}:{dtype}": adapter(HERE / "library_adapter.py", library, dtype)
       for library in ("numpy", "torch") for dtype in TYPES},
    "onnxruntime": adapter(HERE.parent / "adapters/onnxruntime/adapter.py"),
}

#: Each step is a result, an op and its operands. Only the last result of each is kept.
KERNELS = {
    "attention": ["s matmul x w", "p softmax s", "y matmul p v"],
    "mlp": ["a matmul x w", "b add a c", "h relu b", "y matmul h v"],
    "dense": ["a matmul x w", "b add a c", "y relu b"],
    "gate": ["a matmul x w", "t tanh a", "y mul a t"],
    "rms_norm": ["q mul x x", "m mean q", "e add m one", "r rsqrt e", "y mul x r"],
    "residual_norm": ["a add x z", "y layer_norm a"],
    "centred": ["m mean x", "y sub x m"],
    "dot": ["q mul x z", "y sum q"],
    "scan": ["q mul x z", "y cumsum q"],
}
ATTRIBUTES: Json = {"cumsum": {"axis": -1},
                    **dict.fromkeys(["sum", "mean"], {"axes": [-1], "keep_dims": True})}


def values(draw: random.Random, elements: int, scale: float) -> Json:
    """Plain data, and the kinds whose errors are not independent."""
    seed, level = draw.randrange(10**6), draw.uniform(0.3, 1) * scale
    return draw.choice([
        *[{"random": {"seed": seed, "low": -level, "high": level}}] * 3,
        {"random": {"seed": seed, "low": level / 2, "high": level}},
        {"random": {"seed": seed, "low": level * 0.99, "high": level}},
        {"random": {"seed": seed, "low": -2, "high": 2, "whole": True}},
        {"fill": draw.choice([level, -level])},
        {"ramp": {"start": level, "step": -2 * level / elements}},
    ])


def case(draw: random.Random, number: int) -> Json:
    name, lines = draw.choice(list(KERNELS.items()))
    rows, columns = draw.choice([1, 3, 8]), draw.choice([4, 16, 33])
    depth = round(2 ** draw.uniform(4, 10))
    shapes = {"x": [rows, depth], "z": [rows, depth], "w": [depth, columns], "c": [columns],
              "v": [columns, 8], "one": [1]}
    steps = [{"out": out, "op": op, "in": operands, "attrs": ATTRIBUTES.get(op, {})}
             for out, op, *operands in map(str.split, lines)]
    inputs: Json = {}
    for key in sorted({each for line in lines for each in line.split()[2:]} & shapes.keys()):
        scale = depth**-0.5 * draw.choice([1, 10]) if key == "w" else draw.choice([0.1, 1, 1, 3])
        elements = shapes[key][0] * (shapes[key][1:] or [1])[0]
        source: Json = {"fill": 0.001} if key == "one" else values(draw, elements, scale)
        inputs[key] = {"shape": shapes[key], **source}
    return {"lockstep": 1, "name": f"{name} {number}", "inputs": inputs, "steps": steps,
            "outputs": ["y"]}


def report_of(engine: str, cases: int, seed: int, folder: Path) -> Json:
    if engine == "onnxruntime":
        ops = "MatMul,Gemm,Conv,Softmax,LayerNormalization,Attention,ReduceSum,ReduceMean,Gelu"
        command = ["fuzz", "--ops", ops, "--cases", str(4 * cases), "--seed", str(seed),
                   "--out", str(folder / "findings")]
    else:
        draw = random.Random(f"{engine} {seed}")
        lines = (json.dumps(case(draw, number)) + "\n" for number in range(cases))
        (folder / "cases.jsonl").write_text("".join(lines))
        command = ["check", str(folder / "cases.jsonl")]
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    done = subprocess.run([LOCKSTEP, *command, *ENGINES[engine], "--json", report],
                          capture_output=True, text=True)
    if done.returncode not in (0, 1, 4):
        sys.exit(done.stderr)
    return dict(json.loads(report.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("engines", nargs="*", default=list(ENGINES))
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    given = parser.parse_args()
    print(f"seed {given.seed}\n{'engine':16}{'checks':>8}{'alarms':>8}{'in doubt':>10}")
    checks = alarms = 0
    for engine in given.engines:
        with tempfile.TemporaryDirectory() as folder:
            report = report_of(engine, given.cases, given.seed, Path(folder))
        count = sum(each["simulations"] for each in report["tally"]["engines"].values())
        failed = [each for each in report["failures"] if each.get("histogram")]
        doubts = [outcome["name"] for outcome in report["outcomes"] for step in outcome["unproven"]
                  if step["reason"] == "unconfirmed"]
        print(f"{engine:16}{count:8}{len(failed):8}{len(doubts):10}", *doubts[:5], flush=True)
        for failure in failed[:8]:
            print(f"  {failure['name']}: {failure['op']}: {failure['message'][:200]}")
        checks, alarms = checks + count, alarms + len(failed)
    print(f"{alarms} false alarms in {checks} checks")
    sys.exit(alarms > 0)


if __name__ == "__main__":
    main()
