"""The same rules, on PyTorch's tensors and dtypes."""

from typing import Any

import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
torch = pytest.importorskip("torch")
torch.manual_seed(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("layout", [lambda x: x[:, :9].T, lambda x: x[1:4, 1::2],
                                    lambda x: x[0].expand(4, -1), lambda x: x[0].unfold(0, 90, 7),
                                    lambda x: x[:0], torch.nn.Parameter])
def test_operands_and_probes_are_the_callers_kind(layout: Any, dtype: Any) -> None:
    def kind(x: Any) -> tuple[Any, ...]:
        return x.dtype, x.device, x.stride(), x.storage_offset(), x.requires_grad

    def matmul(x: Any, y: Any) -> Any:
        assert (kind(x), kind(y)) == (kind(a), kind(b))
        return (x.float() @ y.float()).to(dtype)

    a = layout(torch.randn(70, 160).to(dtype))
    b = torch.randn(3, a.shape[1]).to(dtype).T
    lockstep.assert_kernel("matmul", matmul, a, b)


def test_writes_in_place_are_noticed() -> None:
    x = torch.randn(3, 9).bfloat16()
    with pytest.raises(AssertionError, match=r"bfloat16\[3,9\].* changed its operand 0"):
        lockstep.assert_kernel("relu", torch.relu_, x)
    for operand in (x, torch.nn.Parameter(x) * 2):
        lockstep.assert_kernel("relu", torch.relu_, operand, overwrites=[0])
    lockstep.assert_op("transpose", x, got=x.T)
    with pytest.raises(lockstep.Unproven, match="shares memory"):
        lockstep.assert_op("relu", x, got=x.abs_())
    y = torch.randn(9)
    with pytest.raises(lockstep.Unproven, match="shares memory"):
        lockstep.assert_op("relu", y.numpy(), got=y.abs_())


def test_a_dtype_stands_for_its_name() -> None:
    x = torch.randn(9)
    lockstep.assert_op("exp", x, got=x.exp().bfloat16(), precision=torch.bfloat16,
                       accumulator=torch.float32)
    lockstep.assert_kernel("cast", lambda x, dtype: x.to(dtype), x * 9, dtype=torch.int32)
    lockstep.fuzz_op("neg", torch.neg, cases=20, seed=1, dtypes=[torch.float16, torch.int32],
                     convert=torch.from_numpy)
    assert lockstep.tensor(x).astype(torch.bool).dtype == bool
    with pytest.raises(AssertionError, match="bfloat16, which is narrower than float16"):
        lockstep.assert_op("exp", x.half(), got=x.half().exp().bfloat16())
