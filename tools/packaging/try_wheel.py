"""An installed wheel checks a fused kernel and a model, beside PyTorch and another protobuf."""

from collections.abc import Callable

import numpy as np
import onnx
import onnx.parser
import torch

import lockstep

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def reference(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return (q @ k.mT / 8).softmax(-1) @ v


def passes(kernel: Attention) -> bool:
    try:
        lockstep.assert_kernel(reference, kernel, *torch.randn(3, 1, 2, 32, 64).bfloat16())
    except AssertionError:
        return False
    return True


attention = torch.nn.functional.scaled_dot_product_attention
assert passes(attention)
assert not passes(lambda q, k, v: attention(q, k, v, scale=1 / 7))

MODEL = '<ir_version: 8, opset_import: ["": 17]> m (float[2] x) => (float[2] y) { y = Relu(x) }'
onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
x = np.array([-1, 2], np.float32)
assert lockstep.check("model.onnx", {"x": x}, engines="cpu")
assert lockstep.Model("model.onnx", "cpu")(x)["y"].numpy().tolist() == [0, 2]
