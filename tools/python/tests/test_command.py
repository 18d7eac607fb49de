"""What Python makes of the command's inputs, warnings and exit status."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
A, B = np.float32([1, 2]), np.float32([10, 20])


def field(number: int, *parts: bytes) -> bytes:
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)


@pytest.fixture
def model(tmp_path: Path) -> Path:
    """y = a + b, each of two floats."""
    two_floats = field(2, field(1, b"\x08\x01", field(2, field(1, b"\x08\x02"))))
    ports = [field(kind, field(1, name), two_floats)
             for kind, name in ((11, b"a"), (11, b"b"), (12, b"y"))]
    node = field(1, field(1, b"a"), field(1, b"b"), field(2, b"y"), field(4, b"Add"))
    file = tmp_path / "add.onnx"
    file.write_bytes(b"\x08\x08" + field(7, node, *ports) + field(8, b"\x10\x12"))
    return file


def test_no_input_is_invented(model: Path) -> None:
    assert lockstep.run(model, {"a": A, "b": B})["y"].tolist() == [11, 22]
    np.savez("some.npz", a=A, c=B)
    calls: list[dict[str, Any]] = [{"inputs": {"a": A}}, {"input": "some.npz"}, {}]
    for given in calls:
        with pytest.raises(lockstep.InvalidArgument, match='no value is given for .*"b"'):
            lockstep.run(model, **given)
    with pytest.raises(lockstep.InvalidArgument, match='no value is given for the input "b"'):
        lockstep.precision(model, {"a": A})
    with pytest.raises(lockstep.InvalidArgument, match='"b"'):
        lockstep.Model(model)({"a": A})


def test_diff_names_the_slip(model: Path) -> None:
    wrong = model.with_name("sub.onnx")
    wrong.write_bytes(model.read_bytes().replace(b"Add", b"Sub"))
    assert lockstep.diff(model, model, {"a": A, "b": B}).conversion.error == 0
    report = lockstep.diff(model, wrong, {"a": A, "b": B})
    assert not report
    assert [(each.op, each.cause) for each in report.failures] == [("Sub", "slip")]
    with pytest.raises(lockstep.InvalidArgument, match='no value is given for the input "b"'):
        lockstep.diff(model, wrong, {"a": A})


def test_a_float64_input_is_not_rounded(model: Path) -> None:
    model.write_bytes(model.read_bytes().replace(b"\x08\x01", b"\x08\x0b"))
    with pytest.raises(lockstep.InvalidArgument, match='the input "a": .* not float32'):
        lockstep.Model(model)({"a": np.float64([1700000060, 0]), "b": np.float64([-1.7e9, 0])})


def test_notes_and_warnings_reach_the_caller(model: Path) -> None:
    with pytest.warns(lockstep.CommandWarning, match='"b" gets random values') as seen:
        assert lockstep.check(model, {"a": A}, engines="cpu")
    assert seen[0].filename == __file__
    with pytest.warns(lockstep.CommandWarning, match="--seed 0"):
        assert 0 < abs(lockstep.run(model, {"a": A}, seed=0)["y"] - A).max() <= 1
    with pytest.warns(lockstep.CommandWarning, match="storage changes nothing"):
        lockstep.run(model, {"a": A, "b": B}, set={"storage": np.float16})


@pytest.mark.parametrize("report", ['{"unchecked": ["Step 1 is NaN."]}', ""])
def test_an_inconclusive_run_is_false_and_says_why(
        report: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    program = tmp_path / "program"
    program.write_text(f"""#!{sys.executable}
import sys
if {report!r}:
    open(next(x[7:] for x in sys.argv if x.startswith("--json=")), "w").write({report!r})
print("lockstep: Step 1 is NaN.", file=sys.stderr)
sys.exit(0 if "--allow-unproven" in sys.argv else 4)
""")
    program.chmod(0o755)
    monkeypatch.setattr(lockstep.models, "PROGRAM", program)
    for call in (lockstep.check, lockstep.precision):
        found = call("m.onnx")
        assert not found and found.unchecked == ["Step 1 is NaN."] and "is NaN" in repr(found)
    assert lockstep.check("m.onnx", allow_unproven=True)
    with pytest.raises(lockstep.Error, match="Step 1 is NaN"):
        lockstep.run("m.onnx")
