#include <numeric>

#include <lockstep/compile.h>

#include "fuzz/generate/case_builder.h"

namespace lockstep::fuzz {

bool CaseBuilder::add_network(Scale scale) {
  Value where = true;
  if (scale == Scale::quick_network) {
    const std::vector<EngineInfo> engines = config_.describe(config_.settings);
    const auto quick = std::ranges::find_if(engines, [](const EngineInfo& engine) {
      return engine.compiles && !engine.builds_programs;
    });
    if (quick == engines.end()) return false;
    where = quick->name;
  }
  if (!config_.compiles_all) case_.settings.set(compile_setting, where);
  for (const FieldInfo& pass : describe_fields<CompileOptions>()) {
    if (draw_.chance(0.06) && case_.settings.find(pass.name) == nullptr)
      case_.settings.set(pass.name, false);
  }
  if (draw_.coin()) draw_.aim_at_channels_first();
  length_ = static_cast<int>(draw_.between(3, 12));
  add_call(pick_layer());
  for (int attempts = 0; room() > 0 && attempts < 100; ++attempts) {
    const Id offered = draw_.chance(0.85) ? live_.back() : draw_.pick(live_);
    if (draw_.chance(0.08)) {
      add_motif(offered);
      continue;
    }
    const std::optional<Call> call = draw_call(pick_layer(), graph_.spec_of(offered));
    if (!call || call->result.shape.elements() == 0) continue;
    // An op that cannot take what it is offered starts a branch of its own.
    if (std::ranges::count(call->proposal.operands, graph_.spec_of(offered)) > 0 ||
        draw_.chance(0.1))
      add_call(*call, offered);
  }

  std::vector<Input> inputs = graph_.inputs();
  const double of_weights = draw_.chance(0.5) ? 1 : 0.6;
  for (Input& input : inputs)
    input.is_constant = draw_.chance(&input == inputs.data() ? 0.05 : of_weights);
  graph_ = Graph(std::move(inputs), graph_.steps(), {}, graph_.ops());
  // Now and then, one that a fusion would swallow.
  if (draw_.chance(0.25)) graph_.add_output(draw_.pick(graph_.steps()).result);
  graph_.add_final_outputs();
  return true;
}

bool CaseBuilder::are_targets(std::initializer_list<const char*> ops) const {
  return std::ranges::all_of(
      ops, [&](const char* op) { return std::ranges::count(config_.targets, op) > 0; });
}

void CaseBuilder::add_motif(Id x) {
  const auto [shape, dtype] = graph_.spec_of(x);
  // The other side of each product is at most this long.
  constexpr std::int64_t longest = 70;
  if (dtype != DType::float32 || shape.rank() == 0 || shape.elements() == 0 ||
      shape.elements() > std::min(max_elements_, max_work_) / longest)
    return;
  switch (draw_.between(0, shape.rank() >= 3 ? 3 : 2)) {
    case 0: return add_attention(x);
    case 1: return add_quantised_matmul(x);
    case 3: return add_group_norm(x);
    default: return add_quantisation(x);
  }
}

void CaseBuilder::add_attention(Id queries) {
  const Shape shape = graph_.spec_of(queries).shape;
  if (shape.rank() < 2 || !are_targets({"matmul", "softmax", "mul", "add"})) return;
  const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
    Dims sizes = draw_.within(std::span(shape.begin(), shape.rank() - 2)).dims();
    sizes.insert(sizes.end(), {rows, columns});
    return add_input({sizes}, mode_);
  };
  const std::int64_t length = draw_.between(2, draw_.coin() ? 9 : 40);
  const bool transposes = draw_.coin();
  const Id keys = transposes ? matrices(length, shape[-1]) : matrices(shape[-1], length);
  Id scores = add_step({"matmul", {queries, keys}, {{"transpose_b", transposes}}});
  for (const char* op : {"mul", "add"}) {
    if (draw_.coin())
      scores = add_step({op, {scores, add_input({draw_.within(shape.with(-1, length))}, mode_)}});
  }
  // Along another axis, it must not be fused.
  const Id weights = add_step({"softmax", {scores}, {{"axis", draw_.chance(0.85) ? -1 : -2}}});
  add_step({"matmul", {weights, matrices(length, draw_.between(2, 20))}});
}

void CaseBuilder::add_quantised_matmul(Id x) {
  if (!are_targets({"dequantise", "matmul"})) return;
  const TensorSpec spec = graph_.spec_of(x);
  const std::optional<Call> call = draw_call(config_.ops->at("dequantise"), spec);
  if (!call || !affordable({spec}, {spec.shape.with(-1, call->result.shape[0])}, spec.shape[-1]))
    return;
  add_call(*call, Graph::none);
  Step product{"matmul", {x, live_.back()}, {{"transpose_b", true}}};
  if (draw_.coin()) product.operands.push_back(add_input({{call->result.shape[0]}}, mode_));
  add_step(product);
}

void CaseBuilder::add_group_norm(Id x) {
  if (!are_targets({"layer_norm", "reshape"})) return;
  const Shape image = graph_.spec_of(x).shape;
  const std::int64_t groups = std::gcd(image[1], draw_.pick(Dims{image[1], 1, 2, 3, 4}));
  const Shape shape = groups == image[1] && draw_.coin()
                          ? image
                          : Shape{image[0], groups, image.elements() / image[0] / groups};
  Step norm{"layer_norm", {shape == image ? x : add_reshape(x, shape)}, {{"axis", 2}}};
  for (std::int64_t count = draw_.between(0, 2); count > 0; --count) {
    const Shape by_group = Shape().padded_to(shape.rank() - 1).with(0, groups);
    norm.operands.push_back(add_input({draw_.chance(0.7) ? by_group : draw_.within(shape)}, mode_));
  }
  const Id y = add_step(norm);
  if (shape != image) add_reshape(y, image);
}

void CaseBuilder::add_quantisation(Id x) {
  if (!are_targets({"div", "round", "add", "clip", "cast", "sub", "mul"})) return;
  const auto with_number = [&](const char* op, DType dtype, double number) {
    x = add_step({op, {x, graph_.add_input({"", {{}, dtype}, Fill{number}})}});
  };
  const double scale = draw_.pick({0.5, 2.0, 0.013, 0.7});
  const double zero = draw_.pick({0.0, 3.0, -5.0, 128.0});
  with_number("div", DType::float32, scale);
  x = add_step({"round", {x}});
  if (zero != 0) with_number("add", DType::float32, zero);
  x = add_step(
      {"clip", {x}, {{"min", draw_.pick({0, -8, -128})}, {"max", draw_.pick({7, 127, 255})}}});
  x = add_step({"cast", {x}, {{"dtype", "int32"}}});
  if (draw_.chance(0.3)) return;
  if (draw_.coin()) with_number("sub", DType::int32, draw_.coin() ? zero : 7);
  x = add_step({"cast", {x}, {{"dtype", "float32"}}});
  with_number("mul", DType::float32, draw_.coin() ? scale : 0.3);
}

const Op& CaseBuilder::pick_layer() {
  static const std::vector<std::vector<std::string>> kinds{
      {"conv2d", "conv2d", "conv2d", "depthwise_conv2d", "depthwise_conv2d", "matmul", "matmul",
       "matmul", "integer_matmul", "integer_conv2d", "layer_norm"},
      {"add", "add", "add", "mul", "mul", "sub", "div", "relu", "relu6", "clip", "sigmoid",
       "prelu"},
      {"batch_norm"},
      {"transpose", "transpose", "reshape", "reshape", "slice", "slice", "concat", "pad", "gather"},
      {"max_pool", "avg_pool", "conv2d_transpose", "mean", "sum", "max"}};
  const std::string last = calls_.empty() ? "" : calls_.back().first.op;
  const auto follows = [&](int kind) { return std::ranges::count(kinds[kind], last) > 0; };
  // Passes merge moves or leave them in place, and go wrong where one move meets another.
  if (follows(3) && draw_.chance(0.35)) return config_.ops->at(last);
  // As in real networks, a product is mostly followed by a norm or an activation.
  const int kind = follows(0) ? draw_.weighted({8, 40, 36, 8, 4, 4})
                              : draw_.weighted({calls_.empty() ? 200.0 : 22.0, 30, 6, 24, 9, 15});
  if (kind == std::ssize(kinds)) return pick_op();
  const std::string& name = draw_.pick(kinds[kind]);
  return std::ranges::count(config_.targets, name) > 0 ? config_.ops->at(name) : pick_op();
}

}  // namespace lockstep::fuzz
