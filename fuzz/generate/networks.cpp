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

const Op& CaseBuilder::pick_layer() {
  static const std::vector<std::vector<std::string>> kinds{
      {"conv2d", "conv2d", "depthwise_conv2d", "matmul", "matmul"},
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
