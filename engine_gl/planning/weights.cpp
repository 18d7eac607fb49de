#include "engine_gl/planning/weights.h"

#include <algorithm>
#include <map>

#include "common/base/numeric.h"
#include "common/base/text.h"

namespace lockstep::gl {
namespace {

/// The default budget then takes one 800 MHz core the 500 ms after which its driver kills a job.
constexpr std::int64_t cycles_per_unit = 6;

/// A user's kernel is taken to be as heavy as the heaviest of our functions.
constexpr Weight unknown_weight{200};

/// Beyond what plain arithmetic takes.
std::int64_t cycles_of(std::string_view expression) {
  const auto calls = [&](const char* name) { return expression.find(name) != std::string::npos; };
  if (calls("floored")) return unknown_weight.once;  // Its long division has up to 32 steps.
  constexpr std::array series{"precise_", "expm1", "log1p", "erf", "elu", "sigmoid", "softplus"};
  return std::ranges::any_of(series, calls) ? 15 : 0;
}

Weight elementwise_weight(const ShaderSpec& shader) {
  const std::string& expression = shader.defines.front().text;
  // Several inputs may broadcast, and then need coordinates. A compiler may work out each choice.
  return {(shader.inputs.size() == 1 ? 8 : 23) + cycles_of(expression) +
          (shader.baked.empty() ? 4 * std::ranges::count(expression, '?') : 0)};
}

/// Each of its lines is a link, a call of one, or a fetch.
std::int64_t chain_cycles(const ShaderSpec& shader) {
  std::int64_t cycles = 0;
  for (const std::string_view line : lines_of(shader.chain)) cycles += 3 + 2 * cycles_of(line);
  return cycles * shader.tile.value_or(Tile()).blocks();
}

}  // namespace

std::int64_t Weight::work(std::int64_t steps) const {
  return ceil_div(once + each_step * steps, cycles_per_unit);
}

Weight weight_of(const ShaderSpec& shader) {
  // Of each kernel's heaviest variant, with and without its loop, and a little more.
  static const std::map<std::string_view, Weight> weights{{"avg_pool_gradient", {6, 28}},
                                                          {"candidates", {18}},
                                                          {"chain", {16}},
                                                          {"col2im", {6, 27}},
                                                          {"concat", {34}},
                                                          {"conv_direct", {31, 17}},
                                                          {"conv_filter_direct", {6, 17}},
                                                          {"conv_integer", {20, 110}},
                                                          {"conv_tiled", {32, 14}},
                                                          {"conv_transpose_direct", {6, 36}},
                                                          {"copy", {6}},
                                                          {"depthwise", {32, 9}},
                                                          {"dequantise", {20}},
                                                          {"element_addresses", {16}},
                                                          {"epilogue", {31}},
                                                          {"extend", {31}},
                                                          {"fill", {4}},
                                                          {"from_texture", {12}},
                                                          {"gather", {40}},
                                                          {"im2col", {22}},
                                                          {"matmul_packed", {31, 6}},
                                                          {"matmul_quantised", {31, 110}},
                                                          {"matmul_tiled", {32, 8}},
                                                          {"matmul_vector", {5, 16}},
                                                          {"max_pool_gradient", {6, 27}},
                                                          {"merge", {140, 66}},
                                                          {"narrow", {20}},
                                                          {"normalise", {24}},
                                                          {"panels", {10}},
                                                          {"poison", {6}},
                                                          {"pool", {19, 14}},
                                                          {"pool_small", {9, 25}},
                                                          {"reduce", {5, 23}},
                                                          {"repack", {17}},
                                                          {"resize", {23}},
                                                          {"scan", {5, 19}},
                                                          {"scatter", {33, 62}},
                                                          {"scatter_scan", {80}},
                                                          {"strided", {16}},
                                                          {"to_texture", {6}},
                                                          {"transpose", {6}},
                                                          {"tuple_addresses", {12, 23}},
                                                          {"untile", {40}}};
  if (!shader.body.empty()) return unknown_weight;
  if (shader.kernel == "elementwise") return elementwise_weight(shader);
  const auto [once, each_step] = weights.at(shader.kernel);
  // The table has a product's tile at four blocks, and a line at two. A larger one may spill.
  const Tile tile = shader.tile.value_or(Tile());
  const std::int64_t usual_blocks = tile.columns > 1 ? 4 : 2;
  const std::int64_t times = tile.blocks() > usual_blocks ? 2 * tile.blocks() / usual_blocks : 1;
  return {times * once + chain_cycles(shader), times * each_step};
}

}  // namespace lockstep::gl
