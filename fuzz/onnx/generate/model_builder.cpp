#include "fuzz/onnx/generate/model_builder.h"

#include <set>

#include <lockstep/cpu.h>

#include "common/base/text.h"

namespace lockstep::fuzz::onnx_models {
namespace {

constexpr std::int64_t most_elements = 1 << 15;

/// Most models in use have one of these.
constexpr std::array<std::int64_t, 2> common_opsets{11, 21};

std::int64_t opset_for(const ModelConfig& config, Rng& rng) {
  std::int64_t first = 7;
  std::int64_t last = lowering::newest_opset;
  for (const ModelSupport& support : config.supports)
    std::tie(first, last) =
        std::pair{std::max(first, support.opsets[0]), std::min(last, support.opsets[1])};
  if (first > last) throw Unsupported("the engines have no opset in common that lockstep has");
  const std::int64_t common = rng.between(common_opsets[0], common_opsets[1]);
  return rng.coin() && common >= first && common <= last ? common : rng.between(first, last);
}

}  // namespace

NodeBuilder& NodeBuilder::with(std::string_view attribute, Value value) {
  attributes_.set(attribute, std::move(value));
  return *this;
}

NodeBuilder& NodeBuilder::maybe(std::string_view attribute, const List& choices,
                                std::int64_t since) {
  return model_.opset() >= since && model_.coin() ? with(attribute, model_.pick(choices)) : *this;
}

NodeBuilder& NodeBuilder::stating(std::string_view attribute, const Value& value,
                                  const Value& usual) {
  return value != usual || model_.chance(0.4) ? with(attribute, value) : *this;
}

NodeBuilder& NodeBuilder::stating(std::string_view attribute, const Dims& values,
                                  std::int64_t usual) {
  return stating(attribute, Value::list_of(values), List(values.size(), usual));
}

NodeBuilder& NodeBuilder::input(std::size_t position, const Var& value) {
  inputs_.resize(std::max(inputs_.size(), position + 1));
  inputs_[position] = value;
  return *this;
}

NodeBuilder& NodeBuilder::list(std::string_view attribute, std::size_t position, std::int64_t since,
                               const Dims& values) {
  return model_.opset() < since ? with(attribute, values) : input(position, model_.list(values));
}

Vars NodeBuilder::add_with(std::size_t outputs) {
  return model_.add_node(op_, inputs_, attributes_, outputs);
}

ModelBuilder::ModelBuilder(const ModelConfig& config, const rc::Random& random)
    : ShapeRng(random),
      config_(config),
      folder_(make_cpu_engine({.threads = 1})),
      builder_(*folder_, {}, lowering::Doubles::as_floats,
               lowering::Interpretation{.is_strict = true}),
      opset_(opset_for(config, *this)),
      scale_(static_cast<Scale>(weighted({80, 17, 3}))),
      role_change_(chance(0.3) ? 0.25 : 0),
      dynamic_axis_(chance(0.2) ? 0.5 : 0),
      constant_node_(chance(0.1) ? 0.6 : 0) {
  made_.definition.opset = opset_;
  counts_from_end_ = opset_ >= 11;
  if (chance(0.2)) mode_ = pick({ValueMode::wide, ValueMode::special});
  if (chance(0.25) && scale_ != Scale::real) usual_size_ = between(2, 4);
}

bool ModelBuilder::may_use(const std::string& op) const {
  return std::ranges::all_of(config_.supports,
                             [&](const auto& support) { return support.claims(op); });
}

bool ModelBuilder::may_use(ElementType type) const {
  return std::ranges::all_of(config_.supports,
                             [&](const auto& support) { return support.has_type(name_of(type)); });
}

std::int64_t ModelBuilder::size() {
  if (usual_size_ && chance(0.9)) return *usual_size_;
  if (scale_ == Scale::tiny) return positive(6);
  return scale_ == Scale::medium ? pick({1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17}) : between(6, 20);
}

std::int64_t ModelBuilder::channels() {
  return scale_ == Scale::real ? (chance(0.1) ? 3 : real_size(64)) : size();
}

Dims ModelBuilder::shape(int rank) {
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_batch = axis == 0 && rank > 2;
    dims.push_back(is_batch && (scale_ != Scale::tiny || coin()) ? pick({1, 1, 2})
                   : axis == (rank > 3 ? 1 : rank - 1)           ? channels()
                                                                 : size());
  }
  const std::int64_t limit = scale_ == Scale::real     ? most_elements / 4
                             : scale_ == Scale::medium ? 1024
                                                       : 256;
  // Channels are kept, as kernels have paths for their multiples.
  while (Shape(dims).elements() > limit)
    *std::max_element(
        dims.begin() +
            (rank > 3 && dims[1] * 8 < limit && Shape(dims).elements(2, rank) > 1 ? 2 : 0),
        dims.end()) /= 2;
  return dims;
}

Dims ModelBuilder::shape_within(const Dims& shape) {
  if (shape.size() < 2 || chance(0.6)) return within(shape);
  // Optimisers fold a constant that has one value for each channel.
  Dims channels(shape.size() - between(0, 1), 1);
  const std::size_t back = coin() ? 1 : shape.size() - 1;
  channels[channels.size() - back] = shape[shape.size() - back];
  return channels;
}

Dims ModelBuilder::shape_around(const Dims& shape) {
  const Shape wider = ShapeRng::partner(shape, std::max(5, static_cast<int>(shape.size())));
  return wider.elements() > 0 && coin() ? wider.dims() : shape_within(shape);
}

Dims ModelBuilder::axes(int rank) {
  Dims all = in_order(rank);
  const std::int64_t count = coin() ? 1 : between(1, rank);
  if (chance(0.65)) shuffle(all);
  all.erase(all.begin(), all.end() - count);
  if (chance(0.7)) std::ranges::sort(all);
  for (std::int64_t& each : all) each = spelling(each, rank);
  return all;
}

Dims ModelBuilder::permutation(int rank) {
  Dims order = in_order(rank);
  if (rank < 2) return order;
  // None, of the last two, channels to the back and to the front, and any.
  switch (weighted({2, 3, 2, 2, 4})) {
    case 0: break;
    case 1: std::swap(order[rank - 2], order[rank - 1]); break;
    case 2: std::rotate(order.begin() + 1, order.begin() + 2, order.end()); break;
    case 3: std::rotate(order.begin() + 1, order.end() - 1, order.end()); break;
    default: shuffle(order);
  }
  return order;
}

Constant ModelBuilder::drawn(ElementType type, const Dims& shape, Domain domain,
                             std::optional<ValueMode> mode) {
  const DType dtype = dtype_for(type);
  if (dtype == DType::int32) {
    const auto [least, greatest] = lowering::range_of(type);
    // The ends of int32 would stand for those of int64.
    const double far = pick({0x1p12, 0x1p25, 0x1p31 - 2});
    if (std::exchange(mode, std::nullopt)) domain = {-far, far};
    domain.low = std::max(std::ceil(domain.low), least);
    domain.high = std::clamp(std::floor(domain.high), domain.low, greatest);
  }
  require(Shape(shape).elements() <= most_elements, "it is too large");
  // An optimiser may regroup products, so no wide value is near the ends of float32.
  const Input input = draw_input(
      *this, {shape, dtype}, mode.value_or(chance(0.4) ? ValueMode::coarse : ValueMode::moderate),
      domain, {.special_values = false});
  return {type, held_as(type, input.values())};
}

Var ModelBuilder::tensor(const Constant& values, bool is_constant) {
  require(may_use(values.type) || is_constant, "an engine lacks the type");
  if (is_constant && chance(constant_node_) && may_use("Constant") &&
      (opset_ >= 9 || values.values->dtype() == DType::float32)) {
    Var made = node("Constant", {}).with("value", tensor_attribute(values)).add();
    values_.pop_back();
    return made;
  }
  const std::string name = fmt::format("{}{}", is_constant ? "c" : "x", ++names_);
  made_.set_tensor(name, values, is_constant);
  builder_.enter(name);
  if (is_constant) return {builder_.constant(values), name};
  for (int number = 0; Port::Axis & axis : body_.inputs.back().axes.value()) {
    // Axes of one size may well share a name.
    if (chance(dynamic_axis_))
      axis = {std::nullopt,
              coin() ? fmt::format("n{}", axis.size.value()) : fmt::format("{}_{}", name, number)};
    ++number;
  }
  return {builder_.input(made_.inputs.back(), values.type), name};
}

Var ModelBuilder::data(ElementType type, const Dims& shape, Domain domain,
                       std::optional<ValueMode> mode) {
  const bool is_constant = chance(role_change_ / 2);
  return values_.emplace_back(tensor(drawn(type, shape, domain, mode), is_constant));
}

Var ModelBuilder::weights(ElementType type, const Dims& shape, Domain domain) {
  const bool is_constant = !chance(role_change_);
  return tensor(drawn(type, shape, domain), is_constant);
}

Var ModelBuilder::mask(ElementType type, const Dims& shape) {
  const double lowest = type == ElementType::float16 ? -65504 : -std::numeric_limits<float>::max();
  const double left_out = pick({-infinity, lowest, -1e4});
  const std::int64_t length = shape.empty() ? 1 : shape.back();
  std::vector<double> values(Shape(shape).elements());
  // As with padding, each row keeps its start. A row without any score would be undefined.
  for (std::int64_t i = 0, kept = 0; i < std::ssize(values); ++i) {
    if (i % length == 0) kept = between(1, length);
    values[i] = i % length < kept ? 0 : left_out;
  }
  return tensor(lowering::constant_from(values, type, shape), coin());
}

Var ModelBuilder::parameter(ElementType type, const Dims& shape,
                            const std::vector<double>& values) {
  const auto is_extreme = [&](double x) {
    return dtype_for(type) == DType::int32 && std::abs(x) >= INT32_MAX;
  };
  const bool is_constant =
      !chance(role_change_ / 2) || !may_use(type) || std::ranges::any_of(values, is_extreme);
  Constant given = lowering::constant_from(values, type, shape);
  given.values = held_as(type, given.values);
  Var made = tensor(given, is_constant);
  // Its length decides a rank, so none of its axes is dynamic.
  if (!is_constant) body_.inputs.back().axes.reset();
  return made;
}

Var ModelBuilder::list(const Dims& values, ElementType type) {
  return parameter(type, {std::ssize(values)}, {values.begin(), values.end()});
}

Var ModelBuilder::partner(ElementType type, const Dims& shape, Domain domain) {
  Vars fitting = values_;
  std::erase_if(fitting,
                [&](const Var& each) { return each.type != type || each.dims() != shape; });
  if (!fitting.empty() && chance(0.4)) {
    Var shared = pick(fitting);
    if (domain.low < 0 || lies_in(shared, domain)) return shared;
  }
  if (mode_ && domain.low == Domain().low && domain.high == Domain().high && coin())
    return subject(type, shape, domain);
  return chance(0.35) ? data(type, shape, domain) : weights(type, shape, domain);
}

bool ModelBuilder::lies_in(const Var& value, Domain domain) {
  const HostTensor& known = builder_.known(value);
  for (std::int64_t i = 0; i < known.elements(); ++i) {
    if (!(known.at(i) >= domain.low && known.at(i) <= domain.high)) return false;
  }
  return true;
}

Value ModelBuilder::tensor_attribute(const Constant& values) {
  const std::string name = std::to_string(attribute_tensors_.size());
  attribute_tensors_[name] = values;
  return Dict{{"tensor", name}};
}

Vars ModelBuilder::add_node(const std::string& op, const Vars& inputs, const Dict& attributes,
                            std::size_t outputs) {
  require(may_use(op), "an engine lacks the op");
  Node made{"",
            op,
            collect<std::string>(inputs, &Var::name),
            {},
            attributes_from(attributes,
                            [&](const std::string& name) { return attribute_tensors_.at(name); })};
  builder_.enter(op);
  const lowering::Results results = lowering::lowered(
      op, {builder_, {inputs.begin(), inputs.end()}, made.attributes, opset_, outputs});
  Vars added;
  for (std::size_t i = 0; i < outputs; ++i) {
    require(results.at(i).shape().elements() <= most_elements, "its result is too large");
    require(may_use(results[i].type) || op == "Constant", "an engine lacks the type");
    added.push_back({results[i], made.outputs.emplace_back(fmt::format("v{}", ++names_))});
  }
  body_.nodes.push_back(std::move(made));
  values_.insert(values_.end(), added.begin(), added.end());
  return added;
}

Var ModelBuilder::branching(const Var& condition, const std::function<Var()>& then,
                            const std::function<Var()>& otherwise) {
  require(may_use("If"), "an engine lacks the op");
  lowering::Attributes branches;
  Vars results;
  for (const auto& [name, adding] :
       {std::pair{"then_branch", &then}, {"else_branch", &otherwise}}) {
    const auto first = std::ssize(body_.nodes);
    const Vars visible = values_;
    results.push_back((*adding)());
    branches[name].body = std::make_shared<lowering::Body>(
        lowering::Body{.outputs = {{results.back().name}},
                       .nodes = {body_.nodes.begin() + first, body_.nodes.end()}});
    body_.nodes.resize(first);
    values_ = visible;
  }
  require(results[0].spec() == results[1].spec() && results[0].type == results[1].type,
          "the branches differ");
  Var taken = results[lies_in(condition, {1, 1}) ? 0 : 1];
  taken.name = fmt::format("v{}", ++names_);
  body_.nodes.push_back({"", "If", {condition.name}, {taken.name}, branches});
  return values_.emplace_back(taken);
}

bool ModelBuilder::attempt(const std::function<void()>& adding) {
  const std::size_t nodes = body_.nodes.size();
  const Vars values = values_;
  try {
    adding();
    return true;
  } catch (const InvalidArgument&) {
    body_.nodes.resize(nodes);
    values_ = values;
    return false;
  }
}

std::optional<Case> ModelBuilder::finish() {
  std::set<std::string> used;
  for (const Node& each : body_.nodes) used.merge(lowering::uses_of(each));
  const double shown = chance(0.2) ? 0.4 : 0;
  for (const Node& each : body_.nodes) {
    if (each.op == "Constant" && &each != &body_.nodes.back()) continue;
    const bool is_last =
        std::ranges::none_of(each.outputs, [&](const auto& name) { return used.contains(name); });
    for (const std::string& name : each.outputs) {
      const bool is_spare = !used.contains(name) && chance(0.7);
      if ((is_last && name == each.outputs[0]) || is_spare || chance(shown))
        body_.outputs.push_back({name});
    }
  }
  made_.prune();
  std::optional<Case> made;
  attempt([&] {
    Case stated = case_with_nodes(made_);
    OnnxModel(*stated.model).check_guards();
    made = std::move(stated);
  });
  return made;
}

}  // namespace lockstep::fuzz::onnx_models
