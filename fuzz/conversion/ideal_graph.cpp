#include "fuzz/conversion/ideal_graph.h"

#include "common/base/collect.h"

namespace lockstep::fuzz {
namespace {

Listed listed(HostTensor tensor) { return std::make_shared<const HostTensor>(std::move(tensor)); }

Listed scalar(double value) { return listed({{}, {static_cast<float>(value)}}); }

Dict with_shape(const Shape& shape) { return {{"shape", Value::list_of(shape)}}; }

bool is_index(const Step& step, std::size_t position) {
  return position == 1 && (step.op.starts_with("gather") || step.op.starts_with("scatter"));
}

bool has_quantised_step(const ModelRun& run, const std::set<Id>& values) {
  return std::ranges::any_of(values, [&](Id id) {
    return run.step_of(id) != nullptr && is_quantised_op(run.step_of(id)->source.value().op);
  });
}

/// Whether the step is left out, and its values in the run are taken as a constant.
bool is_leaf(const ModelRun& run, Id value) {
  return run.step_of(value) == nullptr ||
         (!run[value].varies &&
          (run[value].holds_levels || run[value].tensor.dtype() != DType::float32));
}

/// Whether the numbers within a node may come from the model, and not only from its op's formula.
bool has_stored_numbers(const ModelRun& run, const std::string& name) {
  const std::vector<Node>& nodes = run.parts().definition.body.nodes;
  const auto node = std::ranges::find(nodes, name, &Node::name);
  const auto is_constant = [&](const std::string& input) {
    return !input.empty() && (run.id_of(input) == Graph::none || !run[run.id_of(input)].varies);
  };
  const auto has_numbers = [](const auto& attribute) {
    return !attribute.second.numbers.empty() || attribute.second.tensor || attribute.second.body;
  };
  return node == nodes.end() || std::ranges::any_of(node->inputs, is_constant) ||
         std::ranges::any_of(node->attributes, has_numbers);
}

}  // namespace

IdealGraph::IdealGraph(const ModelPair& models, const Stretch& stretch)
    : is_quantised(has_quantised_step(models.original, stretch.original) ||
                   has_quantised_step(models.converted, stretch.converted)),
      models_(models),
      stretch_(stretch) {
  Part first{models.original, stretch.original};
  Part second{models.converted, stretch.converted};
  for (const Match& operand : stretch.operands) {
    const Listed real = listed(models.converted[operand.converted].tensor.read());
    second.written[operand.converted] = constant(real);
    if (!first.written.contains(operand.original))
      first.written[operand.original] = constant(listed(operand.real_value(models)));
  }
  Part first_clipping{first.run, first.values, true, first.written};
  Part second_clipping{second.run, second.values, true, second.written};
  original_clipped = original = write(first, stretch.result.original);
  const std::size_t original_weights = weights_.size();
  converted_clipped = converted = as_original(write(second, stretch.result.converted));
  settle_doubts(original_weights);
  if (first.has_skipped_clip) original_clipped = write(first_clipping, stretch.result.original);
  if (second.has_skipped_clip)
    converted_clipped = as_original(write(second_clipping, stretch.result.converted));
  if (graph.spec_of(original).dtype == graph.spec_of(converted).dtype) return;
  for (Id* result : {&original, &original_clipped, &converted, &converted_clipped})
    *result = as_float(*result);
}

Id IdealGraph::add(const std::string& op, std::vector<Id> operands, const Dict& attributes) {
  Step step{op, std::move(operands), attributes};
  step.source = {"", op};
  return graph.add_step(std::move(step));
}

Id IdealGraph::constant(const Listed& values) {
  // A quantised mask is the product of a level and a scale, and only one of those is huge.
  return graph.add_input({"", values->spec(), is_quantised ? values : with_tame_masks(values)});
}

Id IdealGraph::as_float(Id value) {
  return graph.spec_of(value).dtype == DType::float32
             ? value
             : add("cast", {value}, {{"dtype", "float32"}});
}

Id IdealGraph::as_original(Id value) {
  const Match& match = stretch_.result;
  if (match.is_quantised) {
    const Quantisation levels = models_.converted[match.converted].quantisation.value();
    const Id steps = add("sub", {as_float(value), constant(scalar(levels.zero))});
    value = add("mul", {steps, constant(scalar(levels.scale))});
  }
  if (!match.order.is_same()) {
    const ElementOrder back = match.order.inverse();
    value = add("transpose", {add("reshape", {value}, with_shape(back.sizes))},
                {{"perm", Value::list_of(back.perm)}});
  }
  return add("reshape", {value}, with_shape(models_.original[match.original].tensor.shape()));
}

Id IdealGraph::leaf(Part& part, Id value, const Step* user) {
  const ModelRun::Value& held = part.run[value];
  Listed values =
      part.run.step_of(value) == nullptr ? part.run.source_of(value) : listed(held.tensor.read());
  // Rows that are taken from a quantised table twice have the same errors.
  const bool is_table = user != nullptr && user->source.value().op == "Gather" &&
                        user->operands[0] == value && is_narrow_integer(held.type) && !held.varies;
  if (is_table) values = listed(dequantised(*values, 1, 0));
  const Id id = part.written[value] = constant(values);
  if (values->dtype() != DType::float32 || (held.varies && !held.holds_levels)) return id;

  ElementType type = held.type;
  if (user != nullptr && is_narrow_float(user->source.value().type) && !is_narrow_float(type) &&
      (values->elements() > 1 || has_stored_numbers(part.run, user->source->node)))
    type = user->source->type;
  if (held.holds_levels || is_table) type = ElementType::int8;
  // An exponent or a count is exact in any type.
  const bool is_whole = !is_narrow_integer(type) && values->elements() == 1 &&
                        values->at(0) == std::trunc(values->at(0));
  weights_.emplace_back(id, Weight{values, is_whole ? ElementType::float32 : type});
  return id;
}

Id IdealGraph::without_rounding(Part& part, const Step& step, const std::vector<Id>& operands) {
  const Id x = operands[0];
  const bool is_float = graph.spec_of(x).dtype == DType::float32;
  const bool was_integer = part.run.graph().spec_of(step.operands[0]).dtype == DType::int32;
  const DType result = part.run.graph().spec_of(step.result).dtype;
  if (is_float && was_integer && step.op == "cast" && result != DType::boolean) return x;
  const std::string& node_op = step.source.value().op;
  const bool quantises = is_quantised_op(node_op) || part.run[step.result].mixes_levels;
  // A cast to a float of 8 bits rounds and clips too.
  if (!is_float || !(quantises || node_op.starts_with("Cast"))) return Graph::none;
  if (step.op == "round") return x;
  if (step.op == "clip" && !part.clips) {
    part.has_skipped_clip = true;
    return x;
  }
  if (!quantises) return Graph::none;
  if (step.op == "cast" && result == DType::int32) return x;
  // A long integer product takes its operand digit by digit. As a float, one digit has it all.
  if (was_integer && step.op == "mod") return x;
  if (was_integer && step.op == "floor_div") return add("mul", {x, constant(scalar(0))});
  return Graph::none;
}

Id IdealGraph::write(Part& part, Id result) {
  const ModelRun& run = part.run;
  const auto id_for = [&](Id value, const Step* user) {
    return value == Graph::none           ? value
           : part.written.contains(value) ? part.written[value]
                                          : leaf(part, value, user);
  };
  for (const Id value : part.values) {
    if (is_leaf(run, value) || part.written.contains(value)) continue;
    const Step& step = *run.step_of(value);
    auto operands = collect<Id>(step.operands, [&](Id each) { return id_for(each, &step); });
    if (const Id same = without_rounding(part, step, operands); same != Graph::none) {
      part.written[value] = same;
      continue;
    }
    if (run[value].holds_levels) {
      leaf(part, value, nullptr);
      continue;
    }
    // Levels that are no longer whole take the step's other integers to floats too.
    bool takes_floats = false;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == Graph::none ||
          graph.spec_of(operands[i]).dtype == run[step.operands[i]].tensor.dtype())
        continue;
      takes_floats |= !is_index(step, i);
      if (is_index(step, i)) operands[i] = add("cast", {operands[i]}, {{"dtype", "int32"}});
    }
    for (std::size_t i = 0; takes_floats && i < operands.size(); ++i) {
      if (operands[i] != Graph::none && !is_index(step, i) &&
          graph.spec_of(operands[i]).dtype == DType::int32)
        operands[i] = as_float(operands[i]);
    }
    part.written[value] = add(step.op, std::move(operands), step.attributes);
  }
  // A result must come from a step, even if the part has none.
  return add("reshape", {id_for(result, nullptr)}, with_shape(run[result].tensor.shape()));
}

void IdealGraph::settle_doubts(std::size_t original_weights) {
  const std::array parts{std::span(weights_).first(original_weights),
                         std::span(weights_).subspan(original_weights)};
  for (std::size_t side = 0; side < parts.size(); ++side) {
    const auto has_levels = [](const auto& each) { return is_narrow_integer(each.second.type); };
    const bool doubts_levels =
        models_.quantises_anew || std::ranges::none_of(parts[1 - side], has_levels);
    for (const auto& [id, weight] : parts[side]) {
      const bool is_rounded =
          is_narrow_float(weight.type) || (is_narrow_integer(weight.type) && doubts_levels);
      // A weight that both models have is rounded in neither, or alike in both.
      const auto is_twin = [&own = weight](const auto& other) {
        return *other.second.values == *own.values;
      };
      if (is_rounded && std::ranges::none_of(parts[1 - side], is_twin))
        doubted_.emplace(id, weight);
    }
  }
}

bool IdealGraph::has_quantised_weights() const {
  return std::ranges::any_of(doubted_,
                             [](const auto& each) { return is_narrow_integer(each.second.type); });
}

std::map<Id, Noise> IdealGraph::doubts() const {
  // The weights of a product differ within a level. A table may well repeat its values.
  const bool has_product = models_.converted.depth_of(stretch_.converted) > 0;
  std::map<Id, Noise> all;
  for (const auto& [id, weight] : doubted_) {
    all[id] = is_narrow_integer(weight.type)
                  ? Noise{.random = std::vector<float>(weight.values->elements(), 0.5F),
                          .is_independent = has_product}
                  : Noise{.random = half_spacings(*weight.values, weight.type)};
  }
  return all;
}

}  // namespace lockstep::fuzz
