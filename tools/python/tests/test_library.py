import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import lockstep

MODEL = Path(__file__).parents[3] / "examples" / "colours.onnx"
X = np.arange(-12, 12, dtype="float32").reshape(2, 3, 4)


@pytest.mark.parametrize("engine", ["cpu", "gl"])
@pytest.mark.parametrize("expression", [
    "2 - x * x / 4", "X + x", "x @ x[0].T", "(x > 0) & ~(x == 3)", "abs(-x) % 5 // 2",
    "x.sum(axis=(0, -1), keepdims=True)", "x.max()", "x.reshape(4, -1)", "x[1, ::-1, -1]",
    "x[..., None, 1:3]", "x.astype('int32') * 3",
])
def test_a_tensor_does_what_an_array_does(engine, expression):
    got = eval(expression, {"x": lockstep.tensor(X, engine), "X": X})
    wanted = eval(expression, {"x": X, "X": X})
    assert (got.engine.name, got.shape, got.dtype) == (engine, wanted.shape, wanted.dtype)
    assert np.array_equal(got, wanted)


def test_every_op_is_a_function():
    x = lockstep.tensor([[1.0, -2.0]])
    assert len(dir(lockstep.ops)) > 100
    assert lockstep.ops.where(x > 0, x, 7).numpy().tolist() == [[1, 7]]
    assert lockstep.ops.gather(x, 1, axis=1).item() == -2
    assert lockstep.ops.matmul(x, x, transpose_b=True).item() == 5
    assert np.from_dlpack(lockstep.ops.relu(x)).tolist() == [[1, 0]]


def test_errors_are_exceptions():
    x = lockstep.tensor(X)
    with pytest.raises(ValueError, match="inner sizes"):
        x @ x
    with pytest.raises(ValueError, match="different engines"):
        x + x.to("gl")
    with pytest.raises(ValueError, match="not int32"):
        lockstep.tensor([2**40])
    with pytest.raises(IndexError):
        x[2]
    with pytest.raises(ValueError, match='did you mean "threads"'):
        lockstep.Engine("cpu", thread=2)
    with pytest.raises(lockstep.ThreadError):
        ThreadPoolExecutor().submit(x.numpy).result()
    with pytest.raises(OSError, match="missing.onnx"):
        lockstep.Model("missing.onnx")
    with pytest.raises(ValueError, match="missing.onnx"):
        lockstep.check("missing.onnx")


def test_importing_needs_no_egl():
    code = "import lockstep; lockstep.tensor([1.0]) + 1; print(open('/proc/self/maps').read())"
    assert "libEGL" not in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_model_is_checked_studied_and_run():
    model = lockstep.Model(MODEL, "gl")
    inputs = {model.inputs[0]: np.full((1, 3, 224, 224), 0.5)}
    report = lockstep.check(MODEL, inputs, engines="cpu", strict=True)
    assert report and (report.summary.passed, report.summary.unproven) == (1, 0)
    assert report.outcomes[0].layers[0].engine == "cpu"
    assert "srcdoc=\"&lt;!" in report._repr_html_()

    strict = lockstep.precision(MODEL, inputs, tolerance=1e-9)
    assert not strict and strict.precision.keep_float32

    (name, wanted), = lockstep.run(MODEL, inputs).items()
    assert np.allclose(model(inputs)[name], wanted)


def test_the_command_comes_with_it():
    command = [sys.executable, "-m", "lockstep", "--version"]
    assert lockstep.__version__ in subprocess.check_output(command, text=True, env=os.environ)
