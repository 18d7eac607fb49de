"""ONNX models. Checks run the `lockstep` command, so that a driver's crash is only a finding."""

from __future__ import annotations

import html
import json
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from .arrays import Array, dtype_name, is_dtype, to_host, to_numpy
from .outcomes import CommandWarning
from .tensors import Engine, Tensor, engine_for, spelt_setting, tensor

PROGRAM = Path(__file__).with_name("bin") / "lockstep"
File = str | os.PathLike[str]
Inputs = Mapping[str, Any] | None
HELD, FINDING, BAD_INPUT, NO_DEVICE, INCONCLUSIVE = range(5)  # The command's exit statuses.
REMARK = re.compile(r"(?m)^lockstep: (?:note|warning): (.*)\n?")
DRAWN = re.compile(r"(?m)^lockstep: note: with no --input, (.*?) gets random values")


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

    It is true if everything held, and false if something is wrong or could not be checked;
    `unchecked` lists the latter. It prints as the command does, and a notebook shows its HTML.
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
            yield from (f"{flag}={name}={_spelt(spelt_setting(item))}"
                        for name, item in value.items())
        elif value is not None and value is not False:
            yield flag if value is True else f"{flag}={_spelt(value)}"


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_spelt, value))
    if is_dtype(value):
        return dtype_name(value)
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _command(name: str, models: Sequence[File], folder: Path, inputs: Inputs, *, may_draw: bool,
             **options: Any) -> Report:
    """`may_draw` says whether an input that is left out may be random, with no `seed` to ask."""
    report, page = folder / "report.json", folder / "report.html"
    options.update(json=report, html=None if name == "run" else page)
    paths = [os.path.abspath(model) for model in models]
    done = subprocess.run(
        [PROGRAM, name, *paths, *_flags(folder, inputs, options)],
        capture_output=True, text=True, errors="replace", env=program_environment())

    # Only the command knows which inputs its files and archives have left out.
    drawn = DRAWN.search(done.stderr)
    if drawn and not may_draw and options.get("seed") is None:
        raise _native.InvalidArgument(
            f"no value is given for the input {drawn[1]}. Give one, or pass seed= to draw it")
    for remark in REMARK.findall(done.stderr):
        warnings.warn(remark, CommandWarning, stacklevel=3)
    reason = re.sub("(?m)^lockstep: ", "", REMARK.sub("", done.stderr)).strip()

    if done.returncode not in ((HELD,) if name == "run" else (HELD, FINDING, INCONCLUSIVE)):
        kinds = {BAD_INPUT: _native.InvalidArgument, NO_DEVICE: _native.DeviceError}
        raise kinds.get(done.returncode, _native.Error)(reason or f"status {done.returncode}")
    members = json.loads(report.read_bytes(), object_hook=Fields) if report.exists() else {}
    unchecked = reason.splitlines()[-1:] if done.returncode == INCONCLUSIVE else []
    held = done.returncode == HELD
    return Report({"unchecked": unchecked, **members}, held,
                  done.stdout if held else done.stdout + reason,
                  page.read_text("utf-8") if page.exists() else "")


def check(model: File, inputs: Inputs = None, *, engines: str | Sequence[str] | None = None,
          allow_unproven: bool = False, **options: Any) -> Report:
    """Proves each layer of a model and its compiled form, or names the wrong node.

    `inputs` holds an array or a file for each name; any other input is random, with a warning. The
    report is false if something could not be checked, unless `allow_unproven`. Further keywords
    are options of `lockstep check`: `strict=True`, `set={"storage": "f16"}`, `shape={"x": (1, 3)}`.
    """
    with tempfile.TemporaryDirectory() as folder:
        return _command("check", [model], Path(folder), inputs, may_draw=True, engines=engines,
                        allow_unproven=allow_unproven, **options)


def precision(model: File, inputs: Inputs = None, *, tolerance: float | None = None,
              out: File | None = None, **options: Any) -> Report:
    """Finds the nodes that cannot be `float16`: `report.precision.keep_float32`.

    `tolerance` bounds each output's largest error, as a share of its largest value. `out` gets
    the mixed model. The answer depends on the values, so `inputs` must have all or none of them,
    unless `seed` asks for random ones. The rest is as for `check`.
    """
    has_values = bool(inputs or options.get("input"))
    with tempfile.TemporaryDirectory() as folder:
        return _command("precision", [model], Path(folder), inputs, may_draw=not has_values,
                        tolerance=tolerance, out=out, **options)


def diff(original: File, converted: File, inputs: Inputs = None, *, tolerance: float | None = None,
         out: File | None = None, **options: Any) -> Report:
    """Finds where a conversion went wrong: `report.failures[0].node`.

    `report.conversion.error` is how far apart the outputs are, and `tolerance` bounds that. The
    folder `out` gets two small models that show the first failure. `inputs` go by the original's
    names, and must be all or none, as for `precision`. The rest is as for `check`.
    """
    has_values = bool(inputs or options.get("input"))
    with tempfile.TemporaryDirectory() as folder:
        return _command("diff", [original, converted], Path(folder), inputs,
                        may_draw=not has_values, tolerance=tolerance, out=out, **options)


def run(model: File, inputs: Inputs = None, *, engine: str = "cpu",
        **options: Any) -> dict[str, Array]:
    """Runs a model once, on any engine. Gives its outputs by name, in their declared types.

    Every input needs a value, unless the model has a default or `seed` asks for random ones.
    """
    with tempfile.TemporaryDirectory() as folder:
        report = _command("run", [model], Path(folder), inputs, may_draw=False, engine=engine,
                          out=Path(folder, "results"), **options)
        return {result.name: np.load(result.file) for result in report.results}


class Model:
    """A model in this process, to call many times. The first call with each shape compiles it."""

    def __init__(self, path: File, engine: Engine | str = "cpu") -> None:
        self._native = _native.Model(os.fspath(path))
        self.engine = engine_for(engine)
        self.inputs: list[str] = self._native.inputs
        self.outputs: list[str] = self._native.outputs
        # Engines hold these as float32, which must not change their values.
        self._float64_inputs = {name for name, dtype in self._native.input_types.items()
                                if dtype == "float64"}

    def __call__(self, inputs: Any) -> dict[str, Tensor]:
        """Takes arrays or tensors by name, or just one for a model with one input."""
        if not isinstance(inputs, Mapping):
            if len(self.inputs) != 1:
                raise _native.InvalidArgument(f"its inputs go by name: {', '.join(self.inputs)}")
            inputs = {self.inputs[0]: inputs}
        for name in self._float64_inputs & inputs.keys():
            try:
                to_host(to_numpy(inputs[name])[0], exactly=True)
            except _native.InvalidArgument as error:
                raise _native.InvalidArgument(f'the input "{name}": {error}') from None
        results = self._native.run(
            {name: tensor(values, self.engine)._native for name, values in inputs.items()})
        return {name: Tensor(results[name], self.engine) for name in self.outputs}
