#include "fuzz/conversion/blame.h"

#include "common/base/text.h"
#include "fuzz/check/compare.h"

namespace lockstep::fuzz {
namespace {

using Nodes = std::vector<const Node*>;

std::string attribute_text(const lowering::Attribute& attribute) {
  Names parts = collect<std::string>(attribute.texts, quote);
  for (const std::int64_t each : attribute.integers) parts.push_back(std::to_string(each));
  for (const double each : attribute.numbers) parts.push_back(fmt::format("{:.6g}", each));
  return parts.size() == 1 ? parts[0] : "[" + join(parts, ",") + "]";
}

/// A converter clamps a mask to the range of the narrow type.
HostTensor within_range_of(ElementType type, HostTensor values) {
  if (values.dtype() != DType::float32 || !is_narrow_float(type)) return values;
  const auto end = static_cast<float>(largest_finite(type));
  for (float& value : values.values<float>()) value = std::clamp(value, -end, end);
  return values;
}

/// How a constant is unlike the original's, or "" if its type explains that.
std::string constant_difference(const HostTensor& got, ElementType type, HostTensor wanted) {
  wanted = within_range_of(type, std::move(wanted));
  if (got.dtype() != wanted.dtype()) return "";
  const bool is_float = got.dtype() == DType::float32;
  const double rounding = is_float ? epsilon_of(type) : 0;
  if (got.elements() != wanted.elements())
    return fmt::format("has the shape {}, where the original's has {}", to_string(got.shape()),
                       to_string(wanted.shape()));
  const double distance = rms_distance(got, wanted);
  if (distance <= rounding) return "";
  if (got.elements() <= 4) {
    const auto text_of = [](const HostTensor& values) {
      Names parts;
      for (std::int64_t i = 0; i < values.elements(); ++i)
        parts.push_back(fmt::format("{:.8g}", values.at(i)));
      return join(parts, ",");
    };
    return fmt::format("is {}, where the original's is {}", text_of(got), text_of(wanted));
  }
  if (got.shape().rank() == 2 && rms_distance(got, wanted, {wanted.shape(), {1, 0}}) <= rounding)
    return "is the transpose of the original's";
  if (is_float) {
    const auto [factor, rest] = best_factor(got, wanted);
    if (rest < distance / 4) return fmt::format("is {:.6g} times the original's", factor);
  }
  return "differs from the original's";
}

/// Null unless that operand of the node is a constant.
const ModelRun::Value* constant_at(const ModelRun& run, const Node& node, std::size_t position) {
  const Id id = position < node.inputs.size() ? run.id_of(node.inputs[position]) : Graph::none;
  return id == Graph::none || run[id].varies ? nullptr : &run[id];
}

/// The constant factors of these products, each with a product that takes it.
std::map<Id, Id> weights_in(const ModelRun& run, const std::set<Id>& values) {
  std::map<Id, Id> weights;
  for (const Id id : values) {
    if (!run.is_product(id)) continue;
    for (const Id operand : std::span(run.step_of(id)->operands).first(2)) {
      if (!run[operand].varies && run[operand].tensor.dtype() == DType::float32)
        weights[operand] = id;
    }
  }
  return weights;
}

/// The offset of the line that fits the weights to the original's, in the original's units. It is 0
/// if no line fits, or if rounding may explain the offset.
double shift_of(const HostTensor& got, const HostTensor& wanted, const ElementOrder& order) {
  constexpr std::int64_t fewest = 64;
  constexpr std::int64_t sampled = 4096;
  if (got.elements() < fewest) return 0;
  std::vector<std::array<double, 2>> points;
  for (std::int64_t i = 0; i < got.elements(); i += (got.elements() / sampled) | 1)
    points.push_back({wanted.at(order.is_same() ? i : order.source_of(i)), got.at(i)});
  const auto mean_of = [&](const auto& term) {
    double sum = 0;
    for (const auto& [x, y] : points) sum += term(x, y);
    return sum / static_cast<double>(points.size());
  };
  const double x0 = mean_of([](double x, double) { return x; });
  const double y0 = mean_of([](double, double y) { return y; });
  const double xx = mean_of([&](double x, double) { return (x - x0) * (x - x0); });
  const double yy = mean_of([&](double, double y) { return (y - y0) * (y - y0); });
  const double slope = mean_of([&](double x, double y) { return (x - x0) * (y - y0); }) / xx;
  const double rest = std::sqrt(std::max(yy - slope * slope * xx, 0.0));
  const double offset = y0 - slope * x0;
  // A whole step is 3.5 deviations of rounding, and is at least 1/512 of one of weights in 8 bits.
  // Weights far from 0 leave the offset uncertain.
  const bool is_shift = rest < std::sqrt(yy) / 4 && x0 * x0 < xx &&
                        std::abs(offset) > std::max(2.5 * rest, std::sqrt(yy) / 512);
  return is_shift ? offset / slope : 0;
}

class Blamer {
 public:
  Blamer(const ModelPair& models, const Alignment& alignment, const JudgedStretch& slip)
      : models_(models),
        converted_(models.converted),
        alignment_(alignment),
        slip_(slip),
        originals_(nodes_of(models.original, slip.stretch.original)) {
    std::set<Id> values = slip.stretch.own;
    std::erase_if(values, [&](Id id) { return alignment.explained.contains(id); });
    values.insert(slip.stretch.result.converted);
    suspects_ = nodes_of(converted_, values);
  }

  /// The plainest evidence comes first.
  Blame run() const {
    if (suspects_.empty()) return {};
    for (const auto test :
         {&Blamer::by_levels, &Blamer::by_weights, &Blamer::by_constants, &Blamer::by_attributes,
          &Blamer::by_lost_numbers, &Blamer::by_layout, &Blamer::by_factor}) {
      for (const Node* node : suspects_) {
        if (Blame blame = (this->*test)(*node); blame.node != nullptr) return blame;
      }
    }
    Nodes likely = suspects_;
    const auto prefer = [&](auto is_likely) {
      Nodes fewer = likely;
      std::erase_if(fewer, [&](const Node* node) { return !is_likely(*node); });
      if (!fewer.empty()) likely = fewer;
    };
    prefer([&](const Node& node) { return result_of(node).varies && !only_moves(node); });
    prefer([&](const Node& node) {
      return std::ranges::count(originals_, node.op, &Node::op) <
             std::ranges::count(suspects_, node.op, &Node::op);
    });
    prefer([&](const Node& node) { return has_product(node); });
    return {likely.back(), by_ops()};
  }

 private:
  const ModelRun::Value& result_of(const Node& node) const {
    return converted_[converted_.id_of(*std::ranges::find_if(
        node.outputs, [&](const auto& name) { return converted_.id_of(name) != Graph::none; }))];
  }

  bool only_moves(const Node& node) const { return converted_[result_of(node).root].node != &node; }

  bool has_same_size(const Node& node, const Node& original) const {
    const Id other = models_.original.id_of(original.outputs[0]);
    return other != Graph::none && models_.original[other].tensor.shape().elements() ==
                                       result_of(node).tensor.shape().elements();
  }

  bool has_product(const Node& node) const {
    return std::ranges::any_of(slip_.stretch.own, [&](Id id) {
      return converted_.is_product(id) && converted_.step_of(id)->source->node == node.name;
    });
  }

  /// Blames the node if `difference` finds one to each of the original's nodes with its op. It
  /// gives nothing for a node that has another job.
  Blame unless_twinned(
      const Node& node,
      const std::function<std::optional<std::string>(const Node&)>& difference) const {
    Blame blame;
    for (const Node* other : originals_) {
      if (other->op != node.op) continue;
      const std::optional<std::string> evidence = difference(*other);
      if (!evidence) continue;
      if (evidence->empty()) return {};
      if (blame.node == nullptr || other->name == node.name) blame = {&node, *evidence};
    }
    return blame;
  }

  /// Where levels are read with another scale than they were written with, the scale whose range is
  /// further from that of the values is taken for the wrong one.
  Blame by_levels(const Node& node) const {
    for (std::size_t i = 0; is_quantised_op(node.op) && i < node.inputs.size(); ++i) {
      const Id id = converted_.id_of(node.inputs[i]);
      if (id == Graph::none) continue;
      const std::optional<Quantisation> written = converted_[id].quantisation;
      const std::optional<Quantisation> read = converted_.quantisation_at(node, i + 1);
      if (!written || !read || written == read) continue;
      const ModelRun::Value* source = &converted_[id];
      while (!is_quantised_op(source->node->op))
        source = &converted_[converted_.id_of(source->node->inputs[0])];
      const auto text = [](const char* verb, const Quantisation& own, const Node& other,
                           const char* other_verb, const Quantisation& others) {
        return fmt::format(
            "it {} levels with the scale {:.6g} and the zero point {}, which {} {} with {:.6g} "
            "and {}",
            verb, own.scale, own.zero, quote(other.name), other_verb, others.scale, others.zero);
      };
      return misfit_of(*written, *source) > misfit_of(*read, *source)
                 ? Blame{source->node, text("writes", *written, node, "reads", *read)}
                 : Blame{&node, text("reads", *read, *source->node, "writes", *written)};
    }
    return {};
  }

  /// How far the ends of the levels' range are from those of the values that `source` stands for.
  double misfit_of(const Quantisation& levels, const ModelRun::Value& source) const {
    const auto judged =
        std::ranges::find(alignment_.stretches, converted_.id_of(source.name),
                          [](const JudgedStretch& each) { return each.stretch.result.converted; });
    if (judged == alignment_.stretches.end() || !judged->stretch.result.is_quantised) return 0;
    float low = 0;
    float high = 0;
    for (const float value : judged->judgement.wanted->values<float>())
      std::tie(low, high) = std::pair(std::min(low, value), std::max(high, value));
    const auto [least, greatest] = lowering::range_of(source.type);
    return std::abs((least - levels.zero) * levels.scale - low) +
           std::abs((greatest - levels.zero) * levels.scale - high);
  }

  /// Dequantised weights must be within half a step of some weights of the original.
  Blame by_weights(const Node& node) const {
    const ModelRun::Value& result = result_of(node);
    const ModelRun::Value* scale = constant_at(converted_, node, 1);
    if (result.varies || !node.op.ends_with("DequantizeLinear") || scale == nullptr) return {};
    const HostTensor got = result.tensor.read();
    const auto rms_of = [](const HostTensor& values) {
      double squares = 0;
      for (std::int64_t i = 0; i < values.elements(); ++i) squares += values.at(i) * values.at(i);
      return std::sqrt(squares / static_cast<double>(values.elements()));
    };
    Blame blame;
    for (const Id id : slip_.stretch.original) {
      const ModelRun::Value& other = models_.original[id];
      if (other.varies || other.name.empty() || other.tensor.dtype() != DType::float32 ||
          other.tensor.shape().elements() != got.elements())
        continue;
      const HostTensor wanted = other.tensor.read();
      double distance = rms_distance(got, wanted);
      if (got.shape() != wanted.shape() && wanted.shape().rank() == 2)
        distance = std::min(distance, rms_distance(got, wanted, {wanted.shape(), {1, 0}}));
      const double steps =
          (distance - epsilon_of(result.type)) * rms_of(wanted) / rms_of(scale->tensor.read());
      if (!(steps > 0.5)) return {};
      const auto [factor, rest] = best_factor(got, wanted);
      blame = {&node, rest < distance / 2
                          ? fmt::format("its weights are {:.3g} times the original's", factor)
                          : fmt::format("its weights are {:.3g} steps from the original's", steps)};
    }
    return blame;
  }

  Blame by_constants(const Node& node) const {
    if (only_moves(node)) return {};
    return unless_twinned(node, [&](const Node& other) -> std::optional<std::string> {
      // Where the fault is a shape, the twin's result may have another size.
      const bool is_only_twin =
          !slip_.judgement.got && std::ranges::count(originals_, node.op, &Node::op) == 1;
      if (!has_same_size(node, other) && !is_only_twin) return std::nullopt;
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const ModelRun::Value* own = constant_at(converted_, node, i);
        const ModelRun::Value* others = constant_at(models_.original, other, i);
        if (own == nullptr || others == nullptr) continue;
        // Dequantised weights have a test of their own.
        if (own->node != nullptr && is_quantised_op(own->node->op)) continue;
        const std::string text =
            constant_difference(own->tensor.read(), own->type, others->tensor.read());
        if (!text.empty()) return fmt::format("its operand {} {}", i, text);
      }
      return std::string();
    });
  }

  static std::string attribute_difference(const Node& node, const Node& other) {
    for (const auto& [name, attribute] : node.attributes) {
      const auto found = other.attributes.find(name);
      if (found == other.attributes.end() || name == "to") continue;
      const std::string own = attribute_text(attribute);
      const std::string others = attribute_text(found->second);
      if (own != others)
        return fmt::format("its {} is {}, where the original's is {}", name, own, others);
    }
    return "";
  }

  Blame by_attributes(const Node& node) const {
    if (only_moves(node)) return {};
    return unless_twinned(node,
                          [&](const Node& other) { return attribute_difference(node, other); });
  }

  Blame by_lost_numbers(const Node& node) const {
    const auto has_nan = [&](const std::string& name) {
      const Id id = converted_.id_of(name);
      return id != Graph::none && converted_[id].tensor.dtype() == DType::float32 &&
             std::ranges::any_of(converted_[id].tensor.to_vector(),
                                 [](float value) { return std::isnan(value); });
    };
    const bool is_first =
        std::ranges::any_of(node.outputs, has_nan) && std::ranges::none_of(node.inputs, has_nan);
    return is_first ? Blame{&node, "it is the first node that gives NaN"} : Blame();
  }

  Blame by_layout(const Node& node) const {
    if (!only_moves(node) || node.op.starts_with("Cast") || node.op == "Identity") return {};
    return unless_twinned(node, [&](const Node& other) -> std::optional<std::string> {
      if (!has_same_size(node, other)) return std::nullopt;
      const Shape& own = result_of(node).tensor.shape();
      const Shape& others =
          models_.original[models_.original.id_of(other.outputs[0])].tensor.shape();
      const std::string text = attribute_difference(node, other);
      return !text.empty() || own == others
                 ? text
                 : fmt::format("it gives the shape {}, where the original gives {}", to_string(own),
                               to_string(others));
    });
  }

  /// A result that is only too large or too small points to a node that scales it.
  Blame by_factor(const Node& node) const {
    const Judgement& judgement = slip_.judgement;
    if (!judgement.got || judgement.got->dtype() != DType::float32 ||
        (node.op != "Mul" && node.op != "Div") ||
        std::ranges::count(originals_, node.op, &Node::op) > 0 ||
        (constant_at(converted_, node, 0) == nullptr &&
         constant_at(converted_, node, 1) == nullptr))
      return {};
    const auto [factor, rest] = best_factor(*judgement.got, *judgement.wanted);
    if (!(rest < judgement.distance / 2)) return {};
    return {&node, fmt::format("the result is {:.3g} times the original's", factor)};
  }

  /// Tells of an op that the converter may have dropped.
  std::string by_ops() const {
    Names lacking;
    for (const Node* other : originals_) {
      if (std::ranges::count(suspects_, other->op, &Node::op) == 0)
        lacking.push_back(fmt::format("{} ({})", quote(other->name), other->op));
    }
    const bool is_dropped = lacking.size() == 1 && originals_.size() > suspects_.size();
    return is_dropped ? "the original also has " + lacking[0] + " here" : "";
  }

  const ModelPair& models_;
  const ModelRun& converted_;
  const Alignment& alignment_;
  const JudgedStretch& slip_;
  Nodes originals_;
  Nodes suspects_;
};

}  // namespace

std::vector<const Node*> nodes_of(const ModelRun& run, const std::set<Id>& values) {
  Nodes nodes;
  for (const Id id : values) {
    const Node* node = run[id].node;
    if (node != nullptr && node->op != "Constant" && node->op != "Shape" &&
        std::ranges::count(nodes, node) == 0)
      nodes.push_back(node);
  }
  return nodes;
}

std::optional<Blame> shifted_weights_in(const ModelPair& models, const Stretch& stretch) {
  const ModelRun& run = models.converted;
  const std::map<Id, Id> own = weights_in(run, stretch.own);
  const std::map<Id, Id> others = weights_in(models.original, stretch.original);
  if (own.size() != 1 || others.size() != 1) return std::nullopt;
  const auto [weights, product] = *own.begin();
  const HostTensor got = run[weights].tensor.read();
  const HostTensor wanted = models.original[others.begin()->first].tensor.read();
  if (got.elements() != wanted.elements()) return std::nullopt;
  double shift = shift_of(got, wanted, {});
  if (shift == 0 && wanted.shape().rank() == 2)
    shift = shift_of(got, wanted, {wanted.shape(), {1, 0}});
  const Nodes nodes = nodes_of(run, stretch.own);
  const auto user = std::ranges::find(nodes, run.step_of(product)->source->node, &Node::name);
  if (shift == 0 || user == nodes.end()) return std::nullopt;
  const Node* maker = run[run[weights].root].node;
  return Blame{
      maker != nullptr && is_quantised_op(maker->op) ? maker : *user,
      fmt::format("its weights are all {:.2g} {} the original's, as from a wrong zero point",
                  std::abs(shift), shift < 0 ? "below" : "above")};
}

bool are_twin_nodes(const ModelPair& models, const Stretch& stretch) {
  const auto computing = [](const ModelRun& run, std::set<Id> values) {
    std::erase_if(values, [&](Id id) { return !run[id].varies || run[id].root != id; });
    return nodes_of(run, values);
  };
  const Nodes own = computing(models.converted, stretch.converted);
  const Nodes others = computing(models.original, stretch.original);
  if (own.size() != 1 || others.size() != 1 || own[0]->op != others[0]->op) return false;
  for (std::size_t i = 0; i < std::max(own[0]->inputs.size(), others[0]->inputs.size()); ++i) {
    const ModelRun::Value* got = constant_at(models.converted, *own[0], i);
    const ModelRun::Value* wanted = constant_at(models.original, *others[0], i);
    if (got == nullptr && wanted == nullptr) continue;
    if (got == nullptr || wanted == nullptr ||
        !constant_difference(got->tensor.read(), got->type, wanted->tensor.read()).empty())
      return false;
  }
  return true;
}

Blame blame_for(const ModelPair& models, const Alignment& alignment, const JudgedStretch& slip) {
  return Blamer(models, alignment, slip).run();
}

}  // namespace lockstep::fuzz
