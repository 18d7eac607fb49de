"""16-bit kernels, norms and layouts."""

import hashlib
import json

import numpy as np
import pytest

import lockstep

ROWS = {"ranks": 2, "sizes": {"min": 1}, "seed": 1, "cases": 300, "seconds": 100}


def normal(*shape, mean=0.0):
    return np.random.default_rng(len(shape)).normal(mean, 1, shape).astype(np.float32)


def cut_to_half(x):
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32).astype(np.float16)


def test_a_16_bit_result_is_rounded_to_nearest_unless_declared_otherwise():
    x = (1 + np.abs(normal(500))).astype(np.float16)
    product = x.astype(np.float32) ** 2
    lockstep.assert_op("mul", x, x, got=product.astype(np.float16))
    lockstep.assert_op("mul", x, x, got=product)
    lockstep.assert_op("mul", x, x, got=cut_to_half(product), rounding="any")
    with pytest.raises(AssertionError, match="rounds toward zero"):
        lockstep.assert_op("mul", x, x, got=cut_to_half(product))
    with pytest.raises(lockstep.InvalidArgument, match="nearest"):
        lockstep.assert_op("mul", x, x, got=product, rounding="up")


def test_a_long_sum_names_its_narrow_accumulator():
    x = normal(64, 8192).astype(np.float16)
    running = np.cumsum(x, 1, dtype=np.float16)[:, -1]
    with pytest.raises(AssertionError, match="a float16 accumulator would explain"):
        lockstep.assert_op("sum", x, got=running, axes=[1])
    lockstep.assert_op("sum", x, got=x.sum(1, np.float32).astype(np.float16), axes=[1])


def test_a_running_mean_of_whole_numbers_is_right():
    x = np.float32([-6, 5, 3, -8, -5, 0, 11])
    mean = squares = np.float32(0)
    for count, term in enumerate(x, 1):
        step = term - mean
        mean += step / np.float32(count)
        squares += step * (term - mean)
    assert mean != 0
    lockstep.assert_op("layer_norm", x, got=(x - mean) / np.sqrt(squares / np.float32(7) + 1e-5,
                                                                 dtype=np.float32))


def norm(x, variance_of):
    mean = x.mean(-1, keepdims=True)
    return (x - mean) / np.sqrt(variance_of(x, mean) + np.float32(1e-5))


def test_a_variance_that_cancels_fails_on_data_with_an_offset():
    x = normal(16, 768, mean=300)
    lockstep.assert_kernel("layer_norm", lambda x: norm(x, lambda x, _: x.var(-1)[:, None]), x)
    with pytest.raises(AssertionError, match="where rounding errs by"):
        lockstep.assert_kernel(
            "layer_norm", lambda x: norm(x, lambda x, m: (x * x).mean(-1)[:, None] - m * m), x)


def test_a_norm_is_probed_with_rows_whose_mean_is_not_0():
    row = normal(1, 384)
    with pytest.raises(AssertionError, match="whose mean is 3"):
        lockstep.assert_kernel(
            "layer_norm", lambda x: norm(x, lambda x, m: x.var(-1)[:, None] + m * m),
            np.concatenate([row, -row], 1))


def test_a_transform_error_can_be_declared():
    a, b = normal(4, 8), normal(8, 4)
    lockstep.assert_op("matmul", a, b, got=a @ b + np.float32(5e-5), transform_error=1e-5)
    with pytest.raises(AssertionError):
        lockstep.assert_op("matmul", a, b, got=a @ b + np.float32(5e-5))


def test_the_fuzzer_draws_masks():
    def softmax(x):
        terms = np.exp(x - x.max(-1, keepdims=True))
        is_masked = np.isneginf(x[:, :32]).all(-1, keepdims=True)
        return np.where(is_masked, np.float32("nan"), terms / terms.sum(-1, keepdims=True))

    with pytest.raises(AssertionError, match="got NaN"):
        lockstep.fuzz_op("softmax", softmax, max_elements=4096, **{**ROWS, "cases": 3000})


def in_memory_order(x):
    return -x.ravel("K").reshape(x.shape)


def test_the_fuzzer_draws_layouts_and_its_test_replays_them(tmp_path):
    with pytest.raises(AssertionError, match="operands are transposed") as failure:
        lockstep.fuzz_op("neg", in_memory_order, database=tmp_path, **ROWS)
    names = {"np": np, "lockstep": lockstep, "in_memory_order": in_memory_order}
    exec(str(failure.value).split("\n\n")[1], names)
    with pytest.raises(AssertionError, match="elements differ"):
        names["test_neg"]()
    with pytest.raises(AssertionError, match="after 0 cases"):
        lockstep.fuzz_op("neg", in_memory_order, database=tmp_path, **ROWS)
    lockstep.fuzz_op("neg", in_memory_order, contiguous=True, database=tmp_path, **ROWS)


def test_a_kernel_may_refuse_a_layout():
    def dense_only(x):
        if not x.flags.c_contiguous:
            raise ValueError("not contiguous")
        return in_memory_order(x)

    lockstep.fuzz_op("neg", dense_only, **ROWS)


@pytest.mark.parametrize(("layout", "strides"), [
    ("transposed", (4, 8)), ("strided", (24, 8)), ("padded", (16, 4)), ("broadcast", (0, 4))])
def test_a_layout_keeps_the_values(layout, strides):
    x = np.float32([[1, 2, 3], [1, 2, 3]])
    laid_out = lockstep.with_layout(x, layout)
    assert laid_out.strides == strides
    assert np.array_equal(laid_out, x)


def test_a_pass_has_its_grade_and_sensitivity():
    x = np.random.default_rng(1).random((4, 131_072), np.float32)
    assert lockstep.assert_op("neg", x, got=-x) == lockstep.Pass("proved")
    passed = lockstep.assert_op("sum", x, got=np.cumsum(x, 1)[:, -1], axes=[1])
    assert passed.grade == "statistical" and passed.sensitivity < 0.01
    with pytest.raises(AssertionError, match="too small"):
        lockstep.assert_op("sum", x, got=x[:, 1500:].sum(1), axes=[1])


@pytest.mark.parametrize("x", [
    np.full(100_000, 0.1), 1000 + np.linspace(0, 1, 30_000), [1e4] + [4e-4] * 50_000,
    np.sort(normal(50_000))])
def test_a_running_total_may_round_the_same_way_again_and_again(x):
    x = np.tile(np.float32(x), (8, 1))
    lockstep.assert_op("sum", x, got=np.cumsum(x, 1)[:, -1], axes=[1], allow_unproven=True)


def test_a_spread_that_could_hide_a_zero_proves_nothing():
    a, b = normal(16, 512).astype(np.float16), normal(1, 512, 16)[0].astype(np.float16)
    with pytest.raises(lockstep.Unproven):
        lockstep.assert_op("matmul", a, b, got=a @ b, accumulator="float16")


def test_rounding_to_nearest_keeps_subnormal_halves():
    x = np.zeros((1, 30_000), np.float16)
    lockstep.assert_op("softmax", x, got=x + np.float16(1 / 30_000))
    with pytest.raises(AssertionError, match="each is 0"):
        lockstep.assert_op("softmax", x, got=x.copy())


@pytest.mark.parametrize(("width", "variance_of"), [
    (4096, lambda x, _: x.var(-1, ddof=1)[:, None]),
    (768, lambda x, _: x.var(-1)[:, None] - np.float32(1e-5))])
def test_a_norm_with_the_wrong_count_or_epsilon_fails(width, variance_of):
    with pytest.raises(AssertionError, match="is wrong"):
        lockstep.assert_kernel("layer_norm", lambda x: norm(x, variance_of), normal(4, width))


def test_a_failure_that_an_earlier_release_kept_is_tried_first(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    declaration = (
        '{"lockstep_protocol": 1, "name": "the function", "device": "Python", "ops": {"neg": '
        '{"dtypes": ["float32"], "operands": 1, "min_rank": 0, "max_rank": 6, "sizes": {}, '
        '"shapes": {}, "attributes": {}}}, "arithmetic": {"operands": "float32", "accumulator": '
        '"float32", "results": "float32"}, "max_elements": 1048576}')
    digest = hashlib.sha256(json.dumps(["", "", declaration]).encode()).hexdigest()
    (tmp_path / f"neg-{digest[:16]}.json").write_text(json.dumps({
        "lockstep": 1, "name": "seed 1 case 7", "inputs": {"x0": {"shape": [], "data": [1234.5]}},
        "steps": [{"out": "t1", "op": "neg", "in": ["x0"]}]}))
    with pytest.raises(AssertionError, match="after 0 cases"):
        lockstep.fuzz_op("neg", lambda x: np.where(x == 1234.5, x, -x), database=tmp_path, cases=1)
