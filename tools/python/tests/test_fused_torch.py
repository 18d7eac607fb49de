"""Kernels against reference functions and modules in PyTorch."""

import copy

import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def failure_of(check, *args, **keywords):
    with pytest.raises(AssertionError) as caught:
        check(*args, **keywords)
    assert not isinstance(caught.value, lockstep.Unproven)
    return str(caught.value)


def attention(q, k, v):
    return (q @ k.mT / 8).softmax(-1) @ v


def test_attention_in_bfloat16():
    def kernel(q, k, v):
        return F.scaled_dot_product_attention(q, k[:, :, :100], v[:, :, :100])

    operands = tuple(torch.randn(3, 1, 2, 48, 64).bfloat16())
    lockstep.assert_kernel(attention, F.scaled_dot_product_attention, *operands)
    failure_of(lockstep.assert_op, attention, *operands, got=kernel(*operands) * 1.05)
    text = failure_of(lockstep.fuzz_op, attention, kernel, like=operands, seed=1,
                      axes="1 h n 64, 1 h m 64, 1 h m 64")
    names = {"attention": attention, "kernel": kernel}
    exec(text[text.index("def test_"):], names)
    failure_of(names["test_kernel_as_shrunk"])
    names["kernel"] = F.scaled_dot_product_attention
    names["test_kernel_as_shrunk"]()


@pytest.mark.parametrize("backward", [False, True])
def test_an_ignored_label_is_drawn(backward):
    def loss(x, labels):
        return F.cross_entropy(x, labels, reduction="none")

    operands = torch.randn(16, 50), torch.randint(50, (16,))
    lockstep.assert_kernel(loss, loss, *operands, backward=backward)
    failure_of(lockstep.assert_kernel, loss, lambda x, y: loss(x, y.clamp(min=0)), *operands,
               backward=backward)


def test_tied_positions_must_still_be_a_ranking():
    def route(x):
        return x.softmax(-1).topk(2).indices

    x = torch.tensor([[5.0, 1, 5, 5], *torch.eye(4) * 3 + torch.arange(4) / 4])
    got = route(x)
    for row, words in (([3, 0], ""), ([2, 2], "twice"), ([0, 1], "too high"), ([0, 9], "got 9")):
        got[0] = torch.tensor(row)
        if words:
            assert words in failure_of(lockstep.assert_op, route, x, got=got)
        else:
            lockstep.assert_op(route, x, got=got)


@pytest.mark.parametrize(("wanted", "given"), [
    (torch.float8_e4m3fn, torch.float32), (torch.float32, torch.float64),
    (torch.int8, torch.int64)])
def test_a_wider_dtype_is_wrong(wanted, given):
    x = torch.randn(8, 8)
    assert "where the reference gives" in failure_of(
        lockstep.assert_op, lambda x: (x * 2).to(wanted), x, got=(x * 2).to(given))


@pytest.mark.parametrize(("backward", "words"), [
    (lambda dy: dy.mul_(2), "wrote to the gradient"),
    (lambda dy: dy.as_strided(dy.shape, (dy.shape[1], 1)) * 2, "gradient for operand 0"),
    (lambda dy: dy.half().float() * 2, "gradient for operand 0"),
    (lambda dy: dy.clamp(-5, 5) * 2, "gradient for operand 0")])
def test_the_incoming_gradient_is_guarded(backward, words):
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x * 2)

    Double.backward = staticmethod(lambda _, dy: backward(dy))
    assert words in failure_of(lockstep.fuzz_op, lambda x: x * 2, Double.apply,
                               like=[torch.randn(4, 6)], backward=True, seed=1)


def test_a_wider_result_gets_the_gradient_of_the_reference():
    x = torch.randn(8, 64, dtype=torch.bfloat16)
    lockstep.assert_kernel(lambda x: x * 3, lambda x: x.float() * 3, x, backward=True,
                           intermediates="float32")


def test_a_scale_of_ones_is_drawn_with_both_signs():
    class Unsigned(nn.RMSNorm):
        def forward(self, x):
            return F.rms_norm(x, (64,), self.weight.abs())

    x = torch.randn(8, 64)
    assert "both signs" in failure_of(lockstep.assert_kernel, nn.RMSNorm(64), Unsigned(64), x)
    assert "both signs" in failure_of(lockstep.assert_kernel, torch.mul, lambda x, w: x * w.abs(),
                                      x, torch.ones(64))


def test_a_compiler_must_keep_work_in_place():
    def model(x, cache):
        cache.add_(x)
        return x * 2

    def forgetful(graph, _examples):
        return lambda *arguments: graph(*(x.clone() for x in arguments))

    torch.compile(model, backend=lockstep.checking_backend("eager"))(torch.randn(9), torch.randn(9))
    torch.compiler.reset()
    failure_of(torch.compile(model, backend=lockstep.checking_backend(forgetful)),
               torch.randn(9), torch.randn(9))


def test_8_bit_floats():
    def product(a, b, scale):
        return (a.float() @ b.float().T * scale).bfloat16()

    a, b = torch.randn(2, 24, 64).to(torch.float8_e4m3fn)
    lockstep.assert_kernel(product, product, a, b, torch.tensor(0.3))
    failure_of(lockstep.assert_kernel, product, lambda a, b, s: product(a, b, s * 1.03), a, b,
               torch.tensor(0.3))


def test_a_dropped_scale_shows_although_it_starts_at_one():
    class Unscaled(nn.LayerNorm):
        def forward(self, x):
            return F.layer_norm(x, self.normalized_shape) + self.bias

    module, x = nn.LayerNorm(32), torch.randn(5, 32)
    lockstep.assert_kernel(module, copy.deepcopy(module), x)
    lockstep.assert_kernel(module, Unscaled(32), x, parameters=False)
    assert "drawn again" in failure_of(lockstep.assert_kernel, module, Unscaled(32), x)
    assert bool((module.weight == 1).all())


@pytest.mark.parametrize("factor", [1, 1.001])
def test_gradients(factor):
    class Gate(torch.autograd.Function):
        @staticmethod
        def forward(context, gate, up):
            context.save_for_backward(gate, up)
            return F.silu(gate) * up

        @staticmethod
        def backward(context, dy):
            gate, up = context.saved_tensors
            sigmoid = gate.sigmoid()
            return dy * up * sigmoid * (1 + gate * (1 - sigmoid)), dy * gate * sigmoid * factor

    def check():
        lockstep.assert_kernel(lambda gate, up: F.silu(gate) * up, Gate.apply,
                               *torch.randn(2, 7, 33), backward=True)

    if factor == 1:
        check()
    else:
        assert "in the gradient for operand 1" in failure_of(check)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(3, 2, 1),
                                  nn.AdaptiveAvgPool2d(4)])
def test_gradients_of_pools(pool):
    lockstep.assert_kernel(pool, pool, torch.randn(2, 3, 9, 7).round(), backward=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("make", "shape"), [
    (lambda: nn.Conv2d(4, 6, 3, 2, 1, groups=2), (2, 4, 9, 9)),
    (lambda: nn.ConvTranspose3d(2, 3, 3, 2, 1), (1, 2, 3, 4, 5)),
    (lambda: nn.Sequential(nn.BatchNorm2d(4), nn.Mish(), nn.MaxPool2d(3, 2, 1)), (3, 4, 9, 9)),
    (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.AdaptiveAvgPool2d(4)), (3, 4, 9, 9)),
    (lambda: nn.TransformerEncoderLayer(32, 2, 48, 0, "gelu"), (9, 2, 32))])
def test_modules_are_their_own_references(make, shape, dtype):
    module, x = make().to(dtype), torch.randn(shape).to(dtype)
    lockstep.assert_kernel(module, module, x)
    gain = 1.002 if dtype == torch.float32 else 1.1
    failure_of(lockstep.assert_op, module, x, got=module(x) * gain)


@pytest.mark.parametrize(("reference", "words"), [
    (lambda x: torch.linalg.inv(x), "cannot trace"),
    (lambda x: F.dropout(x), "is random"),
    (lambda x: x if x.sum() > 0 else -x, "branches"),
    (lambda x: x / x.max().item(), "branches")])
def test_what_cannot_be_traced_names_its_line(reference, words):
    x = torch.randn(4, 4)
    with pytest.raises(lockstep.Unsupported, match=rf"(?s){words}.*torch.py:\d+: .lambda x"):
        lockstep.assert_op(reference, x, got=x.clone())


def test_a_compiler_is_held_to_its_source_graph():
    def wrong(graph, _examples):
        for node in graph.graph.nodes:
            if node.target is F.gelu:
                node.kwargs = {"approximate": "tanh"}
        graph.recompile()
        return graph.forward

    def model(x):
        return F.gelu(layer(x))

    layer, right = nn.Linear(16, 16), lockstep.checking_backend("aot_eager")
    for rows in (4, 4, 9):
        torch.compile(model, backend=right)(torch.randn(rows, 16))
    assert len(right.passes) == 2
    torch.compiler.reset()
    failure_of(torch.compile(model, backend=lockstep.checking_backend(wrong)), torch.randn(4, 16))
