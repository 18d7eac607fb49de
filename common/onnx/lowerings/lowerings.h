#pragma once

// Each family of lowerings, and the lowerings that several families use.

#include "common/import/quantised.h"
#include "common/onnx/site.h"

namespace lockstep::lowering {

void add_arithmetic(Lowerings& table);
void add_attention(Lowerings& table);
void add_casts(Lowerings& table);
void add_constants(Lowerings& table);
void add_control_flow(Lowerings& table);
void add_convolutions(Lowerings& table);
void add_functions(Lowerings& table);
void add_indexing(Lowerings& table);
void add_losses(Lowerings& table);
void add_movement(Lowerings& table);
void add_normalisation(Lowerings& table);
void add_pools(Lowerings& table);
void add_products(Lowerings& table);
void add_random(Lowerings& table);
void add_recurrent(Lowerings& table);
void add_reductions(Lowerings& table);
void add_resampling(Lowerings& table);
void add_runtime_attention(Lowerings& table);
void add_runtime_fusions(Lowerings& table);
void add_runtime_quantised(Lowerings& table);
void add_sampling(Lowerings& table);
void add_selection(Lowerings& table);
void add_spectra(Lowerings& table);

/// ONNX's Div, which truncates integers.
Wire quotient(const Wire& a, const Wire& b);
/// C's remainder, which has the sign of the dividend.
Wire truncated_remainder(const Wire& a, const Wire& b);
/// ONNX's Cast.
Wire converted(const Wire& x, ElementType type);

/// Up to this many terms in all, a product of 8-bit integers is computed in integers, which no
/// storage rounds. A larger one needs the speed of floats.
constexpr std::int64_t most_integer_terms = 1 << 20;

/// NumPy's `matmul`, for integers too.
Wire matrix_product(const Wire& a, const Wire& b);
/// What `product` gives for two tensors of 8-bit integers less their zero points, exactly, though
/// it works in floats. Each result has `depth` terms.
Wire integer_product(const Wire& a, const Wire& b, std::int64_t depth,
                     const std::function<Wire(const Wire&, const Wire&)>& product);
/// `round(x) + zero`, saturated to that type. `zero` may be left out.
Wire quantised(const Wire& x, const Wire& zero, ElementType type);

}  // namespace lockstep::lowering
