"""A failure as a test to paste, and as a file to try first next time."""

import hashlib
import io
import json
import os
import re
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from .arrays import Array
from .kernel import Kernel, name_of

MOST_LISTED = 400


def _is_kept_case(case: Any) -> bool:
    """Whether it is as the fuzzer wrote it. With a note or an answer, it is a user's work."""
    return (isinstance(case, dict) and {"lockstep", "inputs", "steps"} <= case.keys()
            and case.keys() <= {"lockstep", "name", "config", "inputs", "steps", "outputs"}
            and re.fullmatch(r"seed -?\d+ case \d+", str(case.get("name"))) is not None)


class Memory:
    """The latest failure of one `fuzz_op` in one test."""

    def __init__(self, folder: str | os.PathLike[str], op: str, *what: str) -> None:
        digest = hashlib.sha256(json.dumps(what).encode()).hexdigest()
        self.file = Path(folder, f"{op}-{digest[:16]}.json")

    def recall(self) -> Any:
        """Raises FileError if the file is anything else, since it would be replaced or removed."""
        try:
            text = self.file.read_bytes()
            case = json.loads(text) if text else None
            if not text or _is_kept_case(case):
                return case
        except FileNotFoundError:
            return None
        except OSError as error:
            raise _native.FileError(f"{self.file}: {error.strerror}") from None
        except ValueError:
            pass
        raise _native.FileError(
            f"{self.file} is not a failure as fuzz_op kept it, and would be replaced. Move it, or "
            "pass another database")

    def keep(self, case: str) -> None:
        self.recall()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        # A run that is killed, or another beside it, must not leave half a file.
        draft = self.file.with_suffix(f".{secrets.token_hex(8)}.draft")
        draft.write_text(case, "utf-8")
        draft.replace(self.file)

    def forget(self) -> None:
        if self.recall():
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


def _saved(array: Array, folder: Path) -> Path:
    """A file that holds the array. No file is replaced, as an earlier test may load it."""
    stream = io.BytesIO()
    np.save(stream, array)
    content = stream.getvalue()
    folder.mkdir(parents=True, exist_ok=True)
    digest = hashlib.sha256(content)
    while True:
        file = folder / f"{digest.hexdigest()[:16]}.npy"
        try:
            with file.open("xb") as out:
                out.write(content)
            return file
        except FileExistsError:
            if file.is_file() and file.read_bytes() == content:
                return file
        digest.update(b"again")


def as_test(kernel: Kernel, operands: Sequence[Array | None], attributes: Mapping[str, Any],
            layout: str, folder: Path) -> str:
    """An operand that is too long to list is saved in `folder`."""
    op = kernel.declaration.op
    lines, arguments = [f"def test_{op}():"], [repr(op), name_of(kernel.function, "function")]
    for position, array in enumerate(operands):
        arguments.append("None" if array is None else f"x{position}")
        if array is None:
            continue
        dtype = repr(kernel.kind if array.dtype.kind == "f" else array.dtype.name)
        code = (_array_code(array, dtype)
                or f"np.load({str(_saved(array, folder))!r}).astype({dtype})")
        if kernel.takes(position, layout) and not kernel.convert:
            code = f"lockstep.with_layout({code}, {layout!r})"
        lines.append(f"    x{position} = {code}")
    # The right result for shrunk operands may be just a NaN, and the mended kernel must pass.
    keywords: dict[str, Any] = {**attributes, **kernel.declaration.keywords, "allow_unproven": True}
    if kernel.overwrites:
        keywords["overwrites"] = kernel.overwrites
    arguments += [f"{key}={literal(value)}" for key, value in keywords.items()]
    if kernel.convert:
        convert = name_of(kernel.convert, "convert")
        # assert_kernel gives `convert` dense arrays, and bfloat16 as float32.
        given = "x.astype('bfloat16') if x.dtype.kind == 'f' else x"
        given = given if kernel.kind == "bfloat16" else "x"
        given = f"lockstep.with_layout({given}, {layout!r})" if layout else given
        arguments.append(f"convert={convert}" if given == "x" else
                         f"convert=lambda x: {convert}({given})")
    lines.append(f"    lockstep.assert_kernel({', '.join(arguments)})")
    return "\n".join(lines)
