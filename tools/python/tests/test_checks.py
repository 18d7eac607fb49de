import _thread
import array
import json
import threading
import time
import warnings

import numpy as np
import pytest

import lockstep
from lockstep import failures

pytestmark = pytest.mark.usefixtures("own_folder")
random = np.random.default_rng(1)


def floats(*shape):
    return random.uniform(-1, 1, shape).astype("float32")


def as_tf32(x):
    return (x.view("uint32") & np.uint32(0xFFFFE000)).view("float32")


def drops_an_odd_term(a, b):
    if a.shape[-1] % 2 == 1:
        a = a.copy()
        a[..., -1] = 0
    return a @ b


def with_tf32_operands(a, b):
    return as_tf32(a) @ as_tf32(b)


def wrong_from_64(a, b):
    y = a @ b
    if a.ndim > 1 and b.ndim > 1 and min(*a.shape[-2:], b.shape[-1]) >= 64:
        y[..., -1, -1] += 1
    return y


def spoils_its_operand(a, b):
    y = a @ b
    a[...] = 7
    return y


def in_halves(a, b):
    exact = a.astype("float16").astype(float) @ b.astype("float16").astype(float)
    return np.asarray(exact).astype("float16")


def failure_of(*arguments, **options):
    with pytest.raises(AssertionError) as caught:
        lockstep.fuzz_op(*arguments, **options)
    return str(caught.value)


def test_a_right_result_passes_without_a_warning():
    a, b = floats(64, 64), floats(64, 64)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lockstep.assert_op("matmul", a, b, got=a @ b)
        lockstep.assert_op("matmul", a, b, got=a @ b.T, transpose_b=True)
        lockstep.assert_op("sum", a, got=a.sum(0), axes=(0,))
        lockstep.assert_op("mul", a, 2, got=a * 2)
        lockstep.assert_op("argmax", a, got=a.argmax(-1))


def test_a_wrong_one_names_the_worst_element_and_the_pattern():
    a, b = floats(8, 5), floats(5, 7)
    got = a @ b
    got[:, 6] += 0.001
    got[3, 6] = 9
    with pytest.raises(AssertionError, match=r"(?s)\[3,6\] got 9, wanted .* allowed .*column"):
        lockstep.assert_op("matmul", a, b, got=got)
    with pytest.raises(AssertionError, match=r"got float32\[7,8\]"):
        lockstep.assert_op("matmul", a, b, got=got.T)


@pytest.mark.parametrize("precision, function", [("tf32", with_tf32_operands),
                                                 ("float16", in_halves)])
def test_a_precision_allows_what_float32_does_not(precision, function):
    a, b = floats(9, 16), floats(16, 9)
    lockstep.assert_op("matmul", a, b, got=function(a, b), precision=precision)
    with pytest.raises(AssertionError):
        lockstep.assert_op("matmul", a, b, got=function(a, b), precision="float32")


def test_probes_show_what_a_wide_bound_hides():
    a, b = floats(2, 40_000), floats(40_000, 2)
    lockstep.assert_op("matmul", a, b, got=a @ b)
    with pytest.raises(AssertionError, match="too large"):
        lockstep.assert_op("matmul", a, b, got=a @ b * np.float32(1.05))
    lockstep.assert_kernel("matmul", np.matmul, a, b)
    with pytest.raises(AssertionError, match="operands keep 11 bits"):
        lockstep.assert_kernel("matmul", with_tf32_operands, a, b)


def test_arrays_come_in_any_form():
    class OnlyDlpack:
        def __init__(self, x):
            self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    x = floats(6, 4)[::-2, 1::2]
    for given in (x, memoryview(x), OnlyDlpack(x), x.astype(">f4"), x.astype(float),
                  lockstep.tensor(x)):
        lockstep.assert_op("neg", given, got=-x)
    lockstep.assert_op("is_nan", x, got=lockstep.ops.is_nan(x))
    lockstep.assert_op("neg", array.array("q", [1, 2]), got=[-1, -2])


@pytest.mark.parametrize("call, error, words", [
    (lambda x: lockstep.assert_op("rleu", x, got=x), ValueError, 'did you mean "relu"'),
    (lambda x: lockstep.assert_op("sum", x, got=x, axis=0), ValueError, "axis"),
    (lambda x: lockstep.assert_op("matmul", x, x, got=x), ValueError, "inner sizes"),
    (lambda x: lockstep.assert_op("neg", x, got=x, precision="half"), ValueError, "bfloat16"),
    (lambda x: lockstep.assert_op("neg", x.astype(float) / 3, got=x), ValueError, "not float32"),
    (lambda x: lockstep.assert_op("neg", x * 1j, got=x), TypeError, "complex"),
    (lambda x: lockstep.fuzz_op("neg", abs, cases=3, where=lambda _: False), ValueError, "no call"),
])
def test_a_bad_call_is_no_finding(call, error, words):
    with pytest.raises(error, match=words):
        call(floats(2, 3))


@pytest.mark.parametrize("function", [drops_an_odd_term, with_tf32_operands, wrong_from_64,
                                      spoils_its_operand])
def test_a_planted_fault_comes_back_as_a_test_that_fails(function):
    message = failure_of("matmul", function, seconds=120, seed=1)
    scope = {"np": np, "lockstep": lockstep, function.__name__: function}
    exec(message[message.index("def test_matmul"):], scope)
    with pytest.raises(AssertionError):
        scope["test_matmul"]()
    scope[function.__name__] = np.matmul
    scope["test_matmul"]()


def test_right_functions_pass():
    assert lockstep.fuzz_op("matmul", np.matmul, 120, cases=100, seed=1).cases > 90
    assert lockstep.fuzz_op("matmul", in_halves, 120, "float16", cases=100, seed=1).cases > 90
    assert "matmul(" in failure_of("matmul", in_halves, 120, cases=100, seed=1)


def test_it_keeps_to_what_is_stated():
    seen = set()

    def softmax(x, axis):
        assert x.ndim == 2 and x.shape[1] % 4 == 0 and 0 < x.shape[0] != x.shape[1] > 0
        assert x.dtype == "float16"
        seen.add(axis)
        terms = np.exp(x.astype(float) - x.max(axis, keepdims=True))
        return terms / terms.sum(axis, keepdims=True)

    lockstep.fuzz_op("softmax", softmax, 120, cases=40, seed=1, ranks=2, sizes={"min": 1},
                     shapes={"x": [{"multiple_of": 4}]}, where=lambda x: x[0] != x[1],
                     dtypes=[np.float16], attributes={"axis": [0, -1]})
    assert seen == {0, -1}


def test_an_exception_is_a_finding_with_its_cause():
    with pytest.raises(AssertionError, match="it raised IndexError") as caught:
        lockstep.fuzz_op("neg", lambda x: -x + 0 * x.ravel()[:1][0] ** 0, seed=1)
    assert isinstance(caught.value.__cause__, IndexError)


def test_a_seed_replays_and_a_failure_is_tried_first(tmp_path, monkeypatch):
    monkeypatch.setenv("LOCKSTEP_SEED", "5")
    first = failure_of("matmul", drops_an_odd_term, database="a")
    assert "seed=5" in first
    assert failure_of("matmul", drops_an_odd_term, database="b") == first

    is_mended = False

    def rare(x):
        return -x + (not is_mended and x.shape == (3, 2))

    failure_of("neg", rare, 120, seed=1, sizes={"max": 3}, ranks=2)
    assert "after 0 cases" in failure_of("neg", rare, cases=1, seed=2, sizes={"max": 3}, ranks=2)
    is_mended = True
    lockstep.fuzz_op("neg", rare, cases=1, sizes={"max": 3}, ranks=2)
    assert not list(tmp_path.glob(".lockstep/*.json"))


def test_the_database_replaces_only_what_it_wrote(tmp_path):
    def wrong(x):
        return x + 1

    failure_of("neg", wrong, seed=1, database="kept")
    file, = (tmp_path / "kept").iterdir()
    annotated = json.dumps({**json.loads(file.read_text()), "note": "mine"})
    for text in (annotated, "[1, 2]", "my notes"):
        file.write_text(text)
        with pytest.raises(lockstep.FileError, match=file.name):
            lockstep.fuzz_op("neg", wrong, seed=1, database="kept")
        assert file.read_text() == text
    with pytest.raises(lockstep.FileError, match="Not a directory"):
        lockstep.fuzz_op("neg", wrong, seed=1, database=file)


def test_a_saved_operand_replaces_no_file(tmp_path):
    x = floats(30, 20)
    first = failures._saved(x, tmp_path)
    assert failures._saved(x, tmp_path) == first != failures._saved(x.reshape(20, 30), tmp_path)
    first.write_text("mine")
    assert np.array_equal(np.load(failures._saved(x, tmp_path)), x)
    assert first.read_text() == "mine"


def test_ctrl_c_ends_it_and_other_threads_run_meanwhile():
    threading.Timer(0.2, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        lockstep.fuzz_op("matmul", np.matmul, seconds=300)
    assert time.monotonic() - start < 200


def test_each_failure_says_what_to_do_next():
    x = floats(3)
    with pytest.raises(AssertionError, match=r"\nnext: lockstep.fuzz_op\('neg', kernel\)"):
        lockstep.assert_op("neg", x, got=x + 0)
    with pytest.raises(AssertionError, match=r"\nnext: lockstep.fuzz_op\('neg', kernel\)"):
        lockstep.assert_kernel("neg", np.copy, x)
    with pytest.raises(AssertionError, match=r"\nnext: lockstep.fuzz_op\(reference, kernel, like="):
        lockstep.assert_op(lambda x: -x, x, got=x + 0)
    with pytest.raises(AssertionError, match=r"\nnext: paste the test below.*\n\ndef test_neg"):
        lockstep.fuzz_op("neg", np.copy, seed=1)
