"""What a kernel is given, and what it may do with that."""

import array
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
random = np.random.default_rng(1)
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "transposed": lambda x: x[:70, :70].T,
    "stepped": lambda x: x[1:9, 3::2],
    "rows repeated": lambda x: np.broadcast_to(x[0], (5, 160)),
    "columns repeated": lambda x: np.broadcast_to(x[:5, :1], (5, 160)),
    "reversed": lambda x: x[:8, ::-1],
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 150),
}


def floats(*shape: int) -> Any:
    return random.uniform(-1, 1, shape).astype("float32")


class Foreign:
    """An array of a library that has the standard protocols, and copies into row-major order."""

    def __init__(self, values: Any, device: str) -> None:
        self.values, self.dtype, self.device = values, values.dtype, device
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__

    def __array_namespace__(self) -> Any:
        return Foreign

    @staticmethod
    def asarray(values: Any, dtype: Any, device: str) -> "Foreign":
        return Foreign(np.array(values, dtype, order="C"), device)

    def permute_dims(self, axes: tuple[int, ...]) -> "Foreign":
        return Foreign(self.values.transpose(axes), self.device)


@pytest.mark.parametrize("dtype", ["float32", "float16", ">f4"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_operands_and_probes_keep_their_dtype_and_strides(layout: str, dtype: str) -> None:
    a = LAYOUTS[layout](floats(80, 160).astype(dtype))
    b = floats(3, a.shape[1]).astype(dtype).T
    seen = []

    def matmul(x: Any, y: Any) -> Any:
        assert not np.shares_memory(x, a)
        seen.append((x.dtype, x.strides, y.strides, x.ctypes.data % 64, x.flags.writeable))
        return (x.astype("float32") @ y.astype("float32")).astype(dtype)

    lockstep.assert_kernel("matmul", matmul, a, b)
    assert len(seen) > 1
    assert set(seen) == {(a.dtype, a.strides, b.strides, a.ctypes.data % 64, a.flags.writeable)}


@pytest.mark.parametrize("x", [floats(8, 5).T, np.ones((4, 6), "float32")[:, ::2]])
def test_a_kernel_that_ignores_strides_fails(x: Any) -> None:
    def relu(x: Any) -> Any:
        return np.maximum(np.lib.stride_tricks.as_strided(x, (x.size,), (4,)), 0).reshape(x.shape)

    lockstep.assert_kernel("relu", relu, x.copy())
    with pytest.raises(AssertionError, match="is wrong"):
        lockstep.assert_kernel("relu", relu, x)


def test_the_path_for_a_broadcast_operand_is_probed() -> None:
    def matmul(a: Any, b: Any) -> Any:
        return (a if a.strides[0] else a.astype("float16").astype("float32")) @ b

    a, b = np.broadcast_to(floats(5000), (3, 5000)), floats(5000, 4)
    lockstep.assert_kernel("matmul", np.matmul, a, b)
    with pytest.raises(AssertionError, match="probed"):
        lockstep.assert_kernel("matmul", matmul, a, b)


def test_each_operand_keeps_its_own_kind_and_values() -> None:
    x, half = floats(3, 4), floats(3, 4).astype("float16")
    seen: list[Any] = []

    def noting(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*operands: Any, **attributes: Any) -> Any:
            seen[:] = *operands, *attributes.values()
            return function(*operands, **attributes)

        return call

    lockstep.assert_kernel("add", noting(np.add), x, half)
    assert np.array_equal(seen[0], x) and seen[1].dtype == "float16"
    lockstep.assert_kernel("mul", noting(np.multiply), x, 2)
    assert type(seen[1]) is int
    lockstep.assert_kernel("gather", noting(np.take), x, np.int64([2, 0]), axis=1)
    assert seen[1].dtype == "int64"
    lockstep.assert_kernel("reshape", noting(lambda x, shape: x.reshape(shape)), x, shape=(2, 6))
    assert seen[1] == (2, 6)
    for other in (lockstep.tensor(x), array.array("f", [1, 2]), memoryview(x), np.float32(3)):
        lockstep.assert_kernel("neg", noting(np.negative if not isinstance(other, lockstep.Tensor)
                                             else lockstep.ops.neg), other)
        assert type(seen[0]) is type(other)


def test_another_library_is_served_by_the_standard_protocols() -> None:
    seen = []

    def matmul(a: Foreign, b: Foreign) -> Foreign:
        seen.append((a.device, a.dtype.name, b.values.strides))
        return Foreign(a.values @ b.values, a.device)

    a, b = Foreign(floats(4, 100), "card 1"), Foreign(floats(3, 100).T, "card 1")
    lockstep.assert_kernel("matmul", matmul, a, b)
    assert len(seen) > 1 and set(seen) == {("card 1", "float32", (4, 400))}
    with pytest.raises(lockstep.Unsupported, match="strides .* convert="):
        lockstep.assert_kernel("matmul", matmul, Foreign(floats(4, 200)[:, ::2], "card 1"), b)


def test_convert_gets_dense_numpy_arrays() -> None:
    def convert(x: Any) -> Foreign:
        assert x.dtype == "float32" and x.flags.c_contiguous
        return Foreign(x, "card 2")

    a = floats(100, 4).T
    lockstep.assert_kernel("matmul", lambda a, b: a.values @ b.values, a, Foreign(a.T, "card 1"),
                           convert=convert)


@pytest.mark.parametrize("convert", [None, np.copy])
def test_a_changed_operand_fails_unless_declared(convert: Any) -> None:
    def add(a: Any, b: Any) -> Any:
        y = a + b
        b[...] = 0
        return y

    a, b = floats(5), floats(5)
    for overwrites in ([], [0]):
        with pytest.raises(AssertionError, match="it changed its operand 1"):
            lockstep.assert_kernel("add", add, a, b, convert=convert, overwrites=overwrites)
    with pytest.raises(AssertionError, match="it changed its operand 1"):
        lockstep.fuzz_op("add", add, seed=1, convert=convert)
    lockstep.assert_kernel("add", add, a, b, convert=convert, overwrites=[1])
    lockstep.fuzz_op("add", add, cases=40, seed=1, convert=convert, overwrites=[1])
    assert b.all()
    with pytest.raises(ValueError, match="by position"):
        lockstep.assert_kernel("add", add, a, b, overwrites=[True])


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, lambda x: Foreign(x, "card")])
def test_a_result_over_its_operand_is_refused(wrap: Callable[[Any], Any]) -> None:
    x = np.abs(floats(12))
    for op, operand, got in (("relu", x, x), ("relu", x[:6], x[5:11]), ("reverse", x * 0, None)):
        with pytest.raises(lockstep.Unproven, match="shares memory with operand 0"):
            lockstep.assert_op(op, wrap(operand), got=wrap(operand if got is None else got))
    x[1::2] = -x[::2]
    lockstep.assert_op("neg", wrap(x[::2]), got=wrap(x[1::2]))


def test_a_view_is_a_right_result() -> None:
    x = floats(4, 6)
    lockstep.assert_op("reshape", x, got=x.reshape(3, 8), shape=[3, 8])
    lockstep.assert_op("transpose", x, got=x.T)
    lockstep.assert_op("reverse", x, got=x[::-1], axes=[0])
    lockstep.assert_op("slice", x, got=x[1:, :2], begin=[1, 0], end=[None, 2])
    lockstep.assert_op("gather", x, np.int32(2), got=x[2])
    lockstep.assert_op("broadcast_to", x, got=np.broadcast_to(x, (2, 4, 6)), shape=[2, 4, 6])
    lockstep.assert_op("cast", x, got=x, dtype=np.float32)
    with pytest.raises(AssertionError, match="is wrong"):
        lockstep.assert_op("transpose", x, got=x.reshape(6, 4))


def test_a_result_is_no_narrower_than_its_operands() -> None:
    def matmul(a: Any, b: Any) -> Any:
        return (a.astype("float32") @ b.astype("float32")).astype("float16")

    a, b = floats(8, 16), floats(16, 8)
    narrower = "the result is float16, which is narrower than float32"
    for precision in (None, "float32", "tf32"):
        with pytest.raises(AssertionError, match=narrower):
            lockstep.assert_op("matmul", a, b, got=matmul(a, b), precision=precision)
    with pytest.raises(AssertionError, match=narrower):
        lockstep.assert_kernel("matmul", matmul, a, b)
    with pytest.raises(AssertionError, match=narrower):
        lockstep.fuzz_op("matmul", matmul, seed=1)
    lockstep.assert_op("matmul", a, b, got=matmul(a, b), precision=np.float16)
    lockstep.assert_kernel("matmul", matmul, a, b.astype("float16"))


def test_narrow_operands_can_be_held_to_float32() -> None:
    def matmul(a: Any, b: Any) -> Any:
        return a.astype("float32") @ b.astype("float32")

    a, b = floats(4, 300).astype("float16"), floats(300, 4).astype("float16")
    lockstep.assert_kernel("matmul", matmul, a, b, precision=np.dtype("float32"))
    lockstep.fuzz_op("matmul", matmul, 120, "float32", cases=60, seed=1, dtypes=[np.float16])
    with pytest.raises(AssertionError, match="elements differ"):
        lockstep.fuzz_op("matmul", lambda a, b: (a @ b).astype("float32"), 120, "float32", seed=1,
                         dtypes=[np.float16])


def test_64_bits_are_not_narrowed_into_a_verdict() -> None:
    with pytest.raises(ValueError, match="not float32"):
        lockstep.assert_op("sub", [1700000060.0], [1700000000.0], got=[0.0])
    with pytest.raises(ValueError, match="not float32"):
        lockstep.assert_op("sub", np.float64([1700000000]), 1700000060, got=np.float64([0]))
    with pytest.raises(ValueError, match="not int32"):
        lockstep.assert_kernel("square", np.square, np.int64([100_000]))

    x = np.float32([0, 1, 100])
    lockstep.assert_op("exp", x, got=np.exp(x.astype(float)))
    with pytest.raises(AssertionError, match=r"at \[2\] got 1e\+300, wanted 2.688\d+e\+43"):
        lockstep.assert_op("exp", x, got=[1, np.e, 1e300])
    with pytest.raises(AssertionError, match="wanted -inf"):
        lockstep.assert_kernel("log", lambda x: np.log(x.astype(float)).clip(-1e300), x)
    with pytest.warns(lockstep.WeakBoundWarning, match="bounds of float32"):
        lockstep.assert_kernel("exp", np.exp, np.arange(3.0))


def test_integers_wrap_where_their_own_type_does() -> None:
    x = np.int8([100, -100, 3])
    lockstep.assert_kernel("add", np.add, x, x)
    lockstep.assert_op("add", x, x, got=np.int8([-56, 56, 6]))
    for operand, got in ((x, [127, -128, 6]), (x.astype("int32"), [-56, 56, 6])):
        with pytest.raises(AssertionError, match="2 of 3 elements differ"):
            lockstep.assert_op("add", operand, operand, got=np.int8(got))
    with pytest.raises(ValueError, match="not int32"):
        lockstep.assert_op("square", np.int64([65536]), got=np.int64([0]))
    lockstep.assert_op("square", np.int32([65536]), got=np.int32([0]))


def test_messages_have_the_true_dtypes() -> None:
    x = floats(2, 3).astype("float16")
    with pytest.raises(AssertionError, match=r"neg\(float16\[2,3\]\) is wrong: "
                                             r"got float16\[3,2\], wanted float16\[2,3\]"):
        lockstep.assert_op("neg", x, got=-x.T)
    with pytest.raises(AssertionError, match=r"neg\(int64\[1\]\) is wrong: got float64\[1\]"):
        lockstep.assert_kernel("neg", lambda x: x * -1.0, np.int64([4]))
    with pytest.raises(AssertionError, match=r"neg\(float16\["):
        lockstep.fuzz_op("neg", abs, seed=1, dtypes=[np.float16])


def test_ml_dtypes_arrays_stay_bfloat16() -> None:
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    x = floats(6, 4).astype(bfloat16).T
    lockstep.assert_kernel("neg", np.negative, x, precision=bfloat16)
    with pytest.raises(AssertionError, match=r"neg\(bfloat16\[4,6\]\) is wrong"):
        lockstep.assert_kernel("neg", lambda x: x if x.dtype == bfloat16 else -x, x)
