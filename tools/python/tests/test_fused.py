"""Kernels against reference functions in NumPy."""

import ctypes
import os
import signal
import time

import numpy as np
import pytest

import lockstep
from lockstep.tracing.numpy_tracer import UFUNCS

pytestmark = pytest.mark.usefixtures("own_folder")


def normal(*shape, dtype="float32"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v):
    return softmax(q @ k.swapaxes(-1, -2) / 4) @ v


def flash(q, k, v, fault=""):
    dtype, (q, k, v) = q.dtype, (x.astype("float32") for x in (q, k, v))
    top = np.full((*q.shape[:-1], 1), -np.inf, "float32")
    total, sums, keys = np.zeros_like(top), np.zeros_like(q), k.shape[-2]
    for start in range(0, max(keys - 15, 1) if fault == "tail" else keys, 16):
        scores = q @ k[..., start:start + 16, :].swapaxes(-1, -2) / 4
        new_top = np.maximum(top, scores.max(-1, keepdims=True))
        weights, rescale, top = np.exp(scores - new_top), np.exp(top - new_top), new_top
        total = total * rescale + weights.sum(-1, keepdims=True)
        sums = sums * (1 if fault == "rescale" else rescale) + (
            weights.astype(dtype).astype("float32") @ v[..., start:start + 16, :])
    return (sums / total * (1.01 if fault == "gain" else 1)).astype(dtype)


def heads(dtype):
    return normal(2, 32, 16, dtype=dtype), normal(2, 64, 16, dtype=dtype), normal(
        2, 16, 64, dtype=dtype).swapaxes(1, 2).copy()


def norm(x, w):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def scaled(x):
    return x * 2 + 1


def failure_of(check, *args, **keywords):
    with pytest.raises(AssertionError) as caught:
        check(*args, **keywords)
    assert not isinstance(caught.value, lockstep.Unproven)
    return str(caught.value)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_another_algorithm_passes_and_a_slip_does_not(dtype):
    operands = heads(dtype)
    passed = lockstep.assert_kernel(attention, flash, *operands)
    assert passed.grade != "unproven" and (passed.sensitivity or 0) < 0.01
    for fault in ("rescale", "gain"):
        failure_of(lockstep.assert_op, attention, *operands, got=flash(*operands, fault))


def test_other_values_find_what_the_given_ones_hide():
    def late_epsilon(x, w):
        return x / (np.sqrt((x * x).mean(-1, keepdims=True)) + np.float32(1e-6)) * w

    x, w = normal(8, 64) * 4, normal(64)
    lockstep.assert_op(norm, x, w, got=late_epsilon(x, w))
    assert "small values in operand 0" in failure_of(lockstep.assert_kernel, norm, late_epsilon, x,
                                                     w)


def test_a_failure_shrinks_to_a_test_that_runs():
    def kernel(q, k, v):
        return flash(q, k, v, "tail")

    arguments = {"like": heads("float16"), "axes": "h n 16, h m 16, h m 16", "seed": 1}
    text = failure_of(lockstep.fuzz_op, attention, kernel, **arguments)
    assert "attention(float16[1,1,16], float16[1,17,16], float16[1,17,16])" in text
    names = {"attention": attention, "kernel": kernel}
    exec(text[text.index("def test_"):], names)
    failure_of(names["test_kernel_as_shrunk"])
    names["kernel"] = flash
    names["test_kernel_as_shrunk"]()

    assert "after 0 cases" in failure_of(lockstep.fuzz_op, attention, kernel, **arguments)
    assert lockstep.fuzz_op(attention, flash, cases=40, seconds=60, **arguments).proved >= 10


def test_drawn_sizes_and_indices_keep_to_their_rules():
    met = set()

    def lookup(table, rows, groups):
        return table[rows] * groups.sum()

    def kernel(table, rows, groups):
        assert len(rows) % len(groups) == 0 and table.shape[1] % 8 == 0
        assert 0 <= rows.min() and rows.max() < len(table)
        met.add((table.shape, rows.shape))
        return lookup(table, rows, groups)

    lockstep.fuzz_op(lookup, kernel, like=(normal(9, 16), np.array([8, 0, 3, 3]), normal(2)),
                     axes="v d, h, g", sizes={"h": {"multiple_of": "g"}, "d": {"multiple_of": 8}},
                     cases=60, seconds=60, seed=1, isolate=False, contiguous=True)
    assert len(met) > 3


def test_declarations_tighten_and_loosen():
    def chain(x):
        return (x + 100) - 100

    x = normal(64, 64, dtype="float16")
    lockstep.assert_op(chain, x, got=chain(x), allow_unproven=True)
    failure_of(lockstep.assert_op, chain, x, got=chain(x), intermediates="float32")

    a, b = normal(16, 1024, dtype="float16"), normal(1024, 16, dtype="float16")
    sums = np.zeros((16, 16), "float16")
    for k in range(1024):
        sums += a[:, k:k + 1] * b[k]
    failure_of(lockstep.assert_op, np.matmul, a, b, got=sums)
    lockstep.assert_op(np.matmul, a, b, got=sums, accumulator="float16", allow_unproven=True)


def test_a_large_call_is_judged_where_it_errs_most():
    x, w = normal(4000, 64), normal(64)
    got = norm(x, w)
    assert lockstep.assert_op(norm, x, w, got=got, work=2**16).judged_share < 0.2
    got[2777, 13] *= 1.001
    assert "[2777,13]" in failure_of(lockstep.assert_op, norm, x, w, got=got, work=2**16)


def test_each_of_several_results_is_judged():
    def split(x, *, axis):
        return x.max(axis), x.argmax(axis)

    x = normal(5, 9)
    lockstep.assert_kernel(split, split, x, axis=1)
    assert "in result 1" in failure_of(lockstep.assert_op, split, x, axis=1,
                                       got=(x.max(1), x.argmin(1)))
    assert "it gave 1 results" in failure_of(lockstep.assert_op, split, x, axis=1, got=x.max(1))


def test_packed_operands_reach_every_code():
    def unpacked(packed, most=15):
        codes = np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1)
        return np.minimum(codes, most).astype("float32") - 8

    def product(x, packed):
        return x @ unpacked(packed).T

    x, packed = normal(4, 32), np.arange(256, dtype="uint8").reshape(16, 16)
    lockstep.fuzz_op(product, product, like=(x, packed), axes="m k, n k/2", cases=30, seed=1)
    failure_of(lockstep.assert_kernel, product, lambda x, p: x @ unpacked(p, 14).T, x, packed)


@pytest.mark.parametrize(("reference", "kernel", "second"), [
    (lambda x, r: norm(x + r, 1), lambda x, r: (x + r) / np.sqrt(
        ((x + r)**2).mean(-1, keepdims=True) + 1.1e-6), normal(8, 8) * 2),
    (lambda x, at: x[at], lambda x, at: x.copy(), np.arange(8)),
    (lambda x, mask: x * mask, lambda x, mask: x.copy(), np.ones((8, 8), bool)),
    (lambda x, w: x / np.maximum(abs(x).max(-1, keepdims=True), 1e-30) * w,
     lambda x, w: x / abs(x).max(-1, keepdims=True) * w, normal(8))])
def test_a_bland_example_hides_nothing(reference, kernel, second):
    lockstep.assert_kernel(reference, reference, normal(8, 8), second)
    failure_of(lockstep.assert_kernel, reference, kernel, normal(8, 8), second)


def _changes_operand(x):
    x *= 2
    return x + 1


def _caches(x, results={}):  # noqa: B006
    return results.setdefault(x.shape, scaled(x)).copy()


def _reuses_its_buffer(x, buffers={}):  # noqa: B006
    return np.add(x * 2, 1, out=buffers.setdefault(x.shape, np.empty_like(x)))


def _skips_the_end(x):
    scaled(x)  # Memory that held the right result is free again.
    y = np.empty_like(x)
    y[:-1] = scaled(x[:-1])
    return y


def _reads_beyond(x):
    return scaled(x) + 0 * ctypes.c_float.from_address(x.ctypes.data + x.nbytes).value


def _writes_beyond(x):
    ctypes.c_float.from_address(x.ctypes.data - 4).value = 0
    return scaled(x)


@pytest.mark.parametrize(("kernel", "words"), [
    (_changes_operand, "it changed its operand 0"),
    (_caches, "it gave the result of the call before"),
    (_reuses_its_buffer, "it overwrote the result of the call before"),
    (_skips_the_end, "NaN|nan"),
    (_reads_beyond, "NaN|nan"),
    (_writes_beyond, "it wrote outside its operand 0"),
    (lambda x: scaled(x).astype("float16"), "float16, which is narrower than float32"),
    (lambda x: scaled(x).T, "got the shape"),
    (lambda x: os.kill(os.getpid(), signal.SIGSEGV), "it crashed with SIGSEGV"),
    (lambda x: os._exit(0), "it ended its process"),
    (lambda x: time.sleep(1000), "it hung")])
def test_faults_other_than_arithmetic(kernel, words):
    timeout = 0.3 if words == "it hung" else 30
    with pytest.raises(AssertionError, match=words):
        lockstep.assert_kernel(scaled, kernel, normal(40, 24), timeout=timeout)


def test_a_crash_shrinks():
    def kernel(x):
        return os.abort() if x.shape[1] > 32 else scaled(x)

    text = failure_of(lockstep.fuzz_op, scaled, kernel, like=[normal(4, 8)], seed=1)
    assert "scaled(float32[1,33]) is wrong: it crashed with SIGABRT" in text


def test_outputs_and_work_in_place_can_be_declared():
    def into(x, out, rows=None):
        out[:rows] = scaled(x[:rows])

    def in_place(x):
        x[...] = scaled(x)

    x = normal(6, 8)
    lockstep.assert_kernel(scaled, into, x, out=1)
    lockstep.assert_kernel(scaled, into, x, out="out")
    failure_of(lockstep.assert_kernel, scaled, lambda x, y: into(x, y, -1), x, out=1)
    lockstep.assert_kernel(scaled, in_place, x, overwrites=[0])
    lockstep.assert_kernel(in_place, in_place, x)
    failure_of(lockstep.assert_kernel, in_place, lambda x: None, x)


@pytest.mark.parametrize(("reference", "words"), [
    (lambda x: np.linalg.inv(x), "numpy.inv"),
    (lambda x: x + np.random.rand(4), "is random"),
    (lambda x: x + np.random.default_rng().random(4), "is random"),
    (lambda x: x if x.sum() > 0 else -x, "branches")])
def test_what_cannot_be_traced_names_its_line(reference, words):
    x = normal(4, 4)
    with pytest.raises(lockstep.Unsupported, match=rf"(?s){words}.*test_fused.py:\d+: .lambda x"):
        lockstep.assert_op(reference, x, got=x.copy())


def test_a_fault_in_tracing_blames_no_kernel(monkeypatch):
    monkeypatch.setitem(UFUNCS, "tanh", UFUNCS["arctan"])
    with pytest.raises(lockstep.TracingError):
        lockstep.assert_kernel(lambda x: np.tanh(x), np.tanh, normal(9))


def test_a_result_without_numbers_is_no_pass():
    x = -np.abs(normal(9))
    with pytest.raises(lockstep.Unproven):
        lockstep.assert_op(lambda x: np.sqrt(x) * 2, x, got=np.full(9, np.nan, "float32"))


def _by_rows(x):
    y = np.zeros_like(x)
    for i, row in enumerate(x):
        y[i, :i + 1] = row[:i + 1] * 2
    return y


@pytest.mark.parametrize("function", [
    _by_rows, lambda x: np.einsum("ij,kj->ik", x, x), lambda x: np.tensordot(x, x, ([0], [0])),
    lambda x: np.where(x > 0, x, 0.1 * x), lambda x: np.pad(x, 2, "reflect")[::-2] * 3,
    lambda x: np.concatenate([-x[:, 4:], x[:, :4]], -1), lambda x: np.tril(x).cumsum(1),
    lambda x: (x - x.mean(0)) / x.std(0), lambda x: np.linalg.norm(x, axis=1),
    lambda x: np.sort(x)[:, -3:] + 1, lambda x: x[np.arange(6), [1, 0, 7, 2, 2, 5]],
    lambda x: np.take_along_axis(x, np.argsort(x)[:, :2], 1), lambda x: np.clip(x, -1, 1)**3,
    lambda x: np.logaddexp(x, 0), lambda x: np.repeat(x, 2, 0).T.reshape(4, -1) / 3,
    lambda x: np.add.reduce(np.square(np.asarray(x)), 1), lambda x: np.outer(x[0], x[1])])
def test_numpy_functions_are_traced(function):
    x = normal(6, 8)
    lockstep.assert_kernel(function, function, x)
    failure_of(lockstep.assert_op, function, x, got=function(x) * np.float32(1.001))


@pytest.mark.parametrize(("keywords", "words"), [
    ({"axes": "n d"}, "like has 2 tensors"), ({"axes": "n d, n"}, "n cannot be 8"),
    ({"axes": "n d, d+1"}, "is not a number"), ({"sizes": {"x": 3}}, "does not name"),
    ({"keep": [2]}, "names operand 2"), ({"ranges": {0: (1, 0)}}, "is empty")])
def test_bad_rules_are_named(keywords, words):
    with pytest.raises(lockstep.InvalidArgument, match=words):
        lockstep.fuzz_op(norm, norm, like=(normal(4, 8), normal(8)), **keywords)
