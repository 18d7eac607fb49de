"""A failure as a test to paste, and as a file to try first next time."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import Array
from .kernel import Kernel, name_of

MOST_LISTED = 400


class Memory:
    """The latest failure of one `fuzz_op` in one test."""

    def __init__(self, folder: str | os.PathLike[str], op: str, *what: str) -> None:
        digest = hashlib.sha256(json.dumps(what).encode()).hexdigest()
        self.file = Path(folder, f"{op}-{digest[:16]}.json")

    def recall(self) -> Any:
        try:
            return json.loads(self.file.read_bytes())
        except (OSError, ValueError):
            return None

    def keep(self, case: str) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_text(case, "utf-8")

    def forget(self) -> None:
        self.file.unlink(missing_ok=True)


def literal(value: Any) -> str:
    """Source code for plain data, with NumPy's names for NaN and infinity."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not np.isfinite(value):
        return str(value).replace("nan", "np.nan").replace("inf", "np.inf")
    return repr(value)


def _array_code(array: Array, dtype: str) -> str:
    flat = array.ravel()
    if flat.size == 0 or flat.tobytes() == flat[:1].tobytes() * flat.size:
        return f"np.full({array.shape}, {literal(flat[0].item() if flat.size else 0)}, {dtype})"
    if np.array_equal(flat, np.arange(1, flat.size + 1)):
        return f"np.arange(1, {flat.size + 1}).astype({dtype}).reshape({array.shape})"
    if flat.size <= MOST_LISTED:
        # The shortest decimals that give the same float32.
        short = array.astype(str).astype(float) if array.dtype.kind == "f" else array
        return f"np.array({literal(short.tolist())}, {dtype})"
    return ""


def as_test(op: str, kernel: Kernel, operands: Sequence[Array | None],
            attributes: Mapping[str, Any], promises: Mapping[str, Any], folder: Path) -> str:
    """An operand that is too long to list is saved in `folder`."""
    lines, names = [f"def test_{op}():"], []
    for position, array in enumerate(operands):
        names.append("None" if array is None else f"x{position}")
        if array is None:
            continue
        dtype = repr(kernel.float_type if array.dtype.kind == "f" else array.dtype.name)
        code = _array_code(array, dtype)
        if not code:
            file = folder / f"{hashlib.sha256(array.tobytes()).hexdigest()[:16]}.npy"
            folder.mkdir(parents=True, exist_ok=True)
            np.save(file, array)
            code = f"np.load({str(file)!r}).astype({dtype})"
        lines.append(f"    {names[-1]} = {code}")
    given = [f"{key}={literal(value)}" for key, value in attributes.items()]
    stated = [f"{key}={literal(value)}" for key, value in promises.items()]
    passed = [name if name == "None" else kernel.code_for_operand(name) for name in names]
    judged = [repr(op), *names, "got=got", *stated, *given]
    lines.append(f"    got = {name_of(kernel.function, 'function')}({', '.join(passed + given)})")
    lines.append(f"    lockstep.assert_op({', '.join(judged)})")
    return "\n".join(lines)
