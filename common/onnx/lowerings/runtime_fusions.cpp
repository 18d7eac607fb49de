// ONNX Runtime's ops that stand for a few of ONNX's in floats.

#include <algorithm>

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire lower_fused_matmul(const Site& n) {
  // The rows of such an operand come before its batch.
  const auto batch_first = [&](const Wire& x, const char* attribute) {
    if (!n.flag(attribute)) return x;
    require(x.rank() >= 3, "{} needs at least 3 axes", attribute);
    Dims order = last_axes(x, 0);
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    return permuted(x, order);
  };
  const Wire y = op("matmul", {batch_first(n[0], "transBatchA"), batch_first(n[1], "transBatchB")},
                    MatmulOptions{n.flag("transA"), n.flag("transB")});
  return n.number("alpha", 1) == 1 ? y : y * n.number("alpha");
}

/// `parameters` are in the order alpha, beta and gamma, or are the two ends of a Clip.
Wire activated(const Site& n, const Wire& x, const std::vector<std::optional<double>>& parameters) {
  const std::vector<std::string>& names = n.attribute("activation").texts;
  if (names.empty()) return x;
  const auto parameter = [&](std::size_t i) {
    return i < parameters.size() ? parameters[i] : std::nullopt;
  };
  if (names[0] == "Clip")
    return x("clip",
             ClipOptions{parameter(0).value_or(-infinity), parameter(1).value_or(infinity)});
  Attributes attributes;
  for (std::size_t i = 0; const char* name : {"alpha", "beta", "gamma"}) {
    if (const std::optional<double> given = parameter(i++))
      attributes[name] = number_attribute(*given);
  }
  return n.as(names[0], {x}, attributes)[0];
}

Wire lower_fused_gemm(const Site& n) {
  std::vector<std::optional<double>> parameters;
  for (const char* name : {"activation_alpha", "activation_beta", "activation_gamma"})
    parameters.push_back(n.has(name) ? std::optional(n.number(name)) : std::nullopt);
  return activated(n, n.as("Gemm", n.operands, n.attributes)[0], parameters);
}

Wire lower_fused_conv(const Site& n) {
  const std::vector<double>& parameters = n.attribute("activation_params").numbers;
  const Wire sums = n.as("Conv", {n[0], n[1], n.optional(2)}, n.attributes)[0];
  return activated(n, plus(sums, n.optional(3)), {parameters.begin(), parameters.end()});
}

Results normalised(const Site& n, std::string_view norm, const Wires& operands) {
  return n.as(norm, operands, {{"epsilon", number_attribute(n.number("epsilon", 1e-12))}});
}

Results lower_skip_layer_norm(const Site& n) {
  const Wire sum = plus(n[0] + n[1], n.optional(4));
  Results results = normalised(n, "LayerNormalization", {sum, n[2], n.optional(3)});
  results.push_back(sum);
  return results;
}

Results lower_skip_rms_norm(const Site& n) {
  const Wire sum = plus(n[0] + n[1], n.optional(3));
  const Results norm = normalised(n, "RMSNormalization", {sum, n[2]});
  return {norm[0], expanded(norm[1].like(0), norm[1].shape()), norm[1], sum};
}

Results lower_embed_layer_norm(const Site& n) {
  const auto rows = [&](const Wire& table, const Wire& ids) {
    guard_lengths(ids, table.size(0) - 1);
    return op("gather", {table, ids}, AxisOptions{});
  };
  Wire sum = rows(n[2], n[0]) + rows(n[3], n.optional(8) ? n[8] : iota(n[0], n[0].size(1)));
  if (n.optional(1)) sum = sum + rows(n[4], n[1]);
  const Wire lengths = n.optional(7) ? held_as(binary("equal", n[7], 1), ElementType::int32)(
                                           "sum", ReduceOptions{Dims{1}})
                                     : expanded(n[0].like(0), {n[0].size(0)});
  return {normalised(n, "LayerNormalization", {sum, n[5], n[6]})[0], lengths, sum};
}

}  // namespace

void add_runtime_fusions(Lowerings& table) {
  table[runtime_prefix + "Gelu"] = [](const Site& n) { return n[0]("gelu"); };
  table[runtime_prefix + "BiasGelu"] = [](const Site& n) { return (n[0] + n[1])("gelu"); };
  table[runtime_prefix + "FastGelu"] = [](const Site& n) {
    return n.as("Gelu", {plus(n[0], n.optional(1))}, {{"approximate", {.texts = {"tanh"}}}});
  };
  table[runtime_prefix + "QuickGelu"] = [](const Site& n) {
    const double alpha = n.number("alpha", 1.702F);
    return n[0] * (alpha == 1 ? n[0] : n[0] * alpha)("sigmoid");
  };
  table[runtime_prefix + "FusedMatMul"] = lower_fused_matmul;
  table[runtime_prefix + "FusedGemm"] = lower_fused_gemm;
  table[runtime_prefix + "FusedConv"] = lower_fused_conv;
  table[runtime_prefix + "SkipLayerNormalization"] = lower_skip_layer_norm;
  table[runtime_prefix + "SkipSimplifiedLayerNormalization"] = lower_skip_rms_norm;
  table[runtime_prefix + "EmbedLayerNormalization"] = lower_embed_layer_norm;
}

}  // namespace lockstep::lowering
