"""Kernels on an NVIDIA GPU. Without one, these tests are skipped."""

import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no CUDA device", allow_module_level=True)
triton = pytest.importorskip("triton")
tl = triton.language


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def attention(q, k, v):
    return (q @ k.mT / 8).softmax(-1) @ v


def product(a, b):
    return a @ b


@triton.jit
def product_tile(a, b, c, m, n, k, PRECISION: tl.constexpr, FAULT: tl.constexpr):
    rows = tl.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = tl.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for first in range(0, k // 32 * 32 if FAULT == "tail" else k, 32):
        across, down = first + tl.arange(0, 32)[None, :], first + tl.arange(0, 32)[:, None]
        left = tl.load(a + rows * k + across, (rows < m) & (across < k), 0)
        right = tl.load(b + down * n + columns, (down < k) & (columns < n), 0)
        total = tl.dot(left, right, total, input_precision=PRECISION)
        if FAULT == "narrow":
            total = total.to(c.dtype.element_ty).to(tl.float32)
    last = m - 1 if FAULT == "unwritten" else m
    tl.store(c + rows * n + columns, total, (rows < last) & (columns < n))


def triton_product(precision="ieee", fault=""):
    def kernel(a, b):
        (m, k), n = a.shape, b.shape[1]
        c = a.new_empty(m, n)
        grid = triton.cdiv(m, 32), triton.cdiv(n, 32)
        product_tile[grid](a.contiguous(), b.contiguous(), c, m, n, k, precision, fault)
        return c
    return kernel


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_each_attention_passes_and_another_scale_fails(backend, dtype):
    fused = torch.nn.functional.scaled_dot_product_attention
    operands = [random(1, 2, 200, 64, dtype=dtype) for _ in range(3)]
    with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
        lockstep.assert_kernel(attention, fused, *operands)
        with pytest.raises(AssertionError):
            lockstep.assert_kernel(attention, lambda *qkv: fused(*qkv, scale=0.13), *operands)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("depth", [100, 4100])
def test_products_on_tensor_cores_pass(dtype, depth):
    a, b = random(70, depth, dtype=dtype), random(depth, 90, dtype=dtype)
    lockstep.assert_kernel(product, triton_product(), a, b)
    lockstep.assert_kernel("matmul", triton_product(), a, b)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_cublas_passes_with_float32_sums(dtype, monkeypatch):
    for name in ("fp16", "bf16"):
        monkeypatch.setattr(torch.backends.cuda.matmul,
                            f"allow_{name}_reduced_precision_reduction", False)
    a, b = random(128, 4096, dtype=dtype), random(4096, 96, dtype=dtype)
    lockstep.assert_kernel(product, torch.matmul, a, b)
    lockstep.fuzz_op(product, torch.matmul, like=(a, b), axes="m k, k n", seconds=5, seed=1)


def test_tf32_passes_only_where_it_is_declared():
    a, b = random(64, 1024), random(1024, 64)
    lockstep.assert_kernel(product, triton_product("tf32"), a, b, precision="tf32")
    with pytest.raises(AssertionError):
        lockstep.assert_kernel(product, triton_product("tf32"), a, b)


@pytest.mark.parametrize("fault", ["tail", "narrow", "unwritten"])
def test_a_wrong_triton_kernel_fails(fault):
    a, b = random(70, 4100, dtype=torch.bfloat16), random(4100, 90, dtype=torch.bfloat16)
    with pytest.raises(AssertionError) as failure:
        lockstep.assert_kernel(product, triton_product(fault=fault), a, b)
    assert not isinstance(failure.value, lockstep.Unproven)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_compiled_norm_and_activation_pass(dtype):
    def layer(x, weight):
        normal = x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * weight
        return torch.nn.functional.silu(normal).log_softmax(-1)

    operands = random(33, 4096, dtype=dtype), random(4096, dtype=dtype)
    lockstep.assert_kernel(layer, torch.compile(layer), *operands)
