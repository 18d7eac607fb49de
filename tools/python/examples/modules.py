"""Holds real modules, eager and compiled, to their own code as the reference.

Usage: python modules.py [--compiled] [--backward] [NAME...]
It needs PyTorch, torchvision, timm and transformers. The weights are random.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import timm.layers as timm_layers
import torch
import transformers
from timm.layers import cbam
from timm.models import convnext, mlp_mixer, swin_transformer, vision_transformer
from torch import nn
from torchvision import models, ops
from transformers.models.bert import modeling_bert as bert
from transformers.models.gemma import modeling_gemma as gemma
from transformers.models.gpt2 import modeling_gpt2 as gpt2
from transformers.models.llama import modeling_llama as llama
from transformers.models.mixtral import modeling_mixtral as mixtral
from transformers.models.t5 import modeling_t5 as t5
from transformers.models.vit import modeling_vit as vit

import lockstep

Make = Callable[[], nn.Module]
SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4,
         "num_hidden_layers": 1, "vocab_size": 200}
LLAMA = transformers.LlamaConfig(num_key_value_heads=2, **SIZES)
MIXTRAL = transformers.MixtralConfig(num_key_value_heads=2, num_local_experts=4, **SIZES)
VIT = transformers.ViTConfig(image_size=16, patch_size=4, **SIZES)
BERT = transformers.BertConfig(**SIZES)


class Decoder(nn.Module):  # type: ignore[misc]
    """A layer with the rotary angles and the causal mask that its model would give it."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer, self.rotary = layer, llama.LlamaRotaryEmbedding(LLAMA)

    def forward(self, x: torch.Tensor) -> Any:
        length = x.shape[1]
        mask = torch.full((1, 1, length, length), torch.finfo(x.dtype).min, dtype=x.dtype).triu(1)
        angles = self.rotary(x, torch.arange(length)[None])
        return self.layer(x, position_embeddings=angles, attention_mask=mask)[0]


def floats(*shapes: Sequence[int]) -> Callable[[], list[torch.Tensor]]:
    return lambda: [torch.randn(*shape) for shape in shapes]


TOKENS, IMAGE = floats((2, 19, 64)), floats((2, 16, 12, 12))
MODULES: dict[str, tuple[Make, Callable[[], list[torch.Tensor]]]] = {
    "Linear": (lambda: nn.Linear(64, 48), TOKENS),
    "Bilinear": (lambda: nn.Bilinear(8, 9, 5), floats((7, 8), (7, 9))),
    "Conv1d": (lambda: nn.Conv1d(19, 8, 3, dilation=2), TOKENS),
    "Conv2d": (lambda: nn.Conv2d(16, 8, 3, 2, 1, groups=2), IMAGE),
    "Conv3d": (lambda: nn.Conv3d(3, 4, 3, padding=1), floats((1, 3, 5, 6, 7))),
    "ConvTranspose2d": (lambda: nn.ConvTranspose2d(16, 4, 3, 2, 1, 1), IMAGE),
    "LayerNorm": (lambda: nn.LayerNorm(64), TOKENS),
    "RMSNorm": (lambda: nn.RMSNorm(64, 1e-6), TOKENS),
    "GroupNorm": (lambda: nn.GroupNorm(4, 16), IMAGE),
    "BatchNorm2d": (lambda: nn.BatchNorm2d(16), IMAGE),
    "InstanceNorm2d": (lambda: nn.InstanceNorm2d(16, affine=True), IMAGE),
    "LPPool2d": (lambda: nn.LPPool2d(2, 3), IMAGE),
    "MaxPool2d": (lambda: nn.MaxPool2d(3, 2, 1), IMAGE),
    "AvgPool2d": (lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True), IMAGE),
    "AdaptiveAvgPool2d": (lambda: nn.AdaptiveAvgPool2d(5), IMAGE),
    "Upsample": (lambda: nn.Upsample(scale_factor=2, mode="bilinear"), IMAGE),
    "PixelShuffle": (lambda: nn.PixelShuffle(2), IMAGE),
    **{each.__name__: (each, TOKENS) for each in (
        nn.GELU, nn.SiLU, nn.Mish, nn.Hardswish, nn.ELU, nn.Softplus, nn.PReLU, nn.GLU)},
    "Softmax": (lambda: nn.Softmax(-1), TOKENS),
    "CosineSimilarity": (lambda: nn.CosineSimilarity(-1), floats((9, 64), (9, 64))),
    "SmoothL1Loss": (nn.SmoothL1Loss, floats((9, 64), (9, 64))),
    "CrossEntropyLoss": (nn.CrossEntropyLoss,
                         lambda: [torch.randn(9, 70), torch.randint(70, (9,))]),
    "Embedding": (lambda: nn.Embedding(50, 16), lambda: [torch.randint(50, (3, 9))]),
    "LSTM": (lambda: nn.LSTM(16, 24), floats((4, 2, 16))),
    "GRU": (lambda: nn.GRU(16, 24), floats((4, 2, 16))),
    "MultiheadAttention": (lambda: nn.MultiheadAttention(64, 4), floats(*[(19, 2, 64)] * 3)),
    "TransformerEncoderLayer": (lambda: nn.TransformerEncoderLayer(64, 4, 96), TOKENS),
    "torchvision.BasicBlock": (lambda: models.resnet.BasicBlock(16, 16), IMAGE),
    "torchvision.Bottleneck": (lambda: models.resnet.Bottleneck(16, 4), IMAGE),
    "torchvision.InvertedResidual": (lambda: models.mobilenetv2.InvertedResidual(16, 16, 1, 2),
                                     IMAGE),
    "torchvision.Fire": (lambda: models.squeezenet.Fire(16, 4, 8, 8), IMAGE),
    "torchvision.ShuffleUnit": (lambda: models.shufflenetv2.InvertedResidual(16, 16, 1), IMAGE),
    "torchvision.SqueezeExcitation": (lambda: ops.SqueezeExcitation(16, 4), IMAGE),
    "torchvision.CNBlock": (lambda: models.convnext.CNBlock(16, 0.5, 0), IMAGE),
    "timm.Mlp": (lambda: timm_layers.Mlp(64, 96), TOKENS),
    "timm.SwiGLU": (lambda: timm_layers.SwiGLU(64, 96), TOKENS),
    "timm.PatchEmbed": (lambda: timm_layers.PatchEmbed(12, 4, 16, 32), IMAGE),
    "timm.EcaModule": (lambda: timm_layers.EcaModule(16), IMAGE),
    "timm.CbamModule": (lambda: cbam.CbamModule(16, 0.5), IMAGE),
    "timm.BlurPool2d": (lambda: timm_layers.BlurPool2d(16), IMAGE),
    "timm.Block": (lambda: vision_transformer.Block(64, 4), TOKENS),
    "timm.MixerBlock": (lambda: mlp_mixer.MixerBlock(64, 19), TOKENS),
    "timm.ConvNeXtBlock": (lambda: convnext.ConvNeXtBlock(16, use_grn=True, ls_init_value=None),
                           IMAGE),
    "timm.SwinBlock": (lambda: swin_transformer.SwinTransformerBlock(
        32, (8, 8), 2, window_size=4, shift_size=2), floats((1, 8, 8, 32))),
    "LlamaRMSNorm": (lambda: llama.LlamaRMSNorm(64), TOKENS),
    "LlamaMLP": (lambda: llama.LlamaMLP(LLAMA), TOKENS),
    "LlamaAttention": (lambda: Decoder(llama.LlamaAttention(LLAMA, 0)), TOKENS),
    "LlamaDecoderLayer": (lambda: Decoder(llama.LlamaDecoderLayer(LLAMA, 0)), TOKENS),
    "MixtralSparseMoeBlock": (lambda: mixtral.MixtralSparseMoeBlock(MIXTRAL), TOKENS),
    "MixtralDecoderLayer": (lambda: Decoder(mixtral.MixtralDecoderLayer(MIXTRAL, 0)), TOKENS),
    "ViTEmbeddings": (lambda: vit.ViTEmbeddings(VIT), floats((2, 3, 16, 16))),
    "ViTLayer": (lambda: vit.ViTLayer(VIT), TOKENS),
    "BertLayer": (lambda: bert.BertLayer(BERT), TOKENS),
    "GemmaRMSNorm": (lambda: gemma.GemmaRMSNorm(64), TOKENS),
    "GPT2Block": (lambda: gpt2.GPT2Block(transformers.GPT2Config(n_embd=64, n_head=4), 0), TOKENS),
    "T5LayerFF": (lambda: t5.T5LayerFF(transformers.T5Config(
        d_model=64, d_ff=96, feed_forward_proj="gated-gelu")), TOKENS),
}


def outcome_of(name: str, dtype: torch.dtype, compiles: bool, backward: bool) -> str:
    make, make_inputs = MODULES[name]
    module = make().eval().to(dtype)
    inputs = [x.to(dtype) if x.is_floating_point() else x for x in make_inputs()]
    torch.compiler.reset()
    kernel = torch.compile(module) if compiles else module
    try:
        # The compiler's caches stay warm in this process.
        with torch.set_grad_enabled(backward):
            passed = lockstep.assert_kernel(module, kernel, *inputs, backward=backward,
                                            isolate=not compiles)
    except lockstep.Unproven:
        return "unproven"
    except (AssertionError, lockstep.Error) as error:
        return f"FAILED {type(error).__name__}: {error}"
    return passed.grade + (f" at {passed.sensitivity:.2g}" if passed.sensitivity else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MODULES))
    parser.add_argument("--compiled", action="store_true")
    parser.add_argument("--backward", action="store_true")
    given = parser.parse_args()
    print(f"seed {torch.seed()}")
    failures = 0
    for name in given.names:
        for dtype in (torch.float32, torch.bfloat16):
            start = time.monotonic()
            outcome = outcome_of(name, dtype, given.compiled, given.backward)
            failures += outcome.startswith("FAILED")
            print(f"{name:30} {dtype!s:15} {time.monotonic() - start:5.1f} s  {outcome}",
                  flush=True)
    print(f"{failures} of {2 * len(given.names)} failed")
    raise SystemExit(failures > 0)


if __name__ == "__main__":
    main()
