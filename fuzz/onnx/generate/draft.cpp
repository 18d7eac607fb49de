#include "fuzz/onnx/generate/draft.h"

#include <numeric>
#include <set>

#include "common/base/text.h"

namespace lockstep::fuzz::drafting {
namespace {

constexpr std::int64_t most_elements = 1 << 15;

/// Most models in use have one of these.
constexpr std::array<std::int64_t, 2> common_opsets{11, 21};

std::int64_t opset_for(const ModelAim& aim, Dice& dice) {
  std::int64_t first = 7;
  std::int64_t last = lowering::newest_opset;
  for (const ModelSupport& support : aim.supports)
    std::tie(first, last) =
        std::pair{std::max(first, support.opsets[0]), std::min(last, support.opsets[1])};
  if (first > last) throw Unsupported("the engines have no opset in common that lockstep has");
  const std::int64_t common = dice.between(common_opsets[0], common_opsets[1]);
  return dice.coin() && common >= first && common <= last ? common : dice.between(first, last);
}

}  // namespace

NodeDraft& NodeDraft::with(std::string_view attribute, Value value) {
  attributes_.set(attribute, std::move(value));
  return *this;
}

NodeDraft& NodeDraft::maybe(std::string_view attribute, const List& choices, std::int64_t since) {
  return draft_.opset() >= since && draft_.coin() ? with(attribute, draft_.pick(choices)) : *this;
}

NodeDraft& NodeDraft::stating(std::string_view attribute, const Value& value, const Value& usual) {
  return value != usual || draft_.chance(0.4) ? with(attribute, value) : *this;
}

NodeDraft& NodeDraft::stating(std::string_view attribute, const Dims& values, std::int64_t usual) {
  return stating(attribute, Value::list_of(values), List(values.size(), usual));
}

NodeDraft& NodeDraft::input(std::size_t position, const Edge& value) {
  inputs_.resize(std::max(inputs_.size(), position + 1));
  inputs_[position] = value;
  return *this;
}

NodeDraft& NodeDraft::list(std::string_view attribute, std::size_t position, std::int64_t since,
                           const Dims& values) {
  return draft_.opset() < since ? with(attribute, values) : input(position, draft_.list(values));
}

Edges NodeDraft::add_with(std::size_t outputs) {
  return draft_.add_node(op_, inputs_, attributes_, outputs);
}

Draft::Draft(const ModelAim& aim, const rc::Random& random)
    : Dice(random),
      aim_(aim),
      builder_(aim.folder, {}, lowering::Doubles::as_floats, lowering::Reading{.is_strict = true}),
      opset_(opset_for(aim, *this)),
      scale_(static_cast<Scale>(weighted({80, 17, 3}))),
      role_change_(chance(0.3) ? 0.25 : 0),
      dynamic_axis_(chance(0.2) ? 0.5 : 0),
      constant_node_(chance(0.1) ? 0.6 : 0) {
  form_.opset = opset_;
  if (chance(0.25) && scale_ != Scale::real) usual_size_ = between(2, 4);
}

bool Draft::may_use(const std::string& op) const {
  return std::ranges::all_of(aim_.supports,
                             [&](const auto& support) { return support.has_op(op); });
}

bool Draft::may_use(ElementType type) const {
  return std::ranges::all_of(aim_.supports,
                             [&](const auto& support) { return support.has_type(name_of(type)); });
}

std::int64_t Draft::size() {
  if (usual_size_ && chance(0.9)) return *usual_size_;
  if (scale_ == Scale::tiny) return pick({1, 1, 2, 2, 3, 3, 4, 5, 6});
  return scale_ == Scale::medium ? pick({1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17}) : between(6, 20);
}

std::int64_t Draft::channels() {
  return scale_ == Scale::real ? pick({3, 8, 16, 16, 24, 32, 33, 48, 64}) : size();
}

Dims Draft::shape(int rank) {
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

Dims Draft::shape_within(const Dims& shape) {
  if (chance(0.3)) return shape;
  const int rank = static_cast<int>(shape.size());
  Dims within(rank, 1);
  const int form = weighted({2, 3, 2, 3});
  for (int axis = 0; axis < rank; ++axis) {
    const std::array keeps{false, axis == 1, axis == rank - 1, coin()};
    if (keeps.at(form)) within[axis] = shape[axis];
  }
  while (!within.empty() && within[0] == 1 && chance(0.7)) within.erase(within.begin());
  return within;
}

Dims Draft::shape_around(const Dims& shape) {
  Dims around = shape_within(shape);
  if (!chance(0.2)) return around;
  for (std::size_t back = 1; back <= around.size(); ++back) {
    if (shape[shape.size() - back] == 1 && coin()) around[around.size() - back] = between(2, 3);
  }
  if (shape.size() < 5 && coin()) {
    around = Shape(around).padded_to(static_cast<int>(shape.size()) + 1);
    around[0] = between(1, 2);
  }
  return around;
}

std::int64_t Draft::spelt(std::int64_t axis, int rank) {
  return opset_ >= 11 && chance(0.35) ? axis - rank : axis;
}

Dims Draft::axes(int rank) {
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  const std::int64_t count = coin() ? 1 : between(1, rank);
  if (chance(0.65)) shuffle(all);
  all.erase(all.begin(), all.end() - count);
  if (chance(0.7)) std::ranges::sort(all);
  for (std::int64_t& each : all) each = spelt(each, rank);
  return all;
}

Dims Draft::permutation(int rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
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

std::vector<double> Draft::values_in(Domain domain, ElementType type, std::int64_t count) {
  const bool is_float = dtype_for(type) == DType::float32;
  if (type == ElementType::boolean) domain = {0, 1};
  if (dtype_for(type) == DType::int32)
    domain.low = std::max(domain.low, lowering::range_of(type)[0]);
  // Whole numbers and halves meet ties and thresholds.
  const double grain = !is_float ? 1 : pick({0.0, 0.0, 0.0, 1.0, 0.5});
  const bool is_uniform = chance(count == 1 ? 0.3 : 0.03);
  const double same = pick({0, 1, 1, -1, 2});
  std::vector<double> values(count);
  for (double& value : values) {
    value = domain.low + unit() * (domain.high - domain.low);
    const double rounder = is_uniform  ? same
                           : grain > 0 ? std::round(value / grain) * grain + 0.0
                                       : value;
    if (rounder >= domain.low && rounder <= domain.high) value = rounder;
    if (!is_float)
      value = std::clamp(std::round(value), std::ceil(domain.low),
                         std::max(std::ceil(domain.low), std::floor(domain.high)));
  }
  return values;
}

Edge Draft::hold(ElementType type, const Dims& shape, const std::vector<double>& values,
                 bool is_constant) {
  require(may_use(type) || is_constant, "an engine lacks the type");
  require(Shape(shape).elements() <= most_elements, "it is too large");
  const std::string name = fmt::format("{}{}", is_constant ? "c" : "x", ++names_);
  lowering::Constant constant = lowering::constant_from(values, type, shape);
  if (type == ElementType::float16)
    constant =
        lowering::decode_constant(lowering::format_of(type).encode(*constant.values), type, shape);
  const Input input{name, constant.values->spec(), constant.values};
  add_tensor(made_, input, type, is_constant);
  builder_.enter(name);
  return {is_constant ? builder_.constant(constant) : builder_.input(input, type), name};
}

Edge Draft::tensor(ElementType type, const Dims& shape, const std::vector<double>& values,
                   bool is_constant) {
  if (is_constant && chance(constant_node_) && may_use("Constant") &&
      (opset_ >= 9 || dtype_for(type) == DType::float32)) {
    Edge made = node("Constant", {}).with("value", tensor_attribute(type, shape, values)).add();
    values_.pop_back();
    return made;
  }
  Edge held = hold(type, shape, values, is_constant);
  Names axes(shape.size());
  for (std::size_t axis = 0; axis < shape.size() && !is_constant; ++axis) {
    // Axes of one size may well share a name.
    if (chance(dynamic_axis_))
      axes[axis] = coin() ? fmt::format("n{}", shape[axis]) : fmt::format("{}_{}", held.name, axis);
  }
  if (axes != Names(shape.size())) form_.dynamic[held.name] = axes;
  return held;
}

Edge Draft::data(ElementType type, const Dims& shape, Domain domain) {
  const bool is_constant = chance(role_change_ / 2);
  return values_.emplace_back(
      tensor(type, shape, values_in(domain, type, Shape(shape).elements()), is_constant));
}

Edge Draft::weights(ElementType type, const Dims& shape, Domain domain) {
  const bool is_constant = !chance(role_change_);
  return tensor(type, shape, values_in(domain, type, Shape(shape).elements()), is_constant);
}

Edge Draft::parameter(ElementType type, const Dims& shape, const std::vector<double>& values) {
  Edge made = tensor(
      type, shape, values,
      !chance(role_change_ / 2) || !may_use(type) || std::ranges::any_of(values, [&](double x) {
        return dtype_for(type) == DType::int32 && std::abs(x) >= INT32_MAX;
      }));
  // Its length decides a rank.
  form_.dynamic.erase(made.name);
  return made;
}

Edge Draft::list(const Dims& values, ElementType type) {
  return parameter(type, {std::ssize(values)}, {values.begin(), values.end()});
}

Edge Draft::partner(ElementType type, const Dims& shape, Domain domain) {
  Edges fitting = values_;
  std::erase_if(fitting,
                [&](const Edge& each) { return each.type != type || each.dims() != shape; });
  if (!fitting.empty() && chance(0.4)) {
    Edge shared = pick(fitting);
    if (domain.low < 0 || lies_in(shared, domain)) return shared;
  }
  return chance(0.35) ? data(type, shape, domain) : weights(type, shape, domain);
}

Edge Draft::earlier() { return values_.empty() ? Edge() : pick(values_); }

bool Draft::lies_in(const Edge& value, Domain domain) {
  const HostTensor& known = builder_.known(value);
  for (std::int64_t i = 0; i < known.elements(); ++i) {
    if (!(known.at(i) >= domain.low && known.at(i) <= domain.high)) return false;
  }
  return true;
}

Value Draft::tensor_attribute(ElementType type, const Dims& shape,
                              const std::vector<double>& values) {
  return Dict{{"tensor", hold(type, shape, values, true).name}};
}

lowering::Constant Draft::constant_named(const std::string& name) const {
  const Input& held = made_.graph.inputs().at(made_.graph.id_of(name));
  return {type_in(form_, held), held.values()};
}

Edges Draft::add_node(const std::string& op, const Edges& inputs, const Dict& attributes,
                      std::size_t outputs) {
  require(may_use(op), "an engine lacks the op");
  builder_.enter(op);
  const lowering::Results results = lowering::lowered(
      op,
      {builder_,
       {inputs.begin(), inputs.end()},
       attributes_from(attributes, [&](const std::string& name) { return constant_named(name); }),
       opset_,
       outputs});
  ModelNode made{op, collect<std::string>(inputs, &Edge::name), {}, attributes};
  Edges edges;
  for (std::size_t i = 0; i < outputs; ++i) {
    require(results.at(i).shape().elements() <= most_elements, "its result is too large");
    require(may_use(results[i].type) || op == "Constant", "an engine lacks the type");
    edges.push_back({results[i], made.out.emplace_back(fmt::format("v{}", ++names_))});
  }
  form_.nodes.push_back(std::move(made));
  values_.insert(values_.end(), edges.begin(), edges.end());
  return edges;
}

Edge Draft::branching(const Edge& condition, const std::function<Edge()>& then,
                      const std::function<Edge()>& otherwise) {
  require(may_use("If"), "an engine lacks the op");
  Dict branches;
  Edges results;
  for (const auto& [name, adding] :
       {std::pair{"then_branch", &then}, {"else_branch", &otherwise}}) {
    const auto first = std::ssize(form_.nodes);
    const Edges visible = values_;
    results.push_back((*adding)());
    List inner;
    for (const ModelNode& each : std::span(form_.nodes).subspan(first))
      inner.emplace_back(stated_members(each));
    branches.set(name, Dict{{"nodes", inner}, {"outputs", List{results.back().name}}});
    form_.nodes.resize(first);
    values_ = visible;
  }
  require(results[0].spec() == results[1].spec() && results[0].type == results[1].type,
          "the branches differ");
  Edge taken = results[lies_in(condition, {1, 1}) ? 0 : 1];
  taken.name = fmt::format("v{}", ++names_);
  form_.nodes.push_back({"If", {condition.name}, {taken.name}, branches});
  return values_.emplace_back(taken);
}

bool Draft::attempt(const std::function<void()>& adding) {
  const std::size_t nodes = form_.nodes.size();
  const Edges values = values_;
  try {
    adding();
    return true;
  } catch (const InvalidArgument&) {
    form_.nodes.resize(nodes);
    values_ = values;
    return false;
  }
}

Case Draft::finish() {
  std::set<std::string> used;
  for (const ModelNode& each : form_.nodes) {
    for (const std::string& name : uses_of(each)) used.insert(name);
  }
  const double shown = chance(0.2) ? 0.4 : 0;
  for (const ModelNode& each : form_.nodes) {
    if (each.op == "Constant" && &each != &form_.nodes.back()) continue;
    const bool is_last =
        std::ranges::none_of(each.out, [&](const auto& name) { return used.contains(name); });
    for (const std::string& name : each.out) {
      const bool is_spare = !used.contains(name) && chance(0.7);
      if ((is_last && name == each.out[0]) || is_spare || chance(shown))
        form_.outputs.push_back(name);
    }
  }
  return pruned(made_);
}

}  // namespace lockstep::fuzz::drafting
