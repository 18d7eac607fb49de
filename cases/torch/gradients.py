"""Two gradients that PyTorch's CPU kernels add up in 16 bits. This needs only PyTorch."""

import torch
import torch.nn.functional as F

torch.set_num_threads(1)

x, weight, bias = torch.randn(1000, 4), torch.ones(4), torch.zeros(4)
x, weight, bias = (each.bfloat16().requires_grad_() for each in (x, weight, bias))
F.layer_norm(x, [4], weight, bias).sum().backward()
print(f"layer_norm: the bias's gradient is {bias.grad[0]}, and should be 1000")

q, k, v = (torch.ones(1, 1, n, 8).bfloat16().requires_grad_() for n in (64, 1, 1))
gradient = torch.zeros_like(q)
gradient[0, 0, [0, 1, 63], 0] = torch.tensor([256, 1, -256]).bfloat16()
F.scaled_dot_product_attention(q, k, v).backward(gradient)
print(f"attention: the value's gradient is {v.grad[0, 0, 0, 0]}, and should be 1")
