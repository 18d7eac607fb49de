"""A failure as a test to paste, and as a file to try first next time."""

import hashlib
import io
import json
import os
import re
import secrets
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, is_dtype, is_torch, to_host, to_json
from .kernel import Kernel, name_of
from .layouts import LAYOUTS
from .subject import Options, Subject

MOST_LISTED = 400


def _is_kept_case(case: Any) -> bool:
    """Whether it is as the fuzzer wrote it. With a note or an answer, it is a user's work."""
    return (isinstance(case, dict) and {"lockstep", "inputs", "steps"} <= case.keys()
            and case.keys() <= {"lockstep", "name", "config", "inputs", "steps", "outputs"}
            and re.fullmatch(r"seed -?\d+ case \d+", str(case.get("name"))) is not None)


def _file_for(folder: str | os.PathLike[str], name: str, what: Sequence[str]) -> Path:
    return Path(folder, f"{name}-{hashlib.sha256(json.dumps(what).encode()).hexdigest()[:16]}")


def replace_file(file: Path, content: bytes) -> None:
    if file.exists() and not file.is_file():  # A pipe or a device is written as it is.
        file.write_bytes(content)
        return
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    # A run that is killed, or another beside it, must not leave half a file.
    draft = file.with_suffix(f".{secrets.token_hex(8)}.draft")
    draft.write_bytes(content)
    draft.replace(file)


def _not_ours(file: Path) -> _native.FileError:
    return _native.FileError(f"{file} is not a failure as fuzz_op kept it, and would be replaced. "
                             "Move it, or pass another database")


class Memory:
    """The latest failure of one `fuzz_op` in one test."""

    def __init__(self, folder: str | os.PathLike[str], op: str, *what: str) -> None:
        self.file = _file_for(folder, op, what).with_suffix(".json")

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
        raise _not_ours(self.file)

    def keep(self, case: str) -> None:
        self.recall()
        replace_file(self.file, case.encode())

    def forget(self) -> None:
        if self.recall():
            self.file.unlink(missing_ok=True)


class SavedCall:
    """The same for a reference function: the operands `x0`, `x1` and so on, and their `layout`."""

    def __init__(self, folder: str | os.PathLike[str], *what: str) -> None:
        self.file = _file_for(folder, "call", what).with_suffix(".npz")

    def recall(self) -> tuple[list[_native.Host], str] | None:
        """With the call's settings. Raises FileError if the file is anything else."""
        try:
            with np.load(self.file) as saved:
                return ([to_host(saved[f"x{i}"]) for i in range(len(saved) - 1)],
                        to_json({"layout": str(saved["layout"])}))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise _not_ours(self.file) from None

    def keep(self, operands: Sequence[Array], layout: str) -> None:
        stream = io.BytesIO()
        arrays: dict[str, Any] = {f"x{i}": x for i, x in enumerate(operands)}
        np.savez(stream, layout=layout, **arrays)
        replace_file(self.file, stream.getvalue())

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


def _source_of(array: Array, dtype: str, folder: Path) -> str:
    """An array that is too long to list is saved in `folder`."""
    return _array_code(array, dtype) or f"np.load({str(_saved(array, folder))!r}).astype({dtype})"


def as_test(kernel: Kernel, operands: Sequence[Array | None], attributes: Mapping[str, Any],
            layout: str, folder: Path) -> str:
    op = kernel.declaration.op
    lines, arguments = [f"def test_{op}():"], [repr(op), name_of(kernel.function, "function")]
    for position, array in enumerate(operands):
        arguments.append("None" if array is None else f"x{position}")
        if array is None:
            continue
        dtype = repr(kernel.kind if array.dtype.kind == "f" else array.dtype.name)
        code = _source_of(array, dtype, folder)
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


class _Code(str):
    """Source code within a value that is printed."""

    def __repr__(self) -> str:
        return self


def as_fused_test(subject: Subject, operands: Sequence[Array], layout: str, folder: Path) -> str:
    imports, lines = {"lockstep", "numpy as np"}, []
    for position, (x, array, dtype) in enumerate(
            zip(subject.tensors, operands, subject.dtypes, strict=False)):
        code = _source_of(array, repr(dtype if isinstance(x, np.ndarray) else array.dtype.name),
                          folder)
        if is_torch(x):
            imports.add("torch")
            code = f"torch.from_numpy({code}).to({str(x.device)!r}, torch.{dtype})"
        elif not isinstance(x, np.ndarray) and hasattr(x, "__array_namespace__"):
            imports.add(library := x.__array_namespace__().__name__)
            code = f"{library}.asarray({code}, dtype={library}.{dtype})"
        if layout in LAYOUTS:
            code = f"lockstep.with_layout({code}, {layout!r})"
        elif layout == "given" and is_torch(x) and not x.is_contiguous():
            code = f"{code}.new_empty_strided({list(x.shape)}, {x.stride()}).copy_({code})"
        lines.append(f"x{position} = {code}" + ".requires_grad_()" * (
            position in subject.differentiated))

    args, keywords = subject.filled([_Code(f"x{i}") for i in range(len(subject.tensors))])
    defaults = Options()
    keywords |= {key: dtype_name(value) if is_dtype(value) else value
                 for key, value in vars(subject.options).items() if value != getattr(defaults, key)}
    if subject.parameters.names:
        keywords["parameters"] = {
            name: _Code(_source_of(array, "'float32'", folder)) for name, array in zip(
                subject.parameters.names, operands[len(subject.tensors):], strict=True)}
    if subject.overwrites:
        keywords["overwrites"] = subject.overwrites
    if subject.convert:
        keywords["convert"] = _Code(name_of(subject.convert, "convert"))
    keywords |= {**subject.declared.keywords(), "allow_unproven": True}
    kernel = name_of(subject.kernel, "kernel")
    arguments = [name_of(subject.reference, "reference"), kernel, *map(literal, args),
                 *(f"{key}={literal(value)}" for key, value in keywords.items())]
    body = [*(f"import {name}" for name in sorted(imports)), *lines,
            f"lockstep.assert_kernel({', '.join(arguments)})"]
    return "\n    ".join([f"def test_{kernel}_as_shrunk():", *body])
