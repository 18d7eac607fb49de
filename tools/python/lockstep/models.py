"""ONNX models. Checks run the `lockstep` command, so that a driver's crash is only a finding."""

from __future__ import annotations

import html
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, to_numpy
from .tensors import Engine, Tensor, engine_for, tensor

PROGRAM = Path(__file__).with_name("bin") / "lockstep"
File = str | os.PathLike[str]
Inputs = Mapping[str, Any] | None


def program_environment() -> dict[str, str]:
    """Adapters look for their engines in this Python first."""
    return {"LOCKSTEP_PYTHON": sys.executable, **os.environ}


class Fields(Mapping[str, Any]):
    """An object of a JSON report, whose keys are attributes too."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        self._members = members

    def __getitem__(self, key: str) -> Any:
        return self._members[key]

    def __getattr__(self, key: str) -> Any:
        try:
            return vars(self)["_members"][key]
        except KeyError:
            raise AttributeError(key) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return repr(self._members)


class Report(Fields):
    """What a command found, with the fields of its JSON report: `report.summary.unproven`.

    It is true if everything held. It prints as the command does, and a notebook shows its HTML.
    """

    def __init__(self, members: Mapping[str, Any], ok: bool, text: str, page: str) -> None:
        super().__init__(members)
        self.ok, self.text, self.html = ok, text, page

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # In a frame, so that its style stays out of the notebook.
        return (f'<iframe sandbox srcdoc="{html.escape(self.html)}" '
                'style="width: 100%; height: 40em; border: 0"></iframe>')


def _flags(folder: Path, inputs: Inputs, options: Mapping[str, Any]) -> Iterator[str]:
    for number, (name, values) in enumerate((inputs or {}).items()):
        if not isinstance(values, str | os.PathLike):
            np.save(folder / f"{number}.npy", to_numpy(values)[0])
            values = folder / f"{number}.npy"
        yield f"--input={name}={os.fspath(values)}"
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if isinstance(value, Mapping):
            yield from (f"{flag}={name}={_spelt(item)}" for name, item in value.items())
        elif value is not None and value is not False:
            yield flag if value is True else f"{flag}={_spelt(value)}"


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spelt, value))
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _command(name: str, model: File, folder: Path, inputs: Inputs, **options: Any) -> Report:
    report, page = folder / "report.json", folder / "report.html"
    options.update(json=report, html=None if name == "run" else page)
    done = subprocess.run(
        [PROGRAM, name, os.path.abspath(model), *_flags(folder, inputs, options)],
        capture_output=True, text=True, errors="replace", env=program_environment())
    if done.returncode not in (0, 1) or (name == "run" and done.returncode != 0):
        kinds = {2: _native.InvalidArgument, 3: _native.DeviceError}
        reason = done.stderr.strip().removeprefix("lockstep: ") or f"status {done.returncode}"
        raise kinds.get(done.returncode, _native.Error)(reason)
    return Report(json.loads(report.read_bytes(), object_hook=Fields), done.returncode == 0,
                  done.stdout, page.read_text("utf-8") if page.exists() else "")


def check(model: File, inputs: Inputs = None, *, engines: str | Sequence[str] | None = None,
          **options: Any) -> Report:
    """Proves each layer of a model and its compiled form, or names the wrong node.

    `inputs` holds an array or a file for each name; any other input is random. Further keywords
    are options of `lockstep check`: `strict=True`, `set={"storage": "f16"}`, `shape={"x": (1, 3)}`.
    """
    with tempfile.TemporaryDirectory() as folder:
        return _command("check", model, Path(folder), inputs, engines=engines, **options)


def precision(model: File, inputs: Inputs = None, *, tolerance: float | None = None,
              out: File | None = None, **options: Any) -> Report:
    """Finds the nodes that cannot be `float16`: `report.precision.keep_float32`.

    `tolerance` bounds each output's largest error, as a share of its largest value. `out` gets
    the mixed model. The rest is as for `check`.
    """
    with tempfile.TemporaryDirectory() as folder:
        return _command("precision", model, Path(folder), inputs, tolerance=tolerance, out=out,
                        **options)


def run(model: File, inputs: Inputs = None, *, engine: str = "cpu",
        **options: Any) -> dict[str, Array]:
    """Runs a model once, on any engine. Gives its outputs by name, in their declared types."""
    with tempfile.TemporaryDirectory() as folder:
        report = _command("run", model, Path(folder), inputs, engine=engine, out=folder, **options)
        return {result.name: np.load(result.file) for result in report.results}


class Model:
    """A model in this process, to call many times. The first call with each shape compiles it."""

    def __init__(self, path: File, engine: Engine | str = "cpu") -> None:
        self._native = _native.Model(os.fspath(path))
        self.engine = engine_for(engine)
        self.inputs: list[str] = self._native.inputs
        self.outputs: list[str] = self._native.outputs

    def __call__(self, inputs: Any) -> dict[str, Tensor]:
        """Takes arrays or tensors by name, or just one for a model with one input."""
        if not isinstance(inputs, Mapping):
            if len(self.inputs) != 1:
                raise _native.InvalidArgument(f"its inputs go by name: {', '.join(self.inputs)}")
            inputs = {self.inputs[0]: inputs}
        results = self._native.run(
            {name: tensor(values, self.engine)._native for name, values in inputs.items()})
        return {name: Tensor(results[name], self.engine) for name in self.outputs}
