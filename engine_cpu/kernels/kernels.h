#pragma once

// Each family of kernels, and what one family uses of another.

#include "common/ops/axes.h"
#include "engine_cpu/loop.h"

namespace lockstep::cpu {

void add_elementwise_kernels(Kernels& kernels);
void add_reduction_kernels(Kernels& kernels);
void add_normalisation_kernels(Kernels& kernels);
void add_matmul_kernels(Kernels& kernels);
void add_convolution_kernels(Kernels& kernels);
void add_gradient_kernels(Kernels& kernels);
void add_attention_kernels(Kernels& kernels);
void add_quantised_kernels(Kernels& kernels);
void add_pooling_kernels(Kernels& kernels);
void add_resize_kernels(Kernels& kernels);
void add_movement_kernels(Kernels& kernels);
void add_indexing_kernels(Kernels& kernels);

// Each of these leaves a 1 in the place of each axis.
Array sum(Workspace& workspace, const Array& x, AxisSet axes);
Array max(Workspace& workspace, const Array& x, AxisSet axes);
Array mean(Workspace& workspace, const Array& x, AxisSet axes);
Array logsumexp(Workspace& workspace, const Array& x, AxisSet axes);

Array transpose(Workspace& workspace, const Array& x, const Dims& permutation);

}  // namespace lockstep::cpu
